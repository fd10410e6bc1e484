"""Format 1 of a saved sweep: a header line, then one line of JSON for each row.

Every later release must read these files. So the keys "params", "job", "point" and "row" stay as
they are, and whatever is added stands beside them and is optional.
"""

from __future__ import annotations

import codecs
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilecast._errors import LimitError, UsageError
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import Row, params_text
from tilecast._search.sweep.saved_params import literals_of

FORMAT = "tilecast-sweep"
VERSION = 1
HEADER = json.dumps({"format": FORMAT, "version": VERSION})

_ROW_START = '{"params": '
_MAX_HEADER_LENGTH = 1 << 16
_MAX_LINE_LENGTH = 1 << 26
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_NUMBER, _TEXT = (int, float, type(None)), (str, type(None))
_Types = dict[str, type | tuple[type, ...]]
_ROW_TYPES: _Types = {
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
_LINE_TYPES: _Types = {
    "params": str,
    "job": str,
    "point": str,
    "row": dict,
    # Release 0.1 wrote none of the rest.
    "values": (dict, type(None)),
    "index": (int, type(None)),
    "chip": _TEXT,
    "model_error": _NUMBER,
    "reason": _TEXT,
    "warning_kinds": (list, type(None)),
    "lines": _TEXT,
    "reads": (dict, type(None)),
}


@dataclass(frozen=True)
class Entry:
    """One row's line."""

    job: str  # a digest of the kernel, the chip and tilecast, so one file can serve several
    point: str  # tells the job's candidates apart
    figures: dict[str, Any]  # Row's fields, apart from `params`
    params_text: str
    literals: dict[str, str] | None  # each parameter's value, as Python writes it
    index: int | None  # in the space
    chip_name: str | None
    lines: str | None  # a digest of where the kernel's code stood
    reads: dict[str, str]  # digests of the files that it read


def row_line(
    row: Row, index: int, point: str, job: Job, job_digest: str, lines: str, reads: dict[str, str]
) -> str:
    return json.dumps(
        {
            "params": params_text(row.params),
            "job": job_digest,
            "point": point,
            "row": {name: getattr(row, name) for name in _ROW_TYPES},
            "values": literals_of(row.params),
            "index": index,
            "chip": job.chip_name,
            "model_error": row._model_error,
            "reason": row.reason,
            "warning_kinds": row.warning_kinds,
            "lines": lines,
            "reads": reads,
        }
    )


class Reader:
    """Its attributes are known once `entries` has ended. `advice` ends its errors."""

    def __init__(self, path: Path, advice: str) -> None:
        self._path = path
        self._advice = advice
        self.encoding = "utf-8"
        self.ends_in_newline = True
        self.last_line = 1
        self.cut_lines: list[int] = []  # rows that a crash left unfinished
        self.bad_lines: list[int] = []  # anything else that is not a row

    def entries(self) -> Iterator[Entry]:
        with self._path.open("rb") as start:
            self.encoding = _UTF16.get(start.read(2), "utf-8")
        with self._path.open(encoding=self.encoding, errors="replace") as file:
            line = file.readline(_MAX_HEADER_LENGTH)
            self._check_header(_parse(line) or {})
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), 2):
                if len(line) == _MAX_LINE_LENGTH:
                    raise LimitError(
                        f"{self._path}:{number}: this line is longer than the limit of "
                        f"{_MAX_LINE_LENGTH:,} characters"
                    )
                if entry := self._read_line(number, line.strip()):
                    yield entry
            self.ends_in_newline = line.endswith("\n")

    def _read_line(self, number: int, line: str) -> Entry | None:
        if not line:
            return None
        self.last_line = number
        record = _parse(line)
        if record is None:
            is_cut = _ROW_START.startswith(line[: len(_ROW_START)])
            (self.cut_lines if is_cut else self.bad_lines).append(number)
        elif "format" in record:  # two files were joined
            self._check_header(record)
        elif _has_types(record, _LINE_TYPES) and _is_sound(record):
            return _entry_of(record)
        else:
            self.bad_lines.append(number)
        return None

    def _check_header(self, header: dict[str, Any]) -> None:
        if header.get("format") != FORMAT:
            raise UsageError(f"{self._path} exists and is not a saved sweep; {self._advice}")
        if header.get("version") != VERSION:
            raise UsageError(
                f"{self._path} is a saved sweep of version {header.get('version')!r:.20}, "
                f"and this tilecast reads version {VERSION}; upgrade it, or give another name"
            )


def _parse(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _has_types(record: dict[str, Any], types: _Types) -> bool:
    return all(isinstance(record.get(name), kinds) for name, kinds in types.items())


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _is_sound(record: dict[str, Any]) -> bool:
    row = record["row"]
    if not row.keys() >= _ROW_TYPES.keys() or not _has_types(row, _ROW_TYPES):
        return False
    kinds = record.get("warning_kinds") or []
    texts = [*row["warnings"], *kinds, *(record.get("values") or {}).values()]
    amounts = [*row["pipe_utilization"].values(), *row["buffer_peak_bytes"].values()]
    amounts += [record.get("model_error") or 0, row["lower_bound_us"] or 0]
    if row["duration_us"] is None:
        has_outcome = row["rejected"] is not None and row["limit"] is not None
    else:
        amounts += [row["duration_us"], row["l2_hit_ratio"]]
        texts.append(row["bottleneck"])
        has_outcome = row["rejected"] is None and row["duration_us"] > 0
    return (
        has_outcome
        and len(kinds) <= len(row["warnings"])
        and all(map(_is_amount, amounts))
        and all(isinstance(text, str) for text in texts)
    )


def _entry_of(record: dict[str, Any]) -> Entry:
    figures = {name: record["row"][name] for name in _ROW_TYPES}
    figures.update(reason=record.get("reason"), warning_kinds=record.get("warning_kinds") or [])
    figures["_model_error"] = record.get("model_error")
    return Entry(
        job=record["job"],
        point=record["point"],
        figures=figures,
        params_text=record["params"],
        literals=record.get("values"),
        index=record.get("index"),
        chip_name=record.get("chip"),
        lines=record.get("lines"),
        reads=record.get("reads") or {},
    )
