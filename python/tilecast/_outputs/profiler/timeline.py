"""msprof's timeline files, and msproftx's CSV."""

from __future__ import annotations

import bisect
import json
from typing import TYPE_CHECKING, Any

from tilecast._base.files import as_text, csv_text
from tilecast._outputs.profiler.op_summary import NO_MODEL, STREAM_ID, Task, profiler_clock_ns

if TYPE_CHECKING:
    from tilecast._record.mstx_events import Event
    from tilecast._results.run import Run

# No host is simulated, so its process and thread have fixed numbers.
_HOST_PID = 1000
_HOST_TID = 1000
_HOST_DEVICE_ID = 31
_TX_HEADER = (
    "Device_id,pid,tid,category,event_type,payload_type,payload_value,Start_time(us),End_time(us),"
    "message_type,message,domain,Device Start_time(us),Device End_time(us)"
)


def _us_text(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


class _Process:
    """Collects one process's events, and names each of its threads on first use."""

    def __init__(self, name: str, label: str, sort_index: int, device_id: int) -> None:
        self.pid = _HOST_PID * 1024 + sort_index * 32 + device_id
        self.metadata: list[dict[str, Any]] = []
        self._tids: set[int] = set()
        self._describe("process_name", 0, name=name)
        self._describe("process_labels", 0, labels=label)
        self._describe("process_sort_index", 0, sort_index=sort_index)

    def _describe(self, what: str, tid: int, **args: object) -> None:
        self.metadata.append({"name": what, "pid": self.pid, "tid": tid, "ph": "M", "args": args})

    def thread(self, tid: int, name: str) -> dict[str, int]:
        if tid not in self._tids:
            self._tids.add(tid)
            self._describe("thread_name", tid, name=name)
            self._describe("thread_sort_index", tid, sort_index=tid)
        return {"pid": self.pid, "tid": tid}


def _slice(
    thread: dict[str, int], name: str, start_ns: int, end_ns: int, args: dict[str, object]
) -> dict[str, Any]:
    times = {"ts": _us_text(start_ns), "dur": (end_ns - start_ns) / 1000}
    return {"name": name, **thread, **times, "ph": "X", "args": args}


def _with_flow(
    category: str, name: str, flow_id: int, source: dict[str, Any], target: dict[str, Any]
) -> list[dict[str, Any]]:
    """Each end follows its slice directly, so that it binds to that one."""
    flow = {"name": name, "cat": category, "id": str(flow_id)}
    places = [{key: each[key] for key in ("pid", "tid", "ts")} for each in (source, target)]
    return [
        source,
        {**flow, **places[0], "ph": "s"},
        target,
        {**flow, **places[1], "ph": "f", "bp": "e"},
    ]


def _json_items(events: list[dict[str, Any]]) -> str:
    return json.dumps(events, separators=(",", ":"))[1:-1]


class Timeline:
    def __init__(self, run: Run, tasks: list[Task]) -> None:
        self._tasks = tasks
        self._application = _Process("tilecast", "CPU", 6, _HOST_DEVICE_ID)
        self._cann = _Process("CANN", "CPU", 7, _HOST_DEVICE_ID)
        self._device = _Process("Ascend Hardware", "NPU 0", 14, 0)
        launch = run.simulation.ops[0].launch_cycles
        self._events: list[tuple[int, int, int, Event]] = []  # row, start and end in ns
        if run.mstx_events:
            from tilecast._results.span_rows import assign_rows

            rows = assign_rows(run.mstx_events)
            for row, event in zip(rows, run.mstx_events, strict=True):
                start = profiler_clock_ns(run, event.start_cycles, launch)
                end = profiler_clock_ns(run, event.end_cycles, launch)
                self._events.append((row, start, end, event))
            self._events.sort(key=lambda each: (each[1], -each[2]))
        self._tx_items = _json_items(self._tx_events())
        self._tx_metadata = self._application.metadata + self._device.metadata

    def _fits_one_task(self) -> bool:
        """Whether the first row of ranges nests in the kernels, and so can share their row."""
        ends = [task.start_ns + task.duration_ns for task in self._tasks]
        return all(
            start == end or end <= ends[min(bisect.bisect_right(ends, start), len(ends) - 1)]
            for row, start, end, _ in self._events
            if row == 0
        )

    def _tx_events(self) -> list[dict[str, Any]]:
        first_stream = STREAM_ID if self._fits_one_task() else STREAM_ID + 1
        events = []
        for number, (row, start, end, event) in enumerate(self._events, 1):
            tid = first_stream + row
            name = f"Stream {STREAM_ID}" + ("" if tid == STREAM_ID else f" ranges {tid}")
            host = self._application.thread(_HOST_TID + row, f"Thread {_HOST_TID + row}")
            device = self._device.thread(tid, name)
            host_args = {"event_type": event.event_type, "domain": event.domain, "mark_id": number}
            device_args: dict[str, object] = {"Physic Stream Id": STREAM_ID, "Task Id": event.op}
            source = _slice(host, event.message, start, end, host_args)
            target = _slice(device, event.message, start, end, device_args)
            events += _with_flow("MsTx", f"MsTx_{number}", number, source, target)
        return events

    def _task_events(self) -> list[dict[str, Any]]:
        host = self._cann.thread(_HOST_TID, f"Thread {_HOST_TID}")
        device = self._device.thread(STREAM_ID, f"Stream {STREAM_ID}")
        events = []
        for index, task in enumerate(self._tasks):
            link = len(self._events) + index + 1
            launch_args = {"level": "node", "item_id": task.name, "connection_id": link}
            task_args = {
                "Model Id": NO_MODEL,
                "Task Type": task.task_type,
                "Physic Stream Id": STREAM_ID,
                "Task Id": index,
                "Batch Id": 0,
                "Subtask Id": 0 if task.mix_block_dim else NO_MODEL,
                "connection_id": link,
            }
            start = task.start_ns
            source = _slice(host, "Node@launch", start, start, launch_args)
            target = _slice(device, task.name, start, start + task.duration_ns, task_args)
            events += _with_flow("HostToDevice", f"HostToDevice{link}", link, source, target)
        return events

    def whole_json(self) -> str:
        tasks = self._task_events()
        metadata = self._application.metadata + self._cann.metadata + self._device.metadata
        return f"[{','.join(filter(None, (_json_items(metadata + tasks), self._tx_items)))}]"

    def tx_json(self) -> str:
        return f"[{_json_items(self._tx_metadata)},{self._tx_items}]"

    def tx_csv(self) -> str:
        rows = []
        for row, start, end, event in self._events:
            times = (f"{_us_text(start)}\t", f"{_us_text(end)}\t")
            kind = ("N/A", event.event_type, "N/A", "N/A")
            texts = ("N/A", as_text(event.message), as_text(event.domain))
            rows.append([0, _HOST_PID, _HOST_TID + row, *kind, *times, *texts, *times])
        return f"{_TX_HEADER}\n{csv_text(rows)}"
