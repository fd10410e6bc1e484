"""The dtypes that only some chips have: who takes them, and the values that they give."""

import operator

import ml_dtypes
import numpy as np
import pytest

import tilecast as tc
from dsl_support import filled, refused, toy
from tilecast import Chip, Tensor
from value_helpers import assert_same, loaded, run, stored

CHIPS = ["Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B1", "Ascend950PR_9599"]
ONLY_ON_THE_950 = [
    ("vadd", "INT8"),
    ("vadd", "UINT16"),
    ("vmul", "INT64"),
    ("vdiv", "INT32"),
    ("vand", "INT32"),
    ("vsel", "INT32"),
    ("vcmpv", "UINT8"),
    ("vabs", "INT32"),
    ("vnot", "FP32"),
    ("vadds", "INT8"),
    ("vcadd", "INT32"),
    ("vcmax", "UINT16"),
    ("vector_dup", "INT8"),
]


def call(name, dtype):
    x, out = filled("UB", 256, dtype=dtype), Tensor("UB")
    arguments = {
        **dict.fromkeys(["vabs", "vnot", "vcopy"], (x, out)),
        **dict.fromkeys(["vcadd", "vcmax"], (x, out, 32)),
        "vadds": (x, 1, out),
        "vector_dup": (1, Tensor("UB", dtype), [256]),
    }
    getattr(tc, name)(*arguments.get(name, (x, x, out)))()


def kinds(chip):
    return [each.kind for each in chip.result.findings if each.kind != "assumed-timing"]


def findings(chip_name, name, dtype):
    with Chip(chip_name, quiet=True) as chip:
        call(name, dtype)
    if kinds(chip):  # they are certain
        with pytest.raises(tc.Error, match=name), Chip(chip_name, strict=True, quiet=True):
            call(name, dtype)
    return kinds(chip)


@pytest.mark.parametrize(("name", "dtype"), ONLY_ON_THE_950)
def test_a_dtype_of_the_950_is_a_certain_finding_elsewhere(name, dtype):
    assert [findings(chip, name, dtype) for chip in CHIPS] == [["dtype"]] * 4 + [[]]


def test_the_310b_has_dtypes_of_its_own():
    assert findings("Ascend310B1", "vabs", "INT16") == []
    assert findings("Ascend910B1", "vabs", "INT16") == ["dtype"]
    assert findings("Ascend310B1", "vaddrelu", "INT16") == ["dtype"]


@pytest.mark.parametrize("chip", CHIPS[-2:])
def test_the_mskpp_model_refuses_what_it_cannot_report(chip):
    with Chip(chip, model="mskpp", quiet=True):
        call("vadd", "INT32")
        for name, dtype in [*ONLY_ON_THE_950, ("vcopy", "FP16")]:
            with refused(name, f"x is {dtype} but must be one of"):
                call(name, dtype)
        with refused("cannot make INT32 from INT8"):
            tc.vconv(filled("UB", 64, dtype="INT8"), Tensor("UB"), "INT32")()


def extremes(dtype):
    info = np.iinfo(dtype)
    return np.array([info.min, info.max, 0, 1, info.max // 2 + 1, info.max - 1, 5, 5], dtype)


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "u4", "i8", "u8"])
def test_integers_compare_and_select_exactly(dtype):
    x = extremes(dtype)
    y = np.roll(x, 1)
    for mode in ("lt", "ge", "eq"):
        mask = getattr(operator, mode)(x, y)
        bits = run(tc.vcmpv, x, y, ..., mode=mode, packed=True)
        assert_same(bits, np.packbits(mask, bitorder="little"))
        assert_same(run(tc.vsel, x, y, ..., mask=bits, packed=True), np.where(mask, x, y))
        assert_same(run(tc.vsel, x, y, ..., mask=mask.astype("f2") / 2), np.where(mask, x, y))


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8"])
def test_the_least_integer_wraps(dtype):
    x = extremes(dtype)
    assert_same(run(tc.vabs, x, ...), np.abs(x))
    assert_same(run(tc.vdiv, x, np.full_like(x, -1), ...), -x)


@pytest.mark.parametrize("dtype", ["i2", "u4"])
def test_an_integer_reduction_gives_its_index(dtype):
    x = extremes(dtype)
    assert run(tc.vcmax, x, ..., 8, with_index=True).tolist() == [x.max(), x.argmax()]


def test_integers_that_have_no_result():
    x = extremes("i8")
    with pytest.raises(tc.Error, match="divides INT64 by 0"):
        run(tc.vdiv, x, x, ...)
    with pytest.raises(tc.Error, match="exact only below"):
        run(tc.vadds, x, 2**53 + 1, ...)
    with pytest.raises(tc.Error, match="if_mix is for floats"):
        run(tc.vmla, x, x, x, if_mix=True)
    with refused("a fill of L1 takes"), toy():
        tc.vector_dup(0, Tensor("L1", "INT8"), [32, 32])()


def there_and_back(x, narrow, wide):
    with Chip("Ascend950PR_9599", quiet=True) as chip:
        (tile,) = tc.vconv(loaded(x), Tensor("UB"), narrow)()
        out = stored(tc.vconv(tile, Tensor("UB"), wide)()[0])
    assert kinds(chip) == []
    return out.numpy()


@pytest.mark.parametrize(
    ("narrow", "model", "wide", "source"),
    [
        ("FP8_E4M3", ml_dtypes.float8_e4m3fn, "FP32", np.float32),
        ("FP8_E5M2", ml_dtypes.float8_e5m2, "FP32", np.float32),
        ("FP4_E2M1", ml_dtypes.float4_e2m1fn, "BF16", ml_dtypes.bfloat16),
    ],
)
def test_narrow_floats_round_as_in_ml_dtypes(narrow, model, wide, source):
    largest = float(ml_dtypes.finfo(model).max)
    sizes = np.concatenate([np.geomspace(1e-6, largest, 96), np.arange(32) / 8])
    x = np.concatenate([sizes, -sizes]).astype(source)
    assert_same(there_and_back(x, narrow, wide), x.astype(model).astype(source))


def test_fp4_e1m2_has_steps_of_a_quarter():
    x = np.linspace(-1.75, 1.75, 64).astype(ml_dtypes.bfloat16)
    expected = (np.rint(x.astype("f4") * 4) / 4).astype(x.dtype)
    assert_same(there_and_back(x, "FP4_E1M2", "BF16"), expected)


@pytest.mark.parametrize(("wide", "source"), [("FP16", np.float16), ("FP32", np.float32)])
def test_hifloat8_keeps_fewer_bits_far_from_one(wide, source):
    """3 bits of mantissa up to an exponent of 3, 2 up to 7, and 1 up to 15."""
    x = np.array([1.1, -1.3, 9.2, 19, 210, 350, 1300, 0], source)
    expected = np.array([1.125, -1.25, 9, 20, 224, 384, 1536, 0], source)
    assert_same(there_and_back(x, "HIF8", wide), expected)
