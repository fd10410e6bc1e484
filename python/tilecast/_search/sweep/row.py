"""What is known about one candidate."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Params = dict[str, Any]

PRUNED = "pruned"
LOST_WORKER = "lost worker"


@dataclass(frozen=True)
class Row:
    """One candidate of `sweep`, `compare` or `tune`: its figures, or the reason that it has none.

    Attributes:
        params: The candidate's parameters, by name.
        duration_us: Its `task_duration_us`, or None if it was rejected or pruned.
        rejected: Why it has no time, or None if it is valid.
        limit: The same in a word or two, such as "L0A capacity", "deadlock" or "pruned".
        is_tie: Whether it is one of the ranking's `ties`.
        bottleneck: As in `Result`.
        verdict: As in `Result`.
        lower_bound_us: As in `Result`.
        l2_hit_ratio: As in `Result`.
        pipe_utilization: The busy fraction of each pipe, on the core where it is highest.
        buffer_peak_bytes: The peak use of each buffer, on the core where it is highest.
        warnings: The texts of its findings.
        reason: `rejected` without its script line.
        warning_kinds: The kind of each of `warnings`. It is empty in a row that release 0.1 saved.
    """

    params: Params
    duration_us: float | None = None
    rejected: str | None = None
    limit: str | None = None
    is_tie: bool = False
    bottleneck: str | None = None
    verdict: str | None = None
    lower_bound_us: float | None = None
    l2_hit_ratio: float | None = None
    pipe_utilization: dict[str, float] = field(default_factory=dict)
    buffer_peak_bytes: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    reason: str | None = field(default=None, repr=False, compare=False)
    warning_kinds: list[str] = field(default_factory=list, repr=False, compare=False)
    # The model's relative error, where one was measured for this chip and such a kernel.
    _model_error: float | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.reason is None:
            object.__setattr__(self, "reason", self.rejected)


def figures_of(row: Row) -> dict[str, Any]:
    """Everything but the parameters, as plain data that any process or file can hold."""
    return {name: value for name, value in vars(row).items() if name != "params"}


def value_text(value: object) -> str:
    """A parameter's value as it reads best in a table."""
    if isinstance(value, tuple) and value and all(type(item) is int for item in value):
        return "x".join(map(str, value))
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return str(value)


def params_text(params: Params) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items())
