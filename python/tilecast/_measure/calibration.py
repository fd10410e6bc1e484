"""Fits a chip's physical parameters to the durations that a user measured."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilecast._base.catalog import ChipFile
from tilecast._base.progress import ProgressBar
from tilecast._measure.fitting import Loss, Point, Vector, descend

FOLDS = 5
_ROUNDS = 3
_STEPS = 4  # for each round of probes
PROBE = 0.08  # in log units; wide, since simulated time moves in steps


@dataclass(frozen=True)
class Parameter:
    """Scales the figures under `keys` together, on all chips or only on `chips`."""

    keys: tuple[str, ...]
    least: float
    most: float
    chips: tuple[str, ...] = ()

    def scaled(self, figure: float, log_scale: float) -> float:
        """Within its limits, to three digits."""
        return float(f"{min(max(figure * math.exp(log_scale), self.least), self.most):.3g}")

    def applies_to(self, chip: ChipFile) -> bool:
        return (not self.chips or chip.name in self.chips) and bool(chip.figure(self.keys[0]))


def _on_paths(figure: str, *paths: str) -> tuple[str, ...]:
    return tuple(f"paths.{path}.{figure}" for path in paths)


HBM_BANDWIDTH = Parameter(("memory.hbm_gb_per_s",), 1, 1e5)
L2_BANDWIDTH = Parameter(("memory.l2_bytes_per_cycle",), 1, 1e5)
PARAMETERS = (
    HBM_BANDWIDTH,
    L2_BANDWIDTH,
    Parameter(("memory.miss_latency_ns",), 20, 2000),
    Parameter(("memory.hbm_write_cost",), 1, 3),
    Parameter(("memory.drift_us",), 0.01, 20),
    Parameter(("launch.base_us",), 0.05, 100),
    Parameter(("launch.multi_core_us",), 0.01, 100),
    Parameter(("launch.per_cube_core_us",), 1e-3, 2),
    Parameter(("launch.per_vector_core_us",), 1e-3, 2),
    Parameter(("launch.per_mixed_core_us",), 1e-3, 2),
    Parameter(("launch.cold_cube_start_us",), 0.01, 100),
    Parameter(_on_paths("miss_bytes_per_cycle", "gm_to_l1", "gm_to_l0a", "gm_to_l0b"), 4, 512),
    Parameter(_on_paths("converting.bytes_per_cycle", "gm_to_l1"), 4, 512),
    Parameter(_on_paths("converting.miss_bytes_per_cycle", "gm_to_l1"), 4, 512),
    Parameter(_on_paths("converting.miss_row_cycles", "gm_to_l1"), 0.5, 32),
    Parameter(_on_paths("converting.row_cycles", "gm_to_l1"), 0.5, 32),
)


@dataclass(frozen=True)
class Case:
    chip: ChipFile
    predict_us: Callable[[ChipFile], float]
    measured_us: float
    weight: float = 1.0


@dataclass(frozen=True)
class Fit:
    parameters: Sequence[Parameter]
    log_scales: Vector
    errors_before: Vector  # relative, by case
    errors_after: Vector
    errors_held_out: Vector  # each from a fit without that case's fold

    def figures(self, chip: ChipFile) -> dict[str, float]:
        return _figures(chip, self.parameters, self.log_scales)


def nested(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as the sections of a chip file."""
    root: dict[str, Any] = {}
    for key, value in figures.items():
        *sections, name = key.split(".")
        section = root
        for each in sections:
            section = section.setdefault(each, {})
        section[name] = value
    return root


def _figures(
    chip: ChipFile, parameters: Sequence[Parameter], log_scales: Vector
) -> dict[str, float]:
    return {
        key: parameter.scaled(chip.figure(key), log_scale)
        for parameter, log_scale in zip(parameters, log_scales, strict=True)
        if log_scale != 0 and parameter.applies_to(chip)
        for key in parameter.keys
        if chip.figure(key)
    }


