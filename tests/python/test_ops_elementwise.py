"""Elementwise functions, RoPE and static quantisation give NumPy's values, and rows find them."""

import json
import math

import numpy as np
import pytest

import tilecast
from test_ops import BF16, assert_close, compute, gm, noise, wide
from tilecast import Chip, ops
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator

everywhere = pytest.mark.parametrize(
    ("chip", "dtype"), [("910A", np.float16), ("910B1", np.float32), ("950DT", BF16)]
)
SHAPE = (3, 37, 50)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def tanh_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


FUNCTIONS = {
    ops.sin: np.sin,
    ops.cos: np.cos,
    ops.tanh: np.tanh,
    ops.silu: lambda x: x * sigmoid(x),
    ops.negative: np.negative,
    ops.absolute: np.abs,
    ops.reciprocal: np.reciprocal,
    ops.sqrt: np.sqrt,
    ops.rsqrt: lambda x: x**-0.5,
    ops.minimum: np.minimum,
    ops.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    ops.addcmul: lambda x, y, z: x + y * z,
    ops.addcdiv: lambda x, y, z: x + y / z,
}
OTHER_SHAPES = {
    ops.minimum: [(50,)],
    ops.clip: [(1,), (37, 1)],
    ops.addcmul: [(3, 1, 1), SHAPE],
    ops.addcdiv: [SHAPE, (50,)],
}


@everywhere
@pytest.mark.parametrize("kernel", FUNCTIONS, ids=lambda each: each.__name__)
def test_functions(kernel, chip, dtype):
    x = noise(*SHAPE, dtype=dtype, spread=4)
    x = np.abs(x) if kernel in (ops.sqrt, ops.rsqrt) else x
    arrays = [x, *(noise(*shape, dtype=dtype) for shape in OTHER_SHAPES.get(kernel, ()))]
    got = compute(kernel, arrays, SHAPE, dtype, chip)
    assert_close(got, FUNCTIONS[kernel](*map(wide, arrays)), dtype)


def test_sine_and_cosine_hold_at_the_angles_of_long_sequences():
    x = np.linspace(-1e5, 1e5, 4001, dtype=np.float32)
    for kernel in (ops.sin, ops.cos):
        got = compute(kernel, [x], x.shape, "FP32")
        np.testing.assert_allclose(got, FUNCTIONS[kernel](wide(x)), atol=1e-6)


@pytest.mark.parametrize("kernel", [ops.negative, ops.absolute])
def test_int32_stays_exact(kernel):
    x = np.array([-(2**30) - 1, 2**30 + 1, 0], np.int32)
    assert (compute(kernel, [x], [3], "INT32") == FUNCTIONS[kernel](x)).all()


@pytest.mark.parametrize("chip", ["910A", "950DT"])
def test_power(chip):
    exponents = [-3, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4]
    x, y = np.meshgrid(np.float32([-2.5, -1, 0, 0.3, 1, 7]), np.float32(exponents))
    x[(x < 0) & (y % 1 != 0) | (x == 0) & (y < 0)] = 2  # these have no finite power
    wanted = wide(x) ** y
    assert_close(compute(ops.power, [x, y], x.shape, "FP32", chip), wanted, np.float32)
    for bases, exponent, row in zip(x, exponents, wanted, strict=True):
        assert_close(compute(ops.power, [bases, exponent], [6], "FP32", chip), row, np.float32)


@everywhere
def test_comparisons_logic_and_select(chip, dtype):
    x, y = (np.round(noise(*shape)).astype(dtype) for shape in (SHAPE, (50,)))
    modes = {"eq": x == y, "ne": x != y, "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y}
    for mode, wanted in modes.items():
        assert (compute(ops.compare, [x, y], SHAPE, "BOOL", chip, mode=mode) == wanted).all()
    a, b = x > 0, (wide(y) * 60).astype(np.int8)
    assert (compute(ops.logical_not, [b], [50], "BOOL", chip) == (b == 0)).all()
    assert (compute(ops.logical_and, [a, b], SHAPE, "BOOL", chip) == (a & (b != 0))).all()
    assert (compute(ops.logical_or, [a, b], SHAPE, "BOOL", chip) == (a | (b != 0))).all()
    low = np.array([-np.inf], dtype)
    for arrays in ([a, low, y], [b, x, low]):
        assert (compute(ops.select, arrays, SHAPE, dtype, chip) == wide(np.where(*arrays))).all()


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "silu": lambda x: x * sigmoid(x),
    "fast_gelu": lambda x: x * sigmoid(1.702 * x),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": tanh_gelu,
}


