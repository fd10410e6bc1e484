"""Matrix multiplication."""

from __future__ import annotations

import itertools
import math

from tilecast import Chip, Tensor, scalar, sync_all, vadd, vmul
from tilecast.ops import Target

from ._checks import (
    check_length,
    check_shape,
    check_tensors,
    refuse,
)
from ._common import (
    as_rows,
    bits_of,
    block_bytes,
    broadcast,
    ceil_div,
    converted,
    cores_to_use,
    cut,
    round_up,
    shape_of,
    sum_dtype,
)
from ._cube_pipeline import CubePipeline, is_transposed
from ._library import RULES, scalar_cycles
from ._map import Formula, default_map_tiling, map_tiles
from ._matmul_tiling import (
    MatmulTiling,
    Problem,
    block_order,
    default_matmul_tiling,
    split_depth,
)
from ._plan import Plan, kernel


@kernel
def matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    tiling: MatmulTiling | None = None,
    *,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    hf32: bool = False,
) -> Plan[MatmulTiling]:
    """out = (a @ b + bias) * scale, cast to out's dtype.

    Pass `a.T` or `b.T` for a transposed operand, and format "NZ" for one stored as fractals.
    Leading dimensions are batches, and broadcast. `bias` and `scale` have one value a column.
    """
    problem = _describe(a, b, out, bias, scale)

    def record(chosen: MatmulTiling) -> None:
        if 0 in shape_of(out):
            return
        steps = math.prod(map(ceil_div, (problem.m, problem.n, problem.k), chosen.l0))
        check_length("matmul", 2 * problem.batch * steps)
        padded_a, padded_b = _with_aligned_rows(a), _with_aligned_rows(b)
        if padded_a is not a or padded_b is not b:
            sync_all()
        depths = list(cut(problem.k, split_depth(problem, chosen)))
        cube_adds_bias = Chip.current().has_path("L1", "BT") and Target.has("bias", a.dtype)
        late_bias = None if cube_adds_bias else bias
        if len(depths) == 1 and late_bias is None and _leaves_l0c(a, out, scale is not None):
            _multiply(problem, chosen, padded_a, padded_b, [out], depths, bias, scale, hf32)
            return
        partials = [Tensor("GM", sum_dtype(a), shape_of(out), "ND") for _ in depths]
        early_bias = bias if late_bias is None else None
        _multiply(problem, chosen, padded_a, padded_b, partials, depths, early_bias, None, hf32)
        sync_all()
        _combine(partials, late_bias, scale, out)

    return Plan(
        "MatMul" if scale is None else "QuantBatchMatmul",
        [a, b, bias, scale],
        [out],
        MatmulTiling,
        tiling,
        lambda: default_matmul_tiling(problem),
        record,
        problem,
    )


def _leaves_l0c(a: Tensor, out: Tensor, is_scaled: bool) -> bool:
    """Whether the copy out of L0C can make the result. Without a scale it can take one of 1."""
    # Without a FixPipe there are no scales on the way, and there is no other way to BF16.
    if not Chip.current().has_path("L0C", "GM") and (is_scaled or out.dtype == "BF16"):
        return not is_scaled
    tables = ["l0c_scaled"] if is_scaled else ["l0c_scaled", "l0c_plain"]
    return any(Target.has(table, sum_dtype(a), out.dtype) for table in tables)


def _describe(
    a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None, scale: Tensor | None
) -> Problem:
    check_tensors("matmul", a=a, b=b, out=out)
    shapes = f"a is {list(shape_of(a))} and b is {list(shape_of(b))}"
    if min(len(shape_of(a)), len(shape_of(b))) < 2:
        refuse(f"matmul: {shapes}, but each needs at least two dimensions")
    (*a_batch, m, k), (*b_batch, b_k, n) = shape_of(a), shape_of(b)
    if k != b_k or k == 0:
        refuse(
            f"matmul: {shapes}, but their K must be equal and at least 1; pass b.T if b is "
            "transposed"
        )
    if (batch := broadcast(a_batch, b_batch)) is None:
        refuse(f"matmul: {shapes}, whose batch dimensions do not broadcast")
    check_shape("matmul", "out", out, [*batch, m, n])
    for name, columns in (("bias", bias), ("scale", scale)):
        if columns is not None:
            check_tensors("matmul", **{name: columns})
            check_shape("matmul", name, columns, [n])
    return Problem(
        batch=max(math.prod(batch), 1),
        m=max(m, 1),
        n=max(n, 1),
        k=k,
        input_bits=bits_of(a.dtype),
        out_bits=bits_of(out.dtype),
        a_is_transposed=is_transposed(a),
        b_is_transposed=is_transposed(b),
        has_columns_data=bias is not None or scale is not None,
    )


