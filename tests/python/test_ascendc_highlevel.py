"""The composite vector functions of Ascend C, against NumPy."""

import math
from pathlib import Path

import numpy as np
import pytest

import tilecast
from tilecast import Chip, Tensor, ascendc

SOURCE = Path(__file__).parents[1] / "ascendc" / "high_level.asc"
BUFFER_BYTES = 16384
ROWS, COLUMNS, USED = 5, 160, 157
TOLERANCES = {np.float32: 2e-5, np.float16: 6e-3}
floats = pytest.mark.parametrize("dtype", list(TOLERANCES))


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE)


def buffer_of(values=()):
    data = np.asarray(values).tobytes()
    return Tensor.from_numpy(np.frombuffer(data.ljust(BUFFER_BYTES, b"\0"), np.uint8).copy())


def launch(kernel, name, x, y=(), *, shape=(ROWS, COLUMNS), used=USED, chip="910B3"):
    """Returns the bytes of the result, and the run."""
    z = buffer_of()
    letters = list(name.encode().ljust(32, b"\0"))
    choice = {"name": letters, "rows": shape[0], "columns": shape[1], "used": used}
    with Chip(chip, quiet=True) as run:
        kernel[1](buffer_of(x), buffer_of(y), z, choice)
    assert run.result.findings == []
    return z.numpy(), run


@pytest.fixture
def call(kernels):
    def result_of(name, x, y=(), **options):
        kernel = kernels.on_fp32 if x.dtype == np.float32 else kernels.on_fp16
        return launch(kernel, name, x, y, **options)[0].view(x.dtype)

    return result_of


def uniform(low, high, dtype, seed=0, shape=(ROWS, COLUMNS)):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def starts_with(result, expected, columns=None):
    got = result[: expected.size].reshape(expected.shape)[..., :columns]
    tolerance = TOLERANCES.get(result.dtype.type, 0)
    np.testing.assert_allclose(got, expected[..., :columns], rtol=tolerance, atol=tolerance)


def swish(x, beta=1):
    return x / (1 + np.exp(-beta * x))


def gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def faster_gelu_v2(x):
    return x * (
        np.sign(x) * (0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2) + 0.5
    )


def softmax(x):
    powers = np.exp(x)
    return powers / powers[:, :USED].sum(1, keepdims=True)


UNARY = {
    "Acos": (np.arccos, -1, 1),
    "Acosh": (np.arccosh, 1, 500),
    "Asin": (np.arcsin, -1, 1),
    "Asinh": (np.arcsinh, -500, 500),
    "Atan": (np.arctan, -20, 20),
    "Atanh": (np.arctanh, -0.99, 0.99),
    "Ceil": (np.ceil, -9, 9),
    "Cos": (np.cos, -60000, 60000),
    "Cosh": (np.cosh, -9, 9),
    "Erf": (np.vectorize(math.erf), -5, 5),
    "Erfc": (np.vectorize(math.erfc), -5, 5),
    "FasterGeluV2": (faster_gelu_v2, -9, 9),
    "Floor": (np.floor, -9, 9),
    "Frac": (lambda x: np.modf(x)[0], -9, 9),
    "Log": (np.log, 0.01, 99),
    "Log2": (np.log2, 0.01, 99),
    "Log10": (np.log10, 0.01, 99),
    "Round": (np.rint, -9, 9),
    "Sign": (np.sign, -9, 9),
    "Sin": (np.sin, -60000, 60000),
    "Sinh": (np.sinh, -9, 9),
    "Tan": (np.tan, -1.5, 1.5),
    "Tanh": (np.tanh, -60, 60),
    "Trunc": (np.trunc, -9, 9),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), -20, 20),
    "Silu": (swish, -20, 20),
    "Gelu": (gelu, -9, 9),
    "FasterGelu": (lambda x: swish(x, 1.702), -9, 9),
    "Cube": (lambda x: x**3, -9, 9),
    "PowerOfTwo": (np.exp2, -9, 9),
    "Exp": (np.exp, -9, 9),
    "ClampMin": (lambda x: np.maximum(x, 0.5), -2, 2),
    "ClampMax": (lambda x: np.minimum(x, 0.5), -2, 2),
}


