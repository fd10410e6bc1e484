"""msKPP's scripts, against the CSVs that msKPP itself writes for them."""

import runpy
from pathlib import Path

import pytest

from dsl_support import read_rows
from tilecast._cli import main

SCRIPTS = ["00", "01", "02", "03", "04", "06", "08", "10", "11", "12", "14", "15", "16"]

# The cells in which msKPP is wrong, as (row, column).
REDUCTIONS = {("PIPE-V", "Cycle"), ("PIPE-V", "Ops"), ("Total", "Ops"), ("Total", "Duration(us)")}
DEFECTS = {
    "04": {("PIPE-M", "Cycle")},
    "06": REDUCTIONS,
    "08": {("PIPE-MTE2", "Size(B)"), ("PIPE-MTE3", "Size(B)"), ("Total", "Size(B)")},
    "10": {("PIPE-V", "Cycle")},
    "11": REDUCTIONS,
    "15": {("RVECEX0", "Cycle"), ("RVECEX1", "Cycle")},
}


def script_path(shared, number):
    (path,) = (shared / "compat").glob(f"s{number}_*.py")
    return path


def run(script, model):
    assert main(["run", str(script), "--model", model, "--output-dir", "out"]) == 0


@pytest.mark.filterwarnings("ignore::tilecast.TilecastWarning")
@pytest.mark.parametrize("model", ["silicon", "mskpp"])
@pytest.mark.parametrize("number", SCRIPTS)
def test_bytes_and_ops_are_exact_and_mskpp_times_agree(shared, number, model):
    script = script_path(shared, number)
    run(script, model)
    ours = read_rows("out/Pipe_statistic.csv")
    theirs = read_rows(script.with_suffix(".Pipe_statistic.csv"))
    if model == "mskpp":
        assert set(ours) == set(theirs)
    for name, row in theirs.items():
        for column in ("Size(B)", "Ops"):
            if (name, column) in DEFECTS.get(number, ()):
                continue
            if model == "mskpp" or name == "Total":
                assert ours[name][column] == row[column], (name, column)
        column = "Duration(us)" if name == "Total" else "Cycle"
        if model == "mskpp" and (name, column) not in DEFECTS.get(number, ()):
            limits = {"rel": 0.1} if name == "Total" else {"rel": 0.15, "abs": 25}
            assert float(ours[name][column]) == pytest.approx(float(row[column]), **limits), name


@pytest.mark.parametrize("number", ["00", "01", "02", "03", "04", "10", "14", "16"])
def test_instruction_rows_match(shared, number):
    script = script_path(shared, number)
    run(script, "mskpp")

    def counts(path):
        return {name: (row.get("Size(B)"), row.get("Ops")) for name, row in read_rows(path).items()}

    expected = counts(script.with_suffix(".Instruction_statistic.csv"))
    assert counts("out/Instruction_statistic.csv") == expected


def test_the_documentation_example_runs_unchanged(shared, capsys):
    runpy.run_path(str(script_path(shared, "00")), run_name="__main__")
    (folder,) = Path().glob("MSKPP*")
    assert {path.name for path in folder.iterdir()} >= {
        "trace.json",
        "Pipe_statistic.csv",
        "Instruction_statistic.csv",
        "instruction_cycle_consumption.html",
    }
    printed = capsys.readouterr()
    assert "Ascendxxxyy" in printed.out
    assert "Ascend910B1" in printed.out
    assert folder.name in printed.out
    assert printed.err == ""
