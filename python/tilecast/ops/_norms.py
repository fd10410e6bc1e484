"""RmsNorm and LayerNorm along the last axis, alone or fused with an addition and quantisation."""

from __future__ import annotations

from collections.abc import Callable

from tilecast import Tensor, scalar, vadd, vadds, vdiv, vmul, vmuls, vrsqrt, vsub

from ._checks import as_number, check_alike, check_shape, check_tensors, refuse
from ._common import block_bytes, shape_of
from ._library import RULES, scalar_cycles
from ._plan import Plan, kernel
from ._row_quant import check_quantised, check_vectors, weighted, write_quantised
from ._row_tiling import Rows, RowTiling, largest_tiling
from ._row_walk import RowWalk, Tiles, in_place, walks
from ._tile_reductions import FP32_BYTES, SUM

_MOST_EPSILON = 1e30


def batch_fullness(rows: Rows, tiling: RowTiling) -> float:
    return min((tiling.rows - 1) * rows.width / RULES["norm_full_batch_elements"], 1)


def norm_setup_cycles(rows: Rows, tiling: RowTiling) -> int:
    """The library prepares each row of a batch, so a small batch costs little more than one row."""
    alone, batched = scalar_cycles("norm_setup"), scalar_cycles("batched_norm_setup")
    return round(alone + (batched - alone) * batch_fullness(rows, tiling))


def _added(walk: RowWalk, x: Tensor, y: Tensor, total: Tensor) -> Tiles:
    """x + y. The first pass also stores it in `total`, from where later passes read it."""
    stored: set[int] = set()

    def make(part: slice) -> Tensor:
        if part.start in stored:
            return walk.load_instead(total, x, part)
        stored.add(part.start)
        tile = in_place(vadd, walk.load(x, part), walk.load(y, part))
        walk.write_copy(total, part, tile)
        return tile

    return walk.once(make)


def _centred(walk: RowWalk, tiles: Tiles) -> Tiles:
    mean = in_place(vmuls, walk.reduce(tiles, SUM, by_blocks=True), 1 / walk.rows.width)
    return walk.once(lambda part: in_place(vsub, tiles(part), mean))


def _normalised(walk: RowWalk, tiles: Tiles, epsilon: float, row_by_row: bool = False) -> Tiles:
    """tile / sqrt(mean(tile ** 2) + epsilon)"""

    def squares(part: slice) -> Tensor:
        tile = tiles(part)
        return vmul(tile, tile, Tensor("UB"))()[0]

    width, is_alone = walk.rows.width, walk.tile_rows == 1
    total = walk.reduce(squares, SUM, by_blocks=is_alone)
    if is_alone or row_by_row:
        walk.visit_scalar_unit()
    elif width * FP32_BYTES % (2 * block_bytes()) and not walk.has_registers:
        scalar(scalar_cycles("unaligned_row") * walk.tile_rows)
    in_place(vrsqrt, in_place(vadds, in_place(vmuls, total, 1 / width), epsilon))
    return walk.once(lambda part: in_place(vmul, tiles(part), total))


def _write_affine(
    walk: RowWalk, tiles: Tiles, gamma: Tensor, beta: Tensor | None, out: Tensor
) -> None:
    if beta is not None:
        tiles = weighted(walk, tiles, gamma)
    instruction, last = (vmul, gamma) if beta is None else (vadd, beta)
    for part in walk.parts:
        walk.write(out, part, instruction, tiles(part), walk.weight(last, part))


