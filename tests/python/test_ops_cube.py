"""Grouped and quantised matmuls and convolution give NumPy's values, and rows find them."""

import json

import ml_dtypes
import numpy as np
import pytest

import tilecast
from test_ops import assert_close, compute, gm, noise, wide
from tilecast import Chip, Tensor, ops
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator, Tensors
from tilecast._operators.registry import find_op_type

everywhere = pytest.mark.parametrize("chip", ["910B1", "950DT", "910A", "310B1"])
SIZES = [150, 0, 1, 37]
ONE_CORE = ops.MatmulTiling((32, 64, 64), (32, 64, 32), cores=1)  # so that every slot is used again


def integers(*shape, most=8):
    return np.random.default_rng(sum(shape)).integers(-most, most, shape).astype(np.int8)


def scales(*shape, dtype=np.float32):
    """Powers of 2, which no path rounds."""
    return (2.0 ** (integers(*shape, most=2) - 6)).astype(dtype)


def turned(array):
    return Tensor.from_numpy(np.ascontiguousarray(array.swapaxes(-1, -2))).T


def by_row(array):
    return np.repeat(wide(array), SIZES, axis=0)


def grouped(a, b):
    return np.einsum("mk,mkn->mn", wide(a), by_row(b))


@everywhere
@pytest.mark.parametrize("turn", [Tensor.from_numpy, turned])
def test_grouped_matmul(chip, turn):
    a, b, bias = noise(188, 70), noise(4, 70, 45), noise(4, 45, dtype=np.float32)
    got = compute(
        ops.grouped_matmul, [a, turn(b)], [188, 45], "FP16", chip, group_sizes=SIZES, bias=bias
    )
    assert_close(got, grouped(a, b) + by_row(bias), np.float16)


@everywhere
@pytest.mark.parametrize("tiling", [None, ONE_CORE])
def test_grouped_matmul_with_scales(chip, tiling):
    a, b, scale, row_scale = integers(188, 96), integers(4, 96, 70), scales(4, 70), scales(188)
    keywords = {"group_sizes": SIZES, "scale": scale, "row_scale": row_scale, "tiling": tiling}
    got = compute(ops.grouped_matmul, [a, b], [188, 70], "FP32", chip, **keywords)
    assert (got == grouped(a, b) * by_row(scale) * row_scale[:, None]).all()


@everywhere
def test_grouped_matmul_with_integer_weights(chip):
    a, b, scale = noise(188, 128), integers(4, 128, 64), scales(4, 2, 64, dtype=np.float16)
    got = compute(
        ops.grouped_matmul, [a, b], [188, 64], "FP16", chip, group_sizes=SIZES, scale=scale
    )
    assert_close(got, grouped(a, b * np.repeat(scale, 64, axis=1)), np.float16)


def test_groups_that_cut_k():
    x, grad = noise(188, 40), noise(188, 50)
    got = compute(ops.grouped_matmul, [turned(x.T), grad], [4, 40, 50], "FP32", group_sizes=SIZES)
    parts = (np.split(wide(each), np.cumsum(SIZES)[:-1]) for each in (x, grad))
    assert_close(got, [one.T @ other for one, other in zip(*parts, strict=True)], np.float16)


def test_empty_groups_cost_nothing():
    def duration_us(sizes):
        with Chip("910B1", quiet=True) as chip:
            ops.grouped_matmul(
                gm(32, 512), gm(len(sizes), 512, 512), gm(32, 512), group_sizes=sizes
            )
        return chip.result.task_duration_us

    assert duration_us([0, 32, 0, 0]) == duration_us([32]) < duration_us([1] * 32)


@everywhere
@pytest.mark.parametrize("turn", [Tensor.from_numpy, turned])
@pytest.mark.parametrize(("groups", "tiling"), [((), None), ((), ONE_CORE), ((5,), None)])
def test_weight_quant_matmul(chip, turn, groups, tiling):
    a, b, bias = noise(37, 300), integers(300, 75), noise(75, dtype=np.float32)
    scale, offset = scales(*groups, 75, dtype=np.float16), integers(*groups, 75).astype(np.float16)
    keywords = {"offset": offset, "bias": bias, "tiling": tiling}
    got = compute(ops.weight_quant_matmul, [a, turn(b), scale], [37, 75], "FP16", chip, **keywords)
    if groups:
        scale, offset = (np.repeat(each, 64, axis=0)[:300] for each in (scale, offset))
    assert_close(got, wide(a) @ ((b + offset) * scale) + bias, np.float16)


