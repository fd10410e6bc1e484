"""Each instruction and transfer against NumPy."""

import operator
from fractions import Fraction
from math import ceil, floor, trunc

import numpy as np
import pytest
from ml_dtypes import bfloat16, int4

import tilecast
from dsl_support import toy
from tilecast import Chip, Tensor, VecScope, _core, mmad
from tilecast._values.arrays import NUMPY_DTYPES
from value_helpers import assert_same, loaded, run, stored

TABLE = {row["name"]: row for row in _core.opcode_table()}
SHAPE = (3, 37)


def sample(dtype, shape=SHAPE, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(NUMPY_DTYPES.get(dtype, dtype))
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    if dtype == int4:
        return rng.integers(-8, 8, shape).astype(int4)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    return (rng.standard_normal(shape) * 3).astype(dtype)


def wide(array):
    if array.dtype == np.uint64:
        return array
    return array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)


def relu(array):
    return np.maximum(array, 0)


def quotient(x, y):
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def saturated(values, dtype):
    least, most = (-8, 7) if dtype == int4 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.clip(np.rint(values.astype(np.float64)), least, most).astype(np.int64).astype(dtype)


def with_dtypes(names):
    """Every dtype that the table allows; BF16 arithmetic has a test of its own."""
    return [
        (name, dtype)
        for name in names
        for dtype in TABLE[name]["x_dtypes"].split(", ")
        if dtype != "BF16"
    ]


UNARY = {
    "vabs": np.abs,
    "vrec": lambda x: quotient(np.ones_like(x), x),
    "vrelu": relu,
    "vnot": lambda x: np.invert(x.view(f"u{x.itemsize}")).view(x.dtype),
    "vcopy": np.copy,
}
ROOTS_AND_POWERS = {
    "vrsqrt": lambda x: x**-0.5,
    "vexp": np.exp,
    "vln": np.log,
    "vsqrt": np.sqrt,
}
BINARY = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vmul": np.multiply,
    "vdiv": quotient,
    "vmax": np.maximum,
    "vmin": np.minimum,
    "vand": np.bitwise_and,
    "vor": np.bitwise_or,
    "vaddrelu": lambda x, y: relu(x + y),
    "vsubrelu": lambda x, y: relu(x - y),
}
WITH_SCALAR = {
    "vadds": np.add,
    "vmuls": np.multiply,
    "vmaxs": np.maximum,
    "vmins": np.minimum,
    "vlrelu": lambda x, y: np.where(x > 0, x, x * y),
}
ACCUMULATING = {
    "vmadd": lambda x, y, z: x * z + y,
    "vmaddrelu": lambda x, y, z: relu(x * z + y),
    "vmla": lambda x, y, z: x * y + z,
}
NARROWING = {"vaddreluconv": np.add, "vsubreluconv": np.subtract}
REDUCTIONS = {
    **dict.fromkeys(["vcadd", "vcgadd", "vcpadd"], np.sum),
    **dict.fromkeys(["vcmax", "vcgmax"], np.max),
    **dict.fromkeys(["vcmin", "vcgmin"], np.min),
}
IN_REGISTERS = {
    "rv_vadd": np.add,
    "rv_vadds": np.add,
    "rv_vsub": np.subtract,
    "rv_vmax": np.maximum,
    "rv_vmin": np.minimum,
    "rv_vabsdif": lambda x, y: np.maximum(x, y) - np.minimum(x, y),
}
ON_THEIR_OWN = """
    mmad vcmp vcmpv vcmpvs vsel vshl vshr vgather vgatherb vtranspose vmulconv vmrgsort vbitsort
    vaxpy vreduce vreducev2 vconv vconv_deq vconv_vdeq vector_dup vbrcb
    img2col rv_vdup rv_vexpdif rv_vgather
"""


def test_every_instruction_of_the_table_is_tested_here():
    groups = [UNARY, ROOTS_AND_POWERS, BINARY, WITH_SCALAR, ACCUMULATING, NARROWING, REDUCTIONS]
    assert set(TABLE) == set(ON_THEIR_OWN.split()).union(IN_REGISTERS, *groups)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(UNARY))
def test_unary(name, dtype):
    x = sample(dtype)
    expected = UNARY[name](x if name == "vnot" else wide(x)).astype(x.dtype)
    assert_same(run(getattr(tilecast, name), x, ...), expected)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(ROOTS_AND_POWERS))
