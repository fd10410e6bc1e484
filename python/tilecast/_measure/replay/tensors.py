"""What L2 holds when a replayed operator starts."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tilecast import Chip, Tensor, _core
from tilecast._operators.profiled import Operand, Operator, Tensors

MOST_DIRTY_L2_SHARE = 0.541  # fitted
_SMALL_BYTES = 4 << 20
_L2_SHARE_KEPT = 0.6  # of L2, that one operator's results can still hold when the next starts


class PlacedTensors(Tensors):
    """With `in_model`, each tensor starts where a model would leave it.

    Activations were just written by the operator before, so they are in L2 if they fit. Large
    tensors without batch dimensions are parameters or gradients, last touched a step ago.
    """

    def __init__(self, operator: Operator, in_model: bool) -> None:
        super().__init__(operator)
        self._in_model = in_model
        self._room_bytes = Chip.current().capacity_bytes("L2") * _L2_SHARE_KEPT
        self._input_bytes = sum(
            _size_bytes(each) for each in operator.inputs if each.shape and each.dtype
        )
        self.cold_bytes = 0
        self.written_bytes = 0

    def _l2_of(self, operand: Operand, is_activation: bool | None) -> str | None:
        size_bytes = _size_bytes(operand)
        if is_activation is None:
            is_activation = len(operand.shape) > 2 and self._input_bytes <= self._room_bytes
        is_warm = size_bytes <= _SMALL_BYTES or (is_activation and size_bytes <= self._room_bytes)
        self.cold_bytes += 0 if is_warm else size_bytes
        return "warm" if self._in_model and is_warm else None

    def output(self, shape: Sequence[int], default_dtype: str | None, index: int = 0) -> Tensor:
        out = super().output(shape, default_dtype, index)
        self.written_bytes += math.prod(shape) * _core.dtype_bits(out.dtype) // 8
        return out

    def dirty_l2_fraction(self) -> float:
        """A run of operators like this one would leave this share of L2 waiting to be written."""
        if not self._in_model or self.written_bytes == 0:
            return 0.0
        return min(self.written_bytes / (self.written_bytes + self.cold_bytes), MOST_DIRTY_L2_SHARE)


def _size_bytes(operand: Operand) -> int:
    return operand.elements * _core.dtype_bits(operand.dtype) // 8
