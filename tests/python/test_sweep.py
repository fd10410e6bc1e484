"""sweep: its rows, its ways of running, and its tables."""

import csv
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from tilecast import Tensor, sweep, wait_flag

TOY = Path(__file__).parents[1] / "toy_chip.json"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def load(size):
    Tensor("UB").load(Tensor("GM", "INT8", [size], "ND"))


def troubled(size, trouble):
    if trouble == "raises":
        raise KeyError("gone")
    if trouble == "exits":
        sys.exit(3)
    if trouble == "waits":
        wait_flag("PIPE-MTE2", "PIPE-V", 0)
    if trouble != "empty":
        load(size)


TROUBLES = {"size": [128, 256, 70_000], "trouble": ["none", "raises", "exits", "waits", "empty"]}


def test_rows_are_ranked_with_times_worked_by_hand():
    ranking = sweep(load, {"size": [3200, 640, 65_536]}, chip=TOY, workers=1)
    assert [row.params["size"] for row in ranking.rows] == [640, 3200, 65_536]
    # 1 us to launch, 100 + 50 cycles of latency, then 32 bytes a cycle, at 1 GHz.
    assert [row.duration_us for row in ranking.rows] == pytest.approx([1.17, 1.25, 3.198])
    best = ranking.best
    assert (best.rejected, best.bottleneck, best.l2_hit_ratio) == (None, "PIPE-MTE2", 0)
    assert best.pipe_utilization == {"PIPE-MTE2": 1}
    assert best.buffer_peak_bytes == {"UB": 640}


def test_each_failure_is_kept_with_its_reason():
    ranking = sweep(troubled, TROUBLES, chip=TOY, workers=1)
    rows = {tuple(row.params.values()): row for row in ranking.rows}
    assert len(rows) == 15
    assert [row.rejected is None for row in ranking.rows] == [True] * 2 + [False] * 13
    assert rows[70_000, "none"].limit == "UB capacity"
    assert "65536" in rows[70_000, "none"].rejected
    line = troubled.__code__.co_firstlineno + 2
    assert rows[128, "raises"].rejected == f"test_sweep.py:{line}: KeyError: 'gone'"
    assert rows[128, "exits"].limit == "SystemExit"
    assert rows[128, "waits"].limit == "deadlock"
    assert rows[128, "empty"].limit == "empty kernel"


def test_without_a_valid_row_the_commonest_limit_is_named():
    space = {"size": [-1, 70_000, 80_000]}
    with pytest.warns(tilecast.TilecastWarning, match=r"UB capacity rejected most \(2\)"):
        ranking = sweep(load, space, chip=TOY, workers=1)
    with pytest.raises(tilecast.Error, match="none of the 3 candidates is valid: UB capacity"):
        _ = ranking.best
    assert "UB capacity" in repr(ranking)


def test_a_constraint_names_only_what_it_needs():
    ranking = sweep(troubled, TROUBLES, chip=TOY, workers=1, constraint=lambda size: size == 256)
    assert {row.params["size"] for row in ranking.rows} == {256}


def test_ties_follow_the_chips_measured_error(tmp_path):
    chip = tmp_path / "measured.json"
    figures = {**json.loads(TOY.read_text()), "calibration": {"median_error": 0.05}}
    chip.write_text(json.dumps(figures))
    # 1.17, 1.226 and 1.23 us; 5% above the first is 1.2285.
    space = {"size": [640, 2432, 2560]}
    assert [row.params["size"] for row in sweep(load, space, chip=chip, workers=1).ties] == [2432]
    assert sweep(load, space, chip=TOY, workers=1).ties == []


def test_a_kernel_can_ask_for_the_chip():
    def spread(chip, cores):
        for _ in chip.blocks(cores, "aiv"):
            load(12_800 // cores)

    ranking = sweep(spread, {"cores": [1, 2]}, chip=TOY, workers=1)
    assert [row.duration_us for row in ranking.rows] == pytest.approx([1.35, 1.55])


def test_chip_options_reach_the_chip():
    warm = sweep(load, {"size": numpy.array([640])}, chip=TOY, l2="warm").best
    assert (warm.l2_hit_ratio, type(warm.params["size"])) == (1, int)


def test_rows_are_the_same_however_they_run():
    source = Tensor("GM", "INT8", [70_000], "ND")

    def closure(size, trouble):
        troubled(128, trouble)
        Tensor("UB").load(source[:size])

    alone = sweep(closure, TROUBLES, chip=TOY, workers=1).rows
    assert sweep(closure, TROUBLES, chip=TOY, workers=2).rows == alone
    with ThreadPoolExecutor(3) as threads:
        assert sweep(closure, TROUBLES, chip=TOY, executor=threads).rows == alone
    with ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert sweep(closure, TROUBLES, chip=TOY, executor=processes).rows == alone


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import enum, tilecast\n"
        "class Size(enum.Enum):\n    SMALL = 128\n    LARGE = 256\n"
        "def kernel(size):\n"
        "    assert isinstance(size, Size)\n"
        "    tilecast.Tensor('UB').load(tilecast.Tensor('GM', 'INT8', [size.value], 'ND'))\n"
        "rows = tilecast.sweep(kernel, {'size': Size}, chip='910B1', workers=2).rows\n"
        "print([row.rejected for row in rows])\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[None, None]\n", "")


def test_a_candidate_that_kills_its_worker_costs_only_itself():
    def kernel(size):
        if size == 256:
            os._exit(1)
        load(size)

    ranking = sweep(kernel, {"size": [128, 256, 384, 512, 640]}, chip=TOY, workers=2)
    assert [row.limit for row in ranking.rows] == [None] * 4 + ["lost worker"]
    assert ranking.rows[-1].params == {"size": 256}


