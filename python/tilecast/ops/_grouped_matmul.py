"""Several matmuls in one kernel, as for the experts of a layer."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tilecast import Tensor, vector_dup

from ._checks import check_shape, check_tensors, refuse
from ._common import bits_of, shape_of, sum_dtype
from ._cube_blocks import Block, Product, multiply_blocks
from ._cube_pipeline import is_transposed
from ._library import scalar_cycles
from ._map import Formula, default_map_tiling, fill_tiles
from ._matmul import check_optional
from ._matmul_tiling import MatmulTiling, Problem, default_matmul_tiling
from ._plan import Plan, kernel
from ._weight_quant import blocks_of, check_weights, default_weight_quant_tiling, weights_of

_NAME = "grouped_matmul"


@kernel
def grouped_matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    tiling: MatmulTiling | None = None,
    *,
    group_sizes: Sequence[int],
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    row_scale: Tensor | None = None,
    offset: Tensor | None = None,
) -> Plan[MatmulTiling]:
    """Multiply each group of a's rows by its own matrix of b.

    Rows after the last group are not written. If b is [K, N] and out is [groups, M, N], the groups
    divide K instead, as for the gradient of the weights.

    Args:
        a: The rows of all groups, as [M, K].
        b: The matrices, as [groups, K, N].
        out: The output, as [M, N].
        tiling: A `MatmulTiling`, or None for the default.
        group_sizes: The number of rows in each group.
        bias: As in `matmul`, with a first axis for the groups.
        scale: As in `matmul`, or in `weight_quant_matmul` if only b holds integers, with a first
            axis for the groups.
        row_scale: As in `matmul`.
        offset: As in `weight_quant_matmul`, with a first axis for the groups.
    """
    check_tensors(_NAME, a=a, b=b, out=out)
    shapes = f"a is {list(shape_of(a))} and b is {list(shape_of(b))}"
    if len(shape_of(a)) != 2 or len(shape_of(b)) not in (2, 3):
        refuse(f"{_NAME}: {shapes}, but they must be [M, K], and [groups, K, N] or [K, N]")
    (m, k), (*b_groups, b_k, n) = shape_of(a), shape_of(b)
    if k != b_k or k == 0:
        refuse(f"{_NAME}: {shapes}, but their K must be equal and at least 1")
    cuts_k = not b_groups
    sizes = _checked_sizes(group_sizes, b_groups, k if cuts_k else m)
    check_shape(_NAME, "out", out, [len(sizes), m, n] if cuts_k else [m, n])
    is_weight_only = sum_dtype(b) == "INT32" and sum_dtype(a) != "INT32"
    if cuts_k and (is_weight_only or any(each is not None for each in (bias, scale, row_scale))):
        refuse(f"{_NAME}: groups that cut K take no bias, scales or quantised weights")
    if is_weight_only:
        group_rows = check_weights(_NAME, a, b, scale, offset)
    elif offset is not None:
        refuse(f"{_NAME}: offset needs floats in a and integers in b, not {a.dtype} and {b.dtype}")
    else:
        check_optional(_NAME, [len(sizes), n], scale=scale)
    check_optional(_NAME, [len(sizes), n], bias=bias)
    check_optional(_NAME, [m], row_scale=row_scale)
    largest = max(*sizes, 1)
    problem = Problem(
        batch=max(sum(map(bool, sizes)), 1),
        m=max(m, 1) if cuts_k else largest,
        n=max(n, 1),
        k=largest if cuts_k else k,
        input_bits=bits_of(a.dtype),
        out_bits=bits_of(out.dtype),
        a_is_transposed=is_transposed(a),
        b_is_transposed=is_transposed(b),
        has_columns_data=bias is not None or (scale is not None and not is_weight_only),
    )

    def product_of(group: int, part: slice) -> Product:
        if cuts_k:
            return Product(a[:, part], b[part], out[group])
        own_bias, own_scale, own_offset = (
            None if each is None else each[group] for each in (bias, scale, offset)
        )
        row_scales = None if row_scale is None else row_scale[part]
        product = Product(a[part], b[group], out[part], own_bias, own_scale, row_scales)
        if is_weight_only and own_scale is not None:
            return product._replace(
                scale=None, weights=weights_of(own_scale, own_offset, group_rows)
            )
        return product

    def blocks(chosen: MatmulTiling) -> Iterator[Block]:
        ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        for group, (start, stop) in enumerate(ends):
            if stop > start:
                own = (
                    replace(problem, k=stop - start) if cuts_k else replace(problem, m=stop - start)
                )
                yield from blocks_of(_NAME, product_of(group, slice(start, stop)), own, chosen)

    def record(chosen: MatmulTiling) -> None:
        if 0 in shape_of(out):
            return
        if cuts_k and 0 in sizes:
            _clear(out[group] for group, size in enumerate(sizes) if size == 0)
        multiply_blocks(list(blocks(chosen)), chosen, scalar_cycles("grouped_matmul_setup"))

    def default() -> MatmulTiling:
        if is_weight_only:
            return default_weight_quant_tiling(problem)
        return default_matmul_tiling(problem, may_split_k=False)

    inputs = [a, b, bias, scale, offset, row_scale]
    return Plan("GroupedMatmul", inputs, [out], MatmulTiling, tiling, default, record, problem)


def _checked_sizes(given: Sequence[int], b_groups: Sequence[int], most: int) -> list[int]:
    try:
        sizes = [operator.index(size) for size in given]
    except TypeError:
        refuse(f"{_NAME}: group_sizes must list integers, not {given!r:.60}", wrong_type=True)
    if not sizes or (b_groups and len(sizes) != b_groups[0]):
        wanted = b_groups[0] if b_groups else "at least 1"
        refuse(f"{_NAME}: there are {len(sizes)} group sizes, but there must be {wanted}")
    if min(sizes) < 0:
        refuse(f"{_NAME}: a group's size is {min(sizes)} but must be at least 0")
    if sum(sizes) > most:
        refuse(f"{_NAME}: the group sizes add up to {sum(sizes)}, but a has only {most}")
    return sizes


def _clear(matrices: Iterable[Tensor]) -> None:
    """A sum over no rows is zero."""

    def zeros(tile: Tensor) -> Tensor:
        vector_dup(0, tile, list(shape_of(tile)))()
        return tile

    formula = Formula(zeros, "FP32")
    for matrix in matrices:
        fill_tiles(formula, matrix, default_map_tiling(formula, [], matrix))
