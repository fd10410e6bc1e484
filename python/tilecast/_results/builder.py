"""Turns a simulation's counters into `chip.result`."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tilecast._results.charges import dominant_line
from tilecast._results.reliance import assumed_timing, measured_error
from tilecast._results.result import BufferResult, OpResult, PathEntry, PipeResult, Result
from tilecast._results.verdict import verdict_text

if TYPE_CHECKING:
    from tilecast import _core
    from tilecast._results.run import Run

# Their places in LaneTotals.idle_cycles.
_IDLE_CAUSES = {"data": 1, "space": 2, "flag": 3, "issue": 4}


def build_result(run: Run) -> Result:
    if run.program.mstx_events:
        from tilecast._results.ranges import resolve

        resolve(run)
    simulation = run.simulation
    lanes = simulation.lanes
    by_name: dict[str, list[_core.LaneTotals]] = defaultdict(list)
    for totals in sorted(
        (each for each in lanes if each.first_work_end >= 0), key=lambda each: each.first_work_end
    ):
        by_name[simulation.lane_name(totals.lane)].append(totals)
    elapsed, freq_mhz = simulation.elapsed_cycles, run.chip.freq_mhz
    pipes = {name: _pipe_result(totals, elapsed, freq_mhz) for name, totals in by_name.items()}
    buffers = _buffers(run)
    critical_path = _critical_path(run)
    bottleneck = _bottleneck(critical_path)
    bound_cycles, bounding_resource = _lower_bound(run, lanes)
    in_gm = [each.gm for each in lanes if each.has_transfers]
    hits = sum(each.read_hit_bytes for each in in_gm)
    reads = hits + sum(each.read_miss_bytes for each in in_gm)
    findings = [*run.findings, *assumed_timing(run)]  # the summary shows the last, not a warning

    result = Result(
        elapsed_us=run.elapsed_us,
        task_duration_us=run.task_duration_us,
        fits=all(each.kind != "overflow" for each in findings),
        bottleneck=bottleneck,
        verdict="",
        lower_bound_us=run.microseconds(bound_cycles),
        bounding_resource=bounding_resource,
        l2_hit_ratio=hits / reads if reads else 0.0,
        pipes=pipes,
        buffers=buffers,
        critical_path=critical_path,
        ops=_ops(run),
        ranges=run.ranges,
        warnings=[str(each) for each in findings],
        findings=findings,
    )
    lane_ids = {name: totals[0].lane for name, totals in by_name.items()}
    verdict = verdict_text(run, result, lane_ids, dominant_line(run, result))
    run.result = replace(result, verdict=verdict)
    object.__setattr__(run.result, "_model_error", measured_error(run))
    return run.result


def _pipe_result(by_op: list[_core.LaneTotals], elapsed: int, freq_mhz: float) -> PipeResult:
    """In one pass, since a search builds this for every pipe of every core of every candidate."""
    busy = size_bytes = ops = 0
    contention = 0.0
    has_transfers = has_computation = False
    idle = dict.fromkeys(_IDLE_CAUSES, 0)
    for each in by_op:
        busy += each.busy_cycles
        if each.has_transfers:
            has_transfers = True
            size_bytes += each.size_bytes
            contention += each.gm.contention_cycles
        if each.has_computation:
            has_computation = True
            ops += each.ops
        idle_cycles = each.idle_cycles
        for cause, index in _IDLE_CAUSES.items():
            idle[cause] += idle_cycles[index]
    idle["no work"] = elapsed - busy - sum(idle.values())
    return PipeResult(
        busy_us=busy / freq_mhz,
        cycles=busy,
        size_bytes=size_bytes if has_transfers else None,
        ops=ops if has_computation else None,
        utilization=busy / elapsed if elapsed else 0.0,
        idle_us={cause: cycles / freq_mhz for cause, cycles in idle.items()},
        contention_us=contention / freq_mhz,
    )


def _buffers(run: Run) -> dict[str, BufferResult]:
    uses: dict[str, list[_core.BufferUse]] = defaultdict(list)
    for use in run.simulation.buffer_uses():
        uses[use.memory].append(use)
    return {
        memory: BufferResult(
            peak_bytes=max(use.peak_bytes for use in by_core),
            capacity_bytes=run.chip.buffer_bytes(memory),
            depth=max(use.depth for use in by_core),
        )
        for memory, by_core in uses.items()
    }


def _critical_path(run: Run) -> list[PathEntry]:
    simulation = run.simulation
    cycles: Counter[tuple[str, int, str, str, str]] = Counter()
    for share in simulation.critical_path():
        cause = "busy" if share.cause == "pipe" else share.cause
        cycles[(*run.sites[share.site], simulation.form(share.form).name, share.pipe, cause)] += (
            share.cycles
        )
    return [PathEntry(*key, run.microseconds(total)) for key, total in cycles.most_common()]


def _bottleneck(critical_path: list[PathEntry]) -> str:
    by_pipe: dict[str, float] = defaultdict(float)
    for entry in critical_path:
        if entry.cause in ("busy", "issue"):
            by_pipe["PIPE-S" if entry.cause == "issue" else entry.pipe] += entry.duration_us
    return max(by_pipe, key=by_pipe.__getitem__, default="none")


def _lower_bound(run: Run, lanes: list[_core.LaneTotals]) -> tuple[float, str]:
    """Operators run one after another, so their bounds add up, with the launches between."""
    loads: list[dict[Any, float]] = [*run.link_cycles()]
    for totals in lanes:
        loads[totals.op][totals.lane] = totals.busy_cycles - totals.gm.contention_cycles
    bounds = [max(load.items(), key=lambda item: item[1]) for load in loads]
    if not any(cycles for _, cycles in bounds):
        return 0.0, "none"
    launches = sum(op.launch_cycles for op in run.simulation.ops[1:])
    resource, _ = max(bounds, key=lambda item: item[1])
    name = resource if isinstance(resource, str) else run.simulation.lane_name(resource)
    return launches + sum(cycles for _, cycles in bounds), name


def _ops(run: Run) -> list[OpResult]:
    return [
        OpResult(
            name=info.name
            if info.name is not None
            else ("kernel" if len(run.ops) == 1 else f"kernel_{index}"),
            op_type=info.op_type or "Custom",
            start_us=run.microseconds(times.start),
            elapsed_us=run.microseconds(times.end - times.start),
            task_duration_us=run.microseconds(times.end - times.start + times.launch_cycles),
            cube_cores=times.cube_cores,
            vector_cores=times.vector_cores,
        )
        for index, (info, times) in enumerate(zip(run.ops, run.simulation.ops, strict=True))
    ]