def test_roots_and_powers(name, dtype):
    x = abs(sample(dtype))
    result = run(getattr(tilecast, name), x, ...)
    assert result.dtype == x.dtype
    exact = ROOTS_AND_POWERS[name](x.astype(np.float64))
    np.testing.assert_allclose(result, exact, rtol=2 * float(np.finfo(x.dtype).eps))


def test_exp_of_a_mask_is_zero_and_subnormals_have_roots():
    masks = np.array([-np.inf, -3e38, -65504], np.float32)
    assert_same(run(tilecast.vexp, masks, ...), np.zeros(3, np.float32))
    tiny = np.full(16, 1e-40, np.float32)
    assert_same(run(tilecast.vsqrt, tiny, ...), np.sqrt(tiny))


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(BINARY))
def test_binary(name, dtype):
    x, y = sample(dtype), sample(dtype, seed=1)
    expected = BINARY[name](wide(x), wide(y)).astype(x.dtype)
    if name.endswith("relu") and dtype == "INT16":
        expected = saturated(BINARY[name](wide(x), wide(y)), np.int16)
    assert_same(run(getattr(tilecast, name), x, y, ...), expected)


def test_bf16_arithmetic():
    x, y = sample("BF16"), sample("BF16", seed=1)
    with Chip("Ascend950PR_9599", quiet=True):
        out = stored(tilecast.vmul(loaded(x), loaded(y), Tensor("UB"))()[0])
    assert_same(out.numpy(), x * y)


@pytest.mark.parametrize("name", ["vmax", "vmin"])
def test_extremes_pass_on_nan(name):
    x, y = np.array([[np.nan, 1], [1, np.nan]], np.float32)
    assert np.isnan(run(getattr(tilecast, name), x, y, ...)).all()


@pytest.mark.parametrize(
    ("y_shape", "line_up"),
    [
        ((16,), lambda y: y),
        ((3, 1), lambda y: y),
        ((1,), lambda y: y),
        ((3,), lambda y: y[:, None]),
        ((48,), lambda y: y.reshape(3, 16)),
        ((3, 8), lambda y: np.tile(y, 2)),
    ],
)
def test_broadcasting(y_shape, line_up):
    x, y = sample("FP32", (3, 16)), sample("FP32", y_shape, 1)
    assert_same(run(tilecast.vsub, x, y, ...), x - line_up(y))


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(WITH_SCALAR))
def test_with_a_scalar(name, dtype):
    x = sample(dtype)
    number = 0.1 if dtype.startswith("FP") else 7 if dtype.startswith("U") else -7
    scalar = np.array([number], x.dtype)
    expected = WITH_SCALAR[name](wide(x), wide(scalar)).astype(x.dtype)
    assert_same(run(getattr(tilecast, name), x, number, ...), expected)
    assert_same(run(getattr(tilecast, name), x, scalar, ...), expected)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(ACCUMULATING))
def test_accumulating(name, dtype):
    x, y, z = (sample(dtype, seed=seed) for seed in range(3))
    expected = ACCUMULATING[name](wide(x), wide(y), wide(z)).astype(x.dtype)
    assert_same(run(getattr(tilecast, name), x, y, z), expected)


def test_axpy_and_mixed_precision():
    x, y, z = sample("FP16"), sample("FP16", seed=1), sample("FP32", seed=2)
    assert_same(run(tilecast.vaxpy, x, 1.5, y), (wide(x) * 1.5 + wide(y)).astype(np.float16))
    assert_same(run(tilecast.vaxpy, x, 1.5, z, if_mix=True), wide(x) * 1.5 + z)
    assert_same(run(tilecast.vmla, x, y, z, if_mix=True), wide(x) * wide(y) + z)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(NARROWING))
def test_narrowing(name, dtype):
    x, y = (sample(dtype, seed=seed) * NUMPY_DTYPES[dtype].type(30) for seed in range(2))
    exact = relu(NARROWING[name](wide(x), wide(y)))
    expected = exact.astype(np.float16) if dtype == "FP32" else saturated(exact, np.int8)
    assert_same(run(getattr(tilecast, name), x, y, ...), expected)


