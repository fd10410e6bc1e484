"""Tables for a notebook's output."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape


def notebook_html(title: str, cells: Sequence[Sequence[str]], notes: Iterable[str] = ()) -> str:
    """The first row of `cells` is the header."""
    lines = "".join(
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in line)}</tr>"
        for tag, line in zip(["th", *["td"] * len(cells)], cells, strict=False)
    )
    paragraphs = "".join(f'<p style="white-space:pre-wrap">{escape(note)}</p>' for note in notes)
    return f"<p><b>{escape(title)}</b></p><table>{lines}</table>{paragraphs}"
