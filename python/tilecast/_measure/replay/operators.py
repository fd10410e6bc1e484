"""One profile row as an operator: only what a prediction may depend on."""

from __future__ import annotations

import json
import re
import unicodedata

from tilecast._operators.profiled import NotModelledError, Operand, Operator
from tilecast._profiles.reader import Row, Table

_PROFILE_AGAIN = (
    "profile again at level 1: --task-time=l1 in msprof, or profiler_level=ProfilerLevel.Level1 "
    "in torch_npu's experimental_config (record_shapes=True alone is not enough)"
)
_OFF_CORE_TASKS = ("AI_CPU", "COMMUNICATION", "HCCL", "DSA", "DSA_SQE", "DVPP")


def how_to_add(column: str, table: Table) -> str:
    if column == "OP Type" and table.has("Input Shapes"):
        advice = "Add it, with each row's type, such as MatMulV2"
        if table.has("Average Duration(us)"):
            advice += (
                ". In msmodeling's tables the type is the file's name; also rename "
                "'Average Duration(us)' to 'Task Duration(us)' to compare with it"
            )
        return advice
    if table.has("Task Start Time(us)") and not table.has("Input Shapes"):
        return f"The profiler leaves it out at level 0, so {_PROFILE_AGAIN}"
    return (
        "Give an op_summary or kernel_details file with shapes, or a list with the columns "
        "OP Type, Input Shapes and Input Data Types"
    )


def _missing(what: str, row: Row) -> NotModelledError:
    """Some tasks never have shapes, so a setting is to blame only if no task has any."""
    table = row.table
    at_level_0 = (
        table.has("Task Start Time(us)")
        and not table.has_shapes
        and not _cell(row, "Output Shapes")
    )
    return NotModelledError(
        f"the row has no {what}" + (f"; {_PROFILE_AGAIN}" if at_level_0 else "")
    )


def _cell(row: Row, name: str) -> str:
    text = unicodedata.normalize("NFKC", row.text(name) or "").strip()  # full-width commas, too
    return "" if text.upper() in ("N/A", "NA") else text


def _shape(text: str, column: str) -> tuple[int, ...]:
    text = text.strip().strip("[]()").strip().removesuffix(",")
    if not text:
        return ()
    dims = [dim.strip() for dim in re.split("[,xX\u00d7]", text)]
    if not all(re.fullmatch("[0-9]{1,18}", dim) for dim in dims):
        raise NotModelledError(f"{column} holds {text[:60]!r}, which is not a shape such as 128,64")
    return tuple(map(int, dims))


def _format(text: str) -> str:
    name = text.strip().removeprefix("FORMAT_") or "ND"
    return "FRACTAL_NZ" if name == "NZ" else name


def _operands(row: Row, side: str) -> tuple[Operand, ...]:
    shapes = _cell(row, f"{side} Shapes")
    dtypes = _cell(row, f"{side} Data Types").strip('"').upper().replace("TORCH.", "").split(";")
    formats = _cell(row, f"{side} Formats").strip('"').upper().split(";")
    if not shapes and side == "Output":
        if row.text("Output Shapes") == "":  # a scalar, not a missing shape
            return (Operand((), dtypes[0].strip(), "ND"),)
        return (Operand((-1,), dtypes[0].strip(), "ND"),) if dtypes[0] else ()
    if not shapes and not dtypes[0]:
        raise _missing("input shapes", row)
    if not dtypes[0] and side == "Input":
        raise NotModelledError("the row has no Input Data Types")
    texts = shapes.strip('"').split(";")
    if len(dtypes) == 1:
        dtypes *= len(texts)
    dtypes += [""] * len(texts)
    formats += [""] * len(texts)
    return tuple(
        Operand(
            _shape(text, f"{side} Shapes"),
            dtype.strip(),
            _format(layout),
        )
        for text, dtype, layout in zip(texts, dtypes, formats, strict=False)
    )


def _attributes_json(row: Row) -> str:
    text = _cell(row, "Attributes") or "{}"
    try:
        attributes = json.loads(text)
    except (ValueError, RecursionError):
        attributes = None
    if not isinstance(attributes, dict):
        raise NotModelledError(
            f"Attributes holds {text[:60]!r}, which is not a JSON object such as "
            f'{{"is_causal": true}}'
        )
    return json.dumps({key.lower(): value for key, value in attributes.items()}, sort_keys=True)


def read_operator(row: Row) -> Operator:
    op_type = _cell(row, "OP Type")
    if not op_type:
        raise _missing("OP Type", row)
    task_type = _cell(row, "Task Type").upper()
    if task_type in _OFF_CORE_TASKS:
        raise NotModelledError(f"{task_type} tasks do not run on the AI Core")
    hf32 = _cell(row, "HF32 Eligible").upper() == "YES"
    return Operator(
        op_type, _operands(row, "Input"), _operands(row, "Output"), _attributes_json(row), hf32
    )
