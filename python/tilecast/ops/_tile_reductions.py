"""Reductions of one FP32 tile in UB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilecast import Tensor, vadd, vcadd, vcgadd, vcgmax, vcgmin, vcmax, vcmin, vmax, vmin, vmuls
from tilecast.ops import Target

from ._common import block_bytes, ceil_div, converted, repeat_bytes, shape_of
from ._rows import padded_tile, padded_width, store

FP32_BYTES = 4

# The instructions that reduce a block, reduce a row, and combine two results.
SUM = (vcgadd, vcadd, vadd)
MAX = (vcgmax, vcmax, vmax)
MIN = (vcgmin, vcmin, vmin)


def has_reductions() -> bool:
    return Target.has("vcmax", "FP32")


def _fold_rows(tile: Tensor, combine: Any) -> Tensor:
    """Without reductions: halves a row until it is one block, then takes its elements in turn."""
    width = shape_of(tile)[1]
    keep = min(padded_width(ceil_div(width, 2), "FP32"), width)
    rows, block = shape_of(tile)[0], padded_width(1, "FP32")
    (half,) = vmuls(tile[:, :keep], 1.0, padded_tile([rows, keep], "FP32", tile.format))()
    while width > block:
        front = half[:, : width - keep]
        combine(front, tile[:, keep:width], front)()
        tile, width, keep = half, keep, padded_width(ceil_div(keep, 2), "FP32")
    total = padded_tile([rows, width], "FP32", tile.format)
    vmuls(half[:, :width], 1.0, total)()
    for column in range(1, width):
        combine(total, half[:, column : column + 1], total)()
    return total[:, :1]


def reduce_rows(tile: Tensor, instructions: Sequence[Any], by_blocks: int = 0) -> Tensor:
    """A [rows, 1] tensor. Going by blocks first, so many times, is quicker on long rows."""
    block_op, row_op, combine = instructions
    if not has_reductions():
        return _fold_rows(tile, combine)
    rows, columns = shape_of(tile)
    block = block_bytes() // FP32_BYTES
    whole = columns // block * block
    if by_blocks and whole * FP32_BYTES > repeat_bytes():
        shape = [rows, whole // block]
        blocks = padded_tile(shape, "FP32", tile.format) if by_blocks > 1 else Tensor("UB")
        block_op(tile[:, :whole], blocks, block)()
        total = reduce_rows(blocks, instructions, by_blocks - 1)
        if whole < columns:
            combine(total, reduce_rows(tile[:, whole:], instructions), total)()
        return total
    reduced: Tensor = row_op(tile, Tensor("UB"), columns)()[0]
    return reduced.reshape([rows, 1])


def store_row_values(target: Tensor, reduced: Tensor) -> None:
    """From a reduction's [rows, 1] result to a vector in GM."""
    (rows,) = shape_of(target)
    if not has_reductions():  # each value has a block of its own
        dense = Tensor("UB", "FP32", [rows], reduced.format)
        for row in range(rows):
            dense.set_value(row, reduced[row].get_value(0))
        reduced = dense
    store(target, converted(reduced.reshape([rows]), target.dtype))


def along(tile: Tensor, part: slice) -> Tensor:
    """A part of the axis before the last."""
    return tile[part] if len(shape_of(tile)) == 2 else tile[:, part]


def reduce_columns(tile: Tensor, combine: Any) -> Tensor:
    """Halves the axis before the last until it is 1. The tile stays as it is."""
    *batch, rows, columns = shape_of(tile)
    total = padded_tile([*batch, 1, columns], "FP32", tile.format)
    if rows == 1:
        return vmuls(tile, 1.0, total)()[0]
    work = padded_tile([*batch, rows // 2, columns], "FP32", tile.format)
    while rows > 1:
        half = rows // 2
        front = total if half == 1 else along(work, slice(half))
        combine(along(tile, slice(half)), along(tile, slice(half, 2 * half)), front)()
        if rows % 2:
            first = along(front, slice(1))
            combine(first, along(tile, slice(rows - 1, rows)), first)()
        tile, rows = work, half
    return total
