"""What one instruction adds to the memory and arithmetic counters."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from tilecast._base.rounding import ceil_div

if TYPE_CHECKING:
    from tilecast import _core
    from tilecast._base.catalog import ChipFile

_CUBE_COUNTS = {"FP16": "mac_fp16", "BF16": "mac_fp16", "INT8": "mac_int8"}
_VECTOR_COUNTS = {"FP32": "vec_fp32", "FP16": "vec_fp16", "BF16": "vec_fp16", "INT32": "vec_int32"}
_CUBE_PIPES = ("PIPE-M", "PIPE-MTE1", "PIPE-FIX")
# These read from x as much as they write, however large x is.
_PICKING = ("IMG2COL", "VGATHER", "VGATHERB", "RV_VGATHER")


class FormWork(NamedTuple):
    side: str | None  # None: any core can run it
    size_bytes: int
    # Bytes under keys such as "l1_read", "ub_write_vector" and "GM_to_L1"; fractals or repeats
    # under keys such as "mac_fp16" and "vec_fp32".
    amounts: Counter[str]


def work_of(form: _core.Form, pipe: str, chip: ChipFile) -> FormWork:
    operands = form.operands
    types = [operand.type for operand in operands]
    is_vector_pipe = pipe == "PIPE-V" or pipe.startswith("RVEC")
    amounts: Counter[str] = Counter()

    if form.is_transfer:
        amounts[f"{types[0].memory}_to_{types[-1].memory}"] = form.size_bytes
    for operand, each in zip(operands, types, strict=True):
        is_read = operand.is_read and not (form.is_transfer and operand.is_written)
        for way, happens in (("read", is_read), ("write", operand.is_written)):
            for key in _traffic_keys(each.memory, way, pipe, is_vector_pipe) if happens else ():
                amounts[key] += each.size_bytes
    if form.name in _PICKING:
        for key in _traffic_keys(types[0].memory, "read", pipe, is_vector_pipe):
            amounts[key] += types[-1].size_bytes - types[0].size_bytes

    if form.is_computation and types:
        dtype = types[0].dtype
        if is_vector_pipe:
            widest = max(each.size_bytes for each in types)
            repeats = ceil_div(widest, int(chip.figure("vector.repeat_bytes")))
            amounts[_VECTOR_COUNTS.get(dtype, "vec_misc")] = repeats
        elif (
            pipe == "PIPE-M"
            and dtype in _CUBE_COUNTS
            and (depth := chip.figure(f"cube.dtypes.{dtype.lower()}.k"))
        ):
            rows = chip.figure("cube.fractal_rows")
            m, k, n = form.matmul
            fractals = ceil_div(m, rows) * ceil_div(k, depth) * ceil_div(n, rows)
            amounts[_CUBE_COUNTS[dtype]] = int(fractals)

    side = None
    if is_vector_pipe:
        side = "aiv"
    elif pipe in _CUBE_PIPES:
        side = "aic"
    elif local := [each.memory for each in types if each.memory not in ("GM", "SCALAR")]:
        side = "aiv" if local[0] == "UB" else "aic"
    return FormWork(side, form.size_bytes, amounts)


def _traffic_keys(memory: str, way: str, pipe: str, is_vector_pipe: bool) -> list[str]:
    key = f"{'main_mem' if memory == 'GM' else memory.lower()}_{way}"
    if memory == "L0C" and pipe == "PIPE-M":
        return [f"{key}_cube"]
    if memory == "UB" and is_vector_pipe:
        return [key, f"{key}_vector"]
    return [key]
