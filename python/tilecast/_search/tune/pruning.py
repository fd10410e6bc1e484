"""Simulates candidates in order of their lower bound, until no other can be among the best."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence

from tilecast._errors import CapacityError, Error
from tilecast._search.sweep.job import Job, rejection
from tilecast._search.sweep.row import PRUNED, Params, Row
from tilecast._search.sweep.search import Search
from tilecast._search.tune.first_core import first_core_bound_us


class PrunedSearch(Search):
    """The first point is always simulated. `keep` is how many of the fastest must be right."""

    def __init__(self, job: Job, points: Sequence[Params], keep: int) -> None:
        super().__init__(job, points)
        self._keep = keep
        self._bounds_us: dict[int, float] = {}
        self._times_us: list[float] = []
        # Negated, so that the lowest bound is last.
        self._waiting = sorted((0.0, -index) for index in range(1, len(points)))
        self._started = 0

    @property
    def cutoff_us(self) -> float:
        return self._times_us[self._keep - 1] if len(self._times_us) >= self._keep else math.inf

    def add(self, index: int, row: Row) -> None:
        super().add(index, row)
        if row.duration_us is not None:
            bisect.insort(self._times_us, row.duration_us)

    def expected(self) -> int:
        beyond = bisect.bisect_left(self._waiting, (-self.cutoff_us, -math.inf))
        return max(self._started, 1) + len(self._waiting) - beyond

    def indices(self) -> Iterator[int]:
        self._started = 1
        yield 0
        while self._waiting and -self._waiting[-1][0] <= self.cutoff_us:
            index = -self._waiting.pop()[1]
            if index in self._bounds_us:
                self._started += 1
                yield index
            else:
                self._find_bound(index)

    def _find_bound(self, index: int) -> None:
        try:
            bound_us = first_core_bound_us(self.job, self.points[index])
        except CapacityError as error:
            self._started += 1
            self.add(index, rejection(self.points[index], error))
            return
        except Error:  # the whole run will say what is wrong
            bound_us = 0
        self._bounds_us[index] = bound_us
        bisect.insort(self._waiting, (-self._bounds_us[index], -index))

    def final_rows(self) -> list[Row]:
        """Drops what workers did ahead of need, so that their number changes nothing."""
        cutoff_us = self.cutoff_us
        threshold = f"a place in the top {self._keep} takes {cutoff_us:,.2f}"
        rows = [self.rows[0]]
        for index in range(1, len(self.points)):
            bound_us = self._bounds_us.get(index, 0)
            if bound_us <= cutoff_us:
                rows.append(self.rows[index])
                continue
            reason = f"it needs at least {bound_us:,.2f} us, and {threshold}"
            rows.append(Row(self.points[index], None, reason, PRUNED, lower_bound_us=bound_us))
        return rows
