"""Writing files so that they appear whole or not at all."""

from __future__ import annotations

import itertools
import os
import time

from tilecast._errors import OutputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import BinaryIO

_FOLDER_MODE = 0o750
_FILE_MODE = 0o600
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_folders_claimed: dict[str, object] = {}


def claim_default_folder() -> str:
    """A free MSKPP<timestamp> path in the working directory. It is not made yet."""
    stem = os.path.abspath("MSKPP" + time.strftime("%Y%m%d%H%M%S", time.gmtime()))
    claim = object()
    paths = (f"{stem}_{number}" if number else stem for number in itertools.count())
    return next(
        path
        for path in paths
        if not os.path.lexists(path) and _folders_claimed.setdefault(path, claim) is claim
    )


def release_default_folder(path: str) -> None:
    """From now on only the folder itself, if it was made, keeps its name from other blocks."""
    _folders_claimed.pop(path, None)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return "'" + cell if cell.startswith(_FORMULA_STARTS) else cell


def csv_text(
    rows: Iterable[Iterable[object]], *, quote_all: bool = False, line_end: str = "\n"
) -> str:
    import csv
    import io

    lines = []
    buffer = io.StringIO()
    # Written with CRLF, so that a cell holding either character is quoted.
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    for row in rows:
        writer.writerow(row)
        lines.append(buffer.getvalue()[:-2] + line_end)
        buffer.seek(0)
        buffer.truncate()
    return "".join(lines)


class OutputFiles:
    """Stages files under temporary names, and renames them all when its block ends well.

    Folders are made only when a file is opened, and removed again after an error.
    """

    def __init__(self, folder: str | os.PathLike[str], *, must_be_new: bool = False) -> None:
        self.folder = os.path.abspath(folder)
        self.names: list[str] = []  # relative to the folder
        self._must_be_new = must_be_new
        self._staged: list[tuple[str, str]] = []
        self._made_folders: list[str] = []

    def open(self, name: str) -> BinaryIO:
        """A new binary file, which the caller closes. `name` may lie in a subfolder."""
        while self._must_be_new:
            try:
                os.mkdir(self.folder, _FOLDER_MODE)
            except FileExistsError:  # another process took the name
                self.folder += f"_{os.getpid()}"
            else:
                self._made_folders.append(self.folder)
                self._must_be_new = False
        path = os.path.join(self.folder, name)
        parent, base = os.path.split(path)
        self._make_folder(parent)
        if os.path.isdir(path):
            raise IsADirectoryError(21, "it is a folder", path)
        staged = os.path.join(parent, f".{base[:100]}.{os.urandom(4).hex()}.tmp")
        self._staged.append((staged, path))
        self.names.append(name)
        return open(staged, "xb", opener=lambda file, flags: os.open(file, flags, _FILE_MODE))

    def write(self, name: str, text: str) -> None:
        with self.open(name) as file:
            file.write(text.encode("utf-8", "replace"))

    def _make_folder(self, path: str) -> None:
        if not os.path.isdir(path):
            self._make_folder(os.path.dirname(path))
            os.makedirs(path, _FOLDER_MODE, exist_ok=True)
            self._made_folders.append(path)

    def __enter__(self) -> OutputFiles:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            try:
                for staged, path in self._staged:
                    os.replace(staged, path)
                return
            except OSError as failure:
                error = failure
        self._discard()
        if isinstance(error, OSError) and not isinstance(error, OutputError):
            where = self._staged[-1][1] if self._staged else error.filename or self.folder
            reason = (
                "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            )
            raise OutputError(f"cannot write {where}: {reason or error}") from None

    def _discard(self) -> None:
        from contextlib import suppress

        for staged, _ in self._staged:
            with suppress(OSError):
                os.remove(staged)
        for folder in reversed(self._made_folders):
            with suppress(OSError):
                os.rmdir(folder)


def write_file(path: str | os.PathLike[str], text: str) -> None:
    """Write one text file whole."""
    folder, name = os.path.split(os.path.abspath(path))
    with OutputFiles(folder) as files:
        files.write(name, text)