@pytest.mark.parametrize("dtype", ["INT8", "UINT8"])
def test_mulconv(dtype):
    x, y = sample("FP16") * np.float16(20), sample("FP16", seed=1)
    expected = saturated(wide(x) * wide(y), NUMPY_DTYPES[dtype])
    assert_same(run(tilecast.vmulconv, x, y, ..., dtype), expected)


@pytest.mark.parametrize("mode", ["lt", "gt", "eq", "le", "ge", "ne"])
def test_comparisons(mode):
    x, y = (np.rint(sample("FP16", seed=seed)) for seed in range(2))
    x[0, 0] = np.nan
    compare = getattr(operator, mode)
    assert_same(run(tilecast.vcmpv, x, y, ..., mode=mode), compare(x, y).astype(x.dtype))
    assert_same(run(tilecast.vcmp, x, ..., other=y, mode=mode), compare(x, y).astype(x.dtype))
    assert_same(run(tilecast.vcmpvs, x, 1, ..., mode=mode), compare(x, 1).astype(x.dtype))


@pytest.mark.parametrize("mask_dtype", [np.float16, np.uint8, np.bool_])
def test_select(mask_dtype):
    x, y, mask = sample("FP32"), sample("FP32", seed=1), sample("BOOL")
    assert_same(run(tilecast.vsel, x, y, ..., mask=mask.astype(mask_dtype)), np.where(mask, x, y))


@pytest.mark.parametrize("shift", [0, 5, 32])
@pytest.mark.parametrize(("name", "dtype"), with_dtypes(["vshl", "vshr"]))
def test_shifts(name, dtype, shift):
    x = sample(dtype)
    expected = wide(x) << shift if name == "vshl" else wide(x) >> shift
    assert_same(run(getattr(tilecast, name), x, ..., shift=shift), expected.astype(x.dtype))


