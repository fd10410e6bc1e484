"""The copy that stands for the traffic of an operator with no kernel."""

from __future__ import annotations

import re

from tilecast import Error, _core
from tilecast._operators.profiled import NotModelledError, Operand, Operator
from tilecast._operators.registry import find_op_type

# Families of types that touch only a part of a large operand.
_UPDATES_IN_PLACE = re.compile("scatter|indexput|viewcopy|andcache|ropecache")
_READS_A_PART = re.compile("gather|slice|^embedding|^index|asstrided")


def plain_copy(operator: Operator) -> Operator | None:
    """Reads half of the operands' bytes and writes half.

    None if the type has a kernel, or if the row does not show how much it moves.
    """
    try:
        find_op_type(operator.op_type)
    except NotModelledError:
        pass
    else:
        return None
    try:
        bits = _moved_bits(operator)
    except Error:
        return None
    half = (Operand((max(bits // 2 // 16, 1),), "FLOAT16", "ND"),)
    return Operator("TensorMove", half, half, "{}", hf32=False) if bits else None


def _moved_bits(operator: Operator) -> int:
    inputs, outputs = (
        [each.elements * _core.dtype_bits(each.dtype) for each in side if _has_size(each)]
        for side in (operator.inputs, operator.outputs)
    )
    name = operator.op_type.lower().replace("_", "")
    if name.endswith("like"):  # takes only its input's shape
        return sum(outputs or inputs)
    if _UPDATES_IN_PLACE.search(name):
        if not outputs:
            return 0
        return 2 * sum(bits for bits in inputs if bits not in outputs)
    if _READS_A_PART.search(name):
        return sum(min(bits, sum(outputs)) for bits in inputs) + sum(outputs)
    return sum(inputs) + sum(outputs)


def _has_size(operand: Operand) -> bool:
    return bool(operand.shape) and operand.elements >= 0
