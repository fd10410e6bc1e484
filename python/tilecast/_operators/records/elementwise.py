"""Elementwise operators."""

from __future__ import annotations

import functools
from collections.abc import Callable

from tilecast import ops
from tilecast._operators.readers import elementwise as read
from tilecast._operators.record import OperatorRecord, Reader, Space
from tilecast._operators.spaces.elementwise import elementwise_space

ELEMENTWISE = Space("aiv", elementwise_space)
_COMPARISONS = {
    "Equal": "eq",
    "NotEqual": "ne",
    "Less": "lt",
    "LessEqual": "le",
    "Greater": "gt",
    "GreaterEqual": "ge",
}


def _record(
    kernel: Callable[..., None], names: dict[str, Reader], is_fitted: bool = True
) -> OperatorRecord:
    return OperatorRecord(kernel, ELEMENTWISE, names, is_fitted)


def _unary(name: str, *others: str) -> dict[str, Reader]:
    return {" ".join([name, *others]): read.unary, f"Foreach{name}": read.lists("x")}


def _with_lists(name: str) -> dict[str, Reader]:
    return {
        f"Foreach{name}List": read.lists("x y"),
        f"Foreach{name}Scalar Foreach{name}ScalarList": read.lists("x", "y"),
    }


def _ternary(name: str) -> dict[str, Reader]:
    lists = " ".join(f"Foreach{name}{kind}" for kind in ("Scalar", "ScalarList", "List"))
    return {name: read.inputs("x y z"), lists: read.lists("x y z")}


_with_number = read.with_numbers("y")
_gradient = functools.partial(read.inputs, "grad saved")

RECORDS: tuple[OperatorRecord, ...] = (
    _record(ops.add, {"Add AddV2": read.binary, "Adds": _with_number, **_with_lists("Add")}),
    _record(ops.mul, {"Mul": read.binary, "Muls": _with_number, **_with_lists("Mul")}),
    _record(ops.sub, {"Sub": read.binary, "Subs": _with_number, **_with_lists("Sub")}),
    _record(ops.real_div, {"RealDiv Div": read.binary, "Divs": _with_number, **_with_lists("Div")}),
    _record(ops.maximum, {"Maximum": read.binary, **_with_lists("Maximum")}),
    _record(ops.minimum, {"Minimum": read.binary, **_with_lists("Minimum")}),
    _record(ops.cast, {"Cast": read.cast}),
    _record(ops.relu, {"Relu": read.unary}),
    _record(ops.gelu, {"Gelu GeluV2": read.gelu}),
    _record(ops.fast_gelu, {"FastGelu": read.unary}),
    _record(ops.sigmoid, _unary("Sigmoid")),
    _record(ops.silu, {"Swish Silu": read.unary}, is_fitted=False),
    _record(ops.tanh, _unary("Tanh"), is_fitted=False),
    _record(ops.mish, {"Mish": read.unary}),
    _record(ops.exp, _unary("Exp")),
    _record(ops.log, _unary("Log")),
    _record(ops.sin, _unary("Sin")),
    _record(ops.cos, _unary("Cos")),
    _record(ops.sqrt, _unary("Sqrt", "LpNormUpdate", "LpNormUpdateV2")),
    _record(ops.rsqrt, {"Rsqrt": read.unary}, is_fitted=False),
    _record(ops.reciprocal, _unary("Reciprocal", "Inv")),
    _record(ops.absolute, _unary("Abs")),
    _record(ops.negative, _unary("Neg"), is_fitted=False),
    _record(ops.power, {"Pow Pows Power": read.power, "Square": read.inputs("x", y=2)}),
    _record(ops.tensor_move, {"TensorMove": read.unary, "ForeachCopy": read.lists("x")}),
    _record(ops.axpy, {"Axpy AxpyV2": read.binary, "ForeachLerpScalar": read.lists("x y")}),
    _record(ops.addcmul, _ternary("Addcmul"), is_fitted=False),
    _record(ops.addcdiv, _ternary("Addcdiv"), is_fitted=False),
    _record(ops.clip, {"ClipByValue ClipByValueV2": read.inputs("x low high")}, is_fitted=False),
    _record(
        ops.compare,
        {name: read.inputs("x y", "INT8", mode=mode) for name, mode in _COMPARISONS.items()},
    ),
    _record(ops.logical_not, {"LogicalNot": read.unary}),
    _record(ops.logical_and, {"LogicalAnd": read.binary}),
    _record(ops.logical_or, {"LogicalOr": read.binary}),
    _record(
        ops.select,
        {"Select SelectV2": read.inputs("condition x y"), "MaskedFill": read.masked_fill},
        is_fitted=False,
    ),
    _record(ops.dropout, {"DropOutDoMask": read.dropout}),
    _record(ops.tril, {"Tril": read.unary}, is_fitted=False),
    _record(ops.triu, {"Triu": read.unary}, is_fitted=False),
    _record(ops.arange, {"Range": read.arange}),
    _record(
        ops.fill,
        {
            "Fill": read.fill,
            "ZerosLike OnesLike Fills": read.fill_like,
            "MemSet": read.mem_set,
            "ForeachZeroInplace": read.zeroed_list,
        },
    ),
    _record(ops.swiglu, {"SwiGlu": read.swiglu}),
    _record(ops.swiglu_grad, {"SwiGluGrad": read.swiglu_grad}),
    _record(
        ops.activation_grad,
        {
            "ReluGrad ThresholdGradV2D": _gradient(activation="relu"),
            "GeluGrad GeluGradV2": read.gelu_grad,
            "FastGeluGrad": _gradient(activation="fast_gelu"),
            "SwishGrad SiluGrad": _gradient(activation="silu"),
            "SigmoidGrad": read.inputs("saved grad", activation="sigmoid"),
            "TanhGrad": read.inputs("saved grad", activation="tanh"),
        },
        is_fitted=False,
    ),
    _record(ops.apply_adam_w, {"ApplyAdamW ApplyAdamWV2": read.adam_w}),
    _record(
        ops.rope,
        {
            "RotaryPositionEmbedding": read.rope(),
            "RotaryMul": read.rope("half"),
            "InterleaveRope": read.rope("interleaved"),
            "ApplyRotaryPosEmb": read.rope_of_query_and_key,
        },
    ),
    _record(
        ops.rope_grad,
        {"RotaryPositionEmbeddingGrad": read.rope_grad, "RotaryMulGrad": read.rotary_mul_grad},
    ),
    _record(ops.quantize, {"AscendQuant AscendQuantV2 Quantize": read.quantize}, is_fitted=False),
    _record(
        ops.dequantize,
        {"AscendAntiQuant AscendAntiQuantV2 AscendDequant": read.dequantize},
        is_fitted=False,
    ),
)
