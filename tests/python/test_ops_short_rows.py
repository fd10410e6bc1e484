"""Broadcasts over short rows, and a bias on chips with no BT."""

import numpy as np
import pytest

from test_ops import assert_close, compute, gm, noise, wide
from tilecast import Chip, ops
from tilecast.ops._library import library_costs

SHAPES = [
    ([3000, 2], [2]),
    ([2001, 3], [2001, 1]),
    ([2, 41, 1, 2], [2, 1, 75, 2]),
    ([1, 7], [1500, 1]),
    ([9, 130, 31], [130, 1]),
]


@pytest.mark.parametrize("chip", ["910A", "310P3", "310B1", "910B1", "950DT"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32, np.int8])
def test_short_rows_give_numpys_values(chip, dtype):
    for shapes in SHAPES:
        x, y = (noise(*shape, dtype=dtype, spread=10) for shape in shapes)
        got = compute(ops.sub, [x, y], (x - y).shape, dtype, chip)
        np.testing.assert_array_equal(got, x - y)


@pytest.mark.parametrize("chip", ["910A", "910B1", "950DT"])
@pytest.mark.parametrize("dtype", ["FP16", "FP32"])
def test_full_tiles_of_short_rows_fit(chip, dtype):
    for x, y in ([[9000, 1, 3], [1, 5, 3]], [[2, 1, 2], [1, 40001, 2]], [[70000, 1], [1, 2]]):
        tensors = [gm(*each, dtype=dtype) for each in (x, y, np.broadcast_shapes(x, y))]
        with Chip(chip, quiet=True) as block:
            tile = ops.default_tiling(ops.add, *tensors).tile_elements
            ops.add(*tensors, ops.ElementwiseTiling(tile, cores=1))
        assert {each.kind for each in block.result.findings} <= {"assumed-timing"}


@pytest.mark.parametrize(
    ("chip", "shape", "other"),
    [
        ("910A", [200000, 2], [2]),
        ("910B1", [200000, 3], [3]),
        ("950DT", [100, 500, 37], [500, 1]),
    ],
)
def test_a_broadcast_costs_about_what_a_whole_input_does(chip, shape, other):
    def duration_us(y_shape):
        x, y, out = (gm(*each, dtype="FP32") for each in (shape, y_shape, shape))
        with Chip(chip, quiet=True) as block, library_costs():
            ops.mul(x, y, out)
        return block.result.task_duration_us

    assert duration_us(other) < 3 * duration_us(shape)


@pytest.mark.parametrize("chip", ["910A", "310P3"])
@pytest.mark.parametrize("n", [48, 45])
def test_a_bias_without_a_bias_table(chip, n):
    a, b, bias = noise(2, 40, 64), noise(64, n), noise(n, dtype=np.float32)
    got = compute(ops.matmul, [a, b], [2, 40, n], "FP16", chip, bias=bias)
    assert_close(got, wide(a) @ wide(b) + bias, np.float16)
