"""Which groups of a chip's figures a kernel's time rests on, and what is known about those."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilecast._base.finding import Finding
from tilecast._base.timing_claim import ALL_GROUPS, groups_text

if TYPE_CHECKING:
    from tilecast._results.run import Run

# Launches add to the time. L2 and HBM work beside the cores, so they matter only when well loaded.
_LEAST_SHARES = {"launch": 0.05, "hbm": 1 / 3, "l2": 1 / 3}


def groups_relied_on(run: Run) -> set[str]:
    simulation = run.simulation
    links = run.link_cycles()
    cycles = {
        "launch": sum(op.launch_cycles for op in simulation.ops),
        "hbm": sum(each["HBM"] for each in links),
        "l2": sum(each["L2"] for each in links),
    }
    total = simulation.elapsed_cycles + simulation.ops[0].launch_cycles
    groups = {name for name, share in _LEAST_SHARES.items() if cycles[name] > share * total}
    # A unit's work and its transfers all touch its buffers.
    used = (use.memory for use in simulation.buffer_uses() if use.peak_bytes)
    return groups | {"vector" if memory == "UB" else "cube" for memory in used}


def assumed_timing(run: Run) -> list[Finding]:
    """One finding, or none if the time rests on measured figures alone."""
    measured = run.chip.claim.measured
    if measured == ALL_GROUPS:
        return []
    assumed = groups_relied_on(run) - measured
    if measured and not assumed:
        return []
    scope = f", for {groups_text(assumed)}" if assumed else ""
    message = (
        f"the timing of {run.chip.name} is assumed, not measured{scope}; `tilecast calibrate` "
        "fits it to a profile"
    )
    return [Finding("assumed-timing", "", 0, message)]


def measured_error(run: Run) -> float | None:
    """The chip's median error, if that was measured on all that this kernel rests on."""
    claim = run.chip.claim
    if claim.median_error is None or claim.error_groups == ALL_GROUPS:
        return claim.median_error
    return claim.median_error if groups_relied_on(run) <= claim.error_groups else None