def _matrix(tensor: Tensor, batch: tuple[int, ...]) -> Tensor:
    dims = shape_of(tensor)[:-2]
    return tensor[
        tuple(
            min(index, dim - 1)
            for index, dim in zip(batch[len(batch) - len(dims) :], dims, strict=True)
        )
    ]


def _multiply(
    problem: Problem,
    tiling: MatmulTiling,
    a: Tensor,
    b: Tensor,
    targets: list[Tensor],
    depths: list[slice],
    bias: Tensor | None,
    scale: Tensor | None,
    hf32: bool,
) -> None:
    """Writes the product over each depth to its own target."""
    cores = cores_to_use("aic", tiling.cores)
    block_m, block_n, _ = tiling.l1
    batches = itertools.product(*map(range, shape_of(targets[0])[:-2]))
    tasks = list(
        itertools.product(batches, block_order(problem, tiling, cores), range(len(depths)))
    )
    for core in Chip.current().blocks(min(cores, len(tasks)), "aic"):
        scalar(scalar_cycles("quant_matmul_setup" if problem.input_bits <= 8 else "matmul_setup"))
        pipeline = CubePipeline(tiling, scalar_cycles("matmul_step"), hf32)
        for batch, (row, column), split in tasks[core::cores]:
            rows = slice(row * block_m, (row + 1) * block_m)
            columns = slice(column * block_n, (column + 1) * block_n)
            pipeline.multiply(
                _matrix(a, batch)[rows, depths[split]],
                _matrix(b, batch)[depths[split], columns],
                _matrix(targets[split], batch)[rows, columns],
                bias[columns] if bias is not None and split == 0 else None,
                scale[columns] if scale is not None else None,
            )


def _with_aligned_rows(matrix: Tensor) -> Tensor:
    """Conversion to NZ is slow on ragged rows, so the vector cores pad them first."""
    stored = matrix.T if is_transposed(matrix) else matrix
    *outer, width = shape_of(stored)
    bits = bits_of(stored.dtype)
    is_large = math.prod(outer) * width * bits >= RULES["padding_least_bytes"] * 8
    pitch_bits = stored.strides[-2] * bits
    needs_only_blocks = (
        stored.dtype == "FP32" or pitch_bits <= RULES["padding_narrow_row_bytes"] * 8
    )
    step_bytes = block_bytes() if needs_only_blocks else RULES["padding_wanted_pitch_bytes"]
    if stored.format != "ND" or pitch_bits % (step_bytes * 8) == 0 or not is_large:
        return matrix
    if bits < 8 and not Target.has("unaligned_copy"):  # nothing could write a row's end
        return matrix
    whole = Tensor(
        "GM",
        stored.dtype,
        [*outer, round_up(width, RULES["padding_pitch_bytes"] * 8 // bits)],
        "ND",
    )
    padded = whole[(*(slice(None) for _ in outer), slice(width))]
    copy = Formula(
        lambda tile, _: tile,
        None,
        setup_cycles=scalar_cycles("padding_setup"),
        pads_rows_itself=True,
    )
    map_tiles(copy, [stored, padded], default_map_tiling(copy, [stored], padded))
    return padded.T if stored is not matrix else padded


def _combine(
    partials: list[Tensor], bias: Tensor | None, scale: Tensor | None, out: Tensor
) -> None:
    """On the vector cores: out = (sum(partials) + bias) * scale."""

    def compute(*tiles: Tensor) -> Tensor:
        total, *others = tiles[: len(partials)]
        for other in others:
            vadd(total, other, total)()
        if bias is not None:
            vadd(total, converted(tiles[len(partials)], total.dtype), total)()
        if scale is not None:
            total = converted(total, "FP32")
            vmul(total, converted(tiles[-2], "FP32"), total)()
        return converted(total, out.dtype, tiles[-1])

    inputs = [as_rows(each) for each in (*partials, bias, scale) if each is not None]
    formula = Formula(compute, None, temporaries=3, pads_rows_itself=True, stacked=len(partials))
    map_tiles(formula, [*inputs, as_rows(out)], default_map_tiling(formula, inputs, out))
