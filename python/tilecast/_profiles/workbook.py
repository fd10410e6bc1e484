"""The sheets of an .xlsx workbook, as rows of text."""

from __future__ import annotations

import io
import warnings
import zipfile
from typing import Any

from tilecast._errors import ProfileError

MAX_UNPACKED_BYTES = 256 << 20
MAX_CELLS = 5_000_000


class NumberCell(str):
    """A cell that held a number, so its point is surely a decimal point."""

    shows_thousands = False


def workbook_sheets(path: str, data: bytes) -> dict[str, list[list[str]]]:
    """The visible sheets by name. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ProfileError(
                    f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB; "
                    "save its sheet as CSV"
                )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and other parts that we do not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return _visible_sheets(path, book)
    except ProfileError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip, XML and its own parsing through
        raise ProfileError(
            f"{path} is an archive or a damaged workbook ({type(error).__name__}); "
            "unpack it, or save it again as .xlsx or CSV"
        ) from None


def _visible_sheets(path: str, book: Any) -> dict[str, list[list[str]]]:
    sheets: dict[str, list[list[str]]] = {}
    count = 0
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
        rows = sheets[sheet.title] = []
        for cells in sheet.iter_rows():
            count += len(cells) or 1
            if count > MAX_CELLS:
                raise ProfileError(
                    f"{path} is over the limit of {MAX_CELLS:,} cells; save its sheet as CSV"
                )
            rows.append([_text(cell) for cell in cells])
    return sheets


def _text(cell: Any) -> str:
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else str(cell.value)
    number = NumberCell(repr(cell.value).removesuffix(".0"))
    if abs(cell.value) >= 1000 and "#,#" in cell.number_format:
        number.shows_thousands = True
    return number
