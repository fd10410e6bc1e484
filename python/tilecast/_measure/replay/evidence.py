"""Which groups of a chip's figures a set of measured rows is evidence for."""

from __future__ import annotations

import json
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tilecast._base.catalog import ChipFile
from tilecast._base.timing_claim import GROUPS
from tilecast._measure.calibration import nested
from tilecast._results.reliance import groups_relied_on
from tilecast._results.run import Run

_LEAST_ROWS = 3
# A row constrains a group if it takes this much longer with the group at half its speed.
_LEAST_SLOWDOWN = 1.25
# The fit leaves many figures alone, so rows that it misses by more refute a group's figures.
_MOST_MEDIAN_ERROR = 0.2


def judge_groups(
    chip: ChipFile,
    fitted: dict[str, float],
    rows: Sequence[Callable[[ChipFile], Run]],
    errors: Sequence[float],
) -> tuple[set[str], set[str]]:
    """The groups that count as measured after the fit, and those that its error speaks for."""

    def variant(figures: dict[str, float]) -> ChipFile:
        patch = nested({"cores.freq_mhz": chip.freq_mhz, **fitted, **figures})
        return ChipFile(chip.path, chip.model, json.dumps(patch))

    board = variant({})
    durations_us: list[float] = []
    uses: Counter[str] = Counter()
    for run in (row(board) for row in rows):
        durations_us.append(run.task_duration_us)
        uses.update(groups_relied_on(run))

    measured = set(chip.claim.measured)
    for group in GROUPS:
        slower = variant(dict(_at_half_speed(board, group)))
        misses = [
            abs(error)
            for row, duration_us, error in zip(rows, durations_us, errors, strict=True)
            if row(slower).task_duration_us >= _LEAST_SLOWDOWN * duration_us
        ]
        if len(misses) >= _LEAST_ROWS:
            if statistics.median(misses) <= _MOST_MEDIAN_ERROR:
                measured.add(group)
            else:
                measured.discard(group)
    return measured, {group for group in measured if uses[group] >= _LEAST_ROWS}


def _at_half_speed(chip: ChipFile, group: str) -> Iterator[tuple[str, float]]:
    """Rates only: a small row is mostly latency, and says nothing about a large kernel."""
    for key, value in _numbers(chip.figures):
        if _group_of(key) == group:
            yield key, value / 2 if key.endswith(("_per_cycle", "_per_s")) else value * 2


def _group_of(key: str) -> str | None:
    match key.split("."):
        case ["launch", _]:
            return "launch"
        case ["memory", "hbm_gb_per_s"]:
            return "hbm"
        case ["memory", "l2_bytes_per_cycle"]:
            return "l2"
        case ["vector", "families", _, "cycles_16bit" | "cycles_32bit"]:
            return "vector"
        case ["cube", "dtypes", _, "cycles"]:
            return "cube"
        case ["paths", path, *_, name] if name.endswith("bytes_per_cycle"):
            return "vector" if "ub" in path.split("_to_") else "cube"
    return None


def _numbers(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif type(value) in (int, float):
            yield prefix + name, value
