"""`tune`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable
from typing import Any

from tilecast import Chip, Tensor
from tilecast._base import checks
from tilecast._dsl.chip import record
from tilecast._errors import CapacityError, UsageError
from tilecast._search.sweep.job import make_job
from tilecast._search.sweep.journal import Save
from tilecast._search.sweep.search import Search
from tilecast._search.sweep.workers import check_workers
from tilecast._search.tune.call import KernelCall, bind_arguments, record_of
from tilecast._search.tune.first_core import first_core_bound_us
from tilecast._search.tune.pruning import PrunedSearch
from tilecast._search.tune.tuning import Tuning
from tilecast.ops._common import shape_of
from tilecast.ops._plan import plan_of

_CHIP_OPTIONS = ("model", "l2", "freq_mhz", "max_instructions")
_MOST_SHOWN = 1_000_000


def tune(
    kernel: Callable[..., None],
    *tensors: Tensor,
    chip: str | os.PathLike[str],
    top: int = 5,
    prune: bool = True,
    workers: int | None = None,
    executor: Any = None,
    save: Save = None,
    quiet: bool = False,
    **options: Any,
) -> Tuning:
    """Find the fastest tiling for `kernel(*tensors)`, where `kernel` is one of tilecast.ops.

    Candidates whose lower bound keeps them out of the `top` fastest are not simulated, unless
    `prune` is False. `model`, `l2`, `freq_mhz` and `max_instructions` go to the Chip, and other
    keywords to the kernel. `workers`, `executor`, `save` and `quiet` are as in `sweep`.
    """
    check_workers(workers, executor)
    top = checks.integer(top, "top", 1, _MOST_SHOWN)
    prune = checks.switch(prune, "prune")
    chip_options = {name: options.pop(name) for name in _CHIP_OPTIONS if name in options}
    space = record_of(kernel).space
    arguments = bind_arguments(kernel, tensors, options)
    bench = Chip(chip, quiet=True, **chip_options)
    with record(bench):
        plan = plan_of(kernel, **arguments)
        default = plan.tiling()
    if not any(math.prod(shape_of(each)) for each in plan.outputs):
        raise UsageError("tune: out has no elements, so there is nothing to tune")

    if default.cores is None:  # spelled out, as in the space, so that it is not listed twice
        default = dataclasses.replace(default, cores=bench.core_count(space.core_kind))
    bound_us = space.bound(plan, default, bench, arguments) if space.bound else lambda _: 0.0
    bounds_us = {each: bound_us(each) for each in [default, *space.tilings(plan, default, bench)]}

    # The default comes first, so that it wins among equals.
    points = [dict(vars(tiling)) for tiling in bounds_us]
    job = make_job(KernelCall(kernel, arguments, type(default)), points[0], chip, chip_options)
    with contextlib.suppress(CapacityError):  # any other error would strike every tiling
        first_core_bound_us(job, points[0])
    search = PrunedSearch(job, points, [*bounds_us.values()], top) if prune else Search(job, points)
    search.run(workers=workers, executor=executor, save=save, quiet=checks.switch(quiet, "quiet"))
    return Tuning(job, search.final_rows(), search.resumed, top, space, plan.problem)