def test_a_kernel_that_cannot_be_sent_says_so():
    lock = threading.Lock()

    def kernel(size):
        with lock:
            load(size)

    with pytest.raises(tilecast.Error, match="use workers=1"):
        sweep(kernel, {"size": [128, 256]}, chip=TOY, workers=2)
    assert sweep(kernel, {"size": [128, 256]}, chip=TOY, workers=1).best.params == {"size": 128}


def test_dask_survives_a_lost_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = str(tmp_path / "died")

    def kernel(size):
        if size == 2560 and not os.path.exists(marker):
            Path(marker).touch()
            os._exit(1)
        load(size)

    space = {"size": range(128, 5121, 128)}
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        rows = sweep(kernel, space, chip=TOY, executor=client).rows
        assert os.path.exists(marker)
        assert sweep(kernel, space, chip=TOY, executor=client.get_executor()).rows == rows
    assert rows == sweep(kernel, space, chip=TOY, workers=1).rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": [128]}, "dict from parameter names"),
        ({"space": {"size": []}}, "has no values"),
        ({"space": {"sise": [1]}}, "unexpected keyword argument 'sise'"),
        ({"space": {}}, "missing a required argument: 'size'"),
        ({"space": {"size": range(10**12)}}, "limit of 1,000,000"),
        ({"space": dict.fromkeys("abc", range(1000))}, "1,000,000,000 points"),
        ({"kernel": None}, "must be a function"),
        ({"chip": "nothing"}, "unknown chip"),
        ({"workers": 0}, "workers must be"),
        ({"executor": ThreadPoolExecutor}, "executor must be"),
        ({"constraint": lambda size: False}, "allows none"),
        ({"constraint": lambda size: size / 0}, "ZeroDivisionError for size=128"),
        ({"constraint": lambda depth: True}, "'depth'"),
        ({"l2": "tepid"}, "tepid"),
        ({"worker": 2}, "no option 'worker'"),
        ({"save": 3}, "save must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(tilecast.Error, match=message):
        sweep(**{"kernel": load, "space": {"size": [128]}, "chip": TOY, **arguments})


def test_tables_hold_every_row_and_keep_text_as_text():
    def kernel(size, rank):
        load(size)

    ranking = sweep(kernel, {"size": [640, 70_000], "rank": "=1+<b>"}, chip=TOY, workers=1)
    ranking.to_csv("rows.csv")
    with open("rows.csv", newline="") as file:
        good, bad = csv.DictReader(file)
    assert (good["param_rank"], good["rank"], good["UB_peak_bytes"]) == ("'=1+<b>", "1", "640")
    assert float(good["duration_us"]) == pytest.approx(1.17)
    assert (bad["status"], bad["duration_us"]) == ("rejected", "")
    assert bad["rejected"] == ranking.rows[1].rejected
    frame = ranking.to_pandas()
    assert list(frame.columns) == list(good)
    assert list(frame["size"]) == [640, 70_000]
    assert "<td>=1+&lt;b&gt;</td>" in ranking._repr_html_()


def test_any_row_runs_again_with_a_trace():
    ranking = sweep(load, {"size": [640, 3200, 70_000]}, chip=TOY, workers=1)
    result = ranking.rerun(ranking.rows[1], output_dir="again")
    assert result.task_duration_us == ranking.rows[1].duration_us
    assert {"trace.json", "report.html", "Pipe_statistic.csv"} <= set(os.listdir("again"))
    with pytest.warns(tilecast.TilecastWarning, match="overflows"):
        assert not ranking.rerun(ranking.rows[2], output_dir="overflow").fits


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(1, 90_000), max_size=6))
def test_every_point_has_one_row_and_they_are_in_order(sizes):
    sizes = [*sizes, 128]
    rows = sweep(load, {"size": sizes}, chip=TOY, workers=1, save=False).rows
    assert sorted(row.params["size"] for row in rows) == sorted(sizes)
    assert all((row.rejected is None) == (row.params["size"] <= 65_536) for row in rows)
    times = [row.duration_us or float("inf") for row in rows]
    assert times == sorted(times)


def test_register_pipes_are_ranked_and_compared_like_any_other():
    def through_registers(core, size):
        with tilecast.Core(core):
            tile, register = Tensor("UB"), Tensor("VEC")
            tile.load(Tensor("GM", "FP32", [size], "ND"))
            with tilecast.VecScope("copy"):
                register.load(tile)
                tile.load(register)

    best = sweep(through_registers, {"core": ["aiv1"], "size": [64]}, chip="950PR", workers=1).best
    assert {"PIPE-MTE2", "RVECLD0", "RVECST"} <= set(best.pipe_utilization)
    policies = {name: {"core": "aiv1", "size": size} for name, size in (("a", 64), ("b", 8))}
    assert "RVECST busy" in repr(tilecast.compare(through_registers, policies, chip="950PR"))


def test_a_reason_is_the_rejection_without_its_place():
    space = {"size": [128, 70_000], "trouble": ["none", "raises"]}
    best, *rejected = sweep(troubled, space, chip=TOY, workers=1).rows
    assert best.reason is None
    assert rejected[0].reason == "KeyError: 'gone'"
    for row in rejected:
        place = row.rejected.removesuffix(f": {row.reason}")
        assert place.rpartition("test_sweep.py:")[2].isdecimal()


def test_the_remark_on_assumed_timing_is_left_out_by_its_kind():
    def kernel(size):
        tilecast.mstx.range_pop("is assumed")
        load(size)

    ranking = sweep(kernel, {"size": [128]}, chip="Ascend310B1", workers=1)
    assert ranking.best.warning_kinds[-1] == "assumed-timing"
    shown = [text in repr(ranking) for text in ranking.best.warnings]
    assert shown == [True, False]
