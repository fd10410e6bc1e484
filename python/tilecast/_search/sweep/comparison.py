"""`compare`: a few named policies side by side."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Callable, Mapping
from typing import Any

from tilecast._base.notebook import notebook_html
from tilecast._base.table import table_text
from tilecast._errors import Error, UsageError
from tilecast._results.result import Result
from tilecast._results.verdict import unit_name
from tilecast._search.sweep import tables
from tilecast._search.sweep.difference import difference_text, size_text, totals_of
from tilecast._search.sweep.job import Job, make_job
from tilecast._search.sweep.row import Params, Row


def compare(
    kernel: Callable[..., object] | Mapping[str, Callable[..., object]],
    policies: Mapping[str, Params] | None = None,
    *,
    chip: str | os.PathLike[str],
    **chip_options: Any,
) -> Comparison:
    """Simulate a few named policies, and explain how each differs from the one before it.

    Call it as `compare(kernel, {"single": {"depth": 1}, "double": {"depth": 2}}, chip=...)`, or as
    `compare({"naive": naive, "reuse": reuse}, chip=...)`.

    Args:
        kernel: A function as in `sweep`, or a dict from names to functions.
        policies: A dict from names to the kernel's parameters. Leave it out if `kernel` is a dict.
        chip: A chip's name, or the path of a chip file.
        **chip_options: As in `sweep`.

    Returns:
        A `Comparison`.
    """
    named = kernel if policies is None else policies
    if not isinstance(named, Mapping) or not named:
        raise UsageError(
            "compare takes a kernel and a dict from names to its parameters, "
            "or a dict from names to functions"
        )
    jobs: dict[str, tuple[Job, Params]] = {}
    for name, policy in named.items():
        function: Any = policy if policies is None else kernel
        params: Any = {} if policies is None else policy
        if not isinstance(params, Mapping):
            raise UsageError(f"policy {name!r} must be a dict of parameters, not {params!r:.80}")
        try:
            jobs[str(name)] = make_job(function, params, chip, chip_options), dict(params)
        except UsageError as error:
            raise UsageError(f"policy {name!r}: {error}") from None
    first, _ = next(iter(jobs.values()))  # it has taken a hit ratio that was set beforehand
    outcomes = {
        name: dataclasses.replace(job, hit_ratio=first.hit_ratio).evaluate(params)
        for name, (job, params) in jobs.items()
    }
    return Comparison(first.chip_name, outcomes)


class Comparison:
    """What `compare` returns. It prints as a table.

    Attributes:
        rows: The `Row` of each policy, by name.
        results: The `Result` of each valid policy, by name.
        differences: For each valid policy after the first, a text that explains its difference from
            the one before it.
    """

    def __init__(self, chip_name: str, outcomes: dict[str, tuple[Row, Result | None]]) -> None:
        self._title = f"{len(outcomes)} policies on {chip_name}"
        self.rows = {name: row for name, (row, _) in outcomes.items()}
        self.results = {name: result for name, (_, result) in outcomes.items() if result}
        self.differences = {
            name: difference_text(name, result, *before)
            for before, (name, result) in itertools.pairwise(self.results.items())
        }

    @property
    def best(self) -> str:
        """The name of the fastest policy.

        Raises:
            Error: No policy is valid.
        """
        if not self.results:
            raise Error("no policy is valid:\n" + "\n".join(self._notes()))
        return min(self.results, key=lambda name: self.results[name].task_duration_us)

    def __repr__(self) -> str:
        cells = self._cells()
        table = [table_text(cells, "<" + ">" * len(self.results)), ""] if cells else []
        return "\n".join([self._title, *table, *self._notes()])

    def _repr_html_(self) -> str:
        return notebook_html(self._title, self._cells(), self._notes())

    def _notes(self) -> list[str]:
        rejected = [
            f"{name} is rejected: {row.rejected}" for name, row in self.rows.items() if row.rejected
        ]
        return [*self.differences.values(), *rejected]

    def _cells(self) -> list[list[str]]:
        if not self.results:
            return []
        results = list(self.results.values())
        rows = [self.rows[name] for name in self.results]
        totals = [totals_of(result) for result in results]
        first_us = results[0].task_duration_us
        return [
            ["", *self.results],
            ["time (us)", *(f"{each.task_duration_us:,.2f}" for each in results)],
            ["speed-up", *(f"{first_us / each.task_duration_us:.2f}x" for each in results)],
            ["bottleneck", *(unit_name(each.bottleneck) for each in results)],
            ["cores", *(str(each.cores) for each in totals)],
            ["read from GM", *(size_text(each.size_bytes["PIPE-MTE2"]) for each in totals)],
            ["L2 hits", *(f"{each.l2_hit_ratio:.0%}" for each in results)],
            *(
                [
                    f"{unit_name(pipe)} busy",
                    *(f"{row.pipe_utilization.get(pipe, 0):.0%}" for row in rows),
                ]
                for pipe in tables.pipes_of(rows)
            ),
            *(
                [f"{name} peak", *(size_text(row.buffer_peak_bytes.get(name, 0)) for row in rows)]
                for name in tables.buffers_of(rows)
            ),
        ]
