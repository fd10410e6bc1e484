"""From a profile's row to the arguments of a matmul or a convolution."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from tilecast import Tensor, _core
from tilecast._base.rounding import ceil_div
from tilecast._operators.profiled import NotModelledError, Operand, Tensors
from tilecast._operators.record import Arguments
from tilecast.ops._common import block_bytes, broadcast, shape_of, sum_dtype

_INT4_IN_INT32 = 8
_MOST_GROUPS = 65536
_MOST_STRIDE = 63


def _is_given(tensors: Tensors, index: int | None) -> bool:
    """An input that was left out has no shape, or no elements."""
    return index is not None and tensors.has(index) and tensors.operand(index).elements > 0


def _optional(
    tensors: Tensors, index: int | None, shape: Sequence[int], dtype: str | None
) -> Tensor | None:
    """A bias or scale, in the one form that the kernels take of the library's many."""
    if index is None or not _is_given(tensors, index):
        return None
    return _retyped(tensors.input(index, shape), dtype)


def _retyped(tensor: Tensor, dtype: str | None) -> Tensor:
    tensor.dtype = dtype
    return tensor


def _is_packed(tensors: Tensors, index: int) -> bool:
    return tensors.operand(index).dtype.removeprefix("DT_") == "INT32"


def _matrix_shape(tensors: Tensors, index: int) -> tuple[int, ...]:
    """PyTorch has no INT4, and passes eight of them as one INT32."""
    shape = tensors.operand(index).logical_shape
    if len(shape) < 2:
        raise NotModelledError("each input of a matmul needs two dimensions")
    return (*shape[:-1], shape[-1] * _INT4_IN_INT32) if _is_packed(tensors, index) else shape


def _matrix(
    tensors: Tensors, index: int, shape: Sequence[int], turns: bool, is_activation: bool
) -> Tensor:
    matrix = tensors.input(index, shape, is_activation=is_activation)
    if _is_packed(tensors, index):
        matrix.dtype = "INT4"
    matrix.format = "NZ" if tensors.operand(index).format == "FRACTAL_NZ" else "ND"
    return matrix.T if turns else matrix


