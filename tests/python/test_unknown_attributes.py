"""An attribute that no reader looks at is noted."""

import json

import pytest

from tilecast import Chip
from tilecast._operators.profiled import Operand, Operator, Tensors
from tilecast._operators.registry import find_op_type


@pytest.mark.parametrize(
    ("op_type", "attributes", "unknown"),
    [
        ("MatMul", {"transpose_x1": False, "adj_x1": False}, None),
        ("MatMul", {"transpose_x3": True, "epsilon": 0.1}, "transpose_x3"),
        ("Gelu", {"approximate": "tanh"}, None),
        ("Relu", {"approximate": "tanh", "is_casual": True}, "approximate, is_casual"),
    ],
)
def test_only_unknown_attributes_are_noted(op_type, attributes, unknown):
    inputs = (Operand((32, 32), "FP16", "ND"),) * 2
    tensors = Tensors(Operator(op_type, inputs, (), json.dumps(attributes), False))
    with Chip("910B2", quiet=True):
        find_op_type(op_type)[1](tensors)
    assert [text.split(": ")[1] for text in tensors.assumptions] == [unknown] * bool(unknown)
