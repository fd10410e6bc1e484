"""Refits the shipped A2 figures with the code behind `tilecast calibrate`."""

from __future__ import annotations

import dataclasses
import json
import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilecast import LimitError
from tilecast._base.catalog import load_chip
from tilecast._commands.calibrate import MOST_INSTRUCTIONS
from tilecast._measure.calibration import (
    FOLDS,
    HBM_BANDWIDTH,
    L2_BANDWIDTH,
    PARAMETERS,
    Case,
    Parameter,
    fit,
    nested,
)
from tilecast._measure.replay.scores import median_and_p90
from tools.accuracy.measurements import KNOWN_TILINGS, ROOT, Measurement
from tools.accuracy.scores import RANKED_GROUP

FAMILY_FILE = ROOT / "chips" / "families" / "a2.json"
SOURCE = "fitted by tools/accuracy to the measurements listed in docs/accuracy.md"

# 910B3 inherits 910B2's memory system.
SHIPPED_PARAMETERS = (
    dataclasses.replace(HBM_BANDWIDTH, chips=("Ascend910B1",)),
    dataclasses.replace(HBM_BANDWIDTH, chips=("Ascend910B2", "Ascend910B3")),
    dataclasses.replace(HBM_BANDWIDTH, chips=("Ascend910B4",)),
    *(
        # Profiles show this directly, as task duration less core time. Left free, it would soak
        # up the host time in the tuners' figures.
        dataclasses.replace(each, most=0.1) if each.keys == ("launch.per_cube_core_us",) else each
        for each in PARAMETERS
        # One published read measures L2 alone, which is better evidence than any fit.
        if each not in (HBM_BANDWIDTH, L2_BANDWIDTH)
    ),
)


def _weight(measurement: Measurement, counts: Counter[str]) -> float:
    """Small classes are not drowned out, and kernels with no unknown software count double."""
    weight = math.sqrt(max(counts.values()) / counts[measurement.kind])
    if measurement.kind != KNOWN_TILINGS:
        return weight
    if measurement.group == RANKED_GROUP:  # its times seem to include the host's
        return weight * 0.6
    # Few rows show what one core can do when nothing is shared.
    return weight * (8 if measurement.name.endswith(", 1 cores") else 2)


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        else:
            into[key] = value


def update_chip_file(path: Path, figures: dict[str, Any], sources: dict[str, str]) -> None:
    content = json.loads(path.read_text(encoding="utf-8"))
    _merge(content, {**nested(figures), "sources": sources})
    content["sources"] = content.pop("sources")
    text = json.dumps(content, indent=2)
    # Innermost objects and lists go on one line where they fit.
    for pattern in (r"\[[^\[\]{}]*\]", r"\{[^{}]*\}"):
        text = re.sub(pattern, lambda match: _on_one_line(match[0]), text)
    path.write_text(text + "\n", encoding="utf-8")


def _on_one_line(text: str) -> str:
    line = re.sub(r"\n *", "", re.sub(r",\n *", ", ", text))
    return line if len(line) < 76 else text


def _file_of(parameter: Parameter) -> Path:
    return ROOT / "chips" / f"{parameter.chips[0]}.json" if parameter.chips else FAMILY_FILE


def refit(measurements: list[Measurement]) -> None:
    counts = Counter(each.kind for each in measurements)
    cases = []
    for each in measurements:
        with suppress(LimitError):
            cases.append(
                Case(
                    each.chip,
                    each.record(MOST_INSTRUCTIONS),
                    each.measured_us,
                    _weight(each, counts),
                )
            )
    fitted = fit(cases, SHIPPED_PARAMETERS)

    values = {
        each: fitted.figures(load_chip(each.chips[0] if each.chips else "910B1"))
        for each in SHIPPED_PARAMETERS
    }
    for parameter, figures in values.items():
        changed = {key: figures[key] for key in parameter.keys if key in figures}
        update_chip_file(_file_of(parameter), changed, dict.fromkeys(changed, SOURCE))
        print(*parameter.chips, changed)
    median, p90 = median_and_p90(fitted.errors_held_out)
    calibration = {
        "calibration.median_error": round(float(median), 4),
        "calibration.p90_error": round(float(p90), 4),
        "calibration.method": f"{FOLDS}-fold cross-validation of the task duration",
        "calibration.operators": len(cases),
    }
    update_chip_file(FAMILY_FILE, calibration, {})
    print(calibration)
