"""From a profile's row to the arguments of a kernel that works along an axis."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from tilecast import Tensor
from tilecast._operators.profiled import NotModelledError, Tensors
from tilecast._operators.record import Arguments
from tilecast.ops._common import has_registers, shape_of

_AXIS_NAMES = ("dim", "dims", "axis", "axes", "dimension")
_LEAST_SIDE_BY_SIDE = 8  # fewer rows than this are turned in UB, and cost about as last-axis rows
_NARROW_SIDE_BY_SIDE = 64  # a long axis is then read in short pieces, which the library may avoid
_FEW_ROWS = 256  # side by side, they would leave most cores idle
_SHORT_ROW = 16
_MOST_GUESSED_RANK = 12


def _shape(tensors: Tensors, index: int = 0) -> tuple[int, ...]:
    return tensors.operand(index).logical_shape or (1,)


def _given_axes(tensors: Tensors, rank: int) -> list[int] | None:
    """An empty list in the row means all axes."""
    attributes = tensors.operator.attributes
    for name in _AXIS_NAMES:
        if (value := attributes.get(name)) is not None:
            axes = value if isinstance(value, list) else [value]
            if not all(type(axis) is int and -rank <= axis < rank for axis in axes):
                raise NotModelledError(
                    f"{name} is {str(value)[:60]} but must be from {-rank} to {rank - 1}"
                )
            return sorted({axis % rank for axis in axes} or range(rank))
    return None


def _require_last_axis(tensors: Tensors, axis: object, rank: int) -> None:
    if axis not in (-1, rank - 1):
        raise NotModelledError(f"{tensors.operator.op_type} is modelled only along the last axis")


def _arranged(
    tensors: Tensors, shape: Sequence[int], axes: Sequence[int], *, cores_share_rows: bool = False
) -> tuple[list[int], list[int]]:
    """The shape and axes to time. The library turns rows whose layout suits it badly."""
    outer, inner = math.prod(shape[: axes[0]]), math.prod(shape[axes[-1] + 1 :])
    width = math.prod(shape[axes[0] : axes[-1] + 1])
    is_one_run = axes[-1] - axes[0] + 1 == len(axes)
    is_few = not cores_share_rows and outer * inner < _FEW_ROWS < width
    if inner > 1 and (inner < _LEAST_SIDE_BY_SIDE or is_few):
        tensors.assume(f"only {inner} elements follow the axis, so it is timed as the last one")
        shape, axes = [inner, *shape[: axes[-1] + 1]], [axis + 1 for axis in axes]
        outer, inner = outer * inner, 1
    if not cores_share_rows and 1 < inner < _NARROW_SIDE_BY_SIDE and width > _FEW_ROWS:
        tensors.assume(f"only {inner} elements follow a long axis, so the time may be far too long")
    if inner == 1 and is_one_run and width < _SHORT_ROW and outer > _FEW_ROWS and has_registers():
        tensors.assume(f"rows of only {width} elements are timed as if they lay side by side")
        return [width, outer], [0]
    return list(shape), list(axes)


def _optional(tensors: Tensors, index: int, length: int) -> Tensor | None:
    """A vector. Of a table with one for each group, the first row stands for all."""
    if not tensors.has(index):
        return None
    if tensors.operand(index).elements != length:
        tensors.assume(f"input {index + 1} is timed as one vector of {length} values")
    return tensors.input(index, [length], is_activation=False)


def softmax(tensors: Tensors, names: Sequence[str] = ("x",)) -> Arguments:
    """`names` are those of the inputs, in the row's order."""
    shape = _shape(tensors)
    _check_same_size(tensors, *range(len(names)))
    dims, axes = _arranged(tensors, shape, _given_axes(tensors, len(shape)) or [len(shape) - 1])
    inputs = {name: tensors.input(index, dims) for index, name in enumerate(names)}
    return {**inputs, "out": tensors.output(dims, inputs[names[0]].dtype), "axis": axes}


