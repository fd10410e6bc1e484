"""op_summary and op_statistic: one task for each operator."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from tilecast import _core
from tilecast._base.files import as_text, csv_text
from tilecast._outputs.profiler.counters import CoreCounters, Counters
from tilecast._outputs.profiler.headers import is_split, metric_columns
from tilecast._outputs.profiler.metrics import metric_value

if TYPE_CHECKING:
    from tilecast._record.program import TensorInfo
    from tilecast._results.run import Run

NO_MODEL = 4294967295  # the Model ID of a task outside any graph
STREAM_ID = 0
_MOST_TENSORS = 16  # read off the recording, for each of inputs and outputs
_DTYPE_NAMES = {
    "FP32": "FLOAT",
    "FP16": "FLOAT16",
    **{dtype: f"DT_{dtype}" for dtype in ("BF16", "INT4", "UINT1", "UINT2")},
    "FP8_E4M3": "DT_FLOAT8_E4M3FN",
    "HIF8": "DT_HIFLOAT8",
    **{f"FP{bits}": f"DT_FLOAT{bits}" for bits in ("8_E5M2", "8_E8M0", "4_E2M1", "4_E1M2")},
}
_FORMAT_NAMES = {"NZ": "FRACTAL_NZ", "FRACTAL": "FRACTAL_Z", "": "ND"}


class Side(NamedTuple):
    """All of a task's cube cores, or all of its vector cores."""

    counters: Counters
    blocks: int
    time_us: float
    available_cores: int


class Task(NamedTuple):
    name: str
    op_type: str
    task_type: str
    start_ns: int  # of its launch, from the first launch
    duration_ns: int
    block_dim: int
    mix_block_dim: int
    sides: dict[str, Side]


def profiler_clock_ns(run: Run, cycles: int, first_launch_cycles: int) -> int:
    """The profiler's clock starts with the first launch, which the simulation's leaves out."""
    return round(run.microseconds(cycles + first_launch_cycles) * 1000)


def describe_tasks(run: Run, cores: CoreCounters) -> list[Task]:
    by_side: dict[tuple[int, str], list[Counters]] = defaultdict(list)
    for (op, _, side), counters in cores.items():
        by_side[op, side].append(counters)
    all_times = run.simulation.ops
    first_launch = all_times[0].launch_cycles
    tasks = []
    for op, (times, result) in enumerate(zip(all_times, run.result.ops, strict=True)):
        sides = {side: _side(run, op, side, by_side[op, side]) for side in ("aic", "aiv")}
        cube, vector = sides["aic"].blocks, sides["aiv"].blocks
        task_type = ("MIX_AIC" if cube else "AI_VECTOR_CORE") if vector else "AI_CORE"
        start = profiler_clock_ns(run, times.start - times.launch_cycles, first_launch)
        duration = profiler_clock_ns(run, times.end, first_launch) - start
        dims = (cube, vector) if cube else (vector, 0)
        tasks.append(Task(result.name, result.op_type, task_type, start, duration, *dims, sides))
    return tasks


def _side(run: Run, op: int, side: str, cores: list[Counters]) -> Side:
    total = Counters.sum_of(cores)
    available = max(run.chip.core_counts[side], len(cores), 1)
    if not cores:
        return Side(total, 0, 0.0, available)
    asked = run.ops[op].blocks
    kinds = [side] if is_split(run.chip.family) else ["aic", "aiv"]
    blocks = max(len(cores), *(asked.get(kind, 0) for kind in kinds))
    time_us = run.microseconds(total.counts["cycles"]) / blocks * math.ceil(blocks / available)
    return Side(total, blocks, time_us, available)


def op_summary_csv(run: Run, tasks: list[Task], group: str) -> str:
    columns = metric_columns(group, run.chip.family)
    needs_tensors = any(info.inputs is None or info.outputs is None for info in run.ops)
    found = run.simulation.op_tensors(_MOST_TENSORS) if needs_tensors else []
    hf32_ops = set(_core.hf32_ops(run.simulation))
    rows = []
    for op, (task, info) in enumerate(zip(tasks, run.ops, strict=True)):
        inputs = _described(found[op].inputs) if info.inputs is None else info.inputs
        outputs = _described(found[op].outputs) if info.outputs is None else info.outputs
        row: dict[str, object] = {
            "Device_id": 0,
            "Model ID": NO_MODEL,
            "Task ID": op,
            "Stream ID": STREAM_ID,
            "Op Name": as_text(task.name),
            "OP Type": as_text(task.op_type),
            "OP State": "static",
            "Task Type": task.task_type,
            "Task Start Time(us)": f"{task.start_ns / 1000:.3f}\t",
            "Task Duration(us)": f"{task.duration_ns / 1000:.3f}",
            "Task Wait Time(us)": "0.000000" if op else "0",  # each launch follows at once
            "Block Dim": task.block_dim,
            "Mix Block Dim": task.mix_block_dim,
            "HF32 Eligible": "YES" if op in hf32_ops else "NO",
            **_tensor_cells("Input", inputs),
            **_tensor_cells("Output", outputs),
            "Context ID": 0 if task.mix_block_dim else "N/A",
        }
        if not is_split(run.chip.family):
            del row["Mix Block Dim"], row["Context ID"]
        for header, side, metric in columns:
            row[header] = _metric_cell(run, task, task.sides[side], metric)
        rows.append(row)
    return csv_text([rows[0], *(row.values() for row in rows)])


def _metric_cell(run: Run, task: Task, side: Side, metric: str) -> object:
    if metric == "cube_utilization(%)":
        counts = side.counters.counts
        does_cube_work = is_split(run.chip.family) or counts["mac"] > 0
        busy_ns = run.microseconds(counts["cycles"]) * 1000 if does_cube_work else 0
        return f"{min(100 * busy_ns / (side.available_cores * task.duration_ns or 1), 100):.3f}"
    value = metric_value(metric, side.counters, side.time_us, run.chip)
    return "N/A" if value is None else round(value, 3)


def _described(types: list[_core.TensorType]) -> list[TensorInfo]:
    return [(tuple(each.shape), each.dtype, each.format) for each in types]


def _tensor_cells(role: str, tensors: list[TensorInfo]) -> dict[str, str]:
    shapes = ";".join(",".join(map(str, shape)) for shape, _, _ in tensors)
    cells = {
        "Shapes": f'"{shapes}"',
        "Data Types": ";".join(_DTYPE_NAMES.get(dtype, dtype) for _, dtype, _ in tensors),
        "Formats": ";".join(_FORMAT_NAMES.get(layout, layout) for _, _, layout in tensors),
    }
    return {f"{role} {name}": cell if tensors else "N/A" for name, cell in cells.items()}


def op_statistic_csv(tasks: list[Task]) -> str:
    durations: dict[tuple[str, str], list[int]] = defaultdict(list)
    for task in tasks:
        durations[task.op_type, task.task_type].append(task.duration_ns)
    whole = sum(task.duration_ns for task in tasks) or 1
    times = [f"{name} Time(us)" for name in ("Total", "Min", "Avg", "Max")]
    rows: list[list[object]] = [["Device_id", "OP Type", "Core Type", "Count", *times, "Ratio(%)"]]
    for (op_type, task_type), each in sorted(durations.items(), key=lambda item: -sum(item[1])):
        total = sum(each)
        figures = [round(ns / 1000, 3) for ns in (total, min(each), total / len(each), max(each))]
        share = round(100 * total / whole, 3)
        rows.append([0, as_text(op_type), task_type, len(each), *figures, share])
    return csv_text(rows)
