"""Plain tables for the terminal."""

from __future__ import annotations

from collections.abc import Sequence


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