def _norm(
    op_type: str,
    step: Callable[[RowWalk, Tiles], None],
    x: Tensor,
    out: Tensor,
    tiling: RowTiling | None,
    residual: tuple[Tensor, Tensor] | None = None,
    row_scales: Tensor | None = None,
    **weights: Tensor | None,
) -> Plan[RowTiling]:
    """`step` does one tile of rows. `residual` is what to add to x, and where to store the sum."""
    check_tensors(op_type, x=x, out=out, gamma=weights["gamma"])
    check_shape(op_type, "out", out, shape_of(x))
    y, total = residual or (None, None)
    if residual is not None:
        check_alike(op_type, x=x, y=residual[0], total=residual[1])
    if row_scales is not None:
        check_quantised(op_type, out, row_scales)
    rows = Rows.along(op_type, x)
    check_vectors(op_type, rows.width, **weights)

    def record(chosen: RowTiling) -> None:
        if row_scales is not None:
            cycles = scalar_cycles("fused_quant_setup")
        else:
            cycles = norm_setup_cycles(rows, chosen)
            if residual is not None:
                cycles = max(
                    cycles - scalar_cycles("norm_setup") + scalar_cycles("add_norm_setup"), 0
                )
        for walk in walks(rows, chosen, cycles):
            step(walk, walk.read(x) if residual is None else _added(walk, x, *residual))

    def default() -> RowTiling:
        batches_rows = rows.width <= RULES["norm_most_batched_columns"] or row_scales is not None
        streamed = [x, out, y, total]  # the temporary also holds y in FP32
        buffers = None if row_scales is None else 1
        return largest_tiling(
            rows, streamed, 1, list(weights.values()), batches_rows=batches_rows, buffers=buffers
        )

    inputs = [x, *([] if y is None else [y]), *weights.values()]
    outputs = [each for each in (out, total, row_scales) if each is not None]
    return Plan(op_type, inputs, outputs, RowTiling, tiling, default, record, rows)


def _as_epsilon(epsilon: float) -> float:
    return as_number(epsilon, "epsilon", 0, _MOST_EPSILON)


def _rms_step(
    gamma: Tensor, beta: Tensor | None, out: Tensor, epsilon: float
) -> Callable[[RowWalk, Tiles], None]:
    epsilon = _as_epsilon(epsilon)
    return lambda walk, x: _write_affine(walk, _normalised(walk, x, epsilon), gamma, beta, out)


def _layer_step(
    op_type: str, gamma: Tensor, beta: Tensor, out: Tensor, epsilon: float
) -> Callable[[RowWalk, Tiles], None]:
    check_tensors(op_type, beta=beta)
    rms_step = _rms_step(gamma, beta, out, epsilon)
    return lambda walk, x: rms_step(walk, _centred(walk, x))


@kernel
def rms_norm(
    x: Tensor, gamma: Tensor, out: Tensor, tiling: RowTiling | None = None, *, epsilon: float = 1e-6
) -> Plan[RowTiling]:
    """out = x / sqrt(mean(x ** 2) + epsilon) * gamma

    Args:
        x: The input.
        gamma: The weights, one per element of the last axis.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        epsilon: Added under the square root.
    """
    return _norm("RmsNorm", _rms_step(gamma, None, out, epsilon), x, out, tiling, gamma=gamma)


@kernel
def add_rms_norm(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    out: Tensor,
    total: Tensor,
    tiling: RowTiling | None = None,
    *,
    beta: Tensor | None = None,
    epsilon: float = 1e-6,
) -> Plan[RowTiling]:
    """total = x + y, and out = rms_norm(total) + beta

    Args:
        x: The input.
        y: The second input.
        gamma: The weights, one per element of the last axis.
        out: The output.
        total: An output for x + y. It may be x.
        tiling: A `RowTiling`, or None for the default.
        beta: The offsets, one per element of the last axis.
        epsilon: Added under the square root.
    """
    step = _rms_step(gamma, beta, out, epsilon)
    return _norm("AddRmsNorm", step, x, out, tiling, (y, total), gamma=gamma, beta=beta)


