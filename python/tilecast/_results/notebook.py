"""`chip.result` as tables for a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilecast._base.notebook import notebook_html
from tilecast._results.summary import busiest_pipes
from tilecast._results.verdict import line_text

if TYPE_CHECKING:
    from tilecast._results.result import Result

_MOST_ROWS = 20
_PATH_ENTRIES_SHOWN = 5
_WAITS = ("data", "space", "flag", "issue")


def result_html(result: Result) -> str:
    times = [
        ["task duration (us)", "on the cores (us)", "lower bound (us)", "bottleneck", "L2 hits"],
        [
            f"{result.task_duration_us:,.2f}",
            f"{result.elapsed_us:,.2f}",
            f"{result.lower_bound_us:,.2f}",
            result.bottleneck,
            f"{result.l2_hit_ratio:.0%}",
        ],
    ]
    tables = {
        "Findings": _findings(result),
        "Operators": _operators(result) if len(result.ops) > 1 else [],
        "The busiest pipe of each kind": _pipes(result),
        "Buffers": _buffers(result),
        "Critical path": _critical_path(result),
    }
    parts = [notebook_html("Result", times, [result.verdict])]
    for title, cells in tables.items():
        if len(cells) > 1:
            more = len(cells) - 1 - _MOST_ROWS
            notes = [f"and {more:,} more"] if more > 0 else []
            parts.append(notebook_html(title, cells[: 1 + _MOST_ROWS], notes))
    # These classes keep MathJax from reading a user's dollar signs as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _share(duration_us: float, result: Result) -> str:
    return f"{duration_us / result.elapsed_us if result.elapsed_us else 0:.0%}"


def _findings(result: Result) -> list[list[str]]:
    return [["kind", "message"], *([each.kind, str(each)] for each in result.findings)]


def _operators(result: Result) -> list[list[str]]:
    rows = [["name", "type", "task duration (us)", "cube cores", "vector cores"]]
    for op in result.ops:
        counts = str(op.cube_cores), str(op.vector_cores)
        rows.append([op.name, op.op_type, f"{op.task_duration_us:,.2f}", *counts])
    return rows


def _pipes(result: Result) -> list[list[str]]:
    rows = [["pipe", "busy (us)", "busy", *(f"waits for {cause}" for cause in _WAITS)]]
    for name, pipe in busiest_pipes(result):
        waits = (_share(pipe.idle_us.get(cause, 0), result) for cause in _WAITS)
        rows.append([name, f"{pipe.busy_us:,.2f}", f"{pipe.utilization:.0%}", *waits])
    return rows


def _buffers(result: Result) -> list[list[str]]:
    rows = [["buffer", "peak (KiB)", "size (KiB)", "depth"]]
    for name, use in result.buffers.items():
        sizes = (f"{size / 1024:,.1f}" for size in (use.peak_bytes, use.capacity_bytes))
        rows.append([name, *sizes, str(use.depth)])
    return rows


def _critical_path(result: Result) -> list[list[str]]:
    rows = [["place", "instruction", "cause", "share"]]
    for entry in result.critical_path[:_PATH_ENTRIES_SHOWN]:
        place = line_text(entry.file, entry.line, entry.instruction)
        rows.append([place, entry.instruction, entry.cause, _share(entry.duration_us, result)])
    return rows
