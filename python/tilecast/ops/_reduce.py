"""Reductions along any axes, in FP32."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilecast import Chip, Tensor, sync_all, vabs, vmul, vmuls, vsqrt

from ._checks import check_shape, check_tensors, refuse
from ._common import ceil_div, cores_to_use, cut, set_up, shape_of
from ._library import scalar_cycles
from ._plan import Plan, kernel
from ._row_tiling import Rows, RowTiling, as_axes, largest_tiling
from ._row_walk import RowWalk, in_place, shares_of
from ._tile_reductions import MAX, MIN, SUM

Axis = int | Sequence[int]
_BUFFERS = 2
_PARTIAL_RESULTS = 0.25  # of a tile


def _unchanged(tile: Tensor) -> Tensor:
    return tile


@dataclass(frozen=True)
class Reduction:
    instructions: Sequence[Any]
    before: Callable[[Tensor], Tensor] = _unchanged  # on each tile
    after: Callable[[Tensor], Tensor] = _unchanged  # on the results


def _default_tiling(rows: Rows, x: Tensor) -> RowTiling:
    return largest_tiling(rows, [x], _PARTIAL_RESULTS, buffers=_BUFFERS, is_one_pass=True)


def _record_stage(
    reduction: Reduction, x: Tensor, out: Tensor, rows: Rows, tiling: RowTiling, setup: int
) -> None:
    """Cores share the rows. Where those are few and split, they share each row too."""
    shares = shares_of(rows, tiling, 2)
    parts = list(cut(rows.width, tiling.columns or rows.width))
    spare = cores_to_use("aiv", tiling.cores) // len(shares)
    pieces = [parts[each] for each in cut(len(parts), ceil_div(len(parts), spare))]
    is_shared = len(pieces) > 1
    target = Tensor("GM", "FP32", [rows.outer, len(pieces), rows.inner], "ND") if is_shared else out
    jobs = list(itertools.product(shares, range(len(pieces))))

    def step(walk: RowWalk, x: Tensor, out: Tensor) -> None:
        walk.write_row_values(out, reduction.after(_reduced(reduction, walk, x)))

    for core in Chip.current().blocks(len(jobs), "aiv"):
        set_up(setup, core, len(jobs))
        share, piece = jobs[core]
        for walk in RowWalk(rows, tiling, pieces[piece], core).through(share):
            if is_shared:
                walk.write_row_values(target, _reduced(reduction, walk, x), piece, len(pieces))
            else:
                walk.condense(step, x, out)
    if is_shared:
        rest = replace(rows, width=len(pieces))
        record_next_stage(replace(reduction, before=_unchanged), target, out, rest, tiling.cores)


def _reduced(reduction: Reduction, walk: RowWalk, x: Tensor) -> Tensor:
    return walk.reduce(
        lambda part: reduction.before(walk.load(x, part)), reduction.instructions, by_blocks=True
    )


def record_next_stage(
    reduction: Reduction, x: Tensor, out: Tensor, rows: Rows, cores: int | None
) -> None:
    """Waits for all cores, and reduces what they have left in x."""
    sync_all()
    _record_stage(reduction, x, out, rows, replace(_default_tiling(rows, x), cores=cores), 0)


def _stages(shape: Sequence[int], axes: Sequence[int]) -> list[Rows]:
    """One for each run of neighbouring axes. The longest goes first, to leave least to the rest."""
    dims = [(axis in axes, dim) for axis, dim in enumerate(shape) if dim != 1]
    runs = [
        (is_reduced, math.prod(dim for _, dim in run))
        for is_reduced, run in itertools.groupby(dims, lambda each: each[0])
    ]
    sizes, stages = [size for _, size in runs], []
    for at in sorted((at for at, run in enumerate(runs) if run[0]), key=lambda at: -sizes[at]):
        stages.append(Rows(math.prod(sizes[:at]), sizes[at], math.prod(sizes[at + 1 :])))
        sizes[at] = 1
    return stages or [Rows(1, 1, math.prod(sizes))]


def check_reduced(op_type: str, x: Tensor, axis: Axis, **outs: Tensor) -> list[int]:
    """Each of `outs` lacks the axes, or has 1 in their place. Returns the axes."""
    check_tensors(op_type, x=x, **outs)
    shape = shape_of(x)
    axes = as_axes(op_type, axis, len(shape))
    for name, out in outs.items():
        if shape_of(out) != tuple(1 if at in axes else dim for at, dim in enumerate(shape)):
            kept = [dim for at, dim in enumerate(shape) if at not in axes]
            check_shape(op_type, name, out, kept or [1])
    for at in axes:
        if shape[at] == 0:
            name = "last dimension" if at == len(shape) - 1 else f"dimension {at}"
            refuse(f"{op_type}: x's {name} is 0 but must be at least 1")
    return axes


def _plan(
    op_type: str, reduction: Reduction, x: Tensor, out: Tensor, tiling: RowTiling | None, axis: Axis
) -> Plan[RowTiling]:
    """The tiling is that of the first stage."""
    axes = check_reduced(op_type, x, axis, out=out)
    stages = _stages(shape_of(x), axes)

    def record(chosen: RowTiling) -> None:
        source = x
        for rows in stages if stages[0].count else ():
            is_last = rows is stages[-1]
            target = out if is_last else Tensor("GM", "FP32", [rows.count], "ND")
            stage = reduction if is_last else replace(reduction, after=_unchanged)
            if source is x:
                _record_stage(stage, x, target, rows, chosen, scalar_cycles("reduction_setup"))
            else:
                stage = replace(stage, before=_unchanged)
                record_next_stage(stage, source, target, rows, chosen.cores)
            source = target

    def default() -> RowTiling:
        return _default_tiling(stages[0], x)

    return Plan(op_type, [x], [out], RowTiling, tiling, default, record, stages[0])


@kernel
def reduce_sum(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = the sum along the axes. The sum of a vector has the shape [1].

    Args:
        x: The input.
        out: The output. It lacks those axes, or has 1 in their place.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several.
    """
    return _plan("ReduceSum", Reduction(SUM), x, out, tiling, axis)


