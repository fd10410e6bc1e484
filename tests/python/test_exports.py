"""A printed tiling must be legal in its library, and must be the one that was timed."""

import dataclasses
import functools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from tilecast import Chip, Tensor, ops
from tilecast._dsl.chip import record
from tilecast._operators.records.cube import MATMUL
from tilecast.ops import MatmulTiling
from tilecast.ops._matmul_tiling import split_parts
from tilecast.ops._plan import plan_of

A2, A5 = "Ascend910B3", "Ascend950PR_9599"
BITS = {"FP16": 16, "BF16": 16, "FP32": 32, "INT8": 8, "INT4": 4}
KIB = 1024


@dataclasses.dataclass(frozen=True)
class Call:
    m: int
    n: int
    k: int
    dtype: str = "FP16"
    chip: str = A2
    turns_b: bool = False
    has_bias: bool = False
    batch: tuple = ()

    def arguments(self):
        def matrix(dtype, *shape):
            return Tensor("GM", dtype, [*self.batch, *shape], "ND")

        out = "INT32" if "INT" in self.dtype else self.dtype
        b = (
            matrix(self.dtype, self.n, self.k).T
            if self.turns_b
            else matrix(self.dtype, self.k, self.n)
        )
        sums = "INT32" if "INT" in self.dtype else "FP32"
        return {
            "a": matrix(self.dtype, self.m, self.k),
            "b": b,
            "out": matrix(out, self.m, self.n),
            "bias": Tensor("GM", sums, [self.n], "ND") if self.has_bias else None,
        }

    def plan(self):
        chip = Chip(self.chip, quiet=True)
        with record(chip):
            plan = plan_of(ops.matmul, **self.arguments())
            return plan, plan.tiling(), chip

    def export(self, library, tiling):
        plan, _, chip = self.plan()
        return MATMUL.libraries[library].export(tiling, plan, chip)

    def run(self, tiling):
        with Chip(self.chip, quiet=True) as chip:
            ops.matmul(**self.arguments(), tiling=tiling)
        return chip.result


@functools.cache
def space(call, library=None):
    plan, default, chip = call.plan()
    tilings = list(MATMUL.tilings(plan, default, chip))
    if library is None:
        return [default, *tilings]
    with record(chip):
        default = MATMUL.libraries[library].default_tiling(plan, chip)
    return [default, *MATMUL.libraries[library].adapt(tilings, plan, chip)]


CALLS = [
    Call(256, 512, 1024),
    Call(16, 1024, 4096, "INT8"),
    Call(100, 100, 100, "INT8", turns_b=True),
    Call(700, 900, 333),
    Call(1, 200, 9000, "FP32"),
    Call(600, 1500, 256, "BF16", has_bias=True),
    Call(40, 192, 1024, "INT4"),
    Call(48, 80, 640, batch=(30,)),
    Call(1100, 2000, 384, chip=A5),
]


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def pick(data, library):
    call = data.draw(st.sampled_from(CALLS))
    tilings = space(call, library)
    return call, tilings[data.draw(st.randoms(use_true_random=True)).randrange(len(tilings))]


def numbers(text):
    return [int(each) for each in re.findall(r"(?<!\w)\d+", text)]


