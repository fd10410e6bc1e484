"""Matrix multiplication."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from tilecast import Chip, Tensor, sync_all, vadd, vmul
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
    round_up,
    shape_of,
    sum_dtype,
)
from ._cube_blocks import Block, Product, multiply_blocks, multiply_shares
from ._cube_pipeline import adds_bias, is_transposed
from ._elementwise import fill
from ._library import RULES, rule, scalar_cycles
from ._map import ElementwiseTiling, Formula, default_map_tiling, map_tiles
from ._matmul_tiling import (
    MatmulTiling,
    Problem,
    block_order,
    default_matmul_tiling,
    split_parts,
)
from ._plan import Plan, kernel, plan_of

_CATLASS_PIECE_ELEMENTS = 64  # a vector core's piece of the sums is a multiple of this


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
    row_scale: Tensor | None = None,
) -> Plan[MatmulTiling]:
    """out = (a @ b + bias) * scale * row_scale, cast to out's dtype

    Pass `a.T` or `b.T` for a transposed operand, and use format "NZ" for one that is stored as
    fractals. Leading dimensions are batches, and broadcast.

    Args:
        a: The left matrix, [M, K].
        b: The right matrix, [K, N].
        out: The output, [M, N].
        tiling: A `MatmulTiling`, or None for the default.
        bias: One value per column.
        scale: One value per column.
        hf32: True multiplies FP32 operands as HF32.
        row_scale: One value per row.
    """
    problem = replace(describe("matmul", a, b, out, bias, scale), hf32=hf32)
    check_optional("matmul", shape_of(a)[-2:-1], row_scale=row_scale)

    def record(chosen: MatmulTiling) -> None:
        if 0 in shape_of(out):
            return
        steps = math.prod(map(ceil_div, (problem.m, problem.n, problem.k), chosen.l0))
        check_length("matmul", 2 * problem.batch * steps)
        padded_a, padded_b = _operand(a, chosen), _operand(b, chosen)
        if padded_a is not a or padded_b is not b:
            sync_all()
        depths = split_parts(problem, chosen)
        whole = Product(padded_a, padded_b, out, bias, scale, row_scale)
        if len(depths) == 1:
            _multiply(problem, replace(chosen, split_k=1), whole, [out], depths)
            return
        if chosen._adds_atomically:
            _zero_for_atomic_adds(whole)
            _multiply(problem, chosen, whole, [out] * len(depths), depths)
            return
        early_bias, late_bias = (bias, None) if adds_bias(a) else (None, bias)
        partials = [Tensor("GM", sum_dtype(a), shape_of(out), "ND") for _ in depths]
        _multiply(problem, chosen, Product(padded_a, padded_b, out, early_bias), partials, depths)
        sync_all()
        factors = [] if scale is None else [scale]
        if row_scale is None:
            _combine(partials, late_bias, factors, out, chosen)
            return
        factors.append(row_scale.reshape([problem.m, 1]))
        for batch in itertools.product(*map(range, shape_of(out)[:-2])):
            _combine([each[batch] for each in partials], late_bias, factors, out[batch], chosen)

    return Plan(
        "MatMul" if scale is None and row_scale is None else "QuantBatchMatmul",
        [a, b, bias, scale, row_scale],
        [out],
        MatmulTiling,
        tiling,
        lambda: default_matmul_tiling(problem),
        record,
        problem,
    )


def check_optional(name: str, shape: Sequence[int], **tensors: Tensor | None) -> None:
    for key, tensor in tensors.items():
        if tensor is not None:
            check_tensors(name, **{key: tensor})
            check_shape(name, key, tensor, shape)


def describe(
    name: str, a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None, scale: Tensor | None
) -> Problem:
    check_tensors(name, a=a, b=b, out=out)
    shapes = f"a is {list(shape_of(a))} and b is {list(shape_of(b))}"
    if min(len(shape_of(a)), len(shape_of(b))) < 2:
        refuse(f"{name}: {shapes}, but each needs at least two dimensions")
    (*a_batch, m, k), (*b_batch, b_k, n) = shape_of(a), shape_of(b)
    if k != b_k or k == 0:
        refuse(
            f"{name}: {shapes}, but their K must be equal and at least 1; pass b.T if b is "
            "transposed"
        )
    if (batch := broadcast(a_batch, b_batch)) is None:
        refuse(f"{name}: {shapes}, whose batch dimensions do not broadcast")
    check_shape(name, "out", out, [*batch, m, n])
    check_optional(name, [n], bias=bias, scale=scale)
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
    whole: Product,
    targets: list[Tensor],
    depths: list[slice],
) -> None:
    """Writes the product over each depth to its own target."""
    batches = itertools.product(*map(range, shape_of(targets[0])[:-2]))
    cores = cores_to_use("aic", tiling.cores)
    order = list(block_order(problem, tiling, cores))
    blocks: list[Block] = []
    shares: list[list[Block]] = []
    for batch in batches:
        left, right = _matrix(whole.a, batch), _matrix(whole.b, batch)
        parts = [
            whole._replace(
                a=left[:, depth],
                b=right[depth],
                out=_matrix(target, batch),
                bias=whole.bias if depth.start == 0 else None,
            )
            for depth, target in zip(depths, targets, strict=True)
        ]
        if tiling.share:
            shares += _shares(parts, order, tiling.share)
        elif tiling.library:
            blocks += [(part, row, column) for part in parts for row, column in order]
        else:
            blocks += [(part, row, column) for row, column in order for part in parts]
    is_quantised = problem.input_bits <= 8
    setup_cycles = (
        scalar_cycles("quant_matmul_setup") if is_quantised else scalar_cycles("matmul_setup")
    )
    if not tiling.share:
        multiply_blocks(blocks, tiling, setup_cycles, problem.hf32)
    elif len(shares) <= cores:
        multiply_shares(shares, tiling, setup_cycles, problem.hf32)
    else:
        refuse(
            f"matmul: the tiling's share of {tiling.share} blocks needs {len(shares)} cores, "
            f"but it has {cores}"
        )


def _shares(
    parts: list[Product], order: list[tuple[int, int]], share: tuple[int, int]
) -> list[list[Block]]:
    """Each core's blocks. Cores count down M first, then along N, then along K."""
    places: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for row, column in order:
        places.setdefault((column // share[1], row // share[0]), []).append((row, column))
    return [[(part, *each) for each in places[key]] for part in parts for key in sorted(places)]


def _zero_for_atomic_adds(whole: Product) -> None:
    has_extras = any(each is not None for each in (whole.bias, whole.scale, whole.row_scale))
    if has_extras or whole.needs_vector_cores() or not Chip.current().has_path("L0C", "GM"):
        refuse(
            'matmul: with library="ascendc", a split K takes no bias and no scale, and the cube '
            "core must be able to write out's dtype to GM; set split_k to 1"
        )
    zeros = plan_of(fill, whole.out)
    zeros.record(zeros.tiling())
    sync_all()


def _on_launched_cores(usual: ElementwiseTiling, tiling: MatmulTiling) -> ElementwiseTiling:
    """CATLASS has only the vector cores that belong to its cube cores."""
    chip = Chip.current()
    each = chip.core_count("aiv") // chip.core_count("aic")
    return replace(usual, cores=each * cores_to_use("aic", tiling.cores))


def _operand(matrix: Tensor, tiling: MatmulTiling) -> Tensor:
    if not tiling.pads:
        return matrix
    if tiling.library == "catlass" and matrix.format == "ND":  # it copies aligned rows too
        return _padded(matrix, tiling)
    return _with_aligned_rows(matrix)


def _with_aligned_rows(matrix: Tensor) -> Tensor:
    return _padded(matrix) if is_worth_padding(matrix) else matrix


def is_worth_padding(matrix: Tensor) -> bool:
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
        return False
    can_write_row_ends = bits >= 8 or Target.has("unaligned_copy")
    return can_write_row_ends and bool(rule("pads_ragged_operands"))


def _padded(matrix: Tensor, catlass: MatmulTiling | None = None) -> Tensor:
    stored = matrix.T if is_transposed(matrix) else matrix
    *outer, width = shape_of(stored)
    bits = bits_of(stored.dtype)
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
    usual = default_map_tiling(copy, [stored], padded)
    map_tiles(copy, [stored, padded], _on_launched_cores(usual, catlass) if catlass else usual)
    return padded.T if stored is not matrix else padded


def _combine(
    partials: list[Tensor],
    bias: Tensor | None,
    factors: list[Tensor],
    out: Tensor,
    tiling: MatmulTiling,
) -> None:
    """On the vector cores: out = (sum(partials) + bias) * each factor."""

    def compute(*tiles: Tensor) -> Tensor:
        total, *others = tiles[: len(partials)]
        for other in others:
            vadd(total, other, total)()
        if bias is not None:
            vadd(total, converted(tiles[len(partials)], total.dtype), total)()
        for factor in tiles[-1 - len(factors) : -1]:
            total = converted(total, "FP32")
            vmul(total, converted(factor, "FP32"), total)()
        return converted(total, out.dtype, tiles[-1])

    inputs = [as_rows(each) for each in (*partials, bias, *factors) if each is not None]
    formula = Formula(compute, None, temporaries=3, pads_rows_itself=True, stacked=len(partials))
    pieces = default_map_tiling(formula, inputs, out)
    if tiling.library == "catlass":  # equal pieces, with one buffer
        pieces = _on_launched_cores(pieces, tiling)
        even = ceil_div(math.prod(shape_of(out)), cores_to_use("aiv", pieces.cores))
        elements = min(pieces.tile_elements, round_up(even, _CATLASS_PIECE_ELEMENTS))
        pieces = replace(pieces, tile_elements=elements, buffers=1)
    map_tiles(formula, [*inputs, as_rows(out)], pieces)
