"""What `tilecast replay` says about a profile, on the terminal and in its report."""

import csv
import json
import os
import re
from pathlib import Path

import pytest

from tilecast._cli import main
from tilecast._commands import replay as command
from tilecast._measure.replay import predict

HEADER = ["OP Type", "Input Shapes", "Input Data Types", "Task Duration(us)", "Task Type"]
OUTPUTS = ["Output Shapes", "Output Data Types"]
CYCLES = [*HEADER, "Block Dim", "aiv_time(us)", "aiv_total_cycles"]
SIMULATED = "Simulated Duration(us)"
BYTES_ALONE = "Bytes Alone(us)"


def write(rows, header=HEADER):
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture
def replay(capsys):
    def run(rows, *options, header=HEADER, chip="910B2"):
        write(rows, header)
        assert main(["replay", "in.csv", "--chip", chip, "-o", "out.csv", *options]) == 0
        with open("out.csv", newline="") as file:
            return list(csv.DictReader(file)), capsys.readouterr().out

    return run


def advice(printed):
    return printed.partition("Furthest behind")[2].partition("\n\n")[0]


def vector_task(blocks, mhz, rounds=1, time_us=100):
    cycles = round(time_us / rounds * mhz * blocks)
    return ["Relu", 65536, "FLOAT", time_us, "AI_VECTOR_CORE", blocks, time_us, cycles]


def test_the_share_of_time_leads_and_the_rest_is_ranked_by_time(replay):
    rows = [[f"Small{number}", 8, "FLOAT", 1] for number in range(12)] * 2
    rows += [["Large", 8, "FLOAT", 126], ["Relu", 8, "FLOAT", 50]]
    _, printed = replay([*rows, ["hcom_allReduce_", "", "", 999, "COMMUNICATION"]])
    assert printed.startswith("Simulated 25.0% of the measured compute time (50.0 of 200.0 us)")
    assert "not counted as compute time: 1 row, 999.0 us" in printed
    lines = printed.partition("Not simulated: 75.0% of the time\n")[2].splitlines()
    assert lines[2].split()[:4] == ["Large", "1", "63.0%", "126.0"]
    assert lines[-1] == "(3 more)"


def test_a_list_with_no_times_is_counted_in_rows(replay):
    _, printed = replay([["Relu", 8, "FLOAT"], ["Novel", 8, "FLOAT"]], "--report", "r.html")
    assert printed.startswith("Simulated 1 of 2 rows")
    assert "%" not in printed


def test_rows_with_no_time_among_measured_ones_are_named(replay):
    rows = [["Relu", 8, "FLOAT", time_us] for time_us in (2, "n/a", "")]
    assert "in no share or error: 2 rows, from row 3" in replay(rows)[1]
    assert "no measured time" not in replay(rows[1:])[1]


def test_assumed_timing_is_said_once(replay):
    rows = [["Relu", 8, "FLOAT", 2], ["Relu", 16, "FLOAT", 2]]
    assert replay(rows, chip="310B1")[1].count("Ascend310B1 is assumed, not measured") == 1
    assert "is assumed" not in replay(rows)[1]


def test_assumed_timing_gives_no_advice(replay):
    rows = [["Relu", 8, "FLOAT", 300]]
    assert "Relu" in advice(replay(rows)[1])
    said = advice(replay(rows, "--report", "r.html", chip="910A")[1])
    assert said.endswith("No advice: the timing of Ascend910A is assumed.\n")
    assert "No advice" in Path("r.html").read_text(encoding="utf-8")


def test_advice_is_kept_for_rows_that_rest_on_measured_figures(replay):
    claim = {
        "timing": "measured",
        "calibration": {"measured_groups": ["launch", "hbm", "l2", "vector"]},
    }
    chip = {"format_version": 1, "name": "part", "inherits": "Ascend910B2", **claim}
    Path("part.json").write_text(json.dumps(chip))
    rows = [["Relu", 8, "FLOAT", 300], ["MatMul", "512,512;512,512", "FLOAT16", 300]]
    said = advice(replay(rows, chip="part.json")[1])
    assert "Relu" in said
    assert "MatMul" not in said


