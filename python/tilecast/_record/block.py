"""A Chip block while it records, and which one is open."""

from __future__ import annotations

import _contextvars
import _thread
import sys

from tilecast import _core
from tilecast._errors import UsageError, located, script_line
from tilecast._record.program import OpInfo, Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from tilecast._base.catalog import ChipFile
    from tilecast._record.program import FindingFields

    # The recording, the core, the block, the place outside the block, and the open Core scopes.
    Place = tuple[_core.Recording, int, "Block", Any, tuple[tuple[object, int], ...]]


class Block:
    """Each thread and asyncio task has its own open block, and its own core in that block."""

    program: Program  # once it is closed

    def __init__(
        self,
        owner: Any,
        chip: ChipFile,
        options: dict[str, Any],
        max_instructions: int,
        *,
        is_isolated: bool = False,
        most_blocks: int | None = None,
    ) -> None:
        """An isolated block leaves the tensors that were made before it as it found them."""
        self.owner = owner
        self.chip = chip
        self.options = options
        self.in_op = False
        self.profile: Any = None
        self.launches: Any = None  # what Ascend C's launches keep from one to the next
        self.after_closing: list[Callable[[], None]] = []  # run from the last to the first
        self.before_simulating: list[Callable[[], None]] = []
        self._max_instructions = max_instructions
        self._is_isolated = is_isolated
        self._most_blocks = most_blocks
        self._hit_ratio = -1.0
        self._start_recording()

    def _start_recording(self) -> None:
        self.recording = _core.Recording(self.chip.spec, self._max_instructions, self._is_isolated)
        self.ops: dict[int, OpInfo] = {}
        self.op_index = 0
        self.tilings: list[object] = []  # of the library's kernels, in the order of their calls
        self.mstx_events: list[Any] = []
        self.custom_instructions: dict[int, Any] = {}  # by instruction index
        self.uncalled_custom: dict[int, int] = {}  # counts by site
        self.findings: list[FindingFields] = []

    def open(self) -> None:
        self._stand_at((self.recording, 0, self, _open_place(), ()))
        _thread_state.blocks[self] = _running_task()

    def _stand_at(self, place: Place) -> None:
        self.latest_place: Place | None = place
        _core.open_place.set(place)

    def close(self) -> None:
        recording = self.recording
        custom = [site for site, count in self.uncalled_custom.items() if count]
        uncalled = [*recording.uncalled_sites(), *custom]
        op_count = recording.end_op(False)
        native = recording.close()
        _thread_state.blocks.pop(self, None)
        self.latest_place = None
        _core.open_place.set(_open_place())
        while self.after_closing:
            self.after_closing.pop()()
        advice = "this instruction was built but never called, so it does nothing; add () after it"
        sites = native.sites if uncalled else []
        self.program = Program(
            native,
            self.chip,
            self.options,
            [self.ops.get(index) or OpInfo() for index in range(max(op_count, 1))],
            self.mstx_events,
            [
                *(("uncalled", *sites[site], advice) for site in uncalled),
                *self.findings,
            ],
        )

    def move_to(self, core: int) -> None:
        """Record on that core from here on."""
        place = _open_place()
        if place and place[2] is self:
            self._stand_at((self.recording, core, self, place[3], place[4]))

    def enter_core(self, scope: object, name: str) -> None:
        if place := _open_place():
            core = self.recording.find_core(name)
            self._stand_at((self.recording, core, self, place[3], (*place[4], (scope, place[1]))))

    def leave_core(self, scope: object) -> None:
        place = _open_place()
        if place and place[4] and place[4][-1][0] is scope:
            self._stand_at((self.recording, place[4][-1][1], self, place[3], place[4][:-1]))

    def note(self, kind: str, message: str) -> None:
        """Add a finding at the script line being run."""
        self.findings.append((kind, *script_line(), message))

    def restart(self) -> None:
        """Forget what was recorded, but stay in the same core and operator."""
        old, op = self.recording, self.ops.get(self.op_index)
        self._start_recording()
        for core in old.cores[1:]:
            self.recording.find_core(core.name)
        self.set_hit_ratio(self._hit_ratio)
        if op and self.in_op:
            self.ops[0] = op
        self.move_to(old.core)
        old.close()

    def set_hit_ratio(self, ratio: float) -> None:
        """A negative ratio leaves it to the L2 model."""
        self._hit_ratio = ratio
        self.recording.set_hit_ratio(ratio)

    def blocks(self, count: int, kind: str) -> Iterator[int]:
        cores = self.chip.core_counts[kind]
        counts = self.ops.setdefault(self.op_index, OpInfo()).blocks
        counts[kind] = max(counts.get(kind, 0), count)
        if self._most_blocks is not None:
            count = min(count, self._most_blocks)
        line = script_line()
        current_block()
        outer_core, size_before = self.recording.core, self.recording.size
        try:
            for index in range(count):
                recording = self.recording
                recording.core = recording.find_core(f"{kind}{index % cores}")
                self.move_to(recording.core)
                if index >= cores:
                    recording.record_next_block(recording.site_at(*line))
                yield index
            if count > 1 and self.recording.size == size_before + max(count - cores, 0):
                message = (
                    "nothing was recorded in these blocks. A turn lasts until the next is asked "
                    "for, so loop over chip.blocks itself, not over a list of it"
                )
                self.findings.append(("empty-blocks", *line, message))
        finally:
            self.move_to(outer_core)


class _ThreadState(_thread._local):
    def __init__(self) -> None:
        self.blocks: dict[Block, Any] = {}  # the open ones, each with the task that opened it


_thread_state = _ThreadState()


def _running_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


def _open_place() -> Place | None:
    place: Place | None = _core.open_place.get()
    while place and place[0].is_finished:  # a task may outlive the block that it was started in
        place = place[3]
    if place:
        return place
    # A notebook may run each cell in a context of its own, and leave a block open between them.
    for block, task in reversed(_thread_state.blocks.items()):
        if (task is None or task.done()) and not block.recording.is_finished:
            _core.open_place.set(block.latest_place)
            return block.latest_place
    return None


def current_block() -> Block | None:
    """Also sets its recording's core to the caller's."""
    place = _open_place()
    if place is None:
        return None
    recording, core, block, _, _ = place
    recording.core = core
    return block


def require_block(what: str) -> Block:
    block = current_block()
    if block is None:
        raise UsageError(located(f"{what} must stand inside a `with Chip(...)` block"))
    return block


# Settings made before a block starts; they apply to that block alone.
_pending: _contextvars.ContextVar[dict[str, Any]] = _contextvars.ContextVar("pending")


def keep_for_next_block(name: str, value: object) -> None:
    _pending.set({**_pending.get({}), name: value})


def take_pending(name: str, default: Any) -> Any:
    return _pending.get({}).pop(name, default)
