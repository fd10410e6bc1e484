"""`sweep`, and the loop that it shares with `tune`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tilecast._base import checks
from tilecast._base.files_read import Reads
from tilecast._base.progress import ProgressBar
from tilecast._errors import warn
from tilecast._search.sweep.fingerprint import Fingerprint, is_plain, point_key
from tilecast._search.sweep.job import Job, make_job
from tilecast._search.sweep.journal import Save, open_journal
from tilecast._search.sweep.ranking import Ranking
from tilecast._search.sweep.row import LOST_WORKER, Params, Row
from tilecast._search.sweep.space import expand
from tilecast._search.sweep.workers import Candidate, check_workers, evaluate_all

_PASSING_FAULTS = (LOST_WORKER, "MemoryError")


def sweep(
    kernel: Callable[..., object],
    space: Mapping[str, Any],
    *,
    chip: str | os.PathLike[str],
    constraint: Callable[..., object] | None = None,
    workers: int | None = None,
    executor: Any = None,
    save: Save = None,
    quiet: bool = False,
    **chip_options: Any,
) -> Ranking:
    """Simulate `kernel(**params)` for each point of a space, and rank the results.

    Each candidate runs in a `Chip` with `strict=True`. One that raises an error is rejected, and
    the sweep continues. An interrupted sweep resumes when you run it again. See docs/tuning.md.

    Args:
        kernel: A function that records instructions. If it has a parameter named `chip`, it gets
            the open `Chip`.
        space: The values of each parameter. All combinations are tried, at most 1,000,000.
        chip: A chip's name, or the path of a chip file.
        constraint: A function of some of the parameters. Only points for which it is true are
            tried.
        workers: The number of processes. The default is one per CPU core. With 1, the kernel runs
            in this process.
        executor: A `concurrent.futures.Executor` or a Dask `Client`, in place of `workers`.
        save: A file that keeps the rows, or False to save nothing. By default the rows are cached
            only until the sweep is complete.
        quiet: True hides the progress bar.
        **chip_options: `model`, `l2`, `sync`, `freq_mhz` and `max_instructions`, for `Chip`.

    Returns:
        A `Ranking`.

    Example:
        def copy_in(tile):
            x = Tensor("GM", "FP16", [65536], "ND")
            for start in range(0, 65536, tile):
                Tensor("UB").load(x[start : start + tile])


        print(sweep(copy_in, {"tile": [256, 8192]}, chip="Ascend910B1", workers=1).best.params)
    """
    check_workers(workers, executor)
    quiet = checks.switch(quiet, "quiet")
    points = expand(space, constraint)
    job = make_job(kernel, space, chip, chip_options)
    search = Search(job, points)
    search.run(workers=workers, executor=executor, save=save, quiet=quiet)
    ranking = Ranking(job, search.final_rows(), search.resumed)
    if ranking.rows[0].rejected is not None:
        warn(ranking._failure_text())
    return ranking


class Search:
    """Evaluates points in order, taking saved rows where there are any."""

    def __init__(self, job: Job, points: Sequence[Params]) -> None:
        self.job = job
        self.points = points
        self.rows: dict[int, Row] = {}  # by index into `points`
        self.resumed = 0

    def indices(self) -> Iterator[int]:
        """The points to evaluate. Each is asked for only when a worker has room for it."""
        return iter(range(len(self.points)))

    def expected(self) -> int:
        """How many rows there will be, as far as is known now."""
        return len(self.points)

    def add(self, index: int, row: Row) -> None:
        self.rows[index] = row

    def final_rows(self) -> list[Row]:
        return [self.rows[index] for index in range(len(self.points))]

    def run(self, *, workers: int | None, executor: Any, save: Save, quiet: bool = False) -> None:
        distinct = {id(value): value for point in self.points for value in point.values()}
        values = [value for value in distinct.values() if not is_plain(value)]
        code, given = Fingerprint(self.job.kernel), Fingerprint(values)
        reach = code.reach | given.reach
        if given.reach.whole_scopes:  # values travel apart from the kernel, without their scopes
            reach.is_portable = False
        keys: dict[int, str] = {}
        bar = ProgressBar(
            "Candidates", self.expected(), enabled=not quiet, in_notebooks=True, unit=""
        )
        with open_journal(save, self.job, code, given) as journal, bar:

            def keep(index: int, row: Row) -> None:
                self.add(index, row)
                bar.move_to(len(self.rows), self.expected())

            def unsaved() -> Iterator[Candidate]:
                for index in self.indices():
                    if journal:
                        # Before the run, since a kernel may change a value that it is given.
                        keys[index] = point_key(self.points[index])
                        if row := journal.find(keys[index], self.points[index]):
                            self.resumed += 1
                            keep(index, row)
                            continue
                    yield index, self.points[index]

            def finish(index: int, row: Row, reads: Reads) -> None:
                if journal and row.limit not in _PASSING_FAULTS:  # it may do better next time
                    journal.add(keys.pop(index), index, row, reads)
                keep(index, row)

            evaluate_all(
                self.job,
                unsaved(),
                lambda: self.expected() - len(self.rows),
                finish,
                workers=workers,
                executor=executor,
                values=values,
                reach=reach,
                notes_reads=journal is not None and bool(reach.modules),
            )