@pytest.mark.parametrize("chip", ["910B1", "950DT"])
def test_int4_weights_with_bf16(chip):
    a, b = noise(5, 256, dtype=ml_dtypes.bfloat16), integers(256, 128)
    scale = scales(2, 128, dtype=ml_dtypes.bfloat16)
    got = compute(
        ops.weight_quant_matmul, [a, b.astype(ml_dtypes.int4), scale], [5, 128], "FP32", chip
    )
    assert_close(got, wide(a) @ (b * np.repeat(wide(scale), 128, axis=0)), np.float16)


@everywhere
@pytest.mark.parametrize(
    "tiling", [None, ONE_CORE, ops.MatmulTiling((64, 64, 64), (64, 64, 64), split_k=2)]
)
def test_matmul_with_a_scale_for_each_row(chip, tiling):
    a, b, scale, row_scale = integers(2, 70, 128), integers(128, 70), scales(70), scales(70)[::-1]
    bias = integers(70).astype(np.int32)
    keywords = {"bias": bias, "scale": scale, "row_scale": row_scale.copy(), "tiling": tiling}
    got = compute(ops.matmul, [a, b], [2, 70, 70], "FP32", chip, **keywords)
    assert (got == (wide(a) @ b + bias) * scale * row_scale[:, None]).all()


@everywhere
@pytest.mark.parametrize(
    ("window", "stride", "padding", "dilation", "tiling"),
    [
        ((3, 3), 1, 1, 1, None),
        ((5, 2), 2, 1, 1, ONE_CORE),
        ((3, 3), 1, 2, 2, None),
        ((1, 1), 3, 0, 1, None),
    ],
)
def test_conv2d(chip, window, stride, padding, dilation, tiling):
    x, weight = noise(2, 3, 13, 19, 16), noise(3, *window, 16, 21, spread=0.1)
    bias = noise(21, dtype=np.float32)
    padded = np.pad(wide(x), [(0, 0), (0, 0), (padding, padding), (padding, padding), (0, 0)])
    reach = [(side - 1) * dilation + 1 for side in window]
    seen = np.lib.stride_tricks.sliding_window_view(padded, reach, axis=(2, 3))
    seen = seen[:, :, ::stride, ::stride, :, ::dilation, ::dilation]
    wanted = np.einsum("nchwzij,cijzo->nhwo", seen, wide(weight)) + bias
    keywords = {"stride": stride, "padding": padding, "dilation": dilation, "tiling": tiling}
    got = compute(ops.conv2d, [x, weight], wanted.shape, "FP16", chip, bias=bias, **keywords)
    assert_close(got, wanted, np.float16)


@everywhere
@pytest.mark.parametrize(
    ("image", "window", "stride", "padding"),
    [
        ((1, 700), (1, 3), (1, 2), (0, 1)),
        ((3, 90), (3, 5), (1, 1), (1, 2)),
        ((100, 130), (14, 14), (14, 14), (0, 0)),
    ],
)
def test_conv2d_on_long_rows_and_on_patches(chip, image, window, stride, padding):
    x, weight = noise(1, 2, *image, 16), noise(2, *window, 16, 21, spread=0.1)
    padded = np.pad(wide(x), [(0, 0), (0, 0), *((each, each) for each in padding), (0, 0)])
    seen = np.lib.stride_tricks.sliding_window_view(padded, window, axis=(2, 3))
    wanted = np.einsum("nchwzij,cijzo->nhwo", seen[:, :, :: stride[0], :: stride[1]], wide(weight))
    tiling = ops.MatmulTiling((64, 32, 128), (64, 32, 64))
    keywords = {"stride": stride, "padding": padding, "tiling": tiling}
    got = compute(ops.conv2d, [x, weight], wanted.shape, "FP16", chip, **keywords)
    assert_close(got, wanted, np.float16)