class _Fitter:
    def __init__(
        self,
        cases: Sequence[Case],
        parameters: Sequence[Parameter],
        pool: ThreadPoolExecutor,
        bar: ProgressBar,
    ) -> None:
        self.cases, self.parameters = cases, parameters
        self._pool, self._bar = pool, bar

    def residuals(self, log_scales: Vector, chosen: Sequence[int] | None = None) -> Vector:
        """log(predicted / measured). The core releases the GIL, so threads run it in parallel."""
        cases = self.cases if chosen is None else [self.cases[index] for index in chosen]
        variants = {}
        for chip in {case.chip for case in cases}:
            figures = {
                "cores.freq_mhz": chip.freq_mhz,
                **_figures(chip, self.parameters, log_scales),
            }
            variants[chip] = ChipFile(chip.path, chip.model, json.dumps(nested(figures)))
        ratios = list(
            self._pool.map(
                lambda case: case.predict_us(variants[case.chip]) / case.measured_us, cases
            )
        )
        self._bar.advance()
        return np.log(np.maximum(ratios, 1e-9))

    def jacobian(self, log_scales: Vector, residuals: Vector) -> Vector:
        jacobian = np.zeros((len(self.cases), len(self.parameters)))
        for column, parameter in enumerate(self.parameters):
            rows = [row for row, case in enumerate(self.cases) if parameter.applies_to(case.chip)]
            if not rows:
                continue
            now = self.cases[rows[0]].chip.figure(parameter.keys[0]) * math.exp(log_scales[column])
            probe = PROBE if now * math.exp(PROBE) <= parameter.most else -PROBE
            probed = log_scales.copy()
            probed[column] += probe
            jacobian[rows, column] = (self.residuals(probed, rows) - residuals[rows]) / probe
        return jacobian

    def simulate(self, log_scales: Vector) -> Point:
        return Point(log_scales, self.residuals(log_scales))

    def loss(self, chosen: Sequence[int]) -> Loss:
        """Over the chosen cases, with the chip's own figures as priors."""
        count = len(self.parameters)
        least, most = np.zeros(count), np.zeros(count)
        for column, parameter in enumerate(self.parameters):
            if chip := next((c.chip for c in self.cases if parameter.applies_to(c.chip)), None):
                figure = chip.figure(parameter.keys[0])
                least[column] = math.log(parameter.least / figure)
                most[column] = math.log(parameter.most / figure)
        return Loss(
            measured=np.zeros(len(self.cases)),
            mixing=np.eye(len(self.cases))[list(chosen)],
            weights=np.array([self.cases[index].weight for index in chosen]),
            priors=np.zeros(count),
            spreads=np.ones(count),
            least=least,
            most=most,
        )


def fit(cases: Sequence[Case], parameters: Sequence[Parameter] = PARAMETERS) -> Fit:
    passes = _ROUNDS * (len(parameters) + _STEPS) + FOLDS * _STEPS + 1
    with ThreadPoolExecutor(os.cpu_count()) as pool, ProgressBar("Fitting", passes) as bar:
        fitter = _Fitter(cases, parameters, pool, bar)
        loss = fitter.loss(range(len(cases)))
        start = point = fitter.simulate(loss.priors)
        for _ in range(_ROUNDS):
            before, slopes = loss.at(point), fitter.jacobian(point.parameters, point.times)
            point, slopes = descend(loss, point, slopes, fitter.simulate, _STEPS)
            if loss.at(point) > 0.98 * before:
                break

        # Each fold starts again from the chip's own figures, and shares only the sensitivities.
        held_out = point.times.copy()
        folds = np.random.default_rng(0).permutation(len(cases)) % FOLDS
        for fold in np.unique(folds):
            others = fitter.loss(np.flatnonzero(folds != fold).tolist())
            refitted, _ = descend(others, start, slopes, fitter.simulate, _STEPS)
            held_out[folds == fold] = refitted.times[folds == fold]
    errors = (np.expm1(each) for each in (start.times, point.times, held_out))
    return Fit(parameters, point.parameters, *errors)
