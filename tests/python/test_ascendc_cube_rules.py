"""What a board would hang on, or get wrong: unit flags, stale sums and Matmul's tilings."""

from pathlib import Path

import numpy as np
import pytest

import tilecast
from ascendc_support import needs_compiler
from tilecast import Chip, Tensor, ascendc

SOURCE = Path(__file__).parents[1] / "ascendc" / "cube_rules.asc"
START, ADD, DRAIN, CLEAR = range(1, 5)
PLAIN, TRANSPOSED, BIAS, SILENT, AWAITED, PARTIAL_SUMS = range(6)
TILING = {
    **dict.fromkeys(("M", "N", "Ka", "Kb", "singleCoreM", "singleCoreN", "singleCoreK"), 96),
    **dict.fromkeys(("depthA1", "depthB1", "dbL0A", "dbL0B"), 2),
    **dict.fromkeys(("stepM", "stepN", "stepKa", "stepKb", "dbL0C"), 1),
    **{"baseM": 48, "baseN": 48, "baseK": 16, "default": 0},
}

pytestmark = [
    needs_compiler,
    pytest.mark.filterwarnings("ignore::tilecast.TilecastWarning"),
]


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE)


def run_steps(kernels, steps):
    names = ("action", "unit_flag", "first_strip", "strips")
    given = [dict(zip(names, step, strict=True)) for step in steps]
    with Chip("910B3", quiet=True) as chip:
        kernels.sums[1](Tensor("GM", "FP32", [40, 512], "ND"), {"steps": given})
    return [finding.kind for finding in chip.result.findings]


# Strip 21 lies across the 64th fractal.
@pytest.mark.parametrize(
    ("steps", "kinds"),
    [
        ([(START, 2, 20, 4), (ADD, 3, 20, 4), (DRAIN, 3, 20, 4), (START, 3, 20, 4)], []),
        ([(START, 3, 20, 4), (DRAIN, 3, 20, 1), (DRAIN, 2, 21, 3), (DRAIN, 3, 21, 3)], []),
        ([(START, 3, 20, 1), (START, 3, 21, 1), (DRAIN, 3, 20, 2)], []),
        ([(START, 3, 20, 4), (DRAIN, 3, 20, 1), (CLEAR, 0, 0, 0), (START, 3, 20, 4)], []),
        ([(START, 3, 20, 4), (DRAIN, 3, 20, 3), (START, 2, 20, 4)], ["unit-flag"]),
        ([(START, 3, 0, 1), (ADD, 3, 0, 1), (DRAIN, 3, 0, 1)], ["unit-flag"]),
        ([(START, 3, 0, 1), (DRAIN, 2, 0, 1), (START, 3, 0, 1)], ["unit-flag"]),
        ([(START, 3, 0, 1), (DRAIN, 0, 0, 1)], ["unit-flag"]),
        ([(START, 0, 20, 2), (ADD, 0, 20, 3)], ["unwritten"]),
    ],
)
def test_l0c_is_followed_by_fractals(kernels, steps, kinds):
    assert run_steps(kernels, steps) == kinds


@pytest.mark.parametrize(
    "steps",
    [
        [(START, 3, 20, 2), (DRAIN, 3, 20, 3)],
        [(START, 3, 0, 1), (DRAIN, 3, 0, 1), (DRAIN, 3, 0, 1)],
        [(START, 3, 0, 1), (DRAIN, 3, 0, 1), (START, 2, 0, 1), (DRAIN, 3, 0, 1)],
    ],
)
def test_a_fixpipe_that_gets_no_unit_flag_hangs(kernels, steps):
    with pytest.raises(tilecast.Error, match="Fixpipe with a unitFlag would wait for ever"):
        run_steps(kernels, steps)


def multiply(kernels, way=PLAIN, **changes):
    x = Tensor.from_numpy(np.ones((96, 96), np.float16))
    kernels.product[1](x, Tensor("GM", "FP32", [96, 96], "ND"), {**TILING, **changes}, way)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, None),
        ({"depthA1": 5}, None),
        ({"way": AWAITED}, None),
        ({"way": BIAS, "isBias": 1}, None),
        ({"stepM": 2, "stepKa": 6, "depthA1": 12}, None),
        ({"baseM": 24}, "baseM is 24, but must be a multiple of 16"),
        ({"dbL0B": 0, "dbL0C": 0}, None),
        ({"dbL0C": 3}, "dbL0C is 3, but must be 1 or 2"),
        ({"stepKb": 3}, "depthB1 is 2, stepN is 1 and stepKb is 3"),
        ({"stepM": 2}, "stepM is 2, but with MDL it must be 1"),
        ({"stepKa": 2, "stepKb": 3, "depthB1": 3}, "into 3 and 2 parts"),
        ({"Ka": 64}, "a row of A has 64 elements, but this core takes 96"),
        ({"way": TRANSPOSED}, None),
        ({"way": BIAS}, "isBias is 1"),
        ({"way": SILENT}, "WaitIterateAll would wait for ever"),
        ({"way": PARTIAL_SUMS}, "must be one base block"),
    ],
)
def test_matmul_keeps_the_manuals_rules(kernels, changes, words):
    with Chip("910B3", quiet=True) as chip:
        multiply(kernels, **changes)
    found = [(finding.kind, words in str(finding)) for finding in chip.result.findings]
    assert found == ([("matmul-rule", True)] if words else [])


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"N": 0}, "a row of B has 0 elements"), ({"baseK": 1024, "dbL0A": 0}, "takes 98304 bytes")],
)
def test_a_tiling_that_cannot_run_names_the_vector_cores_line(kernels, changes, words):
    line = 1 + ["// plain" in each for each in SOURCE.read_text().splitlines()].index(True)
    refused = pytest.raises(tilecast.Error, match=rf"cube_rules.asc:{line}: .*{words}")
    with refused, Chip("910B3", quiet=True):
        multiply(kernels, **changes)


def test_a_sweep_ranks_no_illegal_tiling(kernels):
    def candidate(rows):
        multiply(kernels, baseM=rows)

    ranking = tilecast.sweep(candidate, {"rows": [16, 24]}, chip="910B3", workers=1)
    assert "1 simulated, 1 rejected" in str(ranking)


def test_only_16_bit_inputs_may_be_transposed_without_istrans(kernels):
    x, c = (Tensor("GM", "FP32", [96, 96], "ND") for _ in range(2))
    with Chip("910B3", quiet=True) as chip:
        kernels.transposed_floats[1](x, c, TILING)
    (finding,) = chip.result.findings
    assert "B is given as transposed" in finding.message