@pytest.mark.parametrize(
    ("x", "weight", "out", "stride"),
    [
        ((1, 8, 1, 3000, 16), (8, 1, 3, 16, 128), (1, 1, 2998, 128), 1),
        ((2, 1, 224, 224, 16), (1, 32, 32, 16, 128), (2, 7, 7, 128), 32),
    ],
)
def test_conv2d_loads_no_more_of_an_image_than_it_needs(x, weight, out, stride):
    with Chip("910B1", quiet=True) as block:
        ops.conv2d(gm(*x), gm(*weight), gm(*out), stride=stride)
    assert block.result.fits
    assert block.result.task_duration_us < (20 if stride == 1 else 150)


A, B, OUT = gm(8, 64), gm(2, 64, 32), gm(8, 32)
INT8, IMAGE = gm(64, 32, dtype="INT8"), gm(1, 1, 4, 4, 16)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (
            lambda: ops.grouped_matmul(A, B, OUT, group_sizes=[8]),
            "1 group sizes, but there must be 2",
        ),
        (lambda: ops.grouped_matmul(A, B, OUT, group_sizes=[8, 1]), "add up to 9"),
        (lambda: ops.grouped_matmul(A, B, OUT, group_sizes=[9, -1]), "size is -1"),
        (lambda: ops.grouped_matmul(A, B, OUT, group_sizes=[4.0, 4]), "must list integers"),
        (lambda: ops.weight_quant_matmul(A, gm(64, 32), gm(32), OUT), "b INT8 or INT4"),
        (lambda: ops.weight_quant_matmul(A, INT8, gm(3, 32), OUT), "3 groups"),
        (lambda: ops.matmul(A, gm(64, 32), OUT, row_scale=gm(32)), r"must be \[8\]"),
        (lambda: ops.conv2d(IMAGE, gm(1, 5, 5, 16, 8), gm(1, 1, 1, 8)), "spans 5 pixels"),
        (lambda: ops.conv2d(IMAGE, gm(1, 3, 3, 16, 8), gm(1, 4, 4, 8)), r"\[1, 2, 2, 8\]"),
    ],
)
def test_refusals(call, text):
    with pytest.raises(tilecast.Error, match=text), Chip("910B1", quiet=True):
        call()


def row(op_type, inputs, output=None, **attributes):
    def operand(dtype, shape, format="ND"):
        return Operand(tuple(shape), dtype, format)

    outputs = (operand(*output),) if output else ()
    return Operator(
        op_type, tuple(operand(*each) for each in inputs), outputs, json.dumps(attributes), False
    )


def read(operator):
    """The arguments and the assumptions, of a row that can also be simulated."""
    prediction = predict(Setup.checked("910B1", None, None), operator)
    assert (prediction.note, prediction.duration_us > 0) == ("", True)
    with Chip("910B1", quiet=True):
        tensors = Tensors(operator)
        return find_op_type(operator.op_type)[1](tensors), tensors.assumptions


NONE = ("FLOAT", [])
EXPERTS = [("FLOAT16", [4, 64]), ("FLOAT16", [64, 64, 32])]


def test_hidden_group_sizes_are_noted_and_few_rows_reach_few_groups():
    arguments, assumptions = read(row("GroupedMatmul", EXPERTS))
    assert arguments["group_sizes"] == [1] * 4 + [0] * 60
    assert len(assumptions) == 1
    arguments, assumptions = read(row("GroupedMatmul", EXPERTS, group_list=[1, 1] + [4] * 62))
    assert (arguments["group_sizes"], assumptions) == ([1, 0, 3] + [0] * 61, [])