@kernel
def reduce_mean(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = the mean along the axes

    Args:
        x: The input.
        out: The output. It lacks those axes, or has 1 in their place.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several.
    """

    def divided(total: Tensor) -> Tensor:
        return in_place(vmuls, total, math.prod(shape_of(out)) / math.prod(shape_of(x)))

    return _plan("ReduceMean", Reduction(SUM, after=divided), x, out, tiling, axis)


@kernel
def reduce_max(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = the largest value along the axes

    Args:
        x: The input.
        out: The output. It lacks those axes, or has 1 in their place.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several.
    """
    return _plan("ReduceMax", Reduction(MAX), x, out, tiling, axis)


@kernel
def reduce_min(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = the smallest value along the axes

    Args:
        x: The input.
        out: The output. It lacks those axes, or has 1 in their place.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several.
    """
    return _plan("ReduceMin", Reduction(MIN), x, out, tiling, axis)


_NORMS = {
    1: Reduction(SUM, lambda tile: in_place(vabs, tile)),
    2: Reduction(
        SUM, lambda tile: in_place(vmul, tile, tile), lambda total: in_place(vsqrt, total)
    ),
    math.inf: Reduction(MAX, lambda tile: in_place(vabs, tile)),
}


@kernel
def lp_norm(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1, p: float = 2
) -> Plan[RowTiling]:
    """out = sum(abs(x) ** p) ** (1 / p) along the axes

    Args:
        x: The input.
        out: The output. It lacks those axes, or has 1 in their place.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several.
        p: 1, 2 or `math.inf`.
    """
    if isinstance(p, bool) or p not in list(_NORMS):
        refuse(f"LpNormV2: p is {p!r} but must be 1, 2 or math.inf")
    return _plan("LpNormV2", _NORMS[p], x, out, tiling, axis)
