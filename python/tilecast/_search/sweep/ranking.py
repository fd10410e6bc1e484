"""What `sweep` returns."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tilecast._base.files import as_text, csv_text, write_file
from tilecast._base.notebook import notebook_html
from tilecast._base.table import table_text
from tilecast._dsl.chip import record
from tilecast._errors import Error, UsageError
from tilecast._results.advice import advice_lines, find_advice
from tilecast._results.result import Result
from tilecast._results.run import simulate
from tilecast._search.sweep import tables
from tilecast._search.sweep.job import Job
from tilecast._search.sweep.row import PRUNED, Row, params_text, value_text

_NO_ERROR = "The model's error for this kernel on this chip is unknown"
_NO_CHIP = "The file does not name the chip"


class RankedRows:
    """The base class of `Ranking`, `Tuning` and `SavedSweep`. It prints as a table.

    Attributes:
        rows: A `Row` for each candidate: the valid ones, fastest first, and then the others.
    """

    def __init__(self, rows: Sequence[Row], chip_name: str | None, resumed: int = 0) -> None:
        self._chip_name = chip_name
        self._resumed = resumed
        self._shown = 10
        # The sort is stable, so equal times keep the order of the space.
        ranked = sorted(rows, key=lambda row: row.duration_us or math.inf)
        best = ranked[0] if ranked else Row({})
        tie_us = (best.duration_us or 0) * (1 + (best._model_error or 0))
        self.rows = [
            dataclasses.replace(row, is_tie=True)
            if rank and (row.duration_us or math.inf) <= tie_us
            else row
            for rank, row in enumerate(ranked)
        ]

    @property
    def best(self) -> Row:
        """The `Row` of the fastest candidate.

        Raises:
            Error: No candidate is valid. The message names the most common reason.
        """
        if not self._has_best():
            raise Error(self._failure_text())
        return self.rows[0]

    @property
    def ties(self) -> list[Row]:
        """The other rows whose time is within the model's measured error of the best time.

        Where no error was measured, only equal times are ties.
        """
        return [row for row in self.rows if row.is_tie]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write all rows as a CSV file.

        Args:
            path: The file to write.
        """
        records = tables.records(self.rows)
        lines = [*map(list, records[:1]), *(list(record.values()) for record in records)]
        write_file(path, csv_text(map(_csv_cell, line) for line in lines))

    def to_pandas(self) -> Any:
        """Return all rows as a DataFrame with the columns of the CSV file. It needs pandas."""
        try:
            import pandas
        except ImportError:
            raise UsageError("to_pandas needs pandas: pip install pandas") from None
        return pandas.DataFrame(tables.records(self.rows))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report as one HTML file that works offline.

        Args:
            path: The file to write.
        """
        from tilecast._search.sweep.page import sweep_page

        write_file(path, sweep_page(self._title(), self._report_notes(), self._report_rows()))

    def __repr__(self) -> str:
        cells = self._cells()
        table = [table_text(cells, ">" * len(cells[0]))] if cells else []
        return "\n".join([self._title(), *table, *self._notes()])

    def _repr_html_(self) -> str:
        return notebook_html(self._title(), self._cells(), self._notes())

    def _has_best(self) -> bool:
        return bool(self.rows) and self.rows[0].rejected is None

    def _failure_text(self) -> str:
        if not self._limits():
            return "no candidate was simulated"
        limit, count = self._limits().most_common(1)[0]
        example = next(row for row in self.rows if row.limit == limit)
        return (
            f"none of the {len(self.rows):,} candidates is valid: {limit} rejected most "
            f"({count:,}), for example {params_text(example.params)}:\n{example.rejected}"
        )

    def _report_notes(self) -> list[str]:
        return self._notes()

    def _report_rows(self) -> list[Row]:
        return self.rows

    def _limits(self) -> Counter[str]:
        return Counter(row.limit for row in self.rows if row.limit and row.limit != PRUNED)

    def _title(self) -> str:
        counts = Counter(map(tables.status_of, self.rows))
        parts = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        resumed = f" ({self._resumed:,} taken from saved rows)" if self._resumed else ""
        chip = f" on {self._chip_name}" if self._chip_name else ""
        return f"{len(self.rows):,} candidates{chip}: {parts or 'none'}{resumed}"

    def _cells(self) -> list[list[str]]:
        valid = [row for row in self.rows[: self._shown] if row.rejected is None]
        if not valid:
            return []
        return tables.ranking_cells(valid, valid[0].duration_us or 0, self._names_shown(valid))

    def _names_shown(self, rows: list[Row]) -> list[str]:
        return tables.names_of(rows)

    def _best_text(self) -> str:
        return f"Best: {self.best.duration_us:,.2f} us with {params_text(self.best.params)}"

    def _notes(self) -> list[str]:
        if not self._has_best():
            return [self._failure_text()]
        notes = [self._best_text(), str(self.best.verdict)]
        error = self.best._model_error
        if error is None:
            lack = _NO_ERROR if self._chip_name else _NO_CHIP
            notes.append(f"{lack}, so only equal times are ties.")
        elif self.ties:
            notes.append(
                f"Ties: {len(self.ties):,} simulated within the model's measured error "
                f"({error:.1%}) of the best; only a board can tell them apart."
            )
        if limits := self._limits().most_common():
            notes.append(f"Rejected: {', '.join(f'{count:,} by {why}' for why, count in limits)}.")
        # That the timing is assumed shows above, as an unknown error.
        warnings = itertools.zip_longest(self.best.warnings, self.best.warning_kinds)
        notes += [f"Warning: {text}" for text, kind in warnings if kind != "assumed-timing"]
        return notes


class Ranking(RankedRows):
    """What `sweep` returns: ranked rows that can be simulated again."""

    def __init__(self, job: Job, rows: Sequence[Row], resumed: int) -> None:
        super().__init__(rows, job.chip_name, resumed)
        self._job = job

    def rerun(
        self, row: Row | None = None, *, output_dir: str | os.PathLike[str] | None = None
    ) -> Result:
        """Simulate one row again, print its advice, and write its trace, metrics and report.

        It does not use `strict=True`, so you can also look at a candidate that overflows.

        Args:
            row: One of `rows`. The default is `best`.
            output_dir: The folder for the files, as in `Chip`.

        Returns:
            The `Result`.
        """
        row = self.best if row is None else row
        if not isinstance(row, Row):
            raise UsageError(f"rerun takes one of the rows, such as rows[1], not {row!r:.80}")
        # Not strict, so that a candidate which overflows can be looked at too.
        with self._job.open_chip(strict=False, quiet=False, output_dir=output_dir) as chip:
            chip.enable_trace()
            chip.enable_metrics()
            chip.enable_report()
            chip._requests.advise = True
            self._job.record(chip, row.params)
        return chip.result

    def _report_notes(self) -> list[str]:
        """With the best row's advice, for which that row is recorded again."""
        if not self._has_best():
            return self._notes()
        chip = self._job.open_chip(strict=False)
        with record(chip) as block:
            self._job.record(chip, self.best.params)
        run = simulate(block.program)
        advice = find_advice(run.program, run.task_duration_us, run.simulation.findings)
        lines = advice_lines(advice, run.task_duration_us)
        return [*self._notes(), *(f"Advice for the best: {line}" for line in lines)]


def _csv_cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return as_text(value_text(value))
