"""`chip.result` and its parts. Times are microseconds from the first instruction's issue."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tilecast._errors import UsageError

if TYPE_CHECKING:
    from tilecast._base.finding import Finding
    from tilecast._results.advice import Advice
    from tilecast._results.ranges import RangeResult


@dataclass(frozen=True)
class PipeResult:
    """One row of Pipe_statistic.csv, and why the pipe was idle."""

    busy_us: float
    cycles: int
    size_bytes: int | None  # None without transfers
    ops: int | None  # None without computation
    utilization: float  # busy_us / elapsed_us
    # By cause: "data", "space", "flag", "issue", "no work". With busy_us they sum to elapsed_us.
    idle_us: dict[str, float]
    contention_us: float  # the part of busy_us lost to shared L2 and HBM


@dataclass(frozen=True)
class BufferResult:
    """One kind of buffer, on the core that uses it most."""

    peak_bytes: int  # of tensors live at once, with padding
    capacity_bytes: int
    depth: int  # the most tensors filled by one script line that were in use at one time


@dataclass(frozen=True)
class PathEntry:
    """The critical path's time at one script line."""

    file: str
    line: int
    instruction: str
    pipe: str
    cause: str  # "busy", or what the instruction waited for: "issue", "flag", "launch", ...
    duration_us: float


@dataclass(frozen=True)
class OpResult:
    """One row of op_summary."""

    name: str
    op_type: str
    start_us: float
    elapsed_us: float
    task_duration_us: float  # with launch overhead
    cube_cores: int
    vector_cores: int


@dataclass(frozen=True)
class Result:
    elapsed_us: float  # Pipe_statistic.csv's Total
    task_duration_us: float  # with launch overhead
    fits: bool
    bottleneck: str  # the pipe with most of the critical path, such as "PIPE-MTE2"
    verdict: str
    lower_bound_us: float  # what the busiest resource alone would take
    bounding_resource: str  # a key of `pipes`, "L2" or "HBM"
    l2_hit_ratio: float  # of the bytes read from GM
    pipes: dict[str, PipeResult]
    buffers: dict[str, BufferResult]
    critical_path: list[PathEntry]  # largest first; the durations sum to elapsed_us
    ops: list[OpResult]
    ranges: list[RangeResult]
    warnings: list[str]  # the texts of the findings
    findings: list[Finding] = field(default_factory=list)

    if TYPE_CHECKING:  # set by the builder; not a field, so that it stays out of asdict()
        _model_error: float | None = field(init=False)

    def advice(self) -> list[Advice]:
        """Changes worth making, best first. The first call simulates each of them."""
        state = vars(self)
        if "_advice" not in state:
            from tilecast._results.advice import find_advice

            if "_subject" not in state:
                raise UsageError(
                    "advice needs the recorded kernel, which a copied or pickled result, or one "
                    "from a search, does not hold. Ask chip.result, or the result of rerun()"
                )
            program, findings = state["_subject"]
            state["_advice"] = find_advice(program, self.task_duration_us, findings)
            state.pop("_subject", None)
        return list(state["_advice"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_subject"}
