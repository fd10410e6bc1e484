"""CMake stops at a compiler that is too old, and names the least version."""

import shutil
import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "cmake" / "Compiler.cmake"

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")


def check(compiler, version):
    settings = [f"-DCMAKE_CXX_COMPILER_ID={compiler}", f"-DCMAKE_CXX_COMPILER_VERSION={version}"]
    return subprocess.run(["cmake", *settings, "-P", CHECK], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("compiler", "version", "least"),
    [("GNU", "7.3.0", "GCC 10.3"), ("GNU", "10.2.1", "GCC 10.3"), ("Clang", "14.0.6", "Clang 16")],
)
def test_an_old_compiler_is_refused(compiler, version, least):
    done = check(compiler, version)
    assert done.returncode != 0
    assert least in done.stderr
    assert version in done.stderr


@pytest.mark.parametrize(
    ("compiler", "version"),
    [("GNU", "10.3.0"), ("GNU", "12.2.0"), ("Clang", "16.0.0"), ("AppleClang", "15.0.0")],
)
def test_other_compilers_are_accepted(compiler, version):
    assert check(compiler, version).returncode == 0
