"""`tilecast calibrate`."""

from __future__ import annotations

import argparse
import json
import os
import random
import statistics
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from tilecast._base.catalog import ChipFile, is_shipped, load_chip
from tilecast._base.files import write_file
from tilecast._base.table import table_text
from tilecast._base.timing_claim import ALL_GROUPS, groups_text, in_order
from tilecast._commands.replay import add_setup_arguments, match_board, read_setup
from tilecast._errors import Error, ProfileError, UsageError
from tilecast._measure.replay.l2_history import L2State
from tilecast._measure.replay.predict import (
    DURATION,
    Setup,
    check_columns,
    l2_states,
    measured_us,
    operator_or_reason,
    record_operator,
)
from tilecast._measure.replay.scores import median_and_p90
from tilecast._operators.profiled import NotModelledError, Operator
from tilecast._profiles.columns import SIMULATED_DURATION
from tilecast._profiles.folder import profiles_in
from tilecast._profiles.reader import Table, read_table

if TYPE_CHECKING:
    from tilecast._measure.calibration import Fit
    from tilecast._results.run import Run

_SUFFIXES = (".csv", ".xlsx", ".db")
_LEAST_OPERATORS = 5
_MOST_OPERATORS = 400
# The fit simulates each operator many times, and the largest teach it nothing new.
MOST_INSTRUCTIONS = 150_000

_Durations = dict[Operator, dict[L2State | None, list[float]]]


class _Row(NamedTuple):
    simulate: Callable[..., Run]
    measured_us: float

    def run_on(self, chip: ChipFile) -> Run:
        return self.simulate(chip, strict=False)  # an overflow is no reason to stop a fit

    def predict_us(self, chip: ChipFile) -> float:
        return self.run_on(chip).task_duration_us


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "measurements", metavar="MEASUREMENTS", help="a profile as for replay, or a folder of them"
    )
    add_setup_arguments(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="CHIP.json", help="the chip file to write"
    )


def run(arguments: argparse.Namespace) -> None:
    setup = read_setup(arguments, arguments.measurements)
    if os.path.realpath(arguments.output) == os.path.realpath(setup.chip):
        raise UsageError(
            f"-o {arguments.output} is the chip file that it would inherit from; give another name"
        )
    source = arguments.measurements
    tables = list(_profiles_in(source)) if os.path.isdir(source) else [_profile(source)]
    setup, remarks = match_board(setup, [row for table in tables for row in table.rows])
    for remark in remarks:
        print(remark)
    rows = _recorded_rows(_durations(tables, setup), setup)
    if len(rows) < _LEAST_OPERATORS:
        raise ProfileError(
            f"{arguments.measurements}: {len(rows)} distinct operators have a {DURATION} and can "
            "be simulated, but a "
            f"fit needs at least {_LEAST_OPERATORS}. `tilecast replay` says why rows are left out"
        )
    from tilecast._measure.calibration import Case, fit
    from tilecast._measure.replay.evidence import judge_groups

    chip = load_chip(setup.chip, freq_mhz=setup.freq_mhz)
    fitted = fit([Case(chip, row.predict_us, row.measured_us) for row in rows])
    groups = judge_groups(
        chip, fitted.figures(chip), [row.run_on for row in rows], fitted.errors_held_out.tolist()
    )
    write_file(
        arguments.output,
        _chip_file_text(chip, fitted, groups, setup, arguments.measurements, arguments.output),
    )

    changes = [
        [key, f"{chip.figure(key):g}", f"{value:g}"] for key, value in fitted.figures(chip).items()
    ]
    errors = {
        "before": fitted.errors_before,
        "after": fitted.errors_after,
        "cross-validated": fitted.errors_held_out,
    }
    scores = [
        [name, *(f"{figure:.1%}" for figure in median_and_p90(each))]
        for name, each in errors.items()
    ]
    print(f"Fitted {chip.name} to {len(rows)} distinct operators; wrote {arguments.output}\n")
    print(table_text([["Figure", "Was", "Fitted"], *changes], "<>>") + "\n")
    print(table_text([["Error", "Median", "p90"], *scores], "<>>"))
    if assumed := ALL_GROUPS - groups[0]:
        print(f"\nThese rows do not confirm the timing of {groups_text(assumed)}; it is assumed.")