ALSO_IN_HALF = ["Cube", "ClampMin", "Gelu", "Log", "Sigmoid", "Sign", "Tanh"]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, np.float32) for name in UNARY] + [(name, np.float16) for name in ALSO_IN_HALF],
)
def test_a_function_of_one_tensor(call, name, dtype):
    formula, low, high = UNARY[name]
    x = uniform(low, high, dtype)
    x[0, :3] = low, high, max(low, 0)
    result = call(name, x)
    starts_with(result, formula(x.astype(float)))
    assert not result[x.size :].any()


def layer_norm(x, y):
    real = x[:, :USED]
    centred = x - real.mean(1, keepdims=True)
    return centred / np.sqrt(real.var(1, keepdims=True) + 0.25) * y[0] + y[1]


# Only the first USED columns of these are defined.
BY_ELEMENT = {
    "Fmod": np.fmod,
    "Power": np.power,
    "GeGLU": lambda x, y: x * gelu(y),
    "ReGlu": lambda x, y: x * np.maximum(y, 0),
    "SwiGLU": lambda x, y: x * swish(y, 0.5),
    "Arange": lambda x, _: 3 + np.arange(x.size).reshape(x.shape) / 2,
    "CumSumAcross": lambda x, _: x.cumsum(1),
    "CumSumDown": lambda x, _: x.cumsum(0),
    "SoftMax": lambda x, _: softmax(x),
    "SimpleSoftMax": lambda x, _: softmax(x),
    "SoftmaxGrad": lambda x, y: (y - (x * y)[:, :USED].sum(1, keepdims=True)) * x,
    "LayerNorm": layer_norm,
    "RmsNorm": lambda x, y: x / np.sqrt((x[:, :USED] ** 2).mean(1, keepdims=True) + 0.25) * y[0],
    "BroadcastRow": lambda x, _: np.broadcast_to(x[0], x.shape),
    "BroadcastColumn": lambda x, _: np.broadcast_to(x[0, :ROWS, None], x.shape),
}


@floats
@pytest.mark.parametrize("name", BY_ELEMENT)
def test_a_function_that_keeps_the_shape(call, name, dtype):
    x, y = uniform(0.1, 4, dtype), uniform(-3, 3, dtype, seed=1)
    starts_with(call(name, x, y), BY_ELEMENT[name](x.astype(float), y.astype(float)), USED)


def test_the_gamma_functions(call):
    lgamma = np.vectorize(math.lgamma)
    x = np.vstack([uniform(-9, 9, np.float32), np.exp(uniform(-5, 12, np.float32))])
    x[0, :2] = 1, 2
    exact = x.astype(float)
    starts_with(call("Lgamma", x, shape=x.shape), lgamma(exact))
    step = 1e-7 * np.maximum(exact, 0.1)
    slope = (lgamma(exact + step) - lgamma(exact - step)) / (2 * step)
    starts_with(call("Digamma", x, shape=x.shape), slope)
    poles = np.float32([[0, -1, -2, 0, -3, -4, -5, -6]])
    assert np.isposinf(call("Lgamma", poles, shape=poles.shape)[:8]).all()


@floats
def test_batch_and_group_norm(call, dtype):
    x, y = uniform(-3, 3, dtype, shape=(12, 32)), uniform(-3, 3, dtype, seed=1, shape=(2, 32))
    exact, (gamma, beta) = x.astype(float), y[:, :, None]
    result = call("BatchNorm", x, y, shape=x.shape)
    mean, variance = exact.mean(0), exact.var(0)
    starts_with(result, (exact - mean) / np.sqrt(variance + 0.25) * gamma[:12] + beta[:12])
    starts_with(result[x.size :], np.array([mean, variance]))

    result = call("GroupNorm", x, y, shape=x.shape, used=29)
    groups = exact.reshape(4, 3, 32)
    mean, variance = (f(groups[..., :29], (1, 2), keepdims=True) for f in (np.mean, np.var))
    normal = ((groups - mean) / np.sqrt(variance + 0.25)).reshape(2, 6, 32)
    starts_with(result, normal * gamma[:6] + beta[:6], 29)
    starts_with(result[x.size :], mean)
    starts_with(result[x.size + 16 :], variance)


