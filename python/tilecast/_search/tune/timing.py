"""A whole simulation of which only the time is wanted."""

from __future__ import annotations

from tilecast._dsl.chip import record
from tilecast._errors import Error
from tilecast._results.run import Run, simulate
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Params


def run_of(job: Job, params: Params) -> Run:
    with record(chip := job.open_chip()) as block:
        job.record(chip, params)
    return simulate(block.program)


def time_us(job: Job, params: Params) -> float | None:
    """None if the candidate is rejected."""
    try:
        return run_of(job, params).task_duration_us
    except Error:
        return None
