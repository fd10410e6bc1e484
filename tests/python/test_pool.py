"""The pool of workers, and its progress bars."""

import os
import sys
from pathlib import Path

import pytest

from tilecast import Tensor, sweep
from tilecast._base import parallel, progress


@pytest.fixture
def in_workers(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_BEFORE_WORKERS", -1)


def test_answers_keep_their_order_though_a_worker_dies_once(in_workers):
    def scale(shared, item):
        factor, marker = shared
        if item == 7 and not marker.exists():
            marker.touch()
            os._exit(1)
        return factor * item

    answers = parallel.map_in_processes(scale, (3, Path("died").absolute()), range(20), "Scaling")
    assert answers == list(range(0, 60, 3))
    assert Path("died").exists()


def test_the_functions_own_error_reaches_the_caller(in_workers):
    with pytest.raises(ZeroDivisionError):
        parallel.map_in_processes(lambda top, item: top / item, 1, [1, 0], "Dividing")


@pytest.mark.parametrize("quiet", [False, True])
@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_quiet_hides_the_bars(quiet, place, toy_chip, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    if place == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)

    def load(size):
        Tensor("UB").load(Tensor("GM", "INT8", [size], "ND"))

    sweep(load, {"size": [128, 256]}, chip=toy_chip, workers=1, quiet=quiet)
    parallel.map_in_processes(pow, 2, [1, 2], "Powers", quiet=quiet)
    shown = capsys.readouterr().err
    assert ("Candidates" in shown) == (not quiet)
    assert ("Powers" in shown) == (not quiet and place == "terminal")
