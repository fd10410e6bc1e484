"""A run's place under its chip's limits on arithmetic and on memory traffic."""

from __future__ import annotations

from collections import Counter
from typing import Any

from tilecast import _core
from tilecast._results.run import Run

_FRACTAL_ELEMENTS = 16 * 16


def roofline(run: Run) -> dict[str, Any] | None:
    """For the unit with more work, cube or vector. None without arithmetic or GM traffic."""
    simulation = run.simulation
    counts: Counter[int] = Counter()
    for tally in run.tallies:
        counts[tally.form] += tally.count
    ops = {"aic": 0.0, "aiv": 0.0}
    peak_cycles = {"aic": 0.0, "aiv": 0.0}  # for those operations, on one core
    gm_bytes = 0
    for form_id, count in counts.items():
        form = simulation.form(form_id)
        if form.is_transfer and any(each.type.memory == "GM" for each in form.operands):
            gm_bytes += count * form.size_bytes
        elif form.family and form.is_computation:
            kind = "aic" if form.family == "cube" else "aiv"
            # A multiply-add counts as two, as in every data sheet.
            amount = count * form.ops * (2 if kind == "aic" else 1)
            ops[kind] += amount
            peak_cycles[kind] += amount / _ops_per_cycle(run, form)
    cores = run.chip.core_counts
    kind = max(ops, key=lambda each: peak_cycles[each] / max(cores[each], 1))
    if not ops[kind] or not gm_bytes:
        return None
    tera_per_cycle = run.chip.freq_mhz / 1e6
    core_peak = ops[kind] / peak_cycles[kind] * tera_per_cycle
    used = max(op.cube_cores if kind == "aic" else op.vector_cores for op in run.result.ops)
    memory = run.chip.figures["memory"]
    return {
        "unit": "cube" if kind == "aic" else "vector",
        "opsPerByte": ops[kind] / gm_bytes,
        "teraOps": ops[kind] / run.result.elapsed_us / 1e6,
        "coreTeraOps": core_peak,
        "cores": cores[kind],
        "coresUsed": max(used, 1),
        "hbmTeraBytes": memory["hbm_gb_per_s"] / 1e3,
        "l2TeraBytes": memory["l2_bytes_per_cycle"] * tera_per_cycle,
    }


def _ops_per_cycle(run: Run, form: _core.Form) -> float:
    dtype = form.operands[0].type.dtype
    if form.family == "cube":
        rate = run.chip.figure(f"cube.dtypes.{'hf32' if form.hf32 else dtype.lower()}")
        return float(2 * _FRACTAL_ELEMENTS * rate["k"] / rate["cycles"])
    return float(run.chip.figure("vector.repeat_bytes") * 8 / _core.dtype_bits(dtype))
