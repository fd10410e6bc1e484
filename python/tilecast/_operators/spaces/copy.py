"""The tilings to try for kernels that only move data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tilecast import Chip
from tilecast._base.rounding import ceil_div
from tilecast.ops import CopyTiling
from tilecast.ops._moves import largest_tile_bytes, least_tile_bytes
from tilecast.ops._plan import Plan

# Past this share for each core, launching fewer cores cannot win back the work they take over.
_MOST_BYTES_A_SPARED_CORE = 1 << 17


def copy_space(plan: Plan[Any], default: CopyTiling, chip: Chip) -> Iterator[CopyTiling]:
    available = chip.core_count("aiv")
    size_bytes = sum(move.size_bytes for move in plan.problem)
    least = least_tile_bytes(plan.problem)
    fewer = (ceil_div(available, 2**power) for power in range(available.bit_length() + 1))
    counts = {available, ceil_div(available * 2, 3), ceil_div(available, 2)}
    counts.update(each for each in fewer if size_bytes <= each * _MOST_BYTES_A_SPARED_CORE)
    for cores in sorted(counts, reverse=True):
        for buffers in (default.buffers, 1, 3):
            most = largest_tile_bytes(plan.problem, buffers, chip)
            sizes = {max(most >> halvings, least) for halvings in range(4)}
            for size in sorted(sizes, reverse=True):
                yield CopyTiling(size, buffers, cores)
