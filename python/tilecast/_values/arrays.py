"""Between tilecast's dtypes and NumPy's, and between arrays and the bytes that the core takes."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Bytes = npt.NDArray[np.uint8]

NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    "FP16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "FP32": np.dtype(np.float32),
    "INT4": np.dtype(ml_dtypes.int4),
    **{
        f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits}")
        for kind in ("INT", "UINT")
        for bits in (8, 16, 32, 64)
    },
    "BOOL": np.dtype(np.bool_),
    "UINT2": np.dtype(ml_dtypes.uint2),
    "UINT1": np.dtype(np.uint8),
    "FP8_E4M3": np.dtype(ml_dtypes.float8_e4m3fn),
    "FP8_E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "FP8_E8M0": np.dtype(ml_dtypes.float8_e8m0fnu),
    "FP4_E2M1": np.dtype(ml_dtypes.float4_e2m1fn),
    # ml_dtypes lacks these two, so they are read as float32, which holds them exactly.
    "HIF8": np.dtype(np.float32),
    "FP4_E1M2": np.dtype(np.float32),
}


def _hif8_magnitude(code: int) -> float:
    if code < 8:
        return 2.0 ** (code - 23) if code else 0.0
    if code < 16:
        return code / 8
    exponent_bits = code // 32 + 1
    one, top = 2 ** min(3, 5 - exponent_bits), 2 ** (exponent_bits - 1)
    field, fraction = divmod(code, one)
    size = top + field % top
    return (
        np.inf if code == 0x6F else (1 + fraction / one) * 2.0 ** (-size if field & top else size)
    )


@functools.cache
def _values_by_code(dtype: str) -> Array:
    if dtype == "FP4_E1M2":
        return np.concatenate([np.arange(8) / 4, np.arange(8) / -4]).astype(np.float32)
    magnitudes = np.array([_hif8_magnitude(code) for code in range(128)], np.float32)
    return np.concatenate([magnitudes, [np.nan], -magnitudes[1:]], dtype=np.float32)


def _nearest_codes(array: Array, dtype: str) -> Bytes:
    """Rounds as a cast without a mode does."""
    values = np.asarray(array, np.float32).reshape(-1)
    table = _values_by_code(dtype)
    sign_bit = len(table) // 2
    codes = np.argsort(table[:sign_bit])
    steps = np.minimum(table[codes], 1.5 * 2**15)  # where HIF8's infinity stands
    middles = (steps[:-1] + steps[1:]) / 2
    below, above = (np.searchsorted(middles, np.abs(values), side) for side in ("left", "right"))
    is_hif8 = dtype == "HIF8"
    result = codes[above if is_hif8 else np.where(below % 2, above, below)]
    result[np.signbit(values) & ((result > 0) | (not is_hif8))] += sign_bit
    result[np.isnan(values)] = sign_bit if is_hif8 else 0
    return result.astype(np.uint8)


def dtype_name(dtype: np.dtype[Any]) -> str | None:
    native = dtype if dtype.isnative else dtype.newbyteorder()
    return next((name for name, known in NUMPY_DTYPES.items() if known == native), None)


def to_bytes(array: Array, dtype: str) -> Bytes:
    if dtype in ("HIF8", "FP4_E1M2"):
        return _nearest_codes(array, dtype)
    return np.ascontiguousarray(array, NUMPY_DTYPES[dtype]).reshape(-1).view(np.uint8)


def from_bytes(data: Bytes, dtype: str) -> Array:
    if dtype == "BOOL":  # unwritten bytes are neither 0 nor 1
        return data.astype(np.bool_)
    if dtype.startswith("FP4"):
        data = data & np.uint8(15)
    if dtype in ("HIF8", "FP4_E1M2"):
        return _values_by_code(dtype)[data]
    return data.view(NUMPY_DTYPES[dtype])
