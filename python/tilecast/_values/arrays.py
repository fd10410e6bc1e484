"""Between tilecast's dtypes and NumPy's, and between arrays and the bytes that the core takes."""

from __future__ import annotations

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
}


def dtype_name(dtype: np.dtype[Any]) -> str | None:
    native = dtype if dtype.isnative else dtype.newbyteorder()
    return next((name for name, known in NUMPY_DTYPES.items() if known == native), None)


def to_bytes(array: Array, dtype: str) -> Bytes:
    return np.ascontiguousarray(array, NUMPY_DTYPES[dtype]).reshape(-1).view(np.uint8)


def from_bytes(data: Bytes, dtype: str) -> Array:
    if dtype == "BOOL":  # unwritten bytes are neither 0 nor 1
        return data.astype(np.bool_)
    return data.view(NUMPY_DTYPES[dtype])
