"""A lower bound for any library kernel: its first core alone, with every access an L2 hit.

A core runs its instructions in a fixed order, so no instruction ends later because another is
quicker. Other cores and misses only make instructions slower, or barriers later.
"""

from __future__ import annotations

from collections.abc import Iterator

from tilecast import Chip
from tilecast._base.catalog import ChipFile
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Params

# Rounding to whole cycles can differ between a run alone and a run among others.
ROUNDING_MARGIN = 1 - 1e-4


def launch_us(chip: ChipFile, kind: str, cores: int) -> float:
    """At most what it takes to launch an operator on that many cores."""
    launch = chip.figures["launch"]
    each_us = launch["per_cube_core_us" if kind == "aic" else "per_vector_core_us"]
    total_us = launch["base_us"] + launch["core_start_us"] + each_us * cores
    total_us += launch.get("multi_core_us", 0) if cores > 1 else 0
    return float(max(total_us - 1 / chip.freq_mhz, 0))


class _FirstCoreOnly(Chip):
    least_launch_us = 0.0

    def blocks(self, n: int, kind: str) -> Iterator[int]:
        cores = min(n, self.core_count(kind))
        self.least_launch_us = max(self.least_launch_us, launch_us(self._chip, kind, cores))
        return super().blocks(min(n, 1), kind)


def first_core_bound_us(job: Job, params: Params) -> float:
    """Raises CapacityError where the first core's tiles do not fit."""
    chip = job.open_chip(_FirstCoreOnly)
    assert isinstance(chip, _FirstCoreOnly)
    with chip:
        if chip._chip.figure("model.shared_memory") is not False:  # else hits are not up to L2
            chip.set_cache_hit_ratio({"cache_hit_ratio": 1.0})
        job.record(chip, params)
    return chip.result.elapsed_us * ROUNDING_MARGIN + chip.least_launch_us
