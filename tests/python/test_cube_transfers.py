"""The cube's narrow floats and scales, and what FixPipe does on the way out."""

import json

import ml_dtypes
import numpy as np
import pytest

from dsl_support import TOY_CHIP, filled, gm, loaded, refused, toy, toy_cycles
from tilecast import Chip, Core, Queue, Tensor, mmad, vabs
from value_helpers import assert_same, stored

E4M3, E5M2, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn


@pytest.fixture
def toy950(tmp_path):
    chip = json.loads(TOY_CHIP.read_text())
    chip["family"] = "950"
    chip["cube"]["hf32_fraction_bits"] = 10
    chip["paths"]["l0c_to_ub"] = {"pipe": "FIX", "bytes_per_cycle": 64}
    for dtype in ("fp8_e4m3", "fp8_e5m2", "hif8", "fp4_e2m1", "fp4_e1m2"):
        chip["cube"]["dtypes"][dtype] = {"k": 64 if "fp4" in dtype else 32, "cycles": 10}
    file = tmp_path / "toy950.json"
    file.write_text(json.dumps(chip))
    return lambda **options: Chip(file, quiet=True, **options)


def numbers(*shape, dtype=np.float16):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32).astype(dtype)


def in_l1(array):
    tile = Tensor("L1", format="NZ")
    tile.load(Tensor.from_numpy(array))
    return tile


def product(a, b, **options):
    return mmad(loaded("L0A", in_l1(a)), loaded("L0B", in_l1(b)), Tensor("L0C"), **options)()[0]


def exact(a, b):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32)


def scales(codes):
    return loaded("L1", Tensor.from_numpy(codes.astype(np.uint8)).view("FP8_E8M0"))


@pytest.mark.parametrize("left", [E4M3, E5M2])
@pytest.mark.parametrize("right", [E4M3, E5M2])
def test_fp8_in_any_pairing(toy950, left, right):
    a, b = numbers(16, 64, dtype=left), numbers(64, 32, dtype=right)
    with toy950():
        out = stored(product(a, b))
    assert_same(out.numpy(), exact(a, b))


def test_hifloat8_from_fixpipe_feeds_the_cube(toy950):
    a, eye = numbers(32, 32), np.eye(32, dtype=np.float16)
    with toy950():
        narrow = Tensor("L1", "HIF8")
        narrow.load(product(a, eye), scale=0.5)
        out = stored(mmad(loaded("L0A", narrow), loaded("L0B", narrow), Tensor("L0C"))()[0])
    assert_same(out.numpy(), exact(a / 2, a / 2))


@pytest.mark.parametrize("dtype", [E4M3, E2M1])
@pytest.mark.parametrize("bias", [0, 120])
def test_each_32_along_k_share_a_scale(toy950, dtype, bias):
    a, b = numbers(16, 128, dtype=dtype), numbers(32, 128, dtype=dtype)
    a_codes = numbers(16, 4, dtype=np.int32) // 2 + 127 + bias
    b_codes = numbers(32, 4, dtype=np.int32) // 2 + 127 - bias
    with toy950() as chip:
        x = loaded("L0A", in_l1(a), scale=scales(a_codes))
        y = loaded("L0B", in_l1(b).T, scale=scales(b_codes).T)
        whole = stored(mmad(x, y, Tensor("L0C"))()[0])
        half = stored(mmad(x[:, 64:], y[64:], Tensor("L0C"))()[0])
    a = a.astype(np.float64) * np.repeat(2.0 ** (a_codes - 127), 32, axis=1)
    b = b.astype(np.float64) * np.repeat(2.0 ** (b_codes - 127), 32, axis=1)
    assert_same(whole.numpy(), exact(a, b.T))
    assert_same(half.numpy(), exact(a[:, 64:], b[:, 64:].T))
    assert chip.result.warnings == []


def test_a_plain_load_drops_the_scales_before_it(toy950):
    a, b = numbers(16, 64, dtype=E4M3), numbers(64, 32, dtype=E4M3)
    with toy950():
        x = loaded("L0A", in_l1(a), scale=scales(np.full((16, 2), 130)))
        x.load(in_l1(a))
        out = stored(mmad(x, loaded("L0B", in_l1(b)), Tensor("L0C"))()[0])
    assert_same(out.numpy(), exact(a, b))


