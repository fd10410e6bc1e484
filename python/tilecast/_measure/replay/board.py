"""What a profile's clock and cycle columns show of the board that it was taken on."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tilecast._base.catalog import ChipFile, load_chip, shipped_names
from tilecast._errors import ProfileError
from tilecast._profiles.columns import CLOCK
from tilecast._profiles.reader import Row

_KINDS = {"aic": "cube", "aiv": "vector"}
_COLUMNS = (
    ("aic", "aic_total_cycles", "aicore_time(us)"),
    ("aic", "total_cycles", "aicore_time(us)"),
    ("aiv", "aiv_total_cycles", "aiv_time(us)"),
)
_LEAST_US = 1.0  # shorter times have too few digits
_LONG_US = 50.0  # a library kernel that runs this long would take every core
_TOLERANCE = 0.02
_MOST_CLOCK_RATIO = 3.0  # further from the chip's clock, the columns must mean something else
_MOST_NAMED = 6


@dataclass(frozen=True)
class Board:
    freq_mhz: float
    least_cores: dict[str, int]  # of each kind, the most that ran at once
    has_long_task: bool
    stated_range_mhz: tuple[float, float] | None  # None: the clock follows from the cycles


@dataclass(frozen=True)
class _Task:
    """The profiler sums all blocks' cycles. Its time is a mean block's, times the rounds needed."""

    kind: str
    blocks: int
    time_us: float
    block_cycles_per_us: float  # the clock, divided by the rounds


def read_board(rows: Sequence[Row], chip: ChipFile) -> Board | None:
    """None if the rows state no clock, and have no cycle counts that agree on one."""
    tasks = [task for row in rows if (task := _task(row)) is not None]
    stated_mhz = _stated_clocks_mhz(rows)
    if not tasks and not stated_mhz:
        return None
    in_one_round = [task for task in tasks if task.blocks <= chip.core_counts[task.kind]]
    freq_mhz = statistics.median_high(
        stated_mhz or [_clock_mhz(task, chip) for task in in_one_round or tasks]
    )
    if not 1 / _MOST_CLOCK_RATIO <= freq_mhz / chip.freq_mhz <= _MOST_CLOCK_RATIO:
        return None
    cores: dict[str, int] = {}
    agreeing = []
    for task in tasks:
        rounds = round(min(freq_mhz / task.block_cycles_per_us, task.blocks))
        if math.isclose(rounds * task.block_cycles_per_us, freq_mhz, rel_tol=_TOLERANCE):
            agreeing.append(task)
            cores[task.kind] = max(cores.get(task.kind, 0), math.ceil(task.blocks / rounds))
    if 2 * len(agreeing) <= len(tasks):
        if not stated_mhz:
            return None
        cores = {}
    is_nominal = abs(freq_mhz - chip.freq_mhz) < 10
    return Board(
        chip.freq_mhz if is_nominal else max(round(freq_mhz, -1), 1),
        cores,
        any(task.time_us >= _LONG_US for task in agreeing),
        (min(stated_mhz), max(stated_mhz)) if stated_mhz else None,
    )


def _stated_clocks_mhz(rows: Sequence[Row]) -> list[float]:
    clocks_mhz = []
    for row in rows:
        with suppress(ProfileError):  # replay does not need this column
            if (freq_mhz := row.number(CLOCK) or 0) > 0:
                clocks_mhz.append(freq_mhz)
    return clocks_mhz


def _task(row: Row) -> _Task | None:
    try:
        blocks = row.number("Block Dim") or 0
        counts_vector_cores = (row.text("Task Type") or "").upper() == "MIX_AIV"
        for kind, cycles_column, time_column in _COLUMNS:
            if kind == "aic" and counts_vector_cores:
                continue
            cycles, time_us = row.number(cycles_column) or 0, row.number(time_column) or 0
            if cycles >= 1:
                if time_us < _LEAST_US or not 1 <= blocks <= cycles:
                    return None
                return _Task(kind, int(blocks), time_us, cycles / blocks / time_us)
    except ProfileError:
        pass  # replay needs none of these columns
    return None


def _clock_mhz(task: _Task, chip: ChipFile) -> float:
    """More blocks than the chip has cores mean several rounds, or else a larger chip."""
    rounds = math.ceil(task.blocks / max(chip.core_counts[task.kind], 1))
    readings = task.block_cycles_per_us, task.block_cycles_per_us * rounds
    return min(readings, key=lambda mhz: abs(mhz - chip.freq_mhz))


def mismatch(board: Board, chip: ChipFile) -> str | None:
    """Why the profile cannot be from this chip."""
    if not board.least_cores:
        return None
    spare = [chip.core_counts[kind] - count for kind, count in board.least_cores.items()]
    is_too_small = min(spare) < 0
    if not is_too_small and not (min(spare) > 0 and board.has_long_task):
        return None
    alike = [
        other
        for other in map(load_chip, shipped_names())
        if board.least_cores.items() <= other.core_counts.items()
    ]
    relatives = [other for other in alike if other.family == chip.family]
    if not is_too_small and not relatives:
        return None  # these kernels just leave cores idle
    used, present = (
        " and ".join(f"{counts[kind]} {_KINDS[kind]}" for kind in sorted(board.least_cores))
        for counts in (board.least_cores, chip.core_counts)
    )
    text = (
        f"{chip.name} does not match this profile: its tasks use "
        f"{'' if is_too_small else 'at most '}{used} cores, but the chip has {present} cores."
    )
    if names := [other.name for other in relatives or alike][:_MOST_NAMED]:
        text += f" Chips with that many include {', '.join(names)}."
    return text
