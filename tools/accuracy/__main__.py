"""Regenerates docs/accuracy.md, or with --check fails if accuracy has become worse."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from tilecast._base import catalog
from tools.accuracy.fit import refit
from tools.accuracy.measurements import MEASUREMENTS_DIR, ROOT, all_measurements
from tools.accuracy.page import write_page
from tools.accuracy.scores import Outcome, scores, wrong_pairs

BASELINE = Path(__file__).with_name("baseline.json")
_SLACK = 0.002


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.accuracy", description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--check", action="store_true", help="write nothing; compare with baseline.json"
    )
    action.add_argument("--fit", action="store_true", help="refit the figures in chips/ first")
    parser.add_argument("--rows", action="store_true", help="print every measurement")
    arguments = parser.parse_args()
    if not MEASUREMENTS_DIR.is_dir():
        print("Skipped: this needs the third-party measurements in ../shared/measurements.")
        return 0 if arguments.check else 1

    catalog.CHIPS_DIR = str(ROOT / "chips")  # not an installed copy of them
    if arguments.fit:
        refit(all_measurements())
        catalog._load_shipped.cache_clear()
    outcomes = [Outcome(each, each.predict_us()) for each in all_measurements()]
    if arguments.rows:
        for each in outcomes:
            row = each.measurement
            print(f"{row.group} {row.name} {row.shape}: {row.measured_us} us, {each.error:+.0%}")
    for fast, slow in wrong_pairs(outcomes):
        print(
            f"Wrong order in {fast.measurement.group}: {fast.measurement.name} beats "
            f"{slow.measurement.name}"
        )
    figures = scores(outcomes)
    print(json.dumps(figures, indent=2))

    if not arguments.check:
        BASELINE.write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")
        write_page(outcomes)
        return 0
    baseline = json.loads(BASELINE.read_text(encoding="utf-8"))
    worse = [name for name, figure in figures.items() if figure > baseline[name] + _SLACK]
    for name in worse:
        print(f"Worse: {name} is {figures[name]}, and was {baseline[name]}", file=sys.stderr)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
