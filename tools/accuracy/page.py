"""Rewrites the measured parts of docs/accuracy.md, and draws its plot."""

from __future__ import annotations

import re

from tilecast._base.catalog import load_chip
from tilecast.ops._library import CYCLES
from tools.accuracy.fit import SHIPPED_PARAMETERS
from tools.accuracy.measurements import KNOWN_TILINGS, ROOT
from tools.accuracy.scores import Outcome, by_kind, clear_pairs, scores, wrong_pairs

PAGE = ROOT / "docs" / "accuracy.md"
PLOT = ROOT / "docs" / "images" / "accuracy.png"
_LABELS = {
    "matmul": "Matmul operators",
    "elementwise": "Elementwise operators",
    "rowwise": "Softmax and RmsNorm",
    "attention": "Attention",
    KNOWN_TILINGS: "Kernels with known tilings",
}
_WORST_SHOWN = 10


def _errors_text(outcomes: list[Outcome]) -> str:
    figures, kinds = scores(outcomes), by_kind(outcomes)
    calibration = load_chip("910B1").figures["calibration"]
    pairs, wrong = len(clear_pairs(outcomes)), len(wrong_pairs(outcomes))
    return "\n".join(
        [
            "| Measurements | Rows | Median error | p90 |",
            "|---|--:|--:|--:|",
            *(
                f"| {label} | {len(kinds[kind])} | {figures[f'{kind}: median']:.1%} | "
                f"{figures[f'{kind}: p90']:.1%} |"
                for kind, label in _LABELS.items()
            ),
            "",
            "- Order of msKL's 12 matmul tilings: rank correlation "
            f"{1 - figures['1 - rank correlation']:.2f}. "
            f"The predicted best was measured {figures['pick behind the best']:.1%} behind the "
            "real best.",
            f"- Of {pairs} pairs of tilings measured over 10% apart, {pairs - wrong} come out in "
            "the right order.",
            f"- Cross-validated over the {calibration['operators']} rows in the fit: median "
            f"{calibration['median_error']:.1%}, p90 {calibration['p90_error']:.1%}.",
        ]
    )


def _parameters_text() -> str:
    sources = load_chip("910B1").figures["sources"]
    jointly = {key for parameter in SHIPPED_PARAMETERS for key in parameter.keys}
    singly = sum(
        source.startswith("fitted") and "assumed equal" not in source and key not in jointly
        for key, source in sources.items()
    )
    return "\n".join(
        [
            "| Fitted parameters | Count | Where |",
            "|---|--:|---|",
            f"| Hardware, fitted together to whole kernels | {len(SHIPPED_PARAMETERS)} | `chips/` "
            "|",
            f"| Hardware, each fitted to one instruction's or one pipe's time | {singly} | "
            "`chips/` |",
            f"| Scalar costs of Huawei's library kernels | {len(CYCLES)} | `ops/library.json` |",
            "| The state of L2 inside a model | 3 | `_measure/replay/tensors.py` |",
            "| Scalar costs of the published matmuls | 3 | `tools/accuracy/known_kernels.py` |",
        ]
    )


def _worst_text(outcomes: list[Outcome]) -> str:
    worst = sorted(outcomes, key=lambda each: -max(each.error + 1, 1 / (each.error + 1)))[
        :_WORST_SHOWN
    ]
    return "\n".join(
        [
            "| Source | Kernel | Shapes | Measured, µs | Predicted, µs |",
            "|---|---|---|--:|--:|",
            *(
                f"| {each.measurement.group} | {each.measurement.name} | {each.measurement.shape} "
                f"| {each.measured_us:.1f} | {each.predicted_us:.1f} |"
                for each in worst
            ),
        ]
    )


def _draw(outcomes: list[Outcome]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", yscale="log", xlabel="Measured, µs", ylabel="Predicted, µs"
    )
    ends = [1.0, max(each.measured_us for each in outcomes) * 1.5]
    axes.fill_between(
        ends,
        [end / 1.25 for end in ends],
        [end * 1.25 for end in ends],
        color="0.88",
        label="Within a factor of 1.25",
    )
    for kind, label in _LABELS.items():
        group = by_kind(outcomes)[kind]
        axes.scatter(
            [each.measured_us for each in group],
            [each.predicted_us for each in group],
            s=12,
            alpha=0.8,
            label=label,
        )
    axes.legend()
    figure.savefig(PLOT, dpi=100)


def write_page(outcomes: list[Outcome]) -> None:
    text = PAGE.read_text(encoding="utf-8")
    parts = {
        "errors": _errors_text(outcomes),
        "parameters": _parameters_text(),
        "worst": _worst_text(outcomes),
    }
    text = re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{parts[match[1]]}\n<!-- end -->",
        text,
        flags=re.DOTALL,
    )
    PAGE.write_text(text, encoding="utf-8")
    _draw(outcomes)
