"""The move that transposes tiles in UB, so that both sides of it use long rows of GM."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

from tilecast import Tensor, scalar
from tilecast.ops import Target

from ._common import bits_of, block_bytes, ceil_div, round_up, shape_of
from ._library import scalar_cycles
from ._moves import (
    LEAST_TILE_BYTES,
    Box,
    Move,
    Workspace,
    block_of,
    boxes,
    bytes_of,
    swapped,
)
from ._row_moves import Copy, extents_of, zeroed
from ._rows import is_dense

_LANES = 16  # of a transpose of 16-bit words
_LONG_ROW_BYTES = LEAST_TILE_BYTES // _LANES  # from here on, rows go straight to their place

# One copy: where it starts along the looped axes, its first row in UB, and the rows' step.
_Piece = tuple[dict[int, int], int, int]


class _Side:
    """The source or the target. `axes` names each of its axes by the source's numbers."""

    def __init__(self, tensor: Tensor, axes: Sequence[int], unit: int) -> None:
        self.tensor, self.axes, self._unit = tensor, axes, unit
        *outer, width = shape_of(tensor)
        self.dims = dict(zip(axes, [*outer, ceil_div(width, unit)], strict=True))

    def part(self, tile: Box, offsets: dict[int, int]) -> Tensor | None:
        """None if it is all padding."""
        index = []
        for axis in self.axes:
            piece = tile[axis]
            if axis in offsets:
                piece = slice(piece.start + offsets[axis], piece.start + offsets[axis] + 1)
            if piece.start >= self.dims[axis]:
                return None
            index.append(piece)
        index[-1] = slice(index[-1].start * self._unit, index[-1].stop * self._unit)
        return self.tensor[tuple(index)]

    def pieces(self, group: Sequence[int], extents: Sequence[int]) -> Iterator[_Piece]:
        """UB has a row for each index of `group`. One copy takes axes that are in GM's order."""
        runs = [[group[0]]]
        for before, axis in itertools.pairwise(group):
            if self.axes.index(axis) < self.axes.index(before):
                runs.append([])
            runs[-1].append(axis)
        kept = max(runs, key=lambda run: math.prod(extents[axis] for axis in run))
        steps = {a: math.prod(extents[b] for b in group[at + 1 :]) for at, a in enumerate(group)}
        looped = [axis for axis in group if axis not in kept]
        for index in itertools.product(*(range(extents[axis]) for axis in looped)):
            offsets = dict(zip(looped, index, strict=True))
            yield offsets, sum(steps[axis] * at for axis, at in offsets.items()), steps[kept[-1]]


