"""`tilecast run` and `tilecast chips`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tilecast import Chip
from tilecast._cli import main

SCRIPT = """\
from mskpp import Chip, Tensor
with Chip("Ascend910B1", output_dir="from_script") as chip:
    chip.enable_metrics()
    Tensor("UB").load(Tensor("GM", "FP16", [64], "ND"))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_options_override_the_script():
    Path("kernel.py").write_text(SCRIPT)
    options = ["--chip", "910b4", "--model", "mskpp", "--output-dir", "given"]
    done = python("-m", "tilecast", "run", "kernel.py", *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Ascend910B4 (mskpp model)")
    assert len(done.stdout.splitlines()) < 15
    assert Path("given/Pipe_statistic.csv").exists()
    assert not Path("from_script").exists()


@pytest.mark.parametrize(
    ("text", "options", "part"),
    [
        (None, [], "kernel.py: no such script"),
        ("x = (", [], "kernel.py:1: SyntaxError"),
        ("\n1 / 0", [], "kernel.py:2: ZeroDivisionError"),
        (SCRIPT.replace('"UB"', '"L0C"'), [], "kernel.py:4: load: Ascend910B1 has no path"),
        (SCRIPT, ["--chip", "H100"], "Ascend910B2"),
    ],
)
def test_a_failure_is_one_line(text, options, part, capsys):
    if text:
        Path("kernel.py").write_text(text)
    assert main(["run", "kernel.py", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert part in line


def test_chips_lists_all_and_shows_one(capsys):
    assert main(["chips"]) == 0
    assert set(Chip.support_list) <= set(capsys.readouterr().out.split())
    assert main(["chips", "910b1"]) == 0
    assert "1850" in capsys.readouterr().out


def test_a_name_outside_the_locale_is_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("mine.json").write_text(r'{"format_version": 1, "inherits": "910B1", "name": "\u6607"}')
    assert python("-m", "tilecast", "chips", "mine.json").stdout.startswith(r"\u6607: family A2")


def test_importing_loads_no_heavy_package():
    done = python("-c", "import sys, mskpp; print(*sys.modules)")
    assert "tilecast._core" in done.stdout.split()
    assert not {"numpy", "scipy", "plotly", "tqdm", "pandas"} & set(done.stdout.split())