def _of_one_depth(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Without the padding of fractals."""
    k = min(shape_of(a)[-1], shape_of(b)[-2])
    return (
        a[(*(slice(None) for _ in shape_of(a)[:-1]), slice(k))],
        b[(*(slice(None) for _ in shape_of(b)[:-2]), slice(k))],
    )


def _transposes(tensors: Tensors, checks_output: bool = True) -> tuple[bool, bool]:
    """The profile does not record them, so they follow from the shapes."""
    a, b = _matrix_shape(tensors, 0), _matrix_shape(tensors, 1)
    given = [
        tensors.operator.flag(*names)
        for names in (
            ("transpose_x1", "transpose_a", "adj_x1", "transpose_x"),
            ("transpose_x2", "transpose_b", "adj_x2", "transpose_weight"),
        )
    ]
    out = tensors.output_shape() if checks_output else None
    # Without Output Formats, an output in fractals shows only in its rank.
    outs = [out, Operand(out, "", "FRACTAL_NZ").logical_shape] if out else [None]
    for slack, wanted in itertools.product((0, 31, 63), outs):  # fractal shapes are padded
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


def _operands(tensors: Tensors) -> tuple[Tensor, Tensor]:
    a_turns, b_turns = _transposes(tensors)
    a_shape, b_shape = _matrix_shape(tensors, 0), _matrix_shape(tensors, 1)
    is_weight = len(b_shape) == 2
    if is_weight and not a_turns:  # the library takes batches that share b as more rows
        a_shape = (math.prod(a_shape[:-1]), a_shape[-1])
    return _of_one_depth(
        _matrix(tensors, 0, a_shape, a_turns, True),
        _matrix(tensors, 1, b_shape, b_turns, not is_weight),
    )


def _bias_and_row_scale(tensors: Tensors, rows: int) -> tuple[int | None, int | None]:
    """Their places. The operator has the bias first, and PyTorch's function has it last."""
    given = [index for index in (4, 5) if _is_given(tensors, index)]
    fitting = [
        index
        for index in given
        if tensors.operand(index).elements == rows and "INT" not in tensors.operand(index).dtype
    ]
    row_scale = fitting[-1] if fitting else None
    return next((index for index in given if index != row_scale), None), row_scale


def matmul(tensors: Tensors, *, scale: int | None = None) -> Arguments:
    """`scale` is that input's place in the row of a quantised matmul."""
    a, b = _operands(tensors)
    bias, row_scale = (2, None) if scale is None else _bias_and_row_scale(tensors, shape_of(a)[-2])
    (*a_batch, m, _), (*b_batch, _, n) = shape_of(a), shape_of(b)
    if (batch := broadcast(a_batch, b_batch)) is None:
        raise NotModelledError(f"the batch dimensions {a_batch} and {b_batch} do not broadcast")
    is_integer = sum_dtype(a) == "INT32"
    out_dtype = "FP16" if scale is not None else "INT32" if is_integer else a.dtype
    out = tensors.output([*batch, m, n], out_dtype)
    is_scaled = scale is not None and out.dtype != "INT32"
    scales = _optional(tensors, scale, [n], "FP32") if is_scaled else None
    if is_scaled and scales is None:  # one scale for all, with a scalar's shape
        scales = Tensor("GM", "FP32", [n], "ND")
    if scale is not None:
        tensors.operator.asked.update(("offset", "pertoken_scale", "bias", "dtype"))
    return {
        "a": a,
        "b": b,
        "out": out,
        "bias": _optional(tensors, bias, [n], sum_dtype(a)),
        "scale": scales,
        "row_scale": _optional(tensors, row_scale, [m], "FP32") if is_scaled else None,
        "hf32": tensors.operator.hf32 and a.dtype == "FP32",
    }


def _weight_scales(tensors: Tensors, index: int, a: Tensor, b: Tensor) -> Arguments:
    """The scale at `index`, and the offset after it. Their size shows the groups along K."""
    *batch, k, n = shape_of(b)
    count = tensors.operand(index).elements
    groups = min(max(round(count / max(math.prod(batch) * n, 1)), 1), k)
    shape = [*batch, n] if groups <= 1 else [*batch, groups, n]
    return {
        "scale": _retyped(tensors.input(index, shape, is_activation=False), a.dtype),
        "offset": _optional(tensors, index + 1, shape, a.dtype),
    }


def weight_quant_matmul(tensors: Tensors) -> Arguments:
    """x, weight, their scale and offset, the result's scale and offset, and the bias."""
    a, b = _operands(tensors)
    m, n = shape_of(a)[-2], shape_of(b)[-1]
    tensors.operator.asked.add("antiquant_group_size")
    # A list may leave out the result's scale and offset.
    bias = 4 if len(tensors.operator.inputs) == 5 else 6
    return {
        "a": a,
        "b": b,
        **_weight_scales(tensors, 2, a, b),
        "out": tensors.output([m, n], a.dtype),
        "bias": _optional(tensors, bias, [n], "FP32"),
    }


def _group_sizes(tensors: Tensors, total: int, groups: int) -> list[int]:
    if not 1 <= groups <= _MOST_GROUPS:
        raise NotModelledError(f"the row has {groups} groups, but must have 1 to {_MOST_GROUPS}")
    attributes = tensors.operator.attributes
    given, list_type = attributes.get("group_list"), attributes.get("group_list_type", 0)
    if given is not None:
        if not isinstance(given, list) or any(type(each) is not int for each in given):
            raise NotModelledError(f"group_list is {str(given)[:60]} but must list integers")
        if list_type not in (0, 1):
            raise NotModelledError(f"group_list_type is {str(list_type)[:60]} but must be 0 or 1")
        return given if list_type else [end - at for at, end in itertools.pairwise([0, *given])]
    # So many groups get a row, on average, if each row picks one at random.
    used = max(round(groups * (1 - (1 - 1 / groups) ** total)), 1)
    if groups > 1:
        tensors.assume(
            f"the group sizes are not shown, so {used} of {groups} groups share all rows evenly; "
            "give group_list in Attributes"
        )
    sizes = [total * (group + 1) // used - total * group // used for group in range(used)]
    return sizes + [0] * (groups - used)


def _weight_gradient(tensors: Tensors, out_shape: Sequence[int]) -> Arguments:
    """Groups along K: both inputs have a row for each token."""
    a_shape, b_shape = _matrix_shape(tensors, 0), _matrix_shape(tensors, 1)
    groups, m, n = out_shape
    a = _matrix(tensors, 0, a_shape, a_shape == (b_shape[0], m), True)
    b = _matrix(tensors, 1, b_shape, False, True)
    sizes = _group_sizes(tensors, b_shape[0], groups)
    return {"a": a, "b": b, "out": tensors.output([groups, m, n], a.dtype), "group_sizes": sizes}


def grouped_matmul(
    tensors: Tensors,
    *,
    fused: str | None = None,
    bias: int | None = 2,
    scale: int = 3,
    row_scale: int = 8,
) -> Arguments:
    """x, weight, bias, scale, offset, the weight's scale and offset, group_list, per_token_scale.

    `fused` names what a larger operator does after the matmul.
    """
    tensors.operator.asked.update(("split_item", "group_type", "dtype"))
    a_shape, b_shape = _matrix_shape(tensors, 0), _matrix_shape(tensors, 1)
    out_shape = tensors.output_shape() or ()
    if len(a_shape) == len(b_shape) == 2 and len(out_shape) == 3:
        return _weight_gradient(tensors, out_shape)
    if len(a_shape) != 2 or len(b_shape) != 3:
        raise NotModelledError("only one x of [M, K] with one weight of [groups, K, N] is modelled")
    is_whole = fused is None and len(tensors.operator.outputs) == 1
    a_turns, b_turns = _transposes(tensors, checks_output=is_whole)
    a, b = _of_one_depth(
        _matrix(tensors, 0, a_shape, a_turns, True), _matrix(tensors, 1, b_shape, b_turns, False)
    )
    m, (groups, _, n) = shape_of(a)[0], shape_of(b)
    is_integer = sum_dtype(a) == "INT32"
    if is_integer and a.dtype != b.dtype:
        raise NotModelledError(f"{a.dtype} rows with {b.dtype} weights are not modelled")
    arguments: Arguments = {"a": a, "b": b, "group_sizes": _group_sizes(tensors, m, groups)}
    arguments["bias"] = _optional(tensors, bias, [groups, n], sum_dtype(a))
    if sum_dtype(b) == "INT32" and not is_integer:
        return (
            arguments | _weight_scales(tensors, 5, a, b) | {"out": tensors.output([m, n], a.dtype)}
        )
    scales = _optional(tensors, scale, [groups, n], "FP32")
    out = tensors.output(
        [m, n], "FP16" if scales is not None else "INT32" if is_integer else a.dtype
    )
    if fused is not None:
        tensors.assume(f"only the matmul and its scales are timed, not the {fused}")
    row_scales = _optional(tensors, row_scale, [m], "FP32")
    return arguments | {"out": out, "scale": scales, "row_scale": row_scales}


def _stride_and_padding(length: int, window: int, places: int) -> tuple[int, int]:
    """Patches side by side, or else the least stride and padding that give so many places."""
    if places > 1 and length == places * window:
        return window, 0
    for stride in range(1, _MOST_STRIDE + 1):
        for padding in range(window // 2 + 1):
            if (length + 2 * padding - window) // stride + 1 == places:
                return stride, padding
    raise NotModelledError(
        f"no stride and padding give {places} places of a window of {window} on {length} pixels"
    )


def _window(tensors: Tensors, area: int, height: int) -> tuple[int, int]:
    """FRACTAL_Z shows only the window's area."""
    side = math.isqrt(area)
    if side * side == area and height > 1:
        return side, side
    if height > 1:
        tensors.assume(f"the window's shape is not shown, and is taken as 1 by {area}")
    return 1, area


def _image_shape(shape: Sequence[int], format: str) -> tuple[int, ...]:
    """[N, C, H, W]"""
    if len(shape) == 5:
        return shape[0], shape[1] * shape[4], shape[2], shape[3]
    if len(shape) != 4:
        raise NotModelledError(f"an image needs four or five dimensions, not {list(shape)}")
    return (shape[0], shape[3], shape[1], shape[2]) if format == "NHWC" else tuple(shape)


def conv2d(tensors: Tensors) -> Arguments:
    """The stride and padding are not in the row, so they follow from the shapes."""
    image, filters, out_shape = tensors.operand(0), tensors.operand(1), tensors.output_shape()
    if out_shape is None:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    images, channels, height, width = _image_shape(image.shape, image.format)
    _, out_channels, *places = _image_shape(out_shape, image.format)
    if len(filters.shape) != 4 or 0 in (image.elements, filters.elements, *out_shape):
        raise NotModelledError(
            "a convolution needs a filter of four dimensions, and no empty tensor"
        )
    c0 = block_bytes() * 8 // _core.dtype_bits(image.dtype)
    c1 = ceil_div(channels, c0)
    if filters.format == "FRACTAL_Z" or (len(image.shape) == 5 and filters.format == "ND"):
        area, rest = divmod(filters.shape[0], c1)
        is_whole = rest == 0 and filters.shape[1] * filters.shape[2] >= out_channels
        window = _window(tensors, area, height)
    else:
        order = {"NHWC": (3, 1, 2), "HWCN": (2, 0, 1)}.get(filters.format, (1, 2, 3))
        depth, window_height, window_width = (filters.shape[axis] for axis in order)
        is_whole, window = (
            ceil_div(depth, c0) == c1 and depth > channels - c0,
            (window_height, window_width),
        )
    if not is_whole:
        raise NotModelledError("a convolution in groups, or with packed channels, is not modelled")
    stride, padding = zip(*map(_stride_and_padding, (height, width), window, places), strict=True)
    x = tensors.input(0, [images, c1, height, width, c0], is_activation=True)
    weight = tensors.input(1, [c1, *window, c0, out_channels], is_activation=False)
    out = tensors.output([images, *places, out_channels], x.dtype)
    x.format, weight.format = "NC1HWC0", "NZ"
    out.format = "NZ" if len(out_shape) == 5 else "ND"
    return {
        "x": x,
        "weight": weight,
        "out": out,
        "bias": _optional(tensors, 2, [out_channels], sum_dtype(x)),
        "stride": stride,
        "padding": padding,
        "hf32": tensors.operator.hf32 and x.dtype == "FP32",
    }
