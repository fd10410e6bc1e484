"""The profile's rows, with replay's columns added."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tilecast._base.files import as_text
from tilecast._measure.replay.summary import Replayed
from tilecast._profiles.columns import SIMULATED_DURATION
from tilecast._profiles.reader import Table

# Scripts expect the duration first and the note last.
_ADDED_COLUMNS = [SIMULATED_DURATION, "Simulated Bottleneck", "Bytes Alone(us)", "Note"]
_NUMBER = re.compile(r"[+-]?[0-9.,]+([eE][+-]?[0-9]+)?\s*|-")


def output_rows(table: Table, replayed: Sequence[Replayed]) -> list[list[object]]:
    """Columns left by an earlier replay give way to the new ones."""
    start = table.position(_ADDED_COLUMNS[0])
    stale = set()
    if start is not None:  # a Note further left is the user's own
        added = {name.lower() for name in _ADDED_COLUMNS}
        later = enumerate(table.columns[start:], start)
        stale = {start, *(position for position, name in later if name.strip().lower() in added)}
    kept = [position for position in range(len(table.columns)) if position not in stale]
    rows: list[list[object]] = [
        [*(as_text(table.columns[position]) for position in kept), *_ADDED_COLUMNS]
    ]
    for each in replayed:
        prediction = each.prediction
        duration, bytes_alone = (
            "" if time_us is None else f"{time_us:.3f}"
            for time_us in (prediction.duration_us, prediction.bytes_alone_us)
        )
        copied = (
            cell if _NUMBER.fullmatch(cell) else as_text(cell)
            for cell in map(each.row.cells.__getitem__, kept)
        )
        rows.append([*copied, duration, prediction.bottleneck, bytes_alone, as_text(each.note)])
    return rows
