"""Saves a sweep's rows as they come, and finds those that an earlier run saved."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tilecast._base.files_read import Reads, file_digest
from tilecast._errors import OutputError, UsageError, warn
from tilecast._search.sweep import saved_format
from tilecast._search.sweep.fingerprint import Fingerprint, simulator_digest
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Params, Row

Save = bool | str | os.PathLike[str] | None

_ABANDONED_AFTER_S = 30 * 24 * 3600


class Journal:
    """It only ever appends, so the rows of other kernels, chips and releases stay in the file."""

    def __init__(self, path: Path, job: Job, job_digest: str, lines: str) -> None:
        self.path = path
        self.other_rows = 0
        self._job = job
        self._job_digest = job_digest
        self._lines = lines
        self._saved: dict[str, dict[str, Any]] = {}
        self._encoding = "utf-8"
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot save the sweep in {path}: it is not a file")
        ends_in_newline = True
        if path.exists() and path.stat().st_size > 0:
            ends_in_newline = self._read()
        self._file = path.open("ab", buffering=0)
        if self._file.tell() == 0:
            self._write(saved_format.HEADER)
        if not ends_in_newline:
            self._write("")

    @property
    def has_rows(self) -> bool:
        return bool(self._saved)

    def find(self, key: str, params: Params) -> Row | None:
        figures = self._saved.get(key)
        return None if figures is None else Row(params, **figures)

    def add(self, key: str, index: int, row: Row, reads: Reads) -> None:
        if self._file.closed:
            return
        try:
            self._write(
                saved_format.row_line(
                    row, index, key, self._job, self._job_digest, self._lines, reads
                )
            )
        except OSError as error:  # a full disk should not cost the rows in memory too
            warn(f"no more rows are saved in {self.path}: {error.strerror}")
            self.close()

    def close(self) -> None:
        self._file.close()

    def _write(self, line: str) -> None:
        self._file.write(f"{line}\n".encode(self._encoding))

    def _read(self) -> bool:
        reader = saved_format.Reader(self.path, advice="give another name")
        digest_of = functools.cache(file_digest)
        for entry in reader.entries():  # a damaged line's candidate runs again
            if entry.job != self._job_digest:
                self.other_rows += 1
                continue
            names_lines = entry.figures["warnings"] or entry.figures["rejected"]
            if (entry.lines == self._lines or not names_lines) and all(
                digest_of(path) == digest for path, digest in entry.reads.items()
            ):
                self._saved[entry.point] = entry.figures
        self._encoding = reader.encoding
        return reader.ends_in_newline


@contextlib.contextmanager
def open_journal(
    save: Save, job: Job, code: Fingerprint, values: Fingerprint
) -> Iterator[Journal | None]:
    """Without a path, the rows go to the user's cache and stay only until the sweep is whole."""
    if save is False:
        yield None
        return
    options = sorted(job.chip_options.items())
    is_temporary = save is None or save is True
    doubt = code.doubt or values.doubt
    if doubt and is_temporary:  # nothing could resume from its rows
        yield None
        return
    kernel_digest = os.urandom(16) if doubt else code.digest
    digest = Fingerprint(
        kernel_digest, job.chip_json, options, job.hit_ratio, simulator_digest()
    ).digest
    lines = code.lines_digest + values.lines_digest
    if is_temporary:
        journal = _open_in_cache(job, digest, lines)
    else:
        journal = _open_named(save, job, digest, lines, doubt)
    if journal is None:
        yield None
        return
    with contextlib.closing(journal):
        yield journal
    if is_temporary:
        journal.path.unlink(missing_ok=True)


def _open_named(save: Any, job: Job, digest: str, lines: str, doubt: str | None) -> Journal:
    if not isinstance(save, str | os.PathLike):
        raise UsageError(f"save must be a file's path or False, not {save!r:.80}")
    try:
        journal = Journal(Path(save).expanduser(), job, digest, lines)
    except OSError as error:
        raise OutputError(f"cannot save the sweep in {save}: {error.strerror}") from None
    if journal.other_rows and doubt:
        warn(f"the rows in {save} are not used, since the kernel may have changed: {doubt}")
    elif journal.other_rows and not journal.has_rows:
        warn(
            f"the {journal.other_rows} rows in {save} are of another kernel, chip or version of "
            "tilecast; they stay in the file for load_sweep, and every candidate runs again"
        )
    return journal


def _open_in_cache(job: Job, digest: str, lines: str) -> Journal | None:
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilecast")
        for old in folder.glob("sweep-*.jsonl"):
            with contextlib.suppress(FileNotFoundError):  # another sweep has just finished
                if time.time() - old.stat().st_mtime > _ABANDONED_AFTER_S:
                    old.unlink()
        path = folder / f"sweep-{digest}.jsonl"
        try:
            return Journal(path, job, digest, lines)
        except UsageError:  # damaged
            path.unlink()
            return Journal(path, job, digest, lines)
    except (OSError, RuntimeError):  # no home, or a read-only one
        return None
