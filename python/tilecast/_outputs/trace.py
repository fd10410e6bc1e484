"""trace.json: what the script asked for, and writing it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from tilecast import _core
from tilecast._base import checks
from tilecast._base.finding import Finding
from tilecast._errors import ArgumentTypeError, UsageError, located, script_line

if TYPE_CHECKING:
    from gzip import GzipFile

    from tilecast._base.files import OutputFiles
    from tilecast._results.ranges import Span
    from tilecast._results.run import Run

# A browser tab has about 2 GB, and a trace outgrows its file while Perfetto loads it.
LARGE_TRACE_BYTES = 1_000_000_000
_GZIP_LEVEL = 1  # higher levels take several times as long for a little less


class TraceRequest(NamedTuple):
    gzip: bool
    cores: list[str] | None
    window_us: tuple[float, float] | None
    where: tuple[str, int]  # the script line, for warnings


def make_request(gzip: object, cores: object, window_us: object) -> TraceRequest:
    return TraceRequest(
        checks.switch(gzip, "gzip"),
        None if cores is None else _checked_cores(cores),
        None if window_us is None else _checked_window(window_us),
        script_line(),
    )


def _checked_cores(cores: object) -> list[str]:
    names = [*cores] if isinstance(cores, Iterable) and not isinstance(cores, str) else [cores]
    if not names or not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(
            located(f'cores must be a list of names such as ["aic0", "aiv0"], not {cores!r}')
        )
    return [str(name) for name in names]


def _checked_window(window_us: Any) -> tuple[float, float]:
    try:
        start, end = window_us
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            located(f"window_us must be (start, end) in microseconds, not {window_us!r}")
        ) from None
    start = checks.number(start, "window_us's start", 0, math.inf)
    end = checks.number(end, "window_us's end", 0, math.inf)
    if end <= start:
        raise UsageError(located(f"window_us is {window_us!r}, but must end after it starts"))
    return start, end


def write_trace(run: Run, files: OutputFiles, request: TraceRequest) -> None:
    placed = _operator_spans(run) + run.spans
    cores, window = _chosen_cores(run, request), _window_cycles(run, request)

    keeps_ids = run.chip.model == "mskpp"
    with (
        files.open("trace.json.gz" if request.gzip else "trace.json") as file,
        _gzipped(file) if request.gzip else contextlib.nullcontext(file) as output,
    ):
        size_bytes = _core.write_trace(
            run.simulation, output.write, cores, *window, placed, run.result.verdict, keeps_ids
        )
    if size_bytes > LARGE_TRACE_BYTES:
        _note(
            run,
            request,
            f"the trace holds {size_bytes / 1e6:,.0f} MB of JSON, and Perfetto's "
            f"web page may fail above {LARGE_TRACE_BYTES / 1e6:,.0f} MB, gzipped or not; "
            'narrow it with enable_trace(cores=["aic0"]) or enable_trace(window_us=(0, 100))',
        )


def _note(run: Run, request: TraceRequest, message: str) -> None:
    run.findings.append(Finding("trace", *request.where, message))


def _gzipped(file: BinaryIO) -> GzipFile:
    from gzip import GzipFile

    return GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)


def _operator_spans(run: Run) -> list[Span]:
    if all(info.name is None for info in run.ops):
        return []
    return [
        (None, "Operators", op.name, times.start, times.end)
        for op, times in zip(run.result.ops, run.simulation.ops, strict=True)
    ]


def _chosen_cores(run: Run, request: TraceRequest) -> list[int]:
    """Empty for all. A wrong name only warns, because the simulation has already been paid for."""
    if request.cores is None:
        return []
    used = {core.name: index for index, core in enumerate(run.cores) if core.is_used and core.name}
    any_case = {name.lower(): index for name, index in used.items()}
    found = {name: used.get(name, any_case.get(name.lower())) for name in request.cores}
    chosen = [index for index in found.values() if index is not None]
    if missing := [name for name, index in found.items() if index is None]:
        names = ", ".join([*used][:8]) + (", ..." if len(used) > 8 else "")
        _note(
            run,
            request,
            f"enable_trace: nothing ran on {', '.join(missing)}; "
            + (f"the block used {names}" if used else "the block names no cores")
            + ("" if chosen else ". The trace shows every core"),
        )
    return chosen


def _window_cycles(run: Run, request: TraceRequest) -> tuple[int, int]:
    elapsed = run.simulation.elapsed_cycles
    if request.window_us is None:
        return 0, elapsed
    start, end = (min(us * run.chip.freq_mhz, elapsed + 1) for us in request.window_us)
    if start > elapsed:
        _note(
            run,
            request,
            f"enable_trace: window_us starts at {request.window_us[0]:g} but the "
            f"run ends at {run.result.elapsed_us:.3f} us, so the trace shows no instruction",
        )
    return math.ceil(start), math.floor(end)
