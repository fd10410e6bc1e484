"""A chip is measured group by group, and its error holds only for what was measured."""

import csv
import json
from pathlib import Path

import pytest

from tilecast import Chip, Error, Tensor, load_sweep, scalar, sweep
from tilecast._base.catalog import load_chip, shipped_names
from tilecast._base.timing_claim import ALL_GROUPS
from tilecast._cli import main

TESTS = Path(__file__).parents[1]
UNMEASURED = "Ascend950DT_9581"


def chip_file(timing="measured", **calibration):
    parent = str(TESTS / "toy_chip.json")
    figures = {"format_version": 1, "inherits": parent, "timing": timing}
    Path("chip.json").write_text(json.dumps({**figures, "calibration": calibration}))
    return "chip.json"


def load(size=640, memory="UB"):
    Tensor(memory).load(Tensor("GM", "FP16", [size // 32, 16], "ND"))


def remarks(chip, kernel, **options):
    with Chip(chip, quiet=True, **options) as block:
        kernel()
    return [each.message for each in block.result.findings if each.kind == "assumed-timing"]


def test_the_finding_names_the_assumed_groups_that_the_kernel_rests_on(capsys):
    chip = chip_file(measured_groups=["Launch", "vector", "HBM", "l2"])
    assert remarks(chip, load) == []
    (remark,) = remarks(chip, lambda: load(memory="L1"))
    assert "not measured, for cube work;" in remark
    with Chip(chip):
        load(memory="L1")
    assert capsys.readouterr().out.count("for cube work") == 1


def test_the_launch_matters_only_to_a_short_kernel():
    chip = chip_file(measured_groups=["vector", "cube", "hbm", "l2"])
    assert "for launch;" in remarks(chip, load)[0]
    assert remarks(chip, lambda: (scalar(1_000_000), load())) == []


def test_bandwidth_matters_only_to_a_kernel_that_loads_it():
    def stream():
        for _ in Chip.current().blocks(64, "aiv"):
            for _ in range(8):
                load(65536)

    assert "HBM" in remarks(UNMEASURED, stream)[0]
    assert "HBM" not in remarks(UNMEASURED, load)[0]


def test_an_assumed_chip_always_says_so():
    assert remarks(chip_file("assumed", measured_groups=["launch"]), lambda: scalar(1_000_000))
    assert remarks("950PR", lambda: scalar(1_000_000), model="mskpp")


@pytest.mark.parametrize("groups", ["cube", ["matmul"], [1], True, {"cube": True}])
def test_unknown_groups_are_refused(groups):
    with pytest.raises(Error, match=r"chip.json: calibration.measured_groups must be a list"):
        load_chip(chip_file(measured_groups=groups))


@pytest.mark.parametrize(
    ("timing", "claim", "has_ties"),
    [
        ("measured", {}, True),
        ("assumed", {}, False),
        ("measured", {"measured_groups": ["launch", "vector", "hbm", "l2"]}, True),
        ("measured", {"measured_groups": ["launch", "cube", "hbm", "l2"]}, False),
        ("measured", {"error_groups": ["launch", "cube", "hbm", "l2"]}, False),
    ],
)
def test_ties_use_an_error_only_where_it_was_measured(timing, claim, has_ties):
    chip = chip_file(timing, median_error=0.05, **claim)
    rankings = [
        sweep(load, {"size": [640, 1280]}, chip=chip, workers=1, save="rows.jsonl")
        for _ in ("fresh", "resumed")
    ]
    for ranking in [*rankings, load_sweep("rows.jsonl")]:
        assert bool(ranking.ties) == has_ties
        assert ("is unknown" in repr(ranking)) != has_ties


def test_only_measured_chips_have_an_error():
    claims = {name: load_chip(name).claim for name in shipped_names()}
    measured = {name for name, claim in claims.items() if claim.measured}
    assert measured == {*(f"Ascend910B{number}" for number in "1234"), "Ascend950PR_9589"}
    assert {name for name, claim in claims.items() if claim.median_error} <= measured
    assert {claim.borrowed_from for claim in claims.values()} <= {*measured, None}
    assert str(claims["Ascend910_9382"]) == "assumed, from Ascend910B2"


def test_released_files_speak_of_the_whole_chip():
    calibrated = load_chip(TESTS / "stored" / "chip_calibrated.json").claim
    assert (calibrated.measured, calibrated.median_error) == (ALL_GROUPS, 0.136)
    assert load_chip(TESTS / "stored" / "chip_full.json").claim.measured == ALL_GROUPS


def calibrated(rows, chip=UNMEASURED, slowdown=1.03):
    """Calibrates to the chip's own predictions, a little slower."""
    header = ["OP Type", "Input Shapes", "Input Data Types"]

    def run(command, lines, output):
        with open("in.csv", "w", newline="") as file:
            csv.writer(file).writerows(lines)
        assert main([command, "in.csv", "--chip", chip, "--l2", "cold", "-o", output]) == 0

    run("replay", [header, *rows], "out.csv")
    with open("out.csv", encoding="utf-8-sig") as file:
        times = [float(line[len(header)]) for line in list(csv.reader(file))[1:]]
    measured = [[*row, time * slowdown] for row, time in zip(rows, times, strict=True)]
    run("calibrate", [[*header, "Task Duration(us)"], *measured], "board.json")
    return load_chip("board.json").claim


TINY = [["Relu", 64 * count, "FLOAT"] for count in range(1, 6)]


def test_tiny_rows_measure_only_the_launch():
    assert calibrated(TINY).measured == {"launch"}
    assert "for cube work;" in remarks("board.json", lambda: load(memory="L1"))[0]


def test_large_rows_measure_hbm_but_not_the_cube():
    claim = calibrated([["Relu", count << 22, "FLOAT"] for count in range(1, 6)], "910_9382")
    assert "hbm" in claim.measured
    assert not claim.measured & {"cube", "launch"}


def test_matmuls_measure_the_cube():
    rows = [["MatMulV2", f"128,{1024 * k};{1024 * k},256", "FLOAT16"] for k in range(4, 9)]
    assert "cube" in calibrated(rows).measured


def test_a_measured_chip_stays_so_but_the_new_error_is_of_the_rows_alone():
    claim = calibrated(TINY, "910B2")
    assert claim.measured == ALL_GROUPS
    assert claim.error_groups == {"launch", "vector"}
