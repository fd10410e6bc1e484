"""The gradients of RmsNorm and LayerNorm."""

from __future__ import annotations

from tilecast import Tensor, scalar, vadd, vmul, vmuls, vsub

from ._checks import check_alike, check_shape, check_tensors, refuse
from ._common import cores_to_use, shape_of
from ._library import RULES, scalar_cycles
from ._norms import batch_fullness, norm_setup_cycles
from ._plan import Plan, kernel
from ._reduce import Reduction, record_next_stage
from ._row_quant import check_row_values, check_vectors, weighted
from ._row_tiling import Rows, RowTiling, largest_tiling
from ._row_walk import RowWalk, Tiles, in_place, like, walks
from ._rows import copy_padded, padded_tile
from ._tile_reductions import SUM, reduce_columns


class _ColumnSums:
    """Sums over all rows. Each core keeps its own, and they are added up at the end."""

    def __init__(self, out: Tensor, rows: Rows, tiling: RowTiling) -> None:
        cores = len(rows.shares(rows.count, cores_to_use("aiv", tiling.cores)))
        self._out, self._rows, self._cores = out, Rows(1, cores, rows.width), tiling.cores
        self._of_cores = Tensor("GM", "FP32", [cores, rows.width], "ND")
        self._in_ub = Tensor("UB")

    def add(self, walk: RowWalk, part: slice, tile: Tensor) -> None:
        """Sums of whole rows stay in UB until the core's last tile."""
        in_gm = self._of_cores[walk.core : walk.core + 1, part]
        if walk.is_first:
            self._in_ub = reduce_columns(tile, vadd)
        else:
            if walk.is_split:
                self._in_ub = padded_tile(shape_of(in_gm), "FP32", tile.format)
                copy_padded(self._in_ub, in_gm)
            in_place(vadd, self._in_ub, tile if walk.tile_rows == 1 else reduce_columns(tile, vadd))
        if walk.is_split or walk.is_last:
            copy_padded(in_gm, self._in_ub)

    def finish(self) -> None:
        record_next_stage(Reduction(SUM), self._of_cores, self._out, self._rows, self._cores)


def _product(one: Tensor, other: Tensor) -> Tensor:
    return vmul(one, other, like(one))()[0]


def _mean(walk: RowWalk, tiles: Tiles) -> Tensor:
    return in_place(vmuls, walk.reduce(tiles, SUM), 1 / walk.rows.width)