@floats
def test_the_first_flash_softmax_divides_by_its_running_sum(call, dtype):
    x, y = uniform(-3, 3, dtype), uniform(-3, 3, dtype, seed=1)
    result = call("SoftmaxFlash", x, y, used=COLUMNS)
    first, second = (np.exp(each.astype(float)) for each in (x, y))
    total = (first + second).sum(1, keepdims=True)
    starts_with(result, second / total)
    starts_with(result[x.size :: 32 // x.itemsize], first.sum(1, keepdims=True) / total)


@pytest.mark.parametrize("most", [16, 4096])
def test_a_sum_of_exclusive_ors_saturates(kernels, most):
    x, y = uniform(0, most, np.int16), uniform(0, most, np.int16, seed=1)
    result = launch(kernels.on_others, "XorSum", x, y)[0].view(np.int16)
    assert result[0] == min((x ^ y).sum(), 32767)


def test_power_at_its_special_values(call):
    x, y = np.meshgrid(np.float32([-2, -1, 0, 1, 2, np.inf]), np.float32([-3, 0, 0.5, 2, np.inf]))
    with np.errstate(all="ignore"):
        starts_with(call("Power", x, y, shape=x.shape), np.power(x, y))


@floats
@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Prod"])
def test_reductions_leave_out_the_padding(call, name, dtype):
    x = uniform(0.9, 1.1, dtype)
    x[:, USED:] = 100
    reduce = getattr(x[:, :USED].astype(float), name.lower())
    starts_with(call(f"Reduce{name}RA", x), reduce(0))
    if name != "Prod" or dtype == np.float32:  # half loses too much in so long a product
        starts_with(call(f"Reduce{name}AR", x), reduce(1))
    if name in ("Sum", "Mean"):
        starts_with(call(name, x), reduce(1))


@floats
def test_softmax_of_fractals(call, dtype):
    def fractals(matrix):
        return matrix.reshape(16, -1, 16).transpose(1, 0, 2)

    x = uniform(-3, 3, dtype, shape=(16, COLUMNS))
    starts_with(call("SoftMaxNZ", fractals(x), shape=x.shape), fractals(softmax(x.astype(float))))


@floats
def test_flash_softmax_carries_its_sum_and_maximum(call, dtype):
    x, y = uniform(-3, 3, dtype), uniform(-3, 3, dtype, seed=1)
    result = call("SoftmaxFlashV2", x, y, used=COLUMNS)
    both = np.hstack([x, y]).astype(float)
    largest = both.max(1, keepdims=True)
    starts_with(result, np.exp(y - largest))
    starts_with(result[x.size :], np.exp(both - largest).sum(1))
    starts_with(result[x.size + 32 :], largest)
    starts_with(result[x.size + 64 :], np.exp(x.max(1, keepdims=True) - largest))


@floats
def test_padding_and_masks(call, dtype):
    x = uniform(-3, 3, dtype)
    narrow = x[:, :USED]
    starts_with(call("UnPad", x), narrow)
    starts_with(call("Pad", narrow), np.pad(narrow, [(0, 0), (1, 2)], constant_values=7))
    mask = uniform(0, 2, np.uint8, shape=(ROWS, COLUMNS + 32))
    starts_with(call("Select", x, mask), np.where(mask[:, :COLUMNS], 7, x))
    bits = uniform(0, 256, np.uint8, shape=(ROWS, 32))
    kept = np.unpackbits(bits, axis=1, bitorder="little")[:, :COLUMNS]
    starts_with(call("DropOutBits", x, bits), x * kept * 2)


@floats
def test_sorting_is_stable(call, dtype):
    x = uniform(-50, 50, np.int32).astype(dtype)
    result = call("Sort", x, np.arange(x.size, dtype=np.uint32))
    order = np.argsort(-x.ravel(), kind="stable")
    starts_with(result, x.ravel()[order])
    starts_with(result[2048:].view(np.int32), order)

    result = call("Least", x, used=11)
    order = np.argsort(x, kind="stable")[:, :16]
    starts_with(result, np.take_along_axis(x, order, 1), 11)
    starts_with(result[2048:].view(np.int32), order, 11)


@floats
def test_quantization_rounds_to_even_and_saturates(call, dtype):
    x = (uniform(-160, 160, np.int32) / 4).astype(dtype)
    y = uniform(-4, 4, np.int32).astype(dtype)
    starts_with(call("Quant", x).view(np.int8), np.rint(x * 4 + 0.5).clip(-128, 127))
    expected = np.rint(x * y[0] + y[1]).clip(-128, 127)
    starts_with(call("QuantByChannel", x, y).view(np.int8), expected)


def test_whole_numbers(kernels):
    def check(name, x, y, expected):
        result, _ = launch(kernels.on_others, name, x, y, shape=(8, 64))
        starts_with(result.view(expected.dtype), expected)

    x, y = uniform(-9, 9, np.int32, shape=(8, 64)), uniform(0, 9, np.int32, 1, (8, 64))
    check("Power", x, y, x**y)
    check("Xor", np.int16(x), np.int16(y), np.int16(x ^ y))
    words = np.float32(y[0]).view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)
    check("Dequant", x, words, np.float16(x * y[0]))
    scales, offsets = y[0:2].repeat(4, 0), y[2:4].repeat(4, 0)
    check("AntiQuant", np.int8(x), np.float16(y), np.float16((x + offsets) * scales))
    scales = y[0, :16].reshape(8, 2).repeat(32, 1)
    check("AntiQuantTransposed", np.int8(x), np.float16(y), np.float16(x * scales))
    check("Broadcast", np.int8(x), (), np.int8(x[0, :8, None].repeat(64, 1)))


def test_changes_of_format(kernels):
    def check(name, x, expected, used=0, columns=None):
        result, _ = launch(kernels.on_others, name, x, used=used)
        starts_with(result.view(np.int16), expected, columns)

    def fractals(matrices):
        return matrices.reshape(*matrices.shape[:-1], -1, 16).swapaxes(-3, -2)

    heads = np.arange(8192, dtype=np.int16).reshape(16, 16, 32)
    swapped = heads.swapaxes(0, 1)
    joined = swapped.reshape(16, -1)
    for kind, (source, expected) in enumerate(
        [
            (heads, swapped),
            (heads, fractals(swapped)),
            (joined, fractals(heads)),
            (joined, heads),
            (heads, joined),
            (heads, fractals(joined)),
        ],
        start=1,
    ):
        check("Transpose", fractals(source), expected, kind)

    plain = np.arange(2 * 20 * 2 * 16, dtype=np.int16).reshape(2, 20, 2, 16)
    padded = np.pad(plain[..., :15], [(0, 0), (0, 12), (0, 0), (0, 0)])
    blocked = padded.reshape(2, 2, 16, 2, 15).transpose(0, 3, 1, 4, 2)
    check("ToBlocked", plain, blocked)
    check("FromBlocked", blocked, plain, columns=15)


def test_a_function_takes_the_time_of_its_steps(kernels, toy_chip):
    def cycles(name):
        _, run = launch(kernels.on_fp32, name, (), shape=(10, 64), chip=toy_chip)
        return sum(pipe.cycles for key, pipe in run.result.pipes.items() if key.endswith("-V"))

    # Ten repeats each of vmuls, vexp, vadds, vector_dup and vdiv, against ten of vmaxs.
    assert cycles("Sigmoid") - cycles("ClampMin") == 10 * (1 + 4 + 1 + 1 + 4) - 10


def test_a_race_with_a_function_names_its_line(kernels):
    with Chip("910B3", quiet=True) as run:
        kernels.unordered[1](buffer_of())
    lines = SOURCE.read_text().splitlines()
    line = 1 + [each.endswith("// unordered") for each in lines].index(True)
    assert {(each.kind, each.line) for each in run.result.findings} == {("race", line)}


@pytest.mark.parametrize(
    ("name", "used", "message"),
    [
        ("Least", 161, "k is 161, but must be from 1 to inner, 160"),
        ("SoftMax", 161, "oriSrcK"),
        ("Huge", 1, "do not fit in UB"),
    ],
)
def test_a_wrong_shape_is_an_error(call, name, used, message):
    with pytest.raises(tilecast.Error, match=rf"high_level\.asc:\d+: .*{message}"):
        call(name, uniform(0, 1, np.float32), used=used)
