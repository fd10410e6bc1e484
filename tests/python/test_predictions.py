"""Stored predictions for the examples and operators, so that a change in timing is noticed."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

snapshot = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "tools/snapshot.py")))


def test_predictions_are_the_stored_ones():
    stored = json.loads(snapshot.PREDICTIONS.read_text())
    now = snapshot.predictions()
    changed = [
        f"{name}: {stored.get(name)} -> {now.get(name)}"
        for name in stored | now
        if name not in stored or now.get(name) != pytest.approx(stored[name], rel=1e-6)
    ]
    assert not changed, "\n".join([*changed, "If meant, run `python tools/snapshot.py renew`."])


def test_comparing_snapshots_names_changed_and_missing_files(capsys):
    for folder, files in {"old": "same changed gone", "new": "same changed"}.items():
        Path(folder).mkdir()
        for name in files.split():
            Path(folder, name).write_text(f"head\n{folder if name == 'changed' else ''}\n")
    assert snapshot.compare(Path("old"), Path("old")) == 0
    assert snapshot.compare(Path("old"), Path("new")) == 2
    assert "changed:\n  -old\n  +new\ngone: only in old\n" in capsys.readouterr().out
