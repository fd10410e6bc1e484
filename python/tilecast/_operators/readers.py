"""From a profile's row to a kernel's arguments, by name."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from tilecast import Tensor
from tilecast._operators.profiled import NotModelledError, Operand, Tensors
from tilecast._operators.record import Arguments


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tensor.shape or ()


def _broadcast(*shapes: Sequence[int]) -> list[int]:
    axes = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [0 if 0 in dims else max(dims) for dims in axes][::-1]


def unary(tensors: Tensors) -> Arguments:
    x = tensors.input(0)
    return {"x": x, "out": tensors.output(_shape(x), x.dtype)}


def cast(tensors: Tensors) -> Arguments:
    if not tensors.operator.outputs or not tensors.operator.outputs[0].dtype:
        raise NotModelledError("Cast needs Output Data Types")
    return unary(tensors)


def gelu(tensors: Tensors) -> Arguments:
    approximate = tensors.operator.attributes.get("approximate", "none")
    return {**unary(tensors), "approximate": approximate}


def binary(tensors: Tensors) -> Arguments:
    x, y = tensors.input(0), tensors.input(1)
    return {"x": x, "y": y, "out": tensors.output(_broadcast(_shape(x), _shape(y)), x.dtype)}


def with_scalar(tensors: Tensors) -> Arguments:
    x = tensors.input(0)
    y = Tensor("GM", x.dtype, [1], "ND", l2="warm")
    return {"x": x, "y": y, "out": tensors.output(_shape(x), x.dtype)}


def _require_last_axis(tensors: Tensors, rank: int) -> None:
    for name in ("dim", "axis", "axes"):
        axis = tensors.operator.attributes.get(name, -1)
        if axis not in (-1, rank - 1, [-1], [rank - 1]):
            raise NotModelledError(f"only the last axis is modelled, not {name} = {axis}")


def swiglu(tensors: Tensors) -> Arguments:
    x = tensors.input(0, is_activation=True)
    *outer, width = _shape(x)
    _require_last_axis(tensors, len(outer) + 1)
    return {"x": x, "out": tensors.output([*outer, width // 2], x.dtype)}


def softmax(tensors: Tensors) -> Arguments:
    x = tensors.input(0, tensors.operand(0).logical_shape)
    _require_last_axis(tensors, len(_shape(x)))
    return {"x": x, "out": tensors.output(_shape(x), x.dtype)}


def norm(tensors: Tensors, **weight_indices: int) -> Arguments:
    elements, width = tensors.operand(0).elements, tensors.operand(weight_indices["gamma"]).elements
    shape = tensors.operand(0).logical_shape or (1,)
    if width == 0 or width not in (math.prod(shape[axis:]) for axis in range(len(shape))):
        raise NotModelledError(
            f"gamma's {width} elements do not match the last axes of {list(shape)}"
        )
    x = tensors.input(0, [elements // width, width])
    weights = {name: tensors.input(index, [width]) for name, index in weight_indices.items()}
    return {"x": x, **weights, "out": tensors.output(_shape(x), x.dtype)}


def add_norm(tensors: Tensors) -> Arguments:
    if tensors.has(3):
        raise NotModelledError("a bias or a smoothing scale after the norm is not modelled")
    arguments = norm(tensors, gamma=2)
    x = arguments["x"]
    if tensors.operand(1).elements != tensors.operand(0).elements:
        raise NotModelledError("the two inputs that are added must have one shape")
    y, total = tensors.input(1, _shape(x)), tensors.output(_shape(x), x.dtype, 2)
    return {**arguments, "y": y, "total": total}


def _row_scales(x: Tensor) -> Tensor:
    return Tensor("GM", "FP32", _shape(x)[:-1] or [1], "ND")


def add_norm_quant(tensors: Tensors) -> Arguments:
    arguments = add_norm(tensors)
    x = arguments["x"]
    if not tensors.operator.outputs:
        arguments["out"] = Tensor("GM", "INT8", _shape(x), "ND")
    return {**arguments, "scale": _row_scales(x)}


def dynamic_quant(tensors: Tensors) -> Arguments:
    if tensors.has(1):
        raise NotModelledError("a smoothing scale is not modelled")
    x = tensors.input(0)
    return {"x": x, "out": tensors.output(_shape(x), "INT8"), "scale": _row_scales(x)}


def reduction(tensors: Tensors) -> Arguments:
    """The axes are a value that the row lacks, so they follow from the output's shape."""
    shape, out_shape = tensors.operand(0).logical_shape, tensors.output_shape()
    if out_shape is None:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    dims, kept = ([dim for dim in each if dim != 1] for each in (shape, out_shape))
    is_last = len(out_shape) != len(shape) or all(
        dim == 1 for dim in out_shape[_shared_axes(shape, out_shape) :]
    )
    if dims[: len(kept)] != kept or not is_last:
        raise NotModelledError(
            f"only sums over the last axes are modelled, not {list(shape)} to {list(out_shape)}"
        )
    if kept and len(out_shape) != len(shape) and kept[-1] in dims[len(kept) :]:
        tensors.assume("the shapes do not show the axis, and the last one is taken")
    rows = math.prod(kept)
    x = tensors.input(0, [rows, math.prod(dims[len(kept) :])])
    return {"x": x, "out": tensors.output([rows], x.dtype)}


