"""Databases, workbooks and folders as profiles, and what replay says about incomplete ones."""

import codecs
import contextlib
import csv
import json
import os
import sqlite3
from pathlib import Path

import openpyxl
import pytest

from tilecast._cli import main
from tilecast._errors import ProfileError
from tilecast._profiles import database, folder, workbook
from tilecast._profiles.reader import read_table

HEADER = ["OP Type", "Input Shapes", "Input Data Types", "Task Duration(us)"]
ROWS = [["Relu", f"{2**power},64", "FLOAT", 2.125] for power in range(5)]
START_NS = 1_700_000_000_000_000_001


def write_csv(path, rows=ROWS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([HEADER, *rows])
    return path


def write_timed_csv(path="p.csv"):
    """With the database's start times, by which replay carries L2 from row to row."""
    rows = [[*row, 10 * task] for task, row in enumerate(ROWS)]
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([[*HEADER, "Task Start Time(us)"], *rows])
    return path


def write_workbook(path="p.xlsx", **sheets):
    book = openpyxl.Workbook()
    for title, rows in (sheets or {"ops": [HEADER, *ROWS]}).items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_database(path="p.db", change=""):
    """ROWS, stored last first."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    texts = ["Relu", "FLOAT", "AI_VECTOR_CORE", "KERNEL_AIVEC", "aiv_total_time", "hcom_allReduce_"]
    texts += [f'"{row[1]}"' for row in ROWS]
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value);
            CREATE TABLE COMPUTE_TASK_INFO
                (globalTaskId, opType, inputDataTypes, taskType, inputShapes, blockNum);
            CREATE TABLE TASK (globalTaskId, taskType, startNs, endNs);
            CREATE TABLE TASK_PMU_INFO (globalTaskId, name, value);
            CREATE TABLE COMMUNICATION_OP (opName, opType, startNs, endNs);
            INSERT INTO TASK_PMU_INFO VALUES (0, 4, 1500.0);
        """)
        db.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", enumerate(texts))
        for task in reversed(range(len(ROWS))):
            start = START_NS + 10_000 * task
            db.execute("INSERT INTO COMPUTE_TASK_INFO VALUES (?, 0, 1, 2, ?, 8)", [task, 6 + task])
            db.execute("INSERT INTO TASK VALUES (?, 3, ?, ?)", [task, start, start + 2125])
        db.executescript(change)
    return path


def contents(path):
    return [[*map(row.text, HEADER[:3]), row.number(HEADER[3])] for row in read_table(path).rows]


def run(command, path, output="out.csv"):
    return main([command, path, "--chip", "910B2", "-o", output])


