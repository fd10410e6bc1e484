"""From a profile's row to the arguments of gather and scatter.

A profile does not show the indices, so the kernels spread them evenly.
"""

from __future__ import annotations

import math

from tilecast._operators.profiled import NotModelledError, Tensors
from tilecast._operators.readers.layout import INDEX_DTYPES, axis_of, input_shape, stated_output
from tilecast._operators.record import Arguments

_LINE_ELEMENTS = 128
_BLOCK_ELEMENTS = 16
_FEW_ROWS = 8192


def _gather(tensors: Tensors, at: int, outer: int, count: int, width: int) -> Arguments:
    """Input `at` holds the indices."""
    rows = tensors.operand(0).elements // max(outer * width, 1)
    if width < _BLOCK_ELEMENTS and outer * count > max(_FEW_ROWS, outer * rows // _LINE_ELEMENTS):
        raise NotModelledError(
            f"the library would pick these {outer * count} short rows out of a table in UB, "
            "which is not modelled"
        )
    if count > 1 and width < _LINE_ELEMENTS:
        tensors.assume("the indices are not shown, so each short row is read by itself")
    x = tensors.input(0, [outer, rows, width], is_activation=False if outer == 1 else None)
    out = tensors.output([outer, count, width], x.dtype)
    return {"x": x, "indices": tensors.input(at, [count]), "out": out, "axis": 1}


def gather(tensors: Tensors) -> Arguments:
    shape, indices = input_shape(tensors), tensors.operand(1).shape
    if tensors.operator.attributes.get("batch_dims", 0) != 0:
        raise NotModelledError("batch_dims other than 0 is not modelled")
    tensors.operator.asked.update(("negative_index_support", "padding_idx", "validate_indices"))
    axis, stated = axis_of(tensors, len(shape)), tensors.output_shape()
    if axis is None and stated is not None:
        results = [(*shape[:a], *indices, *shape[a + 1 :]) for a in range(len(shape))]
        axes = [a for a, each in enumerate(results) if each == stated] or [
            a for a, each in enumerate(results) if math.prod(each) == math.prod(stated)
        ]
        if not axes:
            raise NotModelledError(
                f"no axis of {list(shape)} gives {list(stated)} with these indices"
            )
        axis = axes[0]
        if len(axes) > 1:
            tensors.assume(f"the axis is not shown, and is taken as {axis}")
    elif axis is None:
        axis = 0
        if len(shape) > 1 and "embedding" not in tensors.operator.op_type.lower():
            tensors.assume("the axis is not shown, and is taken as 0")
    return _gather(
        tensors, 1, math.prod(shape[:axis]), math.prod(indices), math.prod(shape[axis + 1 :])
    )


def _largest_list(tensors: Tensors, first: int) -> tuple[int, int]:
    """For index tensors from input `first` on: the largest one, and its elements."""
    tensors.operand(first)
    lists = [at for at in range(first, len(tensors.operator.inputs)) if tensors.operand(at).dtype]
    if any(tensors.operand(at).dtype not in INDEX_DTYPES for at in lists):
        raise NotModelledError("indexing by a mask is not modelled")
    at = max(lists, key=lambda each: tensors.operand(each).elements)
    return at, tensors.operand(at).elements


def index(tensors: Tensors) -> Arguments:
    """The inputs are x, two small descriptions of the indexed axes, and an index list for each."""
    first_list = 3 if len(tensors.operator.inputs) > 3 else 1
    at, count = _largest_list(tensors, first_list)
    shape, written = input_shape(tensors), math.prod(stated_output(tensors))
    axes = len(tensors.operator.inputs) - first_list
    for first in range(len(shape) - axes + 1):
        outer, width = math.prod(shape[:first]), math.prod(shape[first + axes :])
        if outer * count * width == written:
            return _gather(tensors, at, outer, count, width)
    raise NotModelledError("index lists that broadcast, or whose axes lie apart, are not modelled")


def gather_nd(tensors: Tensors) -> Arguments:
    *listed, axes = input_shape(tensors, 1)
    return _gather(tensors, 1, 1, math.prod(listed), math.prod(input_shape(tensors)[axes:]))


def _scatter(tensors: Tensors, at: int, count: int, pairs: list[tuple[int, int]]) -> Arguments:
    """Input `at` holds the indices, and each pair names the inputs of an update and its target."""
    updates, targets = [], []
    for number, (source, target) in enumerate(pairs):
        elements = tensors.operand(source).elements
        if not count or not elements or elements % count:
            raise NotModelledError(f"input {source + 1} is not {count} rows, one for each index")
        width = elements // count
        updates.append(tensors.input(source, [count, width]))
        rows = max(tensors.operand(target).elements // width, count)
        targets.append(tensors.output([rows, width], updates[-1].dtype, index=number))
    if count > 1 and width < _LINE_ELEMENTS:
        tensors.assume("the indices are not shown, so each short row is written by itself")
    return {"updates": updates, "indices": tensors.input(at, [count]), "out": targets}


def cache_write(tensors: Tensors) -> Arguments:
    """The types differ in their inputs' order. Keys come before values, and caches are larger."""
    tensors.operator.asked.update(("cache_mode", "scatter_mode"))
    given = [at for at in range(len(tensors.operator.inputs)) if tensors.has(at)]
    slots = [at for at in given if tensors.operand(at).dtype in INDEX_DTYPES]
    data = [at for at in given if at not in slots]
    if len(slots) != 1 or len(data) not in (2, 4):
        raise NotModelledError("only a write of keys and values at one list of slots is modelled")
    if len(data) == 2:
        pairs = [(data[0], data[1])]
    elif data[2] < slots[0]:  # key, value, their caches, slots
        pairs = [(data[0], data[2]), (data[1], data[3])]
    else:  # key, its cache, slots, value, its cache
        pairs = [(data[0], data[1]), (data[2], data[3])]
    if any(tensors.operand(a).elements > tensors.operand(b).elements for a, b in pairs):
        raise NotModelledError("the keys or values are larger than their cache")
    return _scatter(tensors, slots[0], tensors.operand(slots[0]).elements, pairs)


def scatter_update(tensors: Tensors) -> Arguments:
    tensors.operator.asked.add("use_locking")
    return _scatter(tensors, 1, tensors.operand(1).elements, [(2, 0)])


def scatter_nd_update(tensors: Tensors) -> Arguments:
    tensors.operator.asked.update(("use_locking", "strides"))
    return _scatter(tensors, 1, math.prod(input_shape(tensors, 1)[:-1]), [(2, 0)])


def index_put(tensors: Tensors) -> Arguments:
    """As Index, with the values after x."""
    at, count = _largest_list(tensors, 4)
    if tensors.operator.flag("accumulate"):
        raise NotModelledError("accumulate is not modelled")
    return _scatter(tensors, at, count, [(1, 0)])
