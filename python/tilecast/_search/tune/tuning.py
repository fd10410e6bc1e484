"""What `tune` returns."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tilecast._operators.record import Library, Space
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.ranking import Ranking
from tilecast._search.sweep.row import PRUNED, Row
from tilecast._search.tune.call import KernelCall
from tilecast.ops._plan import Plan


class Tuning(Ranking):
    """A ranking whose parameters are a tiling's fields. `default` is the library's own row."""

    def __init__(
        self,
        job: Job,
        rows: Sequence[Row],
        resumed: int,
        top: int,
        space: Space,
        plan: Plan[Any],
        library: Library | None,
    ) -> None:
        """The first row is the default tiling's."""
        rows = [row if row.limit in (None, PRUNED) else _without_lines(row) for row in rows]
        pruned = sorted((row for row in rows if row.limit == PRUNED), key=_bound_us)
        super().__init__(job, [*(row for row in rows if row.limit != PRUNED), *pruned], resumed)
        self.default = next(row for row in self.rows if row.params is rows[0].params)
        self._shown = top
        self._space = space
        self._plan = plan
        self._library = library

    @property
    def tiling(self) -> Any:
        """The fastest tiling, to pass to the kernel."""
        return self._tiling_of(self.best)

    @property
    def speedup(self) -> float | None:
        """The default tiling's time over the best; None if the default is not valid."""
        best_us, default_us = self.best.duration_us, self.default.duration_us
        return default_us / best_us if default_us and best_us else None

    def _tiling_of(self, row: Row) -> Any:
        assert isinstance(self._job.kernel, KernelCall)
        return self._job.kernel.tiling_type(**row.params)

    def _names_shown(self, rows: list[Row]) -> list[str]:
        """A tiling may have too many fields for one line; the winner is spelled out below."""
        return [
            name
            for name, value in rows[0].params.items()
            if self._space.always_shown is None
            or name in self._space.always_shown
            or any(row.params[name] != value for row in rows)
        ]

    def _report_rows(self) -> list[Row]:
        axes = self._space.report_axes
        return [dataclasses.replace(row, params=axes(row.params)) for row in self.rows]

    def _best_text(self) -> str:
        return f"Best: {self.best.duration_us:,.2f} us with {self.tiling}"

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.rows[0].rejected is not None:
            return notes
        notes.insert(2, self._gain_text())
        libraries = [self._library] if self._library else self._space.libraries.values()
        notes += [each.export(self.tiling, self._plan, self._job.open_chip()) for each in libraries]
        return notes

    def _gain_text(self) -> str:
        if self.speedup is None:
            return f"Gain: unknown, since the default tiling is rejected: {self.default.rejected}"
        if self.default is self.best:
            return "Gain: none; the default tiling is the best."
        caveat = ", which is within the model's error" if self.default.is_tie else ""
        return (
            f"Gain: {self.speedup:.3f} times as fast as the default tiling{caveat}.\n"
            f"Default: {self.default.duration_us:,.2f} us with {self._tiling_of(self.default)}"
        )


def _without_lines(row: Row) -> Row:
    """The script lines in a reason are the library's own, and tell its user nothing."""
    return dataclasses.replace(row, rejected=row.reason)


def _bound_us(row: Row) -> float:
    return row.lower_bound_us or math.inf