def masked_softmax(tensors: Tensors) -> Arguments:
    if tensors.operator.flag("fixed_triu_mask"):
        tensors.assume("fixed_triu_mask is timed as a mask that is read")
    x = tensors.input(0, _shape(tensors))
    if tensors.has(1):
        mask = tensors.input(1, _shape(tensors, 1))
    else:
        mask = Tensor("GM", "INT8", shape_of(x)[-1:], "ND", l2="warm")
    return {"x": x, "mask": mask, "out": tensors.output(shape_of(x), x.dtype)}


def masked_softmax_grad(tensors: Tensors) -> Arguments:
    tensors.assume("the mask and the scale are left out")
    return softmax(tensors, ("grad", "y"))


def _check_same_size(tensors: Tensors, *indices: int) -> None:
    if len({math.prod(_shape(tensors, index)) for index in indices}) > 1:
        numbers = " and ".join(str(index + 1) for index in indices)
        raise NotModelledError(f"inputs {numbers} must have one shape")


def _norm_rows(tensors: Tensors, width: int) -> list[int]:
    shape = _shape(tensors)
    if width == 0 or width not in (math.prod(shape[axis:]) for axis in range(len(shape))):
        raise NotModelledError(
            f"gamma's {width} elements do not match the last axes of {list(shape)}"
        )
    return [math.prod(shape) // width, width]


def norm(tensors: Tensors, **weight_indices: int) -> Arguments:
    shape = _norm_rows(tensors, tensors.operand(weight_indices["gamma"]).elements)
    x = tensors.input(0, shape)
    weights = {
        name: tensors.input(index, shape[1:], is_activation=False)
        for name, index in weight_indices.items()
    }
    return {"x": x, **weights, "out": tensors.output(shape, x.dtype)}


def add_norm(tensors: Tensors, total_index: int = 2, **weight_indices: int) -> Arguments:
    _check_same_size(tensors, 0, 1)
    arguments = norm(tensors, gamma=2, **weight_indices)
    x = arguments["x"]
    y, total = tensors.input(1, shape_of(x)), tensors.output(shape_of(x), x.dtype, total_index)
    return {**arguments, "y": y, "total": total}


def add_rms_norm(tensors: Tensors) -> Arguments:
    arguments = add_norm(tensors)
    return {**arguments, "beta": _optional(tensors, 3, shape_of(arguments["x"])[1])}


def add_layer_norm(tensors: Tensors) -> Arguments:
    if tensors.has(4):
        tensors.assume("the bias before the norm is left out")
    return add_norm(tensors, 3, beta=3)


def _quantised(tensors: Tensors, shape: Sequence[int]) -> Tensor:
    out = tensors.output(shape, "INT8")
    if out.dtype == "INT8":
        return out
    tensors.assume(f"the {out.dtype} output is timed as INT8")
    return Tensor("GM", "INT8", shape, "ND")


def _row_scales(tensors: Tensors, count: int, index: int) -> Tensor:
    scale = tensors.output([count], "FP32", index)
    return scale if scale.dtype == "FP32" else Tensor("GM", "FP32", [count], "ND")


def _add_norm_quantised(tensors: Tensors) -> Arguments:
    _check_same_size(tensors, 0, 1)
    shape = _norm_rows(tensors, tensors.operand(2).elements)
    if tensors.has(4):
        tensors.assume("the second quantised output is left out")
    x, y = tensors.input(0, shape), tensors.input(1, shape)
    gamma = tensors.input(2, shape[1:], is_activation=False)
    out, total = _quantised(tensors, shape), tensors.output(shape, x.dtype, 2)
    return {"x": x, "y": y, "gamma": gamma, "out": out, "total": total}


def add_norm_dynamic_quant(tensors: Tensors) -> Arguments:
    arguments = _add_norm_quantised(tensors)
    count, width = shape_of(arguments["x"])
    smooth = _optional(tensors, 3, width)
    return {**arguments, "scale": _row_scales(tensors, count, 3), "smooth": smooth}


def add_norm_quant(tensors: Tensors) -> Arguments:
    arguments = _add_norm_quantised(tensors)
    width = shape_of(arguments["x"])[1]
    scale = tensors.input(3, [width], is_activation=False)
    return {**arguments, "scale": scale, "offset": _optional(tensors, 5, width)}


def dynamic_quant(tensors: Tensors) -> Arguments:
    *outer, width = _shape(tensors)
    shape = [math.prod(outer), width]
    return {
        "x": tensors.input(0, shape),
        "smooth": _optional(tensors, 1, width),
        "out": _quantised(tensors, shape),
        "scale": _row_scales(tensors, shape[0], 1),
    }


def _swiglu_quant(tensors: Tensors) -> Arguments:
    *outer, both = _shape(tensors)
    attributes = tensors.operator.attributes
    _require_last_axis(tensors, attributes.get("activate_dim", -1), len(outer) + 1)
    if str(attributes.get("quant_mode", "dynamic")).lower() not in ("dynamic", "1"):
        tensors.assume("static quantisation is timed as dynamic")
    count = math.prod(outer)
    return {
        "x": tensors.input(0, [count, both], is_activation=True),
        "out": _quantised(tensors, [count, both // 2]),
        "scale": _row_scales(tensors, count, 1),
    }


def swiglu_quant(tensors: Tensors) -> Arguments:
    arguments = _swiglu_quant(tensors)
    return {**arguments, "smooth": _optional(tensors, 1, shape_of(arguments["out"])[1])}


def dequant_swiglu_quant(tensors: Tensors) -> Arguments:
    """The inputs: x, the weights' scale, the rows' scale, a bias, smoothing, an offset, groups."""
    arguments = _swiglu_quant(tensors)
    count, both = shape_of(arguments["x"])
    # A list with no gaps for the inputs that are left out has the smoothing in the bias's place.
    is_packed = tensors.has(3) and tensors.operand(3).elements == both // 2
    if tensors.has(3) and not is_packed:
        tensors.assume("the bias is left out")
    if tensors.has(6):
        tensors.assume("the groups are taken to cover all rows")
    return {
        **arguments,
        "column_scale": _optional(tensors, 1, both),
        "row_scale": tensors.input(2, [count]) if tensors.has(2) else None,
        "smooth": _optional(tensors, 3 if is_packed else 4, both // 2),
    }


def _norm_grad(tensors: Tensors, width: int, **per_row_indices: int) -> Arguments:
    _check_same_size(tensors, 0, 1)
    shape = _norm_rows(tensors, width)
    per_row = {name: tensors.input(index, shape[:1]) for name, index in per_row_indices.items()}
    return {"grad": tensors.input(0, shape), "x": tensors.input(1, shape), **per_row}


def rms_norm_grad(tensors: Tensors) -> Arguments:
    width = tensors.operand(3).elements
    arguments = _norm_grad(tensors, width, rstd=2)
    return {
        **arguments,
        "gamma": tensors.input(3, [width], is_activation=False),
        "out": tensors.output(shape_of(arguments["grad"]), arguments["grad"].dtype),
        "gamma_grad": tensors.output([width], "FP32", 1),
    }


def layer_norm_grad(tensors: Tensors, *, of_weights: bool = True) -> Arguments:
    """The third input is the variance or its reciprocal root, which cost the same."""
    width = tensors.operand(4).elements
    arguments = _norm_grad(tensors, width, rstd=2, mean=3)
    if not of_weights and len(tensors.operator.outputs) > 1:
        tensors.assume("the second output, which is kept for gamma's gradient, is left out")
    return {
        **arguments,
        "gamma": tensors.input(4, [width], is_activation=False),
        "out": tensors.output(shape_of(arguments["grad"]), arguments["grad"].dtype),
        "gamma_grad": tensors.output([width], "FP32", 1) if of_weights else None,
        "beta_grad": tensors.output([width], "FP32", 2) if of_weights else None,
    }


def layer_norm_weight_grads(tensors: Tensors) -> Arguments:
    """With two inputs, the second is normalised already. That saves little beside the loads."""
    width = math.prod(tensors.output_shape() or _shape(tensors)[-1:])
    has_figures = len(tensors.operator.inputs) > 3
    arguments = _norm_grad(tensors, width, **({"rstd": 2, "mean": 3} if has_figures else {}))
    unit = Tensor("GM", "FP32", shape_of(arguments["x"])[:1], "ND", l2="warm")
    return {
        "mean": unit,
        "rstd": unit,
        **arguments,
        "gamma": Tensor("GM", "FP32", [width], "ND"),  # only x's gradient reads it
        "out": None,
        "gamma_grad": tensors.output([width], "FP32"),
        "beta_grad": tensors.output([width], "FP32", 1),
    }


def _axes_from_shapes(tensors: Tensors, shape: Sequence[int], most_axes: int | None) -> list[int]:
    """Where several choices give the output's shape, the last axes are taken."""
    if (out_shape := tensors.output_shape()) is None:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    if len(out_shape) == len(shape) and all(
        kept in (1, dim) for kept, dim in zip(out_shape, shape, strict=True)
    ):
        return [axis for axis, dim in enumerate(shape) if out_shape[axis] != dim]
    long_axes = [axis for axis, dim in enumerate(shape) if dim != 1]
    kept_dims = [dim for dim in out_shape if dim != 1]
    choices = [
        [axis for axis in long_axes if axis not in kept]
        for kept in itertools.combinations(long_axes[:_MOST_GUESSED_RANK], len(kept_dims))
        if [shape[axis] for axis in kept] == kept_dims
    ]
    if not choices or len(choices[0]) > (most_axes or len(shape)):
        raise NotModelledError(f"no reduction of {list(shape)} gives {list(out_shape)}")
    if len(choices) > 1:
        tensors.assume("the shapes do not show the axis, and the last one is taken")
    return choices[0]


def _reduced(tensors: Tensors, most_axes: int | None = None) -> tuple[Tensor, list[int], list[int]]:
    """x, its axes, and the output's shape."""
    shape = _shape(tensors)
    axes = _given_axes(tensors, len(shape))
    pooled = tensors.operator.attributes.get("output_size")
    if (
        axes is None
        and isinstance(pooled, list)
        and 0 < pooled.count(1) == len(pooled) <= len(shape)
    ):
        axes = list(range(len(shape) - len(pooled), len(shape)))  # pooling to one value
    if axes is None:
        axes = _axes_from_shapes(tensors, shape, most_axes)
    if not axes:  # only axes of 1 go
        shape, axes = (1, math.prod(shape)), [0]
    dims, axes = _arranged(tensors, shape, axes, cores_share_rows=most_axes is None)
    kept = [dim for axis, dim in enumerate(dims) if axis not in axes]
    return tensors.input(0, dims), axes, kept or [1]


def reduction(tensors: Tensors) -> Arguments:
    x, axes, kept = _reduced(tensors)
    return {"x": x, "out": tensors.output(kept, x.dtype), "axis": axes}


def lp_norm(tensors: Tensors) -> Arguments:
    """The powers hide behind the loads, so every p takes as long as 2."""
    tensors.operator.attributes.get("p")
    return reduction(tensors)


def arg_extreme(tensors: Tensors, *, has_values: bool) -> Arguments:
    x, axes, kept = _reduced(tensors, most_axes=1)
    values = tensors.output(kept, x.dtype, 1) if has_values else None
    return {"x": x, "out": tensors.output(kept, "INT32"), "axis": axes[0], "values": values}
