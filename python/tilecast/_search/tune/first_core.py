"""A lower bound for any library kernel: its first core alone, with every access an L2 hit.

A core runs its instructions in a fixed order, so no instruction ends later because another is
quicker. Other cores and misses only make instructions slower, or barriers later.
"""

from __future__ import annotations

from tilecast import _core
from tilecast._dsl.chip import record
from tilecast._operators.record import ROUNDING_MARGIN
from tilecast._results.run import simulate
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Params


def first_core_bound_us(job: Job, params: Params) -> float:
    """Raises CapacityError where the first core's tiles do not fit."""
    chip = job.open_chip()
    with record(chip, most_blocks=1) as block:
        if block.chip.figure("model.shared_memory") is not False:  # else hits are not up to L2
            chip.set_cache_hit_ratio({"cache_hit_ratio": 1.0})
        job.record(chip, params)
    run = simulate(block.program)
    cube, vector = (
        min(run.ops[0].blocks.get(kind, 0), chip.core_count(kind)) for kind in ("aic", "aiv")
    )
    launch_cycles = _core.launch_cycles(
        run.chip.spec, cube, vector, not run.program.options["warm_l2"]
    )
    return run.elapsed_us * ROUNDING_MARGIN + run.microseconds(launch_cycles)
