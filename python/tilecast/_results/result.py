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
    """One pipe of one core: its row of Pipe_statistic.csv, and why it was idle.

    Attributes:
        busy_us: The time for which it worked.
        cycles: The same time in cycles.
        size_bytes: The bytes that it moved, or None if it has no transfers.
        ops: The operations that it computed, or None if it computes nothing.
        utilization: `busy_us` divided by the result's `elapsed_us`.
        idle_us: The rest of the time, by cause: "data", "space", "flag", "issue" and "no work".
        contention_us: The part of `busy_us` that was lost because cores share L2 and HBM.
    """

    busy_us: float
    cycles: int
    size_bytes: int | None
    ops: int | None
    utilization: float
    idle_us: dict[str, float]
    contention_us: float


@dataclass(frozen=True)
class BufferResult:
    """One kind of buffer, on the core that uses it most.

    Attributes:
        peak_bytes: The most bytes that tensors held at one time, with their padding.
        capacity_bytes: The buffer's size.
        depth: The most tensors that one script line filled and that were in use together.
    """

    peak_bytes: int
    capacity_bytes: int
    depth: int


@dataclass(frozen=True)
class PathEntry:
    """The time that the critical path spends at one script line.

    Attributes:
        file: The script's file.
        line: The line in it.
        instruction: The instruction's name in reports, such as "MMAD".
        pipe: The pipe that it runs on.
        cause: "busy", or what the instruction waited for, such as "issue", "flag" or "launch".
        duration_us: The time.
    """

    file: str
    line: int
    instruction: str
    pipe: str
    cause: str
    duration_us: float


@dataclass(frozen=True)
class OpResult:
    """One operator: its row of op_summary.

    Attributes:
        name: The operator's name.
        op_type: Its type, such as "MatMul".
        start_us: When its first instruction is issued.
        elapsed_us: Its time on the cores.
        task_duration_us: The same with the launch overhead.
        cube_cores: The number of cube cores that it uses.
        vector_cores: The number of vector cores that it uses.
    """

    name: str
    op_type: str
    start_us: float
    elapsed_us: float
    task_duration_us: float
    cube_cores: int
    vector_cores: int


@dataclass(frozen=True)
class Result:
    """What `chip.result` holds once the block has ended. A notebook shows it as tables.

    Attributes:
        elapsed_us: The time on the cores, which is the Total of Pipe_statistic.csv.
        task_duration_us: The same with the launch overhead. Compare this with a profile.
        fits: False if the kernel overflows a buffer.
        bottleneck: The pipe with most of the critical path, such as "PIPE-MTE2".
        verdict: One sentence on why the kernel takes this long.
        lower_bound_us: What the busiest pipe, L2 or HBM would take alone, for these instructions.
        bounding_resource: Which of them that is: a key of `pipes`, "L2" or "HBM".
        l2_hit_ratio: The share of the bytes read from GM that were found in L2.
        pipes: A `PipeResult` for each pipe of each core, by a name such as "aic0-PIPE-M".
        buffers: A `BufferResult` for each kind of buffer, by a name such as "UB".
        critical_path: `PathEntry` objects, largest first. Their durations sum to `elapsed_us`.
        ops: An `OpResult` for each operator.
        ranges: A `RangeResult` for each mstx range.
        warnings: The texts of the findings.
        findings: A `Finding` for each probable mistake.
    """

    elapsed_us: float
    task_duration_us: float
    fits: bool
    bottleneck: str
    verdict: str
    lower_bound_us: float
    bounding_resource: str
    l2_hit_ratio: float
    pipes: dict[str, PipeResult]
    buffers: dict[str, BufferResult]
    critical_path: list[PathEntry]
    ops: list[OpResult]
    ranges: list[RangeResult]
    warnings: list[str]
    findings: list[Finding] = field(default_factory=list)

    if TYPE_CHECKING:  # set by the builder; not a field, so that it stays out of asdict()
        _model_error: float | None = field(init=False)

    def advice(self) -> list[Advice]:
        """Returns a list of `Advice`: changes worth making, best first.

        The first call simulates the kernel again for each change that it tries.
        """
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

    def _repr_html_(self) -> str:
        from tilecast._results.notebook import result_html

        return result_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_subject"}
