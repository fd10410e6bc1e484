"""Every library kernel records the same program whether its steps are repeated or run."""

import random
from contextlib import nullcontext

import pytest

import tilecast
from sample_calls import SAMPLE_CALLS
from test_ops_are_clean import calls_of, chip_has_dtypes, tilings_of
from tilecast import Chip, ops
from tilecast._dsl import target
from tilecast._operators.registry import RECORDS
from tilecast.ops._library import library_costs


def outcome(kernel, chip, tensors, keywords, costs):
    with Chip(chip, quiet=True) as block, costs():
        kernel(*tensors, **keywords)
    result = block.result
    return result.task_duration_us, result.pipes, result.buffers, result.findings


@pytest.mark.parametrize("chip", ["910B3", "310P1", "950DT"])
@pytest.mark.parametrize("name", [record.kernel.__name__ for record in RECORDS])
def test_a_repeat_is_the_same_as_a_run(name, chip, monkeypatch):
    kernel, chance = getattr(ops, name), random.Random(name + chip)
    calls = SAMPLE_CALLS.get(name) or calls_of(name)
    for tensors, given in chance.sample(calls, min(len(calls), 4)):
        if not chip_has_dtypes(chip, tensors):
            continue
        keywords = {key: value for key, value in given.items() if key != "chip"}
        costs = chance.choice([nullcontext, library_costs])
        try:
            keywords["tiling"] = chance.choice(tilings_of(kernel, chip, tensors, keywords))
            repeated = outcome(kernel, chip, tensors, keywords, costs)
        except tilecast.Error:
            continue  # a dtype or a path that the chip lacks
        with monkeypatch.context() as patch:
            patch.setattr(target, "repeat", lambda step, arguments, _: step(*arguments))
            assert outcome(kernel, chip, tensors, keywords, costs) == repeated, (tensors, keywords)
