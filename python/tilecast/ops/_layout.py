"""Kernels that change where elements lie: transposes, slices, joins, broadcasts and padding."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from tilecast import Tensor
from tilecast.ops import Target

from ._checks import check_shape, refuse
from ._common import bits_of, shape_of
from ._moves import (
    CopyTiling,
    Move,
    block_of,
    check_movable,
    columns,
    fits,
    plan_moves,
)
from ._plan import Plan, kernel
from ._row_moves import SECTOR_BYTES, Broadcast, Copy, Padded, Pick, Shuffle
from ._rows import is_dense
from ._turn import permutation

_MOST_AXES = 8
_LONG_ROW_BLOCKS = 16  # assumed: the shift of a ragged row then costs less than two transposes
_FEW_ROWS = 256  # assumed: with fewer, a request for each row costs less than two transposes


def as_integers(values: Any, name: str, count: int | None = None) -> list[int]:
    try:
        integers = [operator.index(each) for each in values]
    except TypeError:
        refuse(f"{name} must be a list of integers, not {values!r:.80}", wrong_type=True)
    if count is not None and len(integers) != count:
        refuse(f"{name} has {len(integers)} values but must have {count}, one for each axis")
    return integers


def as_axis(axis: Any, name: str, rank: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        refuse(f"{name} must be an integer, not {axis!r:.80}", wrong_type=True)
    if not -rank <= axis < rank:
        refuse(f"{name} is {axis} but must be from {-rank} to {rank - 1}")
    return operator.index(axis) % rank


def check_dense(kernel: str, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        if 0 not in shape_of(tensor) and not is_dense(tensor):
            refuse(f"{kernel}: {name} is a slice with gaps, but must be dense")


@kernel
def transpose(
    x: Tensor, out: Tensor, perm: Sequence[int] | None = None, tiling: CopyTiling | None = None
) -> Plan[CopyTiling]:
    """out = x.transpose(perm), as in NumPy

    Args:
        x: The input.
        out: The output.
        perm: The new order of the axes. By default they are reversed.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("transpose", x=x, out=out)
    check_dense("transpose", x=x, out=out)
    shape = shape_of(x)
    rank = len(shape)
    given = range(rank)[::-1] if perm is None else as_integers(perm, "transpose: perm", rank)
    order = [as_axis(axis, "transpose: an axis of perm", rank) for axis in given]
    if len(set(order)) < rank:
        refuse(f"transpose: perm is {list(given)} but must name each axis once")
    check_shape("transpose", "out", out, [shape[axis] for axis in order])
    return plan_moves(
        "Transpose",
        [x],
        [out],
        tiling,
        lambda: [permutation(x, out, shape, order)],
        "transpose_setup",
    )


def _shuffle(sources: Sequence[Tensor], targets: Sequence[tuple[Tensor, slice]]) -> list[Move]:
    """A shuffle of these matrices if they have many short or ragged rows; otherwise nothing."""
    read, written = ([shape_of(m)[1] for m in each] for each in (sources, [t for t, _ in targets]))
    block = block_of(sources[0])
    if shape_of(sources[0])[0] < _FEW_ROWS or not Target.has("unaligned_copy"):
        return []
    is_awkward = any(
        width <= 2 * block or (width % block and width < _LONG_ROW_BLOCKS * block)
        for width in read + written
    )
    wastes_little = sum(read) <= max(2 * sum(written), 4 * block)
    move = Shuffle(sources, targets)
    return [move] if is_awkward and wastes_little and fits(move) else []


def _as_slice(indices: range) -> slice:
    return slice(indices.start, None if indices.stop < 0 else indices.stop, indices.step)


