"""tune: its spaces, the soundness of its bounds, and the command."""

import csv
import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from sample_calls import SAMPLE_CALLS
from tilecast import Chip, Tensor, ops, tune
from tilecast._cli import main
from tilecast._operators.matmul_bound import MatmulBounds, busiest_core
from tilecast._operators.spaces.matmul import matmul_space
from tilecast._search.sweep.job import make_job
from tilecast._search.tune.call import KernelCall
from tilecast._search.tune.first_core import first_core_bound_us
from tilecast.ops._matmul import describe

TOY = Path(__file__).parents[1] / "toy_chip.json"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def operands(m, n, k):
    return gm(m, k), gm(k, n), gm(m, n)


def test_the_space_for_a_small_matmul_is_large_and_legal():
    tensors = operands(256, 512, 1024)
    space = list(matmul_space(describe("matmul", *tensors, None, None), Chip("910B1")))
    assert len(set(space)) == len(space) >= 1500
    for name in ("l1", "l0", "l1_buffers", "l0_buffers", "order", "cores", "split_k"):
        assert len({getattr(tiling, name) for tiling in space}) > 1
    for tiling in random.Random(0).sample(space, 15):
        with Chip("910B1", quiet=True) as chip:
            ops.matmul(*tensors, tiling)
        assert chip.result.fits


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    shape=st.tuples(*[st.sampled_from([1, 17, 64, 100, 256, 333, 640])] * 3),
    batch=st.sampled_from([(), (), (3,)]),
    dtype=st.sampled_from(["FP16", "FP32", "INT8"]),
    transposed=st.tuples(st.booleans(), st.booleans()),
    chip=st.sampled_from(["910B1", "910B4", "950PR", "310P3", TOY]),
    options=st.sampled_from([{}, {"l2": "warm"}, {"l2": "warm"}, {"model": "mskpp"}]),
    pick=st.integers(0, 10**6),
)
def test_no_matmul_beats_its_bounds(shape, batch, dtype, transposed, chip, options, pick):
    m, n, k = shape
    if chip == "310P3":
        dtype = "FP16"
    a = gm(*batch, k, m, dtype=dtype).T if transposed[0] else gm(*batch, m, k, dtype=dtype)
    b = gm(n, k, dtype=dtype).T if transposed[1] else gm(k, n, dtype=dtype)
    arguments = {"a": a, "b": b, "out": gm(*batch, m, n, dtype=dtype.replace("INT8", "INT32"))}
    problem, bench = describe("matmul", *arguments.values(), None, None), Chip(chip, **options)
    space = list(matmul_space(problem, bench))
    tiling = space[pick % len(space)]
    job = make_job(KernelCall(ops.matmul, arguments, ops.MatmulTiling), vars(tiling), chip, options)
    row, _ = job.evaluate(vars(tiling))
    if row.rejected:  # padding can overflow a tile that fits on paper
        assert row.limit.endswith("capacity")
        return
    assert 0 < MatmulBounds(problem, arguments, bench).of(tiling)[0] <= row.duration_us
    assert 0 < first_core_bound_us(job, vars(tiling)) <= row.duration_us


def test_a_cube_bound_worked_by_hand():
    a, b, out = operands(128, 64, 64)
    bounds = MatmulBounds(
        describe("matmul", a, b, out, None, None), {"a": a, "b": b, "out": out}, Chip(TOY)
    )
    bound_us, _ = bounds.of(ops.MatmulTiling(l1=(64, 64, 64), l0=(64, 64, 64), l0_buffers=1))
    # Each core: 64 fractals of 10 cycles, after 16 KiB at 64 B a cycle; and 1 us to launch.
    assert bound_us == pytest.approx(1 + 0.640 + 0.256, rel=1e-3)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 3))
def test_no_dealing_of_tasks_beats_the_busiest_core_bound(costs, cores):
    best = min(
        max(
            sum(cost for cost, owner in zip(costs, owners, strict=True) if owner == core)
            for core in owners
        )
        for owners in itertools.product(range(cores), repeat=len(costs))
    )
    assert max(costs) <= busiest_core([(cost, 1) for cost in costs], cores) <= best


X, ROW = gm(40, 1000), gm(1000)
HEADS = gm(1, 80, 2, 32)
CALLS = {
    "matmul": (*operands(48, 32, 160),),
    "flash_attention": (HEADS, gm(1, 80, 2, 32), gm(1, 80, 2, 32), gm(1, 80, 2, 32)),
    "rms_norm": (X, ROW, gm(40, 1000)),
    "layer_norm": (X, ROW, gm(1000), gm(40, 1000)),
    "swiglu": (X, gm(40, 500)),
    "cast": (X, gm(40, 1000, dtype="FP32")),
    "add_rms_norm": (X, gm(40, 1000), ROW, gm(40, 1000), gm(40, 1000)),
    "add_rms_norm_dynamic_quant": (
        X,
        gm(40, 1000),
        ROW,
        gm(40, 1000, dtype="INT8"),
        gm(40, 1000),
        gm(40, dtype="FP32"),
    ),
    "apply_adam_w": (gm(40, 1000), gm(40, 1000), gm(40, 1000), gm(40, 1000)),
    "axpy": (X, gm(40, 1000), gm(40, 1000)),
    "dynamic_quant": (X, gm(40, 1000, dtype="INT8"), gm(40, dtype="FP32")),
    "fill": (gm(40, 1000),),
    "swiglu_grad": (gm(40, 500), X, gm(40, 1000)),
    "reduce_sum": (X, gm(40)),
    **dict.fromkeys(["add", "sub", "mul", "real_div", "maximum"], (X, ROW, gm(40, 1000))),
}


