"""What is known about one operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tilecast import Chip
from tilecast._operators.profiled import Tensors
from tilecast.ops._plan import Plan

Arguments = dict[str, Any]  # a kernel's, by name
Reader = Callable[[Tensors], Arguments]

# For lower bounds: rounding to whole cycles can differ between a run alone and a run among others.
ROUNDING_MARGIN = 1 - 1e-4


@dataclass(frozen=True)
class Space:
    """How to tune the kernels that share a type of tiling, and how to show the result."""

    core_kind: str  # that the tiling's `cores` counts
    # From the plan, the default tiling and the chip.
    tilings: Callable[[Plan[Any], Any, Chip], Iterable[Any]]
    # From those and the arguments: what gives a tiling's least microseconds without a simulation.
    bound: Callable[[Plan[Any], Any, Chip, Arguments], Callable[[Any], float]] | None = None
    always_shown: tuple[str, ...] | None = None  # others show only if they vary. None: all fields
    report_axes: Callable[[dict[str, Any]], dict[str, Any]] = dict  # from a tiling's fields
    # From a tiling, the plan's problem and the chip's cores: the tiling in other libraries' terms.
    exports: Callable[[Any, Any, int], list[str]] | None = None


@dataclass(frozen=True)
class OperatorRecord:
    kernel: Callable[..., None]  # its plan holds the checks, the outputs and the default tiling
    space: Space
    profile_names: Mapping[str, Reader]  # each key lists OP Types, with spaces between
    is_fitted: bool = True  # to the library's measured times; if not, a gap is no reason to tune
