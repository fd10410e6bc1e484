import contextlib
import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilecast._errors import ProfileError
from tilecast._profiles import reader
from tilecast._profiles.reader import read_table

HEADER = ["Op Name", "OP Type", "Block Dim", "Input Shapes", "Task Duration(us)", "aiv_time(us)"]
ROWS = [
    ["加法", "Add", 40, '"32,1024;1024"', 6.712, "N/A"],
    ["mul", "Mul", 1, '""', 1892.5, 0.25],
]
EXPECTED = [("加法", "Add", "32,1024;1024", 40, 6.712, None), ("mul", "Mul", "", 1, 1892.5, 0.25)]


def saved(*, header=HEADER, delimiter=",", mark=".", end="\n", before="", after=""):
    text = io.StringIO()
    rows = [[str(c).replace(".", mark) if isinstance(c, float) else c for c in r] for r in ROWS]
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows([header, *rows])
    return before + text.getvalue() + after


def read(content, encoding="utf-8"):
    Path("p.csv").write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    return read_table("p.csv")


def contents(table):
    return [
        (
            *map(row.text, ("Op Name", "OP Type", "Input Shapes")),
            *map(row.number, ("Block Dim", "Task Duration(us)", "aiv_time(us)")),
        )
        for row in table.rows
    ]


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"]),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    before=st.sampled_from(["", "Run 3, Monday\n\n", "sep=;\n", ";;;\n", 'The 5" board\n']),
    after=st.sampled_from(["", "\n\n", "# end\n", "Total\n"]),
)
def test_a_resaved_file_reads_the_same(encoding, **form):
    assert contents(read(saved(**form), encoding)) == EXPECTED


@pytest.mark.parametrize(
    "header",
    [
        ["Name", "Type", "Block Num", "Input Shapes", "Duration(us)", "aiv_time(us)"],
        [" op name", "OP_TYPE", "block dim", "INPUT SHAPES", "Task Duration (μs)", "AIV_time(us)"],
    ],
)
def test_columns_are_found_under_other_spellings(header):
    table = read(saved(header=header))
    assert contents(table) == EXPECTED
    assert table.columns == [name.lstrip() for name in header]
    assert table.has("OP Type")
    assert not table.has("Attributes")
    assert table.rows[0].text("Attributes") is None


def test_a_row_of_sums_is_told_from_an_operator_called_sum():
    table = read("OP Type,Input Data Types,Task Duration(us)\nSum,FLOAT,2\nAdd,FLOAT,3\nTotal,,5\n")
    assert [row.text("OP Type") for row in table.rows] == ["Sum", "Add"]


def test_rows_keep_their_text_and_their_number_in_the_file():
    table = read('title\n\nOP Type,Start Time(us),\n"A\nB",1.5\t,\n\nC,NA,\n')
    assert [(row.line, row.cells) for row in table.rows] == [
        (4, ["A\nB", "1.5\t"]),
        (6, ["C", "NA"]),
    ]
    assert [row.number("Task Start Time(us)") for row in table.rows] == [1.5, None]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ('aiv_time(us)\n"1,234"\n0.5\n', 1234),
        ('aiv_time(us)\n"1,234"\n"0,5"\n', 1.234),
        ("aiv_time(us);aiv_vec_ratio\n1.234;0,5\n", 1234),
        ("aiv_time(us);OP Type\n1,234;Add\n", 1.234),
        ("aiv_time(us);OP Type\n1.234;Add\n", 1.234),
        ("aiv_time(us);OP Type\n1 234,5;Add\n", 1234.5),
        ("aiv_time(us);OP Type\n1,5E+03;Add\n", 1500),
    ],
)
def test_other_numbers_say_what_a_separator_means(content, value):
    assert read(content).rows[0].number("aiv_time(us)") == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no usable column"),
        (b"PK\x03\x04...", "workbook"),
        (b"\x89PNG\0\0\0", "not text"),
        ("OP Type,Input Shapes\nAdd,32,1024\n", "row 2: 3 cells under 2 column names"),
        ('OP Type,Input Shapes\nAdd,"32\nMul,4\n', "row 2: a quote is never closed"),
        ("aiv_time(us)\n1\nfast\n", "row 3: aiv_time.us. is 'fast', which is not a number"),
        ("aiv_time(us)\n1e999\n", "not a number"),
        ('aiv_time(us)\n"1,234"\n', "could be 1.234 or 1234"),
        ("aiv_time(us),aiv_time(us)\n1,2\n", "columns 1 and 2 are both"),
    ],
)
def test_a_bad_file_is_explained(content, message):
    with pytest.raises(ProfileError, match=message):
        contents(read(content))


def test_a_missing_or_huge_file_is_refused(monkeypatch):
    with pytest.raises(ProfileError, match="cannot read nowhere"):
        read_table("nowhere.csv")
    with pytest.raises(ProfileError, match="holds no profile"):
        read_table(".")
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 10)
    with pytest.raises(ProfileError, match="over the limit"):
        read(saved())


@given(st.text(',;"\t\r\n 1.eN/A', max_size=40))
def test_any_text_gives_whole_rows_or_a_profile_error(tail):
    with contextlib.suppress(ProfileError):
        table = read("OP Type,aiv_time(us)\n" + tail)
        assert all(len(row.cells) == 2 for row in table.rows)
        contents(table)


def test_real_files_are_read_whole(shared):
    for path in [*shared.glob("profiles/*.csv"), *shared.glob("measurements/ops/*.csv")]:
        table = read_table(path)
        assert len(table.rows) == len(path.read_text().splitlines()) - 1
        assert all(any(cells[3:]) for cells in contents(table) if cells[1])
    first = read_table(shared / "profiles/kernel_details_910B4_llm_train.csv").rows[0]
    assert (first.text("OP Type"), first.number("Task Duration(us)")) == ("ZerosLike", 1892.92)