def test_scales_are_waited_for_and_add_to_the_load(toy950):
    with toy950() as chip:
        codes = loaded("L1", gm(1280 * 2, dtype="FP8_E8M0"))  # 230 cycles
        tile = filled("L1", 32, 128, dtype="FP8_E4M3", format="NZ")
        loaded("L0A", tile, scale=codes[:128].reshape([32, 4]))
    assert toy_cycles(chip) == 230 + 4096 // 64 + 128 // 32


def test_scales_that_are_refused(toy950):
    def tile(*size, dtype="FP8_E4M3"):
        return filled("L1", *size, dtype=dtype, format="NZ")

    with toy950():
        with refused("K is 96", "multiple of 64"):
            loaded("L0A", tile(16, 96), scale=tile(16, 3, dtype="FP8_E8M0"))
        with refused("of size [2, 32]"):
            loaded("L0B", tile(64, 32), scale=tile(32, 2, dtype="FP8_E8M0"))
        with refused("needs a matrix of FP8_E4M3"):
            loaded("L0A", tile(16, 64, dtype="HIF8"), scale=tile(16, 2, dtype="FP8_E8M0"))
        x = loaded("L0A", tile(16, 64), scale=tile(16, 2, dtype="FP8_E8M0"))
        with refused("y was loaded without scales"):
            mmad(x, loaded("L0B", tile(64, 32)), Tensor("L0C"))()
        with refused("FP8_E4M3/HIF8"):
            mmad(x, loaded("L0B", tile(64, 32, dtype="HIF8")), Tensor("L0C"))()
        x = loaded("L0A", tile(16, 64, dtype="FP4_E2M1"))
        with refused("FP4 always needs them"):
            mmad(x, loaded("L0B", tile(64, 64, dtype="FP4_E1M2")), Tensor("L0C"))()


