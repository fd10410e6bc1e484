"""Where a copy of a profile may be written."""

from __future__ import annotations

import os

from tilecast._errors import UsageError
from tilecast._profiles.reader import Table


def check_csv_output(path: str, table: Table) -> None:
    stem, suffix = os.path.splitext(path)
    if suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".db"):
        raise UsageError(f"-o {path} would hold CSV text, not {suffix}; name it {stem}.csv")
    if os.path.realpath(path) == os.path.realpath(table.path):  # which may lie in a given folder
        raise UsageError(f"-o {path} would overwrite the input; give another name")
