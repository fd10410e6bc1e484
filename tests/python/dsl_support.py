"""Short forms for the tests of the DSL."""

import csv
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

import tilecast
from tilecast import Chip, Tensor

REPOSITORY = Path(__file__).resolve().parents[2]
TOY_CHIP = REPOSITORY / "tests" / "toy_chip.json"

# On the toy chip a tile of this many FP16 values loads in 230 cycles, or 180 from L2, and stores
# in 180. vabs takes 10 cycles on it, and vexp 40.
TILE = 1280


def toy(**options):
    return Chip(TOY_CHIP, quiet=True, **options)


def as_mskpp(**options):
    return Chip("Ascend910B1", model="mskpp", quiet=True, **options)


def toy_cycles(chip):
    return round(chip.result.elapsed_us * 1000)


def gm(*size, dtype="FP16", format="ND", **options):
    return Tensor("GM", dtype, list(size or [TILE]), format, **options)


def filled(memory, *size, dtype="FP16", format="ND", **options):
    return Tensor(memory, dtype, list(size or [TILE]), format, True, **options)


def loaded(memory, source, **options):
    tensor = Tensor(memory)
    tensor.load(source, **options)
    return tensor


def read_rows(path):
    """A statistics file's rows, by their first cell."""
    with open(path, newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


@contextmanager
def refused(*parts, error=tilecast.Error):
    """Expects one of tilecast's errors, naming a line of the test and holding every part."""
    with pytest.raises(error) as caught:
        yield
    message = str(caught.value)
    assert isinstance(caught.value, tilecast.Error)
    assert re.match(r".*(test_\w+|dsl_support)\.py:\d+: ", message), message
    for part in parts:
        assert part in message
