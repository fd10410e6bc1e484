"""Elementwise kernels of a training step. Each has several outputs, and works in FP32."""

from __future__ import annotations

import math

from tilecast import Tensor, vadd, vadds, vaxpy, vdiv, vector_dup, vexp, vmul, vmuls, vsqrt, vsub

from ._broadcasting import MapPlan, Tiling
from ._checks import as_count, as_number, check_alike, check_shape, check_tensors, refuse
from ._common import as_rows, shape_of
from ._exp_range import limit_gate
from ._map import (
    ElementwiseTiling,
    Formula,
    default_cores,
    default_map_tiling,
    map_tiles,
    merge_axes,
)
from ._plan import Plan, kernel
from ._vector_costs import NumberInGm, fused_setup_cycles, gm_number_cycles, swiglu_setup_cycles

_NUMBERS = 7  # the rate, the decay, epsilon, and both betas with their powers
_MOST_FACTOR = 1e30
_MOST_BETA = 1 - 1e-7  # the bias correction divides by 1 - beta


@kernel
def apply_adam_w(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    tiling: Tiling = None,
    *,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    weight_decay: float = 1e-2,
    epsilon: float = 1e-8,
    step: int = 1,
) -> MapPlan:
    """One step of AdamW. It updates var, m and v in place.

    Args:
        var: The parameters. All four tensors have one shape and dtype.
        m: The first moment.
        v: The second moment.
        grad: The gradient of var.
        tiling: An `ElementwiseTiling`, or None for the default.
        lr: The learning rate.
        beta1: The decay rate of m.
        beta2: The decay rate of v.
        weight_decay: The rate of weight decay.
        epsilon: Added to the denominator.
        step: The step's number, from 1.
    """
    check_alike("ApplyAdamW", var=var, m=m, v=v, grad=grad)
    numbers_in_gm = _NUMBERS if isinstance(lr, NumberInGm) else 0
    lr, epsilon = (
        as_number(lr, "lr", 0, _MOST_FACTOR),
        as_number(epsilon, "epsilon", 0, _MOST_FACTOR),
    )
    beta1, beta2 = (
        as_number(beta1, "beta1", 0, _MOST_BETA),
        as_number(beta2, "beta2", 0, _MOST_BETA),
    )
    weight_decay = as_number(weight_decay, "weight_decay", 0, _MOST_FACTOR)
    step = as_count(step, "step")

    def compute(*tiles: Tensor) -> Tensor:
        old_var, old_m, old_v, gradient, new_var, new_m, new_v = tiles
        vmuls(old_m, beta1, new_m)()
        vaxpy(gradient, 1 - beta1, new_m)()
        vmuls(old_v, beta2, new_v)()
        vaxpy(vmul(gradient, gradient, gradient)()[0], 1 - beta2, new_v)()
        (change,) = vmuls(new_v, 1 / (1 - beta2**step), gradient)()
        vsqrt(change, change)()
        vadds(change, epsilon, change)()
        vdiv(new_m, change, change)()
        vmuls(old_var, 1 - lr * weight_decay, new_var)()
        return vaxpy(change, -lr / (1 - beta1**step), new_var)()[0]

    def record(chosen: ElementwiseTiling) -> None:
        merged = merge_axes([var, m, v], grad)
        map_tiles(formula, [*merged, *merged[:3]], chosen)

    cores = default_cores(math.prod(shape_of(var)), 32)
    setup_cycles = max(
        fused_setup_cycles("optimizer_setup", cores), gm_number_cycles(numbers_in_gm, cores)
    )
    formula = Formula(compute, "FP32", setup_cycles=setup_cycles, stacked=4, outputs=3)
    inputs = [var, m, v, grad]
    return Plan(
        "ApplyAdamW",
        inputs,
        inputs[:3],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, inputs, var),
        record,
    )


@kernel
def swiglu_grad(grad: Tensor, x: Tensor, out: Tensor, tiling: Tiling = None) -> MapPlan:
    """out = the gradient of x of `swiglu`

    Args:
        grad: The gradient of the forward result.
        x: The input of the forward pass.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
    """

    def compute(*tiles: Tensor) -> Tensor:
        gate, value, gradient, of_gate, of_value = tiles
        (one,) = vector_dup(1.0, Tensor("UB", "FP32"), [1])()
        limit_gate(gate)
        (sigmoid,) = vmuls(gate, -1.0, of_gate)()
        vexp(sigmoid, sigmoid)()
        vadds(sigmoid, 1.0, sigmoid)()
        vdiv(one, sigmoid, sigmoid)()
        (swish,) = vmul(gate, sigmoid, gate)()
        # The slope of swish is sigmoid + swish - sigmoid * swish.
        vmul(sigmoid, swish, of_value)()
        vadd(sigmoid, swish, of_gate)()
        vsub(of_gate, of_value, of_gate)()
        vmul(of_gate, value, of_gate)()
        vmul(of_gate, gradient, of_gate)()
        return vmul(swish, gradient, of_value)()[0]

    check_tensors("SwiGluGrad", grad=grad)
    check_alike("SwiGluGrad", x=x, out=out)
    *outer, width = shape_of(x)
    if width % 2:
        refuse(f"SwiGluGrad: x's last dimension is {width} but must be even")
    half = width // 2
    check_shape("SwiGluGrad", "grad", grad, [*outer, half])
    setup_cycles = swiglu_setup_cycles(math.prod(outer) * half)
    formula = Formula(compute, "FP32", setup_cycles=setup_cycles, stacked=2, outputs=2)
    halves = [slice(half), slice(half, None)]
    inputs = [*(as_rows(x)[:, each] for each in halves), as_rows(grad)]
    outputs = [as_rows(out)[:, each] for each in halves]
    return Plan(
        "SwiGluGrad",
        [grad, x],
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, inputs, outputs[0]),
        lambda chosen: map_tiles(formula, [*inputs, *outputs], chosen),
    )
