"""The file of finished rows: a header line, then one line of JSON for each row as it comes."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from tilecast._errors import OutputError, UsageError, warn
from tilecast._search.sweep.fingerprint import Fingerprint, simulator_digest
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Params, Row, figures_of, params_text

Save = bool | str | os.PathLike[str] | None

FORMAT = "tilecast-sweep"
VERSION = 1
_MAX_LINE_BYTES = 1 << 20
_ABANDONED_AFTER_S = 30 * 24 * 3600
_NUMBER, _TEXT = (int, float, type(None)), (str, type(None))
_FIELD_TYPES: dict[str, type | tuple[type, ...]] = {
    "duration_us": _NUMBER,
    "rejected": _TEXT,
    "limit": _TEXT,
    "is_tie": bool,
    "bottleneck": _TEXT,
    "verdict": _TEXT,
    "lower_bound_us": _NUMBER,
    "l2_hit_ratio": _NUMBER,
    "pipe_utilization": dict,
    "buffer_peak_bytes": dict,
    "warnings": list,
}


class Journal:
    """Each line names its job, so that one file can serve several kernels and chips."""

    def __init__(self, path: Path, job_digest: str) -> None:
        self.path = path
        self.other_rows = 0
        self._job_digest = job_digest
        self._saved: dict[str, dict[str, Any]] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot save the sweep in {path}: it is not a file")
        ends_in_newline = True
        if path.exists() and path.stat().st_size > 0:
            with path.open("rb") as file:
                ends_in_newline = self._read(file)
        self._file = path.open("ab", buffering=0)
        if self._file.tell() == 0:
            self._write({"format": FORMAT, "version": VERSION})
        if not ends_in_newline:
            self._file.write(b"\n")

    @property
    def has_rows(self) -> bool:
        return bool(self._saved)

    def find(self, key: str, params: Params) -> Row | None:
        figures = self._saved.get(key)
        return None if figures is None else Row(params, **figures)

    def add(self, key: str, row: Row) -> None:
        if self._file.closed:
            return
        keys = {"job": self._job_digest, "point": key}
        try:
            self._write({"params": params_text(row.params), **keys, "row": figures_of(row)})
        except OSError as error:  # a full disk should not cost the rows in memory too
            warn(f"no more rows are saved in {self.path}: {error.strerror}")
            self.close()

    def close(self) -> None:
        self._file.close()

    def _write(self, record: dict[str, Any]) -> None:
        self._file.write(json.dumps(record).encode() + b"\n")

    def _read(self, file: BinaryIO) -> bool:
        line = file.readline(_MAX_LINE_BYTES)
        header = _parse(line)
        if header.get("format") != FORMAT:
            raise UsageError(f"{self.path} exists and is not a saved sweep; give another name")
        if header.get("version") != VERSION:
            raise UsageError(
                f"{self.path} is a saved sweep of version {header.get('version')!r:.20}, "
                f"and this tilecast reads version {VERSION}; give another name"
            )
        for line in iter(lambda: file.readline(_MAX_LINE_BYTES), b""):
            record = _parse(line)
            # A line that a crash cut short is skipped, and its candidate runs again.
            if not isinstance(record.get("point"), str) or not _is_row(record.get("row")):
                continue
            if record.get("job") == self._job_digest:
                self._saved[record["point"]] = record["row"]
            else:
                self.other_rows += 1
        return line.endswith(b"\n")


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _is_row(figures: object) -> bool:
    if not isinstance(figures, dict) or figures.keys() != _FIELD_TYPES.keys():
        return False
    if not all(isinstance(figures[name], kinds) for name, kinds in _FIELD_TYPES.items()):
        return False
    amounts = [*figures["pipe_utilization"].values(), *figures["buffer_peak_bytes"].values()]
    if not all(isinstance(amount, int | float) for amount in amounts):
        return False
    if figures["duration_us"] is None:
        return figures["rejected"] is not None and figures["limit"] is not None
    return figures["rejected"] is None and bool(figures["duration_us"] > 0)


@contextlib.contextmanager
def open_journal(save: Save, job: Job, kernel_digest: str) -> Iterator[Journal | None]:
    """Without a path, the rows go to the user's cache and stay only until the sweep is whole."""
    if save is False:
        yield None
        return
    options = sorted(job.chip_options.items())
    digest = Fingerprint(kernel_digest, job.chip_json, options, simulator_digest()).digest
    is_temporary = save is None or save is True
    journal = _open_in_cache(digest) if is_temporary else _open_named(save, digest)
    if journal is None:
        yield None
        return
    with contextlib.closing(journal):
        yield journal
    if is_temporary:
        journal.path.unlink(missing_ok=True)


def _open_named(save: Any, digest: str) -> Journal:
    if not isinstance(save, str | os.PathLike):
        raise UsageError(f"save must be a file's path or False, not {save!r:.80}")
    try:
        journal = Journal(Path(save).expanduser(), digest)
    except OSError as error:
        raise OutputError(f"cannot save the sweep in {save}: {error.strerror}") from None
    if journal.other_rows and not journal.has_rows:
        warn(
            f"the {journal.other_rows} rows in {save} are of another kernel, chip or version of "
            "tilecast; they stay in the file, and every candidate runs again"
        )
    return journal


def _open_in_cache(digest: str) -> Journal | None:
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilecast")
        for old in folder.glob("sweep-*.jsonl"):
            with contextlib.suppress(FileNotFoundError):  # another sweep has just finished
                if time.time() - old.stat().st_mtime > _ABANDONED_AFTER_S:
                    old.unlink()
        path = folder / f"sweep-{digest}.jsonl"
        try:
            return Journal(path, digest)
        except UsageError:  # damaged
            path.unlink()
            return Journal(path, digest)
    except (OSError, RuntimeError):  # no home, or a read-only one
        return None
