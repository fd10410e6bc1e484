"""Sums along the last axis, in FP32."""

from __future__ import annotations

import math

from tilecast import Chip, Queue, Tensor, sync_all

from ._checks import check_length, check_shape, check_tensors, refuse
from ._common import (
    as_rows,
    bits_of,
    block_bytes,
    ceil_div,
    converted,
    cores_to_use,
    cut,
    round_up,
    set_up,
    shape_of,
)
from ._library import scalar_cycles
from ._plan import Plan, kernel
from ._rows import copy_padded, padded_tile, padded_width
from ._rowwise import SUM, RowTiling, reduce_parts, store_row_values

_BUFFERS = 2
_WORK_BYTES = 12  # for each element: its FP32 copy, a step of the cast, and partial sums
_BLOCKS_A_ROW = 8


def _default_tiling(x: Tensor) -> RowTiling:
    """The largest tiles that fit UB."""
    *outer, width = shape_of(x)
    chip = Chip.current()
    room_bytes = chip.capacity_bytes("UB") * 15 // 16
    element_bytes = _BUFFERS * ceil_div(bits_of(x.dtype), 8) + _WORK_BYTES
    pitch = padded_width(width, x.dtype, "FP32")
    rows = room_bytes // (pitch * element_bytes + _BLOCKS_A_ROW * block_bytes())
    if rows < 1:
        step = block_bytes() * 8
        return RowTiling(1, room_bytes // element_bytes // step * step, _BUFFERS)
    share = max(ceil_div(math.prod(outer), chip.core_count("aiv")), 1)
    return RowTiling(min(rows, share), None, _BUFFERS)


def _sum_rows(x: Tensor, out: Tensor, tiling: RowTiling, queue: Queue) -> None:
    """On one core, from a matrix to a vector."""

    def loaded(source: Tensor) -> Tensor:
        tile = padded_tile(shape_of(source), source.dtype, source.format, queue)
        copy_padded(tile, source)
        return converted(tile, "FP32", padded_tile(shape_of(source), "FP32", source.format))

    count, width = shape_of(x)
    for rows in cut(count, tiling.rows):
        tiles = (loaded(x[rows, part]) for part in cut(width, tiling.columns or width))
        store_row_values(out[rows], reduce_parts(tiles, SUM, by_blocks=tiling.rows == 1))


def _record(x: Tensor, out: Tensor, tiling: RowTiling) -> None:
    """Cores share the rows. Where those are few and split, they share each row too."""
    count, width = shape_of(x)
    if count == 0:
        return
    chip, cores = Chip.current(), cores_to_use("aiv", tiling.cores)
    columns = tiling.columns or width
    check_length("the kernel", 2 * ceil_div(count, tiling.rows) * ceil_div(width, columns))
    pieces = list(cut(width, round_up(ceil_div(width, max(cores // count, 1)), columns)))
    if len(pieces) == 1:
        jobs = [(x[rows], out[rows]) for rows in cut(count, ceil_div(count, cores))]
    else:
        sums = Tensor("GM", "FP32", [count, len(pieces)], "ND")
        jobs = [
            (x[row : row + 1, piece], sums[row][number : number + 1])
            for row in range(count)
            for number, piece in enumerate(pieces)
        ]
    for core in chip.blocks(len(jobs), "aiv"):
        set_up(scalar_cycles("elementwise_setup"), core, len(jobs))
        _sum_rows(*jobs[core], tiling, Queue("UB", tiling.buffers))
    if len(pieces) > 1:
        sync_all()
        for _ in chip.blocks(1, "aiv"):
            _sum_rows(sums, out, RowTiling(count), Queue("UB", 1))


@kernel
def reduce_sum(x: Tensor, out: Tensor, tiling: RowTiling | None = None) -> Plan[RowTiling]:
    """out = the sum along x's last axis, which out lacks. A vector's sum has the shape [1]."""
    check_tensors("ReduceSum", x=x, out=out)
    *outer, width = shape_of(x)
    check_shape("ReduceSum", "out", out, outer or [1])
    if width == 0:
        refuse("ReduceSum: x's last dimension is 0 but must be at least 1")
    return Plan(
        "ReduceSum",
        [x],
        [out],
        RowTiling,
        tiling,
        lambda: _default_tiling(x),
        lambda chosen: _record(as_rows(x), out.reshape([math.prod(outer)]), chosen),
    )