@kernel
def add_rms_norm_quant(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    scale: Tensor,
    out: Tensor,
    total: Tensor,
    tiling: RowTiling | None = None,
    *,
    offset: Tensor | None = None,
    epsilon: float = 1e-6,
) -> Plan[RowTiling]:
    """total = x + y, and out = round(rms_norm(total) / scale + offset), in INT8

    Args:
        x: The input.
        y: The second input.
        gamma: The weights, one per element of the last axis.
        scale: One divisor per column.
        out: The INT8 output.
        total: An output for x + y. It may be x.
        tiling: A `RowTiling`, or None for the default.
        offset: One offset per column.
        epsilon: Added under the square root.
    """
    op_type, epsilon = "AddRmsNormQuant", _as_epsilon(epsilon)
    check_tensors(op_type, scale=scale, out=out)
    if out.dtype != "INT8":
        refuse(f"{op_type}: out is {out.dtype} but must be INT8")

    def step(walk: RowWalk, tiles: Tiles) -> None:
        tiles = weighted(walk, _normalised(walk, tiles, epsilon), gamma)
        for part in walk.parts:
            if offset is None:
                walk.write(out, part, vdiv, tiles(part), walk.weight(scale, part))
            else:
                tile = in_place(vdiv, tiles(part), walk.weight(scale, part))
                walk.write(out, part, vadd, tile, walk.weight(offset, part))

    return _norm(op_type, step, x, out, tiling, (y, total), gamma=gamma, scale=scale, offset=offset)


@kernel
def add_rms_norm_dynamic_quant(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    out: Tensor,
    total: Tensor,
    scale: Tensor,
    tiling: RowTiling | None = None,
    *,
    smooth: Tensor | None = None,
    epsilon: float = 1e-6,
) -> Plan[RowTiling]:
    """total = x + y, and out, scale = dynamic_quant(rms_norm(total), smooth=smooth)

    Args:
        x: The input.
        y: The second input.
        gamma: The weights, one per element of the last axis.
        out: The INT8 output.
        total: An output for x + y. It may be x.
        scale: An FP32 output, with one scale per row.
        tiling: A `RowTiling`, or None for the default.
        smooth: Factors, one per column, applied before quantisation.
        epsilon: Added under the square root.
    """
    op_type, epsilon = "AddRmsNormDynamicQuant", _as_epsilon(epsilon)
    check_tensors(op_type, scale=scale)

    def step(walk: RowWalk, tiles: Tiles) -> None:
        walk.takes_shortcuts = False  # the library's takes none, on any chip
        tiles = weighted(walk, _normalised(walk, tiles, epsilon, row_by_row=True), gamma)
        write_quantised(walk, weighted(walk, tiles, smooth), out, scale)

    return _norm(op_type, step, x, out, tiling, (y, total), scale, gamma=gamma, smooth=smooth)


@kernel
def layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    out: Tensor,
    tiling: RowTiling | None = None,
    *,
    epsilon: float = 1e-5,
) -> Plan[RowTiling]:
    """out = (x - mean(x)) / sqrt(variance(x) + epsilon) * gamma + beta

    Args:
        x: The input.
        gamma: The weights, one per element of the last axis.
        beta: The offsets, one per element of the last axis.
        out: The output.
        tiling: A `RowTiling`, or None for the default.
        epsilon: Added under the square root.
    """
    step = _layer_step("LayerNorm", gamma, beta, out, epsilon)
    return _norm("LayerNorm", step, x, out, tiling, gamma=gamma, beta=beta)


@kernel
def add_layer_norm(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    beta: Tensor,
    out: Tensor,
    total: Tensor,
    tiling: RowTiling | None = None,
    *,
    epsilon: float = 1e-5,
) -> Plan[RowTiling]:
    """total = x + y, and out = layer_norm(total)

    Args:
        x: The input.
        y: The second input.
        gamma: The weights, one per element of the last axis.
        beta: The offsets, one per element of the last axis.
        out: The output.
        total: An output for x + y. It may be x.
        tiling: A `RowTiling`, or None for the default.
        epsilon: Added under the square root.
    """
    step = _layer_step("AddLayerNorm", gamma, beta, out, epsilon)
    return _norm("AddLayerNorm", step, x, out, tiling, (y, total), gamma=gamma, beta=beta)
