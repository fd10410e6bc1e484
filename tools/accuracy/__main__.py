"""Scores the model against real chips, and fits it. With no option, rewrites docs/accuracy.md."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tilecast._base import catalog
from tools.accuracy import page
from tools.accuracy.fit import MOST_INSTRUCTIONS, Fitter
from tools.accuracy.listing import print_rows, print_scores, print_values
from tools.accuracy.measurements import (
    FAMILIES,
    MEASUREMENTS_DIR,
    ROOT,
    Measurement,
    all_measurements,
)
from tools.accuracy.parameters import Parameter, load_parameters, store
from tools.accuracy.predictor import Prediction, Predictor
from tools.accuracy.scores import scores, worse

BASELINE = Path(__file__).with_name("baseline.json")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.accuracy", description=__doc__)
    add = parser.add_argument
    add("--check", action="store_true", help="write nothing; compare with baseline.json")
    add("--rows", nargs="*", metavar="GROUP", help="print the rows of groups that start so")
    add("--quick", action="store_true", help="with --rows: skip rows over --most-instructions")
    add("--fit", action="store_true", help="fit parameters.json, and write the values")
    add("--cross-validate", action="store_true", help="leave out each source in turn")
    add("--family", choices=FAMILIES, help="only its rows and parameters")
    add("--only", nargs="+", metavar="KEY", help="fit only parameters whose FILE:KEY contains one")
    add("--warm-start", action="store_true", help="start from the files, not from the priors")
    add("--reuse", action="store_true", help="take sensitivities from the last fit")
    add("--dry-run", action="store_true", help="with --fit: write no values")
    add("--steps", type=int, default=7, help="at most, for each round of probes")
    add("--rounds", type=int, default=1, help="of probes")
    add("--most-instructions", type=int, default=MOST_INSTRUCTIONS, help="in a fitted row")
    arguments = parser.parse_args()
    if arguments.cross_validate and (arguments.family or arguments.only or arguments.dry_run):
        parser.error("--cross-validate publishes a whole fit: drop --family, --only and --dry-run")
    if arguments.check and (arguments.fit or arguments.cross_validate or arguments.family):
        parser.error("--check scores all rows as the files are: give it alone")
    if arguments.family and not arguments.fit and arguments.rows is None:
        parser.error("--family goes with --fit or --rows")
    return arguments


def _durations(predictions: Mapping[Measurement, Prediction]) -> dict[Measurement, float]:
    return {row: each.duration_us for row, each in predictions.items()}


def _chosen(arguments: argparse.Namespace) -> list[Parameter]:
    parameters = [each for each in load_parameters() if arguments.family in (None, each.family)]
    chosen: dict[Parameter, None] = {}
    for text in arguments.only or [""]:
        found = [each for each in parameters if text in " ".join([each.name, *each.keys])]
        if not found:
            raise SystemExit(f"--only {text}: no such parameter in parameters.json")
        chosen |= dict.fromkeys(found)
    return list(chosen)


def _fit(arguments: argparse.Namespace, rows: Sequence[Measurement]) -> None:
    parameters = _chosen(arguments)
    start = tuple(
        each.rounded((each.stored() if arguments.warm_start else None) or each.prior)
        for each in parameters
    )
    with Predictor(rows, parameters) as predictor:
        fitter = Fitter(predictor, rows, parameters, start, arguments.most_instructions)
        fitter.find_sensitivities(arguments.reuse)
        if arguments.fit:
            values = fitter.fit(arguments.steps, arguments.rounds)
            predictions = predictor.predict(values, fitter.rows)
            if arguments.rows is not None:
                print_rows({r: each for r, each in predictions.items() if _shown(arguments, r)})
            print_values(parameters, values)
            print_scores("Fitted rows only", scores(_durations(predictions)))
        if arguments.cross_validate:
            held_out = scores(_durations(fitter.held_out(rows)))
            print_scores("Held out", held_out)
    # Only now, since the predictor's processes read the files.
    if arguments.fit and not arguments.dry_run:
        for parameter, value in zip(parameters, values, strict=True):
            store(parameter, value)
    if arguments.cross_validate:
        page.store_held_out(held_out)
        print("\nRun `python -m tools.accuracy` to rewrite the page and the baseline.")


def _shown(arguments: argparse.Namespace, row: Measurement) -> bool:
    return row.group.startswith(tuple(arguments.rows or [""]))


def main() -> int:
    arguments = _arguments()
    if not MEASUREMENTS_DIR.is_dir():
        print("Skipped: this needs the third-party measurements in ../shared/measurements.")
        return 0 if arguments.check else 1
    catalog.CHIPS_DIR = str(ROOT / "chips")  # not an installed copy of them
    rows = [row for row in all_measurements() if arguments.family in (None, row.family)]
    if arguments.fit or arguments.cross_validate:
        _fit(arguments, rows)
        return 0

    rows = [row for row in rows if _shown(arguments, row)]
    if not rows:
        raise SystemExit(f"--rows: no group starts with {' or '.join(arguments.rows)}")
    is_quick = arguments.quick and arguments.rows is not None and not arguments.check
    with Predictor(rows) as predictor:
        limit = (lambda _: int(arguments.most_instructions)) if is_quick else None
        predictions = predictor.predict((), rows, limit)
    figures = scores(_durations(predictions))
    if arguments.rows is not None:
        print_rows(predictions)
    print_scores(f"{len(predictions)} of {len(rows)} rows", figures)
    if arguments.check:
        faults = worse(figures, json.loads(BASELINE.read_text(encoding="utf-8")))
        for fault in faults:
            print(f"Worse: {fault}", file=sys.stderr)
        return 1 if faults else 0
    if arguments.rows is None:
        page.write_scores(BASELINE, figures)
        page.write_page(_durations(predictions), load_parameters())
    return 0


if __name__ == "__main__":
    sys.exit(main())
