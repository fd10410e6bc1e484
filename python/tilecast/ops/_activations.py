"""Activations and their gradients. All work in FP32."""

from __future__ import annotations

import math
from collections.abc import Callable

from tilecast import Tensor, vadds, vdiv, vexp, vmul, vmuls

from ._broadcasting import MapPlan, Tiling, mapped
from ._checks import as_choice, check_shape, check_tensors, refuse
from ._common import as_rows, shape_of
from ._exp_range import LEAST_GATE, limit_gate, not_under
from ._expression import Condition, Value, exp, least, ln, most, polynomial, where
from ._map import ElementwiseTiling, Formula, default_map_tiling, map_tiles
from ._plan import Plan, kernel
from ._vector_costs import swiglu_setup_cycles

# GELU is x * sigmoid(x * p(x * x)). The first p gives the tanh form exactly. The second is fitted
# to the erf form, to 3e-5, and holds up to x * x = 50, where the sigmoid has long saturated.
_GELU_POLYNOMIALS = {
    "tanh": (math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi)),
    "none": (1.5950158, 0.07401129, -0.00070303),
}
_GELU_MOST_SQUARE = 50.0
_GELU_LEAST = -15.0  # keeps exp finite; the result is under 1e-21 there

# tanh as the ratio of the odd and even parts of a Bessel polynomial (Lambert's fraction).
_TANH_ORDER = 11
_TANH_TERMS = [
    math.comb(_TANH_ORDER, k) * 2**k / math.perm(2 * _TANH_ORDER, k) for k in range(_TANH_ORDER + 1)
]
_TANH_MOST_ARGUMENT = 7.5

_TANH_SATURATES = 10.0  # in FP32

_FAST_GELU_SLOPE = 1.702


def _sigmoid(x: Value, slope: float = 1.0) -> Value:
    return 1 / (exp(not_under(x, LEAST_GATE / slope) * -slope) + 1)


def _swish(x: Value, slope: float = 1.0) -> Value:
    x = not_under(x, LEAST_GATE / slope)
    return x / (exp(x * -slope) + 1)


def _tanh(x: Value) -> Value:
    """For an x within _TANH_MOST_ARGUMENT of 0."""
    square = x * x
    return x * polynomial(square, _TANH_TERMS[1::2]) / polynomial(square, _TANH_TERMS[0::2])


def _gelu_power(x: Value, approximate: str) -> Value:
    negated = [-each for each in _GELU_POLYNOMIALS[approximate]]
    return polynomial(least(x * x, _GELU_MOST_SQUARE), negated) * x


@kernel
def sigmoid(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 / (1 + exp(-x))

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Sigmoid", _sigmoid, out, tiling, x=x)


@kernel
def silu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * sigmoid(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("Swish", _swish, out, tiling, x=x)


@kernel
def tanh(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = tanh(x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(x: Value) -> Value:
        power = exp(least(x, _TANH_SATURATES) * 2)
        return (power - 1) / (power + 1)

    return mapped("Tanh", expression, out, tiling, x=x)


@kernel
def gelu(x: Tensor, out: Tensor, tiling: Tiling = None, *, approximate: str = "none") -> MapPlan:
    """out = x * Phi(x), where Phi is the standard normal distribution function

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        approximate: "none" follows the erf form. "tanh" uses the usual tanh approximation.
    """
    form = as_choice(approximate, "approximate", list(_GELU_POLYNOMIALS))

    def expression(x: Value) -> Value:
        x = not_under(x, _GELU_LEAST)
        return x / (exp(_gelu_power(x, form)) + 1)

    return mapped("Gelu", expression, out, tiling, x=x)


@kernel
def fast_gelu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * sigmoid(1.702 * x)

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """
    return mapped("FastGelu", lambda x: _swish(x, _FAST_GELU_SLOPE), out, tiling, x=x)


@kernel
def mish(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * tanh(ln(1 + exp(x)))

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def expression(x: Value) -> Value:
        softplus = ln(exp(-abs(x)) + 1) + most(x, 0)  # this form cannot overflow
        return _tanh(least(softplus, _TANH_MOST_ARGUMENT)) * x

    return mapped("Mish", expression, out, tiling, x=x)


def _swish_slope(x: Value, slope: float = 1.0) -> Value:
    gate = _sigmoid(x, slope)
    return ((gate * -slope + slope) * x + 1) * gate


def _gelu_slope(x: Value) -> Value:
    x = not_under(x, _GELU_LEAST)
    density = exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
    return 1 / (exp(_gelu_power(x, "none")) + 1) + density * x


def _tanh_gelu_slope(x: Value) -> Value:
    x = not_under(x, _GELU_LEAST)
    linear, cubic = _GELU_POLYNOMIALS["tanh"]
    gate = 1 / (exp(_gelu_power(x, "tanh")) + 1)
    return ((1 - gate) * x * (x * x * (3 * cubic) + linear) + 1) * gate


_GRADIENTS: dict[str, tuple[str, Callable[[Value, Value], Value]]] = {
    "relu": ("ReluGrad", lambda grad, x: where(Condition(x, "gt", 0), grad, 0)),
    "sigmoid": ("SigmoidGrad", lambda grad, y: (1 - y) * y * grad),
    "tanh": ("TanhGrad", lambda grad, y: (1 - y * y) * grad),
    "silu": ("SwishGrad", lambda grad, x: _swish_slope(x) * grad),
    "fast_gelu": ("FastGeluGrad", lambda grad, x: _swish_slope(x, _FAST_GELU_SLOPE) * grad),
    "gelu": ("GeluGrad", lambda grad, x: _gelu_slope(x) * grad),
    "gelu_tanh": ("GeluGrad", lambda grad, x: _tanh_gelu_slope(x) * grad),
}


@kernel
def activation_grad(
    grad: Tensor, saved: Tensor, out: Tensor, tiling: Tiling = None, *, activation: str
) -> MapPlan:
    """out = the gradient of an activation's input

    Args:
        grad: The gradient of the forward result.
        saved: The forward result for "sigmoid" and "tanh". The forward input for the others.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        activation: "relu", "silu", "gelu", "gelu_tanh", "fast_gelu", "sigmoid" or "tanh".
    """
    op_type, expression = _GRADIENTS[as_choice(activation, "activation", list(_GRADIENTS))]
    return mapped(op_type, expression, out, tiling, grad=grad, saved=saved)


@kernel
def swiglu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = a * sigmoid(a) * b, where a and b are the halves of x's last axis

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def compute(gate: Tensor, value: Tensor, result: Tensor) -> Tensor:
        limit_gate(gate)
        vmuls(gate, -1.0, result)()
        vexp(result, result)()
        vadds(result, 1.0, result)()
        vdiv(gate, result, result)()
        return vmul(result, value, result)()[0]

    check_tensors("SwiGlu", x=x, out=out)
    *outer, width = shape_of(x)
    if width % 2:
        refuse(f"SwiGlu: x's last dimension is {width} but must be even")
    half = width // 2
    check_shape("SwiGlu", "out", out, [*outer, half])
    formula = Formula(compute, "FP32", setup_cycles=swiglu_setup_cycles(math.prod(outer) * half))
    matrix = as_rows(x)
    halves = [matrix[:, :half], matrix[:, half:]]
    return Plan(
        "SwiGlu",
        [x],
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, halves, out),
        lambda chosen: map_tiles(formula, [*halves, as_rows(out)], chosen),
    )
