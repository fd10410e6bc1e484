"""One plain sentence on why a kernel takes as long as it does."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tilecast._errors import is_library_file

if TYPE_CHECKING:
    from tilecast import _core
    from tilecast._results.charges import LineCharges
    from tilecast._results.result import Result
    from tilecast._results.run import Run

_UNIT_NAMES = {"PIPE-M": "Cube", "PIPE-V": "Vector", "PIPE-S": "Scalar", "PIPE-FIX": "FixPipe"}
_WORTH_NAMING = 0.1  # of the elapsed time, or of a line's
_MOST_CAUSES = 3


def unit_name(pipe: str) -> str:
    """MTE2 for PIPE-MTE2, Cube for PIPE-M."""
    return _UNIT_NAMES.get(pipe, pipe.removeprefix("PIPE-"))


def pipe_of(lane: str) -> str:
    """PIPE-M for aic3-PIPE-M, and RVECST for aiv3-RVECST."""
    name = lane.rpartition("-")[2]
    return name if name.startswith("RVEC") else f"PIPE-{name}"


def line_text(file: str, line: int, instruction: str) -> str:
    """A line of a ready kernel means nothing to its caller, so its instruction is named."""
    if is_library_file(file):
        return f"the kernel's {instruction}"
    # Jupyter keeps each cell in a numbered file of such a folder.
    if os.path.basename(os.path.dirname(file)).startswith("ipykernel_"):
        return f"line {line} of its cell"
    return f"line {line} of {os.path.basename(file)}"


def verdict_text(
    run: Run, result: Result, lane_ids: dict[str, int], line: LineCharges | None
) -> str:
    names = [name for name in result.pipes if name.endswith(result.bottleneck)]
    if not names:
        return "No work was recorded."
    name = max(names, key=lambda each: result.pipes[each].cycles)
    pipe = result.pipes[name]
    unit = unit_name(result.bottleneck)
    clauses = [f"{unit}-bound: {unit} is busy {pipe.utilization:.0%} of the time"]

    lost = pipe.contention_us / result.elapsed_us
    if line is not None:
        clauses.append(_charges_text(line, "shared bandwidth" if lost >= _WORTH_NAMING else ""))
    if lost >= _WORTH_NAMING:
        link = (
            result.bounding_resource if result.bounding_resource in ("L2", "HBM") else "L2 and HBM"
        )
        clauses.append(
            f"{lost:.0%} of the run is lost to shared {link} bandwidth, "
            f"at {result.l2_hit_ratio:.0%} L2 hits"
        )
    if pipe.utilization <= 1 - _WORTH_NAMING:
        stalls = run.simulation.stalls_of(lane_ids[name])
        if stalls and (share := stalls[0].cycles / run.simulation.elapsed_cycles) >= _WORTH_NAMING:
            reason = _stall_text(run, result, stalls[0])
            clauses.append(f"for {share:.0%} of the run {unit} waits {reason}")
    starts_us = sum(
        each.duration_us for each in result.critical_path if each.instruction == "NEXT_BLOCK"
    )
    if (share := starts_us / result.elapsed_us) >= _WORTH_NAMING:
        clauses.append(
            f"{share:.0%} of the run goes to starting further blocks, since there are more blocks "
            "than cores"
        )
    launch_us = result.task_duration_us - sum(op.elapsed_us for op in result.ops)
    if launch_us > result.task_duration_us / 2:
        clauses.append(f"launch overhead is {launch_us / result.task_duration_us:.0%} of the task")
    text = "; ".join(clauses) + "."
    if result.fits:
        return text
    full = [memory for memory, use in result.buffers.items() if use.peak_bytes > use.capacity_bytes]
    return f"Does not fit {' or '.join(full)}, so no chip can run it. As simulated, {text}"


def _charges_text(line: LineCharges, skipped: str) -> str:
    where = line_text(line.file, line.line, line.instruction)
    overheads = line.overheads(_WORTH_NAMING, skipped)[:_MOST_CAUSES]
    if not overheads:
        return f"{where} runs at {line.work_share:.0%} of the pipe's full rate"
    (share, words), *others = overheads
    parts = [f"{share:.0%} of its time to {words}"]
    parts += [f"{share:.0%} to {words}" for share, words in others]
    listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if others else parts[0]
    return f"{where} loses {listed}"


def _stall_text(run: Run, result: Result, stall: _core.Stall) -> str:
    site = run.sites[stall.blocking_site]
    line = line_text(*site, "earlier tiles")
    at = "" if is_library_file(site[0]) else f" at {line}"
    if stall.cause == "data":
        return f"for data from {unit_name(stall.blocking_pipe)}{at}"
    if stall.cause == "flag":
        return f"for the flag or barrier{at}"
    if stall.cause == "issue":
        return f"for the scalar unit, which is held up{at}"
    text = f"for {stall.memory} space held by {line}"
    buffer = result.buffers.get(stall.memory)
    if buffer is None:
        return text
    another = "a second buffer" if buffer.depth == 1 else "another buffer"
    if buffer.peak_bytes + stall.size_bytes > buffer.capacity_bytes:
        return f"{text}; {another} needs smaller tiles"
    if (buffer.depth + 1) * stall.size_bytes > buffer.capacity_bytes:
        return text  # fresh tensors already fill the ring
    if buffer.peak_bytes + buffer.peak_bytes // max(buffer.depth, 1) > buffer.capacity_bytes:
        return f"{text}; {another} fits for this tensor, but not for all in {stall.memory}"
    return f"{text}; {another} fits"
