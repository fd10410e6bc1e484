"""Kernels that read or write rows by index. Only the rows that they touch cost time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tilecast import Tensor, scalar
from tilecast.ops import Target

from ._checks import check_shape, check_tensors, refuse
from ._common import block_bytes, round_up, shape_of
from ._layout import as_axis, check_dense
from ._library import rule, scalar_cycles
from ._moves import Box, CopyTiling, Workspace, block_of, boxes, bytes_of, check_movable, plan_moves
from ._plan import Plan, kernel
from ._row_moves import extents_of

_ROW_CYCLES = 24  # assumed: to read an index from UB, and issue the row's copy
_LINE_BLOCKS = 16
_SKIPPED = -1


class _Indexed:
    """Between `table` [outer, rows, width] and `listed` [outer, indices, width]."""

    pools: tuple[str, ...] = ("in", "spare")
    least_tile_bytes = 0

    def __init__(
        self, table: Tensor, listed: Tensor, indices: Tensor, rows: list[int] | None, reads: bool
    ) -> None:
        self._table, self._listed, self._rows, self._reads = table, listed, rows, reads
        self._dims, self._block = shape_of(listed), block_of(listed)
        self._indices = indices.reshape([self._dims[1]])
        self._wait_cycles_a_row = 0
        # A short row costs as much as one of 8 blocks.
        self.size_bytes = max(bytes_of(listed), math.prod(self._dims[:2]) * 8 * block_bytes())

    def tasks(self, tile_bytes: int, cores: int) -> list[list[Box]]:
        outer, count, width = self._dims
        room, line = tile_bytes // block_bytes() * self._block, _LINE_BLOCKS * self._block
        pitch = min(round_up(width, self._block), room // line * line)
        rows = min(count, room // pitch)
        extents = [min(outer, room // pitch // rows), rows, pitch]
        if self._reads or width < line:  # long rows that are written mostly follow each other
            new_pages = min(bytes_of(self._table) / rule("page_bytes") * cores / (outer * count), 1)
            self._wait_cycles_a_row = round(
                scalar_cycles("new_page") * new_pages * pitch / max(width, pitch)
            )
        whole_blocks = {} if Target.has("unaligned_copy") else {2: self._block}
        return boxes(self._dims, extents, cores, {0: 1, 1: 1, 2: 8 * line}, whole_blocks)

    def _runs(self, places: slice) -> Iterator[tuple[int, int, slice]]:
        """Each as its first place, its length and its rows of the table."""
        if self._rows is not None:
            for place, row in enumerate(self._rows[places]):
                if row != _SKIPPED:
                    yield place, 1, slice(row, row + 1)
            return
        # Rows that are spread evenly over the table; one strided copy stands for their copies.
        size = shape_of(self._table)[1]
        step, place = max(size // self._dims[1], 1), places.start
        while place < places.stop:
            row = place * step % size
            length = min(places.stop - place, (size - row - 1) // step + 1)
            yield place - places.start, length, slice(row, row + (length - 1) * step + 1, step)
            place += length

    def record(self, tile: Box, workspace: Workspace) -> None:
        outer, count, width = extents_of(tile)
        indices = self._indices[tile[1]]
        in_ub = workspace.take("spare", indices.dtype, round_up(count, block_of(indices)))
        in_ub[:count].load(indices)  # one short load, so no slow step of the workspace
        pitch = round_up(width, self._block)
        rows = workspace.take("in", self._table.dtype, outer, count, pitch)[:, :, :width]
        if not self._reads:
            workspace.copy(rows, self._listed[tile])
        in_ub.get_value(0)
        row_cycles = _ROW_CYCLES + self._wait_cycles_a_row * outer
        for place, length, in_table in self._runs(tile[1]):
            scalar(row_cycles * length)
            here, there = rows[:, place : place + length], self._table[tile[0], in_table, tile[2]]
            workspace.copy(*((here, there) if self._reads else (there, here)))
        if self._reads:
            workspace.copy(self._listed[tile], rows)


def _index_values(kernel: str, indices: Tensor, least: int, size: int) -> list[int] | None:
    """None if the tensor has no values."""
    check_tensors(kernel, indices=indices)
    check_dense(kernel, indices=indices)
    if indices.dtype not in ("INT32", "INT64"):
        refuse(f"{kernel}: indices is {indices.dtype} but must be INT32 or INT64")
    if size == 0 and 0 not in shape_of(indices):
        refuse(f"{kernel}: there are indices, but the axis that they count along is empty")
    if not Target.has_values(indices):
        return None
    values: list[int] = indices.numpy().ravel().tolist()
    for value in values:
        if not least <= value < size:
            refuse(f"{kernel}: an index is {value} but must be from {least} to {size - 1}")
    return values


@kernel
def gather(
    x: Tensor, indices: Tensor, out: Tensor, axis: int = 0, tiling: CopyTiling | None = None
) -> Plan[CopyTiling]:
    """out = numpy.take(x, indices, axis)

    Args:
        x: The input.
        indices: Integers from `Tensor.from_numpy`. Indices without values are assumed to be spread
            evenly.
        out: The output.
        axis: The axis that the indices select along.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("gather", x=x, out=out)
    check_dense("gather", x=x, out=out)
    shape = shape_of(x)
    axis = as_axis(axis, "gather: axis", len(shape))
    before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
    values = _index_values("gather", indices, -size, size)
    check_shape("gather", "out", out, [*before, *shape_of(indices), *after])
    rows = None if values is None else [value % size for value in values]
    outer, count, width = map(math.prod, (before, shape_of(indices), after))

    def moves() -> list[_Indexed]:
        table, listed = x.reshape([outer, size, width]), out.reshape([outer, count, width])
        return [_Indexed(table, listed, indices, rows, reads=True)]

    return plan_moves("GatherV2", [x, indices], [out], tiling, moves, "indexed_setup")


