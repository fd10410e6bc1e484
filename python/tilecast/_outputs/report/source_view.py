"""The script's lines, coloured by their time on the critical path."""

from __future__ import annotations

import linecache
import os
from collections import defaultdict
from html import escape

from tilecast._results.result import PathEntry, Result
from tilecast._results.verdict import unit_name

_CONTEXT_LINES = 3
_MOST_LINES_MARKED = 100  # of each file
_MOST_COLUMNS = 200
_WAITS = {"issue": "waiting for issue", "flag": "waiting at a flag", "launch": "launch"}


def source_html(result: Result) -> str:
    by_file: dict[str, dict[int, list[PathEntry]]] = defaultdict(lambda: defaultdict(list))
    for entry in result.critical_path:  # largest first
        by_file[entry.file][entry.line].append(entry)
    longest_us = max(_total_us(each) for lines in by_file.values() for each in lines.values())
    return "".join(
        _file_html(file, lines, result.elapsed_us, longest_us) for file, lines in by_file.items()
    )


def _total_us(entries: list[PathEntry]) -> float:
    return sum(entry.duration_us for entry in entries)


def _file_html(
    file: str, by_line: dict[int, list[PathEntry]], elapsed_us: float, longest_us: float
) -> str:
    linecache.checkcache(file)
    source = linecache.getlines(file)
    marked = list(by_line)[:_MOST_LINES_MARKED]
    near = {line + step for line in marked for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown = sorted({line for line in near if 1 <= line <= len(source)}.union(marked))
    rows = []
    for before, line in zip([shown[0] - 1, *shown], shown, strict=False):
        if line > before + 1:
            rows.append('<tr><td></td><td></td><td class="line">&#8942;</td><td></td></tr>')
        entries = by_line.get(line, [])
        text = source[line - 1].rstrip() if 1 <= line <= len(source) else entries[0].instruction
        share = cause = style = ""
        if entries:
            total_us, main = _total_us(entries), entries[0]
            share = f"{total_us / elapsed_us:.1%}"
            cause = _WAITS.get(main.cause, unit_name(main.pipe))
            heat = 0.06 + 0.5 * total_us / longest_us
            style = f' class="hot" style="background:rgba(240,90,40,{heat:.2f})"'
        rows.append(
            f'<tr{style}><td class="share">{share}</td><td>{escape(cause)}</td>'
            f'<td class="line">{line}</td><td class="code">{escape(text[:_MOST_COLUMNS])}</td></tr>'
        )
    name = escape(os.path.basename(file) or "unknown")
    return f'<h3>{name}</h3><div class="scroll"><table class="source">{"".join(rows)}</table></div>'
