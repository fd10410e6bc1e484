"""msprof op's files: PipeUtilization.csv, with a row for each core, and OpBasicInfo.csv."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import TYPE_CHECKING

from tilecast._base.files import as_text, csv_text
from tilecast._outputs.profiler.counters import CoreCounters, Counters
from tilecast._outputs.profiler.headers import is_split, per_core_columns
from tilecast._outputs.profiler.metrics import metric_value

if TYPE_CHECKING:
    from tilecast._outputs.profiler.op_summary import Task
    from tilecast._results.run import Run

_BASIC_INFO_HEADER = (
    "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,Current Freq,"
    "Rated Freq,"
)


def number_cores(run: Run, cores: CoreCounters) -> dict[tuple[int, str], int]:
    """A number for each side of each core: aiv3 keeps its 3, and others take the free ones."""
    numbers: dict[tuple[int, str], int] = {}
    used = sorted({(core, side) for _, core, side in cores})
    if not is_split(run.chip.family):  # the file has no ids there, so the rows' order must tell
        in_order = sorted(used, key=lambda each: run.cores[each[0]].number)
        return {each: number for number, each in enumerate(in_order)}
    taken: set[tuple[str, int]] = set()
    for core, side in used:
        info = run.cores[core]
        if info.kind == side:
            numbers[core, side] = info.number
            taken.add((side, info.number))
    candidates = {"aic": itertools.count(), "aiv": itertools.count()}
    for core, side in used:
        if (core, side) not in numbers:
            numbers[core, side] = next(n for n in candidates[side] if (side, n) not in taken)
    return numbers


def pipe_utilization_csv(run: Run, cores: CoreCounters) -> str:
    """Covers the whole block, as Pipe_statistic.csv does."""
    numbers = number_cores(run, cores)
    parts: dict[tuple[str, int], list[Counters]] = defaultdict(list)
    for (_, core, side), counters in cores.items():
        parts[side, numbers[core, side]].append(counters)
    vectors_a_block = _vectors_a_block(list(parts))
    places = {
        (side, number): divmod(number, vectors_a_block) if side == "aiv" else (number, -1)
        for side, number in parts
    }
    columns = per_core_columns(run.chip.family)
    id_columns = 2 if is_split(run.chip.family) else 0
    lines = [["block_id", "sub_block_id"][:id_columns] + [f"{s}_{name}" for s, name in columns]]
    for (side, number), (block, vector) in sorted(places.items(), key=lambda item: item[1]):
        counters = Counters.sum_of(parts[side, number])
        counters.counts["cycles"] = counters.end
        time_us = run.microseconds(counters.end)
        line = [str(block), "cube0" if side == "aic" else f"vector{vector}"][:id_columns]
        for column_side, metric in columns:
            is_own = column_side == side
            value = metric_value(metric, counters, time_us, run.chip) if is_own else None
            line.append("NA" if value is None else _number_text(value))
        lines.append(line)
    return "".join(",".join(line) + ",\n" for line in lines)


def _number_text(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6f}"


def _vectors_a_block(cores: list[tuple[str, int]]) -> int:
    """Two only where a vector1 row will be there to tell a reader so."""
    cubes = [number for side, number in cores if side == "aic"]
    vectors = [number for side, number in cores if side == "aiv"]
    return 2 if cubes and any(n % 2 for n in vectors) and max(vectors) > max(cubes) else 1


def basic_info_csv(run: Run, tasks: list[Task]) -> str:
    kinds = {"AI_CORE": "cube", "AI_VECTOR_CORE": "vector", "MIX_AIC": "mix"}
    clock = f"{run.chip.freq_mhz:g}"
    rows = [
        [
            *(as_text(task.name), kinds[task.task_type], f"{task.duration_ns / 1000:.6f}"),
            *(task.block_dim, task.mix_block_dim or "NA", 0, "NA", clock, clock, ""),
        ]
        for task in tasks
    ]
    return f"{_BASIC_INFO_HEADER}\n{csv_text(rows)}"
