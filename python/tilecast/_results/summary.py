"""The few lines that the terminal gets when a block ends."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tilecast._results.verdict import line_text

if TYPE_CHECKING:
    from tilecast._base.catalog import ChipFile
    from tilecast._results.result import PipeResult, Result

_PIPES_SHOWN = 3
_LINES_SHOWN = 3
_LEAST_SHARE_SHOWN = 0.005


def summary_text(
    chip: ChipFile, result: Result, is_placeholder: bool, folder: str | None, written: list[str]
) -> str:
    model = "" if chip.model == "silicon" else f" ({chip.model} model)"
    lines = [
        f"{chip.name}{model}: {result.elapsed_us:,.2f} us, {result.task_duration_us:,.2f} us with "
        "launch"
    ]
    if is_placeholder:
        lines.append(
            f"  Ascendxxxyy is the documentation's placeholder; it means {chip.name} here."
        )
    for remark in (each.message for each in result.findings if each.kind == "assumed-timing"):
        lines.append(f"  {remark[0].upper()}{remark[1:]}.")
    lines.append(f"  {result.verdict}")
    if result.lower_bound_us:
        lines += _details(result)
    if written:
        tops = dict.fromkeys(name.replace(os.sep, "/").partition("/")[0] for name in written)
        lines += [f"  files     {folder}", f"            {', '.join(tops)}"]
    return "\n".join(lines)


def busiest_pipes(result: Result) -> list[tuple[str, PipeResult]]:
    """One of each kind, with its name, the busiest first."""
    busiest: dict[str, tuple[str, PipeResult]] = {}
    for name, pipe in sorted(result.pipes.items(), key=lambda item: -item[1].cycles):
        busiest.setdefault(name.rpartition("-")[2], (name, pipe))
    return list(busiest.values())


def _details(result: Result) -> list[str]:
    lines = [
        f"  {'' if row else 'pipes':9} {name} {pipe.utilization:.0%} "
        f"busy{_idle_text(pipe, result.elapsed_us)}"
        for row, (name, pipe) in enumerate(busiest_pipes(result)[:_PIPES_SHOWN])
    ]
    shares: dict[str, float] = {}  # entries that read alike are shown as one
    for entry in result.critical_path[:_LINES_SHOWN]:
        if (share := entry.duration_us / result.elapsed_us) >= _LEAST_SHARE_SHOWN:
            where = line_text(entry.file, entry.line, entry.instruction)
            shares[where] = shares.get(where, 0.0) + share
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    path = [f"{share:.0%} {where}" for where, share in ranked]
    lines.append(f"  critical  {', '.join(path)}")
    lines += [
        f"  bound     {result.lower_bound_us:,.2f} us from {result.bounding_resource} for these "
        "instructions; "
        f"the kernel takes {result.elapsed_us / result.lower_bound_us:.2f} times that",
        "            other layouts, sizes or reuse may beat it: see result.advice() or --advise",
    ]
    if result.buffers:
        buffers = [
            f"{memory} {use.peak_bytes / 1024:.4g}/{use.capacity_bytes / 1024:g} KiB x{use.depth}"
            for memory, use in result.buffers.items()
        ]
        lines.append(f"  buffers   {', '.join(buffers)} (peak/size x depth)")
    return lines


def _idle_text(pipe: PipeResult, elapsed_us: float) -> str:
    waits = [
        f"{idle_us / elapsed_us:.0%} for {cause}"
        for cause, idle_us in sorted(pipe.idle_us.items(), key=lambda item: -item[1])
        if cause != "no work" and idle_us / elapsed_us >= _LEAST_SHARE_SHOWN
    ]
    return f"; waits {', '.join(waits)}" if waits else ""
