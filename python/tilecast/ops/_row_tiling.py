"""How kernels that work along one axis cut their tensors. A row is one line along that axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilecast import Chip, Tensor

from ._checks import check_counts, refuse
from ._common import (
    as_rows,
    bits_of,
    block_bytes,
    ceil_div,
    cut,
    has_registers,
    repeat_bytes,
    round_up,
    shape_of,
)
from ._rows import padded_width
from ._tile_reductions import FP32_BYTES, has_reductions

SIDE_BY_SIDE_STEP = 16  # rows that lie side by side: whole blocks of any float type
_ONE_PASS_SIDE_BY_SIDE, _REGISTER_SIDE_BY_SIDE = 256, 64  # the most, where rows are split
_TILES_TO_OVERLAP = 4  # on a core, so that loads can hide behind arithmetic
_LEAST_OVERLAPPED_ELEMENTS = 4096

Selection = tuple[slice, slice]  # of the axes before the rows' own, and of those after it


@dataclass(frozen=True)
class RowTiling:
    """The tiling of softmax, the norms and the reductions.

    Args:
        rows: The rows in one tile.
        columns: The elements of each row in one tile. None keeps rows whole. Split rows are read
            once per pass.
        buffers: The buffers of each queue; 2 gives double buffering.
        cores: The number of vector cores. None uses all.
    """

    rows: int
    columns: int | None = None
    buffers: int = 1
    cores: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "rows", "columns", "buffers", "cores")


def as_axes(op_type: str, axis: Any, rank: int) -> list[int]:
    """One axis or several, counted from 0 and in order."""
    given = list(axis) if isinstance(axis, (list, tuple)) else [axis]
    if not given or any(isinstance(each, bool) or not hasattr(each, "__index__") for each in given):
        refuse(f"{op_type}: axis must be one integer or several, not {axis!r}", wrong_type=True)
    if not all(-rank <= each < rank for each in given):
        refuse(f"{op_type}: axis is {axis} but must be from {-rank} to {rank - 1}")
    axes = sorted({operator.index(each) % rank for each in given})
    if len(axes) < len(given):
        refuse(f"{op_type}: axis is {axis}, which names an axis twice")
    return axes


@dataclass(frozen=True)
class Rows:
    """A tensor as [outer, width, inner]. With `inner` above 1, rows lie side by side."""

    outer: int
    width: int
    inner: int = 1

    @classmethod
    def along(cls, op_type: str, x: Tensor, axis: int | Sequence[int] = -1) -> Rows:
        shape = shape_of(x)
        axes = as_axes(op_type, axis, len(shape))
        first, end = axes[0], axes[-1] + 1
        if end - first != len(axes):
            refuse(f"{op_type}: axis is {axis}, but the axes must be neighbours")
        return cls(math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:]))

    @property
    def count(self) -> int:
        return self.outer * self.inner

    def view(self, tensor: Tensor) -> Tensor:
        shape = (self.outer, self.width) + (self.inner,) * (self.inner > 1)
        if self.inner == 1 and shape_of(tensor)[-1] == self.width:
            return as_rows(tensor)
        return tensor.reshape(shape)

    def _steps(self, tile_rows: int) -> tuple[int, int]:
        if self.inner == 1:
            return tile_rows, 1
        batch = tile_rows // round_up(self.inner, SIDE_BY_SIDE_STEP)
        side_by_side = max(tile_rows // SIDE_BY_SIDE_STEP, 1) * SIDE_BY_SIDE_STEP
        return (batch, self.inner) if batch else (1, side_by_side)

    def tile_count(self, tiling: RowTiling) -> int:
        outer, inner = self._steps(tiling.rows)
        parts = ceil_div(self.width, tiling.columns or self.width)
        return ceil_div(self.outer, outer) * ceil_div(self.inner, inner) * parts

    def shares(self, tile_rows: int, cores: int) -> list[list[Selection]]:
        """The tiles of rows of each core that has any."""
        outer_step, inner_step = self._steps(tile_rows)
        if self.inner == 1:
            return [
                [(rows, slice(1)) for rows in cut(share.stop, outer_step, share.start)]
                for share in cut(self.outer, ceil_div(self.outer, cores))
            ]
        tiles = [
            (outer, inner)
            for outer in cut(self.outer, outer_step)
            for inner in cut(self.inner, inner_step)
        ]
        return [tiles[share] for share in cut(len(tiles), ceil_div(len(tiles), cores))]


def largest_tiling(
    rows: Rows,
    streamed: Sequence[Tensor | None],
    temporaries: float,
    weights: Sequence[Tensor | None] = (),
    *,
    batches_rows: bool = True,
    buffers: int | None = None,
    is_one_pass: bool = False,
) -> RowTiling:
    """Whole rows where they fit UB, and as many as fit where they are batched.

    `streamed` tensors pass through queues, and the first is held in FP32 too. `temporaries` counts
    further FP32 tiles, and `weights` have one value for each column.
    """
    chip = Chip.current()
    room_bytes = chip.capacity_bytes("UB") * 15 // 16
    dtypes = [each.dtype for each in streamed if each is not None]
    queued_bytes = sum(ceil_div(bits_of(each), 8) for each in dtypes)
    work_bytes = math.ceil(FP32_BYTES * (temporaries + (dtypes[0] != "FP32")))
    if min(map(bits_of, dtypes)) <= 8 or "INT16" in dtypes:  # they are cast by way of FP16
        work_bytes += 2
    figures = 3 + len(dtypes) // 3  # blocks for each row
    if not has_reductions():
        work_bytes, figures = work_bytes + 2, figures + 3
    weight_bytes = sum(
        FP32_BYTES + bits_of(each.dtype) // 8 * (each.dtype != "FP32")
        for each in weights
        if each is not None
    )
    share = max(ceil_div(rows.count, chip.core_count("aiv")), 1)
    pitch = padded_width(rows.width, *dtypes, "FP32")

    def fitting(buffers: int) -> int:
        row_bytes = pitch * (queued_bytes * buffers + work_bytes) + figures * block_bytes()
        return (room_bytes - pitch * weight_bytes) // row_bytes

    in_registers = has_registers()
    batches_rows = batches_rows or in_registers
    if buffers is None:  # two are not worth splitting a row
        buffers = 2 if in_registers and (fitting(2) > 0 or fitting(1) < 1) else 1
    element_bytes = queued_bytes * buffers + work_bytes
    if rows.inner > 1:
        # Rows that are read again must still be in L2, so few are under way at once.
        most_split = _REGISTER_SIDE_BY_SIDE if in_registers else SIDE_BY_SIDE_STEP
        most_split = _ONE_PASS_SIDE_BY_SIDE if is_one_pass else most_split
        if min(map(bits_of, dtypes)) <= 8:  # their blocks are twice the step
            queued_bytes *= 2
        work_bytes += FP32_BYTES // 2  # for halving
        single, several = (
            _side_by_side(rows, room_bytes // (queued_bytes * each + work_bytes), most_split, each)
            for each in (1, buffers)
        )
        return single if rows.tile_count(single) <= chip.core_count("aiv") else several
    if fitting(buffers) < 1:
        repeat = repeat_bytes() // FP32_BYTES
        columns = room_bytes // (element_bytes + weight_bytes) // repeat * repeat
        even = round_up(ceil_div(rows.width, ceil_div(rows.width, columns)), repeat)
        return RowTiling(1, even, buffers)
    if buffers > 1:
        least = ceil_div(_LEAST_OVERLAPPED_ELEMENTS, max(pitch, 1))
        share = min(share, max(ceil_div(share, _TILES_TO_OVERLAP), least))
    return RowTiling(min(fitting(buffers), share) if batches_rows else 1, None, buffers)


def _side_by_side(rows: Rows, room_elements: int, most_split: int, buffers: int) -> RowTiling:
    step, figures = SIDE_BY_SIDE_STEP, 4
    pitch, cores = round_up(rows.inner, step), Chip.current().core_count("aiv")
    least = min(pitch, max(most_split // 4, step))
    share = max(round_up(ceil_div(rows.outer * pitch, cores), step), least)
    fitting = room_elements // (rows.width + figures) // step * step
    if fitting >= least:
        return RowTiling(min(fitting, share), None, buffers)
    count = min(round_up(share, least), pitch, most_split)
    return RowTiling(count, max(room_elements // count - figures, 1), buffers)
