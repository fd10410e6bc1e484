"""Elementwise kernels. Inputs broadcast as in NumPy, and the result is cast to out's dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tilecast import (
    Tensor,
    vabs,
    vadd,
    vadds,
    vdiv,
    vector_dup,
    vexp,
    vln,
    vmax,
    vmaxs,
    vmin,
    vmins,
    vmul,
    vmuls,
    vrelu,
    vsub,
)
from tilecast.ops import Target

from ._checks import (
    as_choice,
    as_number,
    check_shape,
    check_tensors,
    refuse,
)
from ._common import (
    as_rows,
    bits_of,
    broadcast,
    converted,
    shape_of,
)
from ._library import scalar_cycles
from ._map import ElementwiseTiling, Formula, default_map_tiling, fill_tiles, map_tiles, merge_axes
from ._plan import Plan, kernel

Tiling = ElementwiseTiling | None
MapPlan = Plan[ElementwiseTiling]

# GELU is x * sigmoid(x * p(x * x)). The first p gives the tanh form exactly. The second is fitted
# to the erf form, to 3e-5, and holds up to x * x = 50, where the sigmoid has long saturated.
_GELU_POLYNOMIALS = {
    "tanh": (math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi)),
    "none": (1.5950158, 0.07401129, -0.00070303),
}
_GELU_MOST_SQUARE = 50.0

# tanh as the ratio of the odd and even parts of a Bessel polynomial (Lambert's fraction).
_TANH_ORDER = 11
_TANH_TERMS = [
    math.comb(_TANH_ORDER, k) * 2**k / math.perm(2 * _TANH_ORDER, k) for k in range(_TANH_ORDER + 1)
]
_TANH_MOST_ARGUMENT = 7.5

_FAST_GELU_SLOPE = 1.702
_MOST_FP32 = 3.4028234663852886e38


def _broadcasting(
    op_type: str, formula: Formula, inputs: Sequence[Tensor], out: Tensor, tiling: Tiling
) -> MapPlan:
    shapes = [shape_of(each) for each in inputs]
    if (shape := broadcast(*shapes)) is None:
        refuse(f"{op_type}: {' and '.join(str(list(each)) for each in shapes)} do not broadcast")
    check_shape(op_type, "out", out, shape)
    return Plan(
        op_type,
        inputs,
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, inputs, out),
        lambda chosen: map_tiles(formula, merge_axes(inputs, out), chosen),
    )


def _arithmetic_dtype(tensors: Sequence[Tensor], integers: bool) -> str:
    """The tensors' own dtype where the vector unit has it, otherwise a wider one."""
    dtypes = {each.dtype for each in tensors}
    if dtypes <= {"FP16", "INT8", "UINT8"}:
        return "FP16"
    if integers and dtypes in ({"INT16"}, {"INT32"}):
        return str(dtypes.pop())
    return "FP32"


def _limited(name: str, tile: Tensor, limit: float, result: Tensor) -> Tensor:
    """By "vmins" or "vmaxs". A chip without them takes the limit from a tensor."""
    with_number, with_tensor = (vmins, vmin) if name == "vmins" else (vmaxs, vmax)
    if Target.has(name, tile.dtype):
        return with_number(tile, limit, result)()[0]
    return with_tensor(tile, vector_dup(limit, Tensor("UB", tile.dtype), [1])()[0], result)()[0]


def _rectified(tile: Tensor, result: Tensor) -> Tensor:
    # vrelu takes no INT16, and a float type on the way would round it.
    if tile.dtype != "INT16" and Target.has("vrelu", tile.dtype):
        return vrelu(tile, result)()[0]
    return _limited("vmaxs", tile, 0, result)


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
        lambda *tiles: instruction(*tiles)()[0], _arithmetic_dtype([*inputs, out], integers)
    )
    return _broadcasting(op_type, formula, inputs, out, tiling)


