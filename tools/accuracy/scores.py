"""The figures that the accuracy page shows and CI guards."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

from scipy.stats import spearmanr

from tilecast._measure.replay.scores import median_and_p90, relative_error
from tools.accuracy.measurements import KNOWN_TILINGS, Measurement

RANKED_GROUP = "mskl_kernel"
_CLEAR_GAP = 1.1


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    predicted_us: float

    @property
    def measured_us(self) -> float:
        return self.measurement.measured_us

    @property
    def error(self) -> float:
        return relative_error(self.predicted_us, self.measured_us)


def by_kind(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    kinds = defaultdict(list)
    for outcome in outcomes:
        kinds[outcome.measurement.kind].append(outcome)
    return kinds


def clear_pairs(outcomes: list[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Different tilings of one problem, the first measured over 10% faster than the second."""
    return [
        (fast, slow)
        for fast, slow in itertools.permutations(by_kind(outcomes)[KNOWN_TILINGS], 2)
        if fast.measurement.group == slow.measurement.group
        and fast.measurement.shape == slow.measurement.shape
        and fast.measurement.name != slow.measurement.name
        and slow.measured_us > _CLEAR_GAP * fast.measured_us
    ]


def wrong_pairs(outcomes: list[Outcome]) -> list[tuple[Outcome, Outcome]]:
    return [
        (fast, slow)
        for fast, slow in clear_pairs(outcomes)
        if fast.predicted_us >= slow.predicted_us
    ]


def scores(outcomes: list[Outcome]) -> dict[str, float]:
    """For each, lower is better."""
    figures = {}
    for kind, group in by_kind(outcomes).items():
        figures[f"{kind}: median"], figures[f"{kind}: p90"] = median_and_p90(
            each.error for each in group
        )
    ranked = [each for each in outcomes if each.measurement.group == RANKED_GROUP]
    measured = [each.measured_us for each in ranked]
    pick = min(ranked, key=lambda each: each.predicted_us)
    figures["1 - rank correlation"] = (
        1 - spearmanr(measured, [each.predicted_us for each in ranked]).statistic
    )
    figures["pick behind the best"] = pick.measured_us / min(measured) - 1
    figures["share of pairs in the wrong order"] = len(wrong_pairs(outcomes)) / len(
        clear_pairs(outcomes)
    )
    return {name: round(float(figure), 4) for name, figure in figures.items()}
