"""Rewrites the measured parts of docs/accuracy.md and the READMEs, and draws the plot."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tools.accuracy.listing import FIGURES, percent
from tools.accuracy.measurements import FAMILIES, KERNELS, REBUILT, ROOT, TRUSTED
from tools.accuracy.parameters import Parameter, update_json
from tools.accuracy.scores import KNOWN, Durations, Scores, scores, set_name

PAGES = (ROOT / "docs" / "accuracy.md", ROOT / "README.md", ROOT / "README.zh-CN.md")
PLOT = ROOT / "docs" / "images" / "accuracy.png"
HELD_OUT = Path(__file__).with_name("held_out.json")
# A chip with a `calibration` of its own does not inherit its family's.
_MEASURED_FILES = {"A2": ["families/a2.json"], "950": ["Ascend950PR_9589.json"]}
_WORST_SHOWN = 10
_CHINESE = {
    "Measurements": "实测数据",
    "Rows": "行数",
    "Median": "中位数",
    "Mean regret": "平均选优损失",
    "Worst regret": "最大选优损失",
    "Mean": "平均值",
    "A2 and A3": "A2 和 A3",
    ": known tilings, held out": "：Tiling 已知，留出",  # noqa: RUF001
    ": known tilings, in sample": "：Tiling 已知，参与拟合",  # noqa: RUF001
}
_NOT_VALIDATED = "Not cross-validated yet."


def write_scores(path: Path, figures: Scores) -> None:
    lines = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in figures.items()
    )
    path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def store_held_out(held_out: Scores) -> None:
    write_scores(HELD_OUT, held_out)
    for family in FAMILIES:
        figures = held_out[set_name(family, "all trusted rows")]
        calibration = {
            "median_error": figures["median"],
            "p90_error": figures["p90"],
            "method": "cross-validation of the task duration, leaving out whole sources",
            "operators": figures["rows"],
        }
        for file in _MEASURED_FILES[family]:
            update_json(ROOT / "chips" / file, {"calibration": calibration})


def _table(head: Sequence[str], text_columns: int, rows: Iterable[Sequence[object]]) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(head) - text_columns)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (head, rule, *rows))


def _scores_text(figures: Scores) -> str:
    return _table(
        ["Measurements", "Rows", "Median", "Mean", "p90", "Mean regret", "Worst regret"],
        1,
        (
            [name, each["rows"], *(percent(each.get(figure)) for figure in FIGURES)]
            for name, each in figures.items()
        ),
    )


def _summary_text(fitted: Scores, held_out: Scores) -> str:
    return _scores_text(
        {
            f"{name}, {label}": figures[name]
            for name in (set_name(family, KNOWN) for family in FAMILIES)
            for label, figures in (("held out", held_out), ("in sample", fitted))
            if name in figures
        }
    )


def _sources_text(durations: Durations) -> str:
    counts = Counter((row.source, row.family) for row in durations)
    sources = sorted({source for source, _ in counts}, key=str.lower)
    rows = ([source, *(counts[source, family] or "" for family in FAMILIES)] for source in sources)
    return _table(["Source", *(f"Rows on {name}" for name in FAMILIES.values())], 1, rows)


def _parameters_text(parameters: Sequence[Parameter]) -> str:
    counts = Counter(f"`{each.file}`" for each in parameters)
    bound = [
        f"`{each.name}` ({value:g})"
        for each in parameters
        if (value := each.stored()) is not None and each.is_on_bound(value)
    ]
    table = _table(["File", "Fitted parameters"], 1, counts.items())
    return f"{table}\n\nOn a bound: {', '.join(bound) or 'none'}."


def _worst_text(durations: Durations) -> str:
    worst = sorted(durations, key=lambda row: -abs(math.log(durations[row] / row.measured_us)))
    return _table(
        ["Group", "Kernel", "Shapes", "Measured, µs", "Predicted, µs"],
        3,
        (
            [row.group, row.name, row.shape, f"{row.measured_us:.1f}", f"{durations[row]:.1f}"]
            for row in worst[:_WORST_SHOWN]
        ),
    )


def _draw(durations: Durations) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", yscale="log", xlabel="Measured, µs", ylabel="Predicted, µs"
    )
    ends = [1.0, max(row.measured_us for row in durations) * 1.5]
    axes.fill_between(
        ends,
        [end / 1.25 for end in ends],
        [end * 1.25 for end in ends],
        color="0.88",
        label="Within a factor of 1.25",
    )
    series = defaultdict(list)
    for row in durations:
        kind = KNOWN if row.kind in (KERNELS, REBUILT) else "library operators"
        series[set_name(row.family, kind)].append(row)
    for label, rows in series.items():
        measured, predicted = [row.measured_us for row in rows], [durations[row] for row in rows]
        axes.scatter(measured, predicted, s=12, alpha=0.8, label=label)
    axes.legend()
    figure.savefig(PLOT, dpi=100)


def write_page(durations: Durations, parameters: Sequence[Parameter]) -> None:
    fitted = scores(durations)
    held_out = json.loads(HELD_OUT.read_text(encoding="utf-8")) if HELD_OUT.exists() else {}
    trusted = {row: us for row, us in durations.items() if row.trust == TRUSTED}
    summary = _summary_text(fitted, held_out)
    parts = {
        "accuracy": summary,
        "accuracy_zh": re.sub("|".join(_CHINESE), lambda words: _CHINESE[words[0]], summary),
        "held_out": _scores_text(held_out) if held_out else _NOT_VALIDATED,
        "in_sample": _scores_text(fitted),
        "sources": _sources_text(durations),
        "parameters": _parameters_text(parameters),
        "worst": _worst_text(trusted),
    }
    for page in PAGES:
        text = re.sub(
            rf"<!-- ({'|'.join(parts)}) -->\n.*?<!-- end -->",
            lambda match: f"<!-- {match[1]} -->\n{parts[match[1]]}\n<!-- end -->",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, encoding="utf-8")
    _draw(trusted)
