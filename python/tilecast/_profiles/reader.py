"""Reads the profiler's tables, as it writes them and as spreadsheets save them again."""

from __future__ import annotations

import codecs
import csv
import functools
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator

from tilecast._errors import ProfileError
from tilecast._profiles.folder import only_profile_in
from tilecast._profiles.workbook import NumberCell, workbook_sheets

MAX_FILE_BYTES = 256 << 20
_MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-"})
_SUM_LABELS = frozenset({"total", "sum", "\u5408\u8ba1", "\u603b\u8ba1"})
_UNIT = re.compile(r"[(\[]?([mnu\xb5\u03bc]?s|%|-|cycles|[kmg]?b(/s)?)[)\]]?")

# Other spellings of op_summary's columns, as _key leaves them.
_ALIASES = {
    "name": "opname",
    "type": "optype",
    "acceleratorcore": "tasktype",
    "starttime(us)": "taskstarttime(us)",
    "duration(us)": "taskduration(us)",
    "waittime(us)": "taskwaittime(us)",
    "blocknum": "blockdim",
    "mixblocknum": "mixblockdim",
}
_KNOWN_KEY = re.compile(
    r"op(name|type)|tasktype|(sub)?blockid|blockdim|(in|out)put(shapes|datatypes|formats)"
    r"|taskduration\(us\)|[a-z0-9]+time\(us\)"
)
_MEASURE_KEY = re.compile(r".*(\(us\)|\(%\)|ratio|rate)")

_GROUP_SPACES = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_NUMBER_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?"),
}


