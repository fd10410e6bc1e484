"""Marks and ranges, named as in `torch_npu.npu.mstx`.

A range spans the simulated time of the instructions recorded inside it. All events have device
times. A bad argument gives a warning, never an error.
"""

from __future__ import annotations

import functools as _functools
import itertools as _itertools
import typing as _typing
from collections import abc as _abc

from tilecast._record import mstx_events as _events
from tilecast._record.block import current_block as _current_block

__all__ = ["annotate", "mark", "mstx_range", "range_end", "range_pop", "range_push", "range_start"]

_Parameters = _typing.ParamSpec("_Parameters")
_Returned = _typing.TypeVar("_Returned")
_range_ids = _itertools.count(1)


def mark(message: str, stream: object = None, domain: str = "default") -> None:
    """Mark the time at which all work recorded so far on this core has ended.

    Args:
        message: The mark's name.
        stream: Ignored.
        domain: The name of a group of marks and ranges.
    """
    if _are_texts(message=message, domain=domain):
        _events.add_event(message, domain, is_mark=True)


def range_start(message: str, stream: object = None, domain: str = "default") -> int:
    """Open a range.

    Args:
        message: The range's name.
        stream: Ignored.
        domain: The name of a group of marks and ranges.

    Returns:
        The id for `range_end`, or 0 for a bad argument.
    """
    if not _are_texts(message=message, domain=domain):
        return 0
    event, ranges = _events.add_event(message, domain, is_mark=False)
    range_id = next(_range_ids)
    ranges.open[range_id] = event
    return range_id


def range_end(range_id: int, domain: str = "default") -> None:
    """End a range.

    Args:
        range_id: The id that `range_start` returned.
        domain: Ignored, because the id identifies the range.
    """
    if not isinstance(range_id, _typing.SupportsIndex) or isinstance(range_id, bool):
        _events.complain(f"range_end needs an id from range_start, not {range_id!r}")
        return
    block = _current_block()
    ranges = _events.ranges_of(block)
    if event := ranges.open.pop(range_id, None):
        if block:
            event.end = block.recording.size
            ranges.ended[range_id] = event
    elif event := ranges.ended.get(range_id):
        file, line = event.site
        _events.complain(
            f"the range {event.message!r} from {file}:{line} is ended twice; the first end counts"
        )
    elif range_id != 0 and not _events.ranges_of(None).open.pop(range_id, None):
        _events.complain("range_end was given the id of no range that is open in this Chip block")


def range_push(message: str, stream: object = None, domain: str = "default") -> int:
    """Open a range, and put it on the domain's stack for `range_pop`.

    Args:
        message: The range's name.
        stream: Ignored.
        domain: The name of a group of marks and ranges.

    Returns:
        The depth of the stack before the call, or -1 for a bad argument.
    """
    range_id = range_start(message, stream, domain)
    if range_id == 0:
        return -1
    stack = _events.ranges_of(_current_block()).pushed[domain]
    stack.append(range_id)
    return len(stack) - 1


def range_pop(domain: str = "default") -> int:
    """End the innermost range that `range_push` opened.

    Args:
        domain: The domain of the range.

    Returns:
        The depth of the stack after the call, or -1 if it has no range.
    """
    if not _are_texts(domain=domain):
        return -1
    stack = _events.ranges_of(_current_block()).pushed[domain]
    if not stack:
        _events.complain(f"range_pop finds no pushed range in the domain {domain!r}")
        return -1
    range_end(stack.pop())
    return len(stack)


class annotate:
    """A range around a `with` block, or as a decorator around each call of a function.

    Args:
        message: The range's name. For a decorator, the default is the function's name.
        stream: Ignored.
        domain: The name of a group of marks and ranges.

    Example:
        with Chip("Ascend910B1") as chip, mstx.annotate("copy in"):
            Tensor("UB").load(Tensor("GM", "FP16", [4096], "ND"))
        assert chip.result.ranges[0].name == "copy in"
    """

    def __init__(self, message: str = "", stream: object = None, domain: str = "default") -> None:
        self._message = message
        self._domain = domain
        self._range_ids: list[int] = []

    def __enter__(self) -> annotate:
        self._range_ids.append(range_start(self._message, domain=self._domain))
        return self

    def __exit__(self, *error: object) -> None:
        range_end(self._range_ids.pop())

    def __call__(
        self, function: _abc.Callable[_Parameters, _Returned]
    ) -> _abc.Callable[_Parameters, _Returned]:
        message = self._message or getattr(function, "__name__", type(function).__name__)
        domain = self._domain

        @_functools.wraps(function)
        def in_range(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Returned:
            with annotate(message, domain=domain):
                return function(*args, **kwargs)

        return in_range


def mstx_range(message: str, stream: object = None, domain: str = "default") -> annotate:
    """Return a decorator that puts a range around each call of a function.

    Args:
        message: The range's name.
        stream: Ignored.
        domain: The name of a group of marks and ranges.
    """
    return annotate(message, stream, domain)


def _are_texts(**arguments: object) -> bool:
    for name, value in arguments.items():
        if not isinstance(value, str) or not value:
            _events.complain(f"{name} must be a string that is not empty, not {value!r}")
            return False
    return True
