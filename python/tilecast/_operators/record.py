"""What is known about one operator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from tilecast import Chip
from tilecast._operators.profiled import Tensors
from tilecast.ops._plan import Plan

Arguments = dict[str, Any]  # a kernel's, by name
Reader = Callable[[Tensors], Arguments]

# For lower bounds: rounding to whole cycles can differ between a run alone and a run among others.
ROUNDING_MARGIN = 1 - 1e-4


class Guide(Protocol):
    """What is known about a tiling without a simulation."""

    def design(self, tiling: Any) -> Hashable:
        """Equal for tilings that cut the work in the same way."""

    def details(self, tiling: Any) -> tuple[Hashable, ...]:
        """The choices within a design, each of which can be changed alone."""

    def guess_us(self, tiling: Any) -> float:
        """Very cheap, and good only for an order."""

    def bound_us(self, tiling: Any) -> float:
        """The tiling is surely no faster."""

    def effort(self, tiling: Any) -> int:
        """What simulating it costs, counted in instructions."""


@dataclass(frozen=True)
class Library:
    """Another library that a tiling can be taken to. Each function gets the plan and the chip."""

    # What the library's own example does. Refuses a call that the library cannot express.
    default_tiling: Callable[[Plan[Any], Chip], Any]
    # Those of the given tilings that it can express, each changed to how it runs them.
    adapt: Callable[[Iterable[Any], Plan[Any], Chip], Iterable[Any]]
    # The tiling in its terms, under a title; or one line that says why it cannot express it.
    export: Callable[[Any, Plan[Any], Chip], str]


@dataclass(frozen=True)
class Space:
    """How to tune the kernels that share a type of tiling, and how to show the result."""

    core_kind: str  # that the tiling's `cores` counts
    # From the plan, the default tiling and the chip.
    tilings: Callable[[Plan[Any], Any, Chip], Iterable[Any]]
    # From those and the arguments. Without one, a search is pruned by its first core alone.
    guide: Callable[[Plan[Any], Any, Chip, Arguments], Guide] | None = None
    always_shown: tuple[str, ...] | None = None  # others show only if they vary. None: all fields
    report_axes: Callable[[dict[str, Any]], dict[str, Any]] = dict  # from a tiling's fields
    libraries: Mapping[str, Library] = field(default_factory=dict)  # by the name in `tune --for`


@dataclass(frozen=True)
class OperatorRecord:
    kernel: Callable[..., None]  # its plan holds the checks, the outputs and the default tiling
    space: Space
    profile_names: Mapping[str, Reader]  # each key lists OP Types, with spaces between
    is_fitted: bool = True  # to the library's measured times; if not, a gap is no reason to tune