@pytest.mark.parametrize(
    "name", [name for name in ops.__all__ if name.islower() and name != "default_tiling"]
)
def test_pruning_finds_what_the_full_search_finds(name):
    kernel, tensors = getattr(ops, name), CALLS.get(name, (X, gm(40, 1000)))
    options = {"chip": TOY, "workers": 1, "top": 3, "l2": "warm"}
    keywords = {"causal": True, "chip": "910B1"} if name == "flash_attention" else {}
    if name in SAMPLE_CALLS:
        tensors, keywords = SAMPLE_CALLS[name][0]
    options.update(keywords)
    keywords = {key: value for key, value in keywords.items() if key != "chip"}
    pruned, full = (tune(kernel, *tensors, prune=prune, **options) for prune in (True, False))
    assert len(pruned.rows) == len(full.rows) > 3
    assert pruned.rows[:3] == full.rows[:3]
    times = {str(row.params): row.duration_us or float("inf") for row in full.rows}
    for row in pruned.rows:
        if row.limit == "pruned" and (name != "matmul" or row.lower_bound_us is not None):
            assert full.rows[2].duration_us < row.lower_bound_us <= times[str(row.params)]
    with Chip(options["chip"], l2="warm", quiet=True) as chip:
        kernel(*tensors, tiling=pruned.tiling, **keywords)
    assert chip.result.task_duration_us == pruned.best.duration_us
    assert pruned.speedup == pruned.default.duration_us / pruned.best.duration_us >= 1


def test_the_space_has_the_block_that_shares_work_evenly():
    # 4 rows of 15 blocks are three whole rounds of 20 cores.
    space = matmul_space(describe("matmul", *operands(512, 3584, 3584), None, None), Chip("910B3"))
    assert (128, 240) in {tiling.l1[:2] for tiling in space}


def test_the_quick_search_tries_few_tilings_and_shows_whole_simulations():
    tensors = gm(512, 3584), gm(3584, 3584).T, gm(512, 3584)
    tuning = tune(ops.matmul, *tensors, chip="910B3", save=False)
    timed = [row for row in tuning.rows if row.duration_us]
    assert len(timed) < len(tuning.rows) / 20
    assert tuning.tiling.l1[:2] == (128, 240)
    assert all(row.verdict for row in timed)
    for row in (timed[0], timed[-1]):
        with Chip("910B3", quiet=True) as chip:
            ops.matmul(*tensors, ops.MatmulTiling(**row.params))
        assert chip.result.task_duration_us == row.duration_us


def test_workers_change_nothing_and_saved_rows_resume():
    tensors = operands(64, 96, 256)
    alone = tune(ops.matmul, *tensors, chip=TOY, workers=1, save="rows")
    assert any(row.limit == "pruned" for row in alone.rows)
    assert tune(ops.matmul, *tensors, chip=TOY, workers=2).rows == alone.rows
    with ThreadPoolExecutor(16) as threads:
        assert tune(ops.matmul, *tensors, chip=TOY, executor=threads).rows == alone.rows
    again = tune(ops.matmul, *operands(64, 96, 256), chip=TOY, workers=1, save="rows")
    assert again.rows == alone.rows
    assert "saved rows" in repr(again)


def test_the_callers_values_are_left_alone():
    x, out = (Tensor.from_numpy(numpy.full(512, value, "float16")) for value in (-1, 7))
    tune(ops.relu, x, out, chip=TOY, workers=1)
    assert (out.numpy() == 7).all()


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((print,), {}, "use sweep"),
        ((ops.matmul, X), {}, "missing a required argument: 'b'"),
        ((ops.matmul, X, X, X), {}, "K must be equal"),
        ((ops.relu, X, 3), {}, "out must be a GM tensor"),
        ((ops.relu, X, X), {"causal": True}, "'causal'"),
        ((ops.relu, X, X, ops.ElementwiseTiling(8)), {}, "chooses the tiling"),
        ((ops.relu, gm(0), gm(0)), {}, "no elements"),
        ((ops.exp, *[gm(8, dtype="BF16")] * 2), {"chip": "910A"}, "has no BF16"),
        ((ops.relu, X, X), {"top": 0}, "top is 0"),
        ((ops.matmul, *operands(50_000, 50_000, 50_000)), {}, "max_instructions is 50,000,000"),
    ],
)
def test_bad_calls_are_refused(arguments, keywords, message):
    with pytest.raises(tilecast.Error, match=message):
        tune(*arguments, **{"chip": "910B1", **keywords})


def test_the_command_lists_every_candidate(capsys):
    words = ["tune", "matmul", "64", "96", "256", "--chip", str(TOY), "--workers", "1"]
    assert main([*words, "--dtype", "int8", "--transpose-b", "-o", "all.csv"]) == 0
    printed = capsys.readouterr().out
    with open("all.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert f"{len(rows):,} candidates" in printed
    assert f"l1=({rows[0]['l1'].replace('x', ', ')})" in printed
    assert "INT8 to INT32" in printed and "Gain: " in printed
    assert {row["status"] for row in rows} >= {"pruned"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["0", "8", "8"], "at least 1"),
        (["8", "8", "8", "--dtype", "fp13"], "fp13"),
        (["8", "8", "8", "--dtype", "int32"], "INT32"),
        (["8", "8", "8", "-o", "."], "is a folder"),
        (["8", "8", str(10**30)], "error"),
    ],
)
def test_the_command_gives_one_message(words, message, capsys):
    assert main(["tune", "matmul", *words, "--chip", "910B1"]) == 1
    output = capsys.readouterr()
    assert message.lower() in output.err.lower()
    assert (output.out, output.err.count("\n")) == ("", 1)
