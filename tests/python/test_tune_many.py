"""Tuning several shapes and profiles, and what a tuning's text says of its winner."""

import csv
import dataclasses
from pathlib import Path

import pytest

from tilecast import Chip, Tensor, ops, tune
from tilecast._cli import main
from tilecast._commands import tune_profile
from tilecast._search.tune import many, tuning
from tilecast._search.tune.designs import are_alike

TOY = str(Path(__file__).parents[1] / "toy_chip.json")
HEADER = "OP Type,Input Shapes,Input Data Types,Task Duration(us),Attributes\n"
MATMUL = 'MatMulV2,"16,64;64,32",FLOAT16;FLOAT16,{},\n'
RELU = 'Relu,"64,512",FLOAT16,{},\n'


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def gm(*shape, dtype="FP16", layout="ND", l2=None):
    return Tensor("GM", dtype, shape, layout, l2=l2)


def operands(m, n, k):
    return {"a": gm(m, k), "b": gm(k, n), "out": gm(m, n)}


def time_us(kernel, *tensors, chip=TOY, l2="cold", **keywords):
    with Chip(chip, quiet=True, l2=l2) as opened:
        kernel(*tensors, **keywords)
    return opened.result.task_duration_us


def command(*words, chip=TOY, workers=1):
    assert main(["tune", *words, "--chip", chip, "--workers", str(workers), "-o", "out.csv"]) == 0
    with open("out.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def profile(text, *words, **options):
    Path("in.csv").write_text(HEADER + text)
    return command("profile", "in.csv", *words, **options)


def tiling_from(text, kind):
    def value(cell):
        if cell[0].isdigit():
            return tuple(map(int, cell.split("x"))) if "x" in cell else int(cell)
        return {"None": None, "True": True, "False": False}.get(cell, cell)

    return kind(**{name: value(cell) for name, cell in (p.split("=") for p in text.split(", "))})


def test_each_time_of_a_list_is_a_whole_simulation_for_any_workers(capsys):
    rows = command("matmul", "1,48,1", "32", "64")
    printed = capsys.readouterr().out
    assert [row["M"] for row in rows] == ["1", "48"]
    names = [field.name for field in dataclasses.fields(ops.MatmulTiling)]
    for row in rows:
        best = tiling_from(", ".join(f"{name}={row[name]}" for name in names), ops.MatmulTiling)
        one = tiling_from(row["One Tiling"], ops.MatmulTiling)
        for column, tiling in {
            "Default(us)": None,
            "Best(us)": best,
            "One Tiling(us)": one,
        }.items():
            expected = time_us(ops.matmul, **operands(int(row["M"]), 32, 64), tiling=tiling)
            assert row[column] == f"{expected:.2f}"
        assert float(row["Loss(%)"]) >= 0
    assert command("matmul", "1,48", "32", "64", workers=2) == rows
    assert capsys.readouterr().out == printed


def test_no_candidate_loses_less_than_the_common_tiling():
    request = many.Request(TOY, {})
    calls = [operands(m, 32, 32) for m in (1, 40)]
    outcomes = [many.tune_one(request, (ops.matmul, call)) for call in calls]

    def worst(tiling):
        return max(
            time_us(ops.matmul, **call, tiling=tiling) / outcome.best_us
            for call, outcome in zip(calls, outcomes, strict=True)
        )

    common, _, _ = many.common_tiling(request, ops.matmul, calls, outcomes)
    assert worst(common) == min(worst(each) for outcome in outcomes for each in outcome.times_us)


@pytest.mark.parametrize("library", ["catlass", "ascendc"])
def test_a_library_runs_the_common_tiling_as_it_was_timed(library, capsys):
    request = many.Request("910B1", {}, library)
    calls = [operands(m, 32, 64) for m in (1, 48)]
    outcomes = [many.tune_one(request, (ops.matmul, call)) for call in calls]
    common, as_run, times_us = many.common_tiling(request, ops.matmul, calls, outcomes)
    for call, tiling, expected_us in zip(calls, as_run, times_us, strict=True):
        assert (tiling.library, tiling.l1[1:]) == (library, common.l1[1:])
        assert time_us(ops.matmul, **call, tiling=tiling, chip="910B1") == expected_us
    command("matmul", "1,48", "32", "64", "--for", library, chip="910B1")
    printed = capsys.readouterr().out
    assert "With M = 48:" in printed and "no export" not in printed


def test_the_options_describe_the_matmul():
    words = [
        "--dtype",
        "int8",
        "--b-format",
        "NZ",
        "--bias",
        "--scale",
        "--scale-rows",
        "--l2",
        "mixed",
    ]
    row = command("matmul", "16,1", "32", "64", *words, chip="910B1")[0]

    def default_us(l2):
        return time_us(
            ops.matmul,
            gm(16, 64, dtype="INT8", l2=l2),
            gm(64, 32, dtype="INT8", layout="NZ"),
            gm(16, 32),
            bias=gm(32, dtype="INT32"),
            scale=gm(32, dtype="FP32"),
            row_scale=gm(16, dtype="FP32", l2=l2),
            chip="910B1",
        )

    assert row["Default(us)"] == f"{default_us('warm'):.2f}" != f"{default_us(None):.2f}"


def test_options_may_stand_before_and_among_the_sizes():
    assert main(["tune", "--chip", TOY, "matmul", "16", "--w", "1", "16", "16"]) == 0


def test_a_profile_counts_calls_and_compares_plain_kernels():
    rows = profile(MATMUL.format(900) + RELU.format(500) * 3, "--l2", "cold", chip="910B1")
    assert [(row["OP Type"], row["Calls"]) for row in rows] == [("Relu", "3"), ("MatMulV2", "1")]
    tiling = tiling_from(rows[0]["Tiling"], ops.ElementwiseTiling)
    default_us, best_us = (
        time_us(ops.relu, gm(64, 512), gm(64, 512), each, chip="910B1") for each in (None, tiling)
    )
    assert rows[0]["Total Saved(us)"] == f"{3 * (default_us - best_us):.2f}"
    assert best_us < default_us
    default_us = time_us(ops.matmul, **operands(16, 32, 64), chip="910B1")
    assert rows[1]["Default(us)"] == f"{default_us:.2f}"


def test_activations_start_warm():
    (row,) = profile(RELU.format(""), chip="910B1")
    expected = time_us(ops.relu, gm(64, 512, l2="warm"), gm(64, 512), chip="910B1")
    assert row["Default(us)"] == f"{expected:.2f}"


def test_a_profile_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(tune_profile, "_MOST_OTHER_INSTRUCTIONS", 500)
    text = (
        "=Odd,8,FLOAT16,9000,\n"
        'Relu,64,FLOAT16,8000,"{""odd"": 1}"\n'
        "Relu,100000000,FLOAT16,7000,\n"
        "Relu,128,FLOAT16,0.002,\n"
        "Relu,256,FLOAT16,0.001,\n"
    )
    rows = profile(text, "--at-most", "2", chip="910B1")
    reasons = ["no kernel", "assumption", "too large", "twice the measured", "--at-most"]
    for row, reason in zip(rows, reasons, strict=True):
        assert reason in row["Note"] and not row["Total Saved(us)"]
    assert rows[0]["OP Type"] == "'=Odd"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("matmul 4,0 8 8", "at least 1"),
        ("matmul 4,8 8 8 --report r.html", "one shape"),
        ("matmul 4,8 8 8 -o in.csv/x.csv", "cannot write"),
        ("matmul 40000,8 40000 40000 --workers 1", "with M = 40000"),
        ("matmul 4 8 8 --at-most 3", "is for `tune profile`"),
        ("profile in.csv -o in.csv", "overwrite the input"),
        ("profile in.csv -o out.xlsx", "CSV text"),
        ("profile in.csv -o .", "is a folder"),
        ("profile none.csv -o out.csv", "none.csv"),
        ("profile in.csv -o out.csv --bias", "is for `tune matmul`"),
        ("profile in.csv -o out.csv --at-most 0", "--at-most is 0"),
        ("profile in.csv -o out.csv --workers 0", "workers"),
        ("profile in.csv 8 -o out.csv", "no sizes"),
    ],
)
def test_bad_input_gets_one_message(words, message, capsys):
    Path("in.csv").write_text(HEADER + RELU.format(1))
    assert main(["tune", *words.split(), "--chip", "910B1"]) == 1
    output = capsys.readouterr()
    assert message in output.err and (output.out, output.err.count("\n")) == ("", 1)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    "words", ["matmul 1,024 8 8", "matmul 1,,2 8 8", "matmul 8 8", "profile p"]
)
def test_bad_words_are_refused(words):
    with pytest.raises(SystemExit, match="2"):
        main(["tune", *words.split(), "--chip", "910B1"])


