"""Moves in which the last axis stays last."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tilecast import Tensor, vadd, vconv, vector_dup, vor
from tilecast.ops import Target

from ._common import bits_of, block_bytes, round_up, shape_of
from ._moves import WORDS, Box, Workspace, block_of, boxes, bytes_of, columns, swapped

_LINE_BYTES = 512  # a row is cut at multiples of this, so that each piece starts a line of L2
SECTOR_BYTES = 128  # rows that lie so far apart gain nothing from being read together


def extents_of(box: Box) -> list[int]:
    return [piece.stop - piece.start for piece in box]


def zeroed(tile: Tensor) -> Tensor:
    words = tile.view("FP16")
    vector_dup(0, words, list(shape_of(words)))()
    return tile


class Copy:
    """Between slices of one shape. Axis `i` of the target is axis `order[i]` of the source."""

    pools: tuple[str, ...] = ("in",)
    least_tile_bytes = 0

    def __init__(self, source: Tensor, target: Tensor, order: Sequence[int] | None = None) -> None:
        self.source, self.target = source, target
        self.dims = shape_of(target)
        self.size_bytes = bytes_of(target)
        self.block = block_of(target)
        self._order = order or range(len(self.dims))
        self._places = [self._order.index(axis) for axis in range(len(self.dims))]
        # An element with a gap after it takes a block in UB.
        self._is_spread = self.dims[-1] > 1 and (source.strides[-1], target.strides[-1]) != (1, 1)

    def room(self, tile_bytes: int) -> int:
        """The elements that a tile may have, with its rows' padding."""
        return tile_bytes // block_bytes() * (1 if self._is_spread else self.block)

    def tasks(self, tile_bytes: int, cores: int) -> list[list[Box]]:
        *outer, width = self.dims
        room = self.room(tile_bytes)
        block = 1 if self._is_spread else self.block
        line = _LINE_BYTES // block_bytes() * block
        pitch = min(round_up(width, block), room // line * line or room // block * block)
        extents, grains = [*[1] * len(outer), pitch], {len(outer): line}
        room //= pitch
        inside = self._order[-1]
        for axis in reversed(range(len(outer))):
            if self._order[axis] < inside and outer[axis] > 1:  # a copy keeps the axes' order
                inside = self._order[axis]
                extents[axis] = min(outer[axis], room)
                room //= extents[axis]
                grains = {axis: 1, **grains}
        whole_blocks = {} if Target.has("unaligned_copy") else {len(outer): block}
        return boxes(self.dims, extents, cores, grains, whole_blocks)

    def record(self, tile: Box, workspace: Workspace) -> None:
        source, target = self.source[tuple(tile[at] for at in self._places)], self.target[tile]
        extents = extents_of(tile)
        width = 1 if self._is_spread else extents[-1]
        pitch = round_up(width, self.block)
        rows = workspace.take("in", target.dtype, math.prod(extents) // width, pitch)
        if pitch != width:
            rows = rows[:, :width]
        workspace.count_short_runs(source, target, least_fair_pitch_bytes=SECTOR_BYTES)
        workspace.copy(rows, source)
        workspace.copy(target, rows)


class Padded(Copy):
    """The source goes to index `starts` of the target, with zeros around it. Rows start at 0."""

    def __init__(self, source: Tensor | None, target: Tensor, starts: Sequence[int] = ()) -> None:
        super().__init__(target, target)
        self._inside, self._starts = source, starts

    def record(self, tile: Box, workspace: Workspace) -> None:
        *outer, width = extents_of(tile)
        pitch = round_up(width, self.block)
        rows = zeroed(workspace.take("in", self.target.dtype, *outer, pitch))
        if self._inside is not None:
            in_gm, in_ub = [], []
            for piece, start, dim in zip(tile, self._starts, shape_of(self._inside), strict=True):
                low, high = max(piece.start, start), min(piece.stop, start + dim)
                in_gm.append(slice(low - start, high - start))
                in_ub.append(slice(low - piece.start, high - piece.start))
            if min(extents_of(tuple(in_gm))) > 0:
                workspace.copy(rows[tuple(in_ub)], self._inside[tuple(in_gm)], reads_padding=True)
        workspace.copy(self.target[tile], columns(rows, slice(width)))


class Broadcast(Copy):
    """The source's axes of length 1 are repeated in UB. Elements have at most 32 bits."""

    pools: tuple[str, ...] = ("in", "out", "spare")

    def __init__(self, source: Tensor, target: Tensor) -> None:
        word = WORDS[bits_of(source.dtype)]
        super().__init__(source.view(word), target.view(word))
        self._repeats_elements = shape_of(source)[-1] < self.dims[-1]
        self._goes_through_fp16 = self._repeats_elements and word == "INT8"

    def room(self, tile_bytes: int) -> int:
        return super().room(tile_bytes) // (2 if self._goes_through_fp16 else 1)

    def record(self, tile: Box, workspace: Workspace) -> None:
        dims = shape_of(self.source)
        part = tuple(cut if dim > 1 else slice(0, 1) for cut, dim in zip(tile, dims, strict=True))
        *outer, width = extents_of(tile)
        key = part, outer, width
        if workspace.held is None or workspace.held[0] != key:
            shape = [*outer, round_up(width, self.block)]
            rows = columns(self._repeated(self.source[part], shape, workspace), slice(width))
            workspace.held = key, rows
        workspace.copy(self.target[tile], workspace.held[1])

    def _repeated(self, source: Tensor, shape: list[int], workspace: Workspace) -> Tensor:
        *outer, width = shape_of(source)
        dtype, count = source.dtype, math.prod(outer)
        if self._repeats_elements:
            loaded = workspace.take("in", dtype, round_up(count, self.block))
            workspace.copy(
                loaded[:count], source.reshape([count]), reads_padding=self._goes_through_fp16
            )
            if self._goes_through_fp16:
                halves = workspace.take("out", "FP16", *shape_of(loaded))
                loaded = vconv(loaded, halves, "FP16")()[0]
            loaded = loaded[:count].reshape([*outer, 1])
        else:
            loaded = workspace.take("in", dtype, *outer, shape[-1])
            workspace.copy(columns(loaded, slice(width)), source, reads_padding=True)
        if self._goes_through_fp16:
            halves = zeroed(workspace.take("spare", "FP16", *shape))
            vadd(halves, loaded, halves)()
            return vconv(halves, workspace.take("out", dtype, *shape), dtype)()[0]
        result = zeroed(workspace.take("out", dtype, *shape))
        if dtype == "INT32":
            vadd(result, loaded, result)()
        else:
            words = result.view("INT16")
            vor(words, loaded if dtype == "INT16" else loaded.view("INT16"), words)()
        return result


class Pick(Copy):
    """Takes each `step`-th element of the source's rows from `first` on. Rows are loaded whole.

    A transpose makes each word a block, which can be skipped.
    """

    pools: tuple[str, ...] = ("in", "out", "spare")

    def __init__(self, source: Tensor, target: Tensor, first: int, step: int) -> None:
        super().__init__(source, target)
        self._first, self._step = first, step
        self._words = max(bits_of(source.dtype) // 32, 1)  # in an element
        self._lanes = self.block * self._words
        self.least_tile_bytes = self._lanes * step * block_bytes()

    def room(self, tile_bytes: int) -> int:
        return tile_bytes // self.least_tile_bytes * self._lanes * self.block

    def record(self, tile: Box, workspace: Workspace) -> None:
        step, lanes, words, dtype = self._step, self._lanes, self._words, self.target.dtype
        *outer, width = extents_of(tile)
        rows, pitch = math.prod(outer), round_up(width, self.block)
        count = round_up(rows * pitch, lanes * self.block)
        source = self.source[(*tile[:-1], slice(tile[-1].start * step, tile[-1].stop * step))]
        loaded = workspace.take("in", dtype, count * step)
        spans = loaded[: rows * pitch * step].reshape([rows, pitch * step])
        workspace.copy(spans[:, : shape_of(source)[-1]], source)
        word, lane = WORDS[bits_of(dtype) // words], count // lanes
        blocks = workspace.take("spare", word, lane * words * step, lanes)
        swapped(loaded.view(word).reshape([lanes, lane * words * step]), blocks)
        if words == 1:
            kept = blocks[self._first :: step]
        else:
            kept = loaded.view(word)[: count * words].reshape([lane, words * lanes])
            kept.load(blocks.reshape([lane * step, words * lanes])[self._first :: step])
            kept = kept.reshape([lane * words, lanes])
        picked = swapped(kept, workspace.take("out", word, lanes, lane * words))
        picked = picked.view(dtype).reshape([count])[: rows * pitch].reshape([rows, pitch])
        workspace.copy(self.target[tile], picked[:, :width])


class Shuffle:
    """Joins the columns of narrow matrices and deals them out again, so that GM sees no short row.

    Each target comes with the slice of all the sources' columns that it takes.
    """

    pools: tuple[str, ...] = ("in", "out", "spare")

    def __init__(self, sources: Sequence[Tensor], targets: Sequence[tuple[Tensor, slice]]) -> None:
        if bits_of(sources[0].dtype) == 64:  # only with steps of 1
            sources = [each.view("INT32") for each in sources]
            targets = [(each.view("INT32"), slice(2 * part.start, None)) for each, part in targets]
        self._sources, self._targets = sources, targets
        self._block = block_of(sources[0])
        self.size_bytes = sum(map(bytes_of, sources))
        # Each transpose goes on to the end of a block.
        self._height = sum(shape_of(each)[1] for each in sources) + self._block * _widest_step(
            targets
        )
        self.least_tile_bytes = self._height * block_bytes()

    def tasks(self, tile_bytes: int, cores: int) -> list[list[Box]]:
        rows = tile_bytes // self.least_tile_bytes * self._block
        return boxes(shape_of(self._sources[0])[:1], [rows], cores, {0: self._block}, {})

    def record(self, tile: Box, workspace: Workspace) -> None:
        (count,), block, dtype = extents_of(tile), self._block, self._sources[0].dtype
        rows = round_up(count, block)
        joined = workspace.take("spare", dtype, self._height, rows)
        start = 0
        for source in self._sources:
            width = shape_of(source)[1]
            loaded = workspace.take("in", dtype, rows, pitch := round_up(width, block))
            workspace.copy(loaded[:count, :width], source[tile])
            swapped(loaded, joined[start : start + pitch])
            start += width
        for target, part in self._targets:
            width = shape_of(target)[1]
            pitch = round_up(width, block)
            taken = joined[part.start :: part.step][:pitch]
            result = swapped(taken, workspace.take("out", dtype, rows, pitch))
            workspace.copy(target[tile], result[:count, :width])


def _widest_step(targets: Sequence[tuple[Tensor, slice]]) -> int:
    return max(part.step or 1 for _, part in targets)
