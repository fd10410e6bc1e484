"""The forms that Ascend C kernels use: packed masks and pairs, registers, and cube-side loads."""

import json
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view

import tilecast as tc
from dsl_support import TOY_CHIP, filled, refused, toy, toy_cycles
from tilecast import Chip, Core, Tensor, VecScope
from value_helpers import assert_same, loaded, run, stored

FLOATS = [np.float16, np.float32]
MODES = ["lt", "gt", "eq", "le", "ge", "ne"]


def small(shape, dtype=np.float16, seed=0):
    """Whole numbers with many ties, whose sums are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def toy_with(tmp_path, **vector):
    figures = json.loads(TOY_CHIP.read_text())
    figures["vector"].update(vector)
    (tmp_path / "chip.json").write_text(json.dumps(figures))
    return Chip(tmp_path / "chip.json", quiet=True)


def test_star_import_of_mskpp_brings_only_its_own_instructions():
    names = {}
    exec("from mskpp import *", names)
    missing = set(tc._instructions.__all__) - set(names)
    assert missing == {"img2col", "rv_vdup", "rv_vexpdif", "rv_vgather"}


@pytest.mark.parametrize(
    ("source", "target", "name"),
    [
        (np.float32, np.int16, "INT16"),
        (np.float16, bfloat16, "BF16"),
        (bfloat16, np.float16, "FP16"),
        (bfloat16, np.int32, "INT32"),
        (np.int8, np.int32, "INT32"),
        (np.int32, np.int16, "INT16"),
        (np.int32, np.int64, "INT64"),
        (np.int64, np.int32, "INT32"),
        (np.int32, np.uint8, "UINT8"),
        (np.uint32, np.int16, "INT16"),
    ],
)
def test_further_casts_round_and_saturate(source, target, name):
    wide = np.random.default_rng(0).standard_normal(64) * 4 ** np.linspace(0, 7, 64)
    x = (abs(wide) * 8 if source == np.uint32 else wide).astype(np.int64).astype(source)
    expected = x.astype(np.float64)
    if np.dtype(target).kind in "iu":
        expected = np.clip(np.rint(expected), np.iinfo(target).min, np.iinfo(target).max)
    with Chip("Ascend950PR_9599", quiet=True):
        out = stored(tc.vconv(loaded(x), Tensor("UB"), name)()[0])
    assert_same(out.numpy(), expected.astype(target))


@pytest.mark.parametrize(
    ("mode", "expected"), [("floor", np.floor), ("ceil", np.ceil), ("rint", np.rint)]
)
def test_fp32_to_fp32_gives_whole_numbers(mode, expected):
    x = np.arange(-16, 16, dtype=np.float32) / 4
    assert_same(run(tc.vconv, x, ..., "FP32", round_mode=mode), expected(x))


def test_int32_compares_exactly():
    x = np.arange(64, dtype=np.int32) + 2**30
    assert_same(run(tc.vcmpvs, x, 2**30 + 1, ..., mode="eq"), (x == 2**30 + 1).astype(np.int32))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "packed"), [((4, 64), (4, 8)), ((3, 37), (14,))])
def test_a_packed_mask_has_one_bit_an_element(mode, shape, packed):
    x, y = small(shape), small(shape, seed=1)
    bits = np.packbits(getattr(operator, mode)(x, y), bitorder="little").reshape(packed)
    assert_same(run(tc.vcmpv, x, y, ..., mode=mode, packed=True), bits)
    assert_same(run(tc.vcmp, x, ..., other=y, mode=mode, packed=True), bits)


@pytest.mark.parametrize("dtype", FLOATS)
def test_select_and_compaction_take_a_packed_mask(dtype):
    x, y = small((2, 128), dtype), small((2, 128), dtype, 1)
    with toy():
        tile = loaded(x)
        (mask,) = tc.vcmpvs(tile, 0, Tensor("UB"), mode="gt", packed=True)()
        chosen = stored(tc.vsel(tile, loaded(y), Tensor("UB"), mask=mask, packed=True)()[0])
        kept = stored(tc.vreducev2(tile, mask, Tensor("UB"), int((x > 0).sum()))()[0])
    assert_same(chosen.numpy(), np.where(x > 0, x, y))
    assert_same(kept.numpy(), x[x > 0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_packed_pairs_sort_and_merge(dtype):
    x, labels = small(128, dtype), np.arange(128, dtype=np.uint32) + 100_000
    pair = np.dtype({"names": ["score", "index"], "formats": [dtype, "u4"], "offsets": [0, 4]})
    with toy():
        (runs,) = tc.vbitsort(loaded(x), loaded(labels), Tensor("UB"), packed=True)()
        lengths = loaded(np.full(4, 32, np.uint64))
        outs = stored(runs), stored(tc.vmrgsort(runs, lengths, Tensor("UB"), packed=True)()[0])
    for out, length in zip(outs, (32, 128), strict=True):
        order = np.argsort(-x.reshape(-1, length), kind="stable")
        order = (order + np.arange(0, 128, length)[:, None]).ravel()
        assert_same(out.numpy().view(pair)["score"], x[order])
        assert_same(out.numpy().view(pair)["index"], labels[order])


@pytest.mark.parametrize("dtype", FLOATS)
def test_gather_by_bytes(dtype):
    x, places = np.arange(96, dtype=dtype), np.array([95, 0, 7, 7], np.uint32)
    assert_same(run(tc.vgather, x, ..., indices=places * x.itemsize, in_bytes=True), x[places])
    blocks = run(tc.vgatherb, x, ..., indices=np.array([64, 0], np.uint32), in_bytes=True)
    assert_same(blocks, x.reshape(-1, 32 // x.itemsize)[[2, 0]].ravel())
    for offset in (1, -1, x.nbytes):
        with pytest.raises(tc.Error, match=f"is {offset}, but must be a multiple of {x.itemsize}"):
            run(tc.vgather, x, ..., indices=np.array([offset], np.int32), in_bytes=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "where"), [("vcmax", np.argmax), ("vcmin", np.argmin)])
def test_a_reduction_gives_the_first_index(name, where, dtype):
    x = small((5, 128), dtype)
    x[1, 70] = np.nan
    pairs = run(getattr(tc, name), x, ..., 64, with_index=True)
    groups = x.reshape(5, 2, 64)
    index = where(groups, -1)
    assert_same(pairs[:, ::2], np.take_along_axis(groups, index[..., None], -1)[..., 0])
    assert pairs.view(f"u{x.itemsize}")[:, 1::2].tolist() == index.tolist()


def test_an_index_costs_nothing_more():
    with toy() as chip:
        tc.vcmax(filled("UB", 8, 128), Tensor("UB"), 128, with_index=True)()
    assert toy_cycles(chip) == 8


@pytest.mark.parametrize(
    ("shape", "dtype"), [((32, 48), np.float16), ((2, 8, 24), np.float32), ((64, 32), np.int8)]
)
def test_swap_axes(shape, dtype):
    x = small(shape, dtype)
    assert_same(run(tc.vtranspose, x, ..., swap_axes=True), x.swapaxes(-1, -2))


# A step moves 512 bytes in 2 cycles. Rows 16 blocks long all start in one of 16 bank groups.
@pytest.mark.parametrize(("columns", "cycles"), [(240, 15 * 2), (256, 16 * 16)])
def test_swap_axes_meets_bank_groups(tmp_path, columns, cycles):
    with toy_with(tmp_path, bank_groups=16) as chip:
        tc.vtranspose(filled("UB", 16, columns), Tensor("UB"), swap_axes=True)()
    assert toy_cycles(chip) == cycles


@pytest.mark.parametrize(("memory", "pipe"), [("L1", "MTE2"), ("L0A", "MTE1"), ("L0B", "MTE1")])
def test_filling_the_cubes_buffers(memory, pipe):
    with toy() as chip, Core("aic0"):
        tc.vector_dup(0, Tensor(memory, "FP16"), [32, 32])()
    assert toy_cycles(chip) == 2048 // 64
    assert f"PIPE-{pipe}" in str(chip.result)
    with refused("needs a cube core"), toy(), Core("aiv0"):
        tc.vector_dup(0, Tensor(memory, "FP16"), [32, 32])()


def test_filled_operands_multiply():
    with toy():
        tile = loaded(np.ones((16, 32), np.float16), "L1")
        tc.vector_dup(3, tile[:, 16:], [16, 16])()
        (b,) = tc.vector_dup(2, Tensor("L0B", "FP16"), [32, 16])()
        out = stored(tc.mmad(loaded(tile, "L0A"), b, Tensor("L0C"), accumulate=False)()[0])
    assert_same(out.numpy(), np.full((16, 16), 16 * (1 + 3) * 2, np.float32))


def windows_of(image, window, stride, dilation, padding, pad_value=0):
    """As [places down, places across, C, window rows, window columns]."""
    padded = np.pad(image, [padding[:2], padding[2:], (0, 0)], constant_values=pad_value)
    reach = [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]
    every = sliding_window_view(padded, reach, (0, 1))
    return every[:: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def by_blocks(array):
    """[..., C, window rows, window columns] in the order of img2col's columns."""
    *outer, channels, rows, columns = array.shape
    blocks = array.reshape(-1, channels // 16, 16, rows, columns).transpose(0, 1, 3, 4, 2)
    return blocks.reshape(np.prod(outer), -1)


def pairs_of(least, most, count=2):
    return st.tuples(*[st.integers(least, most)] * count)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(pairs_of(1, 3), pairs_of(1, 3), pairs_of(1, 2), pairs_of(0, 2, 4), st.booleans())
def test_a_convolution_in_two_steps_of_k(window, stride, dilation, padding, in_blocks):
    image, weights = small((6, 7, 32)), small((16, 32, *window), seed=1)
    windows = windows_of(image, window, stride, dilation, padding, pad_value=2)
    expected = np.einsum("hwcij,ncij->hwn", windows.astype("f4"), weights.astype("f4"))
    expected, matrix = expected.reshape(-1, 16), by_blocks(weights).T.copy()
    m, k = len(expected), len(matrix) // 2
    if in_blocks:
        image = image.reshape(1, 6, 7, 2, 16).transpose(0, 3, 1, 2, 4).copy()
    options = {"stride": stride, "dilation": dilation, "padding": padding, "pad_value": 2}
    with Chip("Ascend910B1", quiet=True):
        x, total = loaded(image, "L1"), Tensor("L0C")
        for first in (0, k):
            part = {"start": (m // 3, first), "size": (m - m // 3, k)}
            (a,) = tc.img2col(x, Tensor("L0A"), window, **options, **part)()
            b = loaded(loaded(matrix[first : first + k], "L1"), "L0B")
            tc.mmad(a, b, total, accumulate=first > 0)()
        out = stored(total)
    assert_same(out.numpy(), expected[m // 3 :])


def test_img2col_rounds_channels_up_with_zeros():
    image = small((5, 5, 3))
    with toy():
        (a,) = tc.img2col(loaded(image[None], "L1"), Tensor("L0A"), 2)()
        b = loaded(np.eye(64, dtype=np.float16), "L0B")
        out = stored(tc.mmad(a, b, Tensor("L0C"), accumulate=False)()[0], "FP16")
    wide = np.pad(image, [(0, 0), (0, 0), (0, 13)])
    assert_same(out.numpy(), by_blocks(windows_of(wide, (2, 2), (1, 1), (1, 1), (0,) * 4)))


# One fractal is 512 bytes, or 8 cycles. Reading 16 pixels one by one takes 16.
@pytest.mark.parametrize(
    ("width", "stride", "cycles"), [(16, 1, 8), (4, 1, 8 + 4), (32, 2, 16), (48, 3, 16)]
)
def test_img2col_cycles(width, stride, cycles):
    with toy() as chip, Core("aic0"):
        image = filled("L1", 4, width, 16)
        tc.img2col(image, Tensor("L0A"), 1, stride=(1, stride), size=(16, 16))()
    assert toy_cycles(chip) == cycles


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"window": 9}, "spans 9 rows, but the image has 8"),
        ({"window": 0}, "from 1 to 255"),
        ({"padding": (1, 1)}, "give one integer, or 4"),
        ({"start": (36, 0)}, "row 36, but the whole matrix is [36, 144]"),
        ({"size": (16, 160)}, "column 159"),
        ({"start": (0, 8)}, "multiples of 16"),
        ({"x": (2, 8, 8, 16)}, "one image"),
    ],
)
def test_img2col_refuses(options, part):
    options = {"x": (8, 8, 16), "window": 3, **options}
    with refused(part), toy():
        tc.img2col(filled("L1", *options.pop("x")), Tensor("L0A"), **options)()


def test_packed_forms_refuse_what_cannot_be():
    with toy():
        x, out = filled("UB", 8, 64), Tensor("UB")
        with refused("512 bits or more"):
            tc.vsel(x, x, out, mask=filled("UB", 32, dtype="UINT8"), packed=True)()
        with refused("UINT32 or INT32"):
            tc.vbitsort(x, filled("UB", 512, dtype="UINT16"), out, packed=True)()
        with refused("multiples of 16"):
            tc.vtranspose(x, out, swap_axes=True)()
        with refused("one element in SCALAR"):
            tc.vector_dup(x, Tensor("L1", "FP16"), [16, 16])()
        tc.vmuls(x, x.get_value(0), out)()


def test_a_scalar_read_at_run_time_serves_as_a_number():
    x, whole = small(64), small(64, np.int32)
    with toy():
        two = loaded(np.array([2], np.float16)).get_value(0)
        tile, integers = loaded(x), loaded(whole)
        cases = [
            (tc.vmuls(tile, two, Tensor("UB")), x * 2),
            (tc.vsel(tile, two, Tensor("UB"), mask=tile), np.where(x != 0, x, 2).astype(x.dtype)),
            (tc.vector_dup(two, Tensor("UB", "INT32"), [64]), np.full_like(whole, 2)),
            (tc.vshl(integers, Tensor("UB"), shift=two), whole << 2),
            (tc.vconv_deq(integers, Tensor("UB"), "FP16", scale=two), x * 2),
            (tc.vreduce(tile, two, Tensor("UB"), 32), x[1::2]),
        ]
        outs = [stored(instruction()[0]) for instruction, _ in cases]
    for out, (_, expected) in zip(outs, cases, strict=True):
        assert_same(out.numpy(), expected)


def test_a_scalar_read_at_run_time_pads():
    image = small((4, 4, 16))
    with toy():
        seven = loaded(np.array([7], np.float16)).get_value(0)
        (a,) = tc.img2col(loaded(image, "L1"), Tensor("L0A"), 1, padding=2, pad_value=seven)()
        b = loaded(np.eye(16, dtype=np.float16), "L0B")
        out = stored(tc.mmad(a, b, Tensor("L0C"), accumulate=False)()[0], "FP16")
    assert_same(out.numpy(), by_blocks(windows_of(image, (1, 1), (1, 1), (1, 1), (2,) * 4, 7)))


def test_values_in_registers():
    x, y = small(64), small(64, seed=1)
    places = np.arange(63, -1, -1, dtype=np.uint16)
    with toy():
        tiles = [loaded(each) for each in (x, y, places)]
        with VecScope("scope"):
            a, b, indices = (loaded(tile, "VEC") for tile in tiles)
            registers = [
                tc.rv_vexpdif(a, b, Tensor("VEC"))()[0],
                tc.rv_vdup(3, Tensor("VEC", "FP16"), [64])()[0],
                tc.rv_vgather(tiles[0], Tensor("VEC"), indices=indices)()[0],
                tc.vmul(a, b, Tensor("VEC"))()[0],
            ]
            results = [loaded(register) for register in registers]
        outs = [stored(result) for result in results]
    np.testing.assert_allclose(outs[0].numpy(), np.exp((x - y).astype("f4")), rtol=1e-6)
    for out, expected in zip(outs[1:], (np.full_like(x, 3), x[::-1], x * y), strict=True):
        assert_same(out.numpy(), expected)


@pytest.mark.parametrize(
    ("work", "dtype", "cycles"),
    [
        (lambda x, z: tc.vmul(x, x, z), "FP32", 1),
        (lambda x, z: tc.rv_vadd(x, x, z), "FP32", 1),
        (lambda x, z: tc.vmla(x, x, filled("VEC", 64, dtype="FP32")), "FP32", 1),
        (lambda x, z: tc.vmuls(x, 2, z), "INT32", 2),
        (lambda x, z: tc.vexp(x, z), "FP16", 8),
        (lambda x, z: tc.vdiv(x, x, z), "FP32", 4),
        (lambda x, z: tc.rv_vexpdif(x, x, z), "FP16", 4),
        (lambda x, z: tc.vconv(x, z, "FP16"), "FP32", 1),
        (lambda x, z: tc.vconv(x, z, "INT32"), "FP32", 2),
        (lambda x, z: tc.vcadd(x, z, 64), "FP32", 2),
        (lambda x, z: tc.rv_vdup(1, Tensor("VEC", "FP32"), [64]), "FP32", 1),
    ],
)
def test_cycles_of_the_950s_registers(tmp_path, work, dtype, cycles):
    """Twenty instructions on two ports, after one start-up of 4 cycles."""
    family = json.loads((TOY_CHIP.parents[1] / "chips/families/950-vector.json").read_text())
    with toy_with(tmp_path, **family["vector"]) as chip, VecScope("scope"):
        x = filled("VEC", 64, dtype=dtype)
        for _ in range(20):
            work(x, Tensor("VEC"))()
    assert toy_cycles(chip) == 4 + 10 * cycles
