"""Exceptions and warnings, and the script lines that they name."""

from __future__ import annotations

import os
import sys
import warnings

_PACKAGE_DIR = os.path.dirname(__file__) + os.sep
# Modules whose frames are never the script's. Dataclasses' generated methods have no file.
_PASSED_THROUGH = ("contextlib", "dataclasses", "tilecast.")


class Error(Exception):
    """The base class of tilecast's errors. See docs/rules.md#errors.

    An error for a bad argument is also a `ValueError`, and for a wrong type also a `TypeError`.
    """

    _subject = ""  # what it is about, where code needs to know
    _headline = ""  # the reason without its advice and details, where it has any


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
    """A buffer overflows: in Ascend C's `InitBuffer`, or in a script with `strict=True`."""

    @property
    def buffer(self) -> str:
        """The first buffer that overflowed, such as "L0A"."""
        return self._subject


class DeadlockError(Error, RuntimeError):
    """An instruction waits for a flag, a barrier or a write that never comes."""


class FlagError(Error, RuntimeError):
    """A `set_flag` has no `wait_flag`, or a flag is set twice before its wait."""


class RaceError(Error, RuntimeError):
    """With `strict=True`: two accesses use the same bytes, one writes, and nothing orders them."""


class RuleError(Error, RuntimeError):
    """The kernel breaks a rule of the chip, and would fail on the board."""


class LimitError(Error, RuntimeError):
    """A run is larger than a limit of tilecast, such as the `max_instructions` of `Chip`."""


class ValuesError(Error, ValueError):
    """Values were asked for but cannot be computed."""


class ProfileError(Error, ValueError):
    """A profiler file cannot be read."""


class OutputError(Error, OSError):
    """A file cannot be written."""


class BoardRequiredError(Error, RuntimeError):
    """One of msKPP's on-board tools was called."""


class TilecastWarning(UserWarning):
    """The category of tilecast's warnings, for `warnings.filterwarnings`. Findings use it too."""


def is_library_file(file: str) -> bool:
    return file.startswith(_PACKAGE_DIR)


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


class Located(str):
    """A message behind its place, as in "kernel.py:14: reason". It keeps the parts as data."""

    file: str
    line: int
    reason: str

    def __new__(cls, file: str, line: int, reason: str) -> Located:
        self = super().__new__(cls, f"{file}:{line}: {reason}" if file else reason)
        self.file, self.line, self.reason = file, line, reason
        return self

    def __getnewargs__(self) -> tuple[str, int, str]:  # type: ignore[override]
        return self.file, self.line, self.reason


def located(reason: str) -> Located:
    """The message behind the script line being run."""
    return Located(*script_line(), reason)


def reason_of(error: BaseException) -> str:
    """The error's text without its place."""
    message = error.args[0] if len(error.args) == 1 else None
    return message.reason if isinstance(message, Located) else str(error)


def headline_of(error: BaseException) -> str:
    """The error's text without its place, advice and details."""
    return getattr(error, "_headline", "") or reason_of(error)


def from_core(
    class_name: str, reason: str, file: str, line: int, subject: str, headline: str
) -> Error:
    """The exception for an error of the C++ core."""
    error_class: type[Error] = globals()[class_name]
    has_place = file or error_class is ChipError  # whose reason names the chip file
    error = error_class(Located(file, line, reason) if has_place else located(reason))
    error._subject, error._headline = subject, headline
    return error


def warn(message: str) -> None:
    """Show a warning at its own place, or else at the script line being run."""
    if not (isinstance(message, Located) and message.file):
        message = located(message)
    warnings.warn_explicit(message.reason, TilecastWarning, message.file, message.line)


def warn_outside_chip() -> None:
    warn(
        "this instruction stands outside any `with Chip(...)` block, so its operands are "
        "checked but nothing is recorded"
    )
