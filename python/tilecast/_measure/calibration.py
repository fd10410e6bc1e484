"""Fits a chip's physical parameters to measured durations.

The fit is Gauss-Newton on the logarithms of parameters and durations. A robust loss keeps poor
library kernels from bending the hardware, and a pull towards the starting figures holds those
that the measurements say nothing about.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.optimize import least_squares

from tilecast._base.catalog import ChipFile
from tilecast._base.progress import ProgressBar

Vector = npt.NDArray[np.float64]

FOLDS = 5
_ROUNDS = 6
_PROBE = 0.08  # in log units; wide, since simulated time moves in steps
_LONGEST_STEP = 0.5
_TYPICAL_ERROR = 0.08  # larger errors count less and less
_PULL = 0.08
_LEAST_EFFECT = 0.02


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
    Parameter(("memory.latency_overlap",), 0.01, 1),
    Parameter(("launch.base_us",), 0.05, 100),
    Parameter(("launch.multi_core_us",), 0.01, 100),
    Parameter(("launch.per_cube_core_us",), 1e-3, 2),
    Parameter(("launch.per_vector_core_us",), 1e-3, 2),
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
        self.weights = np.sqrt([case.weight for case in cases])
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
            probe = _PROBE if now * math.exp(_PROBE) <= parameter.most else -_PROBE
            probed = log_scales.copy()
            probed[column] += probe
            jacobian[rows, column] = (self.residuals(probed, rows) - residuals[rows]) / probe
        return jacobian

    def terms(self, log_scales: Vector, residuals: Vector, weights: Vector) -> Vector:
        """Their squares sum to the loss, which grows as log(1 + r * r) for large residuals."""
        scaled = residuals / _TYPICAL_ERROR
        robust = np.sign(scaled) * np.sqrt(np.log1p(scaled**2))
        return np.concatenate([weights * robust, _PULL / _TYPICAL_ERROR * log_scales])

    def loss(self, log_scales: Vector, residuals: Vector) -> float:
        return float(np.sum(self.terms(log_scales, residuals, self.weights) ** 2))

    def step(
        self, log_scales: Vector, residuals: Vector, jacobian: Vector, weights: Vector
    ) -> Vector:
        """The best move if the model were linear. Parameters without effect stay where they are."""
        free = np.max(np.abs(jacobian[weights > 0]), axis=0, initial=0) >= _LEAST_EFFECT

        def spread(move: Vector) -> Vector:
            whole = np.zeros(len(free))
            whole[free] = move
            return whole

        def terms(move: Vector) -> Vector:
            return self.terms(
                log_scales + spread(move), residuals + jacobian @ spread(move), weights
            )

        if not free.any():
            return np.zeros(len(free))
        # An error that most cases share is no outlier, so also start from the plain solution.
        plain = np.linalg.lstsq(
            jacobian[:, free] * weights[:, None], -residuals * weights, rcond=0.05
        )[0]
        starts = (np.zeros(len(plain)), np.clip(plain, -0.99 * _LONGEST_STEP, 0.99 * _LONGEST_STEP))
        solutions = [
            least_squares(terms, start, bounds=(-_LONGEST_STEP, _LONGEST_STEP)) for start in starts
        ]
        return spread(min(solutions, key=lambda solution: solution.cost).x)


def fit(cases: Sequence[Case], parameters: Sequence[Parameter] = PARAMETERS) -> Fit:
    passes = _ROUNDS * (len(parameters) + 1) + FOLDS + 1
    with ThreadPoolExecutor(os.cpu_count()) as pool, ProgressBar("Fitting", passes) as bar:
        fitter = _Fitter(cases, parameters, pool, bar)
        log_scales = np.zeros(len(parameters))
        before = residuals = fitter.residuals(log_scales)
        for _ in range(_ROUNDS):
            jacobian = fitter.jacobian(log_scales, residuals)
            move = fitter.step(log_scales, residuals, jacobian, fitter.weights)
            loss = fitter.loss(log_scales, residuals)
            for share in (1, 0.5, 0.25):
                tried = fitter.residuals(log_scales + share * move)
                if fitter.loss(log_scales + share * move, tried) < loss:
                    log_scales, residuals = log_scales + share * move, tried
                    break
            if fitter.loss(log_scales, residuals) > 0.995 * loss:
                break

        # Each fold is refitted, by one step from the whole fit, and then simulated.
        held_out = residuals.copy()
        folds = np.random.default_rng(0).permutation(len(cases)) % FOLDS
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold).tolist()
            move = fitter.step(log_scales, residuals, jacobian, fitter.weights * (folds != fold))
            held_out[rows] = fitter.residuals(log_scales + move, rows)
    return Fit(parameters, log_scales, np.expm1(before), np.expm1(residuals), np.expm1(held_out))