def _slice_moves(x: Tensor, out: Tensor, taken: Sequence[range]) -> list[Move]:
    if not (is_dense(x) and is_dense(out)):
        return [Copy(x[tuple(map(_as_slice, taken))], out)]
    dims: list[int] = []
    ranges: list[range] = []
    for dim, indices in zip(shape_of(x), taken, strict=True):
        if len(indices) == 1:
            indices = range(indices[0], indices[0] + 1)
        if ranges and indices == range(dim) and ranges[-1].step == 1:
            dims[-1] *= dim
            ranges[-1] = range(ranges[-1].start * dim, ranges[-1].stop * dim)
        else:
            dims.append(dim)
            ranges.append(indices)
    x, out = x.reshape(dims), out.reshape(list(map(len, ranges)))
    *outer, last = map(_as_slice, ranges)
    first, step, element_bytes = last.start, last.step, bits_of(x.dtype) // 8
    is_matrix = len(dims) == 2 and (step == 1 or (step > 1 and element_bytes < 8))
    if is_matrix and (moves := _shuffle([x[outer[0]]], [(out, last)])):
        return moves
    if Target.has("unaligned_copy") and step > 1 and step * element_bytes < SECTOR_BYTES:
        pick = Pick(x[(*outer, slice(first - first % step, None))], out, first % step, step)
        if fits(pick):
            return [pick]
    return [Copy(x[(*outer, last)], out)]


@kernel
def strided_slice(
    x: Tensor,
    out: Tensor,
    begin: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
    tiling: CopyTiling | None = None,
) -> Plan[CopyTiling]:
    """out = a slice of x, with as many elements as out holds

    Args:
        x: The input. It may be a view.
        out: The output. It may be a view.
        begin: The first index on each axis. The default is 0.
        steps: The step on each axis. The default is 1.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("strided_slice", x=x, out=out)
    shape, rank = shape_of(x), len(shape_of(x))
    if len(shape_of(out)) != rank:
        refuse(f"strided_slice: out has {len(shape_of(out))} axes but must have {rank}, as x")
    begin = [0] * rank if begin is None else as_integers(begin, "strided_slice: begin", rank)
    steps = [1] * rank if steps is None else as_integers(steps, "strided_slice: steps", rank)
    if 0 in steps:
        refuse(f"strided_slice: steps is {steps}, but no step may be 0")
    taken = []
    for axis, (dim, count) in enumerate(zip(shape, shape_of(out), strict=True)):
        first = begin[axis] + (dim if begin[axis] < 0 else 0)
        indices = range(first, first + count * steps[axis], steps[axis])
        if indices and not (0 <= first < dim and 0 <= indices[-1] < dim):
            refuse(
                f"strided_slice: out takes indices {first} to {indices[-1]} on axis {axis}, but x "
                f"has only 0 to {dim - 1}"
            )
        taken.append(indices)
    return plan_moves(
        "StridedSlice", [x], [out], tiling, lambda: _slice_moves(x, out, taken), "copy_setup"
    )


def _parts_of(
    kernel: str, name: str, parts: Sequence[Tensor], whole_name: str, whole: Tensor, axis: int
) -> tuple[Tensor, list[tuple[Tensor, slice]]]:
    """All as matrices that are joined side by side, and each part's columns."""
    if not isinstance(parts, (list, tuple)) or not parts:
        refuse(f"{kernel}: {name} must be a list of tensors, not {parts!r:.80}", wrong_type=True)
    named = {f"{name}[{number}]": part for number, part in enumerate(parts)}
    check_movable(kernel, **{whole_name: whole}, **named)
    check_dense(kernel, **{whole_name: whole}, **named)
    shape = shape_of(whole)
    axis = as_axis(axis, f"{kernel}: axis", len(shape))
    before, after = shape[:axis], shape[axis + 1 :]
    lengths = [(*shape_of(part), *shape)[axis] for part in parts]
    for (part_name, part), length in zip(named.items(), lengths, strict=True):
        check_shape(kernel, part_name, part, [*before, length, *after])
    check_shape(kernel, whole_name, whole, [*before, sum(lengths), *after])
    rows, inner = math.prod(before), math.prod(after)
    if 0 in shape:
        return whole, []
    ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return whole.reshape([rows, shape[axis] * inner]), [
        (part.reshape([rows, (stop - start) * inner]), slice(start * inner, stop * inner))
        for part, (start, stop) in zip(parts, ends, strict=True)
        if stop > start
    ]


@kernel
def concat(
    inputs: Sequence[Tensor], out: Tensor, axis: int = 0, tiling: CopyTiling | None = None
) -> Plan[CopyTiling]:
    """out = the inputs, joined along `axis`.

    Args:
        inputs: The tensors to join.
        out: The output.
        axis: The axis to join along.
        tiling: A `CopyTiling`, or None for the default.
    """
    whole, parts = _parts_of("concat", "inputs", inputs, "out", out, axis)

    def moves() -> Sequence[Move]:
        shuffle = _shuffle([part for part, _ in parts], [(whole, slice(0, None))])
        return shuffle or [Copy(part, whole[:, place]) for part, place in parts]

    return plan_moves("ConcatD", inputs, [out], tiling, moves, "copy_setup")


