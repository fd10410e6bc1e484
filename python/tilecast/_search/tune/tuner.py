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
from tilecast._operators.record import Library, Space
from tilecast._search.sweep.job import make_job
from tilecast._search.sweep.journal import Save
from tilecast._search.sweep.search import Search
from tilecast._search.sweep.workers import check_workers
from tilecast._search.tune.call import KernelCall, bind_arguments, record_of
from tilecast._search.tune.first_core import first_core_bound_us
from tilecast._search.tune.guided import GuidedSearch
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
    library: str | None = None,
    workers: int | None = None,
    executor: Any = None,
    save: Save = None,
    quiet: bool = False,
    **options: Any,
) -> Tuning:
    """Search for the fastest tiling of a kernel of `tilecast.ops`. See docs/tuning.md.

    Args:
        kernel: The kernel, such as `ops.matmul`.
        *tensors: Its arguments, without the tiling.
        chip: A chip's name, or the path of a chip file.
        top: How many of the fastest tilings to look for and to show.
        prune: True simulates only the promising candidates. False simulates all.
        library: For a matmul, "catlass" or "ascendc" searches only what that library can express.
        workers: As in `sweep`.
        executor: As in `sweep`.
        save: As in `sweep`.
        quiet: As in `sweep`.
        **options: `model`, `l2`, `freq_mhz` and `max_instructions` go to `Chip`. Other keywords go
            to the kernel.

    Returns:
        A `Tuning`.

    Example:
        x, out = (Tensor("GM", "FP16", [64, 256], "ND") for _ in range(2))
        print(tune(ops.softmax, x, out, chip="Ascend910B1", workers=1).tiling)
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

    target = _library_named(library, space, kernel)
    if target:
        with record(bench):
            default = target.default_tiling(plan, bench)
    if default.cores is None:  # spelled out, as in the space, so that it is not listed twice
        default = dataclasses.replace(default, cores=bench.core_count(space.core_kind))
    guide = space.guide(plan, default, bench, arguments) if space.guide else None
    others = space.tilings(plan, default, bench)
    # The default comes first, so that it wins among equals.
    tilings = list(
        dict.fromkeys([default, *(target.adapt(others, plan, bench) if target else others)])
    )

    job = make_job(KernelCall(kernel, arguments, type(default)), vars(default), chip, chip_options)
    with contextlib.suppress(CapacityError):  # any other error would strike every tiling
        first_core_bound_us(job, vars(default))
    search: Search
    if prune and guide:
        search, workers, executor = GuidedSearch(job, tilings, guide, top), 1, None
    else:
        points = [vars(tiling) for tiling in tilings]
        search = PrunedSearch(job, points, top) if prune else Search(job, points)
    search.run(workers=workers, executor=executor, save=save, quiet=checks.switch(quiet, "quiet"))
    return Tuning(job, search.final_rows(), search.resumed, top, space, plan, target)


def _library_named(name: str | None, space: Space, kernel: Callable[..., None]) -> Library | None:
    if name is None:
        return None
    if (found := space.libraries.get(checks.text(name, "library").lower())) is None:
        known = " or ".join(map(repr, space.libraries)) or "left out"
        raise UsageError(f"tune: library is {name!r}, but for {kernel.__name__} it must be {known}")
    return found
