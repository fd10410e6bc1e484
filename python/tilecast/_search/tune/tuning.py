"""What `tune` returns."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tilecast._operators.record import Library, Space
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.ranking import Ranking
from tilecast._search.sweep.row import PRUNED, Row, params_text
from tilecast._search.tune.call import KernelCall
from tilecast._search.tune.designs import are_alike
from tilecast._search.tune.timing import time_us
from tilecast.ops._plan import Plan

_MOST_SHORTLISTED = 5
_LEAST_GAIN_KEPT = 0.25  # of a gain; with less, and with less than the model's error, it is gone
_USUAL_ERROR = 0.05  # where none was measured


class Tuning(Ranking):
    """What `tune` returns: a ranking whose parameters are the fields of a tiling.

    Attributes:
        default: The `Row` of the default tiling.
    """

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
        """The default tiling's time divided by the best time, or None if the default is invalid."""
        best_us, default_us = self.best.duration_us, self.default.duration_us
        return default_us / best_us if default_us and best_us else None

    @functools.cached_property
    def shortlist(self) -> list[Row]:
        """At most five rows to try on a board: the best, and the fastest ties of other designs."""
        rows, is_same_design = [self.best], self._design_test()
        for row in self.ties:
            if len(rows) < _MOST_SHORTLISTED and not any(
                is_same_design(row, each) for each in rows
            ):
                rows.append(row)
        return rows

    def _design_test(self) -> Callable[[Row, Row], bool]:
        if self._space.guide is None:
            return lambda one, other: are_alike(one.params, other.params)
        assert isinstance(self._job.kernel, KernelCall)
        design = self._space.guide(
            self._plan, self.tiling, self._job.open_chip(), self._job.kernel.arguments
        ).design
        return lambda one, other: design(self._tiling_of(one)) == design(self._tiling_of(other))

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
        notes[2:2] = [self._gain_text(), *self._other_l2_notes]
        notes += self._shortlist_notes()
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

    @functools.cached_property
    def _other_l2_notes(self) -> list[str]:
        """It takes two more simulations, so it waits until the text is asked for."""
        job = self._job
        has_l2 = (
            job.hit_ratio is None and job.load_chip().figure("model.shared_memory") is not False
        )
        if self.speedup is None or self.default is self.best or not has_l2:
            return []
        own, other = ("warm", "cold") if job.open_chip()._options["warm_l2"] else ("cold", "warm")
        job = dataclasses.replace(job, chip_options={**job.chip_options, "l2": other})
        best_us, default_us = (time_us(job, row.params) for row in (self.best, self.default))
        if not best_us or not default_us:
            return []
        error = self.best._model_error or _USUAL_ERROR
        is_gone = default_us / best_us - 1 < min(_LEAST_GAIN_KEPT * (self.speedup - 1), error)
        times = f"the winner takes {best_us:,.2f} us and the default {default_us:,.2f} us"
        if is_gone:
            return [f"The gain holds only with L2 {own}: with L2 {other}, {times}."]
        return [f"With L2 {other}, the gain is {default_us / best_us:.3f} times: {times}."]

    def _shortlist_notes(self) -> list[str]:
        if not self.ties:
            return []
        if len(rows := self.shortlist) == 1:
            return ["Worth trying on a board: only the best, since every tie is the same design."]
        names = self._names_shown(rows)
        texts = (params_text({name: row.params[name] for name in names}) for row in rows)
        lines = [
            f"  {row.duration_us:,.2f} us: {text}" for row, text in zip(rows, texts, strict=True)
        ]
        return ["\n".join(["Worth trying on a board, one of each design among the ties:", *lines])]


def _without_lines(row: Row) -> Row:
    """The script lines in a reason are the library's own, and tell its user nothing."""
    return dataclasses.replace(row, rejected=row.reason)


def _bound_us(row: Row) -> float:
    return row.lower_bound_us or math.inf