def replayed(path):
    assert run("replay", path) == 0
    with open("out.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_capture():
    write_csv("run/rank0/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    write_csv("run/rank0/PROF_1/mindstudio_profiler_output/op_summary_1.csv", ROWS[:1])
    return "run"


@pytest.mark.parametrize("write", [write_database, write_workbook, write_capture])
def test_every_source_replays_and_calibrates_as_its_csv_does(write):
    source = write()
    assert contents(source) == ROWS
    ours, plain = (
        [float(row["Simulated Duration(us)"]) for row in replayed(path)]
        for path in (source, (write_timed_csv if write is write_database else write_csv)("p.csv"))
    )
    assert ours == plain
    assert run("calibrate", source, "chip.json") == 0
    assert json.loads(Path("chip.json").read_text())["calibration"]["operators"] == 5


def test_a_database_gives_op_summarys_columns_and_is_left_alone():
    collective = f"INSERT INTO COMMUNICATION_OP VALUES (5, 5, {START_NS + 1}, {START_NS + 9001})"
    path = write_database("a #1?/p.db", collective)
    before = Path(path).read_bytes()
    first, second, *_ = read_table(path).rows
    assert first.text("Task Start Time(us)") == "1700000000000000.001"
    assert first.text("Task Type") == "AI_VECTOR_CORE"
    assert (first.number("Block Dim"), first.number("aiv_time(us)")) == (8, 1.5)
    assert (second.text("Task Type"), second.number(HEADER[3])) == ("COMMUNICATION", 9)
    assert (os.listdir("a #1?"), Path(path).read_bytes()) == (["p.db"], before)


def test_a_databases_clock_is_that_of_most_of_its_tasks(capsys):
    changes = f"(0, {START_NS + 5000}, 1200), (0, 1, 800), (1, {START_NS + 6000}, 99), (0, 2, NULL)"
    clock = "CREATE TABLE AICORE_FREQ (deviceId, timestampNs, freq); INSERT INTO AICORE_FREQ VALUES"
    rows = replayed(write_database(change=f"{clock} {changes}"))
    assert [row["AI Core Freq(MHz)"] for row in rows] == ["800"] + ["1200"] * 4
    printed = capsys.readouterr().out
    assert "1200 MHz, which is used" in printed
    assert "moved between 800 and 1200 MHz" in printed
    assert main(["replay", write_timed_csv(), "--chip=910B2", "--freq-mhz=1200", "-o=o.csv"]) == 0
    plain = [row.text("Simulated Duration(us)") for row in read_table("o.csv").rows]
    assert [row["Simulated Duration(us)"] for row in rows] == plain


@pytest.mark.parametrize(
    ("dtype", "hf32", "is_noted"),
    [("FLOAT", None, True), ("FLOAT", "NO", False), ("FLOAT16", None, False)],
)
def test_a_database_that_leaves_hf32_out_gets_a_note(dtype, hf32, is_noted, capsys):
    change = f"""
        DELETE FROM TASK WHERE globalTaskId > 0; UPDATE TASK SET endNs = startNs + 900000;
        REPLACE INTO STRING_IDS VALUES (0, 'MatMul'), (1, '{dtype}'), (6, '8,8;8,8'), (7, '{hf32}');
    """
    if hf32:
        change += "ALTER TABLE COMPUTE_TASK_INFO ADD hf32Eligible DEFAULT 7"
    (row,) = replayed(write_database(change=change))
    assert ("HF32" in row["Note"]) == is_noted
    assert ("No advice" in capsys.readouterr().out) == is_noted


@pytest.mark.parametrize("name", ["kernel_details.csv", "op_summary_1.csv"])
def test_replays_own_output_in_the_folder_is_passed_over(name):
    path = write_csv(f"run/{name}", ROWS[:1])
    for _ in range(2):
        assert run("replay", "run", "run/kernel_details_out.csv") == 0
    assert read_table("run").path == path
    os.remove(path)
    assert contents("run") == ROWS[:1]


def test_rows_still_in_a_databases_log_are_read():
    with contextlib.closing(sqlite3.connect(write_database(), isolation_level=None)) as writer:
        writer.execute("UPDATE TASK SET endNs = startNs + 7000")
        assert [row[3] for row in contents("p.db")] == [7] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP TABLE TASK", "has no table TASK"),
        ("DELETE FROM TASK", "no compute task"),
        ("UPDATE TASK SET endNs = NULL", "endNs is missing"),
        ("DELETE FROM STRING_IDS WHERE id = 1", "has no text 1"),
    ],
)
def test_a_bad_database_is_explained(change, message):
    with pytest.raises(ProfileError, match=message):
        read_table(write_database(change=change))


@pytest.mark.parametrize("write", [write_database, write_workbook])
def test_a_file_cut_short_is_explained(write):
    os.truncate(path := write(), 3000)
    with pytest.raises(ProfileError, match=r"Is it whole|damaged workbook"):
        read_table(path)


@pytest.mark.parametrize(
    ("module", "limit", "write"),
    [
        (database, "MAX_TASKS", write_database),
        (workbook, "MAX_CELLS", write_workbook),
        (workbook, "MAX_UNPACKED_BYTES", write_workbook),
        (folder, "MAX_ENTRIES", write_capture),
    ],
)
def test_limits(module, limit, write, monkeypatch):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(ProfileError, match="over the limit"):
        read_table(write())


def test_a_workbook_as_people_keep_it():
    rows = [["Relu", 4096, "FLOAT", 1.234, None, "slow?"], [], ["Relu", "8,8", "FLOAT", "2,5"]]
    path = write_workbook(totals=[["OP Type", "Count"]], ops=[["Step 3"], [], HEADER, *rows])
    assert contents(path) == [["Relu", "4096", "FLOAT", 1.234], ["Relu", "8,8", "FLOAT", 2.5]]
    assert [row.line for row in read_table(path).rows] == [4, 6]


