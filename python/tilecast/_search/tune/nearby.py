"""A search of bounded effort for a kernel with no guide: it walks from the default tiling."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from tilecast._dsl.chip import record
from tilecast._errors import Error
from tilecast._operators.record import Arguments
from tilecast._results.builder import build_result
from tilecast._search.sweep.job import make_job
from tilecast._search.tune.call import KernelCall, record_of
from tilecast._search.tune.first_core import first_core_bound_us
from tilecast._search.tune.many import Outcome, Request
from tilecast._search.tune.timing import run_of
from tilecast.ops._plan import plan_of

# In instructions, so that every run gives the same answer.
_EFFORT = 500_000
_RUN_EFFORT = 4000
_LEAST_RUNS = 4  # of the default tiling's size
_FIRST_CORE_SHARE = 1 / 16  # of a whole run's effort


def tune_nearby(request: Request, call: tuple[Callable[..., None], Arguments]) -> Outcome:
    """Each step tries the tiling that is most like the best so far. Raises if the default fails."""
    kernel, arguments = call
    space = record_of(kernel).space
    job = make_job(KernelCall(kernel, arguments, object), (), request.chip, request.chip_options)
    with record(chip := job.open_chip()):
        plan = plan_of(kernel, **arguments)
        default = plan.tiling()
    if default.cores is None:
        default = dataclasses.replace(default, cores=chip.core_count(space.core_kind))
    job = dataclasses.replace(job, kernel=KernelCall(kernel, arguments, type(default)))
    result = build_result(run := run_of(job, vars(default)))
    best, times_us = default, {default: run.task_duration_us}
    usual_effort = run.program.native.size + _RUN_EFFORT
    effort_left = float(max(_EFFORT, _LEAST_RUNS * usual_effort))
    untried = [
        each for each in dict.fromkeys(space.tilings(plan, default, chip)) if each != default
    ]
    while untried and effort_left > 0:
        untried.remove(tiling := min(untried, key=lambda each: _distance(each, best)))
        try:
            effort_left -= usual_effort * _FIRST_CORE_SHARE
            if first_core_bound_us(job, vars(tiling)) >= times_us[best]:
                continue
            effort_left -= usual_effort
            run = run_of(job, vars(tiling))
        except Error:
            continue
        effort_left -= run.program.native.size + _RUN_EFFORT - usual_effort
        times_us[tiling] = run.task_duration_us
        best = min(best, tiling, key=times_us.__getitem__)
    return Outcome(
        default,
        times_us[default],
        dict(sorted(times_us.items(), key=lambda each: each[1])),
        result._model_error,
        any(each.kind == "assumed-timing" for each in result.findings),
    )


def _distance(one: Any, other: Any) -> float:
    return sum(map(_doublings, vars(one).values(), vars(other).values()))


def _doublings(one: object, other: object) -> float:
    """Between two values of a field. Any change that is not of a size counts as one."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return sum(map(_doublings, one, other))
    if isinstance(one, int) and isinstance(other, int):
        return abs(math.log2(one / other))
    return float(one != other)
