"""`load_sweep`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from tilecast._errors import ArgumentTypeError, UsageError, warn
from tilecast._search.sweep.ranking import RankedRows
from tilecast._search.sweep.row import Row
from tilecast._search.sweep.saved_format import Entry, Reader
from tilecast._search.sweep.saved_params import params_from_literals, params_from_text


class SavedSweep(RankedRows):
    """What `load_sweep` returns: the rows of one kernel on one chip.

    Attributes:
        others: The file's other sweeps, the latest first.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        # Workers finish in any order, and the order of the space decides between equal times.
        ordered = sorted(entries, key=lambda entry: entry.index or 0)
        chip_name = ordered[0].chip_name if ordered else None
        super().__init__([_row_of(entry) for entry in ordered], chip_name)
        self.others: list[SavedSweep] = []


def load_sweep(path: str | os.PathLike[str]) -> SavedSweep:
    """Open the rows that `sweep` or `tune` saved, in this release or an earlier one.

    It needs no kernel, simulates nothing and does not change the file.

    Args:
        path: The file that `save=` named.

    Returns:
        A `SavedSweep`. If the file holds several kernels, chips or releases, it is the last sweep.

    Raises:
        Error: The file cannot be read, or has a damaged line.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"load_sweep takes a file's path, not {path!r:.80}")
    file = Path(os.path.expanduser(path))
    if not os.path.isfile(file):
        problem = "it is not a file" if os.path.exists(file) else "there is no such file"
        raise UsageError(f"cannot read the sweep in {file}: {problem}")
    reader = Reader(file, advice="give the file that `save=` named")
    jobs: dict[str, dict[str, Entry]] = {}
    try:
        for entry in reader.entries():
            points = jobs[entry.job] = jobs.pop(entry.job, {})  # the latest job stands last
            points[entry.point] = entry
    except OSError as error:
        raise UsageError(f"cannot read the sweep in {file}: {error.strerror}") from None
    if reader.bad_lines:
        raise UsageError(
            f"{file}:{reader.bad_lines[0]}: this line is not a row of a saved sweep; "
            "repair it or delete it"
        )
    # A sweep that resumed after a crash has written on behind the unfinished line.
    if cut := [number for number in reader.cut_lines if number != reader.last_line]:
        warn(f"{len(cut):,} unfinished row(s) in {file} are left out, the first at line {cut[0]}")
    last, *others = [SavedSweep(points.values()) for points in reversed(jobs.values())] or [
        SavedSweep([])
    ]
    last.others = others
    if others:
        warn(
            f"{file} holds {len(jobs):,} sweeps, of different kernels, chips or versions of "
            "tilecast; `rows` and `best` are of the last one, and `others` has the rest"
        )
    return last


def _row_of(entry: Entry) -> Row:
    if entry.literals is None:
        return Row(params_from_text(entry.params_text, entry.point), **entry.figures)
    return Row(params_from_literals(entry.literals), **entry.figures)
