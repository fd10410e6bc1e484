"""Elementwise functions, comparisons and choices. Inputs broadcast as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from tilecast import Tensor

from ._broadcasting import MOST_FP32, MapPlan, Tiling, arithmetic_dtype, broadcasting, mapped
from ._checks import as_choice, as_number, check_tensors, refuse
from ._expression import (
    Condition,
    Operand,
    Value,
    constant,
    exp,
    least,
    ln,
    most,
    polynomial,
    root,
    rounded,
    traced,
    where,
)
from ._plan import kernel
from ._vector_costs import ordering_cycles_an_element

_COMPARISONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "Less",
    "le": "LessEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
}
_TRUTH_DTYPES = ("BOOL", "INT8", "UINT8")

# Pi / 2 in pieces. The first three have 8 bits, so that their multiples are exact in FP32.
_SHORT_PIECES = (201 / 2**7, 253 / 2**19, 170 / 2**27)
_QUARTER_TURN_PIECES = (*_SHORT_PIECES, math.pi / 2 - sum(_SHORT_PIECES))
_SINE_TERMS = [(-1) ** k / math.factorial(2 * k + 1) for k in range(5)]
_COSINE_TERMS = [(-1) ** k / math.factorial(2 * k) for k in range(6)]

_SIMPLE_POWERS: dict[float, Callable[[Value], Value]] = {
    1: lambda x: x * 1,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: root,
    -0.5: lambda x: 1 / root(x),
    -1: lambda x: 1 / x,
}


def _in_own_dtype(
    op_type: str, expression: Callable[..., Value], out: Tensor, tiling: Tiling, **inputs: Tensor
) -> MapPlan:
    """For expressions that round nothing, and use only what integers have too."""
    check_tensors(op_type, **inputs, out=out)
    *sources, _ = tensors = [*inputs.values(), out]
    formula = traced(expression, tensors, arithmetic_dtype(tensors, integers=True))
    return broadcasting(op_type, formula, sources, out, tiling)


def _is_whole(x: Value) -> Condition:
    return Condition(rounded(x), "eq", x)


def _sine(x: Value, quarter_turns_ahead: int) -> Value:
    turns, rest = rounded(x * (2 / math.pi)), x
    for piece in _QUARTER_TURN_PIECES:
        rest = rest + turns * -piece
    square = rest * rest
    sine, cosine = polynomial(square, _SINE_TERMS) * rest, polynomial(square, _COSINE_TERMS)
    turns = turns + quarter_turns_ahead if quarter_turns_ahead else turns
    size = where(_is_whole(turns * 0.5), sine, cosine)
    return where(_is_whole(rounded(turns * 0.5 - 0.25) * 0.5), size, -size)


@kernel
def sin(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = sin(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Sin", lambda x: _sine(x, 0), out, tiling, x=x)


@kernel
def cos(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = cos(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Cos", lambda x: _sine(x, 1), out, tiling, x=x)


@kernel
def sqrt(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = sqrt(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Sqrt", root, out, tiling, x=x)


@kernel
def rsqrt(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 / sqrt(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Rsqrt", _SIMPLE_POWERS[-0.5], out, tiling, x=x)


@kernel
def reciprocal(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 / x

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Reciprocal", _SIMPLE_POWERS[-1], out, tiling, x=x)


def _power(x: Value, y: Value) -> Value:
    """No step gives an infinity or a NaN unless the result is one."""
    is_zero = Condition(x, "eq", 0)
    base = where(is_zero, where(Condition(y, "lt", 0), 0, 1), x)
    size = exp(ln(where(_is_whole(y), abs(base), base)) * y)
    sign = where(Condition(x, "lt", 0), where(_is_whole(y * 0.5), 1, -1), 1)
    return size * where(is_zero, where(Condition(y, "gt", 0), 0, 1), sign)


@kernel
def power(x: Tensor, y: Tensor | float, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x ** y

    Args:
        x: The input.
        y: A tensor or a number.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    if isinstance(y, Tensor):
        return mapped("Pow", _power, out, tiling, x=x, y=y)
    exponent = as_number(y, "y", -MOST_FP32, MOST_FP32)
    expression = _SIMPLE_POWERS.get(exponent, lambda x: _power(x, constant(exponent)))
    return mapped("Pows", expression, out, tiling, x=x)


@kernel
def negative(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = -x

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(tile: Value) -> Value:
        return constant(0) - tile if "INT" in str(x.dtype) else -tile

    return _in_own_dtype("Neg", expression, out, tiling, x=x)


@kernel
def absolute(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = |x|

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(tile: Value) -> Value:
        return most(constant(0) - tile, tile) if "INT" in str(x.dtype) else abs(tile)

    return _in_own_dtype("Abs", expression, out, tiling, x=x)


@kernel
def clip(x: Tensor, low: Tensor, high: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = min(max(x, low), high)

    Args:
        x: The input.
        low: A tensor of lower limits.
        high: A tensor of upper limits.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(x: Value, low: Value, high: Value) -> Value:
        return least(most(x, low), high)

    return _in_own_dtype("ClipByValue", expression, out, tiling, x=x, low=low, high=high)


@kernel
def addcmul(
    x: Tensor, y: Tensor, z: Tensor, out: Tensor, tiling: Tiling = None, *, value: float = 1.0
) -> MapPlan:
    """out = x + value * y * z

    Args:
        x: The input.
        y: The second input.
        z: The third input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        value: A number.
    """
    value = as_number(value, "value", -MOST_FP32, MOST_FP32)
    return mapped("Addcmul", lambda x, y, z: x + y * z * value, out, tiling, x=x, y=y, z=z)


@kernel
def addcdiv(
    x: Tensor, y: Tensor, z: Tensor, out: Tensor, tiling: Tiling = None, *, value: float = 1.0
) -> MapPlan:
    """out = x + value * y / z

    Args:
        x: The input.
        y: The second input.
        z: The third input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        value: A number.
    """
    value = as_number(value, "value", -MOST_FP32, MOST_FP32)
    return mapped("Addcdiv", lambda x, y, z: x + y / z * value, out, tiling, x=x, y=y, z=z)


@kernel
def compare(
    x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None, *, mode: str = "eq"
) -> MapPlan:
    """out = 1 where the comparison of x with y is true, else 0

    Args:
        x: The input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        mode: "eq", "ne", "lt", "le", "gt" or "ge".
    """
    mode = as_choice(mode, "mode", list(_COMPARISONS))
    check_tensors(_COMPARISONS[mode], x=x, y=y, out=out)
    dtype = arithmetic_dtype([x, y], integers=False)
    formula = traced(lambda x, y: where(Condition(x, mode, y), 1, 0), [x, y, out], dtype)
    formula = replace(formula, cycles_an_element=ordering_cycles_an_element(x))
    return broadcasting(_COMPARISONS[mode], formula, [x, y], out, tiling)


def _check_truths(op_type: str, **tensors: Tensor) -> None:
    check_tensors(op_type, **tensors)
    for name, tensor in tensors.items():
        if tensor.dtype not in _TRUTH_DTYPES:
            refuse(f"{op_type}: {name} is {tensor.dtype} but must be BOOL, INT8 or UINT8")


def _logical(
    op_type: str, expression: Callable[..., Value], out: Tensor, tiling: Tiling, **inputs: Tensor
) -> MapPlan:
    _check_truths(op_type, **inputs)
    return _in_own_dtype(op_type, expression, out, tiling, **inputs)


@kernel
def logical_not(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 where x is 0, else 0

    Args:
        x: The input: BOOL, INT8 or UINT8.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _logical("LogicalNot", lambda x: 1 - least(abs(x), 1), out, tiling, x=x)


@kernel
def logical_and(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 where neither x nor y is 0, else 0

    Args:
        x: The input: BOOL, INT8 or UINT8.
        y: The second input, of those dtypes.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _logical("LogicalAnd", lambda x, y: least(abs(x * y), 1), out, tiling, x=x, y=y)


@kernel
def logical_or(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 0 where both x and y are 0, else 1

    Args:
        x: The input: BOOL, INT8 or UINT8.
        y: The second input, of those dtypes.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return _logical("LogicalOr", lambda x, y: least(abs(x) + abs(y), 1), out, tiling, x=x, y=y)


@kernel
def select(condition: Tensor, x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x where condition is not 0, else y

    Args:
        condition: BOOL, INT8 or UINT8.
        x: The first input.
        y: The second input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(condition: Value, x: Operand, y: Operand) -> Value:
        return where(Condition(condition, "ne", 0), x, y)

    _check_truths("Select", condition=condition)
    check_tensors("Select", x=x, y=y, out=out)
    tensors = [condition, x, y, out]
    formula = traced(expression, tensors, arithmetic_dtype(tensors, integers=False))
    return broadcasting("Select", formula, tensors[:-1], out, tiling)


def _scaled(
    op_type: str,
    expression: Callable[..., Value],
    out: Tensor,
    tiling: Tiling,
    offset: Tensor | None,
    **inputs: Tensor,
) -> MapPlan:
    if offset is not None:
        inputs["offset"] = offset
    check_tensors(op_type, **inputs, out=out)
    sources = list(inputs.values())
    formula = replace(traced(expression, [*sources, out]), pads_rows_itself=True)
    return broadcasting(op_type, formula, sources, out, tiling)


@kernel
def quantize(
    x: Tensor, scale: Tensor, out: Tensor, tiling: Tiling = None, *, offset: Tensor | None = None
) -> MapPlan:
    """out = x / scale + offset, rounded and saturated to out's dtype

    Args:
        x: The input.
        scale: A tensor of divisors.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        offset: A tensor of offsets.
    """

    def expression(x: Value, scale: Value, offset: Value | None = None) -> Value:
        scaled = x * (1 / scale)  # there are few scales, and a division is slow
        scaled = scaled if offset is None else scaled + offset
        # Narrow integers are reached through FP16, which would round a first time.
        return rounded(scaled) if out.dtype in ("INT4", "INT8", "UINT8") else scaled

    return _scaled("Quantize", expression, out, tiling, offset, x=x, scale=scale)


@kernel
def dequantize(
    x: Tensor, scale: Tensor, out: Tensor, tiling: Tiling = None, *, offset: Tensor | None = None
) -> MapPlan:
    """out = (x - offset) * scale

    Args:
        x: The input.
        scale: A tensor of factors.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        offset: A tensor of offsets.
    """

    def expression(x: Value, scale: Value, offset: Value | None = None) -> Value:
        return (x if offset is None else x - offset) * scale

    return _scaled("Dequantize", expression, out, tiling, offset, x=x, scale=scale)
