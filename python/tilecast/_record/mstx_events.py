"""The marks and ranges of a Chip block, while it records."""

from __future__ import annotations

import threading
import weakref
from collections import defaultdict

from tilecast._base import checks
from tilecast._errors import located, script_line, warn
from tilecast._record.block import Block, current_block


class Event:
    """A mark or a range. Its place is counted in instructions until the block has run."""

    def __init__(self, message: str, domain: str, block: Block | None, is_mark: bool) -> None:
        self.message = checks.text(message, "message")
        self.domain = checks.text(domain, "domain")
        self.is_mark = is_mark
        self.site = script_line()
        self.begin: int = block.recording.size if block else 0
        self.core: int = block.recording.core if block else 0
        self.op = block.op_index if block else 0
        self.end: int | None = self.begin if is_mark else None
        self.parent: Event | None = None  # the range that was opened last and is still open
        self.start_cycles = 0
        self.end_cycles = 0

    @property
    def event_type(self) -> str:
        return "marker" if self.is_mark else "start/end"


class Ranges:
    """The ranges of one block, or those outside any."""

    def __init__(self) -> None:
        self.open: dict[int, Event] = {}  # by id, oldest first
        self.ended: dict[int, Event] = {}
        self.pushed: dict[str, list[int]] = defaultdict(list)  # ids, by domain
        self.complaints: set[str] = set()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.by_block: weakref.WeakKeyDictionary[Block, Ranges] = weakref.WeakKeyDictionary()
        self.outside = Ranges()


_state = _ThreadState()


def ranges_of(block: Block | None) -> Ranges:
    if block is None:
        return _state.outside
    if block not in _state.by_block:
        _state.by_block[block] = Ranges()
    return _state.by_block[block]


def add_event(message: str, domain: str, *, is_mark: bool) -> tuple[Event, Ranges]:
    block = current_block()
    ranges = ranges_of(block)
    event = Event(message, domain, block, is_mark)
    if block is None:
        complain("this stands outside any `with Chip(...)` block, so nothing is recorded")
    else:
        event.parent = next(reversed(ranges.open.values()), None)
        block.mstx_events.append(event)
    return event, ranges


def complain(problem: str) -> None:
    """Warn, once for each line and problem. As in torch_npu, mstx never raises."""
    block = current_block()
    complaints = ranges_of(block).complaints
    message = located(f"mstx: {problem}")
    if message not in complaints:
        complaints.add(message)
        if block:
            block.note("mstx", message.reason)
        else:
            warn(message)
