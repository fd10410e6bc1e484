"""The skeleton of kernels that work along one axis, in FP32."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tilecast import Chip, Queue, Tensor, scalar, set_flag, vdiv, vector_dup, vmul, vmuls, wait_flag
from tilecast.ops import Target

from ._checks import check_length
from ._common import converted, cores_to_use, cut, has_registers, set_up, shape_of
from ._library import scalar_cycles
from ._row_tiling import Rows, RowTiling, Selection
from ._rows import copy_padded, padded_tile
from ._tile_reductions import reduce_columns, reduce_rows, store_row_values

Tiles = Callable[[slice], Tensor]  # from a part of the current rows to its FP32 tile
_LEAST_INSTRUCTIONS_A_TILE = 6


class RowWalk:
    """One core's way through its rows, a tile at a time."""

    def __init__(self, rows: Rows, tiling: RowTiling, parts: list[slice], core: int) -> None:
        self.rows, self.parts, self.core = rows, parts, core
        self.is_split = parts[0].stop - parts[0].start < rows.width
        self.has_registers = has_registers()
        self.takes_shortcuts = self.has_registers  # quicker ways to reduce and to divide
        self.is_first = self.is_last = True  # of this core's tiles of rows
        self.outer = self._inner = slice(0)
        self._tiling, self._queue = tiling, Queue("UB", tiling.buffers)
        self._streams: dict[tuple[int, bool], tuple[Tensor, Tensor, Queue]] = {}
        self._weights: dict[int, Tensor] = {}

    def through(self, share: Sequence[Selection]) -> Iterator[RowWalk]:
        for number, (self.outer, self._inner) in enumerate(share, 1):
            self.is_first, self.is_last = number == 1, number == len(share)
            yield self

    @property
    def tile_rows(self) -> int:
        outer, inner = self.outer, self._inner
        return int((outer.stop - outer.start) * (inner.stop - (inner.start or 0)))

    def _stream(self, tensor: Tensor, part: slice, is_load: bool) -> tuple[Tensor, Tensor]:
        """The part in GM, and a tile for it."""
        if (stream := self._streams.get((id(tensor), is_load))) is None:
            stream = tensor, self.rows.view(tensor), Queue("UB", self._tiling.buffers)
            self._streams[id(tensor), is_load] = stream
        _, view, queue = stream
        in_gm = (
            view[self.outer, part] if self.rows.inner == 1 else view[self.outer, part, self._inner]
        )
        return in_gm, padded_tile(shape_of(in_gm), in_gm.dtype, in_gm.format, queue)

    def load(self, tensor: Tensor, part: slice) -> Tensor:
        source, tile = self._stream(tensor, part, True)
        copy_padded(tile, source)
        return in_fp32(tile)

    def load_instead(self, tensor: Tensor, usual: Tensor, part: slice) -> Tensor:
        """Through the queue of another tensor of the same dtype, as queues are few."""
        _, _, queue = self._streams[id(usual), True]
        self._streams[id(tensor), True] = tensor, self.rows.view(tensor), queue
        return self.load(tensor, part)

    def once(self, make: Tiles) -> Tiles:
        """Whole rows are made now, and kept. Split rows are made again in each pass."""
        if self.is_split:
            return make
        tile = make(self.parts[0])
        return lambda _: tile

    def read(self, tensor: Tensor) -> Tiles:
        return self.once(lambda part: self.load(tensor, part))

    def weight(self, tensor: Tensor, part: slice) -> Tensor:
        """From a vector with one value for each column."""
        if self.is_split or id(tensor) not in self._weights:
            in_ub = Tensor("UB")
            in_ub.load(tensor[part])
            self._weights[id(tensor)] = converted(in_ub, "FP32").reshape([1, *shape_of(in_ub)])
        return self._weights[id(tensor)]

    def row_values(self, tensor: Tensor) -> Tensor:
        """From a tensor with one value for each row."""
        in_ub = Tensor("UB")
        in_ub.load(_flat(tensor)[self.outer])
        return converted(in_ub, "FP32").reshape([self.tile_rows, 1])

    def reduce_tile(self, tile: Tensor, instructions: Sequence[Any], by_blocks: bool) -> Tensor:
        if self.rows.inner > 1:
            return reduce_columns(tile, instructions[-1])
        return reduce_rows(tile, instructions, 2 if self.takes_shortcuts else by_blocks)

    def reduce(self, tiles: Tiles, instructions: Sequence[Any], by_blocks: bool = False) -> Tensor:
        """One pass. The result has one value for each row, and broadcasts to a tile."""
        total = self.reduce_tile(tiles(self.parts[0]), instructions, by_blocks)
        for part in self.parts[1:]:
            instructions[-1](total, self.reduce_tile(tiles(part), instructions, by_blocks), total)()
        return total

    def condense(self, step: Callable[..., None], x: Tensor, *outs: Tensor) -> None:
        """Calls step(walk, x, *outs), which writes a value a row. Equal tiles are recorded once."""
        if self.rows.inner > 1:
            step(self, x, *outs)
        else:
            targets = [_flat(out)[self.outer] for out in outs]
            _condense(step, self._tiling, self._queue, self.rows.view(x)[self.outer], targets)

    def visit_scalar_unit(self, factors: float = 1) -> None:
        """Without vector registers, the library works out each row's factors on the scalar unit."""
        if not self.has_registers:
            set_flag("PIPE-V", "PIPE-S", 0)
            wait_flag("PIPE-V", "PIPE-S", 0)
            scalar(round(scalar_cycles("norm_row") * factors * self.tile_rows))

    def write(self, out: Tensor, part: slice, instruction: Any, tile: Tensor, other: Any) -> None:
        """Stores instruction(tile, other). The tile may change."""
        target, last = self._stream(out, part, False)
        (result,) = instruction(tile, other, last if target.dtype == "FP32" else tile)()
        result = converted(result, target.dtype, last)
        result.format = target.format
        copy_padded(target, result)

    def write_quotient(self, out: Tensor, part: slice, tile: Tensor, divisors: Tensor) -> None:
        """The shortcut divides only once for each row."""
        if self.takes_shortcuts:
            (ones,) = vector_dup(1.0, Tensor("UB", "FP32"), list(shape_of(divisors)))()
            self.write(out, part, vmul, tile, in_place(vdiv, ones, divisors))
        else:
            self.write(out, part, vdiv, tile, divisors)

    def write_copy(self, out: Tensor, part: slice, tile: Tensor) -> None:
        """The tile may change while its copy leaves."""
        if out.dtype == "FP32":
            self.write(out, part, vmuls, tile, 1.0)
        else:
            target, last = self._stream(out, part, False)
            copy_padded(target, converted(tile, target.dtype, last))

    def write_row_values(
        self, out: Tensor, values: Tensor, piece: int = 0, pieces: int = 1
    ) -> None:
        """`out` holds [outer, pieces, inner] values."""
        if self.rows.inner > 1:
            whole = out.reshape([self.rows.outer, pieces, self.rows.inner])
            target = whole[self.outer, piece : piece + 1, self._inner]
            last = padded_tile(shape_of(target), out.dtype, values.format)
            copy_padded(target, converted(values, out.dtype, last))
        else:  # with several pieces, a tile has one row
            first = self.outer.start * pieces + piece
            store_row_values(_flat(out)[first : first + self.tile_rows], values)