@pytest.mark.parametrize(("split", "axis"), [("rows", 0), ("columns", 1)])
@pytest.mark.parametrize("make", [lambda: Tensor("UB"), lambda: Queue("UB", 2).next()])
def test_each_vector_core_gets_its_half(toy950, split, axis, make):
    a, b = numbers(32, 16), numbers(16, 64)
    outs = []
    with toy950() as chip:
        half = make()
        for core in range(2):
            with Core(f"aic{core}"):
                half.load(product(a + core, b), split=split)
        for core in range(4):
            with Core(f"aiv{core}"):
                outs.append(stored(half))
    for core, out in enumerate(outs):
        assert_same(out.numpy(), np.split(exact(a + core // 2, b), 2, axis)[core % 2])
    assert chip.result.warnings == []


@pytest.mark.parametrize("reader", ["aiv0", "aiv1"])
def test_a_split_takes_half_as_long_and_waits_for_either_reader(toy950, reader):
    with toy950() as chip:
        result, half = filled("L0C", 32, 32, dtype="FP32", format="NZ"), Tensor("UB")
        with Core("aic0"):
            half.load(result, split="rows")  # 2048 bytes a side
        with Core(reader):
            vabs(half, Tensor("UB"))()
        with Core("aic0"):
            half.load(result, split="rows")
    assert toy_cycles(chip) == 32 + 8 + 32


@pytest.mark.parametrize("reader", ["aiv0", "aiv1"])
def test_a_split_races_with_a_reader_that_no_flag_holds(toy950, reader):
    with toy950(sync="manual") as chip:
        with Core("aic0"):
            half = loaded("UB", filled("L0C", 32, 32, dtype="FP32", format="NZ"), split="rows")
        with Core(reader):
            vabs(half, Tensor("UB"))()
    assert [finding.kind for finding in chip.result.findings] == ["race"]


def test_splits_that_are_refused(toy950):
    result = filled("L0C", 15, 48, dtype="FP32", format="NZ")
    with toy950():
        with refused('Core("aic0")'):
            loaded("UB", result[:14], split="rows")
        with Core("aic0"):
            with refused("15 rows", "multiple of 2"):
                loaded("UB", result, split="rows")
            with refused("48 columns", "multiple of 32"):
                loaded("UB", result, split="columns")
            with refused("cannot scale, cast"):
                Tensor("UB", "FP16").load(result[:14], split="rows")
            with refused("from L0C to UB"):
                loaded("L1", result[:14], split="rows")


def test_fixpipe_writes_transposed_and_as_nd_to_l1(toy950):
    a, b = numbers(16, 16), numbers(16, 32)
    first, second = gm(32, 16, dtype="FP32"), gm(32, 16, dtype="FP32")
    with toy950():
        result = product(a, b)
        first.T.load(result)
        second.load(result.T)
        plain = Tensor("L1", "FP16", format="ND")
        plain.load(result)
        third = stored(plain)
    assert_same(first.numpy(), exact(a, b).T)
    assert_same(second.numpy(), exact(a, b).T)
    assert_same(third.numpy(), exact(a, b).astype(np.float16))


def test_a_transposed_write_moves_whole_rows(toy950):
    with toy950() as chip:
        gm(20, 32, dtype="FP32").T.load(filled("L0C", 32, 20, dtype="FP32", format="NZ"))
    assert toy_cycles(chip) == 100 + 2560 // 32


def in_19_bits(scale):
    return (np.asarray(scale, np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32)


@pytest.mark.parametrize(("name", "dtype"), [("FP32", np.float32), ("FP8_E4M3", E4M3)])
def test_only_19_bits_of_a_scale_count(toy950, name, dtype):
    a, b = numbers(16, 16), numbers(16, 32)
    with toy950():
        out = stored(product(a, b), name, scale=0.1)
    assert_same(out.numpy(), (exact(a, b) * in_19_bits(0.1)).astype(dtype))


@pytest.mark.parametrize("shifts", [True, False])
@pytest.mark.parametrize(("name", "least"), [("INT8", -128), ("UINT8", 0)])
def test_a_scale_word_has_a_shift_an_offset_and_a_sign(toy950, name, least, shifts):
    a, b = numbers(16, 32, dtype=np.int8) * 9, numbers(32, 32, dtype=np.int8)
    factors, offsets = np.linspace(0.1, 3, 32, dtype=np.float32), np.arange(-16, 16) * 13
    words = factors.view(np.uint32).astype(np.int64) | (2 << 32) | (1 << 36)
    words |= ((offsets & 0x1FF) << 37) | (int(least < 0) << 46)
    with toy() if shifts else toy950():
        scale = loaded("FB", loaded("L1", Tensor.from_numpy(words.astype(np.uint64))))
        out = stored(product(a, b), name, scale=scale)
    sums = exact(a, b).astype(np.int32) >> (3 if shifts else 0)
    scaled = np.rint(sums.astype(np.float32) * in_19_bits(factors)).clip(-256, 255)
    assert_same(out.numpy(), (scaled + offsets).clip(least, least + 255).astype(name.lower()))


def test_integer_sums_saturate():
    a, b = np.full((16, 32), 127, np.int8), np.tile(np.int8([127, -127]), (32, 16))
    start = np.tile(np.int32([2**31 - 5, -(2**31) + 5]), 16)
    with toy():
        bias = loaded("BT", loaded("L1", Tensor.from_numpy(start)))
        out = stored(mmad(loaded("L0A", in_l1(a)), loaded("L0B", in_l1(b)), bias)()[0])
    assert_same(out.numpy(), np.tile(np.int32([2**31 - 1, -(2**31)]), (16, 16)))


@pytest.mark.parametrize("bits", [10, 11])
def test_hf32_has_a_bit_less_on_the_950(toy950, bits):
    a = np.random.default_rng(0).uniform(1, 2, (16, 16)).astype(np.float32)
    with toy950() if bits == 10 else toy():
        out = stored(product(a, np.eye(16, dtype=np.float32), hf32=True))
    assert_same(out.numpy(), np.rint(a * 2**bits) / 2**bits)
