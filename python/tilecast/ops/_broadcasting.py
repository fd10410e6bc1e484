"""Plans for elementwise kernels whose inputs broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tilecast import (
    Tensor,
)

from ._checks import (
    check_shape,
    check_tensors,
    refuse,
)
from ._common import (
    as_bytes,
    broadcast,
    shape_of,
)
from ._expression import Value, traced
from ._map import ElementwiseTiling, Formula, default_map_tiling, map_tiles, merge_axes
from ._plan import Plan

Tiling = ElementwiseTiling | None
MapPlan = Plan[ElementwiseTiling]

MOST_FP32 = 3.4028234663852886e38


def broadcasting(
    op_type: str, formula: Formula, inputs: Sequence[Tensor], out: Tensor, tiling: Tiling
) -> MapPlan:
    shapes = [shape_of(each) for each in inputs]
    if (shape := broadcast(*shapes)) is None:
        refuse(f"{op_type}: {' and '.join(str(list(each)) for each in shapes)} do not broadcast")
    check_shape(op_type, "out", out, shape)
    sources, target = [as_bytes(each) for each in inputs], as_bytes(out)
    return Plan(
        op_type,
        inputs,
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, sources, target),
        lambda chosen: map_tiles(formula, merge_axes(sources, target), chosen),
    )


def mapped(
    op_type: str,
    expression: Callable[..., Value],
    out: Tensor,
    tiling: Tiling,
    **inputs: Tensor,
) -> MapPlan:
    """The plan of a kernel that is one expression of its inputs, worked out in FP32."""
    check_tensors(op_type, **inputs, out=out)
    tensors = list(inputs.values())
    return broadcasting(op_type, traced(expression, [*tensors, out]), tensors, out, tiling)


def arithmetic_dtype(tensors: Sequence[Tensor], integers: bool) -> str:
    """The tensors' own dtype where the vector unit has it, otherwise a wider one."""
    dtypes = {each.dtype for each in tensors}
    if dtypes <= {"FP16", "INT8", "UINT8", "BOOL"}:
        return "FP16"
    if integers and dtypes in ({"INT16"}, {"INT32"}):
        return str(dtypes.pop())
    return "FP32"
