"""What the tool prints."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Mapping, Sequence

from tilecast._base.table import table_text
from tools.accuracy.measurements import Measurement
from tools.accuracy.parameters import Parameter
from tools.accuracy.predictor import Prediction
from tools.accuracy.scores import ALL_SWEEPS, Scores, figures, regrets, set_name

FIGURES = ("median", "mean", "p90", "mean regret", "worst regret")
_TARGETS = {
    set_name("A2", "rebuilt, without order only"): "median 10%, p90 25%",
    set_name("950", "known tilings"): "median 15%",
    ALL_SWEEPS: "regret 1%, worst 10%",
}


def percent(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.1%}"


def print_rows(predictions: Mapping[Measurement, Prediction]) -> None:
    """Times are in microseconds, measured first."""
    for group, members in itertools.groupby(predictions, lambda row: row.group):
        durations = {row: predictions[row].duration_us for row in members}
        bias = statistics.median(us / row.measured_us - 1 for row, us in durations.items())
        regret = "".join(f", regret {each:.1%}" for each in regrets(durations).values())
        print(f"{group}: median {figures(durations)['median']:.1%}, bias {bias:+.1%}{regret}")
        for row, us in durations.items():
            pipes = "".join(
                f" {pipe} {format(row.pipes_us[pipe], '.4g') if pipe in row.pipes_us else '-'}"
                f"/{predicted_us:.4g}"
                for pipe, predicted_us in predictions[row].pipes_us.items()
            )
            print(
                f"  {row.measured_us:10.2f} {us:10.2f} {us / row.measured_us - 1:+5.0%}"
                f"  {row.shape} {row.name} |{pipes}"
            )


def print_scores(title: str, scores: Scores) -> None:
    rows = [
        [
            name,
            str(each["rows"]),
            *(percent(each.get(figure)) for figure in FIGURES),
            _TARGETS.get(name, ""),
        ]
        for name, each in scores.items()
    ]
    print("\n" + table_text([[title, "rows", *FIGURES, "target"], *rows], "<>>>>>><"))


def print_values(parameters: Sequence[Parameter], values: Sequence[float]) -> None:
    rows = [
        [
            each.name,
            f"{each.prior:.4g}",
            "" if each.stored() is None else f"{each.stored():g}",
            f"{value:g}",
            "on a bound" if each.is_on_bound(value) else "",
        ]
        for each, value in zip(parameters, values, strict=True)
    ]
    print(table_text([["Parameter", "prior", "was", "fitted", ""], *rows], "<>>><"))
