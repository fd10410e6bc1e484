"""What a block keeps from one launch to the next."""

from __future__ import annotations

import sys
from collections.abc import Callable

from tilecast import _core
from tilecast._base.files import release_default_folder
from tilecast._errors import UsageError, located
from tilecast._record.block import Block

_MIXED = (
    "this Chip block has both Ascend C launches and Python instructions. A launch orders its pipes "
    "by its own flags, which then holds for the whole block; give each a block of its own"
)


class BlockState:
    def __init__(self, block: Block) -> None:
        self.instructions = 0  # that launches have recorded
        # By the id of a tensor that owns its storage, which is kept so that the id stays its own.
        self.storages: dict[int, tuple[_core.Tensor, int]] = {}
        self.uncomputed: set[int] = set()  # the ids of those that were written without values
        self.undo: list[Callable[[], None]] = []  # for the end of an isolated block
        self._block = block
        self._close_block = block.close
        vars(block).update(close=self._close, launches=self)

    @staticmethod
    def for_launch(block: Block) -> BlockState:
        if block.chip.model == "mskpp":
            raise UsageError(located('Ascend C needs model="silicon", not "mskpp"'))
        if block.recording.core != 0:
            reason = "a launch picks its own cores, so it cannot stand in Core or chip.blocks"
            raise UsageError(located(reason))
        state: BlockState = vars(block).get("launches") or BlockState(block)
        if block.recording.size != state.instructions:
            raise UsageError(located(_MIXED))
        block.options = {**block.options, "manual_sync": True}
        return state

    def _close(self) -> None:
        block = self._block
        is_mixed = 0 < self.instructions < block.recording.size
        del vars(block)["close"], vars(block)["launches"]
        self._close_block()
        for undo in reversed(self.undo):
            undo()
        if is_mixed and not _is_failing():
            release_default_folder(block.owner.output_dir or "")
            raise UsageError(located(_MIXED))


def _is_failing() -> bool:
    """Whether an error is leaving the `with Chip` block. It is then the one to show."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "__exit__":
        frame = frame.f_back
    return frame.f_locals.get("error_type") is not None
