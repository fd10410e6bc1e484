"""Running independent simulations on all local cores. Recording holds the GIL, so in processes."""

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
) -> list[_Answer]:
    """[function(shared, item) for item in items], with a progress bar."""
    answers: list[_Answer] = []
    deadline = time.monotonic() + _SECONDS_BEFORE_WORKERS
    with ProgressBar(label, len(items)) as bar:
        while len(answers) < len(items) and time.monotonic() < deadline:
            answers.append(function(shared, items[len(answers)]))
            bar.advance()
        if rest := items[len(answers) :]:
            import loky

            pool = loky.ProcessPoolExecutor(min(loky.cpu_count(), len(rest)))
            try:
                for answer in pool.map(function, [shared] * len(rest), rest):
                    answers.append(answer)
                    bar.advance()
            except loky.BrokenProcessPool:
                raise Error(
                    f"{label} stopped because a worker process died, most likely for lack of "
                    "memory; set LOKY_MAX_CPU_COUNT to use fewer workers"
                ) from None
            finally:
                pool.shutdown(kill_workers=len(answers) < len(items))
    return answers
