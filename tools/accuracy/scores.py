"""The figures that the accuracy page shows and CI guards."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import SimpleNamespace

from tilecast._measure.replay.scores import median_and_p90, relative_error
from tools.accuracy.measurements import (
    COMPILER_SYNC,
    FAMILIES,
    KERNELS,
    ORDER_ONLY,
    REBUILT,
    STEP,
    TRUSTED,
    Measurement,
    rebuild,
)

Durations = Mapping[Measurement, float]  # predicted, in microseconds
Scores = dict[str, dict[str, float]]  # by set of rows, then by figure

KNOWN = "known tilings"
ALL_SWEEPS = "Both: all rebuilt sweeps"


def _is_known(row: Measurement) -> bool:
    return row.kind in (KERNELS, REBUILT)


def _of_kind(kind: str) -> Callable[[Measurement], bool]:
    return lambda row: row.kind == kind


_SETS: dict[str, Callable[[Measurement], bool]] = {
    KNOWN: lambda row: _is_known(row) and row.trust == TRUSTED,
    "of these, kernels.csv": _of_kind(KERNELS),
    "rebuilt, without order only": lambda row: row.kind == REBUILT and row.trust != ORDER_ONLY,
    COMPILER_SYNC: lambda row: row.trust == COMPILER_SYNC,
    ORDER_ONLY: lambda row: row.trust == ORDER_ONLY,
    "matmul operators": _of_kind("matmul"),
    "elementwise operators": _of_kind("elementwise"),
    "softmax, norms and quantisation": _of_kind("rowwise"),
    "grouped and quantised matmul": _of_kind("grouped and quantised matmul"),
    "layout operators": _of_kind("layout"),
    "attention": _of_kind("attention"),
    "rows of whole steps": _of_kind(STEP),
    "all trusted rows": lambda row: row.trust == TRUSTED and row.kind != STEP,
}


def set_name(family: str, rows: str) -> str:
    return f"{FAMILIES[family]}: {rows}"


def regrets(durations: Durations) -> dict[str, float]:
    """By sweep, how much slower than the best the predicted best was measured."""
    sweeps = defaultdict(list)
    for row, predicted_us in durations.items():
        if row.sweep:
            sweeps[row.sweep].append(SimpleNamespace(predicted=predicted_us, us=row.measured_us))
    return {name: rebuild().regret(rows) - 1 for name, rows in sweeps.items() if len(rows) > 1}


def figures(durations: Durations) -> dict[str, float]:
    errors = [
        abs(relative_error(us, row.measured_us))
        for row, us in durations.items()
        for _ in range(row.calls)
    ]
    median, p90 = median_and_p90(errors)
    found = {"rows": len(errors), "median": median, "mean": statistics.fmean(errors), "p90": p90}
    if lost := list(regrets(durations).values()):
        found |= {"sweeps": len(lost), "mean regret": statistics.fmean(lost)}
        found["worst regret"] = max(lost)
    return {name: round(figure, 4) for name, figure in found.items()}


def scores(durations: Durations) -> Scores:
    sets = {
        set_name(family, name): {
            row: us for row, us in durations.items() if row.family == family and belongs(row)
        }
        for family in FAMILIES
        for name, belongs in _SETS.items()
    }
    sets[ALL_SWEEPS] = {r: us for r, us in durations.items() if r.kind == REBUILT and r.sweep}
    return {name: figures(members) for name, members in sets.items() if members}


def worse(now: Scores, baseline: Scores, slack: float = 0.002) -> list[str]:
    return [
        f"{name}, {figure}: {now.get(name, {}).get(figure)}, and was {before}"
        for name, each in baseline.items()
        for figure, before in each.items()
        if figure not in ("rows", "sweeps")
        and now.get(name, {}).get(figure, float("inf")) > before + slack
    ]
