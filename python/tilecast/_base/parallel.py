"""Mapping a function over a list, on all local cores once that has proved worth their start."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from tilecast._base.progress import ProgressBar
from tilecast._errors import Error

_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_SECONDS_BEFORE_WORKERS = 0.5  # about what starting them costs


def map_in_processes(
    function: Callable[[_Shared, _Item], _Answer],
    shared: _Shared,
    items: Sequence[_Item],
    label: str,
    *,
    workers: int | None = None,
    are_slow: bool = False,
    quiet: bool = False,
) -> list[_Answer]:
    """[function(shared, item) for item in items], with a progress bar unless `quiet`.

    If the items `are_slow`, the workers start at once.
    """
    answers: dict[int, _Answer] = {}
    numbered = enumerate(items)
    deadline = time.monotonic() + (0 if are_slow else _SECONDS_BEFORE_WORKERS)
    is_alone = workers == 1 or (are_slow and len(items) == 1)
    bar = ProgressBar(label, len(items), enabled=not quiet)

    def keep(index: int, answer: _Answer) -> None:
        answers[index] = answer
        bar.advance()

    def count_left() -> int:
        return len(items) - len(answers)

    def give_up(index: int, item: _Item, error: Exception) -> None:
        raise Error(
            f"{label} stopped because a worker process died, even with its work run alone, most "
            f"likely for lack of memory ({type(error).__name__})"
        )

    with bar:
        while count_left() and (is_alone or time.monotonic() < deadline):
            index, item = next(numbered)
            keep(index, function(shared, item))
        if count_left():
            import cloudpickle

            from tilecast._base.pool import Pool, Task, local_cores

            Pool(
                Task(function, shared),
                pack=cloudpickle.dumps,
                on_answer=keep,
                on_lost=give_up,
                workers=min(workers or local_cores(), count_left()),
            ).run(numbered, count_left)
    return [answers[index] for index in range(len(items))]