def test_quantised_grouped_rows():
    weight = ("INT8", [2, 4, 4, 16, 32], "FRACTAL_NZ")
    inputs = [("INT8", [9, 64]), weight, NONE, ("BF16", [2, 128]), *[NONE] * 4, ("FLOAT", [9])]
    arguments, _ = read(row("GroupedMatmul", inputs, ("BF16", [9, 128])))
    assert (arguments["scale"].shape, arguments["row_scale"].shape) == ((2, 128), (9,))
    inputs = [("BF16", [9, 64]), weight, *[NONE] * 3, ("BF16", [2, 128]), ("BF16", [2, 128])]
    assert read(row("GroupedMatmul", inputs))[0]["offset"].shape == (2, 128)
    inputs = [("INT8", [9, 64]), weight, ("FLOAT", [2, 128]), ("FLOAT", [9]), ("INT64", [2])]
    assert len(read(row("GroupedMatmulSwigluQuant", inputs, ("INT8", [9, 64])))[1]) == 2


def test_a_grouped_gradient_row():
    arguments, _ = read(
        row("GroupedMatmul", [("BF16", [90, 64]), ("BF16", [90, 32])], ("BF16", [3, 64, 32]))
    )
    assert (arguments["a"].shape, arguments["group_sizes"]) == ((64, 90), [30] * 3)


def test_int4_weights_packed_in_int32():
    inputs = [("FLOAT16", [2, 256]), ("INT32", [256, 16]), ("FLOAT16", [2, 128])]
    arguments, _ = read(row("WeightQuantBatchMatmulV2", inputs))
    assert (arguments["b"].dtype, arguments["b"].shape) == ("INT4", (256, 128))
    assert arguments["scale"].shape == (2, 128)


@pytest.mark.parametrize("order", [1, -1])
def test_the_row_scale_is_found_on_either_side_of_the_bias(order):
    inputs = [("INT8", [8, 64]), ("INT8", [64, 32]), ("FLOAT", [32]), NONE]
    arguments, _ = read(
        row("QuantBatchMatmulV3", inputs + [("INT32", [32]), ("FLOAT", [8])][::order])
    )
    assert (arguments["bias"].shape, arguments["row_scale"].shape) == ((32,), (8,))


def test_batches_that_share_weights_are_more_rows():
    arguments, _ = read(row("BatchMatMul", [("FLOAT16", [50, 1, 64]), ("FLOAT16", [64, 32])]))
    assert arguments["a"].shape == (50, 64)


@pytest.mark.parametrize(
    ("x", "weight", "out"),
    [
        (([1, 1, 56, 56, 16], "NC1HWC0"), ([49, 2, 16, 16], "FRACTAL_Z"), [1, 2, 28, 28, 16]),
        (([1, 3, 56, 56], "NCHW"), ([32, 3, 7, 7], "NCHW"), [1, 32, 28, 28]),
    ],
)
def test_stride_and_padding_follow_from_the_shapes(x, weight, out):
    arguments, _ = read(row("Conv2D", [("FLOAT16", *x), ("FLOAT16", *weight)], ("FLOAT16", out)))
    assert (arguments["stride"], arguments["padding"]) == ((2, 2), (3, 3))


def test_windows_that_fill_the_image_are_patches():
    inputs = [("FLOAT16", [1, 3, 224, 224], "NCHW"), ("FLOAT16", [32, 3, 16, 16], "NCHW")]
    arguments, _ = read(row("Conv2D", inputs, ("FLOAT16", [1, 32, 14, 14])))
    assert (arguments["stride"], arguments["padding"]) == ((16, 16), (0, 0))  # 15 fits too


def test_a_depthwise_convolution_is_not_timed_as_a_full_one():
    inputs = [("FLOAT16", [1, 4, 8, 8, 16], "NC1HWC0"), ("FLOAT16", [36, 1, 16, 16], "FRACTAL_Z")]
    operator = row("Conv2D", inputs, ("FLOAT16", [1, 4, 8, 8, 16]))
    assert predict(Setup.checked("910B1", None, None), operator).duration_us is None


@pytest.mark.parametrize("chip", ["910A", "310P3"])
def test_a_bias_fits_beside_the_largest_block(chip):
    with Chip(chip, quiet=True) as block:
        tiling = ops.MatmulTiling((256, 256, 64), (256, 256, 64))
        ops.matmul(gm(256, 64), gm(64, 256), gm(256, 256), tiling, bias=gm(256))
    assert [each.kind for each in block.result.findings] == ["assumed-timing"]
