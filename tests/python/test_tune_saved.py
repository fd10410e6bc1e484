"""The file of a quick search."""

import pytest

from tilecast import Tensor, load_sweep, ops, tune


def tuned(path):
    a, b, out = (Tensor("GM", "FP16", [48, 48], "ND") for _ in range(3))
    return tune(ops.matmul, a, b, out, chip="Ascend910B3", save=path, quiet=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.jsonl"


def test_it_opens_with_the_rows_that_tune_gave(path):
    simulated = [row for row in tuned(path).rows if row.limit != "pruned"]
    saved = load_sweep(path)
    assert saved.rows == simulated
    assert saved.best.verdict in str(saved)


def test_a_second_search_simulates_nothing_again(path):
    first, text = tuned(path), path.read_text()
    assert tuned(path).rows == first.rows
    assert path.read_text() == text


def test_an_interrupted_one_prints_and_resumes(path, tmp_path):
    whole = tuned(path)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:4]))
    saved = load_sweep(path)
    assert f"Best: {saved.best.duration_us:.2f} us" in str(saved)
    saved.to_html(tmp_path / "rows.html")
    assert tuned(path).rows == whole.rows
