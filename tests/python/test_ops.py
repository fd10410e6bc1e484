"""The library's kernels give NumPy's values, fit the chip, and have no races."""

import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from tilecast import Chip, Tensor, ops

BF16 = ml_dtypes.bfloat16
TOLERANCES = {np.float32: 1e-4, np.float16: 4e-3, BF16: 3e-2}


def noise(*shape, dtype=np.float16, spread=1.0):
    return (np.random.default_rng(sum(shape)).standard_normal(shape) * spread).astype(dtype)


def wide(array):
    return array.astype(np.float64)


def compute(kernel, arrays, shape, dtype, chip="Ascend910B1", **keywords):
    def as_tensor(value):
        return Tensor.from_numpy(value) if isinstance(value, np.ndarray) else value

    out = Tensor("GM", dtype, shape, "ND")
    with Chip(chip, strict=True, quiet=True) as block:
        kernel(*map(as_tensor, arrays), out, **{k: as_tensor(v) for k, v in keywords.items()})
    assert [each for each in block.result.warnings if "is assumed" not in each] == []
    return wide(out.numpy())


def assert_close(got, wanted, dtype):
    np.testing.assert_allclose(got, wanted, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


UNARY = {
    ops.relu: lambda x: np.maximum(x, 0),
    ops.exp: np.exp,
    ops.sigmoid: lambda x: 1 / (1 + np.exp(-x)),
    ops.gelu: lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    ops.mish: lambda x: x * np.tanh(np.log1p(np.exp(x))),
    ops.tensor_move: lambda x: x,
}
BINARY = {
    ops.add: np.add,
    ops.sub: np.subtract,
    ops.mul: np.multiply,
    ops.real_div: np.divide,
    ops.maximum: np.maximum,
}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("kernel", UNARY)
def test_unary_kernels(kernel, dtype):
    x = noise(7, 1021, dtype=dtype, spread=2)
    assert_close(compute(kernel, [x], x.shape, dtype), UNARY[kernel](wide(x)), dtype)


def test_log_tanh_gelu_and_swiglu():
    x = noise(3, 11, 202, dtype=np.float32)
    assert_close(
        compute(ops.log, [np.abs(x) + 0.1], x.shape, "FP32"), np.log(np.abs(x) + 0.1), np.float32
    )
    tanh_form = x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    assert_close(compute(ops.gelu, [x], x.shape, "FP32", approximate="tanh"), tanh_form, np.float32)
    gate, value = np.split(x, 2, axis=-1)
    assert_close(
        compute(ops.swiglu, [x], gate.shape, "FP32"), gate / (1 + np.exp(-gate)) * value, np.float32
    )


CAST_DTYPES = [np.float32, np.float16, BF16, np.int32, np.int16, np.int8, np.int64]


@pytest.mark.parametrize("target", CAST_DTYPES)
@pytest.mark.parametrize("source", CAST_DTYPES)
def test_cast(source, target):
    x = (np.arange(3000) % 200 - 100).astype(source)
    assert np.array_equal(compute(ops.cast, [x], x.shape, target), wide(x))


@settings(max_examples=40)
@given(
    kernel=st.sampled_from(list(BINARY)),
    axes=st.lists(
        st.tuples(st.integers(1, 19), st.sampled_from(["both", "x", "y"])), min_size=1, max_size=4
    ),
    dtype=st.sampled_from(list(TOLERANCES)),
    tile=st.none() | st.integers(16, 3000),
)
def test_binary_kernels_broadcast(kernel, axes, dtype, tile):
    x = noise(*(1 if side == "y" else dim for dim, side in axes), dtype=dtype)
    y = (np.abs(noise(*(1 if side == "x" else dim for dim, side in axes))) + 1).astype(dtype)
    wanted = BINARY[kernel](wide(x), wide(y))
    tiling = tile and ops.ElementwiseTiling(tile)
    assert_close(compute(kernel, [x, y], wanted.shape, dtype, tiling=tiling), wanted, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("shape", "tiling"),
    [
        ((3, 70, 37), None),
        ((50, 2049), None),
        ((2, 50001), None),
        ((13, 300), ops.RowTiling(3, 128, 2, 2)),
        ((9, 1), None),
    ],
)
def test_rowwise_kernels(shape, tiling, dtype):
    x, gamma, beta = (
        noise(*shape, dtype=dtype),
        noise(shape[-1], dtype=dtype),
        noise(1, shape[-1], dtype=dtype)[0],
    )
    rows = wide(x)
    assert_close(compute(ops.softmax, [x], shape, dtype, tiling=tiling), softmax(rows), dtype)
    rms = rows / np.sqrt((rows**2).mean(-1, keepdims=True) + 1e-6) * wide(gamma)
    assert_close(compute(ops.rms_norm, [x, gamma], shape, dtype, tiling=tiling), rms, dtype)
    centred = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)
    got = compute(ops.layer_norm, [x, gamma, beta], shape, dtype, tiling=tiling)
    assert_close(got, centred * wide(gamma) + wide(beta), dtype)