@kernel
def add(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x + y"""
    return _one_instruction("Add", vadd, [x, y], out, tiling, integers=True)


@kernel
def sub(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x - y"""
    return _one_instruction("Sub", vsub, [x, y], out, tiling, integers=True)


@kernel
def mul(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * y"""
    return _one_instruction("Mul", vmul, [x, y], out, tiling, integers=True)


@kernel
def real_div(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x / y"""
    return _one_instruction("RealDiv", vdiv, [x, y], out, tiling, integers=False)


@kernel
def maximum(x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = max(x, y)"""
    return _one_instruction("Maximum", vmax, [x, y], out, tiling, integers=True)


@kernel
def axpy(
    x: Tensor, y: Tensor, out: Tensor, tiling: Tiling = None, *, alpha: float = 1.0
) -> MapPlan:
    """out = x + alpha * y"""
    alpha = as_number(alpha, "alpha", -_MOST_FP32, _MOST_FP32)

    def compute(tile: Tensor, other: Tensor, result: Tensor) -> Tensor:
        return vadd(tile, vmuls(other, alpha, Tensor("UB"))()[0], result)()[0]

    check_tensors("Axpy", x=x, y=y, out=out)
    return _broadcasting("Axpy", Formula(compute, "FP32", temporaries=1), [x, y], out, tiling)


@kernel
def fill(out: Tensor, tiling: Tiling = None, *, value: float = 0) -> MapPlan:
    """out = value"""
    check_tensors("Fill", out=out)
    dtype, bits = str(out.dtype), bits_of(out.dtype)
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
        lambda chosen: fill_tiles(formula, merge_axes([], out)[0], chosen),
    )


@kernel
def relu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = max(x, 0)"""
    check_tensors("Relu", x=x, out=out)
    formula = Formula(_rectified, _arithmetic_dtype([x, out], integers=True))
    return _broadcasting("Relu", formula, [x], out, tiling)


@kernel
def exp(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = exp(x)"""
    return _one_instruction("Exp", vexp, [x], out, tiling, integers=False)


@kernel
def log(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = ln(x)"""
    return _one_instruction("Log", vln, [x], out, tiling, integers=False)


@kernel
def cast(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x, in out's dtype. Floats become integers by truncation, as in NumPy."""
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
    return _broadcasting("Cast", formula, [x], out, tiling)


@kernel
def tensor_move(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x"""
    check_tensors("TensorMove", x=x, out=out)
    return _broadcasting(
        "TensorMove", Formula(lambda tile, _: tile, None, buffers=1), [x], out, tiling
    )


def _over_one_plus_exp(x: Tensor, power: Tensor, result: Tensor) -> Tensor:
    """x / (1 + exp(power)), which overwrites `power`."""
    vexp(power, power)()
    vadds(power, 1.0, power)()
    return vdiv(x, power, result)()[0]


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """By Horner's rule. The coefficients start with the constant."""
    (total,) = vmuls(x, coefficients[-1], Tensor("UB"))()
    for coefficient in reversed(coefficients[1:-1]):
        vadds(total, coefficient, total)()
        vmul(total, x, total)()
    return vadds(total, coefficients[0], total)()[0]


@kernel
def sigmoid(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = 1 / (1 + exp(-x))"""

    def compute(tile: Tensor, result: Tensor) -> Tensor:
        (one,) = vector_dup(1.0, Tensor("UB", "FP32"), [1])()
        return _over_one_plus_exp(one, vmuls(tile, -1.0, result)()[0], result)

    check_tensors("Sigmoid", x=x, out=out)
    return _broadcasting("Sigmoid", Formula(compute, "FP32"), [x], out, tiling)


@kernel
def gelu(x: Tensor, out: Tensor, tiling: Tiling = None, *, approximate: str = "none") -> MapPlan:
    """out = x * Phi(x), or with approximate="tanh" its usual approximation"""
    coefficients = _GELU_POLYNOMIALS[as_choice(approximate, "approximate", list(_GELU_POLYNOMIALS))]

    def compute(tile: Tensor, result: Tensor) -> Tensor:
        (square,) = vmul(tile, tile, result)()
        _limited("vmins", square, _GELU_MOST_SQUARE, square)
        power = _polynomial(square, [-each for each in coefficients])
        return _over_one_plus_exp(tile, vmul(power, tile, power)()[0], result)

    check_tensors("Gelu", x=x, out=out)
    return _broadcasting("Gelu", Formula(compute, "FP32", temporaries=1), [x], out, tiling)


@kernel
def fast_gelu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * sigmoid(1.702 * x)"""

    def compute(tile: Tensor, result: Tensor) -> Tensor:
        return _over_one_plus_exp(tile, vmuls(tile, -_FAST_GELU_SLOPE, result)()[0], result)

    check_tensors("FastGelu", x=x, out=out)
    return _broadcasting("FastGelu", Formula(compute, "FP32"), [x], out, tiling)


@kernel
def mish(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = x * tanh(ln(1 + exp(x)))"""

    def compute(tile: Tensor, result: Tensor) -> Tensor:
        # Softplus as max(x, 0) + ln(1 + exp(-|x|)), which cannot overflow.
        (soft,) = vabs(tile, result)()
        vmuls(soft, -1.0, soft)()
        vexp(soft, soft)()
        vadds(soft, 1.0, soft)()
        vln(soft, soft)()
        vadd(soft, _rectified(tile, Tensor("UB")), soft)()
        _limited("vmins", soft, _TANH_MOST_ARGUMENT, soft)
        (square,) = vmul(soft, soft, Tensor("UB"))()
        vmul(soft, _polynomial(square, _TANH_TERMS[1::2]), soft)()
        vdiv(soft, _polynomial(square, _TANH_TERMS[0::2]), soft)()
        return vmul(soft, tile, result)()[0]

    check_tensors("Mish", x=x, out=out)
    return _broadcasting("Mish", Formula(compute, "FP32", temporaries=2), [x], out, tiling)


@kernel
def swiglu(x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = a * sigmoid(a) * b, where a and b are the halves of x's last axis"""

    def compute(gate: Tensor, value: Tensor, result: Tensor) -> Tensor:
        _over_one_plus_exp(gate, vmuls(gate, -1.0, result)()[0], result)
        return vmul(result, value, result)()[0]

    check_tensors("SwiGlu", x=x, out=out)
    *outer, width = shape_of(x)
    if width % 2:
        refuse(f"SwiGlu: x's last dimension is {width} but must be even")
    half = width // 2
    check_shape("SwiGlu", "out", out, [*outer, half])
    formula = Formula(compute, "FP32", setup_cycles=scalar_cycles("swiglu_setup"))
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
