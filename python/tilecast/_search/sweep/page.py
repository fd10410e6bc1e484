"""The report of a sweep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from typing import Any

from tilecast._outputs.report.page import page, paragraph, section
from tilecast._results.verdict import unit_name
from tilecast._search.sweep import tables
from tilecast._search.sweep.row import PRUNED, Row, params_text, value_text

_EXAMPLES_OF_EACH_REASON = 20


def sweep_page(title: str, notes: Sequence[str], rows: Sequence[Row]) -> str:
    valid = [row for row in rows if row.rejected is None]
    by_limit: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.limit is not None:
            by_limit[row.limit].append(row)
    groups = sorted(by_limit.items(), key=lambda item: -len(item[1]))
    values = {name: _values_of(name, rows) for name in tables.names_of(rows)}

    body = [paragraph(notes[0], "verdict"), *(paragraph(note, "note") for note in notes[1:])]
    if valid:
        body.append(
            section(
                "Ranking",
                "Click a heading to sort, and hover over a row for its verdict. A pipe's column "
                "is the share of the time that it is busy; a buffer's is its peak use. A tie is "
                "closer to the best than the model's measured error.",
                '<div class="scroll"><table id="ranking"></table></div>'
                '<button id="more">Show more</button>',
            )
        )
    if valid and any(len(each) > 1 for each in values.values()):
        body.append(
            section(
                "Time over two parameters",
                "Each cell is the best time in µs over all the other parameters; darker is "
                "faster. A grey cell has no simulated candidate, and gives the commonest reason.",
                '<p><label>Across <select id="across"></select></label> '
                '<label>Down <select id="down"></select></label></p><div id="heat"></div>',
            )
        )
    if groups:
        body.append(
            section(
                "Candidates without a time, by reason",
                "Open a reason for examples, with the script line and the limit."
                + (
                    " A pruned one's lower bound is already too slow." if PRUNED in by_limit else ""
                ),
                '<div id="rejected"></div>' + "".join(_examples(*group) for group in groups),
            )
        )
    return page(title, body, _data(rows, values, groups), ["sweep.js"])


def _values_of(name: str, rows: Sequence[Row]) -> list[str]:
    by_text = {value_text(value): value for value in (row.params.get(name, "") for row in rows)}
    try:
        return sorted(by_text, key=by_text.__getitem__)
    except (TypeError, ValueError):  # values without an order
        return sorted(by_text)


def _examples(limit: str, rows: list[Row]) -> str:
    items = "".join(
        f"<li><b>{escape(params_text(row.params))}</b><pre>{escape(row.rejected or '')}</pre></li>"
        for row in rows[:_EXAMPLES_OF_EACH_REASON]
    )
    if (left := len(rows) - _EXAMPLES_OF_EACH_REASON) > 0:
        items += f"<li>and {left:,} more; the CSV file lists them all</li>"
    return f"<details><summary>{escape(limit)}: {len(rows):,}</summary><ul>{items}</ul></details>"


def _data(
    rows: Sequence[Row], values: dict[str, list[str]], groups: list[tuple[str, list[Row]]]
) -> dict[str, Any]:
    places = {name: {text: i for i, text in enumerate(texts)} for name, texts in values.items()}
    pipes, buffers = tables.pipes_of(rows), tables.buffers_of(rows)
    limits = {limit: index for index, (limit, _) in enumerate(groups)}

    def point(row: Row) -> list[int]:
        return [place[value_text(row.params.get(name, ""))] for name, place in places.items()]

    return {
        "params": [{"name": name, "values": texts} for name, texts in values.items()],
        "pipes": [unit_name(pipe) for pipe in pipes],
        "buffers": buffers,
        "limits": [{"name": limit, "count": len(group)} for limit, group in groups],
        "valid": [
            {
                "point": point(row),
                "us": row.duration_us,
                "isTie": row.is_tie,
                "bottleneck": unit_name(row.bottleneck or ""),
                "verdict": row.verdict,
                "l2": row.l2_hit_ratio,
                "pipes": [round(row.pipe_utilization.get(pipe, 0), 4) for pipe in pipes],
                "buffers": [row.buffer_peak_bytes.get(name, 0) for name in buffers],
            }
            for row in rows
            if row.limit is None
        ],
        "others": [[limits[row.limit], point(row)] for row in rows if row.limit is not None],
    }
