"""report.html: one run."""

from __future__ import annotations

import base64
import os
import zlib
from collections import defaultdict
from html import escape
from importlib import import_module
from typing import Any

from tilecast._outputs.report.page import page, paragraph, section
from tilecast._outputs.report.roofline import roofline
from tilecast._outputs.report.source_view import source_html
from tilecast._outputs.report.tables import advice_html, transfers_html
from tilecast._results.run import Run
from tilecast._results.verdict import pipe_of, unit_name

MAX_TIMELINE_INSTRUCTIONS = 3_000_000
_BUFFER_SAMPLES = 1000
_MOST_WARNINGS = 20

_timeline = import_module("tilecast._core.timeline")


def run_page(run: Run) -> str:
    result = run.result
    title = f"{result.task_duration_us:,.2f} µs on {run.chip.name}"
    body = [paragraph(result.verdict, "verdict")]
    body += [paragraph(text, "warning") for text in result.warnings[:_MOST_WARNINGS]]
    if not result.pipes or not result.elapsed_us:
        return page(title, body, {}, [])
    data = {
        "elapsedUs": result.elapsed_us,
        "freqMhz": run.chip.freq_mhz,
        "cores": [core.name or "core" for core in run.cores],
        "groups": _groups(run),
        "bottleneck": result.bottleneck,
        "pipes": _pipes(run),
        "timeline": _tracks(run),
        "buffers": _buffers(run),
        "roofline": roofline(run),
    }
    body += [
        _key_figures(run),
        section(
            "What to change",
            "Each row is this program simulated again with one thing changed, largest gain first. "
            "Times include the launch. Gains do not add up.",
            advice_html(run),
        ),
        section(
            "Loads and stores",
            "Every script line that reads or writes GM, over all cores, longest first. The rate is "
            "its bytes over its pipe's busy time. The last column splits that time by what the "
            "model charged for; the rest moves bytes at the pipe's full rate.",
            transfers_html(run),
        ),
        '<p id="picker"><label>Show <select id="core"></select></label></p>',
        section(
            "What each pipe does with its time",
            "A core's pipes run side by side. Dark is work, and the lighter parts say what a pipe "
            "waited for. If no bar is nearly all dark, the pipes could overlap more.",
            '<div id="pipes"></div>',
        ),
        section(
            "Timeline",
            "Drag across the chart to zoom in, down to single instructions; hover over one for "
            "its script line. Double-click to zoom out. White is idle time.",
            '<div id="timeline"></div><p id="timeline-note" class="guide"></p>',
        ),
        section(
            "Buffer use over time",
            "The share of each on-chip buffer that holds data still needed. Room to spare allows "
            "larger tiles or another buffer.",
            '<div id="buffers"></div>',
        ),
        section(
            "Roofline",
            "The lines are the chip's limits. Under a sloped line, memory bandwidth is the limit: "
            "reuse data to move right. Under a flat line, arithmetic is. Far below both, pipes "
            "are waiting or cores are unused. Only L2 hits can lift a kernel above the HBM line.",
            '<div id="roofline"></div>',
        ),
        section(
            "Script lines on the critical path",
            "The critical path is the chain of instructions, each waiting for the one before, "
            "that sets the run's time. Only speeding up a coloured line makes the kernel faster.",
            source_html(result),
        ),
    ]
    return page(title, body, data, ["timeline.js", "run.js"])


def _key_figures(run: Run) -> str:
    result = run.result
    resource = result.bounding_resource
    if "PIPE-" in resource:
        resource = unit_name(pipe_of(resource))
    figures = [
        (f"{result.elapsed_us:,.2f} µs", "on the cores"),
        (f"{result.task_duration_us - result.elapsed_us:,.2f} µs", "to launch"),
        (
            f"{result.lower_bound_us:,.2f} µs",
            f"lower bound for these instructions, set by {resource}",
        ),
        (f"{result.l2_hit_ratio:.0%}", "of reads hit L2"),
        (f"{run.program.native.size:,}", "instructions"),
    ]
    cards = "".join(f"<div><b>{value}</b>{escape(label)}</div>" for value, label in figures)
    return f'<div class="figures">{cards}</div>'


def _groups(run: Run) -> list[list[int]]:
    """Each cube core with its vector cores, where both work in one operator."""
    fused = {
        index for index, op in enumerate(run.simulation.ops) if op.cube_cores and op.vector_cores
    }
    cores = {lane.core for lane in run.simulation.lanes if lane.op in fused}
    counts = run.chip.core_counts
    vectors_a_cube = max(counts["aiv"] // max(counts["aic"], 1), 1)
    groups: dict[int, list[int]] = defaultdict(list)
    for core in sorted(cores, key=lambda each: (run.cores[each].kind, run.cores[each].number)):
        info = run.cores[core]
        if info.number >= 0:
            groups[info.number // (1 if info.kind == "aic" else vectors_a_cube)].append(core)
    return [group for group in groups.values() if len({run.cores[each].kind for each in group}) > 1]


def _pipes(run: Run) -> list[dict[str, Any]]:
    simulation = run.simulation
    lanes = {simulation.lane_name(each.lane): each for each in simulation.lanes}
    return [
        {
            "core": lanes[name].core,
            "pipe": lanes[name].pipe,
            "us": {
                "busy": pipe.busy_us - pipe.contention_us,
                "contention": pipe.contention_us,
                **pipe.idle_us,
            },
        }
        for name, pipe in run.result.pipes.items()
    ]


def _tracks(run: Run) -> dict[str, Any]:
    simulation = run.simulation
    tracks, labels, end_cycles = _timeline.packed_tracks(simulation, MAX_TIMELINE_INSTRUCTIONS)
    names = {form: simulation.form(form).name for form in {form for _, form, _ in labels}}
    lines = [f"{os.path.basename(file)}:{line}" for file, line in run.sites]
    packed = zlib.compress(b"".join(track[3] for track in tracks), 1)
    return {
        "tracks": [{"core": core, "pipe": pipe, "count": count} for core, pipe, count, _ in tracks],
        "labels": [[names[form], lines[site], cause] for site, form, cause in labels],
        "packed": base64.b64encode(packed).decode(),
        "endUs": run.microseconds(end_cycles),
    }


def _buffers(run: Run) -> list[dict[str, Any]]:
    # Fewer samples where there are very many cores, to keep the page small.
    samples = max(_BUFFER_SAMPLES * 64 // max(len(run.cores), 64), 50)
    return [
        {
            "core": core,
            "name": memory,
            "capacity": capacity,
            "stepUs": run.microseconds(step_cycles),
            "bytes": used,
        }
        for core, memory, step_cycles, used in _timeline.buffer_samples(run.simulation, samples)
        if (capacity := run.chip.buffer_bytes(memory))
    ]