@st.composite
def matmul_tilings(draw):
    l0 = [16 * draw(st.integers(1, 3)) for _ in range(3)]
    l1 = [dim * draw(st.integers(1, 2)) for dim in l0]
    return ops.MatmulTiling(
        l1,
        l0,
        *(draw(st.integers(1, 2)) for _ in range(3)),
        order=draw(st.sampled_from(["diagonal", "rows", "zn", "nz"])),
        cores=draw(st.integers(1, 24)),
        split_k=draw(st.integers(1, 3)),
        l1_ka=l1[2] * draw(st.integers(1, 2)),
    )


@settings(max_examples=40)
@given(
    dims=st.tuples(*[st.integers(1, 200)] * 3),
    turns=st.tuples(st.booleans(), st.booleans()),
    has_bias=st.booleans(),
    tiling=st.none() | matmul_tilings(),
)
def test_matmul_tilings(dims, turns, has_bias, tiling):
    m, n, k = dims
    a, b, bias = noise(m, k), noise(k, n), noise(n) if has_bias else None
    left, right = (
        Tensor.from_numpy(x.T.copy()).T if turn else x
        for x, turn in zip((a, b), turns, strict=True)
    )
    got = compute(ops.matmul, [left, right], [m, n], "FP32", tiling=tiling, bias=bias)
    assert_close(got, wide(a) @ wide(b) + (bias if has_bias else 0), np.float32)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype", "chip"),
    [
        ((2, 3, 40, 50), (3, 50, 60), BF16, "910B1"),
        ((300, 513), (513, 301), np.float16, "910B4"),  # padded by the vector cores
        ((20, 10000), (10000, 30), np.float32, "910B1"),  # split K
        ((300, 100), (100, 520), np.float16, "910A"),
        ((300, 100), (100, 520), np.float16, "950PR"),
    ],
)
def test_matmul_variants(a_shape, b_shape, dtype, chip):
    a, b = noise(*a_shape, dtype=dtype, spread=0.2), noise(*b_shape, dtype=dtype, spread=0.2)
    wanted = wide(a) @ wide(b)
    assert_close(compute(ops.matmul, [a, b], wanted.shape, dtype, chip), wanted, dtype)


@pytest.mark.parametrize("chip", ["910A", "310P3"])
def test_ragged_rows_on_chips_that_copy_whole_blocks(chip):
    x = noise(70, 74, dtype=np.float32)
    gate, value = np.split(x, 2, axis=-1)
    for kernel, wanted in [
        (ops.softmax, softmax(x)),
        (ops.mish, UNARY[ops.mish](x)),
        (ops.swiglu, gate / (1 + np.exp(-gate)) * value),
    ]:
        assert_close(compute(kernel, [x], wanted.shape, "FP32", chip), wanted, np.float32)


def test_matmul_of_fractal_inputs_converts_nothing():
    a, b = noise(256, 512), noise(512, 256)
    durations = {}
    for layout in ("ND", "NZ"):
        left, right, out = Tensor.from_numpy(a), Tensor.from_numpy(b), gm(256, 256, dtype="FP32")
        left.format = right.format = layout
        with Chip("910B1", quiet=True, l2="warm") as chip:
            ops.matmul(left, right, out, ops.MatmulTiling((64, 64, 64), (64, 64, 64)))
        assert_close(out.numpy(), wide(a) @ wide(b), np.float32)
        durations[layout] = chip.result.pipes["aic0-PIPE-MTE2"].busy_us
    assert durations["NZ"] < durations["ND"]


