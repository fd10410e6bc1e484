"""Reads what a compiled program left in its folder. ascendc/runtime writes it."""

from __future__ import annotations

import enum
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tilecast import _errors
from tilecast.ascendc._process import MOST_IDLE_SECONDS

# Each of these three has the order of its namesake in isa/error.h or tilecast/abi.h.
KernelKind = enum.IntEnum("KernelKind", "VECTOR CUBE MIXED_ONE_TO_ONE MIXED_ONE_TO_TWO", start=0)
MarkKind = enum.IntEnum("MarkKind", "POINT START END", start=0)
_ERRORS_BY_KIND = (
    _errors.UsageError,
    _errors.ArgumentTypeError,
    _errors.IndexRangeError,
    _errors.ZeroGroupError,
    _errors.ChipError,
    _errors.CapacityError,
    _errors.DeadlockError,
    _errors.FlagError,
    _errors.RaceError,
    _errors.RuleError,
    _errors.LimitError,
    _errors.ValuesError,
    _errors.Error,
)


@dataclass(frozen=True)
class Use:
    """What one launch did with an allocation of GM."""

    storage: int  # in the launch's program
    is_read: bool
    is_written: bool


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    range_id: int
    frames: str
    core: str  # empty on the host
    position: int  # the instructions of its launch before it
    domain: str
    message: str


@dataclass(frozen=True)
class Launch:
    name: str
    kind: KernelKind
    blocks: int
    program_file: Path
    uses: dict[int, Use]  # by allocation; they are numbered in the order of their making
    marks: list[Mark]


@dataclass(frozen=True)
class Failure:
    error_class: type[_errors.Error]
    frames: str
    message: str
    subject: str = ""  # the buffer that overflowed


Event = Launch | Mark | Failure


def read_events(folder: Path) -> Iterator[Event]:
    """In order. A failure is the last."""
    journal = folder / "events"
    if not journal.exists():
        yield Failure(_errors.Error, "", "the process for the kernel could not start")
        return
    uses: dict[int, Use] = {}
    marks: list[Mark] = []
    failure = None
    subject = ""
    # What follows the last line end was cut short.
    for line in journal.read_bytes().decode("utf-8", "replace").split("\n")[:-1]:
        match line.split("\t"):
            case ["allocation", storage, number, is_read, is_written]:
                uses[int(number)] = Use(int(storage), is_read == "1", is_written == "1")
            case ["mark", kind, range_id, frames, core, position, domain, message]:
                what = MarkKind(int(kind))
                mark = Mark(what, int(range_id), frames, core, int(position), domain, message)
                if core:
                    marks.append(mark)
                else:
                    yield mark
            case ["launch", name, kind, blocks, _, file]:
                yield Launch(name, KernelKind(int(kind)), int(blocks), folder / file, uses, marks)
                uses, marks = {}, []
            case ["subject", name]:
                subject = name
            case ["error", kind, frames, message]:
                failure = Failure(_ERRORS_BY_KIND[int(kind)], frames, message, subject)
                break
            case ["signal", number, frames, _]:  # it comes again once the frames have been read
                failure = Failure(_errors.RuleError, frames, _crash_text(int(number)))
            case _:
                raise _errors.Error(f"the kernel's process left an unknown event: {line!r}")
    if failure:
        yield failure


def _crash_text(number: int) -> str:
    if number == signal.SIGVTALRM:
        return f"the kernel ran for {MOST_IDLE_SECONDS} s with no instruction; it may loop for ever"
    return f"the program crashed: {signal.strsignal(number)}"
