"""Spreads ranges over rows, because a timeline viewer needs those on one row to nest."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilecast._record.mstx_events import Event


def assign_rows(events: Sequence[Event]) -> list[int]:
    """An event shares a row with the range that the script put around it, if their times nest.

    Otherwise it takes the lowest free row. `events` are in the order of recording.
    """
    rows: dict[Event, int] = {}
    open_events: list[list[Event]] = []  # by row, outermost first
    busy: list[tuple[int, int]] = []  # a heap of end and row
    free: list[int] = []  # a heap
    for event in sorted(events, key=lambda each: (each.start_cycles, -each.end_cycles)):
        while busy and busy[0][0] <= event.start_cycles:
            heapq.heappush(free, heapq.heappop(busy)[1])
        row = None if event.parent is None else rows.get(event.parent)
        if row is None or not _nests(event, open_events[row]):
            if not free:
                free.append(len(open_events))
                open_events.append([])
            row = heapq.heappop(free)
            open_events[row].clear()
            heapq.heappush(busy, (event.end_cycles, row))
        open_events[row].append(event)
        rows[event] = row
    return [rows[event] for event in events]


def _nests(event: Event, stack: list[Event]) -> bool:
    while stack and stack[-1].end_cycles <= event.start_cycles:
        stack.pop()
    return bool(stack) and stack[-1] is event.parent and event.end_cycles <= stack[-1].end_cycles