@pytest.mark.parametrize("dtype", [np.float16, BF16])
def test_int8_matmul_with_scales(dtype):
    a, b = noise(70, 300, dtype=np.int8, spread=20), noise(300, 290, dtype=np.int8, spread=20)
    bias, scale = noise(290, dtype=np.int32, spread=500), noise(290, dtype=np.float32, spread=1e-3)
    got = compute(ops.matmul, [a, b], [70, 290], dtype, bias=bias, scale=scale)
    assert_close(got, (wide(a) @ wide(b) + bias) * scale, dtype)


@pytest.mark.parametrize("layout", ["BSND", "BNSD"])
@pytest.mark.parametrize(
    ("queries", "keys", "heads", "kv_heads", "causal", "tiling", "chip"),
    [
        (150, 150, 2, 2, True, None, "910B2"),
        (70, 200, 4, 2, True, ops.AttentionTiling(32, 64, cores=3), "910B2"),
        (33, 600, 2, 1, False, None, "950PR"),
        (1, 700, 8, 2, False, ops.AttentionTiling(cores=1), "910B2"),
        (1, 90, 3, 3, False, ops.AttentionTiling(16, 32, cores=2), "950PR"),
        (3, 100, 6, 2, True, None, "310B1"),
        (1, 1100, 4, 1, False, None, "910B2"),
        (3, 97, 6, 2, True, ops.AttentionTiling(16, 32, key_splits=4), "950PR"),
        (40, 70, 2, 1, True, ops.AttentionTiling(32, 16, cores=3, key_splits=3), "910B2"),
        (1, 90, 4, 2, False, ops.AttentionTiling(16, 32, key_splits=2), "310B1"),
        (1, 70, 48, 2, False, ops.AttentionTiling(16, 32), "910B2"),
        (2, 70, 40, 1, True, ops.AttentionTiling(32, 32), "910B2"),
        (5, 70, 12, 2, True, ops.AttentionTiling(16, 32), "910B2"),
    ],
)
def test_flash_attention(queries, keys, heads, kv_heads, causal, tiling, chip, layout):
    q, k, v = (
        noise(2, heads, queries, 64),
        noise(2, kv_heads, keys, 64),
        noise(3, kv_heads, keys, 64)[1:],
    )
    all_k, all_v = (np.repeat(wide(each), heads // kv_heads, axis=1) for each in (k, v))
    scores = wide(q) @ all_k.swapaxes(-1, -2) / 8
    if causal:
        scores[..., ~np.tri(queries, keys, keys - queries, dtype=bool)] = -np.inf
    arrays = [q, k, v, softmax(scores) @ all_v]
    *inputs, wanted = (each.swapaxes(1, 2).copy() if layout == "BSND" else each for each in arrays)
    got = compute(
        ops.flash_attention,
        inputs,
        wanted.shape,
        "FP16",
        chip,
        causal=causal,
        layout=layout,
        tiling=tiling,
    )
    assert_close(got, wanted, np.float16)


def test_attention_values_may_have_their_own_depth():
    q, k, v = noise(1, 2, 20, 48), noise(1, 2, 40, 48), noise(1, 2, 40, 32)
    wanted = softmax(wide(q) @ wide(k).swapaxes(-1, -2) / math.sqrt(48)) @ wide(v)
    got = compute(ops.flash_attention, [q, k, v], wanted.shape, "FP16", layout="BNSD")
    assert_close(got, wanted, np.float16)


def test_the_default_matmul_tiling_is_the_librarys():
    with Chip("910B1", quiet=True) as chip:
        tiling = ops.default_tiling(ops.matmul, gm(4096, 4096), gm(4096, 4096), gm(4096, 4096))
    assert (tiling.l0, tiling.l1, tiling.l1_ka) == ((128, 256, 64), (128, 256, 256), 512)
    assert chip.result.elapsed_us == 0


def test_kernels_in_a_row_are_operators_that_use_all_cores():
    x, y, z = (gm(2048, 2048) for _ in range(3))
    with Chip("910B3", strict=True, quiet=True) as chip:
        ops.matmul(x, x, y)
        ops.softmax(y, z)
        ops.gelu(z, y)
    assert [(op.cube_cores, op.vector_cores) for op in chip.result.ops] == [
        (20, 0),
        (0, 40),
        (0, 40),
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.matmul(gm(4, 8), gm(9, 4), gm(4, 4)), r"\[4, 8\].*\[9, 4\]"),
        (lambda: ops.add(gm(4, 8), gm(4, 7), gm(4, 8)), "do not broadcast"),
        (lambda: ops.softmax(gm(4, 8), gm(8, 4)), r"must be \[4, 8\]"),
        (lambda: ops.relu(Tensor("UB"), gm(4)), "must be a GM tensor"),
        (lambda: ops.add(gm(4), None, gm(4)), "y must be a GM tensor"),
        (lambda: ops.rms_norm(gm(4), None, gm(4)), "gamma must be a GM tensor"),
        (lambda: ops.rms_norm(gm(4), gm(4), gm(4), epsilon="1e-6"), "epsilon"),
        (
            lambda: ops.relu(gm(4), gm(4), ops.ElementwiseTiling(8, cores=49)),
            "49 aiv cores.*has 48",
        ),
        (lambda: ops.relu(gm(4), gm(4), ops.RowTiling(1)), "ElementwiseTiling"),
        (lambda: ops.MatmulTiling((16, 16, 16), (32, 16, 16)), "larger than the L1 tile"),
    ],
)
def test_mistakes_name_the_scripts_line(call, words):
    with pytest.raises(tilecast.Error, match=rf"test_ops\.py:\d+: .*{words}"), Chip("910B1"):
        call()


