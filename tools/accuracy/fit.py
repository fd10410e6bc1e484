"""Fits parameters.json to the measurements, and cross-validates that by source."""

from __future__ import annotations

import functools
import json
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tilecast._measure.fitting import Loss, Point, Vector, descend
from tools.accuracy.measurements import (
    COMPILER_SYNC,
    KERNELS,
    ORDER_ONLY,
    REBUILT,
    ROOT,
    TRUSTED,
    Measurement,
)
from tools.accuracy.parameters import Parameter
from tools.accuracy.predictor import Prediction, Predictor, Values, matters

MOST_INSTRUCTIONS = 250_000
SENSITIVITIES_FILE = ROOT / "build" / "accuracy_sensitivities.json"

_MOST_IN_OPERATOR = 50_000
_MOST_IN_ATTENTION = 400_000  # most of its measured rows are long
_PROBE = 0.15  # in log units; wide, since simulated time moves in steps
_FOLD_STEPS = 2
_LAST_FOLD_STEP = 0.2

_TRUST_WEIGHTS = {TRUSTED: 1, COMPILER_SYNC: 0.25, ORDER_ONLY: 0.1}
_OPERATOR_WEIGHT = 0.5  # their tiling and software are guessed
_MOST_WEIGHT_OF_CALLS = 5
_TUNER_WEIGHT = 0.12  # a tuner's times seem to include the host's
_FULL_GROUP = 12  # rows; larger groups count with the root of their size
_PIPE_WEIGHT = 0.12
_LEAST_PIPE_SHARE = 0.05
_ORDER_WEIGHT = 1.0

Time = tuple[Measurement, str]  # a row's duration (""), or one of its pipes' times


def limit_of(row: Measurement, most_instructions: int) -> int:
    """Operators are many, and are recorded again at each step for their software's constants."""
    if row.kind == "attention":
        return _MOST_IN_ATTENTION
    is_known = row.kind in (KERNELS, REBUILT)
    return most_instructions if is_known else min(most_instructions, _MOST_IN_OPERATOR)


def _weight(row: Measurement, group_size: int) -> float:
    weight = _TRUST_WEIGHTS[row.trust] * math.sqrt(min(1, _FULL_GROUP / group_size))
    if row.kind not in (KERNELS, REBUILT):
        return weight * min(math.sqrt(row.calls), _MOST_WEIGHT_OF_CALLS) * _OPERATOR_WEIGHT
    return weight * (_TUNER_WEIGHT if row.metric == "kernel autotune time" else 1)


def residual_rows(times: Sequence[Time]) -> tuple[Vector, Vector]:
    """The mixing and weights: each time alone, then each of a sweep against the sweep's mean."""
    sizes = Counter((row.group, row.kind) for row, pipe in times if not pipe)
    weights = [
        _weight(row, sizes[row.group, row.kind]) * (_PIPE_WEIGHT if pipe else 1)
        for row, pipe in times
    ]
    sweeps = defaultdict(list)
    for index, (row, pipe) in enumerate(times):
        if row.sweep and not pipe:
            sweeps[row.sweep].append(index)
    blocks = [alone := np.eye(len(times))]
    for members in sweeps.values():
        blocks.append(alone[members] - alone[members].mean(axis=0))
        weights += [_ORDER_WEIGHT * math.sqrt(_TRUST_WEIGHTS[times[at][0].trust]) for at in members]
    return np.vstack(blocks), np.array(weights)


def _label(time: Time) -> str:
    row, pipe = time
    return f"{row.group} {row.name} {row.shape} {row.measured_us} {pipe}"


