"""Ascend C's DumpTensor: what it accepts, and how much of a core's dump space it takes."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tilecast import _core
from tilecast._base import checks
from tilecast._base.rounding import round_up
from tilecast._errors import ArgumentTypeError, UsageError, located, script_line
from tilecast._record.block import Block, require_block
from tilecast._record.program import OpInfo
from tilecast._values.memory_order import MemoryOrder, Offsets

if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import SupportsIndex

SPACE_BYTES = 1 << 20
_MOST_CALL_BYTES = 30 << 10
_HEAD_BYTES = 48 + 80  # the core's header and the version line
_TENSOR_HEAD_BYTES = 32
_SHAPE_BYTES = 48
_ALIGN_BYTES = 32
_GM_SCRATCH_BYTES = 1024

_MOST_UINT32 = (1 << 32) - 1
_MOST_DIMENSIONS = 8
_MOST_CELLS = 1 << 24
_MEMORIES = ("UB", "L1", "L0C", "GM")
_UNPRINTABLE_DTYPES = ("INT4", "UINT1", "UINT2", "FP4_E2M1", "FP4_E1M2")
_FAMILIES_WITHOUT_DUMPS = ("910",)


@dataclass
class Space:
    """One core's dump space during one operator."""

    op_index: int
    op: OpInfo | None  # None outside chip.op
    core: int
    bytes_left: int = SPACE_BYTES - _HEAD_BYTES
    has_overflowed: bool = False
    records: list[int] = field(default_factory=list)  # indices into Log.records


@dataclass
class Record:
    desc: int
    dtype: str
    memory: str
    shape: list[int] | None
    start_bytes: int  # from the start of its storage
    offsets: Offsets


@dataclass
class Log:
    """A block's dumps. `records` matches the recording's dumps one to one."""

    records: list[Record] = field(default_factory=list)
    spaces: dict[tuple[int, bool, int], Space] = field(default_factory=dict)
    oversized_lines: set[tuple[str, int]] = field(default_factory=set)  # already warned about


def log_of(recording: _core.Recording) -> Log:
    log: Log = vars(recording).setdefault("dump_log", Log())
    return log


def dump_tensor(
    t: _core.Tensor,
    desc: SupportsIndex,
    dump_size: SupportsIndex,
    shape: Iterable[SupportsIndex] | None = None,
) -> None:
    """Print a tensor's values as they are at this point, as Ascend C's DumpTensor does.

    It takes no simulated time. The text is printed when the block ends. `ASCENDC_DUMP=0` in the
    environment turns dumps off. `DumpTensor` is another name for it. See docs/values.md.

    Args:
        t: A tensor in UB, L1, L0C or GM.
        desc: A number that is printed with the dump, to identify it.
        dump_size: How many elements to print, from the first.
        shape: A shape for the printed values. By default they form one list.
    """
    if os.environ.get("ASCENDC_DUMP", "").strip() == "0":
        return
    block = require_block("dump_tensor")
    dtype = _check_tensor(block, t)
    label = checks.integer(desc, "dump_tensor: desc", 0, _MOST_UINT32)
    order = MemoryOrder(t)
    count = checks.integer(dump_size, "dump_tensor: dump_size", 0, order.size)
    dimensions = None if shape is None else _check_shape(shape)

    item_bytes = _core.dtype_bits(dtype) // 8
    size_bytes = _TENSOR_HEAD_BYTES + round_up(count * item_bytes, _ALIGN_BYTES)
    size_bytes += 0 if shape is None else _SHAPE_BYTES
    needed_bytes = size_bytes + (_GM_SCRATCH_BYTES if t.mem_type == "GM" else 0)
    recording = block.recording
    log = log_of(recording)
    space = log.spaces.setdefault(
        (block.op_index, block.in_op, recording.core),
        Space(block.op_index, block.ops[block.op_index] if block.in_op else None, recording.core),
    )
    recording.has_values = True
    if needed_bytes > space.bytes_left:
        if not any(other.has_overflowed for other in log.spaces.values()):
            block.note(
                "dump-space",
                (
                    f"dump_tensor needs {needed_bytes} bytes, but {space.bytes_left} are left of "
                    f"the 1 MB ({SPACE_BYTES} bytes) that a core has for dumps. Dumps that do not "
                    "fit are skipped, as on the chip; dump fewer elements"
                ),
            )
        space.has_overflowed = True
        return
    if size_bytes > _MOST_CALL_BYTES and script_line() not in log.oversized_lines:
        log.oversized_lines.add(script_line())
        block.note(
            "dump-size",
            f"dump_tensor shows {size_bytes} bytes with their header, but the chip prints nothing "
            f"for a call of over 30 KB ({_MOST_CALL_BYTES} bytes); dump the tensor in slices",
        )
    start, offsets = order.first(count)
    recording.record_dump(t, recording.site_at(*script_line()))
    space.bytes_left -= size_bytes
    space.records.append(len(log.records))
    log.records.append(Record(label, dtype, t.mem_type, dimensions, start * item_bytes, offsets))


def _refuse(reason: str) -> UsageError:
    return UsageError(located(f"dump_tensor: {reason}"))


def _check_tensor(block: Block, t: object) -> str:
    """Returns its dtype."""
    chip = block.chip
    if chip.family in _FAMILIES_WITHOUT_DUMPS:
        raise _refuse(f"{chip.name} has no DumpTensor; load the tensor into GM and call numpy()")
    if not chip.split_cores:
        core = block.recording.cores[block.recording.core]
        if core.kind == "aiv" and core.number >= chip.core_counts["aic"]:
            raise _refuse(
                f"{core.name} of {chip.name} is a Vector Core, which has no DumpTensor; "
                f"its {chip.core_counts['aic']} AI Cores do"
            )
    if not isinstance(t, _core.Tensor):
        raise ArgumentTypeError(located(f"dump_tensor: t must be a Tensor, not {type(t).__name__}"))
    if t.mem_type not in _MEMORIES:
        raise _refuse(f"the tensor is in {t.mem_type}, but only UB, L1, L0C and GM can be dumped")
    if t.dtype is None or t.shape is None or t.format is None:
        raise _refuse("the tensor has no dtype, size or format yet; load it first")
    if t.dtype in _UNPRINTABLE_DTYPES:
        raise _refuse(f"{t.dtype} cannot be dumped; convert it to a type of 8 bits or more")
    return t.dtype


def _check_shape(shape: Iterable[SupportsIndex]) -> list[int]:
    if isinstance(shape, str) or not hasattr(shape, "__iter__"):
        raise ArgumentTypeError(
            located(f"dump_tensor: shape must be a list of integers, not {shape!r}")
        )
    dimensions = [
        checks.integer(each, "dump_tensor: a dimension of shape", 1, _MOST_CELLS) for each in shape
    ]
    if not 1 <= len(dimensions) <= _MOST_DIMENSIONS:
        raise _refuse(f"shape has {len(dimensions)} dimensions; give 1 to {_MOST_DIMENSIONS}")
    if math.prod(dimensions) > _MOST_CELLS:
        raise _refuse(f"shape has {math.prod(dimensions)} cells, but the limit is {_MOST_CELLS}")
    return dimensions
