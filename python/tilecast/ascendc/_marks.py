"""A program's mstx calls, as the open block's marks and ranges."""

from __future__ import annotations

from tilecast._record.block import Block
from tilecast._record.mstx_events import Event
from tilecast.ascendc._events import Mark, MarkKind
from tilecast.ascendc._lines import Line


class Marks:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._open: dict[tuple[str, int], Event] = {}  # by core and id, oldest first

    def add(self, mark: Mark, line: Line, position: int) -> None:
        """`position` counts the block's instructions before it."""
        block, key = self._block, (mark.core, mark.range_id)
        if mark.kind is MarkKind.END:
            finding = ("mstx", *line, "mstx: this ends no range that is open")
            if started := self._open.pop(key, None):
                started.end = position
            elif finding not in block.findings:
                block.findings.append(finding)
            return
        event = Event(mark.message, mark.domain, block, mark.kind is MarkKind.POINT)
        event.site, event.begin = line, position
        event.core = block.recording.find_core(mark.core) if mark.core else 0
        around = (each for (core, _), each in reversed(self._open.items()) if core in ("", key[0]))
        event.parent = next(around, None)
        if event.is_mark:
            event.end = position
        else:
            self._open[key] = event
        block.mstx_events.append(event)
