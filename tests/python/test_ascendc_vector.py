"""Ascend C's basic vector calls."""

import re
from pathlib import Path

import pytest

import tilecast
from tilecast import Chip, ascendc

SOURCES = Path(__file__).parents[1] / "ascendc"


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCES / "vector_rules.asc")


def launch(kernel, *arguments, chip="910B3", **options):
    with Chip(chip, quiet=True) as run:
        kernel[1](*arguments, **options)
    return run.result


def test_each_form_gives_its_values(capfd):
    source = SOURCES / "vector_forms.asc"
    result = launch(ascendc.build(source).forms)
    lines = capfd.readouterr().out.splitlines()
    assert [line for line in lines if not line.startswith("right ")] == []
    assert len(set(lines)) == len(re.findall(r'expect\(\s*"', source.read_text()))
    assert result.findings == []


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize(
    ("which", "cycles"),
    [
        (0, 11),  # 641 floats are 11 repeats
        (1, 40),  # a repeat of 8 lanes costs as much as a full one
        (2, 5 * 4),
        (3, 10),  # the wider type sets the lanes
        (4, 30),
        (5, 16),
        (6, 20),  # by the result, not by the table
        (7, 10),
        (8, 0),  # a mask of 0 does nothing
    ],
)
def test_a_call_costs_its_repeats(kernels, toy_chip, which, cycles, values):
    result = launch(kernels.timed, which, chip=toy_chip, values=values)
    assert sum(pipe.cycles for name, pipe in result.pipes.items() if name.endswith("-V")) == cycles


@pytest.mark.parametrize(
    ("which", "kind"),
    [(0, "misaligned"), (1, "compare-count"), (2, "dtype"), (3, "shifted-overlap")],
)
def test_a_broken_rule_is_found(kernels, which, kind):
    assert [finding.kind for finding in launch(kernels.checked, which).findings] == [kind]


@pytest.mark.parametrize(
    ("which", "message"),
    [
        (10, "the count is -1"),
        (11, "vabs.* of UB, which has 196608"),
        (12, r"needs SetDeqScale\(half scale\)"),
        (13, "the pattern is 8, but must be from 1 to 7"),
        (14, "offset 0 is 2, but must be a multiple of 4"),
        (15, "Gather uses bytes .* of UB, which has 196608"),
        (16, "validBit is 0"),
        (17, "no reduction has left a result"),
    ],
)
def test_a_wrong_call_names_its_line(kernels, which, message):
    with pytest.raises(tilecast.Error, match=rf"(?i)vector_rules.asc:\d+: .*{message}"):
        launch(kernels.checked, which)


def test_common_idioms_give_no_findings(kernels):
    assert launch(kernels.idioms).findings == []
