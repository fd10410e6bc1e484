"""The one pool of worker processes. Recording holds the GIL, so threads would gain nothing."""

from __future__ import annotations

import collections
import concurrent.futures as futures
import contextlib
import itertools
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tilecast._errors import UsageError

# An item, behind the index that its answer is reported with.
Numbered = tuple[int, Any]

# Long enough to hide the cost of sending a batch, and short enough to lose little to Ctrl-C.
_BATCH_S = 0.1
_MAX_BATCH = 256
_PENDING_ON_UNKNOWN_EXECUTOR = 256


@dataclass(frozen=True)
class Task:
    """A worker calls `check(shared)` before each batch, and `function(shared, item)` for each."""

    function: Callable[[Any, Any], Any]
    shared: Any
    check: Callable[[Any], None] | None = None


def local_cores() -> int:
    import loky

    return int(loky.cpu_count())  # heeds affinity and container limits


class Pool:
    """Runs a task on local processes of its own, or on the caller's executor.

    `pack` pickles. `on_answer` gets each index with its answer. An item that kills its worker
    runs again alone; if that worker dies too, `on_lost` gets the index, the item and the error.
    An exception from the task's function ends the run, and is raised here.
    """

    def __init__(
        self,
        task: Task,
        *,
        pack: Callable[[object], bytes],
        on_answer: Callable[[int, Any], None],
        on_lost: Callable[[int, Any, Exception], None],
        workers: int | None,
        executor: Any = None,
    ) -> None:
        self._pack = pack
        self._packed_task = pack(task)
        self._on_answer = on_answer
        self._on_lost = on_lost
        self._owns_executor = executor is None
        self._workers = workers or (local_cores() if executor is None else _size_of(executor))
        if hasattr(executor, "get_executor"):  # a Dask Client
            executor = executor.get_executor(pure=False)
        self._executor = executor
        self._pending: dict[futures.Future[_Reply], list[Numbered]] = {}
        # Those that were running when a worker died. Each runs again alone, to find the cause.
        self._suspects: collections.deque[Numbered] = collections.deque()
        self._seconds_each = _BATCH_S

    def run(self, items: Iterator[Numbered], count_left: Callable[[], int]) -> None:
        """Takes items only as workers come free, so that the caller can end the supply early."""
        try:
            while self._fill(items, count_left):
                self._collect(futures.FIRST_COMPLETED)
                if self._suspects:
                    self._collect(futures.ALL_COMPLETED)
                    self._try_suspects()
        except BaseException:
            if not self._owns_executor:
                for future in self._pending:
                    future.cancel()
            self._close(kill_workers=True)
            raise
        self._close()

    def _fill(self, items: Iterator[Numbered], count_left: Callable[[], int]) -> bool:
        """Whether there is work to wait for."""
        while len(self._pending) < 2 * self._workers:
            # Batches shrink towards the end, so that the workers finish together.
            share = count_left() / 8 / self._workers
            size = min(_BATCH_S / self._seconds_each, share, _MAX_BATCH)
            batch = list(itertools.islice(items, max(int(size), 1)))
            if not batch:
                break
            self._pending[self._submit(batch)] = batch
        return bool(self._pending)

    def _submit(self, batch: list[Numbered]) -> futures.Future[_Reply]:
        packed_items = self._pack([item for _, item in batch])
        if self._executor is None:
            import loky

            self._executor = loky.ProcessPoolExecutor(
                self._workers, initializer=_start_worker, initargs=(os.getpid(),)
            )
        future: futures.Future[_Reply]
        try:
            with _ctrl_c_held() if self._owns_executor else contextlib.nullcontext():
                future = self._executor.submit(_run_batch, self._packed_task, packed_items)
        except Exception as error:
            if not (self._owns_executor and isinstance(error, futures.BrokenExecutor)):
                raise UsageError(f"the executor takes no more work ({error})") from error
            future = futures.Future()
            future.set_exception(error)
        return future

    def _collect(self, return_when: str) -> None:
        for future in futures.wait(self._pending, return_when=return_when).done:
            batch = self._pending.pop(future)
            if self._deliver(future, batch) is not None:
                self._suspects.extend(batch)

    def _deliver(self, future: futures.Future[_Reply], batch: list[Numbered]) -> Exception | None:
        """Returns the error that took the place of the worker's reply, if any."""
        try:
            reply = future.result()
        except Exception as error:
            return error
        if reply.error is not None:
            raise reply.error
        self._seconds_each = max(reply.seconds / len(batch), 1e-6) if batch else _BATCH_S
        for (index, _), answer in zip(batch, reply.answers, strict=True):
            self._on_answer(index, answer)
        return None

    def _try_suspects(self) -> None:
        self._close()
        while self._suspects:
            suspect = self._suspects.popleft()
            error = self._deliver(self._submit([suspect]), [suspect])
            if error is None:
                continue
            self._close()
            # An empty batch tells an item that kills workers from workers that run nothing.
            if (failure := self._deliver(self._submit([]), [])) is not None:
                raise UsageError(
                    f"the workers fail before they run anything: {failure!r}"
                ) from failure
            self._on_lost(*suspect, error)

    def _close(self, *, kill_workers: bool = False) -> None:
        if self._owns_executor and self._executor is not None:
            self._executor.shutdown(kill_workers=kill_workers)
            self._executor = None


def _size_of(executor: Any) -> int:
    """Executors have no public way to tell; too high a guess only queues more work."""
    client = getattr(executor, "_client", executor)  # Dask's executor wraps its Client
    threads = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0
    return int(threads or getattr(executor, "_max_workers", None) or _PENDING_ON_UNKNOWN_EXECUTOR)


@contextlib.contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Workers that start meanwhile inherit this, so Ctrl-C cannot strike one that is loading."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # its own start would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# What follows runs in the workers.


@dataclass
class _Reply:
    answers: list[Any] = field(default_factory=list)
    seconds: float = 0.0
    error: Exception | None = None


class _LastTask(threading.local):
    """Each thread unpacks a copy of its own, since items may change what they share."""

    packed = b""
    task: Task


_last = _LastTask()


def _run_batch(packed_task: bytes, packed_items: bytes) -> _Reply:
    try:
        if _last.packed != packed_task:
            _last.task, _last.packed = pickle.loads(packed_task), packed_task
        task, items = _last.task, pickle.loads(packed_items)
        if task.check is not None:
            task.check(task.shared)
    except Exception as error:
        problem = f"a worker cannot load its work: {type(error).__name__}: {error}"
        return _Reply(error=UsageError(problem))
    start = time.perf_counter()
    try:
        answers = [task.function(task.shared, item) for item in items]
    except Exception as error:  # sent as a reply, so that it is not taken for a worker's death
        return _Reply(error=error)
    return _Reply(answers, time.perf_counter() - start)


def _start_worker(parent_pid: int) -> None:
    """The parent handles Ctrl-C, and a worker must not outlive a parent that was killed."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_when_orphaned, daemon=True).start()
