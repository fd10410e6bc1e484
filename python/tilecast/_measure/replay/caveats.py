"""What a row leaves unsaid, for its note."""

from __future__ import annotations

import re

from tilecast._base.catalog import ChipFile
from tilecast._measure.replay.operators import read_operator
from tilecast._measure.replay.traffic import why_no_copy
from tilecast._operators.profiled import NotModelledError
from tilecast._profiles.reader import Row

_ON_THE_CUBE = re.compile("matmul|gemm|conv[23]d", re.IGNORECASE)
_FP32_NAMES = ("FLOAT", "DT_FLOAT", "FLOAT32", "FP32")


def hf32_guesses(row: Row, chip: ChipFile) -> tuple[str, ...]:
    """A typed list means what it says, but a capture may leave HF32 out."""
    first_dtype = (row.text("Input Data Types") or "").partition(";")[0].strip().upper()
    is_open = (
        first_dtype in _FP32_NAMES
        and _ON_THE_CUBE.search(row.text("OP Type") or "")
        and row.table.has("Task Start Time(us)")
        and row.text("HF32 Eligible") is None
        and "HF32" in map(str.upper, chip.figures["cube"]["dtypes"])
    )
    return ("the file does not say if HF32 was on, so it is taken as off",) if is_open else ()


def why_no_bytes(row: Row) -> str:
    """For a row with no time at all. Empty if it cannot be read, which its note says already."""
    try:
        operator = read_operator(row)
    except NotModelledError:
        return ""
    return f"no Bytes Alone: {why_no_copy(operator) or 'the copy is too large to simulate'}"