def _norm_grad(
    op_type: str,
    grad: Tensor,
    x: Tensor,
    mean: Tensor | None,
    rstd: Tensor,
    gamma: Tensor,
    out: Tensor | None,
    gamma_grad: Tensor | None,
    beta_grad: Tensor | None,
    tiling: RowTiling | None,
) -> Plan[RowTiling]:
    check_tensors(op_type, grad=grad, x=x, gamma=gamma)
    check_shape(op_type, "x", x, shape_of(grad))
    if out is not None:
        check_alike(op_type, grad=grad, out=out)
    check_row_values(op_type, x, rstd=rstd)
    rows = Rows.along(op_type, x)
    check_vectors(op_type, rows.width, gamma=gamma, gamma_grad=gamma_grad, beta_grad=beta_grad)
    outputs = [each for each in (out, gamma_grad, beta_grad) if each is not None]
    if not outputs:
        refuse(f"{op_type}: all outputs are None, but at least one must be a tensor")
    if rows.count * rows.width == 0:
        refuse(f"{op_type}: x is {list(shape_of(x))} but must have at least 1 element")

    def step(walk: RowWalk, for_gamma: _ColumnSums | None, for_beta: _ColumnSums | None) -> None:
        factor = walk.row_values(rstd)
        centre = None if mean is None else walk.row_values(mean)
        grads, xs = walk.read(grad), walk.read(x)

        def normalise(part: slice) -> Tensor:
            tile = xs(part) if centre is None else in_place(vsub, xs(part), centre)
            return in_place(vmul, tile, factor)

        normals = walk.once(normalise)
        for part in walk.parts if for_gamma or for_beta else ():
            tile = grads(part)
            if for_gamma:
                for_gamma.add(walk, part, _product(tile, normals(part)))
            if for_beta:
                for_beta.add(walk, part, tile)
        if out is None:
            return
        grads = weighted(walk, grads, gamma)
        slope = _mean(walk, lambda part: _product(grads(part), normals(part)))
        if mean is None:  # for rstd and the slope
            walk.visit_scalar_unit(
                RULES[
                    "norm_grad_lone_row_percent"
                    if walk.tile_rows == 1
                    else "norm_grad_batched_row_percent"
                ]
                / 100
            )
        level = None if mean is None else _mean(walk, grads)
        for part in walk.parts:
            tile = in_place(vsub, grads(part), in_place(vmul, normals(part), slope))
            walk.write(
                out, part, vmul, tile if level is None else in_place(vsub, tile, level), factor
            )

    def record(chosen: RowTiling) -> None:
        sums = [
            None if each is None else _ColumnSums(each, rows, chosen)
            for each in (gamma_grad, beta_grad)
        ]
        for walk in walks(rows, chosen, norm_setup_cycles(rows, chosen)):
            step(walk, *sums)
            if walk.is_last and mean is None and chosen.rows > 1:
                scalar(round(scalar_cycles("norm_grad_finish") * batch_fullness(rows, chosen)))
        for each in filter(None, sums):
            each.finish()

    def default() -> RowTiling:
        temporaries = 1.5 + (x.dtype != "FP32")
        weights = [gamma, gamma, gamma_grad, beta_grad]  # and one tile's sums
        batches = mean is not None or rows.width <= RULES["norm_grad_most_batched_columns"]
        return largest_tiling(rows, [grad, x, out], temporaries, weights, batches_rows=batches)

    inputs = [grad, x, *([] if mean is None else [mean]), rstd, gamma]
    return Plan(op_type, inputs, outputs, RowTiling, tiling, default, record, rows)


@kernel
def rms_norm_grad(
    grad: Tensor,
    x: Tensor,
    rstd: Tensor,
    gamma: Tensor,
    out: Tensor | None,
    gamma_grad: Tensor | None,
    tiling: RowTiling | None = None,
) -> Plan[RowTiling]:
    """Compute the gradients of x and gamma of `rms_norm`.

    Args:
        grad: The gradient of the forward result.
        x: The input of the forward pass.
        rstd: 1 / sqrt(mean(x ** 2) + epsilon) for each row.
        gamma: The weights, one per element of the last axis.
        out: An output for the gradient of x, or None.
        gamma_grad: An output for the gradient of gamma, or None.
        tiling: A `RowTiling`, or None for the default.
    """
    return _norm_grad("RmsNormGrad", grad, x, None, rstd, gamma, out, gamma_grad, None, tiling)


@kernel
def layer_norm_grad(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    gamma: Tensor,
    out: Tensor | None,
    gamma_grad: Tensor | None,
    beta_grad: Tensor | None,
    tiling: RowTiling | None = None,
) -> Plan[RowTiling]:
    """Compute the gradients of x, gamma and beta of `layer_norm`.

    Args:
        grad: The gradient of the forward result.
        x: The input of the forward pass.
        mean: The mean of each row of x.
        rstd: 1 / sqrt(variance(x) + epsilon) for each row.
        gamma: The weights, one per element of the last axis.
        out: An output for the gradient of x, or None.
        gamma_grad: An output for the gradient of gamma, or None.
        beta_grad: An output for the gradient of beta, or None.
        tiling: A `RowTiling`, or None for the default.
    """
    op_type = "LayerNormGrad"
    check_tensors(op_type, x=x)
    check_row_values(op_type, x, mean=mean)
    return _norm_grad(op_type, grad, x, mean, rstd, gamma, out, gamma_grad, beta_grad, tiling)
