"""What the kernels share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar

from tilecast import Chip, Tensor, _core, scalar, vconv
from tilecast._base import checks
from tilecast._errors import ArgumentTypeError, LimitError, UsageError, located
from tilecast._record.block import require_block

BLOCK_BYTES = 32
_MOST = 2**31 - 1
_Tiling = TypeVar("_Tiling")
_asks_for_tiling = ContextVar("asks_for_tiling", default=False)


def cut(length: int, step: int, start: int = 0) -> Iterator[slice]:
    """Slices of `step` from `start` to `length`; the last may be short."""
    return (slice(low, min(low + step, length)) for low in range(start, length, step))


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    assert tensor.shape is not None
    return tensor.shape


def bits_of(dtype: object) -> int:
    return _core.dtype_bits(dtype)


def sum_dtype(operand: Tensor) -> str:
    """What the cube accumulates this operand's products in."""
    return "INT32" if "INT" in str(operand.dtype) else "FP32"


def broadcast(*shapes: Sequence[int]) -> list[int] | None:
    """As in NumPy. None if they do not broadcast."""
    from_last = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    axes = [set(dims) - {1} for dims in from_last][::-1]
    return None if any(len(dims) > 1 for dims in axes) else [max(dims, default=1) for dims in axes]


def refuse(message: str) -> NoReturn:
    raise UsageError(located(message))


def check_tensors(kernel: str, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if not (isinstance(tensor, Tensor) and tensor.mem_type == "GM" and tensor.is_complete()):
            raise ArgumentTypeError(
                located(
                    f"{kernel}: {name} must be a GM tensor with dtype, size and format, not "
                    f"{tensor!r}"
                )
            )


def check_shape(kernel: str, name: str, tensor: Tensor, wanted: Sequence[int]) -> None:
    if shape_of(tensor) != tuple(wanted):
        refuse(f"{kernel}: {name} is {list(shape_of(tensor))} but must be {list(wanted)}")


def check_length(kernel: str, least_instructions: int) -> None:
    """Refuses at once what would reach the limit only after long work."""
    limit = Chip.current()._max_instructions
    if least_instructions > limit:
        raise LimitError(
            located(
                f"{kernel} needs at least {least_instructions:,} instructions with these shapes "
                f"and this tiling, over the limit of {limit:,} (max_instructions)"
            )
        )


def as_rows(tensor: Tensor) -> Tensor:
    """[rows, last axis]. A slice of a matrix cannot be reshaped, and need not be."""
    *outer, width = shape_of(tensor)
    return tensor if len(outer) == 1 else tensor.reshape([math.prod(outer), width])


def check_counts(tiling: object, *names: str) -> None:
    """Each field is None or a positive integer."""
    for name in names:
        if (value := getattr(tiling, name)) is not None:
            object.__setattr__(
                tiling, name, checks.integer(value, f"{type(tiling).__name__}.{name}", 1, _MOST)
            )


def cores_to_use(kind: str, wanted: int | None) -> int:
    chip = Chip.current()
    available = chip.core_count(kind)
    if wanted is not None and wanted > available:
        refuse(f"the tiling asks for {wanted} {kind} cores, but {chip.chip_name} has {available}")
    return wanted or available


def operator(
    op_type: str, inputs: Sequence[Tensor | None], out: Tensor
) -> AbstractContextManager[None]:
    """A kernel is an operator of its own, unless the script has opened one."""
    if require_block(op_type).in_op:
        return nullcontext()
    return Chip.current().op(op_type, op_type, [each for each in inputs if each is not None], [out])


def set_up(cycles: int, core: int, cores: int) -> None:
    """Cores fetch the same code and tiling one after another, so they start out of step."""
    scalar(cycles * (cores + core + 1) // (2 * cores))


def converted(
    tile: Tensor, dtype: str | None, target: Tensor | None = None, round_mode: str | None = None
) -> Tensor:
    """The tile in that dtype. Where vconv has no direct way, it goes through a float type."""
    if tile.dtype == dtype:
        return tile
    if tile.dtype in ("INT4", "INT8", "UINT8") and dtype != "FP16":
        tile = converted(tile, "FP16")
    if dtype in ("INT4", "INT8", "UINT8", "INT16"):
        tile = converted(
            tile if tile.dtype == "FP16" else converted(tile, "FP32"), "FP16", None, round_mode
        )
    elif tile.dtype != "FP32" and dtype != "FP32" and (tile.dtype, dtype) not in _DIRECT:
        tile = converted(tile, "FP32")
    return vconv(tile, target or Tensor("UB"), dtype, round_mode=round_mode)()[0]


_DIRECT = {("FP16", "INT32"), *((source, "FP16") for source in ("INT4", "INT8", "UINT8", "INT16"))}


class _Chosen(Exception):
    """Carries a kernel's tiling out to default_tiling, before anything is recorded."""


def choose_tiling(
    given: object, kind: type[_Tiling], make_default: Callable[[], _Tiling]
) -> _Tiling:
    tiling = make_default() if given is None else given
    if not isinstance(tiling, kind):
        raise ArgumentTypeError(
            located(f"tiling must be an ops.{kind.__name__} or None, not {given!r}")
        )
    if _asks_for_tiling.get():
        raise _Chosen(tiling)
    return tiling


def default_tiling(kernel: Callable[..., None], *arguments: Any, **keywords: Any) -> Any:
    """The tiling that this call of a kernel would use on the open chip. Records nothing."""
    token = _asks_for_tiling.set(True)
    try:
        kernel(*arguments, **keywords)
    except _Chosen as chosen:
        return chosen.args[0]
    finally:
        _asks_for_tiling.reset(token)
    refuse(f"default_tiling: {kernel!r} is not a kernel of tilecast.ops")