@pytest.mark.parametrize("group", [2, 16, 48, 64, 20])
@pytest.mark.parametrize(("name", "dtype"), with_dtypes(REDUCTIONS))
def test_reductions(name, dtype, group):
    x = sample(dtype, (3, 48))
    length = min(group, 48)
    groups = x[:, : 48 // length * length].reshape(3, -1, length).astype(np.float64)
    expected = REDUCTIONS[name](groups, axis=-1).squeeze()
    is_integer = x.dtype.kind in "iu"
    result_dtype = f"{x.dtype.kind}4" if is_integer and name == "vcadd" else x.dtype
    expected = (expected.astype(np.int64) if is_integer else expected).astype(result_dtype)
    assert_same(run(getattr(tilecast, name), x, ..., group), expected)


@pytest.mark.parametrize("dtype", ["FP16", "BF16", "INT8", "INT32", "INT64", "UINT64"])
@pytest.mark.parametrize("name", IN_REGISTERS)
def test_registers(name, dtype):
    x, y = sample(dtype, 16), sample(dtype, 1 if name == "rv_vadds" else 16, seed=1)
    with toy():
        tiles = loaded(x), loaded(y)
        with VecScope("scope"):
            registers = [loaded(tile, "VEC") for tile in tiles]
            result = loaded(getattr(tilecast, name)(*registers, Tensor("VEC"))()[0])
        out = stored(result)
    assert_same(out.numpy(), IN_REGISTERS[name](x, y))


@pytest.mark.parametrize("dtype", ["UINT16", "UINT32"])
def test_gathers(dtype):
    x, indices = sample(dtype, 64), np.array([3, 0, 3, 1], np.int32)
    assert_same(run(tilecast.vgather, x, ..., indices=indices * 21), x[indices * 21])
    blocks = x.reshape(-1, 32 // x.itemsize)
    assert_same(run(tilecast.vgatherb, x, ..., indices=indices), blocks[indices].ravel())


@pytest.mark.parametrize("dtype", ["FP16", "INT4", "INT64"])
def test_transpose(dtype):
    x = sample(dtype, (16, 16))
    assert_same(run(tilecast.vtranspose, x, ...), x.T)


@pytest.mark.parametrize("name", ["vreduce", "vreducev2"])
def test_compaction(name):
    x, keep = sample("UINT16", 64), sample("BOOL", 64)
    mask = np.packbits(keep, bitorder="little").view(np.uint16)
    instruction = getattr(tilecast, name)
    assert_same(run(instruction, x, mask, ..., 10), x[keep][:10])
    assert_same(run(instruction, x, mask, ..., 64), np.pad(x[keep], (0, 64 - keep.sum())))
    for pattern, kept in {2: x[1::2], 5: x[2::4], 7: x}.items():
        assert_same(run(instruction, x, pattern, ..., kept.size), kept)


@pytest.mark.parametrize(("dtype", "index_dtype"), [("FP16", np.uint16), ("FP32", np.uint32)])
def test_sort_then_merge(dtype, index_dtype):
    scores = sample(dtype, 128)
    pairs = run(tilecast.vbitsort, scores, np.arange(128, dtype=np.uint32), ...)
    by_32 = np.argsort(-scores.reshape(4, 32), kind="stable") + np.arange(0, 128, 32)[:, None]
    assert_same(pairs[::2], scores[by_32.ravel()])
    np.testing.assert_array_equal(pairs.view(index_dtype)[1::2], by_32.ravel())

    merged = run(tilecast.vmrgsort, pairs, np.full(4, 32, np.uint64), ...)
    np.testing.assert_array_equal(
        merged.view(index_dtype)[1::2], np.argsort(-scores, kind="stable")
    )
    halves = run(tilecast.vmrgsort, pairs, np.array([32, 32, 0, 0], np.uint64), ...)
    assert_same(halves[::2], -np.sort(-scores.reshape(2, 64)).ravel())


@pytest.mark.parametrize("dtype", TABLE["vector_dup"]["x_dtypes"].split(", "))
def test_fill(dtype):
    number = 1 if dtype.startswith(("FP4", "FP8", "BOOL")) else 9
    expected = np.full((3, 6), number, NUMPY_DTYPES[dtype])
    assert_same(run(tilecast.vector_dup, number, Tensor("UB", dtype), [3, 6]), expected)
    assert_same(run(tilecast.vector_dup, expected[0, :1], ..., [3, 6]), expected)


def test_repeat():
    x = sample("FP32", (5, 2))
    assert_same(run(tilecast.vbrcb, x, ..., 7), np.repeat(x, 7, axis=-1))


CONVERSIONS = {
    "FP16": "FP32 INT4 INT8 UINT8 INT16 INT32",
    "FP32": "FP16 BF16 INT32 INT64",
    "INT16": "FP16 FP32",
    **dict.fromkeys(["INT4", "INT8", "UINT8"], "FP16"),
    **dict.fromkeys(["BF16", "INT32", "INT64"], "FP32"),
}


@pytest.mark.parametrize(
    ("source", "target"), [(a, b) for a, targets in CONVERSIONS.items() for b in targets.split()]
)
def test_conversions(source, target):
    x = sample(source)
    if source.startswith("FP"):
        x[0] *= 100
    dtype = NUMPY_DTYPES[target]
    expected = saturated(x, dtype) if "INT" in target else x.astype(dtype)
    assert_same(run(tilecast.vconv, x, ..., target), expected)


def test_conversions_to_integers_saturate_and_drop_nan():
    x = np.array([np.inf, -np.inf, 3e38, -3e38, np.nan], np.float32)
    for dtype in ("INT32", "INT64"):
        info = np.iinfo(NUMPY_DTYPES[dtype])
        assert run(tilecast.vconv, x, ..., dtype).tolist() == [info.max, info.min] * 2 + [0]


ROUNDINGS = {
    "rint": round,
    "floor": floor,
    "ceil": ceil,
    "trunc": trunc,
    "round": lambda x: trunc(x + Fraction(1 if x > 0 else -1, 2)),
    "odd": lambda x: floor(x) if floor(x) % 2 else ceil(x),
}


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_rounding_modes(mode):
    quarters = [Fraction(n, 4) for n in range(-12, 13)]
    result = run(tilecast.vconv, np.array(quarters, np.float32), ..., "INT32", round_mode=mode)
    assert result.tolist() == [ROUNDINGS[mode](each) for each in quarters]

    # Floats from 2^(digits - 1) on are whole numbers, and so is each scaled by a power of two.
    for source, target, digits, scale in [
        (np.float32, "FP16", 11, Fraction(1, 8)),
        (np.float32, "BF16", 8, 4),
        (np.int64, "FP32", 24, 2**38),
    ]:
        values = [sign * (2 ** (digits - 1) + 4) + each for sign in (1, -1) for each in quarters]
        if source is np.int64:  # just past a tie, by less than a double can hold
            values.append(2**23 + Fraction(1, 2) + Fraction(1, scale))
        kind = int if source is np.int64 else float
        x = np.array([kind(value * scale) for value in values], source)
        result = run(tilecast.vconv, x, ..., target, round_mode=mode).astype(float)
        assert result.tolist() == [ROUNDINGS[mode](value) * scale for value in values]


def test_directed_rounding_at_the_ends_of_fp16():
    x = np.array([1e6, -1e6, 1e-9, -1e-9], np.float32)
    result = run(tilecast.vconv, x, ..., "FP16", round_mode="floor")
    assert result.tolist() == [65504, -np.inf, 0, -(2**-24)]


def test_dequantisation():
    small, large = sample("INT16"), sample("INT32")
    scales = abs(sample("FP32", SHAPE[1])) / 300
    assert_same(
        run(tilecast.vconv_deq, large, ..., "FP16", scale=2**-20),
        (large.astype(np.float32) * 2**-20).astype(np.float16),
    )
    assert_same(
        run(tilecast.vconv_deq, small, ..., "INT8", scale=2**-7), saturated(small / 128, np.int8)
    )
    assert_same(
        run(tilecast.vconv_vdeq, small, ..., "INT8", scale=scales),
        saturated(small.astype(np.float32) * scales, np.int8),
    )


def product(a, b, sum_dtype=None, **options):
    accumulator = Tensor("L0C", sum_dtype or "FP32", [a.shape[0], b.shape[1]], "ND")
    return mmad(loaded(a, "L0A"), loaded(b, "L0B"), accumulator, **options)()[0]


@pytest.mark.parametrize(
    ("left", "right", "total"),
    [
        ("FP16", "FP16", "FP32"),
        ("FP16", "FP16", "FP16"),
        ("BF16", "BF16", "FP32"),
        ("FP32", "FP32", "FP32"),
        ("INT8", "INT8", "INT32"),
        ("UINT8", "INT8", "INT32"),
        ("UINT8", "UINT8", "UINT32"),
        ("INT4", "INT4", "INT32"),
    ],
)
def test_mmad(left, right, total):
    a, b = sample(left, (19, 35)), sample(right, (35, 7), seed=1)
    with toy():
        out = stored(product(a, b, total))
    assert out.dtype == total
    np.testing.assert_allclose(
        out.numpy(),
        a.astype(np.float64) @ b.astype(np.float64),
        atol=1e-4,
        rtol=1e-3 if total == "FP16" else 0,
    )


def test_integer_products_are_exact_past_what_fp32_holds():
    a, b = np.full((2, 1001), 255, np.uint8), np.full((1001, 3), 255, np.uint8)
    with Chip("Ascend910B1", quiet=True):
        out = stored(product(a, b, "UINT32"))
    assert out.numpy().tolist() == [[1001 * 255 * 255] * 3] * 2


def test_hf32_shortens_its_operands():
    a, one = np.array([[1 + 2**-11, 1 + 2**-14]], np.float32).T, np.ones((1, 1), np.float32)
    with toy():
        out = stored(product(a, one, hf32=True))
    assert out.numpy().ravel().tolist() == [1 + 2**-11, 1]


def test_mmad_accumulates_until_told_to_start_anew():
    a, b = np.rint(sample("FP16", (5, 6))), np.rint(sample("FP16", (6, 4), seed=1))
    with toy() as chip:
        x, y, c = loaded(a, "L0A"), loaded(b, "L0B"), Tensor("L0C", "FP32", [5, 4], "ND")
        mmad(x[:2], y, c[:2])()
        mmad(x, y, c)()
        twice_on_top = stored(c)
        mmad(x, y, c, accumulate=False)()
        once = stored(c)
    assert not chip.result.warnings
    assert_same(twice_on_top.numpy(), wide(a) @ wide(b) * np.float32([[2], [2], [1], [1], [1]]))
    assert_same(once.numpy(), wide(a) @ wide(b))


@pytest.mark.parametrize("bias_dtype", ["FP32", "FP16"])
def test_bias_and_transposed_operands(bias_dtype):
    a, b, bias = sample("FP16", (6, 5)), sample("FP16", (4, 6), seed=1), sample(bias_dtype, 4)
    with toy():
        x, y = loaded(loaded(a, "L1").T, "L0A"), loaded(loaded(b, "L1").T, "L0B")
        out = stored(mmad(x, y, loaded(loaded(bias, "L1"), "BT", dtype="FP32"))()[0])
    np.testing.assert_allclose(out.numpy(), wide(a).T @ wide(b).T + bias, atol=1e-4)


def as_nz(matrix):
    padded = np.pad(matrix, [(0, -length % 16) for length in matrix.shape])
    return padded.reshape(-1, 16, padded.shape[1] // 16, 16).transpose(2, 0, 1, 3)


@pytest.mark.parametrize("shape", [(32, 48), (20, 35)])
def test_a_shape_that_spells_out_fractals_is_packed_and_unpacked(shape):
    a = sample("FP16", shape)
    with toy():
        packed = loaded(a, "L1", dtype="FP16", size=[3, 2, 16, 16], format="NZ")
        fractals, matrix = stored(packed), Tensor("GM", "FP16", [32, 48], "NZ")
        matrix.load(packed)
    assert_same(fractals.numpy(), as_nz(a))
    assert_same(matrix.numpy()[: shape[0], : shape[1]], a)


def test_mmad_of_fractals_into_fractals():
    a, b = np.rint(sample("FP16", (32, 48))), np.rint(sample("FP16", (48, 32), seed=1))
    x, y = Tensor.from_numpy(as_nz(a)), Tensor.from_numpy(as_nz(b))
    x.format = y.format = "NZ"
    with toy():
        c = Tensor("L0C", "FP32", [2, 2, 16, 16], "NZ")
        mmad(loaded(x, "L0A"), loaded(y, "L0B"), c)()
        fractals, plain = stored(c), Tensor("GM", "FP32", [32, 32], "ND")
        plain.load(c)
    assert_same(plain.numpy(), wide(a) @ wide(b))
    assert_same(fractals.numpy(), as_nz(wide(a) @ wide(b)))


def test_nhwc_to_five_dimensions():
    image = sample("FP16", (2, 3, 4, 20))
    source = Tensor.from_numpy(image)
    source.format = "NHWC"
    with toy():
        out = stored(loaded(source, "L1", dtype="FP16", size=[2, 2, 3, 4, 16], format="NC1HWC0"))
    padded = np.pad(image, [(0, 0)] * 3 + [(0, 12)])
    assert_same(out.numpy(), padded.reshape(2, 3, 4, 2, 16).transpose(0, 3, 1, 2, 4))


@pytest.mark.parametrize("scale_kind", ["none", "number", "FP32", "UINT64"])
@pytest.mark.parametrize("target", ["FP16", "BF16", "INT8", "UINT8"])
@pytest.mark.parametrize(("source", "total"), [("FP16", "FP32"), ("INT8", "INT32")])
def test_casts_scales_and_relu_out_of_l0c(source, total, target, scale_kind):
    a, b = (np.rint(sample("FP32", (9, 9), seed)).astype(NUMPY_DTYPES[source]) for seed in range(2))
    scales = sample("FP32", 9)
    factor = {"none": 1, "number": 2.5}.get(scale_kind, scales)
    with toy():
        scale = None if scale_kind == "none" else factor
        if factor is scales:
            words = scales if scale_kind == "FP32" else scales.view(np.uint32).astype(np.uint64)
            if scale_kind == "UINT64" and target == "INT8":
                words |= np.uint64(1 << 46)
            scale = loaded(loaded(words, "L1"), "FB")
        c = product(a, b, total)
        outputs = stored(c, target, scale=scale), stored(c, target, scale=scale, relu=True)
    sums = (wide(a) @ wide(b)).astype(np.float32)
    factor = (np.float32(factor).view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
    dtype = NUMPY_DTYPES[target]
    for out, values in zip(outputs, [sums * factor, relu(sums) * factor], strict=True):
        expected = saturated(values, dtype) if "INT" in target else values.astype(dtype)
        assert_same(out.numpy(), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, bfloat16, np.int8, np.int32])
def test_atomic_add(dtype):
    start, x = sample(dtype), sample(dtype, seed=1)
    out = Tensor.from_numpy(start)
    with Chip("Ascend910B1", quiet=True) as chip:
        for _ in chip.blocks(2, "aiv"):
            out.load(loaded(x), atomic_add=True)
    assert not chip.result.warnings
    assert_same(out.numpy(), start + x + x)
