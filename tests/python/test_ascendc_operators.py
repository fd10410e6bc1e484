"""Operators in a checkout that is laid out for CANN's build."""

from pathlib import Path

import numpy as np
import pytest

import tilecast
from tilecast import Chip, Tensor, ascendc

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "tests" / "ascendc" / "operators" / "math" / "root" / "op_kernel" / "root.cpp"


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE, defines={"DTYPE_X": "float", "FORMAT_X": "FORMAT_ND"})


@pytest.fixture(scope="module")
def kernel(kernels):
    return kernels.root.specialize("ROOT_PLAIN", True)


def test_an_operator_finds_the_headers_and_the_tiling_of_others(kernel):
    values = -np.arange(64, dtype=np.float32)
    x = Tensor.from_numpy(values)
    with Chip("910B3", quiet=True) as run:
        kernel[1](x, {"start": 2})
    expected = np.floor(np.sqrt(-values)) + 2
    assert x.numpy().tolist() == [expected.sum(), *expected[1:]]
    assert run.result.findings == []


def test_an_error_names_the_header_where_it_really_is(kernel):
    place = r"math/shared/op_kernel/steps\.h:\d+: the count is -1"
    with pytest.raises(tilecast.Error, match=place), Chip("910B3", quiet=True):
        kernel[1](Tensor.from_numpy(np.ones(64, np.float32)), {"start": -1})


def test_each_block_has_its_own_block_local_variables(kernels):
    x = Tensor.from_numpy(np.zeros(64, np.int32))
    with Chip("910B3", quiet=True) as run:
        kernels.apart[2](x)
    assert x.numpy()[::16].tolist() == [10, 12, 14, 16]
    assert run.result.findings == []


def test_a_format_that_picks_code_must_be_given():
    with pytest.raises(tilecast.Error, match="picks its code by FORMAT_X"):
        ascendc.build(SOURCE, defines={"DTYPE_X": "float"})
