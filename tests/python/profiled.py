"""Small kernels, and readers for the files that they write."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import tilecast as tc
from tilecast import mstx

AWKWARD_NAMES = [
    'say "hi", twice',
    "two\nlines",
    "carriage\rreturn",
    "矩阵乘",
    "=1+1",
    "back\\slash",
]


def exp_tile(dtype="FP16"):
    """On the toy chip with warm L2, in FP16: 164 cycles in, 32 of VEXP, 164 out."""
    source, target = (tc.Tensor("GM", dtype, [1024], "ND") for _ in range(2))
    x, y = tc.Tensor("UB"), tc.Tensor("UB")
    x.load(source)
    tc.vexp(x, y)()
    target.load(y)


def matmul_tile(dtype="FP16", **options):
    """32 x 32 x 32. On the toy chip, FP16's eight fractals take 80 cycles."""
    operands = []
    for memory in ("L0A", "L0B"):
        staged, operand = tc.Tensor("L1"), tc.Tensor(memory)
        staged.load(tc.Tensor("GM", dtype, [32, 32], "ND"))
        operand.load(staged)
        operands.append(operand)
    sums = "INT32" if dtype == "INT8" else "FP32"
    product = tc.mmad(*operands, tc.Tensor("L0C", sums, [32, 32], "NZ"), True, **options)()[0]
    tc.Tensor("GM", sums, [32, 32], "ND").load(product)


def layer(chip):
    """Three operators on both kinds of core, with flags and with ranges that overlap."""
    with mstx.annotate("layer"):
        with chip.op("mm1", op_type="MatMul"):
            for _ in chip.blocks(2, "aic"):
                matmul_tile()
        mstx.mark("mm1 done")
        with chip.op("exp1", op_type="Exp"):
            for _ in chip.blocks(3, "aiv"):
                for tile in range(4):
                    with mstx.annotate(f"tile {tile}", domain="tiles"):
                        exp_tile()
        with chip.op("fused", op_type="MatMulExp"):
            with tc.Core("aic0"):
                matmul_tile()
                tc.set_flag("aic0_PIPE-FIX", "aiv1_PIPE-MTE2", 1)
            with tc.Core("aiv1"):
                tc.wait_flag("aic0_PIPE-FIX", "aiv1_PIPE-MTE2", 1)
                tc.scalar(7)
                exp_tile()


def find(chip, pattern):
    (path,) = Path(chip.output_dir).rglob(pattern)
    return path


def read_rows(chip, pattern):
    with find(chip, pattern).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_json(chip, pattern):
    return json.loads(find(chip, pattern).read_text(encoding="utf-8"))


def nanoseconds(microseconds):
    return round(float(microseconds) * 1000)


def assert_slices_nest(events):
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = nanoseconds(event["ts"])
            assert event["dur"] >= 0
            tracks[event["pid"], event["tid"]].append((start, start + nanoseconds(event["dur"])))
    assert tracks
    for slices in tracks.values():
        open_ends = []
        for start, end in sorted(slices, key=lambda each: (each[0], -each[1])):
            while open_ends and open_ends[-1] <= start:
                open_ends.pop()
            assert not open_ends or end <= open_ends[-1]
            open_ends.append(end)