@kernel
def split(
    x: Tensor, outputs: Sequence[Tensor], axis: int = 0, tiling: CopyTiling | None = None
) -> Plan[CopyTiling]:
    """Split x along an axis.

    Args:
        x: The input.
        outputs: The outputs. Their shapes give the sizes of the parts.
        axis: The axis to split along.
        tiling: A `CopyTiling`, or None for the default.
    """
    whole, parts = _parts_of("split", "outputs", outputs, "x", x, axis)

    def moves() -> Sequence[Move]:
        return _shuffle([whole], parts) or [Copy(whole[:, place], part) for part, place in parts]

    return plan_moves("SplitVD", [x], outputs, tiling, moves, "copy_setup")


def merged_broadcast(small: Sequence[int], large: Sequence[int]) -> tuple[list[int], list[int]]:
    """Two shapes of one rank, with as few axes as broadcasting allows."""
    axes = [pair for pair in zip(small, large, strict=True) if pair[1] != 1] or [(1, 1)]
    groups = [list(group) for _, group in itertools.groupby(axes, key=lambda pair: pair[0] == 1)]
    read, written = ([math.prod(pair[side] for pair in each) for each in groups] for side in (0, 1))
    return read, written


@kernel
def broadcast_to(x: Tensor, out: Tensor, tiling: CopyTiling | None = None) -> Plan[CopyTiling]:
    """Repeats x to the shape of `out`, as in NumPy.

    Args:
        x: The input.
        out: The output.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("broadcast_to", x=x, out=out)
    check_dense("broadcast_to", x=x, out=out)
    large = list(shape_of(out))
    small = [*[1] * (len(large) - len(shape_of(x))), *shape_of(x)]
    if len(small) > len(large) or any(a not in (1, b) for a, b in zip(small, large, strict=True)):
        refuse(f"broadcast_to: x is {list(shape_of(x))}, which does not broadcast to {large}")

    def moves() -> list[Move]:
        source, target, halves = x, out, 1
        if bits_of(x.dtype) == 64:
            source, target, halves = x.view("INT32"), out.view("INT32"), 2
        read, written = merged_broadcast([*small, halves], [*large, halves])
        if len(read) > _MOST_AXES:
            refuse(f"broadcast_to: {x.dtype} needs {len(read)} axes here, over {_MOST_AXES}")
        move = Copy if read == written else Broadcast
        return [move(source.reshape(read), target.reshape(written))]

    return plan_moves("BroadcastTo", [x], [out], tiling, moves, "copy_setup")


@kernel
def pad(
    x: Tensor, out: Tensor, before: Sequence[int] | None = None, tiling: CopyTiling | None = None
) -> Plan[CopyTiling]:
    """out = x, with zeros around it

    Args:
        x: The input.
        out: The output. Its shape gives the padded size.
        before: The number of zeros before x on each axis. By default all zeros come after x.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("pad", x=x, out=out)
    check_dense("pad", x=x, out=out)
    shape, padded = shape_of(x), shape_of(out)
    if len(padded) != len(shape):
        refuse(f"pad: out has {len(padded)} axes but must have {len(shape)}, as x")
    starts = [0] * len(shape) if before is None else as_integers(before, "pad: before", len(shape))
    inside = [slice(start, start + dim) for start, dim in zip(starts, shape, strict=True)]
    if any(part.start < 0 or part.stop > dim for part, dim in zip(inside, padded, strict=True)):
        refuse(f"pad: x is {list(shape)}, which at index {starts} is not inside {list(padded)}")

    def moves() -> Iterator[Move]:
        left = padded[-1] if 0 in shape else starts[-1]
        if left:  # a load cannot start inside a block of UB
            yield Padded(None, columns(out, slice(left)))
        if 0 not in shape:
            yield Padded(x, columns(out, slice(left, None)), [*starts[:-1], 0])

    return plan_moves("Pad", [x], [out], tiling, moves, "copy_setup")