@Target.repeatable
def _condense(
    step: Callable[..., None], tiling: RowTiling, queue: Queue, x: Tensor, outs: list[Tensor]
) -> None:
    count, width = shape_of(x)
    walk = RowWalk(Rows(count, width), tiling, list(cut(width, tiling.columns or width)), 0)
    walk.outer, walk._inner = slice(0, count), slice(1)
    walk._streams[id(x), True] = x, x, queue
    step(walk, x, *outs)


def _flat(tensor: Tensor) -> Tensor:
    shape = shape_of(tensor)
    return tensor if len(shape) == 1 else tensor.reshape([math.prod(shape)])


def in_fp32(tile: Tensor) -> Tensor:
    return tile if tile.dtype == "FP32" else converted(tile, "FP32", like(tile))


def like(tile: Tensor) -> Tensor:
    """A new FP32 tile of the same shape."""
    return padded_tile(shape_of(tile), "FP32", tile.format)


def in_place(instruction: Any, tile: Tensor, *others: Any) -> Tensor:
    instruction(tile, *others, tile)()
    return tile


def shares_of(rows: Rows, tiling: RowTiling, least_a_tile: int) -> list[list[Selection]]:
    if rows.count * rows.width == 0:
        return []
    check_length("the kernel", least_a_tile * rows.tile_count(tiling))
    return rows.shares(tiling.rows, cores_to_use("aiv", tiling.cores))


def walks(rows: Rows, tiling: RowTiling, setup_cycles: int) -> Iterator[RowWalk]:
    """Yields once for each tile of rows, on the core that owns it."""
    if shares := shares_of(rows, tiling, _LEAST_INSTRUCTIONS_A_TILE):
        parts = list(cut(rows.width, tiling.columns or rows.width))
        for core in Chip.current().blocks(len(shares), "aiv"):
            set_up(setup_cycles, core, len(shares))
            yield from RowWalk(rows, tiling, parts, core).through(shares[core])