def catlass_factor(call, tile, cores):
    blocks = math.ceil(call.m / tile[0]) * math.ceil(call.n / tile[1])
    most = 2 ** (1 + sum(call.k > each for each in (1024, 2048, 4096)))
    factor = max(min(cores // blocks, most), 1)
    while blocks < cores and factor < most and math.ceil(blocks * factor / cores) >= factor:
        factor += 1
    factor = min(factor, math.ceil(call.k / tile[2]))
    return max(factor, 2 ** sum(call.k > each for each in (8192, 32768)))


def read_catlass(call, text):
    """Holds the text to what CATLASS checks when it compiles, and gives the tiling it runs."""
    alias = dict(re.findall(r"using (\w+) = ([^;]+);", text))
    l1, l0 = numbers(alias["L1TileShape"]), numbers(alias["L0TileShape"])
    policy, *values = re.split(r"[<>, ]+", alias["DispatchPolicy"].rstrip(">"))
    if policy == "Gemm::MmadAtlasA2Pingpong":
        values = ["ArchTag", *values, "false", "1", "false", "2", "2", "2", "2"]
    unit_flag, l0c = values[1] == "true", int(values[3])
    stages = [int(each) for each in values[5:]]
    is_tla = "BlockMmadTla" in alias["BlockMmad"]
    assert is_tla == alias["L1TileShape"].startswith("Shape") == ("Tla" in alias["MatmulKernel"])
    if not is_tla:
        stages, l0c = [min(stages)] * 4, 1
    size = max(BITS[call.dtype] // 8, 1)
    bias_bytes = 4 * l1[1] * call.has_bias
    assert l1[:2] == l0[:2]
    assert l0[2] <= l1[2]
    assert all(side * BITS[call.dtype] % 256 == 0 for side in l1 + l0)
    assert (l1[0] * stages[0] + l1[1] * stages[1]) * l1[2] * size + bias_bytes <= 512 * KIB
    assert max(l0[0] * stages[2], l0[1] * stages[3]) * l0[2] * size <= 64 * KIB
    assert l0[0] * l0[1] * 4 * l0c <= (128 if call.chip == A2 else 256) * KIB
    assert bias_bytes <= (1 if call.chip == A2 else 4) * KIB
    assert max(sum(stages[:2]), sum(stages[2:])) <= 8 - call.has_bias
    assert not unit_flag or (l0c == 1 and "INT" not in call.dtype)
    assert is_tla or not call.has_bias
    assert ("Batched" in alias["MatmulKernel"]) == bool(call.batch)
    splits = "Splitk" in alias["MatmulKernel"]
    assert splits == ("Splitk" in alias["BlockScheduler"]) == ("ReduceAdd" in alias)
    band, direction = numbers(alias["BlockScheduler"])
    cores = int(re.search(r"aicCore\w+ = (\d+);", text)[1])
    return MatmulTiling(
        l1,
        l0,
        stages[0],
        stages[2],
        l0c,
        ("zn", "nz")[direction],
        band,
        cores,
        catlass_factor(call, l1, cores) if splits else 1,
        unit_flag=unit_flag,
        pads="Padding" in alias["MatmulKernel"],
        library="catlass",
    )


def read_ascend_c(call, text):
    """Holds the text to the manual's rules for TCubeTiling, and gives its fields."""
    field = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}
    m, n, k, bits = field["baseM"], field["baseN"], field["baseK"], BITS[call.dtype]
    assert [field[name] for name in ("M", "N", "Ka", "Kb")] == [call.m, call.n, call.k, call.k]
    assert field["isBias"] == call.has_bias
    assert m % 16 == n % 16 == k % 16 == k * bits % 256 == 0
    assert max(m * field["dbL0A"], n * field["dbL0B"]) * k * bits // 8 <= 64 * KIB
    assert m * n * 4 * field["dbL0C"] <= (128 if call.chip == A2 else 256) * KIB
    assert field["depthA1"] / (field["stepM"] * field["stepKa"]) in (1, 2)
    assert field["depthB1"] / (field["stepN"] * field["stepKb"]) in (1, 2)
    bias_bytes = 4 * n * call.has_bias
    assert (m * field["depthA1"] + n * field["depthB1"]) * k * bits // 8 + bias_bytes <= 512 * KIB
    assert bias_bytes <= (1 if call.chip == A2 else 4) * KIB
    loads = sorted(math.ceil(field["singleCoreK"] / k / field[f"stepK{each}"]) for each in "ab")
    assert loads[1] % loads[0] == 0
    shares = math.prod(
        math.ceil(side / field[f"singleCore{name}"])
        for name, side in zip("MNK", (call.m, call.n, call.k), strict=True)
    ) * math.prod(call.batch)
    assert field["usedCoreNum"] <= Chip(call.chip).core_count("aic")
    assert (shares != field["usedCoreNum"]) == ("must loop" in " ".join(text.split()))
    assert (field["singleCoreK"] < call.k) == ("enAtomic=1" in text)
    assert field["singleCoreK"] == call.k or not call.has_bias
    return field


@examples(150)
@given(st.data())
def test_a_catlass_candidate_passes_the_static_checks_and_is_printed_whole(data):
    call, tiling = pick(data, "catlass")
    assert read_catlass(call, call.export("catlass", tiling)) == tiling


@examples(150)
@given(st.data())
def test_an_ascend_c_candidate_keeps_the_manuals_rules(data):
    call, tiling = pick(data, "ascendc")
    text = call.export("ascendc", tiling)
    field = read_ascend_c(call, text)
    assert (field["baseM"], field["baseN"], field["baseK"]) == tiling.l0
    assert field["usedCoreNum"] == tiling.cores
    assert f"enUnitFlag={str(tiling.unit_flag).lower()}" in text
    assert call.batch or "loop" not in text
    assert dataclasses.replace(tiling) == tiling  # it passes the checks that the search skips


@pytest.mark.parametrize("library", ["catlass", "ascendc"])
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_a_librarys_default_is_legal_and_runs(call, library):
    default = space(call, library)[0]
    read = read_catlass if library == "catlass" else read_ascend_c
    read(call, call.export(library, default))
    assert {each.kind for each in call.run(default).findings} <= {"assumed-timing"}


@examples(120)
@given(st.data())
def test_without_a_library_an_export_takes_the_same_time_or_is_one_line(data):
    call, tiling = pick(data, None)
    for library in MATMUL.libraries:
        text = call.export(library, tiling)
        if "no export" in text:
            assert "\n" not in text
            assert f"--for {library}" in text
        elif library == "ascendc":
            read_ascend_c(call, text)
        else:
            assert (
                call.run(read_catlass(call, text)).task_duration_us
                == call.run(tiling).task_duration_us
            )


BASIC = MatmulTiling((128, 256, 256), (128, 256, 64), order="zn")


@pytest.mark.parametrize(
    ("call", "changes", "reason"),
    [
        (Call(256, 512, 1024), {"split_k": 4}, "splits K"),
        (Call(256, 512, 1024), {"l0": (128, 256, 128), "l0_buffers": 1}, "as many buffers"),
        (Call(2048, 2048, 2048), {"l1_ka": 512}, "depth in L1"),
        (Call(2048, 2048, 2048), {"order": "diagonal"}, "no scheduler"),
        (Call(100, 500, 128, "INT8"), {"l1": (32, 112, 64), "l0": (32, 112, 64)}, "of 32"),
        (Call(256, 512, 1024, "INT8"), {}, "no unit flag"),
        (Call(700, 900, 333), {}, "does not pad"),
        (Call(256, 512, 1024, chip="Ascend310P3"), {}, "only for A2"),
    ],
)
def test_what_catlass_cannot_express_is_not_printed(call, changes, reason):
    assert reason in call.export("catlass", dataclasses.replace(BASIC, **changes))


def test_catlass_splits_k_in_whole_l1_tiles():
    problem = Call(16, 16, 1700).plan()[0].problem  # seven tiles, the last one short
    parts = split_parts(problem, dataclasses.replace(BASIC, split_k=3, library="catlass"))
    assert [(each.start, each.stop) for each in parts] == [(0, 768), (768, 1280), (1280, 1700)]


@pytest.mark.parametrize(
    "changes",
    [
        {"library": "catlass", "split_k": 3, "pads": False, "cores": 7},
        {"library": "catlass", "unit_flag": False},
        {"library": "ascendc", "split_k": 2, "share": (2, 3), "order": "columns"},
        {"library": "ascendc", "split_k": 500, "l0": (16, 32, 208), "l1": (16, 32, 208)},
    ],
)
def test_each_way_of_running_gives_the_product(changes):
    random = np.random.default_rng(0)
    x, y = (random.integers(-3, 4, shape).astype(np.float16) for shape in ((40, 200), (200, 100)))
    tiling = dataclasses.replace(MatmulTiling((16, 32, 32), (16, 32, 16), order="zn"), **changes)
    with Chip(A2, quiet=True) as chip:
        a, b, out = map(Tensor.from_numpy, (x, y, np.full((40, 100), 7, np.float16)))
        ops.matmul(a, b, out, tiling)
    np.testing.assert_array_equal(out.numpy(), x @ y)
    assert not chip.result.findings


def test_the_ways_of_running_differ_in_time():
    def time_us(call, **changes):
        return call.run(dataclasses.replace(BASIC, **changes)).task_duration_us

    even = Call(1024, 2048, 256)
    small, catlass = Call(128, 256, 256, chip="Ascend910B1"), {"library": "catlass", "pads": False}
    assert time_us(small, **catlass) > time_us(small, **catlass, cores=1) == time_us(small)
    assert time_us(even, unit_flag=False) > time_us(even)
    assert time_us(even, library="catlass") > time_us(even, library="catlass", pads=False)
    assert time_us(even, share=(4, 4)) > time_us(even, share=(2, 2))


@pytest.mark.parametrize(
    ("call", "changes", "message"),
    [
        (Call(1024, 2048, 64), {"share": (1, 1)}, "needs 64 cores, but it has 20"),
        (Call(64, 64, 512, has_bias=True), {"library": "ascendc", "split_k": 2}, "no bias"),
        (Call(64, 64, 64), {"share": 3}, r"must be \(rows, columns\)"),
        (Call(64, 64, 64), {"library": "cutlass"}, '"catlass" or "ascendc"'),
        (Call(64, 64, 64), {"pads": "no"}, "True or False"),
    ],
)
def test_a_wrong_tiling_is_refused(call, changes, message):
    with pytest.raises(tilecast.Error, match=message):
        call.run(dataclasses.replace(BASIC, **changes))


def test_tune_prints_the_winner_for_one_library_or_says_why_it_cannot():
    call = Call(16, 32, 64)
    tuning = tilecast.tune(ops.matmul, **call.arguments(), chip=A2, library="catlass", quiet=True)
    assert read_catlass(call, str(tuning)) == tuning.tiling
    assert "TCubeTiling" not in str(tuning)
    with pytest.raises(tilecast.Error, match="only for A2, A3 and the 950"):
        tilecast.tune(ops.matmul, **call.arguments(), chip="Ascend310P3", library="ascendc")


def test_the_quick_search_finds_that_padding_pays():
    call = Call(1000, 1001, 1003)
    tuning = tilecast.tune(ops.matmul, **call.arguments(), chip=A2, library="catlass", quiet=True)
    assert "PaddingMatmul" in str(tuning)
    assert tuning.speedup > 1.5
