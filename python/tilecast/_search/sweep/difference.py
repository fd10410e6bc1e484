"""Says why two runs take different times.

A critical path's parts sum to the run's time, so the changes in those parts sum to the
difference. Each large change is then traced to what changed on its pipe.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from tilecast._results.result import Result
from tilecast._results.verdict import pipe_of, unit_name

_LAUNCH = "launch overhead"
_WAITS = "waiting on flags and barriers"
_MOST_PARTS = 3
_LEAST_SHARE = 0.1  # of the largest change, or of a quantity, that is worth naming


def _sums() -> defaultdict[str, float]:
    return defaultdict(float)


@dataclass
class Totals:
    """By kind of pipe, over all cores."""

    cores: int
    path_us: defaultdict[str, float] = field(default_factory=_sums)
    lanes: defaultdict[str, float] = field(default_factory=_sums)
    size_bytes: defaultdict[str, float] = field(default_factory=_sums)
    ops: defaultdict[str, float] = field(default_factory=_sums)
    work_us: defaultdict[str, float] = field(default_factory=_sums)
    # Of the core where it is largest.
    busy_us: defaultdict[str, float] = field(default_factory=_sums)
    contention_us: defaultdict[str, float] = field(default_factory=_sums)


def totals_of(result: Result) -> Totals:
    totals = Totals(cores=max(op.cube_cores + op.vector_cores for op in result.ops))
    totals.path_us[_LAUNCH] = result.task_duration_us - result.elapsed_us
    for entry in result.critical_path:
        parts = {"busy": entry.pipe, "issue": "PIPE-S", "launch": _LAUNCH}
        totals.path_us[parts.get(entry.cause, _WAITS)] += entry.duration_us
    for lane, pipe in result.pipes.items():
        name = pipe_of(lane)
        totals.lanes[name] += 1
        totals.size_bytes[name] += pipe.size_bytes or 0
        totals.ops[name] += pipe.ops or 0
        totals.work_us[name] += pipe.busy_us - pipe.contention_us
        totals.busy_us[name] = max(totals.busy_us[name], pipe.busy_us)
        totals.contention_us[name] = max(totals.contention_us[name], pipe.contention_us)
    return totals


def size_text(size_bytes: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.4g} {unit}"
    return f"{size_bytes:.0f} B"


def difference_text(name: str, result: Result, other_name: str, other: Result) -> str:
    gap_us = result.task_duration_us - other.task_duration_us
    if gap_us == 0:
        return f"{name} takes the same time as {other_name}."
    new, old = totals_of(result), totals_of(other)
    changes = {part: new.path_us[part] - old.path_us[part] for part in [*new.path_us, *old.path_us]}
    parts = sorted(changes, key=lambda part: -abs(changes[part]))[:_MOST_PARTS]
    lines = [
        f"{name} is {abs(gap_us):,.2f} us {'faster' if gap_us < 0 else 'slower'} than {other_name}:"
    ]
    for part in parts:
        if abs(changes[part]) < max(_LEAST_SHARE * abs(changes[parts[0]]), 1e-9):
            break
        text = part
        if part.startswith("PIPE-"):
            causes = _causes(part, changes[part], new, old, result, other)
            text = f"{unit_name(part)} {', '.join(causes)}"
        lines.append(f"  {changes[part]:+,.2f} us  {text}")
    return "\n".join(lines)


def _differ(new: float, old: float) -> bool:
    return abs(new - old) > _LEAST_SHARE * max(new, old)


def _causes(
    pipe: str, change_us: float, new: Totals, old: Totals, result: Result, other: Result
) -> list[str]:
    """Only what pushes the time the way that it went."""

    def explains(new_cost: float, old_cost: float) -> bool:
        return _differ(new_cost, old_cost) and (new_cost - old_cost) * change_us > 0

    if not new.lanes[pipe] or not old.lanes[pipe]:
        return ["is now used" if new.lanes[pipe] else "is no longer used"]
    causes = []
    if explains(new.size_bytes[pipe], old.size_bytes[pipe]):
        sizes = size_text(new.size_bytes[pipe]), size_text(old.size_bytes[pipe])
        causes.append("moves {} instead of {}".format(*sizes))
    if explains(new.ops[pipe], old.ops[pipe]):
        causes.append(f"does {new.ops[pipe]:,.0f} operations instead of {old.ops[pipe]:,.0f}")
    if explains(1 / new.lanes[pipe], 1 / old.lanes[pipe]):
        cores = "1 core" if new.lanes[pipe] == 1 else f"{new.lanes[pipe]:.0f} cores"
        causes.append(f"works on {cores} instead of {old.lanes[pipe]:.0f}")
    amounts = [each.size_bytes[pipe] or each.ops[pipe] or 1 for each in (new, old)]
    if explains(new.work_us[pipe] / amounts[0], old.work_us[pipe] / amounts[1]):
        causes.append(_rate_text(pipe, amounts, new, old, result, other))
    if (new.contention_us[pipe] - old.contention_us[pipe]) / change_us >= _LEAST_SHARE:
        causes.append(
            f"loses {new.contention_us[pipe]:,.2f} us to shared bandwidth "
            f"instead of {old.contention_us[pipe]:,.2f}"
        )
    exposed = [min(each.path_us[pipe] / (each.busy_us[pipe] or 1), 1) for each in (new, old)]
    if explains(*exposed):
        hidden = "is {:.0%} hidden behind other pipes instead of {:.0%}"
        causes.append(hidden.format(*(1 - share for share in exposed)))
    fallback = "takes {:,.2f} us of the critical path instead of {:,.2f}"
    return causes or [fallback.format(new.path_us[pipe], old.path_us[pipe])]


def _rate_text(
    pipe: str, amounts: list[float], new: Totals, old: Totals, result: Result, other: Result
) -> str:
    if not new.size_bytes[pipe] and not new.ops[pipe]:
        return f"works for {new.work_us[pipe]:,.2f} us in all instead of {old.work_us[pipe]:,.2f}"
    unit = "GB/s" if new.size_bytes[pipe] else "Gop/s"
    rates = amounts[0] / new.work_us[pipe] / 1e3, amounts[1] / old.work_us[pipe] / 1e3
    text = f"runs at {rates[0]:,.1f} {unit} a core instead of {rates[1]:,.1f}"
    hits_change = result.l2_hit_ratio - other.l2_hit_ratio
    if pipe == "PIPE-MTE2" and hits_change * (1 if rates[0] > rates[1] else -1) > _LEAST_SHARE:
        text += f" (L2 hits: {result.l2_hit_ratio:.0%} instead of {other.l2_hit_ratio:.0%})"
    return text
