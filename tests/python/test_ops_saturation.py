"""Activations far from 0: the right values, and no finding."""

import numpy as np
import pytest

from tilecast import Chip, Tensor, ops

X = np.array([[-60000, -1000, -100, -88, -60, -30, -1, 0, 1, 30, 100, 60000] + [2] * 20], "f4")
GATE = np.exp(-np.logaddexp(0, -X.astype(float)))
FAR = np.abs(X) > 20
ONES = np.ones_like(X)


def run(kernel, *inputs, outputs=(("FP32", X.shape),), chip="910B1", **options):
    results = [Tensor("GM", dtype, list(shape), "ND") for dtype, shape in outputs]
    with Chip(chip, quiet=True) as opened:
        kernel(*map(Tensor.from_numpy, inputs), *results, **options)
    assert [each.message for each in opened.result.findings if each.kind == "not-finite"] == []
    return results[0].numpy()


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "silu", "mish", "gelu", "fast_gelu"])
def test_activations(name):
    expected = {"sigmoid": X > 0, "tanh": np.sign(X)}.get(name, np.maximum(X, 0))
    np.testing.assert_allclose(run(getattr(ops, name), X)[FAR], expected[FAR], 1e-5, 1e-9)


@pytest.mark.parametrize("name", ["silu", "fast_gelu", "gelu", "gelu_tanh"])
def test_gradients(name):
    slopes = run(ops.activation_grad, ONES, X, activation=name)
    np.testing.assert_allclose(slopes[FAR], (X > 0)[FAR], 1e-5, 1e-9)


def test_gelu_in_its_tanh_form():
    result = run(ops.gelu, X, approximate="tanh")
    np.testing.assert_allclose(result[FAR], np.maximum(X, 0)[FAR], 1e-5, 1e-9)


@pytest.mark.parametrize("chip", ["910B1", "310P3", "910A"])
def test_swiglu(chip):
    result = run(ops.swiglu, np.hstack([X, ONES]), chip=chip)
    np.testing.assert_allclose(result, X * GATE, 1e-5, 1e-9)


def test_swiglu_s_gradient_and_quantisation():
    both = np.hstack([X, ONES])
    slopes = run(ops.swiglu_grad, ONES, both, outputs=[("FP32", both.shape)])
    np.testing.assert_allclose(slopes[:, 32:], X * GATE, 1e-5, 1e-9)
    codes = run(ops.swiglu_quant, both, outputs=[("INT8", X.shape), ("FP32", [1])])
    np.testing.assert_array_equal(codes, np.round(X * GATE * 127 / 60000))
