"""From a profile's row to an elementwise kernel's arguments, by name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tilecast import Tensor
from tilecast._operators.profiled import NotModelledError, Tensors
from tilecast._operators.record import Arguments, Reader
from tilecast.ops._common import broadcast, shape_of
from tilecast.ops._vector_costs import NumberInGm

# These change only values.
_HARMLESS_ATTRIBUTES = (
    *("offset", "sqrt_mode", "round_mode", "div_mode", "dtype", "relu_flag", "diagonal"),
    *("keep_prob", "p", "min", "max", "threshold", "shift"),
)
_ROPE_MODES = {
    **dict.fromkeys(("0", "2", "half", "quarter"), "half"),
    **dict.fromkeys(("1", "3", "interleave", "interleaved", "interleave-half"), "interleaved"),
}
_MEMSET_ELEMENTS = 8


def _attribute(tensors: Tensors, *names: str, default: Any = None) -> Any:
    given = [tensors.operator.attributes.get(name) for name in names]
    return next((each for each in given if each is not None), default)


def _number(dtype: str | None) -> Tensor:
    """Stands for a number that the library takes from its tiling."""
    return Tensor("GM", dtype, [1], "ND", l2="warm")


def _with_output(tensors: Tensors, inputs: dict[str, Tensor], dtype: str | None) -> Arguments:
    _attribute(tensors, *_HARMLESS_ATTRIBUTES)
    shapes = [shape_of(each) for each in inputs.values()]
    # If they do not broadcast, the kernel says so.
    return {**inputs, "out": tensors.output(broadcast(*shapes) or shapes[0], dtype)}


def inputs(names: str, out_dtype: str | None = None, **fixed: Any) -> Reader:
    """The row's first inputs, under these names. The result's dtype is that of "x" by default."""

    def read(tensors: Tensors) -> Arguments:
        given = {name: tensors.input(index) for index, name in enumerate(names.split())}
        dtype = out_dtype or given.get("x", next(iter(given.values()))).dtype
        return {**_with_output(tensors, given, dtype), **fixed}

    return read


def with_numbers(names: str, out_dtype: str | None = None, **fixed: Any) -> Reader:
    """For a row with one tensor, x. The other operands are numbers."""

    def read(tensors: Tensors) -> Arguments:
        x = tensors.input(0)
        given = {"x": x, **{name: _number(x.dtype) for name in names.split()}}
        return {**_with_output(tensors, given, out_dtype or x.dtype), **fixed}

    return read


unary, binary = inputs("x"), inputs("x y")


def lists(names: str, numbers: str = "", **fixed: Any) -> Reader:
    """A Foreach row holds lists of equal length, and perhaps then its numbers.

    The library shares out each list's elements as if they were one tensor.
    """

    def read(tensors: Tensors) -> Arguments:
        operands, count = tensors.operator.inputs, len(names.split())
        if not (length := len(operands) // count):
            tensors.operand(count - 1)  # says what is missing
        has_numbers = numbers or tensors.operator.op_type.lower().endswith("scalar")
        if count == 1 and has_numbers and length > 1:
            length -= 1
        sizes = [each.elements for each in operands[:length]]
        largest = sizes.index(max(sizes))
        given = {
            name: tensors.input(number * length + largest, [sum(sizes)])
            for number, name in enumerate(names.split())
        }
        dtype = given["x"].dtype
        out = tensors.output([sum(sizes)], dtype, largest)
        return {**given, **{name: _number(dtype) for name in numbers.split()}, "out": out, **fixed}

    return read


def zeroed_list(tensors: Tensors) -> Arguments:
    return {"out": lists("x")(tensors)["out"]}


def cast(tensors: Tensors) -> Arguments:
    if not tensors.operator.outputs or not tensors.operator.outputs[0].dtype:
        raise NotModelledError("Cast needs Output Data Types")
    return unary(tensors)


def gelu(tensors: Tensors) -> Arguments:
    return {**unary(tensors), "approximate": _attribute(tensors, "approximate", default="none")}


def gelu_grad(tensors: Tensors) -> Arguments:
    """Only GeluGradV2 has the choice."""
    is_v2 = tensors.operator.op_type.lower().endswith("v2")
    form = _attribute(tensors, "approximate", default="none" if is_v2 else "tanh")
    return inputs("grad saved", activation="gelu_tanh" if form == "tanh" else "gelu")(tensors)


def power(tensors: Tensors) -> Arguments:
    if len(tensors.operator.inputs) > 1 and tensors.operand(1).elements > 1:
        return binary(tensors)
    if (exponent := _attribute(tensors, "exponent", "power")) is None:
        if tensors.operand(0).elements > 1:
            tensors.assume("the row does not show the exponent, and 2 is taken")
        exponent = 2
    return {**unary(tensors), "y": exponent}


def masked_fill(tensors: Tensors) -> Arguments:
    y, condition = tensors.input(0), tensors.input(1)
    x = tensors.input(2) if len(tensors.operator.inputs) > 2 else _number(y.dtype)
    return _with_output(tensors, {"y": y, "condition": condition, "x": x}, y.dtype)


def dropout(tensors: Tensors) -> Arguments:
    return {**unary(tensors), "mask": tensors.input(1)}


def _stated_output(tensors: Tensors, dtype_index: int) -> Arguments:
    if (shape := tensors.output_shape()) is None:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    dtype = tensors.operator.outputs[0].dtype or tensors.input(dtype_index).dtype
    return {"out": tensors.output(shape or [1], dtype)}


def fill(tensors: Tensors) -> Arguments:
    """Its inputs are the shape and the value."""
    return _stated_output(tensors, 1)


def arange(tensors: Tensors) -> Arguments:
    return _stated_output(tensors, 0)


def fill_like(tensors: Tensors) -> Arguments:
    return {"out": unary(tensors)["out"]}


def mem_set(tensors: Tensors) -> Arguments:
    if tensors.has(0):
        return fill_like(tensors)
    tensors.assume("the row does not show how much is cleared, and one block is taken")
    return {"out": Tensor("GM", "FP32", [_MEMSET_ELEMENTS], "ND")}


def _gated_shape(tensors: Tensors, index: int) -> list[int]:
    """Any axis can be halved as the last one, with those inside it taken into the rows."""
    shape = tensors.operand(index).shape or (1,)
    axis = _attribute(tensors, "dim", "axis", "axes")
    if axis is None:
        # The smaller of the two tensors shows it.
        half = tensors.operand(0).shape if index else tensors.output_shape()
        pairs = zip(shape, half, strict=True) if half and len(half) == len(shape) else ()
        axis = next((at for at, (whole, part) in enumerate(pairs) if whole == 2 * part), -1)
    if isinstance(axis, list) and len(axis) == 1:
        (axis,) = axis
    if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        raise NotModelledError(f"dim is {str(axis)[:60]} but must be an axis of {list(shape)}")
    if shape[axis] % 2:
        raise NotModelledError(f"axis {axis} of {list(shape)} is halved, and must be even")
    return [*shape[:axis], math.prod(shape[axis:])]


def swiglu(tensors: Tensors) -> Arguments:
    *outer, width = shape = _gated_shape(tensors, 0)
    x = tensors.input(0, shape, is_activation=True)
    return {"x": x, "out": tensors.output([*outer, width // 2], x.dtype)}


def swiglu_grad(tensors: Tensors) -> Arguments:
    *outer, width = shape = _gated_shape(tensors, 1)
    is_half = tensors.operand(0).elements * 2 == math.prod(shape)
    grad = tensors.input(0, [*outer, width // 2] if is_half else None, is_activation=True)
    x = tensors.input(1, shape)
    return {"grad": grad, "x": x, "out": tensors.output(shape, x.dtype)}


def adam_w(tensors: Tensors) -> Arguments:
    """ApplyAdamW has seven scalars before the gradient. Lists and ApplyAdamWV2 have none."""
    has_scalars = len(tensors.operator.inputs) > 10
    if tensors.has(11 if has_scalars else 5):
        raise NotModelledError("AdamW with amsgrad is not modelled")
    indices = {"var": 0, "m": 1, "v": 2, "grad": 10 if has_scalars else 3}
    arguments: Arguments = {name: tensors.input(index) for name, index in indices.items()}
    for index, name in enumerate(("var", "m", "v")):  # written in place, and so left in L2
        tensors.output(shape_of(arguments[name]), arguments[name].dtype, index)
    if not tensors.operator.op_type.lower().endswith("v2"):
        arguments["lr"] = NumberInGm(1e-3)
    return arguments


def _rope(
    tensors: Tensors, x: Tensor, cos_index: int, mode: str | None = None, name: str = "x"
) -> Arguments:
    mode = mode or _attribute(tensors, "mode", "rotary_mode")
    if mode is None:
        tensors.assume("the row does not show the rotary mode, and half is taken")
    elif str(mode).lower() not in _ROPE_MODES:
        raise NotModelledError(
            f"the rotary mode is {str(mode)[:60]} but must be half or interleave"
        )
    *outer, width = tensors.operand(cos_index).shape or (1,)
    if len(outer) == 1 and len(tensors.operand(0).shape) == 2 < len(shape_of(x)):
        outer.append(1)  # the heads were split from the rows
    if width < shape_of(x)[-1]:
        tensors.assume("cos is narrower than the rows, but whole rows are taken to turn")
        width = shape_of(x)[-1]
    cos, sin = (tensors.input(cos_index + each, [*outer, width]) for each in (0, 1))
    out = tensors.output(shape_of(x), x.dtype)
    return {
        name: x,
        "cos": cos,
        "sin": sin,
        "out": out,
        "mode": _ROPE_MODES[str(mode or 0).lower()],
    }


def rope(mode: str | None = None) -> Reader:
    return lambda tensors: _rope(tensors, tensors.input(0, is_activation=True), 1, mode)


def rope_of_query_and_key(tensors: Tensors) -> Arguments:
    """Both turn by the same angles, so the key's heads count as more heads of the query."""
    query, key, cos = (tensors.operand(index).shape for index in range(3))
    _attribute(tensors, "layout")
    if len(query) == len(key) == len(cos) == 2 and cos[1] and query[1] % cos[1] == 0:
        depth = cos[1]  # a row holds all heads
        query, key, cos = ((rows, width // depth, depth) for rows, width in (query, key, cos))
    if len(query) == len(key) == len(cos):
        for axis in reversed(range(len(query) - 1)):
            others = [(*each[:axis], *each[axis + 1 :]) for each in (query, key)]
            if cos[axis] == 1 and others[0] == others[1]:
                shape = [*query[:axis], query[axis] + key[axis], *query[axis + 1 :]]
                return _rope(tensors, tensors.input(0, shape, is_activation=True), 2)
    raise NotModelledError(
        f"the query {list(query)} and the key {list(key)} must differ only on an axis where cos "
        f"{list(cos)} is 1"
    )


def _note_angle_gradients(tensors: Tensors) -> None:
    tensors.assume("the gradients of cos and sin are left out")


def rope_grad(tensors: Tensors) -> Arguments:
    if tensors.has(3):
        _note_angle_gradients(tensors)
    return _rope(tensors, tensors.input(0, is_activation=True), 1, name="grad")


def rotary_mul_grad(tensors: Tensors) -> Arguments:
    """Its inputs are x, cos, sin and the gradient."""
    if tensors.operator.flag("need_backward") is not False:
        _note_angle_gradients(tensors)
    return _rope(tensors, tensors.input(3, is_activation=True), 1, "half", name="grad")


def _factors(tensors: Tensors, index: int, shape: Sequence[int]) -> Tensor:
    """A scale or an offset, lined up with its axis of x."""
    operand, axis = tensors.operand(index), _attribute(tensors, "axis")
    size = list(operand.shape or [1])
    is_aligned = broadcast(shape, size) == list(shape)
    if operand.elements == 1:
        size = [1]
    elif not is_aligned or (len(size) == 1 and isinstance(axis, int)):
        axes = [at for at, dim in enumerate(shape) if dim == operand.elements]
        if not axes:
            raise NotModelledError(f"the factors {size} match no axis of {list(shape)}")
        at = next((at for at in axes if axis in (at, at - len(shape))), axes[-1])
        size = [operand.elements, *[1] * (len(shape) - 1 - at)]
    factors = tensors.input(index, size, is_activation=False)
    if factors.dtype == "UINT64":  # an FP32 scale, packed with its settings
        return Tensor("GM", "FP32", size, "ND", l2="warm")
    return factors


def _scaled(tensors: Tensors, x: Tensor, out: Tensor) -> Arguments:
    """The oldest types have their scale and offset as attributes."""
    _attribute(tensors, *_HARMLESS_ATTRIBUTES)
    operands, shape = tensors.operator.inputs, shape_of(x)
    scale = _factors(tensors, 1, shape) if len(operands) > 1 else _number("FP32")
    offset = _factors(tensors, 2, shape) if tensors.has(2) else None
    return {"x": x, "scale": scale, "out": out, "offset": offset}


def quantize(tensors: Tensors) -> Arguments:
    x = tensors.input(0)
    stated = tensors.output_shape()
    if stated and math.prod(stated) * 8 == math.prod(shape_of(x)):  # eight INT4 in each INT32
        out = tensors.output([*shape_of(x)[:-1], shape_of(x)[-1] // 8], "INT32")
        return _scaled(tensors, x, out.view("INT4"))
    return _scaled(tensors, x, tensors.output(shape_of(x), "INT8"))


def dequantize(tensors: Tensors) -> Arguments:
    x = tensors.input(0)
    if x.dtype == "INT32" and math.prod(tensors.output_shape() or ()) == 8 * math.prod(shape_of(x)):
        x = x.view("INT4")
    return _scaled(tensors, x, tensors.output(shape_of(x), "FP16"))