class Table:
    """A file's rows. Columns are found by op_summary's names, however the file spells them."""

    def __init__(self, path: str, columns: list[str], delimiter: str) -> None:
        self.path = path
        self.columns = columns
        self.rows: list[Row] = []
        self.needs_bom = False  # for a spreadsheet to read a UTF-8 copy as it read this file
        self._delimiter = delimiter
        self._positions: dict[str, list[int]] = {}
        self._decimal_marks: dict[int, str | None] = {}
        for position, column in enumerate(columns):
            self._positions.setdefault(_key(column), []).append(position)

    def has(self, name: str) -> bool:
        return _key(name) in self._positions

    @functools.cached_property
    def has_shapes(self) -> bool:
        return any(row.text("Input Shapes") for row in self.rows)

    def position(self, name: str) -> int | None:
        """The column's index in `columns` and in each row's `cells`."""
        positions = self._positions.get(_key(name), [])
        if len(positions) > 1:
            # A list of shapes may have a "Name" or "Type" of its own beside the profiler's.
            positions = [p for p in positions if _bare(self.columns[p]) == _key(name)] or positions
        if len(positions) > 1:
            raise ProfileError(
                f"{self.path}: columns {positions[0] + 1} and {positions[1] + 1} are both "
                f"{name!r}; remove or rename one"
            )
        return positions[0] if positions else None

    def decimal_mark(self, position: int) -> str | None:
        """What the column's other numbers, or else the file's, say that 1,234 or 1.234 means."""
        if position not in self._decimal_marks:
            self._decimal_marks[position] = self._mark_shown_in(position) or self._file_mark
        return self._decimal_marks[position]

    @functools.cached_property
    def _file_mark(self) -> str | None:
        marks = [
            self._mark_shown_in(positions[0])
            for key, positions in self._positions.items()
            # A start time ends with a tab, so a spreadsheet keeps it as text, point and all.
            if _MEASURE_KEY.fullmatch(key) and key != "taskstarttime(us)"
        ]
        if any(marks):
            return max(".,", key=marks.count)
        return None

    def _mark_shown_in(self, position: int) -> str | None:
        for row in self.rows:
            readings = _readings(row.cells[position])
            if len(readings) == 1 and not isinstance(row.cells[position], NumberCell):
                return next(iter(readings))
        return None

    def number_in(self, row: Row, position: int) -> float:
        cell = row.cells[position].strip()
        where = f"{self.path}, row {row.line}: {self.columns[position].strip()} is {cell[:40]!r}"
        readings = _readings(cell)
        if not readings:
            raise ProfileError(f"{where}, which is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        is_exact = isinstance(row.cells[position], NumberCell)
        mark = "." if is_exact else self.decimal_mark(position)
        if mark is None and "," in cell and self._delimiter != ";":
            raise ProfileError(
                f"{where}, which could be {readings[',']:g} or {readings['.']:g}; "
                "write it with a decimal point and no thousands separator"
            )
        return readings[mark or ("," if "," in cell else ".")]


class Row:
    """One data row. `line` counts the file's rows from 1, as a spreadsheet does."""

    __slots__ = ("_table", "cells", "line")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self._table = table
        self.line = line
        self.cells = cells

    @property
    def table(self) -> Table:
        return self._table

    def text(self, name: str) -> str | None:
        """The cell without padding or the quotes around shapes; None where there is no value.

        A lone scalar's shape, which the profiler writes as two quotes, gives "".
        """
        position = self._table.position(name)
        text = "" if position is None else self.cells[position].strip()
        if text.lower() in _MISSING:
            return None
        if len(text) > 1 and text[0] == text[-1] == '"':
            return text[1:-1]
        return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text

    def number(self, name: str) -> float | None:
        """None where there is no value. Text that is no finite number is a ProfileError."""
        position = self._table.position(name)
        if position is None or self.cells[position].strip().lower() in _MISSING:
            return None
        return self._table.number_in(self, position)


def read_table(path: str | os.PathLike[str]) -> Table:
    """Reads op_summary, kernel_details, PipeUtilization.csv or a list of shapes.

    `path` is a CSV file, a workbook, the profiler's database, or its output folder.
    """
    name = os.fspath(path)
    if os.path.isdir(name):
        name = only_profile_in(name)
    if _is_database(name):
        from tilecast._profiles.database import database_rows  # some Pythons lack sqlite3

        return _table(name, enumerate(database_rows(name), 1), ",")
    data = _read_bytes(name)
    if data.startswith(b"PK\x03\x04"):
        return _workbook_table(name, data)
    text = _decode(name, data)
    lines = io.StringIO(text, newline="").readlines()
    title_lines, delimiter = _find_header(name, lines)
    records = _records(name, lines[title_lines:], delimiter, first_row=title_lines + 1)
    table = _table(name, records, delimiter)
    table.needs_bom = not text.isascii() and not data.startswith(text.encode())
    return table


def _workbook_table(path: str, data: bytes) -> Table:
    """From the sheet that has shapes, or else the one with the most known column names."""
    tables = {}
    for title, rows in workbook_sheets(path, data).items():
        counts = [_count_known(cells) for cells in rows[:_MAX_TITLE_LINES]]
        if any(counts):
            start = counts.index(max(counts))
            # Cells cannot spill over here, so one beside the table is only a remark.
            width = max(index for index, cell in enumerate(rows[start], 1) if cell.strip())
            records = enumerate((cells[:width] for cells in rows[start:]), start + 1)
            tables[title] = _table(path, records, ",")
    if not tables:
        raise _no_header(path)
    with_shapes = [title for title, table in tables.items() if table.has("Input Shapes")]
    if len(with_shapes) > 1:
        raise ProfileError(
            f"{path}: sheets {with_shapes[0]!r} and {with_shapes[1]!r} both hold operators; "
            "hide or remove all but one"
        )
    table = max(tables.values(), key=lambda t: (t.has("Input Shapes"), _count_known(t.columns)))
    positions = map(table.position, ("Input Shapes", "Output Shapes"))
    for position in (each for each in positions if each is not None):
        for row in table.rows:
            cell = row.cells[position]
            if isinstance(cell, NumberCell) and cell.shows_thousands:
                raise ProfileError(
                    f"{path}, row {row.line}: the shape {float(cell):,.0f} is stored as the one "
                    f"number {cell}; format the column as text and type the shape again"
                )
    cells = itertools.chain(table.columns, *(row.cells for row in table.rows))
    table.needs_bom = not all(map(str.isascii, cells))
    return table


def _table(name: str, records: Iterator[tuple[int, list[str]]], delimiter: str) -> Table:
    _, header = next(records)
    while not header[-1].strip():  # msprof op ends every line with a comma
        header.pop()
    table = Table(name, header, delimiter)
    width = len(header)
    for line, cells in records:
        if any(cell.strip() for cell in cells[width:]):
            raise ProfileError(
                f"{name}, row {line}: {len(cells)} cells under {width} column names; "
                f"put quotes around any cell that holds {delimiter!r}, such as a shape"
            )
        cells = cells[:width] + [""] * (width - len(cells))
        row = Row(table, line, cells)
        if cells != header and _holds_data(row):
            table.rows.append(row)
    return table


def _holds_data(row: Row) -> bool:
    """False for the empty rows, remarks, units and sums that people add."""
    filled = [text for cell in row.cells if (text := cell.strip().lower())]
    if not filled or (len(filled) == 1 and filled[0].startswith(("#", "```"))):
        return False
    if all(_UNIT.fullmatch(text) for text in filled):
        return False
    if filled[0].rstrip(":") not in _SUM_LABELS:
        return True
    # An operator may be called Sum too, but its row has more text than that one word.
    return row.text("OP Type") is not None and not all(map(_readings, filled[1:]))


def _bare(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).lower().replace("\u03bc", "u")
    return re.sub(r"[\s_\-\"\ufeff\u200b]", "", plain)


@functools.lru_cache(maxsize=1024)
def _key(name: str) -> str:
    bare = _bare(name)
    return _ALIASES.get(bare, bare)


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can explain it."""
    text = unicodedata.normalize("NFKC", cell).strip().lstrip("'").replace("\u2212", "-")
    text = _GROUP_SPACES.sub("", text)
    readings = {}
    for mark, grouping in (".,", ",."):
        if _NUMBER_BY_DECIMAL_MARK[mark].fullmatch(text):
            value = float(text.replace(grouping, "").replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings


def _is_database(path: str) -> bool:
    if not os.path.isfile(path):  # a look at a pipe would use up its start
        return False
    try:
        with open(path, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False  # _read_bytes says why


def _read_bytes(path: str) -> bytes:
    try:
        too_large = os.path.getsize(path) > MAX_FILE_BYTES
        with open(path, "rb") as file:
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise ProfileError(f"cannot read {path}: {error.strerror}") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise ProfileError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB; split it")
    return data


def _decode(path: str, data: bytes) -> str:
    if data.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise ProfileError(
            f"{path} is an .xls workbook, a locked one or an archive; save it as .xlsx or CSV, "
            "or unpack it"
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    else:
        encodings = ["utf-8-sig", "gb18030", "cp1252"]  # GB18030 includes GBK
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.rstrip("\x1a")
        if encoding == encodings[0] and text.count("\0") * 10 < len(text):  # else it is no text
            line = text.count("\n", 0, text.index("\0")) + 1
            raise ProfileError(f"{path}, line {line}: there is a NUL character; remove it")
    raise ProfileError(f"{path} is not text in UTF-8, UTF-16 or GBK; save it as CSV in UTF-8")


def _find_header(path: str, lines: list[str]) -> tuple[int, str]:
    """The line and delimiter that give the most known column names.

    csv.Sniffer would be misled, because shapes are full of commas and semicolons.
    """
    if not any(line.strip() for line in lines):
        raise ProfileError(f"{path} is empty")
    best_count, best = 0, (0, ",")
    for (index, line), delimiter in itertools.product(
        enumerate(lines[:_MAX_TITLE_LINES]), _DELIMITERS
    ):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
        count = _count_known(cells)
        if count > best_count:
            best_count, best = count, (index, delimiter)
    if best_count == 0:
        raise _no_header(path)
    return best


def _count_known(cells: Iterable[str]) -> int:
    return sum(_KNOWN_KEY.fullmatch(_key(cell)) is not None for cell in cells)


def _no_header(path: str) -> ProfileError:
    return ProfileError(
        f"{path} has no usable column: none of its first {_MAX_TITLE_LINES} rows names a "
        "profiler column such as 'OP Type', 'Input Shapes' or 'aiv_time(us)'"
    )


def _records(
    path: str, lines: list[str], delimiter: str, first_row: int
) -> Iterator[tuple[int, list[str]]]:
    # An extra last line shows whether a quote was left open: it then joins the open cell.
    end = "\x1a"
    reader = csv.reader([*lines, end], delimiter=delimiter, skipinitialspace=True)
    row = first_row
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                if cells == [end]:
                    return
                raise ProfileError(f"{path}, row {row}: a quote is never closed")
            yield row, cells
            row += 1
    except csv.Error as error:
        raise ProfileError(f"{path}, row {row}: {error}; is a quote left open?") from None
