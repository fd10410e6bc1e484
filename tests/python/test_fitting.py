"""The fitting steps, and the tool that fits the shipped chips with them."""

import dataclasses
import json
import math
from pathlib import Path

import numpy as np
import pytest

from tilecast._base.catalog import load_chip
from tilecast._measure.fitting import Loss, Point, descend

ROOT = Path(__file__).resolve().parents[2]
SIZES = np.geomspace(100, 1e5, 20)


def times_of(logs):
    latency, rate = np.exp(logs)
    return Point(logs, np.log(latency + SIZES / rate))


def fitted(measured, mixing=None, most=(1e4, 1e4)):
    mixing = np.eye(len(SIZES)) if mixing is None else mixing
    priors = np.log([100.0, 100.0])
    loss = Loss(
        measured, mixing, np.ones(len(mixing)), priors, np.ones(2), np.zeros(2), np.log(most)
    )
    start = times_of(priors)
    slopes = np.array([times_of(priors + 0.1 * each).times - start.times for each in np.eye(2)])
    return np.exp(descend(loss, start, slopes.T / 0.1, times_of, 10)[0].parameters)


def test_a_fit_recovers_its_parameters_despite_an_outlier():
    measured = times_of(np.log([250, 60])).times
    measured[3] += math.log(4)
    assert fitted(measured) == pytest.approx([250, 60], rel=0.03)


def test_a_fit_stops_at_a_bound():
    assert fitted(times_of(np.log([250, 60])).times, most=(150, 1e4))[0] == pytest.approx(150)


def test_a_time_that_is_left_out_is_never_read():
    measured, mixing = times_of(np.log([250, 60])).times, np.eye(len(SIZES))[1:]
    expected = fitted(measured, mixing)
    measured[0] = np.nan
    assert list(fitted(measured, mixing)) == list(expected)


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    import tools.accuracy.fit

    if not tools.accuracy.measurements.MEASUREMENTS_DIR.is_dir():
        pytest.skip("the shared measurements are absent")
    monkeypatch.setattr("tilecast._base.catalog.CHIPS_DIR", str(ROOT / "chips"))
    return tools.accuracy


def test_priors_come_from_single_instructions(tool):
    found = tool.parameters.latency_and_rate(SIZES, 180 + SIZES / 64)
    assert found == pytest.approx({"latency": 180, "rate": 64}, rel=1e-3)


def test_a_nearer_file_overrides_a_parameter(tool):
    keys = ("paths.gm_to_ub.latency_cycles", "paths.gm_to_l0a.latency_cycles", "cube.fractal_rows")
    a2 = tool.parameters.Parameter("chips/families/a2.json", keys, 1, 1, (1, 9), True, "")
    own = dataclasses.replace(a2, file="chips/families/950.json", keys=keys[2:])
    figures = tool.parameters.chip_figures
    assert figures(load_chip("910B1"), [own, a2], [2, 3]) == dict.fromkeys(keys, 3)
    assert figures(load_chip("950"), [own, a2], [2, 3]) == {keys[2]: 2}
    assert figures(load_chip("950"), [a2], [3]) == {keys[2]: 3}


def test_a_held_out_source_does_not_move_its_own_predictions(tool, monkeypatch, tmp_path):
    monkeypatch.setattr(tool.fit, "SENSITIVITIES_FILE", tmp_path / "sensitivities.json")
    names = ("a2:launch.base_us", "a2:paths.gm_to_ub.latency_cycles")
    parameters = [each for each in tool.parameters.load_parameters() if each.name in names]
    groups = ("looped_relu", "msopprof_tiny")
    measured = [row for row in tool.measurements.all_measurements() if row.group in groups]

    def held_out(factor):
        rows = [
            dataclasses.replace(row, measured_us=row.measured_us * factor)
            if row.group == "looped_relu"
            else row
            for row in measured
        ]
        priors = tuple(each.rounded(each.prior) for each in parameters)
        with tool.predictor.Predictor(rows, parameters) as predictor:
            fitter = tool.fit.Fitter(predictor, rows, parameters, priors, 10_000)
            fitter.find_sensitivities(reuse=False)
            found = fitter.held_out(rows)
        return [[found[r].duration_us for r in rows if r.group == group] for group in groups]

    (own, other), (own_after, other_after) = held_out(1), held_out(1.15)
    assert own_after == own
    assert other_after > other


def test_every_figure_marked_as_fitted_is_a_parameter(tool):
    table = json.loads(tool.parameters.TABLE.read_text())
    covered = {(row["file"], key) for row in table for key in row["keys"]}
    for path in (ROOT / "chips").rglob("*.json"):
        file = path.relative_to(ROOT).as_posix()
        for key, source in json.loads(path.read_text()).get("sources", {}).items():
            if source.startswith("fitted"):
                assert any(f == file and k.startswith(key) for f, k in covered), (file, key)
