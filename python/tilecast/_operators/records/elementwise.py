"""Elementwise operators."""

from __future__ import annotations

from tilecast import ops
from tilecast._operators import readers as read
from tilecast._operators import vector_spaces
from tilecast._operators.record import OperatorRecord, Space

ELEMENTWISE = Space("aiv", vector_spaces.elementwise_space)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(ops.add, ELEMENTWISE, {"Add AddV2": read.binary, "Adds": read.with_scalar}),
    OperatorRecord(ops.mul, ELEMENTWISE, {"Mul": read.binary, "Muls": read.with_scalar}),
    OperatorRecord(ops.sub, ELEMENTWISE, {"Sub": read.binary}),
    OperatorRecord(ops.real_div, ELEMENTWISE, {"RealDiv Div": read.binary}),
    OperatorRecord(ops.maximum, ELEMENTWISE, {"Maximum Minimum": read.binary}),
    OperatorRecord(ops.cast, ELEMENTWISE, {"Cast": read.cast}),
    OperatorRecord(ops.relu, ELEMENTWISE, {"Relu": read.unary}),
    OperatorRecord(ops.gelu, ELEMENTWISE, {"Gelu GeluV2": read.gelu}),
    OperatorRecord(ops.sigmoid, ELEMENTWISE, {"Sigmoid": read.unary}),
    OperatorRecord(ops.mish, ELEMENTWISE, {"Mish": read.unary}),
    OperatorRecord(ops.exp, ELEMENTWISE, {"Exp": read.unary}),
    OperatorRecord(ops.log, ELEMENTWISE, {"Log": read.unary}),
    OperatorRecord(ops.tensor_move, ELEMENTWISE, {"TensorMove": read.unary}),
    OperatorRecord(ops.swiglu, ELEMENTWISE, {"SwiGlu": read.swiglu}),
    OperatorRecord(ops.swiglu_grad, ELEMENTWISE, {"SwiGluGrad": read.swiglu_grad}, is_fitted=False),
    OperatorRecord(ops.fast_gelu, ELEMENTWISE, {"FastGelu": read.unary}, is_fitted=False),
    OperatorRecord(ops.axpy, ELEMENTWISE, {"Axpy AxpyV2": read.binary}, is_fitted=False),
    OperatorRecord(
        ops.fill,
        ELEMENTWISE,
        {"Fill": read.fill, "ZerosLike OnesLike": read.fill_like},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.apply_adam_w, ELEMENTWISE, {"ApplyAdamW ApplyAdamWV2": read.adam_w}, is_fitted=False
    ),
)
