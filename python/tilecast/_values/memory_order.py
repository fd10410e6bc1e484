"""The order in which the chip's memories hold a tensor's elements.

Values are kept in row-major order of the shape, whatever the format, so only dumps need this.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from tilecast import _core
from tilecast._base.rounding import ceil_div, round_up

Offsets = npt.NDArray[np.int64]

PADDING = -1
_FRACTAL_ROWS = 16
_BLOCK_BITS = 256
_FRACTAL_FORMATS = ("NZ", "FRACTAL_NZ", "FRACTAL")


class _Blocked:
    """Matrices cut into strips of `width` columns, held strip after strip and padded.

    NZ pads the rows to whole fractals. NC1HWC0 is the same with pixels as rows, unpadded.
    """

    def __init__(self, matrices: int, rows: int, columns: int, width: int, row_step: int) -> None:
        self._logical = (matrices, rows, columns)
        self._width = width
        self._held = (matrices, ceil_div(columns, width), round_up(rows, row_step), width)
        self.size = math.prod(self._held)

    def places_of(self, offsets: Offsets) -> Offsets:
        matrix, row, column = np.unravel_index(offsets, self._logical)
        index: Any = (matrix, column // self._width, row, column % self._width)
        return np.asarray(np.ravel_multi_index(index, self._held), np.int64)

    def offsets_at(self, places: Offsets) -> Offsets:
        matrix, strip, row, within = np.unravel_index(places, self._held)
        _, rows, columns = self._logical
        column = strip * self._width + within
        offsets = (matrix * rows + row) * columns + column
        return np.where((row < rows) & (column < columns), offsets, PADDING).astype(np.int64)


def _shape_in(whole: _core.Tensor, bits: int) -> tuple[int, ...]:
    """The shape that a view has whose elements are this wide."""
    if whole.shape is None or whole.dtype is None:
        return (0,)
    row, rest = divmod(whole.shape[-1] * _core.dtype_bits(whole.dtype), bits)
    return (0,) if rest else (*whole.shape[:-1], row)


def _blocked_layout(whole: _core.Tensor, bits: int) -> _Blocked | None:
    shape, memory = _shape_in(whole, bits), whole.mem_type
    if len(shape) < 2 or 0 in shape:
        return None
    width = _BLOCK_BITS // bits
    if memory != "L1":  # the cube's results keep 16 columns to a fractal
        width = max(width, _FRACTAL_ROWS)
    if whole.format == "NC1HWC0" and len(shape) == 4 and memory != "L0C":
        return _Blocked(shape[0], shape[1] * shape[2], shape[3], width, 1)
    if memory == "L0C" and len(shape) == 4 and whole.format in _FRACTAL_FORMATS:
        return _Blocked(1, shape[1] * shape[2], shape[0] * shape[3], shape[3], shape[2])
    # Four dimensions spell the fractals out, so they are in the memory's order already.
    if memory == "L0C" or (whole.format in _FRACTAL_FORMATS and len(shape) != 4):
        return _Blocked(math.prod(shape[:-2]), shape[-2], shape[-1], width, _FRACTAL_ROWS)
    return None


class MemoryOrder:
    """A tensor or a slice, as its memory holds it. A whole tensor includes its padding."""

    def __init__(self, tensor: _core.Tensor) -> None:
        assert tensor.shape is not None
        _, self._offset, strides = tensor._layout
        self._axes = sorted(zip(tensor.shape, strides, strict=True), key=lambda axis: -abs(axis[1]))
        whole = tensor
        while whole.father_tensor is not None:
            whole = whole.father_tensor
        self.size = math.prod(tensor.shape)
        bits = _core.dtype_bits(tensor.dtype)
        whole_size = math.prod(_shape_in(whole, bits))
        last = self._offset + sum(max((count - 1) * stride, 0) for count, stride in self._axes)
        # A slice that has outlived its tensor's type has no layout left to follow.
        self._blocked = _blocked_layout(whole, bits) if last < whole_size else None
        self._is_whole = self.size == whole_size
        if self._blocked and self._is_whole:
            self.size = self._blocked.size

    def first(self, count: int) -> tuple[int, Offsets]:
        """The place in memory where it starts, and the row-major offsets of `count` elements."""
        if self._blocked is None:
            offsets = self._rising_offsets(min(max(count, 1), self.size))
            return (int(offsets[0]) if self.size else self._offset), offsets[:count]
        if self._is_whole or self.size == 0:
            return 0, self._blocked.offsets_at(np.arange(count, dtype=np.int64))
        places = np.sort(self._blocked.places_of(self._rising_offsets(self.size)))
        return int(places[0]), self._blocked.offsets_at(places[:count])

    def _rising_offsets(self, count: int) -> Offsets:
        offsets = np.full(count, self._offset, np.int64)
        rest = np.arange(count, dtype=np.int64)
        for length, stride in reversed(self._axes if count else []):
            rest, index = np.divmod(rest, length)
            offsets += (index if stride >= 0 else length - 1 - index) * stride
        return offsets
