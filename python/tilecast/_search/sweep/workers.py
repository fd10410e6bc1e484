"""Evaluates candidates in this process, or hands them to the pool."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tilecast._base.files_read import Reads, noting_reads
from tilecast._base.pool import Pool, Task, local_cores
from tilecast._errors import UsageError, warn
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import LOST_WORKER, Params, Row, figures_of
from tilecast._search.sweep.user_code import NotPortableError, Reach, pack

Candidate = tuple[int, Params]
OnRow = Callable[[int, Row, Reads], None]

_MAX_WORKERS = 1024


@dataclass
class _Watched:
    job: Job
    # All that the kernel has read in this process, since it may keep what it read once.
    reads: Reads | None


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
    values: list[Any],
    reach: Reach,
    notes_reads: bool,
) -> None:
    """Takes candidates only as workers come free, so that the caller can end the supply early.

    `values` are those of the candidates that are not plain.
    """
    watched = _Watched(job, {} if notes_reads else None)
    count = min(workers or local_cores(), count_left()) if executor is None else workers
    if executor is not None or (count or 0) > 1:
        try:
            packer = _choose_packer(job, values, reach)
        except NotPortableError as error:  # the same rows matter more than the speed
            if executor is not None:
                warn(f"the kernel runs in this process and not on the executor: {error}")
        except Exception as error:
            problem = f"the kernel cannot be sent to other processes ({error})"
            if executor is not None or workers is not None:
                raise UsageError(f"{problem}; use workers=1") from error
            warn(f"{problem}, so it runs in this one")
        else:
            _evaluate_in_pool(watched, candidates, count_left, on_row, packer, count, executor)
            return
    for index, params in candidates:
        on_row(index, *_evaluate(watched, params))


def _evaluate_in_pool(
    watched: _Watched,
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
        on_row(index, Row(sent.pop(index), rejected=reason, limit=LOST_WORKER), {})

    Pool(
        Task(_figures, watched, check=_check_chip),
        pack=packer,
        on_answer=lambda index, answer: on_row(index, Row(sent.pop(index), **answer[0]), answer[1]),
        on_lost=lose,
        workers=workers,
        executor=executor,
    ).run(send(), count_left)


def _evaluate(watched: _Watched, params: Params) -> tuple[Row, Reads]:
    if watched.reads is None:
        return watched.job.evaluate(params)[0], {}
    with noting_reads(watched.reads):
        return watched.job.evaluate(params)[0], dict(watched.reads)


def _figures(watched: _Watched, params: Params) -> tuple[dict[str, Any], Reads]:
    row, reads = _evaluate(watched, params)
    return figures_of(row), reads


def _check_chip(watched: _Watched) -> None:
    watched.job.check_chip()


def _choose_packer(job: Job, values: list[Any], reach: Reach) -> Callable[[object], bytes]:
    if not reach.is_portable:
        raise NotPortableError("it looks up modules or globals by name")
    try:
        pack(job, reach)
    except NotPortableError:
        raise
    except Exception as error:  # a module holds a lock or the like; workers can still import it
        if reach.whole_scopes:
            raise NotPortableError(str(error)) from error
        reach = Reach()
        pack(job, reach)

    def pack_or_refuse(value: object) -> bytes:
        try:
            return pack(value, reach if isinstance(value, Task) else Reach(reach.modules))
        except NotPortableError:
            raise
        except Exception as error:  # the job has passed above
            raise UsageError(
                f"the space's values cannot be sent to other processes ({error}); use workers=1"
            ) from error

    with contextlib.suppress(UsageError):  # it is raised again when their turn comes
        pack_or_refuse(values)
    return pack_or_refuse
