"""The report of `tilecast replay`."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from tilecast._base.table import TitledTable
from tilecast._outputs.report.page import page, paragraph, section

_MOST_BARS = 25
_MOST_ROWS = 200


def replay_page(
    title: str,
    headline: str,
    remarks: Sequence[str],
    times_by_type: Sequence[tuple[str, float, float, float]],
    calls: Sequence[tuple[str, float, float]],
    tables: Sequence[TitledTable],
) -> str:
    """`calls` has a type, a measured time and a simulated time for each compared row."""
    body = [paragraph(headline, "verdict"), *(paragraph(each, "warning") for each in remarks)]
    body.append(
        section(
            "Time by operator type",
            f"The longest types, up to {_MOST_BARS}. Compare each blue bar with the orange bar "
            "under it: they sum the same rows. Grey is measured time that was not simulated.",
            '<div id="types"></div>',
        )
    )
    if calls:
        body.append(
            section(
                "Measured against simulated",
                "Each point is a row. Above the line, the board was slower than the simulation. "
                "Far below it, the model is the likely cause.",
                '<div id="calls"></div>',
            )
        )
    body += [section(each.title, each.guide, _table_html(each)) for each in tables]
    data = {
        "types": times_by_type[:_MOST_BARS],
        "calls": list(dict.fromkeys(calls)),
    }
    return page(title, body, data, ["replay.js"])


def _table_html(table: TitledTable) -> str:
    if not table.rows:
        return paragraph(table.if_empty, "note")
    lines = []
    for number, row in enumerate(table.lines(_MOST_ROWS)):
        tag = "td" if number else "th"
        cells = (
            f'<{tag} class="{"number" if side == ">" else "text"}">{escape(str(cell))}</{tag}>'
            for cell, side in zip(row, table.alignment, strict=True)
        )
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return f'<div class="scroll"><table class="listing">{"".join(lines)}</table></div>'
