"""The kernels that work along an axis give NumPy's values, and rows find them."""

import json
import math

import numpy as np
import pytest

import tilecast
from test_ops import assert_close, gm, noise, wide
from tilecast import Chip, Tensor, ops
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator

CHIPS = (("910A", np.float16), ("910B1", np.float32), ("950DT", np.float16))
along_rows = pytest.mark.parametrize(
    ("chip", "dtype", "shape", "tiling"),
    [
        (chip, dtype, shape, tiling)
        for chip, dtype in CHIPS
        for shape, tiling in (
            ([3, 37, 50], None),
            ([2, 40001], None),
            ([21, 200], ops.RowTiling(4, 128, 2, 2)),
            ([21, 200], ops.RowTiling(4, None, 1, 2)),
        )
    ],
)
ONE_AXIS = (([3, 37, 50], -1), ([2, 40001], 1), ([3, 37, 50], 1), ([700, 70], 0), ([90, 5, 3], 1))


def along_axes(*cases):
    return pytest.mark.parametrize(
        ("chip", "dtype", "shape", "axis"), [(*chip, *case) for chip in CHIPS for case in cases]
    )


def run(chip, kernel, *arguments, **keywords):
    def as_tensor(value):
        return Tensor.from_numpy(value) if isinstance(value, np.ndarray) else value

    with Chip(chip, strict=True, quiet=True) as block:
        kernel(*map(as_tensor, arguments), **{k: as_tensor(v) for k, v in keywords.items()})
    assert [each.message for each in block.result.findings if each.kind != "assumed-timing"] == []


def log_softmax(x, axis=-1):
    x = wide(x) - wide(x).max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def rstd_of(x, epsilon=1e-6):
    return 1 / np.sqrt((x**2).mean(-1, keepdims=True) + epsilon)


def assert_quantised(out, scale, wanted):
    assert_close(scale.numpy() * 127, np.abs(wanted).max(-1), np.float16)
    assert np.abs(out.numpy() - wanted / scale.numpy()[..., None]).max() < 0.65


@along_axes(*ONE_AXIS, ([4, 5, 6, 20], (1, 2)))
def test_softmax_its_logarithm_and_their_gradients(chip, dtype, shape, axis):
    x, grad = noise(2, *shape, dtype=dtype, spread=3)
    logs = log_softmax(x, axis).astype(dtype)
    y, g = np.exp(wide(logs)).astype(dtype), wide(grad)
    for kernel, inputs, wanted in (
        (ops.softmax, [x], y),
        (ops.log_softmax, [x], logs),
        (ops.softmax_grad, [grad, y], (g - (g * y).sum(axis, keepdims=True)) * y),
        (ops.log_softmax_grad, [grad, logs], g - np.exp(wide(logs)) * g.sum(axis, keepdims=True)),
    ):
        run(chip, kernel, *inputs, out := gm(*shape, dtype=dtype), axis=axis)
        assert_close(wide(out.numpy()), wide(wanted), dtype)


@pytest.mark.parametrize(("chip", "dtype"), CHIPS)
@pytest.mark.parametrize(
    "mask_shape", [(2, 3, 7, 50), (7, 50), (2, 1, 7, 50), (2, 1, 1, 50), (50,)]
)
def test_scaled_masked_softmax(chip, dtype, mask_shape):
    x, mask = noise(2, 3, 7, 50, dtype=dtype), (noise(*mask_shape) > 0).astype(np.int8)
    out, tiling = gm(*x.shape, dtype=dtype), ops.RowTiling(10, cores=2)
    run(chip, ops.scaled_masked_softmax, x, mask, out, tiling, scale=0.5)
    assert_close(out.numpy(), np.exp(log_softmax(wide(x) / 2 - 1e4 * wide(mask))), dtype)


@along_axes(
    *ONE_AXIS, ([5, 6, 7, 20], (0, 2)), ([9, 6, 33], (0, 2)), ([9, 33], (0, 1)), ([9, 1], 1)
)
def test_reductions(chip, dtype, shape, axis):
    x = noise(*shape, dtype=dtype, spread=0.25)
    for kernel, keywords, wanted in (
        (ops.reduce_sum, {}, wide(x).sum(axis)),
        (ops.reduce_mean, {}, wide(x).mean(axis)),
        (ops.reduce_max, {}, wide(x).max(axis)),
        (ops.reduce_min, {}, wide(x).min(axis, keepdims=True)),
        (ops.lp_norm, {}, np.sqrt((wide(x) ** 2).sum(axis))),
        (ops.lp_norm, {"p": 1}, np.abs(wide(x)).sum(axis)),
        (ops.lp_norm, {"p": math.inf}, np.abs(wide(x)).max(axis)),
    ):
        run(chip, kernel, x, out := gm(*wanted.shape or [1], dtype=dtype), axis=axis, **keywords)
        assert_close(out.numpy(), wanted, dtype)


