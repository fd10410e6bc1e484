"""Shared by the tests of values, dumps and races."""

import sys

import numpy as np

from dsl_support import toy
from tilecast import Tensor


def here(lines_below=0):
    """The calling line, as messages name it."""
    frame = sys._getframe(1)
    return f"{frame.f_code.co_filename}:{frame.f_lineno + lines_below}"


def loaded(source, memory="UB", **options):
    tile = Tensor(memory, **options)
    tile.load(source if isinstance(source, Tensor) else Tensor.from_numpy(source))
    return tile


def stored(tile, dtype=None, **options):
    out = Tensor("GM", dtype)
    out.load(tile, **options)
    return out


def run(instruction, *arguments, **keywords):
    """One vector instruction's result. Arrays become UB tensors, and ... stands for the output."""

    def operand(value):
        if value is ...:
            return Tensor("UB")
        return loaded(value) if isinstance(value, np.ndarray) else value

    with toy():
        named = {name: operand(value) for name, value in keywords.items()}
        out = stored(instruction(*map(operand, arguments), **named)()[0])
    return out.numpy()


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind not in "iub":
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
