"""Saved rows: what resumes, and what must not."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pytest

import tilecast
from tilecast import Tensor, sweep
from tilecast._search.sweep.fingerprint import Fingerprint

TOY = Path(__file__).parents[1] / "toy_chip.json"
SPACE = {"size": [128, 256, 384, 70_000]}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def kernel(size):
    if os.path.exists(f"stop_at_{size}"):
        os.remove(f"stop_at_{size}")
        raise KeyboardInterrupt
    with open("calls", "a") as file:
        file.write(f"{size} ")
    Tensor("UB").load(Tensor("GM", "INT8", [size], "ND"))


def take_calls():
    path = Path("calls")
    sizes = [int(word) for word in path.read_text().split()] if path.exists() else []
    path.unlink(missing_ok=True)
    return sizes


run = functools.partial(sweep, kernel, chip=TOY, workers=1)


def test_an_interrupted_sweep_resumes_without_being_asked():
    Path("stop_at_384").touch()
    with pytest.raises(KeyboardInterrupt):
        run(SPACE)
    assert take_calls() == [128, 256]
    resumed = run(SPACE)
    assert take_calls() == [384, 70_000]
    assert "2 taken from saved rows" in repr(resumed)
    assert list(Path("cache/tilecast").iterdir()) == []
    assert resumed.rows == run(SPACE, save=False).rows


def test_a_named_file_keeps_rows_for_a_larger_space():
    first = run(SPACE, save="rows.jsonl")
    take_calls()
    assert run(SPACE, save="rows.jsonl").rows == first.rows
    run({"size": [512, *SPACE["size"]]}, save="rows.jsonl")
    assert take_calls() == [512]


@pytest.mark.parametrize(
    "damage", [lambda line: line[:-20], lambda line: line.replace(b'"warnings": []', b'"x": 1')]
)
def test_a_damaged_row_runs_again(damage):
    first = run(SPACE, save="rows.jsonl")
    take_calls()
    *whole, last = Path("rows.jsonl").read_bytes().splitlines(keepends=True)
    Path("rows.jsonl").write_bytes(b"".join(whole) + damage(last))
    for _ in range(2):
        assert run(SPACE, save="rows.jsonl").rows == first.rows
    assert take_calls() == [70_000]


def test_a_file_saved_again_by_an_editor_still_resumes():
    run(SPACE, save="rows.jsonl")
    take_calls()
    text = Path("rows.jsonl").read_bytes()
    Path("rows.jsonl").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n")
    run(SPACE, save="rows.jsonl")
    assert take_calls() == []


def test_another_chip_or_option_runs_everything_again():
    chip = Path("chip.json")
    figures = json.loads(TOY.read_text())
    chip.write_text(json.dumps(figures))
    run(SPACE, chip=chip, save="rows.jsonl")
    figures["launch"]["base_us"] = 2
    chip.write_text(json.dumps(figures))
    for options in ({}, {"l2": "warm"}):
        take_calls()
        with pytest.warns(tilecast.TilecastWarning, match="another kernel, chip"):
            assert run(SPACE, chip=chip, save="rows.jsonl", **options).best.duration_us > 2
        assert take_calls() == SPACE["size"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\n1,2\n", "not a saved sweep"), ('{"format": "tilecast-sweep", "version": 9}', "9")],
)
def test_other_files_are_left_alone(text, message):
    Path("other").write_text(text)
    with pytest.raises(tilecast.Error, match=message):
        run(SPACE, save="other")
    assert Path("other").read_text() == text


SOURCE = """
import dataclasses, functools, numpy
STEP = 1
TABLE = numpy.arange(3000)
@dataclasses.dataclass
class Policy:
    depth: int = 2
    def rows(self): return 8
@functools.cache
def helper(): return {"a", "b"}
def make(scale):
    def kernel(size, pad=0):
        return [STEP for _ in TABLE], Policy().rows(), helper(), scale, size + pad
    return kernel
kernel = make(4)
"""


def digest_of(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return Fingerprint(scope["kernel"]).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("STEP = 1", "STEP = 2"),
        ("arange(3000)", "arange(3000); TABLE[1500] = 0"),
        ("depth: int = 2", "depth: int = 3"),
        ("return 8", "return 9"),
        ('"b"', '"c"'),
        ("make(4)", "make(5)"),
        ("pad=0", "pad=1"),
        ("size + pad", "size - pad"),
    ],
)
def test_any_change_that_reaches_the_kernel_is_noticed(old, new):
    assert digest_of(SOURCE.replace(old, new)) != digest_of(SOURCE)


def test_comments_and_unused_names_are_no_change():
    assert digest_of("# a note\nOTHER = 3\n" + SOURCE) == digest_of(SOURCE)


def test_tensors_count_by_type_and_values():
    def digest(tensor):
        return Fingerprint(lambda: tensor).digest

    shapes = [digest(Tensor("GM", "FP16", [size], "ND")) for size in (8, 8, 9)]
    assert shapes[0] == shapes[1] != shapes[2]
    assert digest(numpy.zeros(4)) != digest(numpy.ones(4))


SCRIPT = """
import os, time, tilecast, helpers
NAMES = {"x", "y", "z"}
def kernel(size):
    while size > 256 and os.path.exists("hold"):
        time.sleep(0.02)
    helpers.load(size * len(NAMES))
print(tilecast.sweep(kernel, {"size": [128, 256, 384, 512]}, chip="910B1", workers=2, save="rows"))
"""
HELPERS = (
    "from tilecast import Tensor\ndef load(n): Tensor('UB').load(Tensor('GM','FP16',[n],'ND'))"
)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_script_and_a_new_process_resumes(how):
    Path("script.py").write_text(SCRIPT)
    Path("helpers.py").write_text(HELPERS)
    Path("hold").touch()
    command = [sys.executable, "-B", "script.py"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while not Path("rows").exists() or Path("rows").read_text().count("\n") < 3:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            process.send_signal(how)
            # The pipe closes only once the workers, which share it, have gone too.
            process.communicate(timeout=60)
            assert process.returncode == -how
        finally:
            Path("hold").unlink()

    def output():
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "4 simulated (2 taken from saved rows)" in output()
    Path("helpers.py").write_text(HELPERS.replace("FP16", "FP32"))
    assert "saved rows" not in output()
