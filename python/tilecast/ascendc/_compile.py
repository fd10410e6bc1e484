"""Compiles a source with the host's compiler, once for each kind of core that it needs."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tilecast._errors import UsageError
from tilecast.ascendc._rewrite import masked, rewrite

INCLUDE_DIR = Path(__file__).with_name("include")
if not INCLUDE_DIR.is_dir():  # running from a checkout
    INCLUDE_DIR = Path(__file__).resolve().parents[3] / "ascendc" / "include"

_LANGUAGE = ("-std=gnu++17", "-fPIC", "-O1", "-w")
# Frame pointers and line tables tell which line an instruction comes from. addr2line misreads
# the files of DWARF 5.
_CODE = (
    *(
        "-gdwarf-4",
        "-g1",
        "-fno-omit-frame-pointer",
        "-fno-optimize-sibling-calls",
        "-fno-strict-aliasing",
    ),
    *("-fwrapv", "-fpermissive", "-Wno-narrowing", "-fvisibility=hidden", "-ffp-contract=off"),
    *("-shared", "-Wl,-z,defs", "-Wl,-Bsymbolic", "-pthread"),
)
_CHIP_MACROS = ("-D__NPU_ARCH__=2201", "-D__CCE_AICORE__=220")
_CORE_MACROS = {
    "vector": ("-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    "cube": ("-D__DAV_C220_CUBE__", "-D__DAV_CUBE__"),
}
_SIGNS_OF_THE_CUBE = re.compile(
    r"\b(?:Mmad\w*|Fixpipe|Matmul(?:Impl|Type)?|ASCEND_IS_AIC|__DAV_(?:C220_)?CUBE__|__cube__"
    r"|__mix__\s*\(\s*1|KERNEL_TYPE_(?:MIX_)?AIC\w+)"
)
_LINE_MARKER = re.compile(r'^# \d+ "([^"<]+)"((?: \d)*)$', re.MULTILINE)


@dataclass(frozen=True)
class Build:
    images: tuple[Path, ...]  # for the host and the vector cores; then, if needed, for the cube
    code: str  # preprocessed, with no literals


def find_compiler() -> list[str]:
    given = shlex.split(os.environ.get("CXX", ""))
    for command in [given] if given else [["g++"], ["clang++"], ["c++"]]:
        if shutil.which(command[0]):
            return command
    lack = f"CXX is {given[0]!r}, which was not found" if given else "none was found"
    raise UsageError(
        f"Ascend C needs a C++17 compiler for this machine, but {lack}. Install g++ (on Debian "
        "or Ubuntu: apt install g++), or name one in the environment variable CXX"
    )


def _run(command: Sequence[str], text: str | None = None) -> str:
    done = subprocess.run(
        command,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if re.search("error|undefined", line)]
        raise UsageError("\n".join(errors[:12]) or done.stderr)
    return done.stdout


def _cache_dir() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilecast", "ascendc")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _needs_cube(preprocessed: str) -> bool:
    """The user's own files tell, since the preprocessor has dropped the cube's branches."""
    files = {name for name, flags in _LINE_MARKER.findall(preprocessed) if "3" not in flags}
    own = (Path(name) for name in files if not name.startswith(str(INCLUDE_DIR)))
    return any(
        _SIGNS_OF_THE_CUBE.search(masked(path.read_text("utf-8", "replace")))
        for path in own
        if path.is_file()
    )


def compile_source(source: Path, options: Sequence[str]) -> Build:
    compiler = find_compiler()

    def preprocess(core: str) -> str:
        first = ("-include", str(INCLUDE_DIR / "tilecast" / "launch.h"), f"-I{INCLUDE_DIR}")
        macros = (*_CHIP_MACROS, *_CORE_MACROS[core])
        return _run([*compiler, *_LANGUAGE, *macros, *first, *options, "-E", "-xc++", str(source)])

    vector_text = preprocess("vector")
    vector_code = masked(vector_text)
    needs_cube = _needs_cube(vector_text)

    def image_for(core: str) -> Path:
        text = vector_text if core == "vector" else preprocess(core)
        command = [*compiler, *_LANGUAGE, *_CODE, "-xc++-cpp-output", "-", *options]
        code = vector_code if core == "vector" else masked(text)
        text = rewrite(text, code, "MixedOneToTwo" if needs_cube else "Vector")
        digest = hashlib.sha256(repr((command, text)).encode("utf-8", "surrogateescape"))
        image = _cache_dir() / f"{digest.hexdigest()[:32]}.so"
        if not image.exists():
            with tempfile.TemporaryDirectory(dir=image.parent) as folder:
                _run([*command, "-o", f"{folder}/image.so"], text)
                os.replace(f"{folder}/image.so", image)
        return image

    with ThreadPoolExecutor(2) as threads:
        images = threads.map(image_for, ["vector", "cube"] if needs_cube else ["vector"])
        return Build(tuple(images), vector_code)
