"""Elementwise kernels. Inputs broadcast as in NumPy, and the result is cast to out's dtype."""

from __future__ import annotations

import math
from typing import Any

from tilecast import (
    Tensor,
    vadd,
    vdiv,
    vector_dup,
    vexp,
    vln,
    vmax,
    vmaxs,
    vmin,
    vmul,
    vrelu,
    vsub,
)
from tilecast.ops import Target

from ._broadcasting import MOST_FP32, MapPlan, Tiling, arithmetic_dtype, broadcasting, mapped
from ._checks import (
    as_number,
    check_tensors,
)
from ._common import (
    as_bytes,
    bits_of,
    converted,
    shape_of,
)
from ._map import ElementwiseTiling, Formula, default_map_tiling, fill_tiles, merge_axes
from ._plan import Plan, kernel
from ._vector_costs import ordering_cycles_an_element


def _rectified(tile: Tensor, result: Tensor) -> Tensor:
    # vrelu takes no INT16, and a float type on the way would round it.
    if tile.dtype != "INT16" and Target.has("vrelu", tile.dtype):
        return vrelu(tile, result)()[0]
    if Target.has("vmaxs", tile.dtype):
        return vmaxs(tile, 0, result)()[0]
    return vmax(tile, vector_dup(0, Tensor("UB", tile.dtype), [1])()[0], result)()[0]


def _one_instruction(
    op_type: str,
    instruction: Any,
    inputs: list[Tensor],
    out: Tensor,
    tiling: Tiling,
    integers: bool,
) -> MapPlan:
    check_tensors(op_type, **dict(zip("xy", inputs, strict=False)), out=out)
    formula = Formula(
        lambda *tiles: instruction(*tiles)()[0],
        arithmetic_dtype([*inputs, out], integers),
        cycles_an_element=ordering_cycles_an_element(out) if instruction in (vmax, vmin) else 0,
    )
    return broadcasting(op_type, formula, inputs, out, tiling)


@kernel
def add(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x + y

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Add", vadd, [x, y], out, tiling, integers=True)


@kernel
def sub(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x - y

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Sub", vsub, [x, y], out, tiling, integers=True)


@kernel
def mul(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * y

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Mul", vmul, [x, y], out, tiling, integers=True)


@kernel
def real_div(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x / y

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("RealDiv", vdiv, [x, y], out, tiling, integers=False)


@kernel
def maximum(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = max(x, y)

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Maximum", vmax, [x, y], out, tiling, integers=True)


@kernel
def minimum(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = min(x, y)

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Minimum", vmin, [x, y], out, tiling, integers=True)


@kernel
def axpy(
    x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None, *, alpha: float = 1.0
) -> MapPlan:
    """out = x + alpha * y

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        alpha: A number.
    """
    alpha = as_number(alpha, "alpha", -MOST_FP32, MOST_FP32)
    return mapped("Axpy", lambda x, y: x + y * alpha, out, tiling, x=x, y=y)


@kernel
def fill(out: Tensor, tiling: Tiling = None, *, value: float = 0) -> MapPlan:
    """out = value

    Args:
        out: The output. Its last axis must have no gaps.
        tiling: An `ElementwiseTiling`, or None for the default.
        value: A number. An integer may have up to 32 bits.
    """
    check_tensors("Fill", out=out)
    target = as_bytes(out)
    dtype, bits = str(target.dtype), bits_of(out.dtype)
    if "INT" in dtype:
        count = 2 ** min(bits, 32)
        least = 0 if dtype.startswith("U") else -count // 2
        value = int(as_number(value, "value", least, least + count - 1))
    else:
        value = as_number(value, "value", -math.inf, math.inf)
    if not Target.has("vector_dup", dtype):
        dtype = "FP16" if bits <= 8 else "INT32" if "INT" in dtype else "FP32"
    formula = Formula(
        lambda tile: vector_dup(value, tile, list(shape_of(tile)))()[0], dtype, temporaries=1
    )
    return Plan(
        "Fill",
        [],
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, [], out),
        lambda chosen: fill_tiles(formula, merge_axes([], target)[0], chosen),
    )


@kernel
def relu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = max(x, 0)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    check_tensors("Relu", x=x, out=out)
    formula = Formula(_rectified, arithmetic_dtype([x, out], integers=True))
    return broadcasting("Relu", formula, [x], out, tiling)


@kernel
def exp(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = exp(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Exp", vexp, [x], out, tiling, integers=False)


@kernel
def log(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = ln(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _one_instruction("Log", vln, [x], out, tiling, integers=False)


@kernel
def cast(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x, in out's dtype. Floats become integers by truncation, as in NumPy.

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    check_tensors("Cast", x=x, out=out)
    round_mode = "trunc" if "INT" in str(out.dtype) and "INT" not in str(x.dtype) else None
    is_direct = "FP32" in (x.dtype, out.dtype) and not {x.dtype, out.dtype} & {
        "INT4",
        "INT8",
        "UINT8",
        "INT16",
    }
    formula = Formula(
        lambda tile, result: converted(tile, out.dtype, result, round_mode),
        None,
        temporaries=0 if is_direct else 2,
    )
    return broadcasting("Cast", formula, [x], out, tiling)


@kernel
def tensor_move(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    check_tensors("TensorMove", x=x, out=out)
    return broadcasting(
        "TensorMove", Formula(lambda tile, _: tile, None, buffers=1), [x], out, tiling
    )
