"""trace.json: what the script asked for, and writing it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tilecast import _core

if TYPE_CHECKING:
    from tilecast._files import OutputFiles
    from tilecast._run import Run


@dataclass(frozen=True)
class TraceRequest:
    gzip: bool
    cores: Iterable[str] | None
    window_us: tuple[float, float] | None


def make_request(
    gzip: bool, cores: Iterable[str] | None, window_us: tuple[float, float] | None
) -> TraceRequest:
    return TraceRequest(gzip, cores, window_us)


def write_trace(
    run: Run, files: OutputFiles, request: TraceRequest, spans: list[tuple[str, str, int, int]]
) -> None:
    with files.open("trace.json") as file:
        end = run.simulation.elapsed_cycles
        _core.write_trace(run.simulation, file.write, [], 0, end, spans, run.result.verdict)
