"""The profiler's SQLite files (ascend_pytorch_profiler_*.db, msprof_*.db) as op_summary's rows."""

from __future__ import annotations

import bisect
import contextlib
import math
import os
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Any

from tilecast._errors import ProfileError
from tilecast._profiles.columns import CLOCK

MAX_TASKS = 500_000
_NEEDED_TABLES = ("COMPUTE_TASK_INFO", "TASK", "STRING_IDS")
_NO_VALUE = "N/A"

# op_summary's column for each of the database's. Versions of the profiler have different ones.
_NUMBERS = {
    "deviceId": "Device_id",
    "modelId": "Model ID",
    "taskId": "Task ID",
    "streamId": "Stream ID",
    "blockDim": "Block Dim",
    "blockNum": "Block Dim",
    "mixBlockDim": "Mix Block Dim",
    "mixBlockNum": "Mix Block Dim",
}
_STRING_IDS = {
    "name": "Op Name",
    "opType": "OP Type",
    "opState": "OP State",
    "taskType": "Task Type",
    "hf32Eligible": "HF32 Eligible",
    "inputShapes": "Input Shapes",
    "inputDataTypes": "Input Data Types",
    "inputFormats": "Input Formats",
    "outputShapes": "Output Shapes",
    "outputDataTypes": "Output Data Types",
    "outputFormats": "Output Formats",
}
_CORE_TIMES = {"aic_total_time": "aicore_time", "aiv_total_time": "aiv_time"}

_Cells = dict[str, str]


def database_rows(path: str) -> list[list[str]]:
    """The header, then each compute task and each collective, by start time."""
    # Plain read-only mode leaves -wal and -shm files behind, and fails in a read-only folder.
    # It is needed only where a log holds rows that are not yet in the file itself.
    real = Path(path).resolve()
    has_log = os.path.isfile(log := f"{real}-wal") and os.path.getsize(log) > 0
    uri = f"{real.as_uri()}?mode=ro{'' if has_log else '&immutable=1'}"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode("utf-8", "replace")
            tasks = _Database(path, connection).tasks()
    except sqlite3.Error as error:
        raise ProfileError(
            f"cannot read the database {path}: {error}. Is it whole, and has the profiler ended?"
        ) from None
    header = list(dict.fromkeys(column for _, cells in tasks for column in cells))
    tasks.sort(key=lambda task: task[0])
    return [header, *([cells.get(column, _NO_VALUE) for column in header] for _, cells in tasks)]


class _Database:
    def __init__(self, path: str, connection: sqlite3.Connection) -> None:
        self._path = path
        self._query = connection.execute
        listed = self._query("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for (name,) in listed}
        if missing := [name for name in _NEEDED_TABLES if name not in self._tables]:
            raise ProfileError(
                f"{path} has no table {missing[0]}. Give ascend_pytorch_profiler_*.db or "
                "msprof_*.db, from a capture that recorded the NPU's tasks"
            )
        self._strings: dict[object, str] = {}

    def tasks(self) -> list[tuple[int, _Cells]]:
        """Each with its start in ns."""
        # Both tables have a taskType. A row gives the first of that name, which is op_summary's.
        computed = self._rows("COMPUTE_TASK_INFO JOIN TASK USING (globalTaskId)")
        if not computed:
            raise ProfileError(f"{self._path} holds no compute task; profile the NPU's activity")
        counters = self._counters()
        clocks = self._clocks()
        tasks = []
        for row in computed:
            start_ns, times = self._times(row)
            given = set(row.keys())
            cells = {
                new: self._string(row[old]) for old, new in _STRING_IDS.items() if old in given
            }
            cells |= {new: _text(row[old]) for old, new in _NUMBERS.items() if old in given}
            if changes := clocks.get(row["deviceId"] if "deviceId" in given else 0):
                after = bisect.bisect_right(changes, (start_ns, math.inf))
                cells[CLOCK] = _text(changes[max(after - 1, 0)][1])
            tasks.append((start_ns, cells | times | counters.get(row["globalTaskId"], {})))
        if "COMMUNICATION_OP" in self._tables:
            for row in self._rows("COMMUNICATION_OP"):
                start_ns, times = self._times(row)
                named = dict(row)
                cells = {
                    "Op Name": self._string(named.get("opName")),
                    "OP Type": self._string(named.get("opType")),
                    "Task Type": "COMMUNICATION",
                }
                tasks.append((start_ns, cells | times))
        return tasks

    def _rows(self, source: str) -> list[sqlite3.Row]:
        limited = f"SELECT * FROM {source} LIMIT {MAX_TASKS + 1}"
        if self._query(f"SELECT count(*) FROM ({limited})").fetchone()[0] > MAX_TASKS:
            raise ProfileError(
                f"{self._path} is over the limit of {MAX_TASKS:,} tasks; profile fewer steps"
            )
        return self._query(limited).fetchall()

    def _string(self, key: object) -> str:
        if key not in self._strings:
            found = self._query("SELECT value FROM STRING_IDS WHERE id = ?", [key]).fetchone()
            if found is None and key is not None:
                raise ProfileError(f"{self._path}: STRING_IDS has no text {key}; is it whole?")
            self._strings[key] = _text(found[0] if found else None)
        return self._strings[key]

    def _times(self, row: sqlite3.Row) -> tuple[int, _Cells]:
        try:
            start_ns, end_ns = int(row["startNs"]), int(row["endNs"])
        except (IndexError, TypeError, ValueError, OverflowError):
            raise ProfileError(
                f"{self._path}: a task's startNs or endNs is missing or is not a number"
            ) from None
        return start_ns, {
            # A float cannot hold a start time to the ns. The tab is op_summary's.
            "Task Start Time(us)": f"{start_ns // 1000}.{start_ns % 1000:03}\t",
            "Task Duration(us)": f"{(end_ns - start_ns) / 1000:.3f}",
        }

    def _clocks(self) -> dict[object, list[tuple[float, float]]]:
        """For each device, the time in ns and the new clock in MHz of each change."""
        clocks: dict[object, list[tuple[float, float]]] = defaultdict(list)
        if "AICORE_FREQ" in self._tables:
            for row in map(dict, self._rows("AICORE_FREQ")):
                time_ns, freq_mhz = row.get("timestampNs"), row.get("freq")
                if isinstance(time_ns, int | float) and isinstance(freq_mhz, int | float):
                    clocks[row.get("deviceId", 0)].append((time_ns, freq_mhz))
        return {device: sorted(changes) for device, changes in clocks.items()}

    def _counters(self) -> dict[object, _Cells]:
        counters: dict[object, _Cells] = defaultdict(dict)
        if "TASK_PMU_INFO" in self._tables:
            for task, key, value in self._query(
                "SELECT globalTaskId, name, value FROM TASK_PMU_INFO "
                "WHERE typeof(value) IN ('integer', 'real')"
            ):
                name = self._string(key)
                if name.endswith("_time"):  # in ns
                    name, value = f"{_CORE_TIMES.get(name, name)}(us)", value / 1000
                counters[task][name] = str(round(value, 3))
        return counters


def _text(value: Any) -> str:
    return _NO_VALUE if value is None else str(value)
