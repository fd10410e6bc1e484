"""Keeps the exp(-x) of a sigmoid finite, at the cost of one instruction.

Kernels that stand for Huawei's go without it: they compute no values, and their costs are fitted
to the plain formulas.
"""

from __future__ import annotations

from tilecast import Tensor, vector_dup, vmax, vmaxs
from tilecast.ops import Target

from ._expression import Value, most
from ._library import predicts_library

LEAST_GATE = -87.0  # FP32 holds exp(87), and the sigmoid is under 1e-37 there


def not_under(x: Value, limit: float) -> Value:
    return x if predicts_library() else most(x, limit)


def limit_gate(gate: Tensor) -> None:
    """In place, on an FP32 tile."""
    if predicts_library():
        return
    if Target.has("vmaxs", "FP32"):
        vmaxs(gate, LEAST_GATE, gate)()
    else:
        vmax(gate, vector_dup(LEAST_GATE, Tensor("UB", "FP32"), [1])()[0], gate)()
