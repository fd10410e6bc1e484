"""Quantisation to INT8 with one scale for each row."""

from __future__ import annotations

from tilecast import Tensor, vabs, vadds, vdiv, vector_dup, vexp, vmax, vmul, vmuls

from ._checks import check_shape, check_tensors, refuse
from ._common import as_rows, shape_of
from ._exp_range import limit_gate
from ._library import scalar_cycles
from ._plan import Plan, kernel
from ._row_tiling import Rows, RowTiling, largest_tiling
from ._row_walk import RowWalk, Tiles, in_place, like, walks
from ._tile_reductions import MAX

_MOST_INT8 = 127
_LEAST_PEAK = 1e-30  # a row of zeros must not divide by zero


def check_vectors(op_type: str, length: int, **vectors: Tensor | None) -> None:
    """Each is left out, or has this length."""
    for name, vector in vectors.items():
        if vector is not None:
            check_tensors(op_type, **{name: vector})
            check_shape(op_type, name, vector, [length])


def check_row_values(op_type: str, x: Tensor, **values: Tensor) -> None:
    """Each has one value for each of x's rows."""
    check_tensors(op_type, **values)
    for name, tensor in values.items():
        check_shape(op_type, name, tensor, shape_of(x)[:-1] or [1])


def check_quantised(op_type: str, out: Tensor, scale: Tensor) -> None:
    check_row_values(op_type, out, scale=scale)
    if (out.dtype, scale.dtype) != ("INT8", "FP32"):
        refuse(
            f"{op_type}: out and scale are {out.dtype} and {scale.dtype} but must be INT8 and FP32"
        )


def weighted(walk: RowWalk, tiles: Tiles, weight: Tensor | None) -> Tiles:
    if weight is None:
        return tiles
    return walk.once(lambda part: in_place(vmul, tiles(part), walk.weight(weight, part)))


def write_quantised(walk: RowWalk, tiles: Tiles, out: Tensor, scale: Tensor) -> None:
    peak = walk.reduce(lambda part: vabs(tiles(part), Tensor("UB"))()[0], MAX)
    walk.visit_scalar_unit()
    vmax(peak, vector_dup(_LEAST_PEAK, Tensor("UB", "FP32"), [1])()[0], peak)()
    vmuls(peak, 1 / _MOST_INT8, peak)()
    for part in walk.parts:
        walk.write_quotient(out, part, tiles(part), peak)
    walk.write_row_values(scale, peak)


@kernel
def dynamic_quant(
    x: Tensor,
    out: Tensor,
    scale: Tensor,
    tiling: RowTiling | None = None,
    *,
    smooth: Tensor | None = None,
) -> Plan[RowTiling]:
    """Quantise each row: scale = max(abs(y)) / 127 and out = round(y / scale), for y = x * smooth.

    Args:
        x: The input.
        out: The INT8 output.
        scale: An FP32 output, with one scale per row.
        tiling: A `RowTiling`, or None for the default.
        smooth: Factors, one per column, applied before quantisation.
    """
    op_type = "DynamicQuant"
    check_tensors(op_type, x=x, out=out)
    check_shape(op_type, "out", out, shape_of(x))
    check_quantised(op_type, out, scale)
    rows = Rows.along(op_type, x)
    check_vectors(op_type, rows.width, smooth=smooth)

    def record(chosen: RowTiling) -> None:
        for walk in walks(rows, chosen, scalar_cycles("quant_setup")):
            write_quantised(walk, weighted(walk, walk.read(x), smooth), out, scale)

    def default() -> RowTiling:
        return largest_tiling(rows, [x, out], 1, [smooth])

    return Plan(op_type, [x, smooth], [out, scale], RowTiling, tiling, default, record, rows)


@kernel
def swiglu_quant(
    x: Tensor,
    out: Tensor,
    scale: Tensor,
    tiling: RowTiling | None = None,
    *,
    column_scale: Tensor | None = None,
    row_scale: Tensor | None = None,
    smooth: Tensor | None = None,
) -> Plan[RowTiling]:
    """out, scale = dynamic_quant(swiglu(x * column_scale * row_scale), smooth=smooth)

    Args:
        x: The input. It may be the INT32 result of a matmul.
        out: The INT8 output.
        scale: An FP32 output, with one scale per row.
        tiling: A `RowTiling`, or None for the default.
        column_scale: One factor per column of x.
        row_scale: One factor per row.
        smooth: Factors, one per column, applied before quantisation.
    """
    op_type = "DequantSwigluQuant"
    check_tensors(op_type, x=x, out=out)
    *outer, both = shape_of(x)
    if both % 2:
        refuse(f"{op_type}: x's last dimension is {both} but must be even")
    check_shape(op_type, "out", out, [*outer, both // 2])
    check_quantised(op_type, out, scale)
    rows = Rows.along(op_type, out)
    check_vectors(op_type, both, column_scale=column_scale)
    check_vectors(op_type, rows.width, smooth=smooth)
    if row_scale is not None:
        check_row_values(op_type, x, row_scale=row_scale)

    def record(chosen: RowTiling) -> None:
        sides = (slice(rows.width), slice(rows.width, both))
        halves = [as_rows(x)[:, side] for side in sides]
        weights = [None if column_scale is None else column_scale[side] for side in sides]

        def activated(walk: RowWalk) -> Tiles:
            def make(part: slice) -> Tensor:
                gate, up = tiles = [walk.load(half, part) for half in halves]
                for tile, weight in zip(tiles, weights, strict=True):
                    if weight is not None:
                        in_place(vmul, tile, walk.weight(weight, part))
                    if factor is not None:
                        in_place(vmul, tile, factor)
                limit_gate(gate)
                (divisor,) = vmuls(gate, -1.0, like(gate))()
                in_place(vadds, in_place(vexp, divisor), 1.0)
                return in_place(vmul, in_place(vdiv, gate, divisor), up)

            factor = None
            if row_scale is not None:
                factor = walk.row_values(row_scale)
                walk.visit_scalar_unit()
            return walk.once(make)

        for walk in walks(rows, chosen, scalar_cycles("fused_quant_setup")):
            write_quantised(walk, weighted(walk, activated(walk), smooth), out, scale)

    def default() -> RowTiling:
        temporaries = 1 + (x.dtype != "FP32")
        return largest_tiling(rows, [x, x, out], temporaries, [column_scale, column_scale, smooth])

    inputs = [x, column_scale, row_scale, smooth]
    return Plan(op_type, inputs, [out, scale], RowTiling, tiling, default, record, rows)
