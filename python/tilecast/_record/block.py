"""The state of a Chip block: while it records (`Block`), and once it has run (`Run`)."""

from __future__ import annotations

import _thread
import _weakref
import functools

from tilecast import _core
from tilecast._errors import UsageError, located, script_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from tilecast._base.catalog import ChipFile
    from tilecast._dsl.chip import Chip
    from tilecast._results.result import Result

    # Shape, dtype and format.
    TensorInfo = tuple[tuple[int, ...], str, str]


class OpInfo:
    """What the script said about one operator. None: to be read off the recording."""

    def __init__(self, name: str | None = None, op_type: str | None = None) -> None:
        self.name = name
        self.op_type = op_type
        self.inputs: list[TensorInfo] | None = None
        self.outputs: list[TensorInfo] | None = None
        self.blocks: dict[str, int] = {}  # by kind of core, from chip.blocks


class Block:
    def __init__(self, owner: Chip, chip: ChipFile, max_instructions: int) -> None:
        self.owner = owner
        self.chip = chip
        self.in_op = False
        self.profile: Any = None
        self._max_instructions = max_instructions
        self._hit_ratio = -1.0
        self._start_recording()

    def _start_recording(self) -> None:
        self.recording = _core.Recording(self.chip.spec, self._max_instructions)
        self.ops: dict[int, OpInfo] = {}
        self.op_index = 0
        self.mstx_events: list[Any] = []
        self.custom_instructions: dict[int, Any] = {}  # by instruction index
        self.uncalled_custom: dict[int, int] = {}  # counts by site
        self.warnings: list[str] = []

    def restart(self) -> None:
        """Forget what was recorded, but stay in the same core and operator."""
        old, op = self.recording, self.ops.get(self.op_index)
        self._start_recording()
        for core in old.cores[1:]:
            self.recording.find_core(core.name)
        self.recording.core = old.core
        self.set_hit_ratio(self._hit_ratio)
        if op and self.in_op:
            self.ops[0] = op
        _core.activate(self.recording)

    def set_hit_ratio(self, ratio: float) -> None:
        """A negative ratio leaves it to the L2 model."""
        self._hit_ratio = ratio
        self.recording.set_hit_ratio(ratio)

    def blocks(self, count: int, kind: str) -> Iterator[int]:
        cores = self.chip.core_counts[kind]
        counts = self.ops.setdefault(self.op_index, OpInfo()).blocks
        counts[kind] = max(counts.get(kind, 0), count)
        line = script_line()
        outer_core, size_before = self.recording.core, self.recording.size
        try:
            for index in range(count):
                recording = self.recording
                recording.core = recording.find_core(f"{kind}{index % cores}")
                if index >= cores:
                    recording.record_next_block(recording.site_at(*line))
                yield index
            if count > 1 and self.recording.size == size_before + max(count - cores, 0):
                self.warnings.append(
                    f"{line[0]}:{line[1]}: nothing was recorded in these blocks. A turn lasts "
                    "until "
                    "the next is asked for, so loop over chip.blocks itself, not over a list of it"
                )
        finally:
            self.recording.core = outer_core


class Run:
    result: Result

    def __init__(self, block: Block, simulation: _core.Simulation) -> None:
        self.chip = block.chip
        self.simulation = simulation
        self.ops = [block.ops.get(index) or OpInfo() for index in range(len(simulation.ops))]
        self.profile = block.profile
        self.mstx_events = block.mstx_events
        self.custom_instructions = block.custom_instructions
        self.sites: list[tuple[str, int]] = block.recording.sites
        self.cores: list[_core.CoreInfo] = block.recording.cores
        self.aic_metrics: str | None = None
        self.output_warnings: list[str] = []  # found while the files are written
        # Tensors keep their recording alive, and it keeps this. A strong reference back would
        # leave large programs waiting for the garbage collector.
        self._recording = _weakref.ref(block.recording)
        block.recording.run = self

    @property
    def recording(self) -> _core.Recording:
        recording = self._recording()
        assert recording is not None
        return recording

    @functools.cached_property
    def tallies(self) -> list[_core.Tally]:
        """Several files need them, and counting visits every instruction."""
        return self.simulation.tally()

    def microseconds(self, cycles: float) -> float:
        return cycles / self.chip.freq_mhz


class _ThreadState(_thread._local):
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        # Settings made before a block starts; they apply to that block alone.
        self.pending: dict[str, Any] = {}


thread_state = _ThreadState()


def current_block() -> Block | None:
    return thread_state.blocks[-1] if thread_state.blocks else None


def require_block(what: str) -> Block:
    block = current_block()
    if block is None:
        raise UsageError(located(f"{what} must stand inside a `with Chip(...)` block"))
    return block


def push_block(block: Block) -> None:
    thread_state.blocks.append(block)
    _core.activate(block.recording)


def pop_block(block: Block) -> None:
    thread_state.blocks.remove(block)
    outer = current_block()
    _core.activate(outer.recording if outer else None)
