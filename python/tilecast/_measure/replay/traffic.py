"""The bytes that an operator moves, as far as its shapes tell."""

from __future__ import annotations

import re

from tilecast._operators.profiled import Operand, Operator

# Families of types that touch only a part of a large operand.
_UPDATES_A_PART = re.compile("scatter|indexput|viewcopy|andcache|ropecache")
_READS_A_PART = re.compile("gather|slice|^embedding|^index|asstrided")
_MOST_MOVED_GIB = 256  # more than any chip's memory; simulating such a copy would take minutes


def touched_bytes(operator: Operator) -> tuple[list[int], list[int]]:
    """Of each input and each output. An operand of unknown size counts as 0."""
    inputs, outputs = (
        [(each.size_bytes or 0) if each.shape else 0 for each in side]
        for side in (operator.inputs, operator.outputs)
    )
    name = operator.plain_type
    if name.endswith("like"):  # takes only its input's shape
        return [0] * len(inputs), outputs if any(outputs) else inputs
    if _UPDATES_A_PART.search(name):
        updates = [0 if size in outputs or not any(outputs) else size for size in inputs]
        return updates, [sum(updates) // len(outputs) for _ in outputs]
    if _READS_A_PART.search(name):
        return [min(size, sum(outputs)) for size in inputs], outputs
    return inputs, outputs


def _moved_bytes(operator: Operator) -> int:
    return sum(map(sum, touched_bytes(operator)))


def why_no_copy(operator: Operator) -> str | None:
    sized = [each for each in (*operator.inputs, *operator.outputs) if each.shape]
    for each in sized:
        if each.elements > 0 and not each.dtype:
            return "the row gives no data type for one of its shapes"
        if each.elements > 0 and each.size_bytes is None:
            return f"the size of dtype {each.dtype[:40]!r} is not known"
    if not any(each.elements > 0 for each in sized):
        return "the operands are scalars or empty"
    moved_bytes = _moved_bytes(operator)
    if moved_bytes == 0:
        return "the shapes do not show how much is moved"
    if moved_bytes > _MOST_MOVED_GIB << 30:
        return f"the copy is over the limit of {_MOST_MOVED_GIB} GiB"
    return None


def plain_copy(operator: Operator) -> Operator | None:
    """Reads half of the operator's bytes and writes half. None if they are not known."""
    if why_no_copy(operator):
        return None
    half = (Operand((max(_moved_bytes(operator) // 4, 1),), "FLOAT16", "ND"),)
    return Operator("TensorMove", half, half, "{}", hf32=False)
