"""Sets a real run's pipe times beside the simulated ones, for `set_prof_summary_path`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tilecast._base.finding import Finding
from tilecast._errors import ProfileError, located, warn
from tilecast._outputs.profiler.counters import PIPE_NAMES, count_cores
from tilecast._outputs.profiler.headers import is_split
from tilecast._outputs.profiler.per_core import number_cores
from tilecast._profiles.reader import Row, read_table

if TYPE_CHECKING:
    from tilecast._results.run import Run

MAX_ROWS = 8000  # each may add two columns, and a spreadsheet holds 16,384
_TOTAL = "Total"
_BOTH_SIDES = ("aic", "aiv")
_SHARED_PIPES = ("PIPE-S", "PIPE-MTE2", "PIPE-MTE3")  # that cube and vector cores both have
_PRINTED_PRECISION_US = 1e-6

# The pipe and side that each column times. A coupled chip's columns name no side.
_COLUMNS = {
    "aicore_time(us)": (_TOTAL, "aic"),
    "aic_time(us)": (_TOTAL, "aic"),
    "aiv_time(us)": (_TOTAL, "aiv"),
    **{
        f"{side}_{name}{variant}_time(us)".lstrip("_"): (pipe, side)
        for pipe, name in (*PIPE_NAMES.items(), ("PIPE-M", "cube"))
        for side, variant in (("aic", ""), ("aiv", ""), ("", ""), ("", "_exe"))
    },
}

_Times = dict[tuple[str, str], float]  # microseconds by pipe and side


@dataclass(frozen=True)
class _Measured:
    index: int  # among the file's data rows
    times: _Times
    block: int
    vector: int | None  # which of the block's vector cores; None for its cube core or a whole task


@dataclass(frozen=True)
class Profile:
    path: str
    is_per_core: bool
    rows: list[_Measured]


def read_profile(path: str | os.PathLike[str]) -> Profile:
    try:
        return _read_profile(path)
    except ProfileError as error:
        raise ProfileError(located(str(error))) from None


def _read_profile(path: str | os.PathLike[str]) -> Profile:
    table = read_table(path)
    columns = [column for column in _COLUMNS if table.has(column)]
    if not columns:
        raise ProfileError(
            f"{table.path} has no usable column; it needs a core or pipe time such as "
            "aicore_time(us), aiv_time(us) or aic_mte2_time(us), from a PipeUtilization profile"
        )
    if len(table.rows) > MAX_ROWS:
        raise ProfileError(
            f"{table.path} has {len(table.rows)} rows but the limit is {MAX_ROWS}; "
            "keep those of the operator to compare"
        )
    for column in columns:
        table.position(column)  # a doubled column is the file's mistake, not one cell's
    rows = []
    lines: dict[tuple[int, int | None], int] = {}
    unreadable: list[str] = []
    for index, row in enumerate(table.rows):
        times = _times_in(row, columns, unreadable)
        if not times:
            continue
        place = _place_of(row, index, times)
        if lines.setdefault(place, row.line) != row.line:
            raise ProfileError(
                f"{table.path}: rows {lines[place]} and {row.line} are for the same core; "
                "keep the rows of one run, with their block_id and sub_block_id"
            )
        rows.append(_Measured(index, times, *place))
    if not rows:
        reason = f" ({unreadable[0]})" if unreadable else ""
        raise ProfileError(f"{table.path} has no row with a core or pipe time above 0{reason}")
    if unreadable:
        others = f", as are {len(unreadable) - 1} more cells" if len(unreadable) > 1 else ""
        warn(f"{unreadable[0]}; it is left out{others}")
    is_per_core = table.has("sub_block_id") or table.has("block_id") or table.has("aic_time(us)")
    return Profile(table.path, is_per_core, rows)


def _times_in(row: Row, columns: list[str], unreadable: list[str]) -> _Times:
    times = {}
    for column in columns:
        try:
            value = row.number(column)
        except ProfileError as error:
            unreadable.append(str(error))
        else:
            if value is not None and value > 0:
                times[_COLUMNS[column]] = value
    return times


def _place_of(row: Row, index: int, times: _Times) -> tuple[int, int | None]:
    block = row.number("block_id")
    vector = None
    if named := re.fullmatch(r"vector\s*(\d{1,4})", (row.text("sub_block_id") or "").lower()):
        vector = int(named[1])
    elif all(side == "aiv" for _, side in times):
        vector = 0
    return index if block is None else int(block), vector


def profile_columns(
    profile: Profile, run: Run, rows: list[tuple[str, float]]
) -> dict[str, list[str]]:
    """The columns to add, given the name and duration of each row of Pipe_statistic.csv."""
    simulation = run.simulation
    lanes = {simulation.lane_name(each.lane): (each.core, each.pipe) for each in simulation.lanes}
    # The profiler's vector time includes the register pipes, so no one row corresponds to it.
    register_cores = {core for core, pipe in lanes.values() if pipe not in PIPE_NAMES}
    lanes = {
        name: (core, pipe)
        for name, (core, pipe) in lanes.items()
        if pipe != "PIPE-V" or core not in register_cores
    }
    numbers = number_cores(run, count_cores(run, with_work=False))

    if profile.is_per_core and any(core != 0 for core, _ in numbers):
        measured = {0: _match_cores(profile, lanes, numbers)}
        if not any(measured[0].values()):
            problem = "has a row for none of this block's cores, so nothing is compared"
            run.findings.append(Finding("profile", "", 0, f"{profile.path} {problem}"))
    else:
        needs_both = profile.is_per_core and all((0, side) in numbers for side in _BOTH_SIDES)
        split_cores = set(numbers) if is_split(run.chip.family) else set()
        measured = {
            index: _match_task(times, lanes, split_cores)
            for index, times in _times_by_row(profile, needs_both).items()
        }

    columns = {}
    for index, by_name in measured.items():
        pairs = [(by_name.get(name, 0.0), duration) for name, duration in rows]
        columns[f"ProfDuration(us)_{index}"] = [str(round(us, 4)) if us else "-" for us, _ in pairs]
        columns[f"ProfRatio_{index}"] = [_ratio_text(*pair) for pair in pairs]
    return columns


def _ratio_text(measured_us: float, simulated_us: float) -> str:
    if not measured_us or not simulated_us:
        return "-"
    is_same = abs(measured_us - simulated_us) <= _PRINTED_PRECISION_US
    return str(1.0 if is_same else round(measured_us / simulated_us, 4))


def _time_of(times: _Times, pipe: str, sides: tuple[str, ...] = _BOTH_SIDES) -> float:
    parts = [times.get((pipe, side), 0.0) for side in (*sides, "")]
    return max(parts) if pipe == _TOTAL else sum(parts)  # cube and vector cores run side by side


def _times_by_row(profile: Profile, needs_both_sides: bool) -> dict[int, _Times]:
    """A script whose one core does cube and vector work meets a vector core with its cube core."""
    cubes = {row.block: row.times for row in profile.rows if row.vector is None}
    vectors = [row for row in profile.rows if row.vector is not None]
    if needs_both_sides and vectors:
        return {
            index: {**cubes.get(row.block, {}), **row.times} for index, row in enumerate(vectors)
        }
    return {row.index: row.times for row in profile.rows}


def _match_task(
    times: _Times, lanes: dict[str, tuple[int, str]], split_cores: set[tuple[int, str]]
) -> dict[str, float]:
    """A task's times are averages over its cores, so each core meets those of its kind."""
    by_name = {_TOTAL: _time_of(times, _TOTAL)}
    for name, (core, pipe) in lanes.items():
        own_sides = tuple(side for side in _BOTH_SIDES if (core, side) in split_cores)
        is_one_sided = core != 0 and pipe in _SHARED_PIPES and own_sides
        by_name[name] = _time_of(times, pipe, own_sides if is_one_sided else _BOTH_SIDES)
    return by_name


def _match_cores(
    profile: Profile, lanes: dict[str, tuple[int, str]], numbers: dict[tuple[int, str], int]
) -> dict[str, float]:
    vectors_a_block = 1 + max(row.vector or 0 for row in profile.rows)
    rows = {
        ("aic", row.block)
        if row.vector is None
        else ("aiv", row.block * vectors_a_block + row.vector): row.times
        for row in profile.rows
    }
    by_core: dict[int, _Times] = {}
    for (core, side), number in numbers.items():
        by_core.setdefault(core, {}).update(rows.get((side, number), {}))
    by_name = {name: _time_of(by_core[core], pipe) for name, (core, pipe) in lanes.items()}
    return {**by_name, _TOTAL: max(_time_of(times, _TOTAL) for times in by_core.values())}
