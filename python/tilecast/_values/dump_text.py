"""The text that the chip's runtime prints for DumpTensor."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tilecast._values import arrays
from tilecast._values.dump import SPACE_BYTES, Log, Record, Space

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tilecast._results.run import Run

_VALUES_PER_LINE = 30
_ADDRESS_MASK = 0xFFFFFFFF
_OVERFLOW_NOTICE = "Remain block space is not enough, printing information may be incomplete!\n"
_OVERFLOW_CODE = 7


def text_of(run: Run, log: Log, dumped: Sequence[tuple[int, arrays.Bytes]]) -> str:
    """`dumped` has each record's storage address and values."""

    def place(space: Space) -> tuple[int, bool, bool, bool, int]:
        kind, number = _core_label(run, space.core)
        return space.op_index, space.op is not None, space.core == 0, kind != "AIV", number

    lines = []
    for space in sorted(log.spaces.values(), key=place):
        lines += _head_lines(run, space)
        for index in space.records:
            lines += _record_lines(log.records[index], *dumped[index])
    return "".join(f"{line}\n" for line in lines)


def _core_label(run: Run, index: int) -> tuple[str, int]:
    core = run.cores[index]
    if core.kind:
        return core.kind.upper(), core.number
    # Cores with other names are numbered in the order in which the script names them.
    alike = [
        other
        for other in run.cores[1:index]
        if not other.kind and other.does_cube_work == core.does_cube_work
    ]
    return "AIC" if core.does_cube_work else "AIV", len(alike)


def _head_lines(run: Run, space: Space) -> list[str]:
    if space.op is None or space.op.op_type is None:
        return []
    kind, number = _core_label(run, space.core)
    times = run.simulation.ops[space.op_index]
    cubes = space.op.blocks.get("aic") or times.cube_cores
    vectors = space.op.blocks.get("aiv") or times.vector_cores
    core_type = "MIX" if cubes and vectors and run.chip.split_cores else kind
    block_dim = cubes or vectors or 1
    total = 3 * block_dim if core_type == "MIX" and vectors > cubes else block_dim
    return [
        f"opType={space.op.op_type}, {_OVERFLOW_NOTICE if space.has_overflowed else ''}"
        f"DumpHead: {kind}-{number}, CoreType={core_type}, block dim={block_dim}, "
        f"total_block_num={total}, block_remain_len={space.bytes_left}, "
        f"block_initial_space={SPACE_BYTES}, "
        f"rsv={_OVERFLOW_CODE if space.has_overflowed else 0}, magic=5aa5bccd",
        "CANN Version: tilecast, TimeStamp: 0",
    ]


def _record_lines(record: Record, address: int, data: arrays.Bytes) -> list[str]:
    values = arrays.from_bytes(data, record.dtype)
    if record.dtype.startswith(("FP", "BF", "HIF")):
        cells = [f"{value:f}" for value in values.astype("float32").tolist()]
    else:
        cells = [f"{value:d}" for value in values.tolist()]
    type_name = "hifloat8" if record.dtype == "HIF8" else values.dtype.name
    lines = [
        f"DumpTensor: desc={record.desc}, addr={(address + record.start_bytes) & _ADDRESS_MASK:x}, "
        f"data_type={type_name}, position={record.memory}, dump_size={len(cells)}"
    ]
    if record.shape is None:
        return [*lines, _wrapped(cells)]
    size = math.prod(record.shape)
    if size != len(cells):
        reason = "data is not enough" if size > len(cells) else "dumpSize is greater than shapeSize"
        lines.append(f"shape is {record.shape}, dumpSize is {len(cells)}, {reason}.")
    return [*lines, _nested(cells[:size] + ["-"] * (size - len(cells)), record.shape)]


def _wrapped(cells: list[str]) -> str:
    """The first line holds one value more than the others."""
    first = _VALUES_PER_LINE + 1
    rows = [cells[:first]]
    rows += [cells[i : i + _VALUES_PER_LINE] for i in range(first, len(cells), _VALUES_PER_LINE)]
    return "[" + ", \n".join(", ".join(row) for row in rows) + "]"


def _nested(parts: list[str], shape: list[int]) -> str:
    separator = ","
    for length in reversed(shape):
        parts = [f"[{separator.join(parts[i : i + length])}]" for i in range(0, len(parts), length)]
        separator = ",\n"
    return parts[0]
