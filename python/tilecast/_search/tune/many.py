"""Tuning one kernel for several shapes, and finding one tiling for them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilecast._dsl.chip import record
from tilecast._errors import Error
from tilecast._operators.record import Arguments
from tilecast._search.sweep.job import make_job
from tilecast._search.tune.call import KernelCall, record_of
from tilecast._search.tune.timing import time_us
from tilecast._search.tune.tuner import tune
from tilecast.ops._plan import plan_of

_EFFORT_A_SHAPE = 1_500_000  # in instructions, so that every run gives the same answer
_LEAST_RUNS_A_SHAPE = 6


@dataclass(frozen=True)
class Request:
    """What the searches of all shapes share."""

    chip: str
    chip_options: dict[str, Any]
    library: str | None = None
    top: int = 5
    prune: bool = True


@dataclass(frozen=True)
class Outcome:
    """Of one search. It is small, so that a worker can send it."""

    default: Any
    default_us: float | None  # None: the default tiling is rejected
    times_us: dict[Any, float]  # of each valid tiling that was simulated, the fastest first
    model_error: float | None
    is_timing_assumed: bool

    @property
    def tiling(self) -> Any:
        return next(iter(self.times_us))

    @property
    def best_us(self) -> float:
        return self.times_us[self.tiling]

    @property
    def is_within_error(self) -> bool:
        """Whether there is a gain, and only a board can confirm it."""
        return self.best_us < (self.default_us or 0) <= self.best_us * (1 + (self.model_error or 0))


def tune_one(request: Request, call: tuple[Callable[..., None], Arguments]) -> Outcome:
    kernel, arguments = call
    tuning = tune(
        kernel,
        chip=request.chip,
        top=request.top,
        prune=request.prune,
        library=request.library,
        workers=1,
        save=False,
        quiet=True,
        **request.chip_options,
        **arguments,
    )
    return Outcome(
        tuning._tiling_of(tuning.default),
        tuning.default.duration_us,
        {tuning._tiling_of(row): row.duration_us for row in tuning.rows if row.duration_us},
        tuning.best._model_error,
        "assumed-timing" in tuning.best.warning_kinds,
    )


class _Shape:
    """Times other shapes' tilings on this one."""

    def __init__(
        self, request: Request, kernel: Callable[..., None], arguments: Arguments, outcome: Outcome
    ) -> None:
        self.outcome: Outcome = outcome
        self.times_us: dict[Any, float] = dict(outcome.times_us)
        self.spent = 0
        call = KernelCall(kernel, arguments, type(outcome.default))
        self._job = make_job(call, vars(outcome.default), request.chip, request.chip_options)
        self._chip = self._job.open_chip()
        with record(self._chip):
            self._plan = plan_of(kernel, **arguments)
        space = record_of(kernel).space
        assert space.guide is not None
        self._guide = space.guide(self._plan, outcome.default, self._chip, arguments)
        self._library = space.libraries[request.library] if request.library else None
        self.budget = max(_EFFORT_A_SHAPE, _LEAST_RUNS_A_SHAPE * self._guide.effort(outcome.tiling))

    def guessed_ratio(self, tiling: Any) -> float:
        """Its time over this shape's best, to choose an order by."""
        if tiling in self.times_us:
            return self.times_us[tiling] / self.outcome.best_us
        return self._guide.guess_us(tiling) / self._guide.guess_us(self.outcome.tiling)

    def ratio(self, tiling: Any, to_beat: float) -> float:
        """Infinite if the tiling cannot run here, or surely does not beat that ratio."""
        if tiling not in self.times_us:
            self.times_us[tiling] = self._time_us(tiling, to_beat * self.outcome.best_us)
        return self.times_us[tiling] / self.outcome.best_us

    def as_run(self, tiling: Any) -> Any:
        """The tiling as the library runs it on this shape. None if that would be another one."""
        if self._library is None or tiling in self.outcome.times_us:
            return tiling
        variants = self._library.adapt([tiling], self._plan, self._chip)
        return next((each for each in variants if _fixed_part(each) == _fixed_part(tiling)), None)

    def _time_us(self, tiling: Any, to_beat_us: float) -> float:
        try:
            if (tiling := self.as_run(tiling)) is None:
                return math.inf
            self.spent += _EFFORT_A_SHAPE // 1000
            if self._guide.bound_us(tiling) > to_beat_us:
                return math.inf
        except Error:
            return math.inf
        self.spent += self._guide.effort(tiling)
        return time_us(self._job, vars(tiling)) or math.inf


def _fixed_part(tiling: Any) -> dict[str, Any]:
    """A library deals out the blocks anew for each M, and may cut a tile's rows down to M."""
    return {**vars(tiling), "l1": tiling.l1[1:], "l0": tiling.l0[1:], "cores": None, "share": None}


def common_tiling(
    request: Request,
    kernel: Callable[..., None],
    calls: Sequence[Arguments],
    outcomes: Sequence[Outcome],
) -> tuple[Any, list[Any], list[float]] | None:
    """The matmul tiling whose worst loss is least; and for each shape, how it runs and its time.

    The candidates are those that some shape's search has simulated. None if none runs on all.
    """
    shapes = [_Shape(request, kernel, *each) for each in zip(calls, outcomes, strict=True)]
    candidates = dict.fromkeys(tiling for each in outcomes for tiling in each.times_us)
    guesses = {tiling: [each.guessed_ratio(tiling) for each in shapes] for tiling in candidates}
    budget = sum(each.budget for each in shapes)
    found, least = None, (math.inf, math.inf)  # the worst ratio, and then their sum
    for tiling in sorted(candidates, key=lambda each: (max(guesses[each]), sum(guesses[each]))):
        if found is not None and sum(each.spent for each in shapes) >= budget:
            break
        ratios = []
        # Known times come first, and then the shape that is likeliest to rule it out.
        for shape, _ in sorted(
            zip(shapes, guesses[tiling], strict=True),
            key=lambda each: (tiling not in each[0].times_us, -each[1]),
        ):
            ratios.append(shape.ratio(tiling, least[0]))
            if ratios[-1] > least[0] or math.isinf(ratios[-1]):
                break
        else:
            if (loss := (max(ratios), math.fsum(ratios))) < least:
                found, least = tiling, loss
    if found is None:
        return None
    return found, [each.as_run(found) for each in shapes], [each.times_us[found] for each in shapes]