def _profile(path: str) -> Table:
    table = read_table(path)
    check_columns(table)
    return table


def _profiles_in(folder: str) -> list[Table]:
    """The profiler's folder holds other tables beside its op_summary."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower().endswith(_SUFFIXES))
    except OSError as error:
        raise ProfileError(f"cannot read {folder}: {error.strerror}") from None
    tables, reasons = [], []
    for name in names:
        try:
            tables.append(_profile(os.path.join(folder, name)))
        except ProfileError as error:
            reasons.append(str(error))
    if not tables:
        try:
            paths = profiles_in(folder)
        except ProfileError:
            if not reasons:
                raise
            raise ProfileError(f"{folder} holds no profile. {reasons[0]}") from None
        tables = [_profile(path) for path in paths]
    for reason in reasons:
        print(f"Left out {reason}")
    return _without_replays(tables)


def _without_replays(tables: list[Table]) -> list[Table]:
    """Replay's output repeats the rows of its input, which often lies beside it."""

    def tasks(table: Table) -> list[tuple[object, ...]]:
        return [
            (row.text("OP Type"), row.text("Input Shapes"), measured_us(row)) for row in table.rows
        ]

    kept = [table for table in tables if not table.has(SIMULATED_DURATION)]
    for table in tables:
        if not table.has(SIMULATED_DURATION):
            continue
        if original := next((each for each in kept if tasks(each) == tasks(table)), None):
            print(f"Left out {table.path}: it is replay's output, with the rows of {original.path}")
        else:
            kept.append(table)
    return kept


def _durations(tables: list[Table], setup: Setup) -> _Durations:
    durations: _Durations = defaultdict(lambda: defaultdict(list))
    for table in tables:
        operators = [operator_or_reason(row) for row in table.rows]
        states = l2_states(table.rows, operators, setup)
        for row, operator, state in zip(table.rows, operators, states, strict=True):
            if isinstance(operator, Operator) and (duration := measured_us(row)) is not None:
                durations[operator][state].append(duration)
    return durations


def _recorded_rows(durations: _Durations, setup: Setup) -> list[_Row]:
    """Each operator once, in the state of L2 that it most often ran in."""
    rows: list[_Row] = []
    for operator in random.Random(0).sample(list(durations), len(durations)):
        state, times_us = max(
            durations[operator].items(), key=lambda item: (len(item[1]), item[0] is not None)
        )
        with suppress(NotModelledError, Error):
            simulate = record_operator(operator, setup, MOST_INSTRUCTIONS, state)
            rows.append(_Row(simulate, statistics.median(times_us)))
        if len(rows) == _MOST_OPERATORS:
            break
    return rows


def _chip_file_text(
    chip: ChipFile,
    fitted: Fit,
    groups: tuple[set[str], set[str]],
    setup: Setup,
    measurements: str,
    output: str,
) -> str:
    from tilecast._measure.calibration import FOLDS, nested

    figures = fitted.figures(chip)
    origin = os.path.basename(os.path.abspath(measurements))
    sources = dict.fromkeys(
        figures, f"fitted by tilecast calibrate to {len(fitted.errors_after)} operators of {origin}"
    )
    if setup.freq_mhz is not None:
        figures["cores.freq_mhz"] = setup.freq_mhz
        sources["cores.freq_mhz"] = "the clock of the profile given to tilecast calibrate"
    median, p90 = median_and_p90(fitted.errors_held_out)
    measured, error_groups = groups
    sources["timing"] = f"judged by tilecast calibrate from the operators of {origin}"
    content = {
        "format_version": 1,
        "name": f"{chip.name.removesuffix('-calibrated')}-calibrated",
        "inherits": chip.name
        if is_shipped(chip.path)
        else os.path.relpath(chip.path, os.path.dirname(os.path.abspath(output))),
        "timing": "measured" if measured else "assumed",
        **nested(figures),
        "calibration": {
            "measured_groups": in_order(measured),
            "error_groups": in_order(error_groups),
            "median_error": round(median, 4),
            "p90_error": round(p90, 4),
            "method": f"{FOLDS}-fold cross-validation of the task duration",
            "operators": len(fitted.errors_after),
        },
        "sources": sources,
    }
    return json.dumps(content, indent=2) + "\n"