@along_axes(*ONE_AXIS)
def test_the_first_place_of_an_extreme(chip, dtype, shape, axis):
    x = noise(*shape, dtype=dtype).round()  # with ties
    x[0, : shape[1] // 2] = -np.inf
    for kernel, place, value in (
        (ops.arg_max, np.argmax, np.max),
        (ops.arg_min, np.argmin, np.min),
    ):
        kept = value(x, axis).shape
        out, values = gm(*kept, dtype="INT32"), gm(*kept, dtype=dtype)
        run(chip, kernel, x, out, axis=axis, values=values)
        np.testing.assert_array_equal(out.numpy(), place(x, axis))
        np.testing.assert_array_equal(values.numpy(), value(x, axis))


@along_rows
@pytest.mark.parametrize("is_centred", [False, True])
def test_gradients_of_the_norms(chip, dtype, shape, tiling, is_centred):
    (grad, x), gamma = noise(2, *shape, dtype=dtype), noise(shape[-1], dtype=dtype)
    mean = wide(x).mean(-1, keepdims=True) * is_centred
    rstd = rstd_of(x - mean)
    normal, g = (x - mean) * rstd, wide(grad) * gamma
    wanted = (
        g - normal * (g * normal).mean(-1, keepdims=True) - g.mean(-1, keepdims=True) * is_centred
    )
    mean, factor = (each[..., 0].astype(np.float32) for each in (mean, rstd))
    out = gm(*shape, dtype=dtype)
    of_gamma, of_beta = gm(shape[-1], dtype="FP32"), gm(shape[-1], dtype="FP32")
    outer = tuple(range(len(shape) - 1))
    if is_centred:
        run(chip, ops.layer_norm_grad, grad, x, mean, factor, gamma, out, of_gamma, of_beta, tiling)
        assert_close(of_beta.numpy(), wide(grad).sum(outer), np.float32)
    else:
        run(chip, ops.rms_norm_grad, grad, x, factor, gamma, out, of_gamma, tiling)
    assert_close(out.numpy(), wanted * rstd, dtype)
    assert_close(of_gamma.numpy(), (grad * normal).sum(outer), np.float32)


@along_rows
def test_norms_of_a_sum(chip, dtype, shape, tiling):
    (x, y), (gamma, beta) = noise(2, *shape, dtype=dtype), noise(2, shape[-1], dtype=dtype)
    added = wide(x) + wide(y)
    centred, normal = added - added.mean(-1, keepdims=True), added * rstd_of(added) * gamma
    out, total = gm(*shape, dtype=dtype), gm(*shape, dtype=dtype)
    run(chip, ops.add_layer_norm, x, y, gamma, beta, out, total, tiling)
    assert_close(out.numpy(), centred * rstd_of(centred, 1e-5) * gamma + beta, dtype)
    assert_close(total.numpy(), added, dtype)
    run(chip, ops.add_rms_norm, x, y, gamma, out, total, tiling, beta=beta)
    assert_close(out.numpy(), normal + beta, dtype)

    out, row_scales = gm(*shape, dtype="INT8"), gm(*shape[:-1], dtype="FP32")
    scale, offset = np.abs(beta).astype(np.float32) / 9 + 0.05, (beta * 5).astype(np.int32)
    run(chip, ops.add_rms_norm_quant, x, y, gamma, scale, out, total, tiling, offset=offset)
    assert np.abs(out.numpy() - np.clip(normal / scale + offset, -128, 127)).max() < 0.65
    run(
        chip,
        ops.add_rms_norm_dynamic_quant,
        x,
        y,
        gamma,
        out,
        total,
        row_scales,
        tiling,
        smooth=beta,
    )
    assert_quantised(out, row_scales, normal * beta)


@along_rows
def test_quantisation_by_rows(chip, dtype, shape, tiling):
    def swiglu(x):
        gate, up = np.split(wide(x), 2, -1)
        return gate / (1 + np.exp(-gate)) * up

    *outer, width = shape
    x, smooth = noise(*outer, 2 * width, dtype=dtype), noise(width, dtype=np.float32)
    out, scale = gm(*shape, dtype="INT8"), gm(*outer, dtype="FP32")
    run(chip, ops.swiglu_quant, x, out, scale, tiling)
    assert_quantised(out, scale, swiglu(x))
    run(chip, ops.dynamic_quant, x[..., :width].copy(), out, scale, tiling, smooth=smooth)
    assert_quantised(out, scale, wide(x[..., :width]) * smooth)

    sums = (x * 100).astype(np.int32)
    columns, rows = (noise(*dims, dtype=np.float32, spread=0.1) for dims in ([2 * width], outer))
    scales = {"column_scale": columns, "row_scale": rows, "smooth": smooth}
    run(chip, ops.swiglu_quant, sums, out, scale, tiling, **scales)
    assert_quantised(out, scale, swiglu(sums * columns * rows[..., None]) * smooth)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.softmax(x, x, axis=3), "axis is 3 but must be from -3 to 2"),
        (lambda x: ops.softmax(x, x, axis=(0, 2)), "must be neighbours"),
        (lambda x: ops.softmax(x, x, axis=1.0), "must be one integer or several"),
        (lambda x: ops.reduce_sum(x, gm(4, 5), axis=(2, -1)), "twice"),
        (lambda x: ops.reduce_max(x, gm(4, 5), axis=0), r"out is \[4, 5\] but must be \[5, 6\]"),
        (lambda x: ops.lp_norm(x, gm(4, 5), p=3), "p is 3"),
        (lambda x: ops.arg_max(x, gm(4, 5)), "must be INT32 or INT64"),
        (lambda x: ops.scaled_masked_softmax(x, gm(3, 6), x), "must broadcast"),
        (lambda x: ops.rms_norm_grad(x, x, gm(4, 5), gm(6), None, None), "at least one"),
        (lambda x: ops.add_rms_norm_quant(x, x, gm(6), gm(6), x, x), "must be INT8"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(tilecast.Error, match=message), Chip("910B1", quiet=True):
        call(gm(4, 5, 6))


def predicted(op_type, inputs, outputs="", chip="910B2", **attributes):
    """Operands are written as 64x128:FP32, and are FP16 without a dtype. A dash is one left out."""

    def operand(text):
        dims, _, dtype = text.partition(":")
        shape = () if dims == "-" else tuple(map(int, dims.split("x")))
        return Operand(shape, dtype or "FP16", "ND")

    operands = (tuple(map(operand, each.split())) for each in (inputs, outputs))
    operator = Operator(op_type, *operands, json.dumps(attributes), False)
    return predict(Setup.checked(chip, "cold", None), operator)


@pytest.mark.parametrize(
    ("op_type", "inputs", "outputs"),
    [
        ("RmsNormGrad", "4x16x128 4x16x128 4x16x1:FP32 128", "4x16x128 128:FP32"),
        ("LayerNormGradV3", "64x128 64x128 64x1:FP32 64x1:FP32 128", ""),
        ("LayerNormXBackpropV2", "64x128 64x128 64x1 64x1 128", "64x128 64x128:FP32"),
        ("LayerNormBetaGammaBackprop", "64x128 64x128 64x1 64x1", "128 128"),
        ("LayerNormBetaGammaBackpropV2", "64x128 64x128:FP32", "128 128"),
        ("SoftmaxGrad", "64x128 64x128", ""),
        ("ScaledMaskedSoftmax", "2x3x64x64 1x1x64x64:BOOL", ""),
        ("AddLayerNorm", "64x128 64x128 128 128", "64x128 64x1:FP32 64x1:FP32 64x128"),
        ("AddRmsNormBias", "64x128 64x128 128 128", ""),
        ("AddRmsNormQuant", "64x128 64x128 128 128:FP32 - 128:INT32", ""),
        ("SwiGluQuant", "64x128 4x64:FP32", ""),
        ("DequantSwigluQuant", "64x128:INT32 4x128:FP32 64:FP32 - - - 4:INT64", ""),
        ("ReduceMaxD", "8x9x100", "9"),
        ("ReduceSum", "8x1x100:INT64", "8x100:INT64"),
        ("ReduceMean", "800x3", "1x3"),
        ("ArgMaxV2", "8x1000 -:INT32", "8:INT64"),
    ],
)
def test_rows_find_their_kernels(op_type, inputs, outputs):
    prediction = predicted(op_type, inputs, outputs)
    assert prediction.note == ""
    assert 1 < prediction.duration_us < 40


def test_an_axis_comes_from_the_attributes_or_the_shapes():
    by_shape = predicted("ReduceSum", "300x40x64", "300x64").duration_us
    assert predicted("ReduceSum", "300x40x64", axes=[-2]).duration_us == by_shape
    assert predicted("ReduceSum", "300x40x64", "300x1x64").duration_us == by_shape
    assert predicted("ReduceSum", "300x40x64", "300x40").duration_us != by_shape
    assert "no reduction of" in predicted("ReduceSum", "300x40x64", "41").note
    assert "must be from -2 to 1" in predicted("SoftmaxV2", "4x4", dim=2).note


def test_a_chip_with_vector_registers_spends_little_on_setting_up():
    on_950, on_910 = (predicted("RmsNorm", "200x67 67", chip=chip) for chip in ("950DT", "910B2"))
    assert on_950.duration_us < on_910.duration_us / 2


@pytest.mark.parametrize(
    ("chip", "shape", "dim"),
    [("910B2", "40000x8", 0), ("910B2", "9x9000x2", 1), ("950DT", "160000x2", 1)],
)
def test_an_awkward_layout_takes_little_longer_than_a_plain_one(chip, shape, dim):
    awkward = predicted("SoftmaxV2", shape, chip=chip, dim=dim)
    assert awkward.duration_us < 3 * predicted("SoftmaxV2", "320x1000", chip=chip).duration_us
    assert "timed as" in awkward.assumptions[0]


@pytest.mark.parametrize(("inner", "is_noted"), [(17, True), (64, False)])
def test_a_softmax_with_few_elements_after_a_long_axis_has_a_note(inner, is_noted):
    x = (Operand((16, 300, inner), "FLOAT16", "ND"),)
    operator = Operator("SoftmaxV2", x, x, '{"dim": 1}', False)
    assert bool(predict(Setup.checked("910B2", "cold", None), operator).assumptions) == is_noted