class Turn:
    """Axis `i` of the target is axis `order[i]` of the source, and the last axis moves.

    `unit` elements that follow each other move as one; both tensors have them in their last axis.
    Where the target is longer than the source it gets zeros, and where it is shorter it crops.

    A tile is a batch of matrices. Their columns are the source's innermost axes ("across"), and
    their rows are the target's ("down").
    """

    pools: tuple[str, ...] = ("in", "out")
    least_tile_bytes = 0

    def __init__(self, source: Tensor, target: Tensor, order: Sequence[int], unit: int = 1) -> None:
        if bits_of(source.dtype) == 64:
            source, target, unit = source.view("INT32"), target.view("INT32"), 2 * unit
        self._source = _Side(source, range(len(order)), unit)
        self._target = _Side(target, order, unit)
        self.size_bytes = bytes_of(target)
        sizes = [(self._source.dims[a], self._target.dims[a]) for a in range(len(order))]
        self._dims = [max(pair) for pair in sizes]
        self._uneven = {axis for axis, (read, written) in enumerate(sizes) if read != written}
        if shape_of(source)[-1] % unit:
            self._uneven.add(len(order) - 1)
        if shape_of(target)[-1] % unit:
            self._uneven.add(order[-1])
        self._pads = bytes_of(source) < self.size_bytes
        self._unit, self._block = unit, block_of(source)
        self._cell = 1 if unit == 1 else round_up(unit, self._block)  # a unit's room in UB
        self._across_grain, self._down_grain = (self._block,) * 2 if unit == 1 else (1, _LANES)
        if unit > 1:
            self.pools = ("in", "spare")
        self._needs_whole_blocks = not Target.has("unaligned_copy")
        ragged = [
            width
            for width in (shape_of(source)[-1], shape_of(target)[-1])
            if unit == 1 and width % self._block
        ]
        self._has_slow_rows = self._needs_whole_blocks and any(
            width < 2 * self._block for width in ragged
        )
        self._lines_rows_up = bool(ragged) and not (
            self._needs_whole_blocks or Target.has("compact_copy")
        )
        self._across: list[int] = []
        self._down: list[int] = []
        self._batch: list[int] = []
        self._pieces: dict[tuple[int, ...], tuple[list[_Piece], list[_Piece]]] = {}

    def _grow(
        self, axes: Sequence[int], room: int, grain: int, taken: Collection[int]
    ) -> dict[int, int]:
        """Extents of the innermost of `axes`, outermost first."""
        room = max(room // grain, 1) * grain
        if self._unit == 1 and room // grain % 2 == 0 and room < self._dims[axes[-1]]:
            room -= grain  # an odd number of blocks in a row avoids bank conflicts
        extents: dict[int, int] = {}
        for axis in reversed(axes):
            if axis in taken or (extents and room < 2):
                break
            extents = {axis: min(self._dims[axis], room), **extents}
            room //= extents[axis]
            is_ragged = self._needs_whole_blocks and self._dims[axis] * self._unit % self._block
            if extents[axis] < self._dims[axis] or axis in self._uneven or is_ragged:
                break
        return extents

    def tasks(self, tile_bytes: int, cores: int) -> list[list[Box]]:
        source, target = self._source.axes, self._target.axes
        across_grain, down_grain = self._across_grain, self._down_grain
        room = tile_bytes // block_bytes() * self._block // self._cell

        def padded(group: dict[int, int], grain: int) -> int:
            return round_up(math.prod(group.values()), grain)

        side = min(math.isqrt(room), room // down_grain)
        across = self._grow(source, side, across_grain, {target[-1]})
        down = self._grow(target, room // padded(across, across_grain), down_grain, across)
        across = self._grow(source, room // padded(down, down_grain), across_grain, down)
        room //= padded(across, across_grain) * padded(down, down_grain)
        matrix = {**across, **down}
        outside = [
            axis
            for axis in source[: min(matrix)]
            if target.index(axis) < min(map(target.index, matrix))
        ]
        batch = {axis: min(self._dims[axis], room) for axis in outside[-1:]}
        self._across, self._down, self._batch = list(across), list(down), list(batch)
        self._pieces.clear()

        grains = dict.fromkeys(batch, 1)
        groups = [(across, across_grain), (down, down_grain)]
        for group, grain in sorted(groups, key=lambda each: -math.prod(each[0].values())):
            grains[next(iter(group))] = grain if len(group) == 1 else 1
        whole_blocks = {}
        if self._needs_whole_blocks and self._unit == 1:
            whole_blocks = dict.fromkeys({source[-1], target[-1]} - self._uneven, self._block)
        extents = [{**matrix, **batch}.get(axis, 1) for axis in source]
        return boxes(self._dims, extents, cores, grains, whole_blocks)

    def record(self, tile: Box, workspace: Workspace) -> None:
        extents, dtype, cell = tuple(extents_of(tile)), self._source.tensor.dtype, self._cell
        if extents not in self._pieces:
            self._pieces[extents] = (
                list(self._source.pieces(self._down, extents)),
                list(self._target.pieces(self._across, extents)),
            )
        loads, stores = self._pieces[extents]
        batch = extents[self._batch[0]] if self._batch else 1
        across = round_up(math.prod([extents[a] for a in self._across]), self._across_grain)
        down = round_up(math.prod([extents[a] for a in self._down]), self._down_grain)
        loaded = workspace.take("in", dtype, batch, down, across * cell)
        is_at_edge = any(tile[axis].stop >= self._source.dims[axis] for axis in self._uneven)
        if self._pads and is_at_edge:
            zeroed(loaded)
        if self._has_slow_rows:
            workspace.spend_slow_steps(batch * max(across, down))
        for offsets, first, step in loads:
            if (part := self._source.part(tile, offsets)) is not None:
                rows = self._rows(loaded, part, len(self._across), batch, first, step)
                self._add_library_costs(part, rows, workspace)
                workspace.copy(rows, part, reads_padding=True)
        if cell == 1:
            result = swapped(loaded, workspace.take("out", dtype, batch, across, down))
        else:  # the first transpose also turns each unit, and the second turns it back
            result = loaded.reshape([batch, across, down * cell])
            words = cell * _LANES // self._block
            spare = workspace.take("spare", "INT16", batch, across * words, down)
            swapped(loaded.view("INT16"), spare)
            units = result.view("INT16").reshape([batch * across, down, words])
            swapped(spare.reshape([batch * across, words, down]), units)
        for offsets, first, step in stores:
            if (part := self._target.part(tile, offsets)) is not None:
                rows = self._rows(result, part, len(self._down), batch, first, step)
                self._add_library_costs(part, rows, workspace)
                workspace.copy(part, rows)

    def _add_library_costs(self, in_gm: Tensor, rows: Tensor, workspace: Workspace) -> None:
        """It spends scalar work on rows that lie apart in GM, off the grid of blocks."""
        workspace.count_short_runs(in_gm)
        if self._lines_rows_up and workspace.stands_for_library and not is_dense(in_gm):
            pitches = zip(shape_of(in_gm)[:-1], in_gm.strides, strict=False)
            if any(dim > 1 and pitch % self._block for dim, pitch in pitches):
                count = math.prod(shape_of(rows)[:-1])
                scalar(count * scalar_cycles("transposed_ragged_row"))

    def _rows(
        self, tile: Tensor, part: Tensor, axes: int, batch: int, first: int, step: int
    ) -> Tensor:
        """Where `part` lies in the tile. Its last `axes` axes make a row."""
        shape = shape_of(part)
        width = math.prod(shape[-axes:])
        rows = slice(first, first + (math.prod(shape[:-axes]) // batch - 1) * step + 1, step)
        if self._cell == self._unit:
            return tile[:, rows, :width]
        cells = tile.reshape([*shape_of(tile)[:2], shape_of(tile)[2] // self._cell, self._cell])
        return cells[:, rows, : width // self._unit, : self._unit]


def merged_axes(shape: Sequence[int], order: Sequence[int]) -> tuple[list[int], list[int]]:
    """The same permutation without axes of 1, and with neighbours that stay together as one."""
    kept = [axis for axis, dim in enumerate(shape) if dim != 1]
    runs: list[list[int]] = []
    for place in (kept.index(axis) for axis in order if axis in kept):
        if runs and runs[-1][-1] + 1 == place:
            runs[-1].append(place)
        else:
            runs.append([place])
    in_source = sorted(runs)
    dims = [math.prod(shape[kept[place]] for place in run) for run in in_source]
    return dims or [1], [in_source.index(run) for run in runs] or [0]


def permutation(x: Tensor, out: Tensor, shape: Sequence[int], order: Sequence[int]) -> Move:
    """Of the dense `x`, seen as `shape`, into the dense `out`."""
    dims, order = merged_axes(shape, order)
    turned, unit = [dims[axis] for axis in order], 1
    if order[-1] == len(dims) - 1:
        if len(dims) == 1 or dims[-1] * bits_of(x.dtype) // 8 >= _LONG_ROW_BYTES:
            return Copy(x.reshape(dims), out.reshape(turned), order)
        unit, order = dims[-1], order[:-1]
        dims, turned = ([*each[:-2], each[-2] * unit] for each in (dims, turned))
    return Turn(x.reshape(dims), out.reshape(turned), order, unit)
