"""Checks of the arguments that scripts pass to the Python side of the DSL."""

from __future__ import annotations

import operator

from tilecast._errors import ArgumentTypeError, UsageError, located

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def integer(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ArgumentTypeError(located(f"{name} must be an integer, not {value!r}"))
    number = operator.index(value)
    if not least <= number <= most:
        raise UsageError(located(f"{name} is {number} but must be from {least} to {most}"))
    return number


def number(value: Any, name: str, least: float, most: float) -> float:
    if isinstance(value, (bool, str)) or not hasattr(value, "__float__"):
        raise ArgumentTypeError(located(f"{name} must be a number, not {value!r}"))
    if not least <= value <= most:
        raise UsageError(located(f"{name} is {value} but must be from {least:g} to {most:g}"))
    return float(value)


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise ArgumentTypeError(located(f"{name} must be True or False, not {value!r}"))
    return value


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise ArgumentTypeError(located(f"{name} must be a string, not {value!r}"))
    # Lone surrogates could not be written to any file.
    return value.encode("utf-8", "replace").decode()


def choice(value: object, name: str, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    listed = " or ".join(f'"{each}"' for each in choices)
    raise UsageError(located(f"{name} is {value!r} but must be {listed}"))
