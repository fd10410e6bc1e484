"""What the kernels share."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence

from tilecast import Chip, Tensor, scalar, vadds, vconv
from tilecast.ops import Target


def block_bytes() -> int:
    return int(Target.figure("vector.block_bytes"))


def repeat_bytes() -> int:
    return int(Target.figure("vector.repeat_bytes"))


def fractal_rows() -> int:
    return int(Target.figure("cube.fractal_rows"))


def has_registers() -> bool:
    """Whether vector work can run in registers."""
    return Target.has("vector_registers")


def ceil_div(value: int, step: int) -> int:
    return -(-value // step)


def round_up(value: int, step: int) -> int:
    return ceil_div(value, step) * step


def cut(length: int, step: int, start: int = 0) -> Iterator[slice]:
    """Slices of `step` from `start` to `length`; the last may be short."""
    return (slice(low, min(low + step, length)) for low in range(start, length, step))


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    assert tensor.shape is not None
    return tensor.shape


@functools.cache
def bits_of(dtype: str | None) -> int:
    """Of a tensor's dtype, whose name holds the number unless it is BOOL."""
    digits = re.search("[0-9]+", str(dtype))
    return int(digits[0]) if digits else 8


def sum_dtype(operand: Tensor) -> str:
    """What the cube accumulates this operand's products in."""
    return "INT32" if "INT" in str(operand.dtype) else "FP32"


def broadcast(*shapes: Sequence[int]) -> list[int] | None:
    """As in NumPy. None if they do not broadcast."""
    from_last = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    axes = [set(dims) - {1} for dims in from_last][::-1]
    return None if any(len(dims) > 1 for dims in axes) else [max(dims, default=1) for dims in axes]


def as_rows(tensor: Tensor) -> Tensor:
    """[rows, last axis]. A slice of a matrix cannot be reshaped, and need not be."""
    *outer, width = shape_of(tensor)
    return tensor if len(outer) == 1 else tensor.reshape([math.prod(outer), width])


def cores_to_use(kind: str, wanted: int | None) -> int:
    chip = Chip.current()
    available = chip.core_count(kind)
    if wanted is not None and wanted > available:
        Target.refuse(
            f"the tiling asks for {wanted} {kind} cores, but {chip.chip_name} has {available}"
        )
    return wanted or available


def as_bytes(tensor: Tensor) -> Tensor:
    """The vector unit has no BOOL."""
    return tensor.view("INT8") if tensor.dtype == "BOOL" else tensor


def counting(count: int, dtype: str) -> Tensor:
    """0, 1, 2 and so on, in UB. The scalar unit writes one block, which is then doubled."""
    done = block_bytes() * 8 // bits_of(dtype)
    numbers = Tensor("UB", dtype, [round_up(count, done)], "ND")
    for index in range(done):
        numbers.set_value(index, index)
    while (more := min(done, shape_of(numbers)[0] - done)) > 0:
        vadds(numbers[:more], done, numbers[done : done + more])()
        done += more
    return numbers[:count]


def set_up(cycles: int, core: int, cores: int) -> None:
    """Cores fetch the same code and tiling one after another, so they start out of step."""
    scalar(cycles * (cores + core + 1) // (2 * cores))


def converted(
    tile: Tensor, dtype: str | None, target: Tensor | None = None, round_mode: str | None = None
) -> Tensor:
    """The tile in that dtype. Where vconv has no direct way, it goes through a float type."""
    if tile.dtype == dtype:
        return tile
    pair = tile.dtype, dtype
    if pair in _FLOAT_CASTS or (pair in _EXACT and Target.has("casts", *pair)):
        return vconv(tile, target or Tensor("UB"), dtype, round_mode=round_mode)()[0]
    if dtype == "INT16" and tile.dtype in ("BF16", "INT64") and Target.has("casts", "FP32", dtype):
        return converted(converted(tile, "FP32"), dtype, target, round_mode)
    if tile.dtype in ("INT4", "INT8", "UINT8") and dtype != "FP16":
        tile = converted(tile, "FP16")
    if dtype in ("INT4", "INT8", "UINT8", "INT16"):
        tile = converted(
            tile if tile.dtype == "FP16" else converted(tile, "FP32"), "FP16", None, round_mode
        )
    elif tile.dtype != "FP32" and dtype != "FP32" and (tile.dtype, dtype) not in _DIRECT:
        tile = converted(tile, "FP32")
    return vconv(tile, target or Tensor("UB"), dtype, round_mode=round_mode)()[0]


_FLOAT_CASTS = {("FP16", "FP32"), ("BF16", "FP32"), ("FP32", "FP16"), ("FP32", "BF16")}
# A float type on the way would round these, but not every chip has them.
_EXACT = {("INT32", "INT16"), ("INT32", "INT64"), ("INT64", "INT32"), ("FP32", "INT16")}
_DIRECT = {("FP16", "INT32"), *((source, "FP16") for source in ("INT4", "INT8", "UINT8", "INT16"))}
