"""Softmax, its logarithm and their gradients, along any axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tilecast import Tensor, vadd, vexp, vln, vmul, vmuls, vsub

from ._checks import as_number, check_alike, check_shape, check_tensors, refuse
from ._common import as_rows, broadcast, shape_of
from ._library import scalar_cycles
from ._plan import Plan, kernel
from ._row_tiling import Rows, RowTiling, largest_tiling
from ._row_walk import RowWalk, Tiles, in_fp32, in_place, like, walks
from ._rows import copy_padded, padded_tile
from ._tile_reductions import MAX, SUM

Axis = int | Sequence[int]
_MASKED_SCORE = -10000.0
_MOST_SCALE = 1e30


def _plan(
    op_type: str,
    inputs: Sequence[Tensor],
    out: Tensor,
    tiling: RowTiling | None,
    axis: Axis,
    temporaries: int,
    step: Callable[[RowWalk], None],
) -> Plan[RowTiling]:
    """`step` does one tile of rows."""
    check_shape(op_type, "out", out, shape_of(inputs[0]))
    rows = Rows.along(op_type, inputs[0], axis)

    def record(chosen: RowTiling) -> None:
        for walk in walks(rows, chosen, scalar_cycles("softmax_setup")):
            step(walk)

    def default() -> RowTiling:
        return largest_tiling(rows, [*inputs, out], temporaries)

    return Plan(op_type, inputs, [out], RowTiling, tiling, default, record, rows)


def _less_peak(walk: RowWalk, tiles: Tiles) -> Tiles:
    peak = walk.reduce(tiles, MAX)
    return walk.once(lambda part: in_place(vsub, tiles(part), peak))


def _write_softmax(walk: RowWalk, tiles: Tiles, out: Tensor) -> None:
    shifted = _less_peak(walk, tiles)
    weights = walk.once(lambda part: in_place(vexp, shifted(part)))
    total = walk.reduce(weights, SUM)
    for part in walk.parts:
        walk.write_quotient(out, part, weights(part), total)


def _exp(tile: Tensor) -> Tensor:
    return vexp(tile, like(tile))()[0]


@kernel
def softmax(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = exp(x) / sum(exp(x))

    Args:
        x: The input.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several neighbouring axes.
    """
    check_tensors("Softmax", x=x, out=out)
    check_shape("Softmax", "out", out, shape_of(x))
    return _plan(
        "SoftmaxV2", [x], out, tiling, axis, 0, lambda walk: _write_softmax(walk, walk.read(x), out)
    )


@kernel
def log_softmax(
    x: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = x - ln(sum(exp(x)))

    Args:
        x: The input.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several neighbouring axes.
    """

    def step(walk: RowWalk) -> None:
        shifted = _less_peak(walk, walk.read(x))
        total = in_place(vln, walk.reduce(lambda part: _exp(shifted(part)), SUM))
        for part in walk.parts:
            walk.write(out, part, vsub, shifted(part), total)

    check_tensors("LogSoftmaxV2", x=x, out=out)
    return _plan("LogSoftmaxV2", [x], out, tiling, axis, 1, step)


@kernel
def softmax_grad(
    grad: Tensor, y: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = (grad - sum(grad * y)) * y

    Args:
        grad: The gradient of the forward result.
        y: The result of `softmax`.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several neighbouring axes.
    """

    def step(walk: RowWalk) -> None:
        grads, ys = walk.read(grad), walk.read(y)

        def products(part: slice) -> Tensor:
            tile = grads(part)
            return vmul(tile, ys(part), like(tile))()[0]

        total = walk.reduce(products, SUM)
        for part in walk.parts:
            walk.write(out, part, vmul, in_place(vsub, grads(part), total), ys(part))

    check_alike("SoftmaxGrad", grad=grad, y=y, out=out)
    return _plan("SoftmaxGrad", [grad, y], out, tiling, axis, 1 + (y.dtype != "FP32"), step)


@kernel
def log_softmax_grad(
    grad: Tensor, y: Tensor, out: Tensor, tiling: RowTiling | None = None, *, axis: Axis = -1
) -> Plan[RowTiling]:
    """out = grad - exp(y) * sum(grad)

    Args:
        grad: The gradient of the forward result.
        y: The result of `log_softmax`.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        axis: One axis, or several neighbouring axes.
    """

    def step(walk: RowWalk) -> None:
        grads, ys = walk.read(grad), walk.read(y)
        total = walk.reduce(grads, SUM)
        for part in walk.parts:
            shares = in_place(vmul, in_place(vexp, ys(part)), total)
            walk.write(out, part, vsub, grads(part), shares)

    check_alike("LogSoftmaxGrad", grad=grad, y=y, out=out)
    return _plan("LogSoftmaxGrad", [grad, y], out, tiling, axis, int(y.dtype != "FP32"), step)


def _mask_runs(x: Tensor, mask: Tensor, rows: slice) -> list[tuple[slice, slice]]:
    """Runs of a tile's rows, each with its rows of the mask: as many, or one for all."""
    dims = shape_of(x)[-2::-1]
    mask_dims = [*shape_of(mask)[-2::-1], *[1] * len(dims)][: len(dims)]
    period = 1  # rows over which the mask either always moves on, or never
    moves = next((own > 1 for dim, own in zip(dims, mask_dims, strict=True) if dim > 1), True)
    for dim, own in zip(dims, mask_dims, strict=True):
        if dim > 1 and (own > 1) != moves:
            break
        period *= dim
    runs, row = [], rows.start
    while row < rows.stop:
        count = min(rows.stop - row, period - row % period)
        first, stride, rest = 0, 1, row
        for dim, own in zip(dims, mask_dims, strict=True):
            first, stride, rest = first + rest % own * stride, stride * own, rest // dim
        start = row - rows.start
        runs.append((slice(start, start + count), slice(first, first + (count if moves else 1))))
        row += count
    return runs


@kernel
def scaled_masked_softmax(
    x: Tensor, mask: Tensor, out: Tensor, tiling: RowTiling | None = None, *, scale: float = 1.0
) -> Plan[RowTiling]:
    """out = softmax(x * scale - 10000 * mask), along the last axis

    Args:
        x: The input.
        mask: 0 or 1 for each element. It broadcasts over rows.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        scale: A number.
    """
    op_type = "ScaledMaskedSoftmax"
    scale = as_number(scale, "scale", -_MOST_SCALE, _MOST_SCALE)
    check_tensors(op_type, x=x, mask=mask, out=out)
    shape, mask_shape = list(shape_of(x)), list(shape_of(mask))
    if broadcast(shape, mask_shape) != shape or mask_shape[-1] != shape[-1]:
        refuse(f"{op_type}: mask is {mask_shape} but must broadcast over the rows of {shape}")
    if mask.dtype == "BOOL":
        refuse(f"{op_type}: mask is BOOL but must hold numbers, such as INT8")

    def step(walk: RowWalk) -> None:
        def scores(part: slice) -> Tensor:
            tile = in_place(vmuls, walk.load(x, part), scale)
            for rows, mask_rows in _mask_runs(x, mask, walk.outer):
                source = as_rows(mask)[mask_rows, part]
                hidden = padded_tile(shape_of(source), source.dtype, source.format)
                copy_padded(hidden, source)
                in_place(vadd, tile[rows], in_place(vmuls, in_fp32(hidden), _MASKED_SCORE))
            return tile

        _write_softmax(walk, walk.once(scores), out)

    return _plan(op_type, [x, mask], out, tiling, -1, 1, step)
