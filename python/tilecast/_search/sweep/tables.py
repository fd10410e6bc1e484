"""Rows as records for files, and as cells for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tilecast._results.verdict import unit_name
from tilecast._search.sweep.row import PRUNED, Row, value_text

_PIPE_ORDER = ("PIPE-MTE2", "PIPE-MTE1", "PIPE-M", "PIPE-FIX", "PIPE-V", "PIPE-MTE3", "PIPE-S")


def in_pipe_order(pipes: Iterable[str]) -> list[str]:
    """The order in which data flows through them."""
    present = set(pipes)
    return [pipe for pipe in _PIPE_ORDER if pipe in present] + sorted(present - set(_PIPE_ORDER))


def names_of(rows: Iterable[Row]) -> list[str]:
    """The rows of a saved sweep can differ in their parameters, if its space grew."""
    return list(dict.fromkeys(name for row in rows for name in row.params))


def pipes_of(rows: Iterable[Row]) -> list[str]:
    return in_pipe_order(pipe for row in rows for pipe in row.pipe_utilization)


def buffers_of(rows: Iterable[Row]) -> list[str]:
    return sorted({buffer for row in rows for buffer in row.buffer_peak_bytes})


def status_of(row: Row) -> str:
    if row.rejected is None:
        return "simulated"
    return "pruned" if row.limit == PRUNED else "rejected"


def records(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """One flat dict a row, all with the same keys. None stands for no value."""
    names, pipes, buffers = names_of(rows), pipes_of(rows), buffers_of(rows)
    flat = []
    for rank, row in enumerate(rows, 1):
        figures = {
            "duration_us": row.duration_us,
            "rank": rank if row.rejected is None else None,
            "status": status_of(row),
            "is_tie": row.is_tie,
            "bottleneck": row.bottleneck,
            "lower_bound_us": row.lower_bound_us,
            "l2_hit_ratio": row.l2_hit_ratio,
            **{f"{pipe}_utilization": row.pipe_utilization.get(pipe) for pipe in pipes},
            **{f"{name}_peak_bytes": row.buffer_peak_bytes.get(name) for name in buffers},
            "limit": row.limit,
            "rejected": row.rejected,
            "verdict": row.verdict,
        }
        params = {
            f"param_{name}" if name in figures else name: row.params.get(name) for name in names
        }
        flat.append({**params, **figures})
    return flat


def ranking_cells(rows: Sequence[Row], best_us: float, names: list[str]) -> list[list[str]]:
    """A header, then a line for each of the valid `rows`."""
    cells = [["#", *names, "us", "vs best", "bottleneck", "busy", "L2 hits"]]
    for rank, row in enumerate(rows, 1):
        assert row.duration_us is not None and row.bottleneck is not None
        gap = f"+{row.duration_us / best_us - 1:.1%}{' tie' if row.is_tie else ''}"
        cells.append(
            [
                str(rank),
                *(value_text(row.params.get(name, "")) for name in names),
                f"{row.duration_us:,.2f}",
                "best" if rank == 1 else gap,
                unit_name(row.bottleneck),
                f"{row.pipe_utilization.get(row.bottleneck, 0):.0%}",
                f"{row.l2_hit_ratio:.0%}",
            ]
        )
    return cells