def _as_list(tensors: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return list(tensors) if isinstance(tensors, Sequence) else [tensors]


@kernel
def scatter(
    updates: Tensor | Sequence[Tensor],
    indices: Tensor,
    out: Tensor | Sequence[Tensor],
    tiling: CopyTiling | None = None,
) -> Plan[CopyTiling]:
    """out[indices] = updates, in place

    Args:
        updates: The rows to write, or a list of such tensors.
        indices: Integers from `Tensor.from_numpy`. -1 skips a row. Of equal indices, the last one
            is used.
        out: The tensor to update, or a list with one for each of `updates`, such as the caches of
            keys and values.
        tiling: A `CopyTiling`, or None for the default.
    """
    sources, targets = _as_list(updates), _as_list(out)
    if len(sources) != len(targets) or not sources:
        refuse(
            f"scatter: updates has {len(sources)} tensors and out has {len(targets)}, but they "
            "must have the same number, and at least 1"
        )
    for source, target in zip(sources, targets, strict=True):
        check_movable("scatter", updates=source, out=target)
        check_dense("scatter", updates=source, out=target)
    size = min(shape_of(target)[0] for target in targets)
    rows = _index_values("scatter", indices, _SKIPPED, size)
    count = math.prod(shape_of(indices))
    if rows is None and count > size:
        refuse(f"scatter: there are {count} indices with no values, but out has only {size} rows")
    if rows is not None:
        last = {row: place for place, row in enumerate(rows)}
        rows = [row if last[row] == place else _SKIPPED for place, row in enumerate(rows)]
    for source, target in zip(sources, targets, strict=True):
        check_shape("scatter", "updates", source, [*shape_of(indices), *shape_of(target)[1:]])

    def moves() -> Iterator[_Indexed]:
        for source, target in zip(sources, targets, strict=True):
            if 0 not in shape_of(source):
                width = math.prod(shape_of(target)[1:])
                table = target.reshape([1, shape_of(target)[0], width])
                yield _Indexed(table, source.reshape([1, count, width]), indices, rows, reads=False)

    return plan_moves("ScatterUpdate", [*sources, indices], targets, tiling, moves, "indexed_setup")
