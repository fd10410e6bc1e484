"""Matmul of floats with integer weights."""

from __future__ import annotations

from tilecast import Chip, Tensor

from ._checks import check_tensors, refuse
from ._common import ceil_div, cores_to_use, fractal_rows, round_up, shape_of
from ._cube_blocks import Block, Product, Weights, multiply_blocks
from ._library import scalar_cycles
from ._matmul import check_optional, describe
from ._matmul_tiling import MatmulTiling, Problem, block_order, check_unsplit, tiling_of_block
from ._plan import Plan, kernel

_GROUP_STEP_ROWS = 32


@kernel
def weight_quant_matmul(
    a: Tensor,
    b: Tensor,
    scale: Tensor,
    out: Tensor,
    tiling: MatmulTiling | None = None,
    *,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
) -> Plan[MatmulTiling]:
    """out = a @ ((b + offset) * scale) + bias

    Args:
        a: The left matrix, [M, K], in FP16 or BF16.
        b: The weights, [K, N], in INT8 or INT4.
        scale: [N], or [groups, N] for groups of b's rows. A group has a multiple of 32 rows; the
            last may have fewer.
        out: The output, [M, N].
        tiling: A `MatmulTiling`, or None for the default.
        offset: Offsets, with the shape of scale.
        bias: One value per column.
    """
    name = "weight_quant_matmul"
    problem = describe(name, a, b, out, bias, None)
    if len(shape_of(out)) != 2:
        refuse(f"{name}: the product is {list(shape_of(out))}, but a and b must be matrices")
    group_rows = check_weights(name, a, b, scale, offset)

    def record(chosen: MatmulTiling) -> None:
        if 0 not in shape_of(out):
            product = Product(a, b, out, bias, weights=weights_of(scale, offset, group_rows))
            blocks = blocks_of(name, product, problem, chosen)
            multiply_blocks(blocks, chosen, scalar_cycles("weight_quant_setup"))

    return Plan(
        "WeightQuantBatchMatmulV2",
        [a, b, scale, offset, bias],
        [out],
        MatmulTiling,
        tiling,
        lambda: default_weight_quant_tiling(problem),
        record,
        problem,
    )


def blocks_of(name: str, product: Product, problem: Problem, tiling: MatmulTiling) -> list[Block]:
    check_unsplit(name, problem, tiling)
    order = block_order(problem, tiling, cores_to_use("aic", tiling.cores))
    return [(product, row, column) for row, column in order]


def check_weights(
    name: str, a: Tensor, b: Tensor, scale: Tensor | None, offset: Tensor | None
) -> int:
    """Returns the rows of b that share a scale."""
    if a.dtype not in ("FP16", "BF16") or b.dtype not in ("INT8", "INT4"):
        refuse(
            f"{name}: a is {a.dtype} and b is {b.dtype}, but a must be FP16 or BF16, "
            "and b INT8 or INT4"
        )
    check_tensors(name, scale=scale)
    assert scale is not None
    *batch, k, n = shape_of(b)
    has_groups = len(shape_of(scale)) == len(batch) + 2
    groups = max(shape_of(scale)[-2], 1) if has_groups else 1
    check_optional(
        name, [*batch, groups, n] if has_groups else [*batch, n], scale=scale, offset=offset
    )
    # Where the last group is short, several sizes give this count. The usual ones are powers of 2.
    least = round_up(ceil_div(k, groups), _GROUP_STEP_ROWS)
    power = 1 << (least - 1).bit_length()
    for rows in (least,) if k % least == 0 else (power, least):
        if ceil_div(k, rows) == groups:
            return rows
    refuse(
        f"{name}: scale has {groups} groups, but no multiple of {_GROUP_STEP_ROWS} rows "
        f"cuts K = {k} into so many"
    )


def weights_of(scale: Tensor, offset: Tensor | None, group_rows: int) -> Weights:
    def with_groups(tensor: Tensor) -> Tensor:
        return tensor if len(shape_of(tensor)) == 2 else tensor.reshape([1, *shape_of(tensor)])

    return Weights(with_groups(scale), None if offset is None else with_groups(offset), group_rows)


def default_weight_quant_tiling(problem: Problem) -> MatmulTiling:
    """Tall blocks, since each row of blocks dequantises all weights; and work for every core."""
    cores = Chip.current().core_count("aic")
    m = round_up(ceil_div(problem.m, ceil_div(problem.m, 256)), fractal_rows())
    rows = problem.batch * ceil_div(problem.m, m)
    # A narrow tile of transposed weights can be deep, and so have long rows in GM.
    most_n = 64 if problem.b_is_transposed and m <= 64 else 256 if m <= 128 else 128
    rounds = ceil_div(rows * ceil_div(problem.n, most_n), cores)
    n = min(round_up(ceil_div(problem.n, max(rounds * cores // rows, 1)), 64), most_n)
    k_bytes = 128 if max(m, n) > 128 else 256
    return tiling_of_block(problem, m, min(n, round_up(problem.n, fractal_rows())), k_bytes)
