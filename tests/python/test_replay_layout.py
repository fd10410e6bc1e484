"""Profile rows of the operators that only move data."""

import json
import re

import pytest

from tilecast import Chip
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator, Tensors
from tilecast._operators.registry import find_op_type


def operands(text, format="ND"):
    """A shape that starts with i has integers."""
    return tuple(
        Operand(
            tuple(map(int, re.findall("[0-9]+", shape))),
            "INT32" if shape.startswith("i") else "FLOAT16",
            format,
        )
        for shape in text.split(";")
    )


def row(op_type, inputs, outputs=None, formats=("ND", "ND"), **attributes):
    results = () if outputs is None else operands(outputs, formats[1])
    return Operator(op_type, operands(inputs, formats[0]), results, json.dumps(attributes), False)


def read(operator):
    record, reader = find_op_type(operator.op_type)
    with Chip("910B2", quiet=True):
        tensors = Tensors(operator)
        arguments = reader(tensors)
        record.kernel(**arguments)
    return arguments, tensors.assumptions


def predicted(operator, chip="910B2"):
    return predict(Setup.checked(chip, "cold", None), operator)


def test_a_permutation_follows_from_the_shapes_or_is_noted():
    arguments, assumptions = read(row("Transpose", "4,3,10,32;i4", "10,4,3,32"))
    assert (arguments["perm"], assumptions) == ((2, 0, 1, 3), [])
    arguments, assumptions = read(row("Transpose", "2,8,8,32;i4", "2,8,8,32"))
    assert (arguments["perm"], assumptions) == ((0, 2, 1, 3), [])
    arguments, assumptions = read(row("Transpose", "4,32,32;i3", "32,4,32"))
    assert (arguments["perm"], len(assumptions)) == ((1, 0, 2), 1)


@pytest.mark.parametrize(
    ("masks", "shape"),
    [
        ({}, (3, 4, 10)),
        ({"begin_mask": 1, "end_mask": 2}, (4, 6, 10)),
        ({"shrink_axis_mask": 2}, (3, 1, 10)),
        ({"ellipsis_mask": 1}, (8, 9, 4)),
        ({"new_axis_mask": 1}, (4, 9, 10)),
    ],
)
def test_strided_slice_masks(masks, shape):
    operator = row("StridedSliceV3", "8,9,10", begin=[2, 3], end=[-1, 7], strides=[2, 1], **masks)
    arguments, assumptions = read(operator)
    assert (arguments["out"].shape, assumptions) == (shape, [])


@pytest.mark.parametrize(
    ("operator", "name", "shape"),
    [
        (row("StridedSliceD", "8,25", "8"), "out", (8, 1)),
        (row("AsStrided", "16,4,96;i3;i3;i", "16,4,32"), "x", (64, 96)),
        (row("ViewCopy", "8,64;i2;i2;i1;8,16;i2;i2;i1", "8,64"), "out", (8, 16)),
        (row("ConcatV2", "4,8;4,8;i1", "4,16"), "out", (4, 16)),
        (row("Concat", "i1;4,8;4,8", "8,8"), "out", (8, 8)),
        (row("Pack", "4,8;4,8;4,8", "4,3,8"), "out", (4, 3, 8)),
        (row("Split", "i1;4,8", "4,4;4,4"), "x", (4, 8)),
        (row("Unpack", "4,2,8", "4,8;4,8"), "x", (4, 2, 8)),
        (row("Tile", "4,8;i2", "12,8"), "out", (3, 32)),
        (row("PadV3", "2,4,8;i6", "2,6,8"), "out", (2, 48)),
        (row("TransData", "2,3,3,20", "2,2,3,3,16", ("NHWC", "NC1HWC0")), "x", (2, 9, 20)),
        (row("GatherV2", "6,50,8;i3;i1", "6,3,8"), "x", (6, 50, 8)),
        (row("GatherNd", "6,50,8;i3,2", "3,8"), "x", (1, 300, 8)),
        (row("Index", "40,60;i2;i1;i40;i40", "40"), "x", (1, 2400, 1)),
        (row("ScatterNdUpdate", "9,4,8;i5,2;5,8", "9,4,8"), "indices", (5,)),
    ],
)
def test_shapes(operator, name, shape):
    assert read(operator)[0][name].shape == shape


@pytest.mark.parametrize(
    "inputs", ["3,2,8;9,4,2,8;i3;3,2,8;9,4,2,8;;;", "3,2,8;3,2,8;9,4,2,8;9,4,2,8;i3"]
)
def test_cache_writes_in_both_orders(inputs):
    arguments, _ = read(row("ScatterPaKvCache", inputs, "9,4,2,8;9,4,2,8"))
    assert [each.shape for each in arguments["updates"]] == [(3, 16)] * 2
    assert [each.shape for each in arguments["out"]] == [(36, 16)] * 2


@pytest.mark.parametrize(
    "operator",
    [
        row("ConcatD", "20000,200;20000,1", "20000,201"),
        row("Slice", "200000,4", "200000,3"),
        row("PadV3", "8,64,56,56", "8,64,58,58"),
        row("BroadcastTo", "200000,1", "200000,3"),
    ],
)
def test_short_rows_stay_near_the_time_of_their_bytes(operator):
    elements = str(operator.outputs[0].elements)
    plain = predicted(row("TensorMove", elements, elements))
    assert predicted(operator).duration_us < 2 * plain.duration_us


def test_a_row_that_would_come_out_far_too_long_gets_no_time():
    backwards = row("StridedSlice", "512,512", begin=[0, -1], end=[512, -999], strides=[1, -1])
    weights = row("TransData", "256,256,3,3", "144,16,16,16", ("NCHW", "FRACTAL_Z"))
    for prediction in (predicted(backwards), predicted(weights, "910A")):
        assert prediction.duration_us is None
        assert "not modelled" in prediction.note


def test_a_gather_of_many_whole_rows_has_a_time_on_an_old_chip():
    operator = row("GatherV2", "4096,7168;i8192;i1", "8192,7168")
    assert predicted(operator, "310P3").duration_us > 0