def test_an_ambiguous_workbook_is_refused():
    with pytest.raises(ProfileError, match="sheets 'a' and 'b' both"):
        read_table(write_workbook(a=[HEADER], b=[HEADER]))
    book = openpyxl.load_workbook(write_workbook(ops=[HEADER, ["Relu", 128256, "FLOAT"]]))
    book["ops"]["B2"].number_format = "#,##0"
    book.save("p.xlsx")
    with pytest.raises(ProfileError, match="row 2: the shape 128,256 is stored as"):
        read_table("p.xlsx")


def test_of_several_ranks_replay_asks_for_one_and_calibrate_takes_all(capsys):
    write_csv("run/0/kernel_details.csv", ROWS[:2])
    write_csv("run/1/kernel_details.csv", ROWS[2:])
    assert run("replay", "run") != 0
    assert "2 profiles; name one of them: run/0/kernel_details.csv" in capsys.readouterr().err
    assert run("calibrate", "run", "chip.json") == 0


def test_the_output_is_no_false_workbook_and_spares_the_folders_profile(capsys):
    path = write_csv("run/kernel_details.csv")
    for output, message in (("o.xlsx", "name it o.csv"), (path, "overwrite the input")):
        assert run("replay", "run", output) != 0
        assert message in capsys.readouterr().err
    assert os.listdir() == ["run"]
    assert len(read_table(path).columns) == len(HEADER)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_chinese_text_stays_readable_in_a_spreadsheet(encoding):
    Path("p.csv").write_text(
        ",".join(HEADER[:3]) + ",备注\nRelu,64,FLOAT,激活\n", encoding=encoding
    )
    assert replayed("p.csv")[0]["备注"] == "激活"
    assert Path("out.csv").read_bytes().startswith(codecs.BOM_UTF8) == (encoding != "utf-8")


PROFILED = "Type,Accelerator Core,Start Time(us),Input Shapes,Input Data Types,Output Shapes\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Name,Type,Start Time(us),Duration(us)\nrelu,N/A,1,2\n", "ProfilerLevel.Level1"),
        (PROFILED + "N/A,N/A,1,N/A,N/A,N/A\n", "--task-time=l1"),
        (PROFILED + "Relu,AI_CORE,1,N/A,N/A,N/A\n", "experimental_config"),
        (PROFILED + "Re\0lu,AI_CORE,1,8,FLOAT,8\n", "line 2: there is a NUL"),
        ("Input Shapes,Input Data Types,Average Duration(us)\n4,FLOAT,1\n", "the file's name"),
    ],
)
def test_the_terminal_says_what_to_change(text, message, capsys):
    Path("p.csv").write_text(text)
    run("replay", "p.csv")
    assert message in "".join(capsys.readouterr())


def test_no_setting_is_blamed_where_shapes_were_recorded():
    rows = "Random,DSA_SQE,1,N/A,N/A,64\nRelu,AI_CORE,2,N/A,N/A,N/A\nRelu,AI_CORE,3,64,FLOAT,64\n"
    Path("p.csv").write_text(PROFILED + rows)
    notes = [row["Note"] for row in replayed("p.csv")]
    assert notes[:2] == ["DSA_SQE tasks do not run on the AI Core", "the row has no input shapes"]


def test_a_shape_with_no_quotes_is_not_timed_as_its_first_axis():
    Path("p.csv").write_text(
        "OP Type,Input Data Types,Input Shapes,Output Shapes\nGelu,FLOAT,640,32\nGelu,FLOAT,64,64\n"
    )
    cut, whole = replayed("p.csv")
    assert not cut["Simulated Duration(us)"]
    assert '"640,32", put it in quotes' in cut["Note"]
    assert whole["Simulated Duration(us)"]


def test_a_real_database(shared):
    rows = read_table(shared / "profiles/ascend_pytorch_profiler_0.db").rows
    assert len(rows) == 187 + 4
    assert [rows[0].text(name) for name in HEADER[:3]] == ["TransData", "32,3,224,224", "FLOAT"]
    assert (rows[0].number(HEADER[3]), rows[0].number("aiv_time(us)")) == (53.761, 49.913)
