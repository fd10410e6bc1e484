"""Values of the 950's floats of 8 and 4 bits, and of the casts between integers."""

import ml_dtypes
import numpy as np
import pytest

from tilecast import Chip, Tensor, vconv
from tilecast._values import arrays
from value_helpers import assert_same, loaded, stored

pytestmark = pytest.mark.filterwarnings("ignore::tilecast.TilecastWarning")

EVERY_BF16 = np.arange(1 << 16, dtype=np.uint16).view(ml_dtypes.bfloat16)
with np.errstate(invalid="ignore"):
    FINITE = EVERY_BF16[np.isfinite(EVERY_BF16)].astype(np.float32)
WIDE = {
    "FP8_E4M3": "FP32",
    "FP8_E5M2": "FP32",
    "HIF8": "FP32",
    "FP4_E2M1": "BF16",
    "FP4_E1M2": "BF16",
}


def cast(values, *dtypes, mode=None):
    """`values` after a cast to each of `dtypes` in turn."""
    outs = []
    with Chip("950PR", quiet=True):
        for start in range(0, len(values), 8192):
            tile = loaded(values[start : start + 8192])
            for dtype in dtypes:
                tile = vconv(tile, Tensor("UB"), dtype, round_mode=mode)()[0]
            outs.append(stored(tile))
    return np.concatenate([out.numpy() for out in outs])


def wide(values, dtype):
    return np.asarray(values, np.float32).astype(arrays.NUMPY_DTYPES[WIDE[dtype]])


def every_value(dtype):
    codes = np.arange(16 if dtype.startswith("FP4") else 256, dtype=np.uint8)
    return arrays.from_bytes(codes, dtype)


@pytest.mark.parametrize("dtype", ["FP8_E4M3", "FP8_E5M2", "FP4_E2M1"])
def test_every_code_widens_as_in_ml_dtypes(dtype):
    values = every_value(dtype)
    assert Tensor.from_numpy(values).dtype == dtype
    assert_same(cast(values, WIDE[dtype]), wide(values, dtype))


def test_scales_pass_through_ub():
    scales = every_value("FP8_E8M0")
    assert_same(cast(scales), scales)


@pytest.mark.parametrize("dtype", ["FP8_E4M3", "FP8_E5M2", "FP4_E2M1"])
def test_nearest_is_as_in_ml_dtypes(dtype):
    values = np.append(FINITE, np.float32([np.inf, -np.inf]))
    assert_same(cast(wide(values, dtype), dtype), values.astype(arrays.NUMPY_DTYPES[dtype]))


@pytest.mark.parametrize("mode", ["floor", "ceil", "trunc", "round"])
@pytest.mark.parametrize("dtype", ["FP8_E4M3", "FP8_E5M2", "HIF8", "FP4_E2M1", "FP4_E1M2"])
def test_a_mode_picks_its_neighbour(dtype, mode):
    grid = np.unique(every_value(dtype).astype(np.float32))
    grid = grid[np.isfinite(grid)]
    values = FINITE[(np.abs(FINITE) <= grid[-1]) & (np.abs(FINITE) > 2.0**-25)]
    below = grid[np.searchsorted(grid, values, "right") - 1]
    above = grid[np.searchsorted(grid, values, "left")]
    middle = (below + above) / 2
    goes_up = {
        "floor": False,
        "ceil": True,
        "trunc": values < 0,
        "round": np.where(values < 0, values > middle, values >= middle),
    }[mode]
    result = cast(wide(values, dtype), dtype, mode=mode)
    assert_same(result.astype(np.float32), np.where(goes_up, above, below))


def test_hif8_has_the_manuals_codes():
    codes = np.uint8([0, 1, 7, 0x08, 0x10, 0x18, 0b0_01_01_110, 0x6E, 0x6F, 0x80, 0xEF])
    values = [0, 2.0**-22, 2.0**-16, 1, 2, 0.5, 14, 2.0**15, np.inf, np.nan, -np.inf]
    assert_same(arrays.from_bytes(codes, "HIF8"), np.float32(values))
    assert_same(cast(every_value("HIF8"), "HIF8", "FP32"), every_value("HIF8"))


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("HIF8", [1.0625, 40959, 40960, -(2.0**-24), 2.0**-23], [1.125, 32768, np.inf, 0, 2**-22]),
        ("FP8_E4M3", [464, 465, np.inf], [448, np.nan, np.nan]),
        ("FP4_E2M1", [100, -np.inf, np.nan], [6, -6, 0]),
        ("FP4_E1M2", [0.125, 0.375, 2.5, -np.inf, np.nan], [0, 0.5, 1.75, -1.75, 0]),
    ],
)
def test_ties_and_the_ends_of_the_range(dtype, given, expected):
    assert_same(cast(wide(given, dtype), dtype).astype(np.float32), np.float32(expected))


@pytest.mark.parametrize("dtype", ["HIF8", "FP4_E1M2"])
def test_a_custom_instructions_result_is_rounded_as_a_cast_is(dtype):
    values = np.append(FINITE, np.float32([np.inf, -np.inf, np.nan]))
    result = arrays.from_bytes(arrays.to_bytes(values, dtype), dtype)
    assert_same(result, cast(wide(values, dtype), dtype))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("INT32", "INT16"),
        ("INT32", "INT64"),
        ("INT64", "INT32"),
        ("INT8", "INT32"),
        ("INT16", "UINT32"),
        ("INT32", "UINT8"),
        ("UINT32", "INT16"),
    ],
)
def test_casts_between_integers_are_exact_and_saturate(source, target):
    old, new = (np.iinfo(arrays.NUMPY_DTYPES[name]) for name in (source, target))
    edges = [old.min, old.max, new.min - 1, new.max - 1, new.max + 1, -1, 0, 2**24 + 1]
    given = [min(max(edge, old.min), old.max) for edge in edges]
    expected = [min(max(value, new.min), new.max) for value in given]
    assert_same(cast(np.array(given, old.dtype), target), np.array(expected, new.dtype))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("rint", [0, 2, -2, 2**30]),
        ("floor", [0, 1, -3, 2**30]),
        ("ceil", [1, 2, -2, 2**30]),
        ("round", [1, 2, -3, 2**30]),
        ("trunc", [0, 1, -2, 2**30]),
    ],
)
def test_rounding_to_a_whole_number(mode, expected):
    given = np.float32([0.5, 1.5, -2.5, 2**30])
    assert_same(cast(given, "FP32", mode=mode), np.float32(expected))
    assert_same(cast(given.astype(ml_dtypes.bfloat16), "INT32", mode=mode), np.int32(expected))
