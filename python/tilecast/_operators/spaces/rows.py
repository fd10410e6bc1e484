"""The tilings to try for kernels that work along an axis.

The space reaches a little past what can fit UB, and the first core's run rejects the rest.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from tilecast import Chip
from tilecast._base.rounding import ceil_div, round_up
from tilecast._operators.spaces.choices import core_counts, ladder
from tilecast.ops import RowTiling
from tilecast.ops._plan import Plan
from tilecast.ops._row_tiling import SIDE_BY_SIDE_STEP, Rows

_COLUMN_STEP_ELEMENTS = 64
_FP32_BYTES = 4


def _side_by_side_space(shape: Rows, default: RowTiling, chip: Chip) -> Iterator[RowTiling]:
    """Tiles of other proportions that take as much room as the default's."""
    elements = default.rows * (default.columns or shape.width) * default.buffers
    most_rows = min(4 * default.rows, shape.outer * round_up(shape.inner, SIDE_BY_SIDE_STEP))
    counts = {default.rows, *ladder(default.rows // 4, most_rows, SIDE_BY_SIDE_STEP)}
    for cores in core_counts(chip.core_count("aiv"), shape.count * shape.width):
        for rows, buffers in itertools.product(sorted(counts, reverse=True), (1, 2)):
            columns = max(elements // (rows * buffers), 1)
            yield RowTiling(rows, None if columns >= shape.width else columns, buffers, cores)


def row_space(plan: Plan[Any], default: RowTiling, chip: Chip) -> Iterator[RowTiling]:
    shape: Rows = plan.problem
    count, width = shape.count, shape.width
    if shape.inner > 1:
        yield from _side_by_side_space(shape, default, chip)
        return
    room = chip.capacity_bytes("UB") // _FP32_BYTES  # the kernels work in FP32
    parts = ceil_div(width, default.columns or width)
    widths = {default.columns or width}
    if width > room // 8:  # shorter rows always fit whole, with any buffers
        widths.update(
            min(round_up(ceil_div(width, each), _COLUMN_STEP_ELEMENTS), width)
            for each in (max(parts - 1, 1), parts, parts + 1, 2 * parts, 4 * parts)
        )
    # Counts that give each core as many rows use the same cores.
    shares = {ceil_div(count, each) for each in core_counts(chip.core_count("aiv"), count * width)}
    for share, columns in itertools.product(sorted(shares), sorted(widths, reverse=True)):
        most = max(min(share, room // columns), 1)
        for rows, buffers in itertools.product(ladder(most // 32, most), (1, 2)):
            yield RowTiling(
                rows, None if columns == width else columns, buffers, ceil_div(count, share)
            )
