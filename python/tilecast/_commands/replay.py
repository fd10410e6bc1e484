"""`tilecast replay`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace

from tilecast._base.catalog import load_chip
from tilecast._base.files import csv_text, write_file
from tilecast._base.table import TitledTable, table_text
from tilecast._errors import UsageError
from tilecast._measure.replay.board import Board, mismatch, read_board
from tilecast._measure.replay.caveats import hf32_guesses
from tilecast._measure.replay.output import output_rows
from tilecast._measure.replay.predict import Setup, check_columns, measured_us, predict_rows
from tilecast._measure.replay.summary import Replayed, Summary
from tilecast._profiles.output import check_csv_output, check_output
from tilecast._profiles.reader import Row, read_table

_MOST_LISTED = 10
_MOST_CELL_CHARACTERS = 48


def add_setup_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--chip", required=True, metavar="NAME", help="a chip or chip file")
    parser.add_argument(
        "--l2",
        choices=("cold", "warm"),
        type=str.lower,
        help="warm: all inputs start in L2; cold: none do. By default this is estimated for each "
        "input, from the earlier rows or from its shape",
    )
    parser.add_argument(
        "--freq-mhz",
        type=float,
        metavar="F",
        help="the clock during the capture; by default the profile's, or else the chip's",
    )


def read_setup(arguments: argparse.Namespace, source: str) -> Setup:
    """Checks the options before any long work starts."""
    if arguments.freq_mhz is not None and not 1 <= arguments.freq_mhz <= 1e5:
        raise UsageError(f"--freq-mhz is {arguments.freq_mhz} but must be from 1 to 100000")
    check_output("-o", arguments.output, source)
    return Setup.checked(arguments.chip, arguments.l2, arguments.freq_mhz)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "profile",
        metavar="PROFILE",
        help="op_summary, kernel_details or a list of shapes, as CSV or .xlsx; "
        "or the profiler's .db file or output folder",
    )
    add_setup_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT.csv",
        help="write the profile's rows with their simulated times",
    )
    parser.add_argument("--report", metavar="FILE.html", help="also write a report with charts")


def match_board(setup: Setup, rows: Sequence[Row]) -> tuple[Setup, list[str]]:
    """The setup at the profile's clock, unless one was given, and what to tell the user."""
    return _on_board(setup, read_board(rows, load_chip(setup.chip)))


def _on_board(setup: Setup, board: Board | None) -> tuple[Setup, list[str]]:
    chip = load_chip(setup.chip)
    if board is None:
        return setup, []
    remarks = [text] if (text := mismatch(board, chip)) else []
    source = "clock records" if board.stated_range_mhz else "cycle columns"
    shown = f"The profile's {source} show {board.freq_mhz:g} MHz"
    if setup.freq_mhz is None and board.freq_mhz != chip.freq_mhz:
        remarks.append(f"{shown}, which is used in place of the chip's {chip.freq_mhz:g} MHz.")
        setup = replace(setup, freq_mhz=board.freq_mhz)
    elif setup.freq_mhz not in (None, board.freq_mhz):
        remarks.append(f"{shown}, but --freq-mhz {setup.freq_mhz:g} is used.")
    if board.stated_range_mhz and len(set(board.stated_range_mhz)) > 1:
        least, most = board.stated_range_mhz
        remarks.append(
            f"The clock moved between {least:g} and {most:g} MHz during the capture, but all rows "
            f"are simulated at {setup.freq_mhz or chip.freq_mhz:g} MHz."
        )
    return setup, remarks


def run(arguments: argparse.Namespace) -> None:
    setup = read_setup(arguments, arguments.profile)
    table = read_table(arguments.profile)
    check_csv_output(arguments.output, table)
    if arguments.report is not None:
        check_output("--report", arguments.report, table.path)
        if os.path.realpath(arguments.report) == os.path.realpath(arguments.output):
            raise UsageError(f"--report and -o are both {arguments.output}; give two names")
    check_columns(table)
    measured = [measured_us(row) for row in table.rows]
    chip = load_chip(setup.chip)
    board = read_board(table.rows, chip)
    setup, remarks = _on_board(setup, board)
    guesses = [hf32_guesses(row, chip) for row in table.rows]
    replayed = list(map(Replayed, table.rows, measured, predict_rows(table.rows, setup), guesses))
    write_file(
        arguments.output, "\ufeff" * table.needs_bom + csv_text(output_rows(table, replayed))
    )

    summary = Summary(replayed, setup, is_other_chip=bool(board and mismatch(board, chip)))
    remarks += summary.remarks()
    tables = summary.tables()
    written = arguments.output
    if arguments.report is not None:
        from tilecast._outputs.report.replay_page import replay_page

        title = f"{os.path.basename(table.path)} on {chip.name}"
        charts = summary.times_by_type(), summary.calls()
        listings = tables + summary.assumptions()
        write_file(
            arguments.report, replay_page(title, summary.headline(), remarks, *charts, listings)
        )
        written += f" and {arguments.report}"
    print(f"{summary.headline()}; wrote {written}", *remarks, sep="\n")
    for each in tables:
        print(f"\n{each.title}\n{each.guide}\n{_terminal_text(each)}")


def _terminal_text(table: TitledTable) -> str:
    if not table.rows:
        return table.if_empty
    lines = [[*map(_shortened, line[:-1]), line[-1]] for line in table.lines(_MOST_LISTED)]
    return table_text(lines, table.alignment)


def _shortened(cell: object) -> str:
    text = str(cell)
    return text if len(text) <= _MOST_CELL_CHARACTERS else text[: _MOST_CELL_CHARACTERS - 3] + "..."
