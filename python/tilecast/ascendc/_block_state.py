"""What a block keeps from one launch to the next."""

from __future__ import annotations

from tilecast import _core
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
        self.undo = block.after_closing  # for the end of an isolated block
        self._block = block
        block.launches = self
        block.before_simulating.append(self._refuse_a_mix)

    @staticmethod
    def for_launch(block: Block) -> BlockState:
        if block.chip.model == "mskpp":
            raise UsageError(located('Ascend C needs model="silicon", not "mskpp"'))
        if block.recording.core != 0:
            reason = "a launch picks its own cores, so it cannot stand in Core or chip.blocks"
            raise UsageError(located(reason))
        state: BlockState = block.launches or BlockState(block)
        if block.recording.size != state.instructions:
            raise UsageError(located(_MIXED))
        block.options = {**block.options, "manual_sync": True}
        return state

    def _refuse_a_mix(self) -> None:
        if 0 < self.instructions < self._block.program.native.size:
            raise UsageError(located(_MIXED))