def test_a_profile_of_another_chip_gives_no_advice(replay):
    rows = [vector_task(40, 1650)]
    assert "Relu" in advice(replay(rows, header=CYCLES, chip="910B4")[1])
    assert "not from Ascend910B1" in advice(replay(rows, header=CYCLES, chip="910B1")[1])


def test_advice_keeps_dtypes_apart_and_leaves_out_small_gaps(replay):
    rows = [["Relu", 99999, "FLOAT"], ["Relu", 99999, "FLOAT16"], ["Exp", 99999, "FLOAT"]]
    times = [float(row[SIMULATED]) for row in replay(rows)[0]]
    slower = [[*row, us * factor] for row, us, factor in zip(rows, times, (3, 9, 1.1), strict=True)]
    listed = [line.split()[:4] for line in advice(replay(slower)[1]).splitlines()[3:]]
    assert listed == [["Relu", "99999", "FLOAT16", "1"], ["Relu", "99999", "FLOAT", "1"]]


def test_a_gap_that_a_cold_l2_explains_is_advice_only_if_l2_was_said_to_be_warm(replay):
    row = ["TensorMove", "8,1024,1024", "FLOAT"]
    row.append(replay([row], "--l2", "cold")[0][0][SIMULATED])
    assert "TensorMove" in advice(replay([row], "--l2", "warm")[1])
    (guessed,), printed = replay([row])
    assert float(row[-1]) > 1.2 * float(guessed[SIMULATED])
    assert "TensorMove" not in advice(printed)


def test_an_assumption_is_noted_and_keeps_its_row_out_of_the_advice(replay, monkeypatch):
    find = predict.find_op_type

    def find_guessing(op_type):
        record, read = find(op_type)

        def guess(tensors):
            tensors.assume("every row is taken as used")
            return read(tensors)

        return record, guess if op_type == "Exp" else read

    monkeypatch.setattr(predict, "find_op_type", find_guessing)
    rows, printed = replay([["Exp", 8, "FLOAT", 300], ["Relu", 8, "FLOAT", 100]])
    assert [row["Note"] for row in rows] == ["every row is taken as used", ""]
    assert "left out of the tuning advice: 1 row, 75.0% of the time" in printed
    assert "Relu" in advice(printed)
    assert "Exp" not in advice(printed)
    _, printed = replay([["Exp", 8, "FLOAT", 300]], "--report", "r.html")
    assert "No advice: every simulated row depends on an assumption" in printed
    assert "every row is taken as used" in Path("r.html").read_text(encoding="utf-8")


def test_over_twice_the_measured_time_blames_the_model(replay):
    row = ["Relu", 999999, "FLOAT"]
    time_us = float(replay([row])[0][0][SIMULATED])
    (near, far), printed = replay([[*row, time_us / 1.9], [*row, time_us / 2.1]])
    assert near["Note"] == ""
    assert "the model is the likely cause" in far["Note"]
    assert "over twice the measured time: 1 row" in printed


@pytest.mark.parametrize(
    "tasks",
    [
        [vector_task(40, 1650)],
        [vector_task(120, 1650, rounds=3)],
        [vector_task(7, 1650), vector_task(52, 1650, rounds=2), vector_task(40, 900)],
        [vector_task(40, 1650), [*vector_task(40, 1650)[:-1], "#VALUE!"]],
    ],
)
def test_the_clock_comes_from_the_cycle_columns(replay, tasks):
    rows, printed = replay(tasks, header=CYCLES, chip="910B4")
    plain, _ = replay([tasks[0][:3]], "--freq-mhz", "1650", chip="910B4")
    assert rows[0][SIMULATED] == plain[0][SIMULATED]
    assert "1650 MHz, which is used" in printed
    assert "does not match" not in printed


