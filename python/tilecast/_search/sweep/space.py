"""Turns a dict of lists into the points to try."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tilecast._errors import LimitError, UsageError
from tilecast._search.sweep.row import Params, params_text

MAX_POINTS = 1_000_000


def expand(space: Mapping[str, Any], constraint: Callable[..., object] | None) -> list[Params]:
    """Every combination that the constraint allows; the last parameter varies fastest."""
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise UsageError(
            "space must be a dict from parameter names to lists of values, "
            f"such as {{'tile': [64, 128]}}, not {space!r:.80}"
        )
    axes = {name: _values_of(name, values) for name, values in space.items()}
    count = math.prod(map(len, axes.values()))
    if count > MAX_POINTS:
        raise LimitError(f"the space has {count:,} points; the limit is {MAX_POINTS:,}")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    if constraint is None:
        return points
    names = _names_taken(constraint, list(axes))
    allowed = [point for point in points if _allows(constraint, names, point)]
    if not allowed:
        raise UsageError(f"the constraint allows none of the space's {count:,} points")
    return allowed


def check_call(function: Callable[..., object], names: Iterable[str], role: str) -> None:
    """Refuses at once a function that every point would fail to call."""
    if not callable(function):
        raise UsageError(f"the {role} must be a function, not {function!r:.80}")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # some built-in callables have none
        return
    arguments = dict.fromkeys(names)
    try:
        signature.bind_partial(**arguments)  # names a misspelling before the gap that it leaves
        signature.bind(**arguments)
    except TypeError as error:
        raise UsageError(
            f"the {role} takes ({', '.join(signature.parameters)}) and cannot be called "
            f"with ({', '.join(arguments)}): {error}"
        ) from None


def parameter_names(function: Callable[..., object]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def _values_of(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [values]
    listed = list(itertools.islice(values, MAX_POINTS + 1))
    if not listed:
        raise UsageError(f"space[{name!r}] has no values")
    if len(listed) > MAX_POINTS:
        raise LimitError(f"space[{name!r}] has more values than the limit of {MAX_POINTS:,}")
    if isinstance(values, set | frozenset):
        listed.sort(key=lambda value: (len(repr(value)), repr(value)))  # one order in every run
    return [value.item() if _is_numpy_scalar(value) else value for value in listed]


def _is_numpy_scalar(value: object) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()


def _names_taken(constraint: Callable[..., object], names: list[str]) -> list[str]:
    """A constraint need name only the parameters that it uses."""
    if callable(constraint):
        parameters = inspect.signature(constraint).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            names = [name for name in names if name in parameters]
    check_call(constraint, names, "constraint")
    return names


def _allows(constraint: Callable[..., object], names: list[str], point: Params) -> bool:
    try:
        return bool(constraint(**{name: point[name] for name in names}))
    except Exception as error:
        raise UsageError(
            f"the constraint raised {type(error).__name__} for {params_text(point)}: {error}"
        ) from error
