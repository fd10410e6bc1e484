"""The tilings to try for kernels that only move data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tilecast import Chip
from tilecast._base.rounding import ceil_div
from tilecast._operators.spaces.choices import core_counts
from tilecast.ops import CopyTiling
from tilecast.ops._moves import largest_tile_bytes, least_tile_bytes
from tilecast.ops._plan import Plan

_ELEMENT_BYTES = 2  # a copy of any dtype is shared out as so many halves


def copy_space(plan: Plan[Any], default: CopyTiling, chip: Chip) -> Iterator[CopyTiling]:
    size_bytes = sum(move.size_bytes for move in plan.problem)
    least = least_tile_bytes(plan.problem)
    for cores in core_counts(chip.core_count("aiv"), ceil_div(size_bytes, _ELEMENT_BYTES)):
        for buffers in (default.buffers, 1, 3):
            most = largest_tile_bytes(plan.problem, buffers, chip)
            sizes = {max(most >> halvings, least) for halvings in range(4)}
            for size in sorted(sizes, reverse=True):
                yield CopyTiling(size, buffers, cores)
