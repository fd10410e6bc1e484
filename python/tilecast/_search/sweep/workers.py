"""Evaluates candidates in this process, or hands them to the pool."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from tilecast._base.pool import Pool, Task, local_cores
from tilecast._errors import UsageError, warn
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import LOST_WORKER, Params, Row, figures_of
from tilecast._search.sweep.user_code import pack

Candidate = tuple[int, Params]
OnRow = Callable[[int, Row], None]

_MAX_WORKERS = 1024


def check_workers(workers: int | None, executor: Any) -> None:
    if workers is not None:
        is_whole = hasattr(workers, "__index__") and not isinstance(workers, bool)
        if not is_whole or not 1 <= operator.index(workers) <= _MAX_WORKERS:
            raise UsageError(
                f"workers must be a whole number from 1 to {_MAX_WORKERS}, not {workers!r}"
            )
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise UsageError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r:.80}"
        )


def evaluate_all(
    job: Job,
    candidates: Iterator[Candidate],
    count_left: Callable[[], int],
    on_row: OnRow,
    *,
    workers: int | None,
    executor: Any,
    user_modules: set[str],
) -> None:
    """Takes candidates only as workers come free, so that the caller can end the supply early."""
    count = min(workers or local_cores(), count_left()) if executor is None else workers
    if executor is not None or (count or 0) > 1:
        try:
            packer = _choose_packer(job, user_modules)
        except Exception as error:
            problem = f"the kernel cannot be sent to other processes ({error})"
            if executor is not None or workers is not None:
                raise UsageError(f"{problem}; use workers=1") from error
            warn(f"{problem}, so it runs in this one")
        else:
            _evaluate_in_pool(job, candidates, count_left, on_row, packer, count, executor)
            return
    for index, params in candidates:
        on_row(index, job.evaluate(params)[0])


def _evaluate_in_pool(
    job: Job,
    candidates: Iterator[Candidate],
    count_left: Callable[[], int],
    on_row: OnRow,
    packer: Callable[[object], bytes],
    workers: int | None,
    executor: Any,
) -> None:
    # Rows hold the caller's own values, and not a worker's copies of them.
    sent: dict[int, Params] = {}

    def send() -> Iterator[Candidate]:
        for index, params in candidates:
            sent[index] = params
            yield index, params

    def lose(index: int, params: Params, error: Exception) -> None:
        reason = f"its worker died twice, perhaps for lack of memory ({type(error).__name__})"
        on_row(index, Row(sent.pop(index), rejected=reason, limit=LOST_WORKER))

    Pool(
        Task(_figures, job, check=Job.check_chip),
        pack=packer,
        on_answer=lambda index, figures: on_row(index, Row(sent.pop(index), **figures)),
        on_lost=lose,
        workers=workers,
        executor=executor,
    ).run(send(), count_left)


def _figures(job: Job, params: Params) -> dict[str, Any]:
    return figures_of(job.evaluate(params)[0])


def _choose_packer(job: Job, user_modules: set[str]) -> Callable[[object], bytes]:
    try:
        pack(job, user_modules)
    except Exception:  # a module holds a lock or the like; workers can still import it
        user_modules = set()
        pack(job, user_modules)

    def pack_or_refuse(value: object) -> bytes:
        try:
            return pack(value, user_modules)
        except Exception as error:  # the job has passed above
            raise UsageError(
                f"the space's values cannot be sent to other processes ({error}); use workers=1"
            ) from error

    return pack_or_refuse
