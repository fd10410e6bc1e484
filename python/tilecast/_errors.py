"""Exceptions and warnings, and the script lines that they name."""

from __future__ import annotations

import os
import sys
import warnings

_PACKAGE_DIR = os.path.dirname(__file__) + os.sep
# Modules whose frames are never the script's. Dataclasses' generated methods have no file.
_PASSED_THROUGH = ("contextlib", "dataclasses", "tilecast.")


class Error(Exception):
    """The base of every error that tilecast raises."""


class UsageError(Error, ValueError):
    """An argument has a value that cannot work."""


class ArgumentTypeError(Error, TypeError, ValueError):
    """An argument has the wrong type. msKPP raises either built-in for that."""


class IndexRangeError(UsageError, IndexError):
    """An index is outside its tensor."""


class ZeroGroupError(UsageError, ZeroDivisionError):
    """A reduction was asked for groups of no elements."""


class ChipError(Error, ValueError):
    """A chip is unknown, or its file is wrong."""


class CapacityError(Error, RuntimeError):
    """The live tensors do not fit a buffer."""

    @property
    def buffer(self) -> str:
        """The first buffer that overflowed, such as "L0A"."""
        head = str(self).partition(" overflows: ")[0]
        return head.rpartition(": ")[2].partition(" ")[0]


class DeadlockError(Error, RuntimeError):
    """Instructions wait for something that never comes."""


class FlagError(Error, RuntimeError):
    """A flag is never waited for, or is set twice before its wait."""


class RaceError(Error, RuntimeError):
    """Nothing orders two accesses to the same bytes."""


class LimitError(Error, RuntimeError):
    """A run is larger than a stated limit."""


class ValuesError(Error, ValueError):
    """Values were asked for but cannot be computed."""


class ProfileError(Error, ValueError):
    """A profiler file cannot be read."""


class OutputError(Error, OSError):
    """A file cannot be written."""


class BoardRequiredError(Error, RuntimeError):
    """One of msKPP's on-board tools was called."""


class TilecastWarning(UserWarning):
    """Something in a script is probably a mistake."""


def script_line(skipping: object = None) -> tuple[str, int]:
    """The innermost running line outside this package, and outside the methods of `skipping`."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE_DIR)
        or frame.f_globals.get("__name__", "").startswith(_PASSED_THROUGH)
        or (skipping is not None and frame.f_locals.get("self") is skipping)
    ):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def located(message: str) -> str:
    """The message behind the script line being run."""
    file, line = script_line()
    return f"{file}:{line}: {message}"


def without_location(message: str) -> str:
    import re

    return re.sub(r"^.*?:\d+: ", "", message, count=1)


def _split_location(message: str) -> tuple[str, int, str] | None:
    head, _, text = message.partition(": ")
    file, _, line = head.rpartition(":")
    return (file, int(line), text) if file and line.isdecimal() else None


def from_core(class_name: str, message: str) -> Error:
    """The exception for an error of the C++ core."""
    error_class: type[Error] = globals()[class_name]
    names_its_place = error_class is ChipError or _split_location(message)
    return error_class(message if names_its_place else located(message))


def warn(message: str) -> None:
    """Show a warning at the script line that it starts with, or else at the one being run."""
    file, line, text = _split_location(message) or (*script_line(), message)
    warnings.warn_explicit(text, TilecastWarning, file, line)


def warn_outside_chip() -> None:
    warn(
        "this instruction stands outside any `with Chip(...)` block, so its operands are "
        "checked but nothing is recorded"
    )