@pytest.mark.parametrize("chip", ["910A", "950DT"])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_gradients_match_finite_differences(name, chip):
    x, function = noise(1001, dtype=np.float32, spread=4), ACTIVATIONS[name]
    grad = x[::-1] / 4
    slope = (function(wide(x) + 1e-6) - function(wide(x) - 1e-6)) / 2e-6
    saved = function(x) if name in ("sigmoid", "tanh") else x
    got = compute(ops.activation_grad, [grad, saved], [1001], "FP32", chip, activation=name)
    np.testing.assert_allclose(got, slope * grad, atol=4e-4)


def turning_matrix(width, mode):
    firsts = np.arange(width // 2) * (1 if mode == "half" else 2)
    seconds = firsts + (width // 2 if mode == "half" else 1)
    matrix = np.zeros((width, width))
    matrix[seconds, firsts], matrix[firsts, seconds] = -1, 1
    return matrix


@pytest.mark.parametrize(
    ("chip", "dtype", "mode", "shape", "angles"),
    [
        ("910A", np.float16, "half", (37, 3, 16), (37, 1, 16)),
        ("910B1", BF16, "half", (2, 3, 101, 64), (101, 64)),
        ("910B1", np.float32, "half", (1, 2048), (1, 2048)),
        ("910B1", np.float16, "half", (301, 3, 10), (301, 1, 10)),
        ("310P1", np.float16, "interleaved", (33, 2, 6), (33, 2, 6)),
        ("950DT", np.float32, "interleaved", (2, 37, 3, 128), (1, 37, 1, 128)),
    ],
)
def test_rope_and_its_gradient(chip, dtype, mode, shape, angles):
    x, (cos, sin) = noise(*shape, dtype=dtype), noise(2, *angles, dtype=dtype)
    turn, straight = turning_matrix(shape[-1], mode), wide(x) * wide(cos)
    got = compute(ops.rope, [x, cos, sin], shape, dtype, chip, mode=mode)
    assert_close(got, straight + wide(x) @ turn * wide(sin), dtype)
    got = compute(ops.rope_grad, [x, cos, sin], shape, dtype, chip, mode=mode)
    assert_close(got, straight + wide(x) * wide(sin) @ turn.T, dtype)


@everywhere
@pytest.mark.parametrize("factors", [(1,), (50,), (37, 1)])
def test_quantize_and_back(chip, dtype, factors):
    x = noise(*SHAPE, dtype=dtype)
    scale = np.exp2(np.round(noise(*factors, dtype=np.float32)) - 6)
    offset = np.round(noise(*factors, dtype=np.float32, spread=9))
    got = compute(ops.quantize, [x, scale], SHAPE, "INT8", chip, offset=offset)
    assert (got == np.clip(np.rint(x.astype(np.float32) / scale + offset), -128, 127)).all()
    back = compute(ops.dequantize, [got.astype(np.int8), scale], SHAPE, dtype, chip, offset=offset)
    assert_close(back, (got - offset) * scale, dtype)


@everywhere
@pytest.mark.parametrize("shape", [(200, 5, 3), SHAPE, (2, 20001)])
def test_kernels_that_depend_on_the_place(chip, dtype, shape):
    x = noise(*shape, dtype=dtype)
    assert (compute(ops.tril, [x], shape, dtype, chip, diagonal=1) == np.tril(wide(x), 1)).all()
    assert (compute(ops.triu, [x], shape, dtype, chip, diagonal=-2) == np.triu(wide(x), -2)).all()
    kept = noise(x.size) > 0
    mask = np.packbits(kept, bitorder="little")
    got = compute(ops.dropout, [x, mask], shape, dtype, chip, keep_prob=0.5)
    assert (got == 2 * wide(x) * kept.reshape(shape)).all()
    got = compute(ops.arange, [], [x.size], "INT32", chip, start=5, step=-3)
    assert (got == 5 - 3 * np.arange(x.size)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.rope(x, gm(4, 4), gm(4, 4), x), "cos is .* and end in 8"),
        (lambda x: ops.rope(*[gm(4, 7)] * 4), "rows of an even length"),
        (lambda x: ops.rope(x, x, x, x, mode="quarter"), "mode is 'quarter'"),
        (lambda x: ops.select(x, x, x, x), "condition is FP16 but must be BOOL"),
        (lambda x: ops.dropout(x, gm(3, dtype="UINT8"), x), "at least 4 of UINT8"),
        (lambda x: ops.tril(x[0], x[0]), "at least two dimensions"),
        (lambda x: ops.arange(x[:, :4]), "out is a slice with gaps"),
        (lambda x: ops.power(x, "2", x), "y must be a number"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(tilecast.Error, match=message), Chip("910B1", quiet=True):
        call(gm(4, 8))


def replayed(op_type, inputs, outputs="", chip="910B2", **attributes):
    """Operands are written as "4,8:FP32 8", and are FP16 by default."""

    def operands(text):
        pairs = (each.partition(":")[::2] for each in text.split())
        return tuple(
            Operand(tuple(int(dim) for dim in dims.split(",") if dim), dtype or "FP16", "ND")
            for dims, dtype in pairs
        )

    operator = Operator(op_type, operands(inputs), operands(outputs), json.dumps(attributes), False)
    prediction = predict(Setup.checked(chip, "cold", None), operator)
    assert prediction.duration_us is not None, prediction.note
    assert prediction.note == "" or prediction.is_timing_assumed
    return prediction


@pytest.mark.parametrize(
    ("row", "same"),
    [
        (
            ("ApplyRotaryPosEmb", "1,64,8,64 1,64,2,64 1,64,1,64 1,64,1,64"),
            ("RotaryMul", "1,64,10,64 1,64,1,64 1,64,1,64"),
        ),
        (
            ("ApplyRotaryPosEmb", "64,512 64,128 64,64 64,64"),
            ("RotaryMul", "64,10,64 64,1,64 64,1,64"),
        ),
        (("ForeachAddList", "300,40 500 300,40 500 :"), ("Add", "12500 12500")),
        (("ForeachMulScalar", "300,40 500 :"), ("Muls", "12500")),
        (("ForeachAddcdivScalar", "9000 9000 9000 :"), ("Addcdiv", "9000 9000 9000")),
        (("SwiGlu", "4,64,50", "4,32,50"), ("SwiGlu", "4,3200")),
        (("AscendQuantV2", "8,48,64 48"), ("Quantize", "8,48,64 48,1")),
        (("AscendDequant", "64,64:INT32 64:UINT64"), ("AscendAntiQuantV2", "64,64:INT32 64:FP32")),
        (("MaskedFill", "8,640 640:BOOL :"), ("SelectV2", "640:BOOL : 8,640")),
        (("Pows", "9000 :"), ("Square", "9000")),
    ],
)
def test_rows_that_do_the_same_work(row, same):
    assert replayed(*row).duration_us == pytest.approx(replayed(*same).duration_us, rel=0.15)


def test_packed_int4_rows():
    assert replayed("AscendQuantV2", "64,512 512", "64,64:INT32").duration_us > 0
    assert replayed("AscendAntiQuantV2", "64,64:INT32 512:FP32", "64,512").duration_us > 0


def test_hidden_choices_are_noted():
    row = "RotaryPositionEmbedding", "64,8,64 64,1,64 64,1,64"
    assert len(replayed(*row).assumptions) == 1
    assert replayed(*row, mode=1).assumptions == ()
    assert replayed(*row, mode=1).duration_us > replayed(*row, mode=0).duration_us
    assert len(replayed("MemSet", ":UNDEFINED").assumptions) == 1


def test_only_a_chip_without_int64_pays_for_ordering_it():
    for chip, least, most in (("910B2", 2, 20), ("950DT", 0.9, 1.1)):
        longer, plain = (
            replayed(name, "500000:INT64 500000:INT64", chip=chip) for name in ("Maximum", "Add")
        )
        assert least < longer.duration_us / plain.duration_us < most
