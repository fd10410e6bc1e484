"""The place of the largest or least value along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilecast import Tensor, vadd, vadds, vcmpv, vconv, vector_dup, vmax, vmuls, vsel

from ._checks import refuse
from ._common import repeat_bytes, shape_of
from ._library import scalar_cycles
from ._plan import Plan, kernel
from ._reduce import check_reduced
from ._row_tiling import Rows, RowTiling, largest_tiling
from ._row_walk import RowWalk, in_place, like, walks
from ._rows import padded_tile, padded_width
from ._tile_reductions import FP32_BYTES, MAX, MIN, SUM, has_reductions, reduce_rows

_MOST_PLACES = 1 << 24  # that FP32 counts exactly


def _counting(tile: Tensor) -> Tensor:
    """0, 1, 2 and so on along the rows. It broadcasts to the tile."""
    _, length, *side_by_side = shape_of(tile)
    places = padded_tile([1, length, *side_by_side], "FP32", tile.format)
    done = 1 if side_by_side else min(padded_width(1, "FP32"), length)
    if side_by_side:
        vector_dup(0.0, places[:, :1], [1, 1, *side_by_side])()
    else:
        for place in range(done):
            places.set_value(place, float(place))
    while done < length:
        count = min(done, length - done)
        vadds(places[:, :count], float(done), places[:, done : done + count])()
        done += count
    return places


def _by_pairs(walk: RowWalk, x: Tensor, extreme: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """The best values and their places, from an instruction that gives both."""
    _, of_row, combine = extreme
    rows, wide = walk.tile_rows, [walk.tile_rows, repeat_bytes() // FP32_BYTES]
    for part in walk.parts:
        tile = walk.load(x, part)
        pairs, first = (padded_tile([rows, 2], "FP32", tile.format) for _ in range(2))
        of_row(tile, pairs, part.stop - part.start, with_index=True)()
        vconv(pairs.view("INT32"), first, "FP32")()
        in_place(vmuls, first[:, :1], 0.0)  # no slice may start at the place, so a sum takes it
        peak, first = pairs[:, :1], reduce_rows(first, SUM)
        if part.start == 0:  # a comparison takes whole repeats
            zeros = _zeros(wide if walk.is_split else [rows, padded_width(1, "FP32")])
            best, place = (vadd(zeros, each, Tensor("UB"))()[0] for each in (peak, first))
        else:
            (stays,) = vcmpv(best, peak, Tensor("UB"), mode="ge" if combine is vmax else "le")()
            in_place(vadds, first, float(part.start))
            vsel(place, first, place, mask=stays)()
            in_place(combine, best, peak)
    return reduce_rows(best, MAX), reduce_rows(place, MAX)


def _zeros(shape: list[int]) -> Tensor:
    return vector_dup(0.0, Tensor("UB", "FP32"), shape)()[0]


def _by_comparing(walk: RowWalk, x: Tensor, extreme: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """The same in two passes. The second puts all but the best values past every place."""
    tiles = walk.read(x)
    best = walk.reduce(tiles, extreme)

    def marks(part: slice) -> Tensor:
        if part.stop - part.start == 1 < walk.rows.width:  # too short to compare by rows
            part = slice(max(part.start - 1, 0), max(part.stop, 2))
        tile = tiles(part)
        if walk.rows.width == 1:
            return vector_dup(0.0, like(tile), list(shape_of(tile)))()[0]
        places = in_place(vadds, _counting(tile), float(part.start))
        (differs,) = vcmpv(tile, best, like(tile), mode="ne")()
        return in_place(vadd, in_place(vmuls, differs, float(_MOST_PLACES)), places)

    return best, walk.reduce(marks, MIN)


def _plan(
    op_type: str,
    extreme: Sequence[Any],
    x: Tensor,
    out: Tensor,
    values: Tensor | None,
    tiling: RowTiling | None,
    axis: int,
) -> Plan[RowTiling]:
    outs = {"out": out} if values is None else {"out": out, "values": values}
    check_reduced(op_type, x, axis, **outs)
    rows = Rows.along(op_type, x, axis)
    if out.dtype not in ("INT32", "INT64"):
        refuse(f"{op_type}: out is {out.dtype} but must be INT32 or INT64")
    if rows.width > _MOST_PLACES:
        refuse(f"{op_type}: the axis has {rows.width} elements, over the limit of {_MOST_PLACES}")

    has_pairs = rows.inner == 1 and has_reductions()

    def step(walk: RowWalk, x: Tensor, *outs: Tensor) -> None:
        best, place = (_by_pairs if has_pairs else _by_comparing)(walk, x, extreme)
        for target, result in zip(outs, (place, best), strict=False):
            walk.write_row_values(target, result)

    def record(chosen: RowTiling) -> None:
        for walk in walks(rows, chosen, scalar_cycles("reduction_setup")):
            walk.condense(step, x, *outs.values())

    def default() -> RowTiling:
        return largest_tiling(rows, [x], 0.25 if has_pairs else 2.25, buffers=2)

    return Plan(op_type, [x], list(outs.values()), RowTiling, tiling, default, record, rows)


@kernel
def arg_max(
    x: Tensor,
    out: Tensor,
    tiling: RowTiling | None = None,
    *,
    axis: int = -1,
    values: Tensor | None = None,
) -> Plan[RowTiling]:
    """out = the first index of the largest value along an axis

    Args:
        x: The input.
        out: The indices, as INT32 or INT64.
        tiling: A `RowTiling`, or None for the default.
        axis: The axis, of at most 2 ** 24 elements.
        values: An optional output for the values at those indices.
    """
    return _plan("ArgMaxWithValue", MAX, x, out, values, tiling, axis)


@kernel
def arg_min(
    x: Tensor,
    out: Tensor,
    tiling: RowTiling | None = None,
    *,
    axis: int = -1,
    values: Tensor | None = None,
) -> Plan[RowTiling]:
    """out = the first index of the smallest value along an axis

    Args:
        x: The input.
        out: The indices, as INT32 or INT64.
        tiling: A `RowTiling`, or None for the default.
        axis: The axis, of at most 2 ** 24 elements.
        values: An optional output for the values at those indices.
    """
    return _plan("ArgMinWithValue", MIN, x, out, values, tiling, axis)
