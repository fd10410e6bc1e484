"""From a profile's row to the arguments of a kernel that only moves data.

Profiles show the shapes of permutations, offsets and indices, but not their values.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator, Sequence

from tilecast._operators.profiled import NotModelledError, Tensors
from tilecast._operators.record import Arguments
from tilecast.ops._layout import merged_broadcast
from tilecast.ops._turn import merged_axes

_MOST_AXES = 8
_MOST_PARTS = 4096
_PLAIN_FORMATS = ("ND", "NCHW", "NHWC", "NCL", "NCDHW", "NDHWC", "HWCN")
INDEX_DTYPES = ("INT32", "INT64", "DT_INT32", "DT_INT64")

Shape = tuple[int, ...]


def input_shape(tensors: Tensors, index: int = 0) -> Shape:
    shape = tensors.operand(index).shape
    if len(shape) > _MOST_AXES:
        raise NotModelledError(f"input {index + 1} has {len(shape)} axes, over {_MOST_AXES}")
    return shape or (1,)


def stated_output(tensors: Tensors) -> Shape:
    if (shape := tensors.output_shape()) is None:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    return shape or (1,)


def _integers(tensors: Tensors, *names: str) -> list[int] | None:
    """The first of these attributes that is given. One number counts as a list."""
    given = [(name, tensors.operator.attributes.get(name)) for name in names]
    for name, value in given:
        if value is not None:
            values = value if isinstance(value, list) else [value]
            if not all(type(each) is int for each in values):
                raise NotModelledError(f"{name} is {json.dumps(value)[:60]} but must be integers")
            return values
    return None


def axis_of(tensors: Tensors, rank: int, *names: str) -> int | None:
    values = _integers(tensors, "axis", "dim", *names)
    if values is None:
        return None
    if len(values) != 1 or not -rank <= values[0] < rank:
        raise NotModelledError(f"the axis is {values!s:.60} but must be from {-rank} to {rank - 1}")
    return values[0] % rank


def _pair(tensors: Tensors, read: Sequence[int], written: Sequence[int]) -> Arguments:
    x = tensors.input(0, read)
    return {"x": x, "out": tensors.output(written, x.dtype)}


def _permutations(shape: Shape, turned: Shape) -> Iterator[list[int]]:
    """All that give `turned`, without the axes of 1."""
    places = [[at for at, dim in enumerate(shape) if dim == wanted] for wanted in turned]

    def extend(order: list[int]) -> Iterator[list[int]]:
        if len(order) == len(shape):
            yield order
            return
        for axis in places[len(order)]:
            if axis not in order:
                yield from extend([*order, axis])

    return itertools.islice(extend([]), 720)


def transpose(tensors: Tensors) -> Arguments:
    shape = input_shape(tensors)
    if (perm := _integers(tensors, "perm", "dims")) is not None:
        if sorted(axis + len(shape) * (axis < 0) for axis in perm) != list(range(len(shape))):
            raise NotModelledError(f"perm is {perm!s:.60} but must name each of {len(shape)} axes")
        return {**_pair(tensors, shape, [shape[axis] for axis in perm]), "perm": perm}
    stated = stated_output(tensors)
    read, written = (tuple(dim for dim in each if dim != 1) or (1,) for each in (shape, stated))
    if sorted(read) != sorted(written):
        raise NotModelledError(f"no permutation turns {list(shape)} into {list(stated)}")
    # The cheapest that moves anything: it keeps the last axis if it can, and has the fewest axes.
    found = {tuple(order): merged_axes(read, order) for order in _permutations(read, written)}
    moving = [order for order, (dims, _) in found.items() if len(dims) > 1]
    if not moving or (len(read) < len(shape) and shape != stated and read == written):
        moving = [tuple(range(len(read)))]
    order = min(moving, key=lambda each: (each[-1] != len(read) - 1, len(found[each][0])))
    if len(moving) > 1:
        tensors.assume(
            f"the permutation is not shown, and is taken as {list(order)} of {list(read)}"
        )
    return {**_pair(tensors, read, written), "perm": order}


def _aligned(shape: Shape, part: Shape) -> Shape | None:
    """`part` with the rank of `shape`, where slicing has dropped or added axes of 1."""
    if len(part) == len(shape) and all(a <= b for a, b in zip(part, shape, strict=True)):
        return part
    kept = [dim for dim in part if dim != 1]
    fits = []
    for axes in itertools.combinations(range(len(shape)), len(kept)):
        if all(dim <= shape[axis] for axis, dim in zip(axes, kept, strict=True)):
            fits.append(
                tuple(dict(zip(axes, kept, strict=True)).get(a, 1) for a in range(len(shape)))
            )
    return max(
        reversed(fits),
        key=lambda fit: sum(a == b for a, b in zip(fit, shape, strict=True)),
        default=None,
    )


def slice_(tensors: Tensors) -> Arguments:
    shape = input_shape(tensors)
    begin, sizes = _integers(tensors, "offsets", "begin"), _integers(tensors, "size", "sizes")
    if any(each is not None and len(each) != len(shape) for each in (begin, sizes)):
        raise NotModelledError(f"the offsets and the size must have {len(shape)} values each")
    if sizes is not None:
        rests = [dim - low for dim, low in zip(shape, begin or [0] * len(shape), strict=True)]
        sizes = [rest if size == -1 else size for size, rest in zip(sizes, rests, strict=True)]
    stated = stated_output(tensors) if sizes is None else tuple(sizes)
    if (part := _aligned(shape, stated)) is None:
        raise NotModelledError(f"{list(stated)} is not a slice of {list(shape)}")
    return {**_pair(tensors, shape, part), "begin": begin}


def strided_slice(tensors: Tensors) -> Arguments:
    """The attributes are TensorFlow's, or ONNX's with `axes`."""
    shape = input_shape(tensors)
    begin, end = _integers(tensors, "begin", "starts"), _integers(tensors, "end", "ends")
    steps, axes = _integers(tensors, "strides", "steps"), _integers(tensors, "axes")
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = {name: sum(_integers(tensors, f"{name}_mask") or []) for name in names}
    if begin is None or end is None:
        arguments = slice_(tensors)
        if any(1 < a <= (b + 1) // 2 for a, b in zip(arguments["out"].shape, shape, strict=True)):
            tensors.assume("the steps are not shown, and are taken as 1")
        return arguments
    steps = steps or [1] * len(begin)
    if not len(begin) == len(end) == len(steps) == len(axes or begin) or 0 in steps:
        raise NotModelledError("begin, end and strides must be equally long, and no stride 0")
    taken, axis = [range(dim) for dim in shape], 0
    for at, (low, high, step) in enumerate(zip(begin, end, steps, strict=True)):
        is_set = {name for name, mask in masks.items() if mask >> at & 1}
        if "ellipsis" in is_set:
            later = sum(not masks["new_axis"] >> each & 1 for each in range(at + 1, len(begin)))
            axis = max(len(shape) - later, axis)
        elif "new_axis" not in is_set:
            axis = axes[at] if axes else axis
            if not -len(shape) <= axis < len(shape):
                raise NotModelledError(f"the slice names more axes than the {len(shape)} of x")
            piece = slice(
                None if "begin" in is_set else low, None if "end" in is_set else high, step
            )
            taken[axis] = taken[axis][
                slice(low, low + 1 or None) if "shrink_axis" in is_set else piece
            ]
            axis += 1
    return {
        **_pair(tensors, shape, [len(each) for each in taken]),
        "begin": [each.start for each in taken],
        "steps": [each.step for each in taken],
    }


def _rows_of(larger: Shape, smaller: Shape) -> tuple[list[int], list[int]]:
    """Matrices for a view with unknown strides: rows of its last axis, spread over the storage."""
    width = smaller[-1] or 1
    rows = math.prod(smaller) // width
    pitch = math.prod(larger) // max(rows, 1)
    if pitch < width:
        raise NotModelledError(f"a view of {list(smaller)} repeats elements of {list(larger)}")
    return [rows, pitch - (pitch % width if pitch >= 2 * width else 0)], [rows, width]


def as_strided(tensors: Tensors) -> Arguments:
    tensors.assume("the strides are not shown, so the view is taken as evenly spread rows")
    return _pair(tensors, *_rows_of(input_shape(tensors), stated_output(tensors)))


def view_copy(tensors: Tensors) -> Arguments:
    """The inputs are the storage with its view's size, strides and offset, then the source's."""
    tensors.assume("the strides are not shown, so the view is taken as evenly spread rows")
    source = 4 if len(tensors.operator.inputs) > 4 else 1
    storage, shape = input_shape(tensors), input_shape(tensors, source)
    if math.prod(shape) > math.prod(storage):
        raise NotModelledError("the source is a view too, and the row does not show its size")
    if len(shape) == 1:
        return {"x": (x := tensors.input(source, shape)), "out": tensors.output(shape, x.dtype)}
    whole, part = _rows_of(storage, shape)
    x = tensors.input(source, part)
    return {"x": x, "out": tensors.output(whole, x.dtype)[:, : part[1]]}


def _joined_axis(tensors: Tensors, whole: Shape | None, parts: Sequence[Shape], name: str) -> int:
    rank = len(parts[0])
    if any(len(each) != rank for each in (*parts, whole or parts[0])):
        raise NotModelledError("the parts and the whole must have the same number of axes")
    if (axis := axis_of(tensors, rank, name)) is not None:
        return axis
    differing = [
        a for a in range(rank) if len({each[a] for each in (*parts, whole or parts[0])}) > 1
    ]
    if not differing and whole is None and rank > 1:
        raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes or an axis")
    return differing[0] if differing else 0


def _concat(tensors: Tensors, shapes: dict[int, Shape], axis: int) -> Arguments:
    inputs = [tensors.input(index, shape) for index, shape in shapes.items()]
    whole = list(next(iter(shapes.values())))
    whole[axis] = sum(shape[axis] for shape in shapes.values())
    return {"inputs": inputs, "out": tensors.output(whole, inputs[0].dtype), "axis": axis}


def concat(tensors: Tensors) -> Arguments:
    """The axis is the first input of Concat, and the last of ConcatV2."""
    _integers(tensors, "n")
    operands = {at: each for at, each in enumerate(tensors.operator.inputs) if each.shape}
    name, whole = tensors.operator.op_type.lower(), tensors.output_shape()
    at = 0 if name == "concat" else len(tensors.operator.inputs) - 1
    if not name.endswith("d") and len(operands) > 1 and at in operands:
        is_surplus = whole is None or sum(e.elements for e in operands.values()) > math.prod(whole)
        if operands[at].shape == (1,) and operands[at].dtype in INDEX_DTYPES and is_surplus:
            del operands[at]
    shapes = {at: each.shape for at, each in operands.items() if each.elements}
    if not shapes:
        raise NotModelledError("no input has any elements")
    return _concat(tensors, shapes, _joined_axis(tensors, whole, [*shapes.values()], "concat_dim"))


def pack(tensors: Tensors) -> Arguments:
    _integers(tensors, "n")
    shape, count = tensors.operand(0).shape, len(tensors.operator.inputs)
    axis = axis_of(tensors, len(shape) + 1)
    if axis is None:
        axis = _stacked_axis(tensors, stated_output(tensors) if shape else (count,), shape, count)
    part = (*shape[:axis], 1, *shape[axis:])
    return _concat(tensors, dict.fromkeys(range(count), part), axis)


def _stacked_axis(tensors: Tensors, whole: Shape, part: Shape, count: int) -> int:
    axes = [a for a in range(len(part) + 1) if (*part[:a], count, *part[a:]) == whole]
    if not axes:
        raise NotModelledError(f"{count} tensors of {list(part)} do not stack to {list(whole)}")
    if len(axes) > 1 and count > 1:
        tensors.assume(f"the axis is not shown, and is taken as {axes[0]}")
    return axes[0]


def split(tensors: Tensors) -> Arguments:
    """Split has its axis before x. Unpack drops the axis."""
    name = tensors.operator.op_type.lower()
    index = int(name == "split" and tensors.operand(0).elements == 1 and tensors.has(1))
    whole = input_shape(tensors, index)
    stated = [each.shape for each in tensors.operator.outputs if each.shape != (-1,)]
    sizes = _integers(tensors, "size_splits", "split_sizes")
    counts = _integers(tensors, "num_split", "num")
    if stated and len(stated[0]) < len(whole):
        axis = axis_of(tensors, len(whole))
        axis = _stacked_axis(tensors, whole, stated[0], len(stated)) if axis is None else axis
        sizes = [1] * len(stated)
    elif stated:
        axis = _joined_axis(tensors, whole, stated, "split_dim")
        sizes = [each[axis] for each in stated]
    else:
        axis = axis_of(tensors, len(whole), "split_dim")
        if axis is not None and not sizes and counts and 0 < counts[0] <= _MOST_PARTS:
            sizes = [whole[axis] // counts[0]] * counts[0]
        if axis is None or not sizes:
            raise NotModelledError(f"{tensors.operator.op_type} needs Output Shapes")
    x = tensors.input(index, whole)
    outputs = [
        tensors.output([*whole[:axis], size, *whole[axis + 1 :]], x.dtype, index=number)
        for number, size in enumerate(sizes)
    ]
    return {"x": x, "outputs": outputs, "axis": axis}


def broadcast_to(tensors: Tensors) -> Arguments:
    given = _integers(tensors, "shape", "size")
    is_usable = given and min(given) >= 0
    return _pair(
        tensors, input_shape(tensors), given if given and is_usable else stated_output(tensors)
    )


def tile(tensors: Tensors) -> Arguments:
    """A broadcast along a new axis before each of x's."""
    shape, times = input_shape(tensors), _integers(tensors, "multiples", "repeats")
    if times is None:
        stated = stated_output(tensors)
        padded = (1,) * (len(stated) - len(shape)) + shape
        if len(padded) > len(stated) or any(
            not a or b % a for a, b in zip(padded, stated, strict=True)
        ):
            raise NotModelledError(f"{list(stated)} is not made of copies of {list(shape)}")
        times = [b // a for a, b in zip(padded, stated, strict=True)]
    axes = list(itertools.zip_longest(times[::-1], shape[::-1], fillvalue=1))[::-1]
    small = [each for _, dim in axes for each in (1, dim)]
    return _pair(tensors, *merged_broadcast(small, [each for pair in axes for each in pair]))


def pad(tensors: Tensors) -> Arguments:
    shape, padded = input_shape(tensors), stated_output(tensors)
    tensors.operator.asked.update(("paddings", "paddings_contiguous", "constant_values"))
    if tensors.operator.attributes.get("mode", "constant") != "constant":
        raise NotModelledError("only padding with a constant is modelled")
    if len(shape) != len(padded):
        raise NotModelledError(f"{list(padded)} is not {list(shape)} with padding")
    # Axes after the last padded one are one row.
    last = max((a for a in range(len(shape)) if shape[a] != padded[a]), default=0)
    return _pair(tensors, *([*each[:last], math.prod(each[last:])] for each in (shape, padded)))


def trans_data(tensors: Tensors) -> Arguments:
    shapes = [input_shape(tensors), stated_output(tensors)]
    operands = tensors.operand(0), tensors.operator.outputs[0]
    formats = [
        str(tensors.operator.attributes.get(name, operand.format)).upper().partition(":")[0]
        for name, operand in zip(("src_format", "dst_format"), operands, strict=True)
    ]
    if formats == ["ND", "ND"] and abs(len(shapes[0]) - len(shapes[1])) == 2:  # no format columns
        formats[len(shapes[0]) < len(shapes[1])] = "FRACTAL_NZ"
    plain = int(formats[1] in _PLAIN_FORMATS)
    if formats[plain] in _PLAIN_FORMATS and formats[1 - plain] == "FRACTAL_NZ":
        formats[plain] = "ND"
    elif formats[plain] == "NHWC" and formats[1 - plain] == "NC1HWC0" and len(shapes[plain]) == 4:
        # The same move as of a matrix of pixels by channels, into fractals of one row.
        (n, h, w, c), c0 = shapes[plain], max(shapes[1 - plain][-1], 1)
        shapes[plain], shapes[1 - plain] = (n, h * w, c), (n, -(-c // c0), h * w, 1, c0)
        formats[plain], formats[1 - plain] = "ND", "FRACTAL_NZ"
    elif formats[plain] == "ND" and len(shapes[plain]) == 4:
        formats[plain] = "NCHW"
    if "NCHW" in formats:
        tensors.assume("the library's scalar work on images is not modelled, so the time is rough")
    return {**_pair(tensors, *shapes), "src_format": formats[0], "dst_format": formats[1]}
