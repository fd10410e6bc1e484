"""The run report's tables: GM transfers by script line, and advice."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from html import escape

from tilecast._errors import UsageError
from tilecast._outputs.report.page import paragraph
from tilecast._results.charges import gm_transfers, size_text
from tilecast._results.run import Run

MAX_ADVISED_INSTRUCTIONS = 50_000  # advice simulates the program several times more
_MOST_TRANSFERS = 40
_LEAST_SHARE_SHOWN = 0.05


def transfers_html(run: Run) -> str:
    lines = gm_transfers(run)
    if not lines:
        return paragraph("This kernel moves nothing to or from GM.", "note")
    rows = [
        (
            _place(line.file, line.line),
            line.instruction,
            f"{line.count:,}",
            size_text(line.size_bytes),
            size_text(line.size_bytes / line.count),
            f"{line.size_bytes / line.busy_us / 1000:,.1f}" if line.busy_us else "-",
            f"{line.hit_bytes / line.size_bytes:.0%}" if line.reads_gm else "-",
            ", ".join(f"{share:.0%} {words}" for share, words in line.overheads(_LEAST_SHARE_SHOWN))
            or "-",
        )
        for line in lines[:_MOST_TRANSFERS]
    ]
    numbers = ["Count", "Bytes", "Each", "GB/s a core", "L2 hits"]
    html = _table("transfers", ["Line", "Transfer", *numbers, "Time lost to"], numbers, rows)
    if len(lines) > len(rows):
        html += paragraph(f"These are the {len(rows)} longest of {len(lines):,} lines.", "note")
    return html


def advice_html(run: Run) -> str:
    if (size := run.program.native.size) > MAX_ADVISED_INSTRUCTIONS:
        return paragraph(
            f"This program has {size:,} instructions, and the report works advice out for up to "
            f"{MAX_ADVISED_INSTRUCTIONS:,}. To get it, call chip.result.advice(), or add --advise "
            "to tilecast run.",
            "note",
        )
    try:
        advice = run.result.advice()
    except UsageError as error:  # a sweep's candidate
        return paragraph(str(error), "note")
    now_us = run.result.task_duration_us
    rows = [
        (
            _place(each.file, each.line),
            each.text,
            f"{each.duration_us:,.2f}",
            f"{1 - each.duration_us / now_us:.0%}",
        )
        for each in advice
    ]
    if not rows:
        return paragraph("No change was found that is safe and gains clearly.", "note")
    numbers = ["Then takes (µs)", "Saves"]
    return _table("advice", ["Line", "Change", *numbers], numbers, rows)


def _place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def _table(
    name: str, headings: list[str], numbers: list[str], rows: Iterable[Sequence[str]]
) -> str:
    """`numbers` are the headings of the columns that are aligned right."""
    styles = [' class="number"' if heading in numbers else "" for heading in headings]

    def row_html(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(styles, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{style}>{escape(text)}</{tag}>' for style, text in pairs)}</tr>"
        )

    body = row_html("th", headings) + "".join(row_html("td", row) for row in rows)
    return f'<div class="scroll"><table id="{name}" class="listing">{body}</table></div>'
