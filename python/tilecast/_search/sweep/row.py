"""What is known about one candidate."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Params = dict[str, Any]

PRUNED = "pruned"
LOST_WORKER = "lost worker"


@dataclass(frozen=True)
class Row:
    """One candidate's figures, or the reason that it has none."""

    params: Params
    duration_us: float | None = None
    rejected: str | None = None
    # What rejected it, in a word or two that rows can be grouped by: "L0A capacity", "deadlock".
    limit: str | None = None
    is_tie: bool = False
    bottleneck: str | None = None
    verdict: str | None = None
    lower_bound_us: float | None = None
    l2_hit_ratio: float | None = None
    pipe_utilization: dict[str, float] = field(default_factory=dict)
    buffer_peak_bytes: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # `rejected` without its script line. It is `rejected` itself where none is given.
    reason: str | None = field(default=None, repr=False, compare=False)
    # The kind of each of `warnings`; empty in a row that release 0.1 saved.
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
