"""`tilecast replay`."""

from __future__ import annotations

import argparse
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from tilecast._base.files import as_text, csv_text, write_file
from tilecast._base.table import table_text
from tilecast._errors import UsageError
from tilecast._measure.replay.predict import (
    Prediction,
    Setup,
    check_columns,
    measured_us,
    predict_rows,
)
from tilecast._measure.replay.scores import median_and_p90, relative_error
from tilecast._profiles.output import check_csv_output
from tilecast._profiles.reader import Row, Table, read_table

_ADDED_COLUMNS = ["Simulated Duration(us)", "Simulated Bottleneck", "Note"]
_MOST_LISTED = 10
_NUMBER = re.compile(r"[+-]?[0-9.,]+([eE][+-]?[0-9]+)?\s*|-")


def add_setup_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--chip", required=True, metavar="NAME", help="a chip or chip file")
    parser.add_argument(
        "--l2",
        choices=("cold", "warm"),
        type=str.lower,
        help="where inputs start; by default, as in a model: activations warm, parameters cold",
    )
    parser.add_argument("--freq-mhz", type=float, metavar="F", help="the clock during the capture")


def read_setup(arguments: argparse.Namespace, source: str) -> Setup:
    """Checks the options before any long work starts."""
    if arguments.freq_mhz is not None and not 1 <= arguments.freq_mhz <= 1e5:
        raise UsageError(f"--freq-mhz is {arguments.freq_mhz} but must be from 1 to 100000")
    if os.path.isdir(arguments.output):
        raise UsageError(f"-o {arguments.output} is a folder; give a file's name")
    if os.path.realpath(arguments.output) == os.path.realpath(source):
        raise UsageError(f"-o {arguments.output} would overwrite the input; give another name")
    return Setup.checked(arguments.chip, arguments.l2, arguments.freq_mhz)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "profile", metavar="PROFILE.csv", help="op_summary, kernel_details, or a list of shapes"
    )
    add_setup_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.csv")


def run(arguments: argparse.Namespace) -> None:
    setup = read_setup(arguments, arguments.profile)
    table = read_table(arguments.profile)
    check_csv_output(arguments.output, table)
    check_columns(table)
    measured = [measured_us(row) for row in table.rows]
    predictions = predict_rows(table.rows, setup)
    write_file(
        arguments.output, "\ufeff" * table.needs_bom + csv_text(_output_rows(table, predictions))
    )

    compared = [
        (row, duration, prediction.duration_us)
        for row, duration, prediction in zip(table.rows, measured, predictions, strict=True)
        if duration is not None and prediction.duration_us is not None
    ]
    skipped = Counter(each.note for each in predictions if each.duration_us is None)
    print(
        f"Simulated {len(predictions) - skipped.total()} of {len(predictions)} rows; wrote "
        f"{arguments.output}"
    )
    if compared:
        print(f"\nError of the simulated duration\n{_error_table(compared)}")
        print("\nFurthest behind their simulated time, where tuning pays most")
        print(_furthest_behind(compared))
    if skipped:
        print("\nNot simulated")
        print(
            table_text([(count, note) for note, count in skipped.most_common(_MOST_LISTED)], "><")
        )


def _output_rows(table: Table, predictions: Sequence[Prediction]) -> list[list[object]]:
    """Columns left by an earlier replay give way to the new ones."""
    start = table.position(_ADDED_COLUMNS[0])
    stale = set()
    if start is not None:  # a Note further left is the user's own
        added = {name.lower() for name in _ADDED_COLUMNS}
        later = enumerate(table.columns[start:], start)
        stale = {start, *(position for position, name in later if name.strip().lower() in added)}
    kept = [position for position in range(len(table.columns)) if position not in stale]
    rows: list[list[object]] = [
        [*(as_text(table.columns[position]) for position in kept), *_ADDED_COLUMNS]
    ]
    for row, prediction in zip(table.rows, predictions, strict=True):
        duration = "" if prediction.duration_us is None else f"{prediction.duration_us:.3f}"
        copied = (
            cell if _NUMBER.fullmatch(cell) else as_text(cell)
            for cell in map(row.cells.__getitem__, kept)
        )
        rows.append([*copied, duration, prediction.bottleneck, as_text(prediction.note)])
    return rows


def _error_table(compared: Sequence[tuple[Row, float, float]]) -> str:
    errors: dict[str, list[float]] = defaultdict(list)
    for row, measured, simulated in compared:
        errors[row.text("OP Type") or ""].append(relative_error(simulated, measured))
    groups = [
        *sorted(errors.items()),
        ("All", [error for each in errors.values() for error in each]),
    ]
    rows = [
        [name, len(each), *(f"{figure:.1%}" for figure in median_and_p90(each))]
        for name, each in groups
    ]
    return table_text([["OP Type", "Rows", "Median", "p90"], *rows], "<>>>")


def _furthest_behind(compared: Sequence[tuple[Row, float, float]]) -> str:
    """By the time that all calls of one shape lose together."""
    groups: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for row, measured, simulated in compared:
        key = row.text("OP Type") or "", row.text("Input Shapes") or ""
        groups[key].append((measured, simulated))
    gaps_us = {key: sum(real - ours for real, ours in times) for key, times in groups.items()}
    rows: list[list[object]] = []
    for key in sorted(gaps_us, key=gaps_us.__getitem__, reverse=True)[:_MOST_LISTED]:
        if gaps_us[key] > 0:
            means = (f"{fmean(column):.1f}" for column in zip(*groups[key], strict=True))
            rows.append([key[0], key[1][:48], len(groups[key]), *means, f"{gaps_us[key]:.1f}"])
    header = ["OP Type", "Input Shapes", "Calls", "Measured(us)", "Simulated(us)", "Total gap(us)"]
    return table_text([header, *rows], "<<>>>>") if rows else "None is behind."
