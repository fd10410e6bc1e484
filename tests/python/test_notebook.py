"""`chip.result` in a notebook, and the example notebook."""

import pickle
import xml.etree.ElementTree as ET

import nbclient
import nbformat

from dsl_support import REPOSITORY
from tilecast import Chip, Tensor


def tables_of(html):
    return [
        [[cell.text for cell in row] for row in table]
        for table in ET.fromstring(html).iter("table")
    ]


def load(elements=128):
    Tensor("UB").load(Tensor("GM", "FP16", [elements], "ND"))


def test_a_result_shows_its_times_and_pipes(toy_chip):
    with Chip(toy_chip, quiet=True) as chip:
        load()
    html = chip.result._repr_html_()
    times, pipes, buffers, path = tables_of(html)
    assert times[1][0] == f"{chip.result.task_duration_us:.2f}"
    assert pipes[1][:2] == ["PIPE-MTE2", "0.16"]  # 150 cycles of latency, and 256 B at 32 a cycle
    assert buffers[1][:2] == ["UB", "0.2"]
    assert "of test_notebook.py" in path[1][0]
    assert pickle.loads(pickle.dumps(chip.result))._repr_html_() == html


def test_names_stay_text_and_long_tables_are_cut():
    name = '<img src="x"> & $1$'
    with Chip("910B3", quiet=True) as chip:
        for _ in range(25):
            with chip.op(name):
                load()
        load(1 << 20)
    html = chip.result._repr_html_()
    _, findings, operators, *_ = tables_of(html)
    assert findings[1][0] == "overflow"
    assert [row[0] for row in operators[1:]] == [name] * 20
    assert "and 6 more" in html


def test_an_empty_block_has_a_table():
    with Chip("910B3", quiet=True) as chip:
        pass
    (times,) = tables_of(chip.result._repr_html_())
    assert times[1][1] == "0.00"


def test_the_example_notebook_runs():
    notebook = nbformat.read(REPOSITORY / "examples" / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert sum("<table>" in html for html in shown) == 3
    assert "line 13 of its cell" in "".join(shown)
