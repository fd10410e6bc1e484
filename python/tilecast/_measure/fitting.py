"""Gauss-Newton on the logarithms of parameters and times, for calibration and the shipped chips.

A robust loss keeps poor library kernels from bending the hardware, and a pull towards the priors
holds the parameters that the measurements say nothing about.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from scipy.optimize import lsq_linear

Vector = npt.NDArray[np.float64]

_TYPICAL_ERROR = 0.08  # larger errors count less and less
_LONGEST_STEP = 0.7
_LEAST_EFFECT = 0.02
_LEAST_GAIN = 0.003
_REWEIGHTINGS = 12


@dataclass(frozen=True)
class Point:
    parameters: Vector
    times: Vector  # simulated with these parameters


@dataclass(frozen=True)
class Loss:
    """A residual is a row of `mixing` times the errors. A time that no row uses is never read."""

    measured: Vector
    mixing: Vector
    weights: Vector  # by residual
    priors: Vector
    spreads: Vector
    least: Vector
    most: Vector

    def residuals(self, times: Vector) -> Vector:
        return self.mixing @ np.where(self.mixing.any(axis=0), times - self.measured, 0)

    def at(self, point: Point) -> float:
        return self._total(point.parameters, self.residuals(point.times))

    def _total(self, parameters: Vector, residuals: Vector) -> float:
        pull = np.sum(((parameters - self.priors) / self.spreads) ** 2)
        return float(self.weights @ np.log1p((residuals / _TYPICAL_ERROR) ** 2) + pull)

    def step(self, point: Point, sensitivities: Vector, longest: float) -> Vector:
        """The best move if the model were linear. Parameters without effect stay where they are."""
        slopes, residuals = self.mixing @ sensitivities, self.residuals(point.times)
        free = np.max(np.abs(slopes), axis=0, initial=0) >= _LEAST_EFFECT
        low = np.clip(self.least - point.parameters, -longest, 0)
        high = np.clip(self.most - point.parameters, 0, longest)
        free &= low < high
        if not free.any():
            return np.zeros(len(free))
        used, pull = slopes[:, free], self.spreads[free] ** -2.0
        to_priors = (self.priors - point.parameters)[free]

        def reweighted(expected: Vector) -> Vector:
            move = np.zeros(len(free))
            for _ in range(_REWEIGHTINGS):
                weighted = used.T * (self.weights / (_TYPICAL_ERROR**2 + expected**2))
                root = np.linalg.cholesky(weighted @ used + np.diag(pull))
                target = np.linalg.solve(root, pull * to_priors - weighted @ residuals)
                move[free] = lsq_linear(root.T, target, (low[free], high[free]), "bvls").x
                expected = residuals + slopes @ move
            return move

        # An error that most times share is no outlier, so also start from equal weights.
        return min(
            (reweighted(start) for start in (residuals, np.zeros(len(residuals)))),
            key=lambda move: self._total(point.parameters + move, residuals + slopes @ move),
        )


def descend(
    loss: Loss,
    point: Point,
    sensitivities: Vector,
    simulate: Callable[[Vector], Point],
    steps: int,
    longest: float = _LONGEST_STEP,
) -> tuple[Point, Vector]:
    """Each step costs one simulation, which also corrects the sensitivities.

    `simulate` may round the parameters. The correction is Broyden's, within each row's non-zeros.
    """
    for _ in range(steps):
        move = loss.step(point, sensitivities, longest)
        if np.max(np.abs(move), initial=0) < 1e-3:
            break
        tried = simulate(point.parameters + move)
        move = tried.parameters - point.parameters
        surprise = tried.times - point.times - sensitivities @ move
        shares = np.abs(sensitivities) * move
        # The floor keeps the steps in simulated time from passing for slopes.
        sensitivities = sensitivities + shares * (surprise / (shares @ move + 2e-3))[:, None]
        gain = 1 - loss.at(tried) / max(loss.at(point), 1e-12)
        if gain <= 0:
            longest = float(np.max(np.abs(move))) / 2
            continue
        point = tried
        if gain < _LEAST_GAIN:
            break
    return point, sensitivities
