"""Files that release 0.1 wrote or read must open whole. Never renew those in tests/stored."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from tilecast import Chip, Tensor, load_sweep, sweep
from tilecast._base.catalog import load_chip

STORED = Path(__file__).parents[1] / "stored"
SWEEP = STORED / "sweep.jsonl"


def load(size, name=None):
    Tensor("UB").load(Tensor("GM", "INT8", [size], "ND"))


def test_a_sweep_of_the_first_release_opens_whole():
    saved = load_sweep(SWEEP)
    assert [row.params for row in saved.rows] == [
        {"size": size, "name": "a, b=c"} for size in (128, 256, 70_000)
    ]
    assert list(saved.best.params) == ["size", "name"]
    lines = [json.loads(line)["row"] for line in SWEEP.read_text().splitlines()[1:]]
    for row, figures in zip(saved.rows, [lines[1], lines[0], lines[2]], strict=True):
        assert {name: getattr(row, name) for name in figures} == figures
    assert "3 candidates: 2 simulated, 1 rejected" in repr(saved)


def test_the_first_releases_tuples_come_back_as_tuples():
    assert [row.params for row in load_sweep(STORED / "sweep_of_tuples.jsonl").rows] == [
        {"shape": shape, "order": order} for shape in [(64,), (128, 2)] for order in ("zn", None)
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\r\n\r\n", '\r\n{"params": "size=5', '\r\n{"par'])
def test_old_rows_outlive_editors_crashes_and_a_new_sweep(encoding, end, toy_chip, recwarn):
    before = (SWEEP.read_text().strip().replace("\n", "\r\n") + end).encode(encoding)
    Path("rows").write_bytes(before)
    old_rows = load_sweep(SWEEP).rows
    assert load_sweep("rows").rows == old_rows
    assert not recwarn.list
    new = sweep(load, {"size": [512]}, chip=toy_chip, workers=1, save="rows")
    assert Path("rows").read_bytes().startswith(before)
    with pytest.warns(tilecast.TilecastWarning) as caught:
        both = load_sweep("rows")
    assert "holds 2 sweeps" in str(caught[-1].message)
    assert [both.rows, *(other.rows for other in both.others)] == [new.rows, old_rows]


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.tuples(inner, inner),
        max_leaves=4,
    )
)
def test_what_is_saved_is_what_is_loaded(toy_chip, value):
    Path("rows").unlink(missing_ok=True)
    space = {"size": [256, 70_000, 128], "name": [value]}
    ranking = sweep(load, space, chip=toy_chip, workers=1, save="rows")
    saved = load_sweep("rows")
    assert saved.rows == ranking.rows
    assert [row.reason for row in saved.rows] == [row.reason for row in ranking.rows]
    assert repr(saved) == repr(ranking)


def test_a_space_that_gained_a_parameter_makes_one_table(toy_chip):
    for space in ({"size": [128]}, {"size": [256], "name": [load]}):
        sweep(load, space, chip=toy_chip, workers=1, save="rows")
    saved = load_sweep("rows")
    saved.to_csv("rows.csv")
    saved.to_html("rows.html")
    lines = Path("rows.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in lines] == [
        ["size", "name"],
        ["128", ""],
        ["256", "load"],
    ]


def test_a_sweep_that_saved_no_row_has_no_best():
    Path("rows").write_text(SWEEP.read_text().splitlines()[0])
    saved = load_sweep("rows")
    assert saved.rows == []
    with pytest.raises(tilecast.Error, match="no candidate"):
        _ = saved.best


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a saved sweep"),
        (lambda text: "size,duration_us\n128,1\n", "not a saved sweep"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text + "hello\n", "rows:5: "),
        (lambda text: text.replace('"duration_us": ', '"duration_us": -', 1), "rows:2: "),
        (lambda text: text.replace('"warnings"', '"other"', 1), "rows:2: "),
    ],
)
def test_anything_else_gets_one_error(damage, message):
    Path("rows").write_text(damage(SWEEP.read_text()))
    with pytest.raises(tilecast.Error, match=message):
        load_sweep("rows")


@pytest.mark.parametrize(
    ("path", "message"), [("gone", "no such"), (".", "not a file"), (3, "path")]
)
def test_a_wrong_path_gets_one_error(path, message):
    with pytest.raises(tilecast.Error, match=message):
        load_sweep(path)


def leaves(figures, prefix=()):
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from leaves(value, (*prefix, key))
        else:
            yield (*prefix, key), value


@pytest.mark.parametrize("name", ["chip_full.json", "chip_calibrated.json"])
def test_a_chip_file_of_the_first_release_keeps_every_figure(name):
    path = shutil.copy(STORED / name, name)
    stored = dict(leaves(json.loads(Path(path).read_text())))
    stored.pop(("inherits",), None)
    loaded = dict(leaves(load_chip(path).figures))
    assert {key: loaded.get(key) for key in stored} == stored
    with Chip(path, quiet=True) as chip:
        load(128)
    assert chip.result.pipes["PIPE-MTE2"].size_bytes == 128
