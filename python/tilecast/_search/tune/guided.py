"""A quick search: it simulates the most promising designs, and then varies the best ones."""

from __future__ import annotations

import heapq
import math
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from tilecast._operators.record import Guide
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import PRUNED, Row
from tilecast._search.sweep.search import Search

# Effort is counted in instructions, not in seconds, so that every run gives the same rows.
_EFFORT = 3_000_000
_LEAST_RUNS = 12  # of the default tiling's size
_SHARE_FOR_DESIGNS = 0.4
_USUAL_TOP = 5  # the effort grows with more places
_RIVAL_DESIGNS = 6  # that take over the details of a good tiling
_TRUST_IN_GUESS = 0.5  # an exponent
_WORTH_A_BOUND = 20_000  # with less effort, simulating is as quick


class GuidedSearch(Search):
    """Each choice follows from the rows before it, so it runs in one process.

    The first tiling is always simulated.
    """

    def __init__(self, job: Job, tilings: Sequence[Any], guide: Guide, top: int) -> None:
        super().__init__(job, [vars(each) for each in tilings])
        self._tilings, self._guide, self._top = tilings, guide, top
        self._guesses_us = [guide.guess_us(each) for each in tilings]
        self._designs: dict[Hashable, list[int]] = defaultdict(list)  # the best guess first
        for index in sorted(range(len(tilings)), key=self._guesses_us.__getitem__):
            self._designs[guide.design(tilings[index])].append(index)
        self._details: dict[Hashable, list[tuple[int, tuple[Hashable, ...]]]] = {}
        self._whole_effort = max(_EFFORT, _LEAST_RUNS * guide.effort(tilings[0]))
        self._whole_effort *= max(top // _USUAL_TOP, 1)
        self._spent = 0
        self._times_us: list[tuple[float, int]] = []
        self._bounds_us: dict[int, float] = {}
        self._seen: set[int] = set()

    def add(self, index: int, row: Row) -> None:
        super().add(index, row)
        if row.duration_us is not None:
            self._times_us = sorted([*self._times_us, (row.duration_us, index)])

    def expected(self) -> int:
        done_share = self._spent / self._whole_effort
        return min(round(len(self.rows) / done_share) if done_share else 1, len(self.points)) or 1

    def indices(self) -> Iterator[int]:
        yield from self._try(0, self._whole_effort)
        for first, *_ in self._designs.values():
            yield from self._try(first, _SHARE_FOR_DESIGNS * self._whole_effort)
        yield from self._vary_the_best()
        for index in sorted(range(len(self.points)), key=self._guesses_us.__getitem__):
            if self._spent >= self._whole_effort:
                return
            yield from self._try(index, self._whole_effort)

    def _try(self, index: int, most_effort: float) -> Iterator[int]:
        if index in self._seen or self._spent >= most_effort:
            return
        tiling = self._tilings[index]
        effort = self._guide.effort(tiling)
        if index > 0 and self._spent + effort > self._whole_effort + effort / 2:
            return
        self._seen.add(index)
        if effort > _WORTH_A_BOUND and len(self._times_us) >= self._top:
            self._spent += _WORTH_A_BOUND // 10
            bound_us = self._guide.bound_us(tiling)
            if bound_us > self._times_us[self._top - 1][0]:
                self._bounds_us[index] = bound_us
                return
        self._spent += effort
        yield index

    def _vary_the_best(self) -> Iterator[int]:
        """Takes the neighbour that promises most, going by its parent's time and the guesses."""
        varied: set[int] = set()
        waiting: list[tuple[float, int]] = []
        while self._spent < self._whole_effort:
            time_us, parent = next(
                (each for each in self._times_us if each[1] not in varied), (math.inf, None)
            )
            if parent is not None and (not waiting or time_us < waiting[0][0]):
                varied.add(parent)
                for index in self._neighbours(parent):
                    ratio = self._guesses_us[index] / self._guesses_us[parent]
                    heapq.heappush(waiting, (time_us * ratio**_TRUST_IN_GUESS, index))
            elif waiting:
                yield from self._try(heapq.heappop(waiting)[1], self._whole_effort)
            else:
                return

    def _members(self, design: Hashable) -> list[tuple[int, tuple[Hashable, ...]]]:
        if design not in self._details:
            self._details[design] = [
                (index, self._guide.details(self._tilings[index]))
                for index in self._designs[design]
            ]
        return self._details[design]

    def _neighbours(self, parent: int) -> list[int]:
        """For each other value of a detail, and each rival design, the most similar tiling."""
        tiling = self._tilings[parent]
        own_design, own = self._guide.design(tiling), self._guide.details(tiling)
        ranked = (self._guide.design(self._tilings[index]) for _, index in self._times_us)
        nearest: dict[Hashable, int] = {}
        for design in dict.fromkeys([own_design, *[*dict.fromkeys(ranked)][:_RIVAL_DESIGNS]]):
            self._spent += 3 * len(self._designs[design])
            members = [
                (sum(map(operator.ne, details, own)), index, details)
                for index, details in self._members(design)
            ]
            members.sort(key=operator.itemgetter(0))  # stable, so the better guess comes first
            if design != own_design:
                nearest["design", design] = members[0][1]
                continue
            for place, values in enumerate(zip(*(each[2] for each in members), strict=True)):
                for value in dict.fromkeys(values):
                    if value != own[place]:
                        nearest[place, value] = members[values.index(value)][1]
        return [index for index in nearest.values() if index not in self._seen]

    def final_rows(self) -> list[Row]:
        return [self.rows.get(index) or self._pruned(index) for index in range(len(self.points))]

    def _pruned(self, index: int) -> Row:
        if (bound_us := self._bounds_us.get(index)) is None:
            return Row(self.points[index], None, "the quick search did not try it", PRUNED)
        reason = f"it needs at least {bound_us:,.2f} us, which is not in the top {self._top}"
        return Row(self.points[index], None, reason, PRUNED, lower_bound_us=bound_us)