def test_a_larger_slower_chip_is_not_read_as_two_rounds_of_this_one(replay):
    tasks = [vector_task(64, 1000), vector_task(64, 1000), vector_task(8, 1000)]
    _, printed = replay(tasks, header=CYCLES)
    assert "show 1000 MHz" in printed
    assert "use 64 vector cores" in printed


def test_a_given_clock_wins(replay):
    task = vector_task(48, 1650)
    rows, printed = replay([task], "--freq-mhz", "900", header=CYCLES)
    assert rows[0][SIMULATED] == replay([task[:3]], "--freq-mhz", "900")[0][0][SIMULATED]
    assert "1650 MHz, but --freq-mhz 900 is used" in printed


@pytest.mark.parametrize(
    "tasks", [[vector_task(48, 3)], [vector_task(8, 900), vector_task(8, 1300)]]
)
def test_cycles_that_show_no_likely_clock_are_ignored(replay, tasks):
    assert "MHz" not in replay(tasks, header=CYCLES)[1]


@pytest.mark.parametrize(
    ("task", "chip", "said"),
    [
        (vector_task(40, 1650), "910B1", "use at most 40 vector cores, but the chip has 48"),
        (vector_task(48, 1800), "910B4", "use 48 vector cores, but the chip has 40"),
        (vector_task(40, 1850, time_us=3), "910B1", None),
        (vector_task(33, 1850), "910B1", None),
    ],
)
def test_a_chip_that_cannot_match_is_named(replay, task, chip, said):
    _, printed = replay([task], header=CYCLES, chip=chip)
    assert said in printed if said else "does not match" not in printed


def test_calibrate_fits_at_the_clock_that_replay_will_use():
    write([["Relu", 2**n, "FLOAT", 2, *vector_task(40, 1650)[4:]] for n in range(5)], CYCLES)
    assert main(["calibrate", "in.csv", "--chip", "910B4", "-o", "board.json"]) == 0
    assert json.loads(Path("board.json").read_text())["cores"]["freq_mhz"] == 1650


@pytest.mark.parametrize(
    ("op_type", "shapes", "output"),
    [
        ("Novel", "1000000;500000", "500000"),
        ("NovelLike", "2000000", "2000000"),
        ("NovelGather", "90000000", "1000000"),
        ("NovelScatter", "90000000;1000000", "90000000"),
    ],
)
def test_a_type_with_no_kernel_gets_the_time_of_a_copy(replay, op_type, shapes, output):
    rows = [[op_type, shapes, "FLOAT", "", "", output, "FLOAT"], ["TensorMove", 2000000, "FLOAT16"]]
    (novel, copy), _ = replay(rows, "--l2", "cold", header=HEADER + OUTPUTS)
    assert novel[BYTES_ALONE] == copy[SIMULATED] != ""
    assert novel[SIMULATED] == copy[BYTES_ALONE] == ""
    assert list(novel)[-4:] == [SIMULATED, "Simulated Bottleneck", BYTES_ALONE, "Note"]


def test_a_row_that_its_kernel_cannot_take_gets_the_time_of_its_bytes(replay):
    (row,), _ = replay([["MatMul", "4,5;6,7", "FLOAT"]])
    assert row[SIMULATED] == ""
    assert float(row[BYTES_ALONE]) > 0


def test_bytes_that_get_no_time_get_a_reason(replay):
    reasons = {
        "the size of dtype 'MYSTERY' is not known": ["Novel", 8, "MYSTERY"],
        "the copy is over the limit of 256 GiB": ["Novel", ",".join(["999999999"] * 4), "FLOAT"],
        "the operands are scalars or empty": ["Novel", ";", "FLOAT"],
        "the shapes do not show how much is moved": ["NovelScatter", "64;8", "FLOAT"],
    }
    (counted, *rows), printed = replay([["Novel", 8, "FLOAT"], *reasons.values()])
    for row, reason in zip(rows, reasons, strict=True):
        assert row[BYTES_ALONE] == ""
        assert row["Note"].endswith(f"; no Bytes Alone: {reason}")
        assert reason in printed
    assert f"{float(counted[BYTES_ALONE]):.1f}  {counted['Note']}\n" in printed


