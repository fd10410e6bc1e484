"""Runs whole searches side by side, one in each process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from tilecast._base.pool import Pool, Task, local_cores
from tilecast._base.progress import ProgressBar
from tilecast._errors import Error

_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


def fan_out(
    search: Callable[[_Shared, _Item], _Answer],
    shared: _Shared,
    items: Sequence[_Item],
    workers: int | None,
) -> list[_Answer]:
    """[search(shared, item) for item in items]. Each takes seconds, so workers start at once."""
    answers: dict[int, _Answer] = {}

    def keep(index: int, answer: _Answer) -> None:
        answers[index] = answer
        bar.advance()

    def give_up(index: int, item: _Item, error: Exception) -> None:
        raise Error(f"a worker died twice, perhaps for lack of memory ({type(error).__name__})")

    with ProgressBar("Tuning", len(items), unit="") as bar:
        if (count := min(workers or local_cores(), len(items))) > 1:
            import cloudpickle

            task = Task(search, shared)
            pool = Pool(
                task, pack=cloudpickle.dumps, on_answer=keep, on_lost=give_up, workers=count
            )
            pool.run(enumerate(items), lambda: len(items) - len(answers))
        else:
            for index, item in enumerate(items):
                keep(index, search(shared, item))
    return [answers[index] for index in range(len(items))]
