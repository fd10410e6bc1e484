"""`tilecast replay` and `tilecast calibrate`."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tilecast import Chip, Error, Tensor, ops
from tilecast._base import parallel
from tilecast._cli import main
from tilecast.ops._library import library_costs

HEADER = [
    "OP Type",
    "Input Shapes",
    "Input Data Types",
    "Output Shapes",
    "Task Duration(us)",
    "Attributes",
]
SIMULATED = "Simulated Duration(us)"


def write_rows(rows, name="in.csv", encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def replay(path, *options, chip="910B2"):
    assert main(["replay", str(path), "--chip", chip, "-o", "out.csv", *options]) == 0
    with open("out.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_row_takes_as_long_as_its_kernel_whatever_was_measured():
    rows = [
        ["MatMulV3", "256,512;128,512", "FLOAT16;FLOAT16", "256,128", us, ""] for us in (3, 900, "")
    ]
    with Chip("910B2", quiet=True) as chip, library_costs():
        a, b, c = (
            Tensor("GM", "FP16", shape, "ND") for shape in ([256, 512], [128, 512], [256, 128])
        )
        ops.matmul(a, b.T, c)
    result = replay(write_rows([HEADER, *rows]), "--l2", "cold")
    assert [row[SIMULATED] for row in result] == [f"{chip.result.task_duration_us:.3f}"] * 3
    assert result[0]["Simulated Bottleneck"] == chip.result.bottleneck


def test_rows_that_cannot_be_modelled_stay_with_their_reasons():
    reasons = {
        "no kernel for =TopKV2": ["=TopKV2", "1,2", "FLOAT", "", 1, ""],
        "not a shape": ["Relu", "12,x?", "FLOAT", "", 1, ""],
        "no transposition": ["MatMul", "4,5;6,7", "FLOAT;FLOAT", "", 1, ""],
        "unknown dtype": ["Relu", "4", "DOUBLE", "", 1, ""],
        "needs 2 inputs": ["Add", "4", "FLOAT", "", 1, ""],
        "not a JSON object": ["Relu", "4", "FLOAT", "", 1, "causal"],
        "over the limit": ["Relu", "1000000,1000000", "FLOAT", "", 1, ""],
        "no type for input 2": ["Add", "4;4", "FLOAT;", "", 1, ""],
        "Cast needs Output Data Types": ["Cast", "4", "FLOAT", "4", 1, ""],
        "do not match the last axes": ["RmsNorm", "64,128;64", "FLOAT", "", 1, ""],
        "true or false": ["MatMul", "4,4;4,4", "FLOAT", "", 1, '{"transpose_x1": "maybe"}'],
        "whole heads": [
            "FlashAttention",
            "1,8,64;1,8,64;1,8,64",
            "FLOAT",
            "",
            1,
            '{"num_heads": 7}',
        ],
    }
    result = replay(write_rows([HEADER, *reasons.values()]))
    for row, reason in zip(result, reasons, strict=True):
        assert reason in row["Note"]
        assert row[SIMULATED] == ""
    assert result[0]["OP Type"] == "'=TopKV2"
    assert result[list(reasons).index("over the limit")]["Bytes Alone(us)"] == ""


def test_options_and_attributes_reach_the_simulation():
    shapes = ";".join(["1,2048,8,64"] * 3)
    rows = [["Add", "4096,1024;4096,1024", "FLOAT", "", "", ""]]
    rows += [
        ["FusedInferAttentionScore", shapes, "FLOAT16", "", "", f'{{"is_causal": {flag}}}']
        for flag in ("true", "false")
    ]
    path = write_rows([HEADER, *rows])
    cold, warm, slow = (
        [float(row[SIMULATED]) for row in replay(path, *options)]
        for options in (["--l2", "cold"], ["--l2", "warm"], ["--l2", "warm", "--freq-mhz", "900"])
    )
    assert warm[0] < cold[0]
    assert slow[0] > 1.5 * warm[0]
    assert cold[1] < cold[2]


def test_a_spreadsheets_file_and_our_own_output_read_the_same():
    rows = [HEADER, ["Gelu", "512,1024", "FLOAT16", "512,1024", "7.5", ""]]
    clean = replay(write_rows(rows))
    Path("out.csv").rename("first.csv")
    assert replay("first.csv") == clean
    saved = [["My shapes"], [name.lower() for name in HEADER], [*rows[1][:4], "7,5", ""]]
    assert (
        replay(write_rows(saved, encoding="utf-8-sig", delimiter=";"))[0][SIMULATED]
        == clean[0][SIMULATED]
    )


@pytest.mark.parametrize(
    ("name", "chip"),
    [("op_summary_910B3_mlp.csv", "910B3"), ("kernel_details_910B4_llm_train.csv", "910B4")],
)
def test_real_profiles(shared, name, chip, capsys):
    path = shared / "profiles" / name
    with open(path, newline="") as file:
        original = list(csv.DictReader(file))
    result = replay(path, chip=chip)
    assert [{key: row[key] for key in original[0]} for row in result] == original
    assert all(row[SIMULATED] or row["Note"] for row in result)
    assert all(row[SIMULATED] for row in result if "MatMul" in (row.get("Type") or row["OP Type"]))
    printed = capsys.readouterr().out
    assert "MatMulV" in printed.partition("Error of the simulated duration")[2]
    assert "Furthest behind" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["replay", "in.csv", "--chip", "910B1", "-o", "in.csv"], "overwrite the input"),
        (["replay", "in.csv", "--chip", "910Z", "-o", "o.csv"], "unknown chip"),
        (["replay", "none.csv", "--chip", "910B1", "-o", "o.csv"], "none.csv"),
        (
            ["replay", "in.csv", "--chip", "910B1", "--freq-mhz", "nan", "-o", "o.csv"],
            "from 1 to 100000",
        ),
        (["calibrate", "in.csv", "--chip", "910B1", "-o", "o.csv"], "at least 5"),
    ],
)
def test_mistakes_get_one_message_and_no_file(words, message, capsys):
    write_rows([HEADER, ["Relu", "64", "FLOAT", "64", 2, ""]])
    assert main(words) == 1
    assert message in capsys.readouterr().err
    assert not Path("o.csv").exists()


def test_calibration_recovers_a_slower_board():
    board = {
        "format_version": 1,
        "inherits": "910B2",
        "memory": {"hbm_gb_per_s": 600},
        "launch": {"base_us": 2.5},
    }
    Path("board.json").write_text(json.dumps(board))
    rows = [["Relu", str(4**power), "FLOAT", "", "", ""] for power in range(3, 13)]
    measured = replay(write_rows([HEADER, *rows]), "--l2", "cold", chip="board.json")
    path = write_rows(
        [
            HEADER,
            *([*row[:4], each[SIMULATED], ""] for row, each in zip(rows, measured, strict=True)),
        ]
    )

    assert main(["calibrate", path, "--chip", "910B2", "--l2", "cold", "-o", "fitted.json"]) == 0
    fitted = json.loads(Path("fitted.json").read_text())
    assert fitted["memory"]["hbm_gb_per_s"] == pytest.approx(600, rel=0.08)
    assert "in.csv" in fitted["sources"]["memory.hbm_gb_per_s"]
    assert fitted["calibration"]["median_error"] < 0.05
    assert "gm_to_l1" not in fitted.get("paths", {})  # nothing here says anything about it
    for row in replay(path, "--l2", "cold", chip="fitted.json"):
        assert float(row[SIMULATED]) == pytest.approx(float(row["Task Duration(us)"]), rel=0.1)


def test_calibration_recovers_a_quicker_cold_start_of_cube_kernels():
    board = {"format_version": 1, "inherits": "910B3", "launch": {"cold_cube_start_us": 0.5}}
    Path("board.json").write_text(json.dumps(board))
    sizes = [(16, 16), (128, 128), (256, 512), (512, 512), (512, 1024), (1024, 1024)]
    rows = [["MatMul", f"{m},128;128,{n}", "FLOAT16;FLOAT16", ""] for m, n in sizes]
    measured = replay(write_rows([HEADER, *([*row, "", ""] for row in rows)]), chip="board.json")
    timed = ([*row, each[SIMULATED], ""] for row, each in zip(rows, measured, strict=True))
    path = write_rows([HEADER, *timed])

    assert main(["calibrate", path, "--chip", "910B3", "-o", "fitted.json"]) == 0
    for row in replay(path, chip="fitted.json"):
        assert float(row[SIMULATED]) == pytest.approx(float(row["Task Duration(us)"]), rel=0.15)


ATTENTION = ["FlashAttention", ";".join(["1,256,2,64"] * 3), "FLOAT16", "", ""]
DECODE = ["FlashAttention", "1,32,1,64;1,32,16,64;1,32,16,64", "FLOAT16", "", ""]


@pytest.mark.parametrize(
    ("row", "same"),
    [
        ([*ATTENTION, '{"is_causal": "false"}'], ATTENTION),
        ([*ATTENTION, '{"causal": 1}'], [*ATTENTION, '{"is_causal": true}']),
        (["Relu", "64\uff0c999", "FLOAT"], ["Relu", "64\u00d7999", "FLOAT"]),
        (DECODE, [*DECODE, '{"layout": "BNSD"}']),
        (["Relu", "9999", "torch.float16"], ["Relu", "9999", "FLOAT16"]),
        (["Cast", "9999", "BOOL", "", "FLOAT"], ["Cast", "9999", "INT8", "", "FLOAT"]),
        (["Softmax", "64,4,16,16", "FLOAT16", "NZ"], ["Softmax", "64,1024", "FLOAT16"]),
    ],
)
def test_other_spellings_of_an_operator_take_as_long(row, same):
    header = [*HEADER[:3], "Input Formats", "Output Data Types", "Attributes"]
    first, second = replay(write_rows([header, row, same]))
    assert first[SIMULATED] == second[SIMULATED] != ""


def test_an_empty_shape_is_a_scalar_with_a_note():
    empty, scalar = replay(write_rows([HEADER, ["Relu", "", "FLOAT"], ["Relu", '""', "FLOAT"]]))
    assert empty[SIMULATED] == scalar[SIMULATED] != ""
    assert "taken as a scalar" in empty["Note"]
    assert scalar["Note"] == ""


def test_a_users_own_note_column_survives_two_replays():
    replay(write_rows([[*HEADER[:3], "Note"], ["Relu", "4", "FLOAT", "mine"]]))
    first = Path("out.csv").rename("first.csv")
    replay(first)
    assert Path("out.csv").read_text() == first.read_text()
    assert ",mine," in first.read_text()


def test_calibrate_leaves_out_a_folders_other_tables(capsys):
    Path("capture").mkdir()
    words = ["calibrate", "capture", "--chip", "910B2", "-o", "fitted.json"]
    write_rows([["OP Type", "Count"], ["Relu", 5]], "capture/op_statistic.csv")
    assert main(words) == 1
    assert "capture holds no profile" in capsys.readouterr().err
    rows = [["Relu", 2**power, "FLOAT", "", 2, ""] for power in range(5)]
    write_rows([HEADER, *rows], "capture/op_summary.csv")
    assert main(words) == 0
    assert "Left out capture/op_statistic.csv" in capsys.readouterr().out
    assert json.loads(Path("fitted.json").read_text())["calibration"]["operators"] == 5


def test_a_worker_that_dies_gets_one_message(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_BEFORE_WORKERS", -1)
    with pytest.raises(Error, match="worker process died"):
        parallel.map_in_processes(lambda _, status: os._exit(status), None, [1], "Replaying")


def test_notes_do_not_name_the_launcher():
    path = write_rows([HEADER, ["Add", "4;3", "FLOAT"]])
    words = ["replay", path, "--chip", "910B2", "-o", "out.csv"]
    subprocess.run([sys.executable, "-m", "tilecast", *words], check=True, capture_output=True)
    assert ",Add: [4] and [3] do not broadcast" in Path("out.csv").read_text()
