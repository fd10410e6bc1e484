"""Ragged rows, which end inside a 32-byte block. In UB, each row must start on a block."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from tilecast import Queue, Tensor
from tilecast.ops import Target

from ._common import bits_of, block_bytes, round_up, shape_of


def padded_width(width: int, *dtypes: str | None) -> int:
    """The least width of whole blocks in all of these dtypes."""
    return round_up(width, block_bytes() * 8 // min(map(bits_of, dtypes)))


def is_ragged(tensor: Tensor) -> bool:
    *outer, width = shape_of(tensor)
    return math.prod(outer) > 1 and width != padded_width(width, tensor.dtype)


def is_dense(tensor: Tensor) -> bool:
    shape = shape_of(tensor)
    return all(
        shape[axis] == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, stride in enumerate(tensor.strides)
    )


def padded_tile(
    shape: Sequence[int], dtype: str | None, format: str | None, queue: Queue | None = None
) -> Tensor:
    """A tile in UB whose rows each start on a block."""
    *outer, width = shape
    size = [*outer, padded_width(width, dtype) if math.prod(outer) > 1 else width]
    whole = queue.next(dtype, size, format) if queue else Tensor("UB", dtype, size, format)
    return whole if size[-1] == width else whole[(*(slice(None) for _ in outer), slice(width))]


def goes_by_rows(in_gm: Tensor) -> bool:
    """Whether the chip needs one copy for each row, to or from a padded tile."""
    return not Target.has("unaligned_copy") and is_ragged(in_gm)


def store(target: Tensor, tile: Tensor) -> None:
    """Where only whole blocks can be copied, the scalar unit writes the rest of a dense target."""
    count = math.prod(shape_of(target))
    block = padded_width(1, target.dtype)
    is_plain = is_dense(target) and is_dense(tile) and bits_of(target.dtype) >= 8
    if count % block == 0 or Target.has("unaligned_copy") or not is_plain or target.format != "ND":
        target.load(tile)
        return
    target, tile = target.reshape([count]), tile.reshape([count])
    if whole := count // block * block:
        target[:whole].load(tile[:whole])
    for index in range(whole, count):
        target.set_value(index, tile.get_value(index))


def copy_padded(target: Tensor, source: Tensor) -> None:
    """Between GM and a padded tile."""
    is_load = source.mem_type == "GM"
    copy = Tensor.load if is_load else store
    if not goes_by_rows(source if is_load else target):
        copy(target, source)
        return
    for row in itertools.product(*map(range, shape_of(source)[:-1])):
        copy(target[row], source[row])
