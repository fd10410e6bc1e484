"""Where the results of reading a profile may be written."""

from __future__ import annotations

import os
from contextlib import suppress

from tilecast._base.files import OutputFiles
from tilecast._errors import UsageError
from tilecast._profiles.reader import Table


class _TrialEndedError(Exception):
    """Makes OutputFiles take back all that it made."""


def check_output(option: str, path: str, source: str) -> None:
    """Tries the path out before any long work starts, and leaves nothing behind."""
    if os.path.isdir(os.path.abspath(path)) or path.endswith(os.sep):
        raise UsageError(f"{option} {path} is a folder; give a file's name")
    if os.path.realpath(path) == os.path.realpath(source):
        raise UsageError(f"{option} {path} would overwrite the input; give another name")
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{option} {path} is a device or a pipe; give a file's name")
    folder, name = os.path.split(os.path.abspath(path))
    with suppress(_TrialEndedError), OutputFiles(folder) as files:
        files.open(name).close()
        with suppress(FileNotFoundError):
            os.lstat(path)  # fails if the name is too long
        raise _TrialEndedError


def check_csv_output(path: str, table: Table) -> None:
    stem, suffix = os.path.splitext(path)
    if suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".db"):
        raise UsageError(f"-o {path} would hold CSV text, not {suffix}; name it {stem}.csv")
    if os.path.realpath(path) == os.path.realpath(table.path):  # which may lie in a given folder
        raise UsageError(f"-o {path} would overwrite the input; give another name")
