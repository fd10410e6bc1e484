"""msKPP's statistics files: the two CSVs and the pie chart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tilecast._base.files import OutputFiles, as_text, csv_text
from tilecast._outputs.pie import pie_page

if TYPE_CHECKING:
    from tilecast._results.run import Run


@dataclass
class _InstructionTotals:
    cycles: int = 0
    size_bytes: int | None = None
    ops: int | None = None


def write_statistics(run: Run, files: OutputFiles) -> None:
    instructions = _instruction_totals(run)
    for name, rows in (
        ("Pipe_statistic.csv", _pipe_rows(run)),
        ("Instruction_statistic.csv", _instruction_rows(run, instructions)),
    ):
        files.write(name, csv_text(rows, quote_all=True, line_end="\r\n"))
    cycles = {name: totals.cycles for name, totals in instructions.items()}
    files.write(
        "instruction_cycle_consumption.html", pie_page("Instruction Cycle Consumption", cycles)
    )


def _cell(count: int | None) -> object:
    return "-" if count is None else count


def _pipe_rows(run: Run) -> list[list[object]]:
    pipes = run.result.pipes
    durations = [
        ("Total", run.result.elapsed_us),
        *((name, pipe.busy_us) for name, pipe in pipes.items()),
    ]
    counts = [(pipe.cycles, pipe.size_bytes, pipe.ops) for pipe in pipes.values()]
    counts.insert(
        0,
        (
            sum(row[0] for row in counts),
            sum(row[1] or 0 for row in counts),
            sum(row[2] or 0 for row in counts),
        ),
    )
    rows: list[list[object]] = [["Pipe", "Duration(us)", "Cycle", "Size(B)", "Ops"]]
    rows += [
        [name, round(us, 4), *map(_cell, row)]
        for (name, us), row in zip(durations, counts, strict=True)
    ]
    if run.profile is not None:
        from tilecast._outputs.profile_compare import profile_columns

        for header, cells in profile_columns(run.profile, run, durations).items():
            for row, cell in zip(rows, [header, *cells], strict=True):
                row.append(cell)
    return rows


def _instruction_totals(run: Run) -> dict[str, _InstructionTotals]:
    """Grouped in the order of the pipe rows, then by first use."""
    simulation = run.simulation
    pipe_order = {name: place for place, name in enumerate(run.result.pipes)}
    totals: dict[str, _InstructionTotals] = {}
    tallies = sorted(run.tallies, key=lambda tally: pipe_order[simulation.lane_name(tally.lane)])
    forms = {form: simulation.form(form) for form in {tally.form for tally in tallies}}
    for tally in tallies:
        form = forms[tally.form]
        entry = totals.setdefault(form.name, _InstructionTotals())
        entry.cycles += tally.cycles
        if form.is_transfer:
            entry.size_bytes = (entry.size_bytes or 0) + tally.count * form.size_bytes
        if form.is_computation:
            entry.ops = (entry.ops or 0) + tally.count * form.ops
    return totals


def _instruction_rows(run: Run, instructions: dict[str, _InstructionTotals]) -> list[list[object]]:
    if not instructions:
        return [["Instruction"]]
    entries = instructions.values()
    columns: dict[str, list[object]] = {
        "Instruction": [as_text(name) for name in instructions],
        "Duration(us)": [round(run.microseconds(entry.cycles), 4) for entry in entries],
        "Cycle": [entry.cycles for entry in entries],
        "Size(B)": [_cell(entry.size_bytes) for entry in entries],
        "Ops": [_cell(entry.ops) for entry in entries],
    }
    for optional in ("Size(B)", "Ops"):
        if all(cell == "-" for cell in columns[optional]):
            del columns[optional]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
