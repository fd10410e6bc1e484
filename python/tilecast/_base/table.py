"""Plain tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TitledTable:
    """For the terminal or a report. The most important rows come first."""

    title: str
    guide: str  # how to read it
    header: list[str]
    alignment: str
    rows: list[list[object]]
    total: list[object] | None = None
    if_empty: str = ""

    def lines(self, most_rows: int) -> list[Sequence[object]]:
        lines: list[Sequence[object]] = [self.header, *self.rows[:most_rows]]
        if (more := len(self.rows) - most_rows) > 0:
            lines.append([f"({more} more)", *[""] * (len(self.header) - 1)])
        return [*lines, self.total] if self.total else lines


def table_text(rows: Sequence[Sequence[object]], alignment: str) -> str:
    """`alignment` has "<" or ">" for each column."""
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}"
            for cell, side, width in zip(row, alignment, widths, strict=True)
        ).rstrip()
        for row in cells
    )
