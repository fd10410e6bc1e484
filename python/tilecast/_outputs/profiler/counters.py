"""Sorts the simulation's totals into what each core's hardware counters would show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tilecast._outputs.profiler.headers import is_split
from tilecast._outputs.profiler.work import FormWork, work_of

if TYPE_CHECKING:
    from tilecast import _core
    from tilecast._results.run import Run

# The profiler's names for the pipes. The register pipes have none.
PIPE_NAMES = {
    "PIPE-S": "scalar",
    "PIPE-MTE1": "mte1",
    "PIPE-MTE2": "mte2",
    "PIPE-MTE3": "mte3",
    "PIPE-M": "mac",
    "PIPE-FIX": "fixpipe",
    "PIPE-V": "vec",
}


class Counters:
    """One side ("aic" or "aiv") of one core in one operator, or a sum of such."""

    def __init__(self) -> None:
        self.end = 0  # in cycles from the block's start
        # "cycles"; busy cycles under a pipe's name; "<pipe>_bytes"; and the keys of FormWork.
        self.counts: defaultdict[str, float] = defaultdict(float)

    @classmethod
    def sum_of(cls, parts: Iterable[Counters]) -> Counters:
        total = cls()
        for part in parts:
            total.end = max(total.end, part.end)
            for key, count in part.counts.items():
                total.counts[key] += count
        return total


# By operator, core and side. On a coupled chip every core is "aic".
CoreCounters = dict[tuple[int, int, str], Counters]
_Work = list[tuple["_core.Tally", FormWork]]


def count_cores(run: Run, *, with_work: bool) -> CoreCounters:
    """`with_work` adds the bytes by memory and the arithmetic by type, which take longer."""
    sides = [_only_side(run, core) for core in run.cores]
    work = _work_by_core(run) if with_work or None in sides else {}
    lanes: dict[tuple[int, int], list[_core.LaneTotals]] = defaultdict(list)
    for totals in run.simulation.lanes:
        lanes[totals.op, totals.core].append(totals)
    starts = [times.start for times in run.simulation.ops]

    cores: CoreCounters = {}
    for (op, core), core_lanes in lanes.items():
        core_work = work.get((op, core), [])
        whole = _count_core(core_lanes, core_work, starts[op])
        used = {sides[core] or form.side for _, form in core_work} - {None}
        if len(used) == 2:
            cores[op, core, "aic"], cores[op, core, "aiv"] = _part(whole, core_work)
        else:
            cores[op, core, sides[core] or next(iter(used), None) or "aiv"] = whole
    return cores


def _only_side(run: Run, core: _core.CoreInfo) -> str | None:
    if not is_split(run.chip.family):
        return "aic"
    if core.does_cube_work:
        return None if core.does_vector_work else "aic"
    return "aiv" if core.does_vector_work else core.kind or "aiv"


def _work_by_core(run: Run) -> dict[tuple[int, int], _Work]:
    forms: dict[int, FormWork] = {}
    work: dict[tuple[int, int], _Work] = defaultdict(list)
    for tally in run.tallies:
        if tally.form not in forms:
            forms[tally.form] = work_of(run.simulation.form(tally.form), tally.pipe, run.chip)
        work[tally.op, tally.core].append((tally, forms[tally.form]))
    return work


def _count_core(lanes: list[_core.LaneTotals], work: _Work, start: int) -> Counters:
    counters = Counters()
    counts = counters.counts
    register_cycles = 0
    for lane in lanes:
        counters.end = max(counters.end, lane.last_end)
        pipe = PIPE_NAMES.get(lane.pipe)
        if pipe is None:
            register_cycles = max(register_cycles, lane.busy_cycles)  # they run side by side
            continue
        counts[pipe] = lane.busy_cycles
        if pipe == "vec":
            counts["vec_bankgroup_cflt"] = lane.bank_group_stall_cycles
            counts["vec_bank_cflt"] = lane.bank_stall_cycles
        elif size_bytes := lane.size_bytes:
            counts[f"{pipe}_bytes"] = size_bytes
            if work:
                gm = lane.gm
                counts["l2_read"] += gm.read_hit_bytes
                counts["l2_write"] += gm.write_hit_bytes
                counts["l2_read_miss"] += gm.read_miss_bytes
                counts["l2_write_miss"] += gm.write_miss_bytes
    counts["cycles"] = counters.end - start
    counts["vec"] = min(counts["vec"] + register_cycles, counts["cycles"])
    _add_work(counts, work)
    return counters


def _add_work(counts: defaultdict[str, float], work: _Work) -> None:
    for tally, form in work:
        times = tally.count
        for key, amount in form.amounts.items():
            counts[key] += amount * times


def _part(whole: Counters, work: _Work) -> tuple[Counters, Counters]:
    """A script may give one core both kinds of work; the profiler would see two cores."""
    cube, vector = Counters(), Counters()
    vector_work = [(tally, form) for tally, form in work if form.side == "aiv"]
    counts, all_counts = vector.counts, whole.counts
    _add_work(counts, vector_work)
    for tally, form in vector_work:
        if (pipe := PIPE_NAMES.get(tally.pipe)) in ("mte2", "mte3"):
            counts[pipe] += tally.cycles
            counts[f"{pipe}_bytes"] += tally.count * form.size_bytes
    for key in ("vec", "vec_bankgroup_cflt", "vec_bank_cflt"):
        counts[key] = all_counts[key]
    # The two sides shared one scalar unit and one way to L2, so each takes its share.
    issued = sum(tally.count for tally, _ in vector_work) / sum(tally.count for tally, _ in work)
    counts["scalar"] = round(all_counts["scalar"] * issued)
    for way in ("read", "write"):
        share = counts[f"main_mem_{way}"] / (all_counts[f"main_mem_{way}"] or 1)
        for key in (f"l2_{way}", f"l2_{way}_miss"):
            counts[key] = all_counts[key] * share

    cube.counts.update({key: count - counts[key] for key, count in all_counts.items()})
    cube.end = vector.end = whole.end
    counts["cycles"] = all_counts["cycles"]
    return cube, vector
