"""Evaluates candidates in this process, in a pool of its own, or on the caller's executor."""

from __future__ import annotations

import collections
import concurrent.futures as futures
import functools
import itertools
import operator
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tilecast._errors import UsageError, warn
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import LOST_WORKER, Params, Row, figures_of
from tilecast._search.sweep.user_code import pack

Candidate = tuple[int, Params]
OnRow = Callable[[int, Row], None]

# Long enough to hide the cost of sending a batch, and short enough to lose little to Ctrl-C.
_BATCH_S = 0.1
_MAX_BATCH = 256
_MAX_WORKERS = 1024
_PENDING_ON_UNKNOWN_EXECUTOR = 256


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
    count = min(workers or _local_cores(), count_left()) if executor is None else workers
    if executor is not None or (count or 0) > 1:
        try:
            packer = _choose_packer(job, user_modules)
        except Exception as error:
            problem = f"the kernel cannot be sent to other processes ({error})"
            if executor is not None or workers is not None:
                raise UsageError(f"{problem}; use workers=1") from error
            warn(f"{problem}, so it runs in this one")
        else:
            _Dispatcher(job, packer, on_row, count, executor).run(candidates, count_left)
            return
    for index, params in candidates:
        on_row(index, job.evaluate(params)[0])


def _local_cores() -> int:
    import loky

    return int(loky.cpu_count())  # heeds affinity and container limits


def _choose_packer(job: Job, user_modules: set[str]) -> Callable[[object], bytes]:
    try:
        pack(job, user_modules)
    except Exception:  # a module holds a lock or the like; workers can still import it
        user_modules = set()
        pack(job, user_modules)
    return functools.partial(pack, module_names=user_modules)


@functools.lru_cache(maxsize=1)
def _unpack_job(packed: bytes) -> Job:
    job: Job = pickle.loads(packed)
    return job


def _evaluate_batch(packed_job: bytes, packed_points: bytes) -> tuple[list[Any], float] | str:
    """Runs in a worker. Text in place of rows says why this worker can run no candidate."""
    try:
        job = _unpack_job(packed_job)
        points = pickle.loads(packed_points)
        job.check_chip()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    start = time.perf_counter()
    rows = [figures_of(job.evaluate(params)[0]) for params in points]
    return rows, time.perf_counter() - start


def _start_worker(parent_pid: int) -> None:
    """The parent handles Ctrl-C, and a worker must not outlive a parent that was killed."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_when_orphaned, daemon=True).start()


class _Dispatcher:
    def __init__(
        self,
        job: Job,
        packer: Callable[[object], bytes],
        on_row: OnRow,
        workers: int | None,
        executor: Any,
    ) -> None:
        self._pack = packer
        self._packed_job = packer(job)
        self._on_row = on_row
        self._owns_executor = executor is None
        self._workers = workers or _size_of(executor)
        if hasattr(executor, "get_executor"):  # a Dask Client
            executor = executor.get_executor(pure=False)
        self._executor = executor
        self._pending: dict[futures.Future[Any], list[Candidate]] = {}
        # Those that were running when a worker died. Each runs again alone, to find the cause.
        self._suspects: collections.deque[Candidate] = collections.deque()
        self._seconds_each = _BATCH_S

    def run(self, candidates: Iterator[Candidate], count_left: Callable[[], int]) -> None:
        try:
            while True:
                while len(self._pending) < 2 * self._workers:
                    # Batches shrink towards the end, so that the workers finish together.
                    share = count_left() / 8 / self._workers
                    size = min(_BATCH_S / self._seconds_each, share, _MAX_BATCH)
                    batch = list(itertools.islice(candidates, max(int(size), 1)))
                    if not batch:
                        break
                    self._pending[self._submit(batch)] = batch
                if not self._pending:
                    return
                self._collect(futures.FIRST_COMPLETED)
                if self._suspects:
                    self._collect(futures.ALL_COMPLETED)
                    self._try_suspects()
        finally:
            if not self._owns_executor:
                for future in self._pending:
                    future.cancel()
            self._close_pool()

    def _submit(self, batch: list[Candidate]) -> futures.Future[Any]:
        try:
            points = self._pack([params for _, params in batch])
        except Exception as error:
            raise UsageError(
                f"the space's values cannot be sent to other processes ({error}); use workers=1"
            ) from error
        if self._executor is None:
            import loky

            self._executor = loky.ProcessPoolExecutor(
                self._workers, initializer=_start_worker, initargs=(os.getpid(),)
            )
        future: futures.Future[Any]
        try:
            future = self._executor.submit(_evaluate_batch, self._packed_job, points)
        except Exception as error:
            if not (self._owns_executor and isinstance(error, futures.BrokenExecutor)):
                raise UsageError(
                    f"the executor takes no more work ({error}); run the sweep again to resume it"
                ) from error
            future = futures.Future()
            future.set_exception(error)
        return future

    def _collect(self, return_when: str) -> None:
        for future in futures.wait(self._pending, return_when=return_when).done:
            batch = self._pending.pop(future)
            if self._deliver(future, batch) is not None:
                self._suspects.extend(batch)

    def _deliver(self, future: futures.Future[Any], batch: list[Candidate]) -> Exception | None:
        try:
            answer = future.result()
        except Exception as error:
            return error
        if isinstance(answer, str):
            raise UsageError(f"a worker cannot load the kernel or the chip: {answer}")
        rows, seconds = answer
        self._seconds_each = max(seconds / len(batch), 1e-6) if batch else _BATCH_S
        for (index, params), figures in zip(batch, rows, strict=True):
            self._on_row(index, Row(params, **figures))
        return None

    def _try_suspects(self) -> None:
        self._close_pool()
        while self._suspects:
            index, params = candidate = self._suspects.popleft()
            error = self._deliver(self._submit([candidate]), [candidate])
            if error is None:
                continue
            self._close_pool()
            # An empty batch tells a candidate that kills workers from workers that run nothing.
            if (failure := self._deliver(self._submit([]), [])) is not None:
                raise UsageError(
                    f"the workers fail before they run a candidate: {failure!r}"
                ) from failure
            reason = f"its worker died twice, perhaps for lack of memory ({type(error).__name__})"
            self._on_row(index, Row(params, rejected=reason, limit=LOST_WORKER))

    def _close_pool(self) -> None:
        if self._owns_executor and self._executor is not None:
            self._executor.shutdown(kill_workers=bool(self._pending))
            self._executor = None


def _size_of(executor: Any) -> int:
    """Executors have no public way to tell; too high a guess only queues more work."""
    client = getattr(executor, "_client", executor)  # Dask's executor wraps its Client
    threads = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0
    return int(threads or getattr(executor, "_max_workers", None) or _PENDING_ON_UNKNOWN_EXECUTOR)