def _shared_axes(one: Sequence[int], other: Sequence[int]) -> int:
    """How many leading axes are equal."""
    return next((axis for axis, dim in enumerate(one) if dim != other[axis]), len(one))


def fill(tensors: Tensors) -> Arguments:
    """Its inputs are the shape and the value."""
    if (shape := tensors.output_shape()) is None:
        raise NotModelledError("Fill needs Output Shapes")
    return {"out": tensors.output(shape or [1], tensors.input(1).dtype)}


def fill_like(tensors: Tensors) -> Arguments:
    return {"out": unary(tensors)["out"]}


def adam_w(tensors: Tensors) -> Arguments:
    """ApplyAdamW has seven scalars before the gradient. Lists and ApplyAdamWV2 have none."""
    has_scalars = len(tensors.operator.inputs) > 10
    if tensors.has(11 if has_scalars else 5):
        raise NotModelledError("AdamW with amsgrad is not modelled")
    indices = {"var": 0, "m": 1, "v": 2, "grad": 10 if has_scalars else 3}
    arguments = {name: tensors.input(index) for name, index in indices.items()}
    for index, name in enumerate(("var", "m", "v")):  # written in place, and so left in L2
        tensors.output(_shape(arguments[name]), arguments[name].dtype, index)
    return arguments


def swiglu_grad(tensors: Tensors) -> Arguments:
    grad, x = tensors.input(0, is_activation=True), tensors.input(1)
    _require_last_axis(tensors, len(_shape(x)))
    return {"grad": grad, "x": x, "out": tensors.output(_shape(x), x.dtype)}


def _transposes(tensors: Tensors) -> tuple[bool, bool]:
    """The profile does not record them, so they follow from the shapes."""
    a, b = (tensors.operand(index).logical_shape for index in (0, 1))
    if min(len(a), len(b)) < 2:
        raise NotModelledError("each input of a matmul needs two dimensions")
    given = [
        tensors.operator.flag(*names)
        for names in (
            ("transpose_x1", "transpose_a", "adj_x1"),
            ("transpose_x2", "transpose_b", "adj_x2"),
        )
    ]
    out = tensors.output_shape()
    # Without Output Formats, an output in fractals shows only in its rank.
    outs = [out, Operand(out, "", "FRACTAL_NZ").logical_shape] if out else [None]
    for slack, wanted in itertools.product((0, 31), outs):  # fractal shapes are padded
        for turns in itertools.product((False, True), repeat=2):
            (m, k), (b_k, n) = (
                shape[-2:][:: -1 if turn else 1] for shape, turn in zip((a, b), turns, strict=True)
            )
            pairs = [(k, b_k), *(zip((m, n), wanted[-2:], strict=False) if wanted else ())]
            is_allowed = all(
                choice in (None, turn) for choice, turn in zip(given, turns, strict=True)
            )
            is_padded = "FRACTAL_NZ" in (tensors.operand(0).format, tensors.operand(1).format)
            if is_allowed and all(abs(one - other) <= slack * is_padded for one, other in pairs):
                return turns[0], turns[1]
    raise NotModelledError(
        f"no transposition of {list(a)} and {list(b)} multiplies"
        + (f" to {list(out)}" if out else "")
    )


def matmul(tensors: Tensors, *, bias_index: int = 2, scale_index: int | None = None) -> Arguments:
    matrices = []
    for index, turn in enumerate(_transposes(tensors)):
        operand = tensors.operand(index)
        is_weight = index == 1 and len(operand.logical_shape) == 2
        matrix = tensors.input(index, operand.logical_shape, is_activation=not is_weight)
        matrix.format = "NZ" if operand.format == "FRACTAL_NZ" else "ND"
        matrices.append(matrix.T if turn else matrix)
    a, b = matrices
    k = min(_shape(a)[-1], _shape(b)[-2])
    a = a[(*(slice(None) for _ in _shape(a)[:-1]), slice(k))]
    b = b[(*(slice(None) for _ in _shape(b)[:-2]), slice(k))]
    m, n = _shape(a)[-2], _shape(b)[-1]
    is_integer = "INT" in str(a.dtype)
    out_dtype = a.dtype if not is_integer else "INT32" if scale_index is None else "FP16"
    out = tensors.output([*_broadcast(_shape(a)[:-2], _shape(b)[:-2]), m, n], out_dtype)
    bias = (
        Tensor("GM", "INT32" if is_integer else "FP32", [n], "ND")
        if tensors.has(bias_index)
        else None
    )
    has_scale = scale_index is not None and out.dtype != "INT32"
    scale = Tensor("GM", "FP32", [n], "ND") if has_scale else None
    hf32 = tensors.operator.hf32 and a.dtype == "FP32"
    return {"a": a, "b": b, "out": out, "bias": bias, "scale": scale, "hf32": hf32}
