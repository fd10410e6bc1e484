"""How far predictions are from measurements."""

from __future__ import annotations

import statistics
from collections.abc import Iterable


def relative_error(predicted: float, measured: float) -> float:
    return predicted / measured - 1


def median_and_p90(errors: Iterable[float]) -> tuple[float, float]:
    """Of the errors' sizes."""
    sizes = [abs(error) for error in errors]
    if len(sizes) == 1:
        return sizes[0], sizes[0]
    return statistics.median(sizes), statistics.quantiles(sizes, n=10, method="inclusive")[-1]