def test_the_report_holds_the_times_and_keeps_text_as_text(replay):
    name = "</script><b>"
    rows = [["Relu", 8, "FLOAT", 30], ["Relu", "x", "FLOAT", 5], [name, 8, "FLOAT", 65]]
    time_us = float(replay(rows, "--report", "r.html")[0][0][SIMULATED])
    page = Path("r.html").read_text(encoding="utf-8")
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    simulated = pytest.approx(time_us, abs=1e-3)
    assert data["types"] == [[name, 0, 65, 0], ["Relu", 30, 5, simulated]]
    assert data["calls"] == [["Relu", 30, simulated]]
    assert name not in page
    assert "where tuning pays" in page


@pytest.mark.parametrize("report", ["in.csv", "out.csv", ".", ""])
def test_the_report_overwrites_nothing_else(report, capsys):
    write([["Relu", 8, "FLOAT"]])
    assert main(["replay", "in.csv", "--chip", "910B2", "-o", "out.csv", "--report", report]) == 1
    assert "--report" in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("option", ["-o", "--report"])
@pytest.mark.parametrize("path", ["in.csv/a/b", "new/" + "x" * 300, "new/", "pipe"], ids=range(4))
def test_an_unwritable_output_is_refused_before_the_work(option, path, capsys, monkeypatch):
    write([["Relu", 8, "FLOAT"]])
    os.mkfifo("pipe")
    monkeypatch.setattr(command, "predict_rows", lambda *_: pytest.fail("the work started"))
    assert main(["replay", "in.csv", "--chip", "910B2", "-o", "made/o.csv", option, path]) == 1
    assert path.partition("/")[0] in capsys.readouterr().err
    assert sorted(os.listdir()) == ["in.csv", "pipe"]


def test_a_sum_to_a_scalar_is_told_from_one_with_no_output_shape(replay):
    rows = [["ReduceSum", 4096, "FLOAT", 3, "", shape, "FLOAT"] for shape in ('""', "1", "")]
    (scalar, one, missing), _ = replay(rows, header=HEADER + OUTPUTS)
    assert float(scalar[SIMULATED]) == float(one[SIMULATED])
    assert "needs Output Shapes" in missing["Note"]


@pytest.mark.parametrize(
    ("shape", "is_noted"), [("8,64,64", True), ("8,64,64,2", True), ("8,64,32", False)]
)
def test_a_sum_whose_axis_the_shapes_hide_is_noted(replay, shape, is_noted):
    (row,), _ = replay(
        [["ReduceSum", shape, "FLOAT", 9, "", "8,64", "FLOAT"]], header=HEADER + OUTPUTS
    )
    assert ("do not show the axis" in row["Note"]) == is_noted


def test_durations_whose_sum_would_overflow_are_refused(capsys):
    write([["Relu", 8, "FLOAT", "1e308"]] * 2)
    assert main(["replay", "in.csv", "--chip", "910B2", "-o", "out.csv", "--report", "r.html"]) == 1
    assert "row 2: Task Duration(us) is 1e+308, over the limit of 1e+12" in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_bytes_alone_far_over_the_measured_time_is_pointed_out(replay):
    rows = [["Fits", 9999999, "FLOAT", 900], ["BigCache", 9999999, "FLOAT", 2]]
    (fits, far), printed = replay(rows)
    assert "over twice" not in fits["Note"]
    assert "only a part of its tensors" in far["Note"]
    assert "Bytes alone is over twice the measured time for BigCache: 1 row" in printed
