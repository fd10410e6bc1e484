"""A replayed operator's tensors, and the options that put them into L2."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tilecast import Chip, Tensor, _core
from tilecast._measure.replay.l2_history import L2State, updates_its_first_input
from tilecast._operators.profiled import Operator, Tensors

# Of the dirty data that is pushed out. The rest was freed, and is overwritten while still in L2.
WRITTEN_BACK_SHARE = 0.744  # fitted
MOST_DIRTY_L2_SHARE = 0.543  # fitted
_SMALL_BYTES = 4 << 20
_L2_SHARE_KEPT = 0.6  # of L2, that one operator's results can still hold when the next starts


class PlacedTensors(Tensors):
    """Remembers which input each tensor stands for."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator)
        self._room_bytes = Chip.current().capacity_bytes("L2") * _L2_SHARE_KEPT
        self._inputs: list[tuple[int, Tensor, bool | None]] = []
        self._written_bytes = 0
        self._storages: list[tuple[int, int]] = []

    def input(
        self, index: int, shape: Sequence[int] | None = None, *, is_activation: bool | None = None
    ) -> Tensor:
        tensor = super().input(index, shape)
        self._inputs.append((index, tensor, is_activation))
        return tensor

    def output(self, shape: Sequence[int], default_dtype: str | None, index: int = 0) -> Tensor:
        out = super().output(shape, default_dtype, index)
        self._written_bytes += math.prod(shape) * _core.dtype_bits(out.dtype) // 8
        return out

    @property
    def weights(self) -> set[int]:
        """The inputs that the operator's reader knows to be no activations."""
        return {index for index, _, is_activation in self._inputs if is_activation is False}

    def find_storages(self, recording: _core.Recording) -> None:
        """Once the kernel is recorded."""
        found = ((index, recording.storage_of(tensor)) for index, tensor, _ in self._inputs)
        self._storages = [(index, storage) for index, storage in found if storage is not None]

    def options_for(self, state: L2State | None) -> dict[str, Any]:
        """Of `simulate`. With no state, the operator stands somewhere in a model."""
        written_back_share = WRITTEN_BACK_SHARE if state else 1
        state = state or self._usual_state()
        ages = ((storage, state.input_ages[index]) for index, storage in self._storages)
        return {
            "l2_ages_bytes": {storage: age for storage, age in ages if age is not None},
            "dirty_l2_fraction": state.dirty_share * written_back_share,
            "code_in_l2": state.has_code,
        }

    def _usual_state(self) -> L2State:
        """Activations, and the source of a copy, were just written. They are in L2 if they fit.

        Large tensors without batch dimensions are parameters or gradients, last touched a step
        ago. The rest of L2 is as a run of operators like this one would leave it.
        """
        operands = self.operator.inputs
        sizes = [each.size_bytes or 0 for each in operands]
        warm, cold_bytes = set(), 0
        for index, _, is_activation in self._inputs:
            if is_activation is None:
                is_fresh = (
                    len(operands[index].shape) > 2 or self.operator.plain_type == "tensormove"
                )
                is_activation = is_fresh and sum(sizes) <= self._room_bytes
            if sizes[index] <= (self._room_bytes if is_activation else _SMALL_BYTES):
                warm.add(index)
            else:
                cold_bytes += sizes[index]
        dirty_share = self._written_bytes / max(self._written_bytes + cold_bytes, 1)
        dirty_share = min(dirty_share, MOST_DIRTY_L2_SHARE)
        if operands and 0 not in warm and updates_its_first_input(self.operator):
            dirty_share *= 1 - sizes[0] / max(self._written_bytes + cold_bytes, sizes[0], 1)
        return L2State(
            tuple((0, 0) if index in warm else None for index in range(len(operands))),
            dirty_share,
            has_code=False,
        )
