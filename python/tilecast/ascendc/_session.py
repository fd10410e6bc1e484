"""Runs a compiled program, and records its launches in the open block."""

from __future__ import annotations

import signal
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilecast import _core
from tilecast._errors import DeadlockError, Error, Located, located, script_line
from tilecast._record.block import Block
from tilecast._record.program import OpInfo
from tilecast.ascendc._block_state import BlockState
from tilecast.ascendc._compile import Build
from tilecast.ascendc._events import Event, Failure, KernelKind, Launch, Mark, Use, read_events
from tilecast.ascendc._lines import Line, Lines
from tilecast.ascendc._marks import Marks
from tilecast.ascendc._process import run_process


def run_program(
    block: Block, build: Build, entry: str, arguments: Sequence[str], *, values: bool = True
) -> int:
    """Returns the program's exit status."""
    return Session(block, build, Lines(build.images)).run(entry, arguments, values=values)


@dataclass
class Session:
    """One run of a program. Its dicts go by the numbers of the program's allocations."""

    block: Block
    build: Build
    lines: Lines
    generated_file: str = ""  # its lines stand for the script's
    storages: dict[int, int] = field(default_factory=dict)  # in the block
    l2_policies: dict[int, int] = field(default_factory=dict)
    uses: dict[int, Use] | None = None  # of the latest launch
    op: OpInfo | None = None  # of the latest launch, unless that joined an open one

    def run(self, entry: str, arguments: Sequence[str], *, values: bool) -> int:
        state = BlockState.for_launch(self.block)
        with tempfile.TemporaryDirectory(prefix="tilecast-") as name:
            folder = Path(name)
            status = run_process(self.block, self.build, entry, arguments, folder, values=values)
            events = list(read_events(folder))
            if events and isinstance(events[-1], Failure):
                raise self._error_for(events[-1], events[:-1])
            if status < 0:
                raise Error(located(_killed_text(-status)))
            try:
                self._record(events)
            finally:
                state.instructions = self.block.recording.size
        return status

    def _record(self, events: Sequence[Event]) -> None:
        marks = Marks(self.block)
        on_host = [event for event in events if isinstance(event, Mark)]
        host_lines = iter(self._lines_of(mark.frames for mark in on_host))
        for event in events:
            if isinstance(event, Launch):
                self._record_launch(event, marks)
            elif isinstance(event, Mark):
                marks.add(event, next(host_lines), self.block.recording.size)

    def _record_launch(self, launch: Launch, marks: Marks) -> None:
        block, recording = self.block, self.block.recording
        if block.in_op:
            _core.sync_all()  # it starts once the launch before has ended
        else:
            block.op_index = recording.end_op(False)
            self.op = block.ops[block.op_index] = OpInfo(launch.name, launch.name)
        counts = block.ops[block.op_index].blocks
        kind = "aiv" if launch.kind is KernelKind.VECTOR else "aic"
        counts[kind] = max(counts.get(kind, 0), launch.blocks)

        def by_storage(by_allocation: dict[int, int]) -> dict[int, int]:
            used = by_allocation.keys() & launch.uses.keys()
            return {launch.uses[number].storage: by_allocation[number] for number in used}

        begin = recording.size
        placed = self._append(
            recording, launch, by_storage(self.storages), by_storage(self.l2_policies)
        )
        self.storages.update({number: placed[use.storage] for number, use in launch.uses.items()})
        self.uses = launch.uses
        lines = self._lines_of(mark.frames for mark in launch.marks)
        for mark, line in zip(launch.marks, lines, strict=True):
            marks.add(mark, line, begin + mark.position)
        if not block.in_op:
            block.op_index = recording.end_op(True)

    def _append(
        self, recording: _core.Recording, launch: Launch, known: dict[int, int], l2: dict[int, int]
    ) -> list[int]:
        program = _core.ascendc.read_program(launch.program_file.read_bytes())
        lines = self._lines_of(frames for frames, _ in program.sites)
        sites = [recording.site_at(*line) for line in lines]
        return _core.ascendc.append(recording, program, sites, known, l2)

    def _lines_of(self, all_frames: Iterable[str]) -> list[Line]:
        lines = self.lines.of(all_frames)
        if not self.generated_file:
            return lines
        caller = script_line()
        return [caller if line[0] in ("", self.generated_file) else line for line in lines]

    def _error_for(self, failure: Failure, before: Sequence[Event]) -> Error:
        if failure.error_class is DeadlockError and before and isinstance(before[-1], Launch):
            # The runtime saw only that cores wait. The simulation tells who waits for what.
            chip = self.block.chip.spec
            alone = _core.Recording(chip, _core.MAX_INSTRUCTIONS, False)
            try:
                self._append(alone, before[-1], {}, {})
            finally:
                program = alone.close()
            try:
                _core.simulate(program, chip, manual_sync=True)
            except DeadlockError as explained:
                return explained.with_traceback(None)
            except Error:
                pass  # the rest of a program that was cut short tells nothing
        error = failure.error_class(Located(*self._lines_of([failure.frames])[0], failure.message))
        error._subject = failure.subject
        return error


def _killed_text(number: int) -> str:
    hint = "; this machine may have run out of memory" if number == signal.SIGKILL else ""
    return f"the kernel's process was ended by signal {number} ({signal.strsignal(number)}){hint}"
