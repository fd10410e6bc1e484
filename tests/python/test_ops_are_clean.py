"""A board could run every library kernel, with its default tiling and with those of tune."""

import random

import pytest

import tilecast
from sample_calls import SAMPLE_CALLS
from tilecast import Chip, Tensor, ops
from tilecast._operators.registry import RECORDS, find_kernel
from tilecast.ops._plan import plan_of

CHIPS = ("910B3", "910_9391", "910A", "310P1", "310B1", "950DT")
FLOATS = ("FP16", "BF16", "FP32")
DTYPES = (*FLOATS, "INT8", "UINT8", "INT16", "INT32", "INT64")
SHAPES = ([1], [5, 3], [16, 16], [37, 129], [3, 5, 100], [700, 50], [2, 40001])
UNARY = ("relu", "exp", "log", "sigmoid", "gelu", "mish", "fast_gelu", "tensor_move", "softmax")
BINARY = ("add", "sub", "mul", "real_div", "maximum", "axpy")
FLOATS_ONLY = ("apply_adam_w", "swiglu_grad", "add_rms_norm", "add_rms_norm_dynamic_quant")
MATMULS = ((1, 1, 1), (16, 16, 16), (5, 300, 77), (100, 100, 100), (301, 259, 513), (20, 30, 13000))
# Queries, keys, heads, heads of k and v, and D.
ATTENTIONS = ((1, 1, 1, 1, 16), (1, 700, 8, 2, 128), (3, 101, 6, 2, 40), (150, 603, 2, 2, 64))


def gm(shape, dtype):
    return Tensor("GM", dtype, shape, "ND")


def vector_calls(name):
    for dtype in DTYPES:
        for shape in SHAPES:
            x, out, row = gm(shape, dtype), gm(shape, dtype), shape[-1:]
            if name in UNARY:
                yield [x, out], {}
            elif name in BINARY:
                for other in (shape, row, [*shape[:-1], 1], [1]):
                    yield [x, gm(other, dtype), out], {}
            elif name == "cast":
                yield from (([x, gm(shape, other)], {}) for other in DTYPES)
            elif name == "fill":
                yield [out], {"value": 3}
            elif name in FLOATS_ONLY and dtype not in FLOATS:
                continue
            elif name == "apply_adam_w":
                yield [gm(shape, dtype) for _ in range(4)], {}
            elif name == "swiglu_grad":
                yield [x, *(gm([*shape[:-1], 2 * shape[-1]], dtype) for _ in range(2))], {}
            elif name == "reduce_sum":
                yield [x, gm(shape[:-1] or [1], dtype)], {}
            elif name == "dynamic_quant":
                yield [x, gm(shape, "INT8"), gm(shape[:-1] or [1], "FP32")], {}
            elif name == "add_rms_norm":
                yield [x, gm(shape, dtype), gm(row, dtype), out, gm(shape, dtype)], {}
            elif name == "add_rms_norm_dynamic_quant":
                outputs = [gm(shape, "INT8"), out, gm(shape[:-1] or [1], "FP32")]
                yield [x, gm(shape, dtype), gm(row, dtype), *outputs], {}
            elif name == "swiglu":
                yield [gm([*shape[:-1], 2 * shape[-1]], dtype), out], {}
            else:
                weights = [gm(row, dtype) for _ in range(1 + (name == "layer_norm"))]
                yield [x, *weights, out], {}


def matmul_calls():
    pairs = [(each, out) for each in FLOATS for out in dict.fromkeys([each, "FP32"])]
    pairs += [("INT8", out) for out in ("INT32", "INT8", *FLOATS)]
    for dtype, out in [*pairs, ("INT4", "INT32"), ("UINT8", "INT32"), ("FP16", "INT8")]:
        for m, n, k in MATMULS:
            bias = {"bias": gm([n], "INT32" if "INT" in dtype else "FP32")}
            scale = {"scale": gm([n], "FP32")}
            for keywords in ({}, bias, scale, bias | scale):
                yield [gm([m, k], dtype), gm([k, n], dtype), gm([m, n], out)], keywords
            yield [gm([k, m], dtype).T, gm([n, k], dtype).T, gm([m, n], out)], {}
            yield [gm([2, m, k], dtype), gm([n, k], dtype).T, gm([2, m, n], out)], {}


def attention_calls():
    for dtype in FLOATS:
        for queries, keys, heads, kv_heads, depth in ATTENTIONS:
            for layout, order in (("BSND", 1), ("BNSD", -1)):
                q, kv = (
                    [2, *each[::order], depth] for each in ([queries, heads], [keys, kv_heads])
                )
                for causal in (False, True):
                    tensors = [gm(shape, dtype) for shape in (q, kv, kv, q)]
                    yield tensors, {"layout": layout, "causal": causal}


def calls_of(name):
    special = {"matmul": matmul_calls, "flash_attention": attention_calls}
    return list(special[name]() if name in special else vector_calls(name))


def tilings_of(kernel, chip, tensors, keywords):

    with Chip(chip, quiet=True) as block:
        plan = plan_of(kernel, *tensors, **keywords)
    with Chip(chip, quiet=True) as block:
        return list(find_kernel(kernel).space.tilings(plan, plan.tiling(), block))


def findings_of(kernel, chip, tensors, keywords, tiling=None):
    with Chip(chip, quiet=True) as block:
        kernel(*tensors, tiling=tiling, **keywords)
    return [each for each in block.result.findings if each.kind != "assumed-timing"]


def chip_has_dtypes(chip, tensors):
    lacking = {"BF16", "INT16", "INT64"} if chip in ("910A", "310P1") else set()
    if len(tensors) == 3 and tensors[0].dtype == "UINT8" and tensors[2].dtype == "INT32":
        return False  # Huawei's sources disagree on the cube's UINT8
    return not lacking & {each.dtype for each in tensors}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", [record.kernel.__name__ for record in RECORDS])
def test_no_findings(name, chip):
    kernel, chance = getattr(ops, name), random.Random(name + chip)
    samples = [
        (tensors, {key: value for key, value in keywords.items() if key != "chip"})
        for tensors, keywords in SAMPLE_CALLS.get(name, ())
    ]
    calls = [call for call in samples or calls_of(name) if chip_has_dtypes(chip, call[0])]
    chance.shuffle(calls)
    left = 12 if name == "matmul" else min(4, len(calls))
    is_cube_kernel = find_kernel(kernel).space.core_kind == "aic"
    for tensors, keywords in calls:
        try:
            assert findings_of(kernel, chip, tensors, keywords) == [], (tensors, keywords)
        except tilecast.Error:
            assert is_cube_kernel  # a dtype or a path that the chip lacks
            continue
        tiling = chance.choice(tilings_of(kernel, chip, tensors, keywords))
        findings = findings_of(kernel, chip, tensors, keywords, tiling)
        if not any(each.kind == "overflow" for each in findings):  # tune does not rank those
            assert findings == [], (tensors, keywords, tiling)
        if (left := left - 1) == 0:
            return
    assert name != "matmul"
    assert chip in ("910A", "310P1")