class Fitter:
    def __init__(
        self,
        predictor: Predictor,
        rows: Sequence[Measurement],
        parameters: Sequence[Parameter],
        start: Values,
        most_instructions: int,
    ) -> None:
        self._predictor, self._parameters = predictor, parameters
        self._began = time.monotonic()
        limit = functools.partial(limit_of, most_instructions=most_instructions)
        self._first = predictor.predict(start, rows, limit)
        self.rows = list(self._first)
        self._times = [(row, "") for row in self.rows] + [
            (row, pipe)
            for row, prediction in self._first.items()
            for pipe, measured_us in row.pipes_us.items()
            if measured_us > _LEAST_PIPE_SHARE * row.measured_us and pipe in prediction.pipes_us
            # Only these kernels restate their software's scalar work.
            if pipe != "aic_scalar" or row.kind == KERNELS
        ]
        self._start = Point(np.log(start), self._logs(self._first))
        self._slopes = np.zeros((len(self._times), len(parameters)))
        self._say(f"{len(self.rows)} of {len(rows)} rows are small enough to fit")

    def _say(self, text: str) -> None:
        print(f"{time.monotonic() - self._began:4.0f} s  {text}", file=sys.stderr, flush=True)

    def _values(self, logs: Vector) -> Values:
        return tuple(
            parameter.rounded(math.exp(log))
            for parameter, log in zip(self._parameters, logs, strict=True)
        )

    def _logs(self, predictions: Mapping[Measurement, Prediction]) -> Vector:
        """Not a number for the rows that were not predicted."""
        logs = np.full(len(self._times), np.nan)
        for index, (row, pipe) in enumerate(self._times):
            if each := predictions.get(row):
                logs[index] = math.log(each.pipes_us.get(pipe, 1e-3) if pipe else each.duration_us)
        return logs

    def _simulate(self, logs: Vector) -> Point:
        values = self._values(logs)
        return Point(np.log(values), self._logs(self._predictor.predict(values, self.rows)))

    def _loss(self, without_source: str = "") -> Loss:
        kept = [at for at, (row, _) in enumerate(self._times) if row.source != without_source]
        mixing, weights = residual_rows([self._times[at] for at in kept])
        measured = np.full(len(self._times), np.nan)
        measured[kept] = [
            row.pipes_us[pipe] if pipe else row.measured_us
            for row, pipe in (self._times[at] for at in kept)
        ]
        return Loss(
            measured=np.log(measured),
            mixing=mixing @ np.eye(len(self._times))[kept],
            weights=weights,
            priors=np.log([each.prior for each in self._parameters]),
            spreads=np.array([each.spread for each in self._parameters]),
            least=np.log([each.bounds[0] for each in self._parameters]),
            most=np.log([each.bounds[1] for each in self._parameters]),
        )

    def _feels(self, row: Measurement, parameter: Parameter) -> bool:
        is_reached = not parameter.is_hardware or (
            row.family == parameter.family and bool(parameter.keys_on(row.chip))
        )
        return is_reached and matters(parameter, self._first[row].uses)

    def _probe(self, point: Point, columns: Sequence[int]) -> None:
        values, jobs = self._values(point.parameters), []
        # Software last, since it replaces the recordings.
        columns = sorted(columns, key=lambda column: not self._parameters[column].is_hardware)
        for column in columns:
            parameter, now = self._parameters[column], values[column]
            change = max(now * _PROBE, parameter.whole)
            probed = parameter.rounded(
                now + change if now + change <= parameter.bounds[1] else now - change
            )
            rows = [row for row in self.rows if probed != now and self._feels(row, parameter)]
            jobs.append(((*values[:column], probed, *values[column + 1 :]), rows))
        answers = self._predictor.predict_all(jobs)
        for column, (tried, _), predictions in zip(columns, jobs, answers, strict=True):
            move = math.log(tried[column] / values[column]) or 1
            self._slopes[:, column] = np.nan_to_num((self._logs(predictions) - point.times) / move)
        self._say(f"probed {len(columns)} parameters")

    def find_sensitivities(self, reuse: bool) -> None:
        """With `reuse`, only parameters that earlier fits did not see on these rows are probed."""
        saved = self._saved() if reuse else {}
        labels, missing = [_label(each) for each in self._times], []
        for column, parameter in enumerate(self._parameters):
            slopes = saved.get(parameter.name, {})
            if sum(label in slopes for label in labels) < 0.95 * len(labels):
                missing.append(column)
            self._slopes[:, column] = [slopes.get(label, 0) for label in labels]
        self._probe(self._start, missing)
        self._save()

    def _saved(self) -> dict[str, dict[str, float]]:
        exists = SENSITIVITIES_FILE.exists()
        return json.loads(SENSITIVITIES_FILE.read_text(encoding="utf-8")) if exists else {}

    def _save(self) -> None:
        saved, labels = self._saved(), [_label(each) for each in self._times]
        for parameter, slopes in zip(self._parameters, self._slopes.T, strict=True):
            column = zip(labels, slopes.round(4).tolist(), strict=True)
            saved.setdefault(parameter.name, {}).update(column)
        SENSITIVITIES_FILE.parent.mkdir(exist_ok=True)
        SENSITIVITIES_FILE.write_text(json.dumps(saved), encoding="utf-8")

    def fit(self, steps: int, rounds: int) -> Values:
        loss, point = self._loss(), self._start
        self._say(f"loss {loss.at(point):.1f}")

        def simulate(logs: Vector) -> Point:
            tried = self._simulate(logs)
            self._say(f"loss {loss.at(tried):.1f}")
            return tried

        for turn in range(rounds):
            if turn:
                self._probe(point, range(len(self._parameters)))
            point, self._slopes = descend(loss, point, self._slopes, simulate, steps)
        self._save()
        return self._values(point.parameters)

    def held_out(self, rows: Sequence[Measurement]) -> dict[Measurement, Prediction]:
        """Each row as predicted by a fit, from the priors, that left out its whole source."""
        priors = self._simulate(self._loss().priors)
        jobs = []
        for source in dict.fromkeys(row.source for row in rows):
            loss = self._loss(without_source=source)
            point, slopes = descend(loss, priors, self._slopes, self._simulate, _FOLD_STEPS)
            # The last step is small, so only the rows that are scored need simulating after it.
            values = self._values(point.parameters + loss.step(point, slopes, _LAST_FOLD_STEP))
            jobs.append((values, [row for row in rows if row.source == source]))
            self._say(f"without {source}: loss {loss.at(priors):.1f} to {loss.at(point):.1f}")
        found = self._predictor.predict_all(jobs)
        return {row: prediction for each in found for row, prediction in each.items()}
