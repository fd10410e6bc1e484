"""`tune`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable
from typing import Any

from tilecast import Chip, Tensor, ops
from tilecast._base import checks
from tilecast._errors import CapacityError, LimitError, UsageError
from tilecast._search.sweep.job import make_job
from tilecast._search.sweep.journal import Save
from tilecast._search.sweep.search import Search
from tilecast._search.sweep.workers import check_workers
from tilecast._search.tune import vector_spaces
from tilecast._search.tune.call import KernelCall, bind_arguments, scratch
from tilecast._search.tune.first_core import first_core_bound_us
from tilecast._search.tune.matmul_bound import MatmulBounds
from tilecast._search.tune.matmul_space import matmul_space
from tilecast._search.tune.pruning import PrunedSearch
from tilecast._search.tune.tuning import Tuning
from tilecast.ops._matmul import _describe
from tilecast.ops._matmul_tiling import Problem

_CHIP_OPTIONS = ("model", "l2", "freq_mhz", "max_instructions")
_MOST_SHOWN = 1_000_000
_SPACES: dict[type, Callable[..., Any]] = {
    ops.ElementwiseTiling: vector_spaces.elementwise_space,
    ops.RowTiling: vector_spaces.row_space,
    ops.AttentionTiling: vector_spaces.attention_space,
}


def tune(
    kernel: Callable[..., None],
    *tensors: Tensor,
    chip: str | os.PathLike[str],
    top: int = 5,
    prune: bool = True,
    workers: int | None = None,
    executor: Any = None,
    save: Save = None,
    **options: Any,
) -> Tuning:
    """Find the fastest tiling for `kernel(*tensors)`, where `kernel` is one of tilecast.ops.

    Candidates whose lower bound keeps them out of the `top` fastest are not simulated, unless
    `prune` is False. `model`, `l2`, `freq_mhz` and `max_instructions` go to the Chip, and other
    keywords to the kernel. `workers`, `executor` and `save` are as in `sweep`.
    """
    check_workers(workers, executor)
    top = checks.integer(top, "top", 1, _MOST_SHOWN)
    prune = checks.switch(prune, "prune")
    chip_options = {name: options.pop(name) for name in _CHIP_OPTIONS if name in options}
    arguments = bind_arguments(kernel, tensors, options)
    bench = Chip(chip, quiet=True, **chip_options)
    with scratch(bench):
        default = ops.default_tiling(kernel, **arguments)
    if math.prod(arguments["out"].shape) == 0:
        raise UsageError("tune: out has no elements, so there is nothing to tune")

    if default.cores is None:  # spelled out, as in the space, so that it is not listed twice
        kind = "aiv" if isinstance(default, ops.RowTiling | ops.ElementwiseTiling) else "aic"
        default = dataclasses.replace(default, cores=bench.core_count(kind))

    problem = None
    if kernel is ops.matmul:
        a, b, out = (arguments[name] for name in ("a", "b", "out"))
        problem = _describe(a, b, out, arguments.get("bias"), arguments.get("scale"))
        bounds_us = _matmul_candidates(problem, arguments, default, bench)
    else:
        space = _SPACES[type(default)](arguments, default, bench)
        bounds_us = dict.fromkeys([default, *space], 0.0)

    # The default comes first, so that it wins among equals.
    points = [dict(vars(tiling)) for tiling in bounds_us]
    job = make_job(KernelCall(kernel, arguments, type(default)), points[0], chip, chip_options)
    with contextlib.suppress(CapacityError):  # any other error would strike every tiling
        first_core_bound_us(job, points[0])
    search = PrunedSearch(job, points, [*bounds_us.values()], top) if prune else Search(job, points)
    search.run(workers=workers, executor=executor, save=save)
    return Tuning(job, search.final_rows(), search.resumed, top, problem)


def _matmul_candidates(
    problem: Problem, arguments: dict[str, Any], default: ops.MatmulTiling, chip: Chip
) -> dict[Any, float]:
    """Each tiling with its bound."""
    bounds = MatmulBounds(problem, arguments, chip)
    limit = chip._max_instructions
    if (instructions := bounds.of(default)[1]) > limit:
        raise LimitError(
            f"tune: this matmul takes {instructions:,} instructions with the default tiling, "
            f"and max_instructions is {limit:,}"
        )
    tilings = [default, *matmul_space(problem, chip, default.l1[:2])]
    return {tiling: bounds.of(tiling)[0] for tiling in tilings}