def tuned_relu(**options):
    return tune(ops.relu, gm(64, 512), gm(64, 512), chip="910B1", workers=1, save=False, **options)


@pytest.mark.parametrize(("own", "other"), [("cold", "warm"), ("warm", "cold")])
def test_the_text_gives_both_times_in_the_other_state_of_l2(own, other):
    found = tuned_relu(l2=own)
    best_us, default_us = (
        time_us(ops.relu, gm(64, 512), gm(64, 512), each, chip="910B1", l2=other)
        for each in (found.tiling, None)
    )
    assert f"takes {best_us:.2f} us and the default {default_us:.2f} us" in str(found)


@pytest.mark.parametrize(("default_us", "is_gone"), [(9.0, True), (10.0, True), (20.0, False)])
def test_a_gain_that_goes_is_named_and_only_when_asked_for(monkeypatch, default_us, is_gone):
    times_us = [default_us, 10.0]
    monkeypatch.setattr(tuning, "time_us", lambda job, params: times_us.pop())
    found = tuned_relu()
    assert len(times_us) == 2
    assert ("holds only with L2 cold" in str(found)) == is_gone
    found.to_html("report.html")
    assert ("holds only with L2 cold" in Path("report.html").read_text()) == is_gone


def test_the_shortlist_has_the_fastest_tie_of_each_design():
    found = tune(ops.matmul, **operands(128, 256, 128), chip="910B1", save=False)
    firsts = {}
    for row in (found.best, *found.ties):
        firsts.setdefault((row.params["l1"][:2], row.params["split_k"]), row)
    assert found.shortlist == list(firsts.values())[:5]
    assert 1 < len(found.shortlist) < len(found.ties)
    assert "Worth trying on a board" in str(found)


def test_other_kernels_are_one_design_within_a_factor_of_two():
    usual = ops.RowTiling(8, None, 1, 48)
    assert are_alike(vars(usual), vars(ops.RowTiling(12, None, 2, 32)))
    for change in ({"rows": 16}, {"columns": 512}, {"cores": 24}):
        assert not are_alike(vars(usual), {**vars(usual), **change})
