"""The fused kernels and those of training give NumPy's values, and rows find them."""

import numpy as np
import pytest

import tilecast
from test_ops import assert_close, compute, gm, noise, wide
from tilecast import Chip, Tensor, ops
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator

everywhere = pytest.mark.parametrize(
    ("chip", "dtype", "shape"),
    [
        (chip, dtype, shape)
        for chip in ("910A", "910B1", "950DT")
        for dtype in (np.float16, np.float32)
        for shape in ([3, 37, 50], [2, 40001])
    ],
)


def run(chip, kernel, *tensors, **keywords):
    with Chip(chip, strict=True, quiet=True) as block:
        kernel(*tensors, **keywords)
    assert [each.message for each in block.result.findings if each.kind != "assumed-timing"] == []


def arrays(count, shape, dtype):
    return list(noise(count, *shape, dtype=dtype))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def assert_quantised(out, scale, wanted):
    assert_close(scale.numpy() * 127, np.abs(wanted).max(-1), np.float16)
    assert np.abs(out.numpy() - wanted / scale.numpy()[..., None]).max() < 0.65


@everywhere
def test_add_rms_norm(chip, dtype, shape):
    (x, y), gamma = arrays(2, shape, dtype), noise(shape[-1], dtype=dtype)
    inputs = [Tensor.from_numpy(each) for each in (x, y, gamma)]
    added = wide(x) + wide(y)
    wanted = added / np.sqrt((added**2).mean(-1, keepdims=True) + 1e-6) * gamma
    out, total = gm(*shape, dtype=dtype), gm(*shape, dtype=dtype)
    run(chip, ops.add_rms_norm, *inputs, out, total)
    assert_close(total.numpy(), added, dtype)
    assert_close(out.numpy(), wanted, dtype)

    out, scale = gm(*shape, dtype="INT8"), gm(*shape[:-1], dtype="FP32")
    run(chip, ops.add_rms_norm_dynamic_quant, *inputs, out, inputs[0], scale)  # in place
    assert_close(inputs[0].numpy(), added, dtype)
    assert_quantised(out, scale, wanted)


@everywhere
def test_dynamic_quant(chip, dtype, shape):
    x = noise(*shape, dtype=dtype)
    x[0] = 0
    out, scale = gm(*shape, dtype="INT8"), gm(*shape[:-1], dtype="FP32")
    run(chip, ops.dynamic_quant, Tensor.from_numpy(x), out, scale)
    assert_quantised(out, scale, wide(x))


@everywhere
def test_reduce_sum(chip, dtype, shape):
    x = noise(*shape, dtype=dtype, spread=0.1)
    assert_close(compute(ops.reduce_sum, [x], shape[:-1], dtype, chip), wide(x).sum(-1), dtype)
    assert_close(compute(ops.reduce_sum, [x.ravel()], [1], dtype, chip), [wide(x).sum()], dtype)


@pytest.mark.parametrize(
    ("out_shape", "is_modelled"),
    [((), True), ((8, 8), True), ((8, 1, 1), True), ((1, 8, 1), True), ((63,), False)],
)
def test_a_sum_is_replayed_if_some_axes_give_its_output(out_shape, is_modelled):
    x, out = (Operand(shape, "FLOAT", "ND") for shape in ((8, 8, 64), out_shape))
    operator = Operator("ReduceSumD", (x,), (out,), "{}", False)
    prediction = predict(Setup.checked("910B1", "cold", None), operator)
    assert (prediction.duration_us is not None) == is_modelled


@everywhere
def test_apply_adam_w(chip, dtype, shape):
    var, m, v, grad = arrays(4, shape, dtype)
    tensors = [Tensor.from_numpy(each) for each in (var, m, np.abs(v), grad)]
    m, v = 0.9 * wide(m) + 0.1 * wide(grad), 0.99 * np.abs(wide(v)) + 0.01 * wide(grad) ** 2
    var = wide(var) * 0.95 - 0.1 * m / (1 - 0.9**3) / (np.sqrt(v / (1 - 0.99**3)) + 1e-8)
    run(chip, ops.apply_adam_w, *tensors, lr=0.1, beta2=0.99, weight_decay=0.5, step=3)
    for tensor, wanted in zip(tensors, (var, m, v), strict=False):
        assert_close(tensor.numpy(), wanted, dtype)


@everywhere
def test_swiglu_grad(chip, dtype, shape):
    grad, a, b = arrays(3, shape, dtype)
    x = np.concatenate([a, b], -1)
    got = compute(ops.swiglu_grad, [grad, x], x.shape, dtype, chip)
    a, s = wide(a), sigmoid(wide(a))
    assert_close(got, np.concatenate([s * (1 + a * (1 - s)) * b * grad, a * s * grad], -1), dtype)


@everywhere
def test_axpy_and_fast_gelu(chip, dtype, shape):
    x, y = noise(*shape, dtype=dtype), noise(shape[-1], dtype=dtype)
    assert_close(compute(ops.axpy, [x, y], shape, dtype, chip, alpha=-3), x - 3 * wide(y), dtype)
    got = compute(ops.fast_gelu, [x], shape, dtype, chip)
    assert_close(got, x * sigmoid(1.702 * wide(x)), dtype)


@pytest.mark.parametrize("chip", ["910A", "910B1"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.int32])
def test_fill_leaves_the_rest_of_a_tensor(chip, dtype):
    whole, wanted = Tensor.from_numpy(np.ones([70, 300], dtype)), np.full([70, 300], 5)
    wanted[3:, 10:45] = -7
    run(chip, ops.fill, whole, value=5)
    run(chip, ops.fill, whole[3:, 10:45], value=-7)
    np.testing.assert_array_equal(whole.numpy(), wanted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.fill(gm(4, dtype="INT8"), value=128), "from -128 to 127"),
        (lambda x: ops.apply_adam_w(x, x, x, gm(4, 8, dtype="FP32")), "grad is FP32"),
        (lambda x: ops.apply_adam_w(x, x, x, x, step=0), "step is 0"),
        (lambda x: ops.add_rms_norm(x, gm(8), gm(8), x, x), "y is"),
        (lambda x: ops.dynamic_quant(x, x, gm(4, dtype="FP32")), "must be INT8"),
        (lambda x: ops.swiglu_grad(x, x, x), "grad is"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(tilecast.Error, match=message), Chip("910B1", quiet=True):
        call(gm(4, 8))


def predicted(op_type, *shapes):
    inputs = tuple(Operand(shape, "FLOAT", "ND") for shape in shapes)
    return predict(Setup.checked("910B1", "cold", None), Operator(op_type, inputs, (), "{}", False))


def test_rows_reach_the_kernels():
    x, row = (64, 512), (512,)
    adam_us = predicted("ApplyAdamWV2", x, x, x, x, (1,)).duration_us
    assert predicted("ApplyAdamW", x, x, x, *[()] * 7, x).duration_us > adam_us
    assert predicted("ZerosLike", x).duration_us < predicted("TensorMove", x).duration_us < adam_us
    tall = (4096, 512)
    add_norm_us = predicted("AddRmsNormBias", tall, tall, row, ()).duration_us
    assert add_norm_us > predicted("RmsNorm", tall, row).duration_us
    quant_us = predicted("DynamicQuant", x).duration_us
    assert "rough" in "".join(predicted("AddRmsNorm", x, x, row).assumptions)
    assert not predicted("Relu", x).assumptions
    assert predicted("AddRmsNormDynamicQuant", x, x, row).duration_us > quant_us
    assert predicted("AddRmsNormBias", tall, tall, row, row).duration_us > add_norm_us
