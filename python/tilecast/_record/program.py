"""A recorded kernel, as a value."""

from __future__ import annotations

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tilecast import _core
    from tilecast._base.catalog import ChipFile
    from tilecast._record.mstx_events import Event

    TensorInfo = tuple[tuple[int, ...], str, str]  # shape, dtype and format
    FindingFields = tuple[str, str, int, str]


class OpInfo:
    """What the script said about one operator. None: to be read off the recording."""

    def __init__(self, name: str | None = None, op_type: str | None = None) -> None:
        self.name = name
        self.op_type = op_type
        self.inputs: list[TensorInfo] | None = None
        self.outputs: list[TensorInfo] | None = None
        self.place: tuple[str, int] | None = None  # the script line that opened it
        self.blocks: dict[str, int] = {}  # by kind of core, from chip.blocks


class Program:
    """Nothing changes it. It can be pickled for another process, but is no stored format."""

    def __init__(
        self,
        native: _core.Program,
        chip: ChipFile,
        options: dict[str, Any],
        ops: list[OpInfo],
        mstx_events: list[Event],
        findings: list[FindingFields],
    ) -> None:
        self.native = native
        # The chip and the options of `simulate` that it was recorded for.
        self.chip = chip
        self.options = options
        self.ops = ops
        self.mstx_events = mstx_events
        self.findings = findings  # those that Python made while recording

    @functools.cached_property
    def sites(self) -> list[tuple[str, int]]:
        return self.native.sites
