"""Gives mstx marks and ranges their simulated times, once the block has run."""

from __future__ import annotations

import copy
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tilecast import _core
from tilecast._base.finding import Finding
from tilecast._results.span_rows import assign_rows

if TYPE_CHECKING:
    from tilecast._record.mstx_events import Event
    from tilecast._results.run import Run

# Core (None for the whole chip), track, name, start and end in cycles.
Span = tuple[int | None, str, str, int, int]


@dataclass(frozen=True)
class RangeResult:
    """One mstx range: from the first start to the last end of the instructions inside it.

    Attributes:
        name: The range's message.
        domain: Its domain.
        file: The file that opened it.
        line: The line that opened it.
        start_us: When its first instruction starts.
        elapsed_us: The time from then until its last instruction ends.
        pipes: The busy microseconds of its instructions, by pipe.
    """

    name: str
    domain: str
    file: str
    line: int
    start_us: float
    elapsed_us: float
    pipes: dict[str, float]


def resolve(run: Run) -> None:
    """Gives the run its events, its ranges and the trace's spans."""
    simulation = run.simulation
    copies = {event: copy.copy(event) for event in run.program.mstx_events}
    events = run.mstx_events = list(copies.values())
    for event in events:
        event.parent = copies.get(event.parent) if event.parent else None
    done_at = _core.completion_times(simulation, [(event.begin, event.core) for event in events])
    ranges: list[RangeResult] = []
    tracks: dict[tuple[int | None, str], list[Event]] = defaultdict(list)
    findings: dict[Finding, None] = {}
    lane_names: dict[int, str] = {}
    for event, earlier_work_end in zip(events, done_at, strict=True):
        if event.end is None:
            event.end = run.program.native.size
            problem = f"the range {event.message!r} is left open, so it ends with the Chip block"
            findings[Finding("mstx", *event.site, f"mstx: {problem}")] = None
        times = simulation.span_times(event.begin, event.end)
        is_empty = times.start < 0
        event.start_cycles = earlier_work_end if is_empty else times.start
        event.end_cycles = earlier_work_end if is_empty else times.end
        pipes = {}
        for lane, cycles in times.busy_cycles:
            if lane not in lane_names:
                lane_names[lane] = simulation.lane_name(lane)
            pipes[lane_names[lane]] = run.microseconds(cycles)
        core = run.cores[event.core].name
        stays_on_core = all(name.startswith(f"{core}-") for name in pipes)
        tracks[event.core if core and stays_on_core else None, event.domain].append(event)
        if not event.is_mark:
            start_us = run.microseconds(event.start_cycles)
            elapsed_us = run.microseconds(event.end_cycles - event.start_cycles)
            ranges.append(
                RangeResult(event.message, event.domain, *event.site, start_us, elapsed_us, pipes)
            )
    run.ranges, run.spans = ranges, _spans(tracks)
    run.findings += findings


def _spans(tracks: dict[tuple[int | None, str], list[Event]]) -> list[Span]:
    spans = []
    for (core, domain), events in tracks.items():
        placed = zip(assign_rows(events), events, strict=True)
        for row, event in sorted(placed, key=lambda each: each[0]):
            track = f"mstx {domain}" + (f" ({row + 1})" if row else "")
            spans.append((core, track, event.message, event.start_cycles, event.end_cycles))
    return spans