def test_kernels_take_slices():
    x, cube = noise(40, 70), noise(4, 6, 70)
    whole = Tensor.from_numpy(x)
    part = wide(x[:, 3:37])
    got = compute(ops.add, [whole[:, 3:37], whole[:, 30:64]], [40, 34], "FP32")
    assert_close(got, part + x[:, 30:64], np.float32)
    got = compute(ops.mul, [Tensor.from_numpy(cube)[:, :3, :9], whole[:3, :1]], [4, 3, 9], "FP32")
    assert_close(got, wide(cube[:, :3, :9]) * x[:3, :1], np.float32)
    assert_close(
        compute(ops.softmax, [whole[:, 3:37]], [40, 34], "FP32"), softmax(part), np.float32
    )
    gate, value = np.split(part, 2, axis=-1)
    got = compute(ops.swiglu, [whole[:, 3:37]], [40, 17], "FP32")
    assert_close(got, gate / (1 + np.exp(-gate)) * value, np.float32)


@pytest.mark.parametrize("shape", [(3, 0), (0, 4)])
@pytest.mark.parametrize("kernel", [ops.sigmoid, ops.softmax])
def test_empty_tensors_take_no_time(kernel, shape):
    with Chip("910B1", quiet=True) as chip:
        kernel(gm(*shape), gm(*shape))
    assert chip.result.elapsed_us == 0


@pytest.mark.parametrize("target", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("source", TOLERANCES)
def test_casts_to_integers_truncate(source, target):
    x = np.array([0.5, 1.5, 2.7, -2.7, 2.9999, -99.999]).astype(source)
    assert np.array_equal(compute(ops.cast, [x], x.shape, target), np.trunc(wide(x)))


@pytest.mark.parametrize("target", [np.int16, np.float32])
def test_relu_keeps_every_bit_of_int16(target):
    x = np.array([30001, -20001, 2049], np.int16)
    assert compute(ops.relu, [x], x.shape, target).tolist() == [30001, 0, 2049]


@pytest.mark.parametrize(
    ("queries", "heads", "keys", "depth", "dtype"),
    [(2, 64, 600, 16, np.float16), (30, 1, 131, 576, np.float32)],
)
def test_default_attention_tiles_fit(queries, heads, keys, depth, dtype):
    q, k = noise(1, queries, heads, depth, dtype=dtype), noise(1, keys, 1, depth, dtype=dtype)
    rows = wide(k[0, :, 0])
    wanted = softmax(wide(q) @ rows.T / math.sqrt(depth)) @ rows
    assert_close(compute(ops.flash_attention, [q, k, k], q.shape, dtype), wanted, dtype)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.matmul(*[gm(65536, 65536)] * 3),
        lambda: ops.flash_attention(*[gm(10**6, 1, 128, 1)] * 4),
        lambda: ops.flash_attention(*[gm(1, 131072, 32, 128)] * 4, causal=True),
        lambda: ops.relu(gm(2**30), gm(2**30), ops.ElementwiseTiling(1)),
        lambda: ops.softmax(gm(2**30), gm(2**30), ops.RowTiling(1, 1)),
    ],
)
def test_kernels_far_over_the_instruction_limit_are_refused_at_once(call):
    with pytest.raises(tilecast.Error, match=r"at least [\d,]+ instructions"), Chip("910B1"):
        call()
