"""`tilecast chips`."""

from __future__ import annotations

import argparse

from tilecast._base import catalog
from tilecast._base.table import table_text
from tilecast._base.timing_claim import ALL_GROUPS, TimingClaim, groups_text

_MIB = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="show this chip's figures and their sources"
    )


def run(arguments: argparse.Namespace) -> None:
    print(_one_chip(catalog.load_chip(arguments.name)) if arguments.name else _all_chips())


def _all_chips() -> str:
    rows: list[list[object]] = [
        ["Chip", "Family", "Cube", "Vector", "Cores", "MHz", "L2 MiB", "GM GB/s", "Timing"]
    ]
    for chip in map(catalog.load_chip, catalog.shipped_names()):
        memory = chip.figures["memory"]
        rows.append(
            [
                chip.name,
                chip.family,
                *chip.core_counts.values(),
                "split" if chip.split_cores else "coupled",
                f"{chip.freq_mhz:g}",
                f"{memory['l2_bytes'] / _MIB:g}",
                f"{memory['hbm_gb_per_s']:.0f}",
                str(chip.claim),
            ]
        )
    return table_text(rows, "<<>><>>><")


def _error_text(claim: TimingClaim) -> str:
    if claim.median_error is None:
        return "The error of its times is unknown."
    text = f"The median error of its times is {claim.median_error:.1%}"
    if others := ALL_GROUPS - claim.error_groups:
        return f"{text}. It is unknown for {groups_text(others)}."
    return f"{text}."


def _one_chip(chip: catalog.ChipFile) -> str:
    notes: dict[str, int] = {}
    rows: list[list[object]] = []
    for key, source in chip.figures["sources"].items():
        value = chip.figure(key)
        if value is not None:
            shown = ", ".join(map(str, value)) if isinstance(value, list) else value
            rows.append([key, shown, f"[{notes.setdefault(source, len(notes) + 1)}]"])
    return "\n".join(
        [
            f"{chip.name}: family {chip.family}, timing {chip.claim}",
            _error_text(chip.claim),
            "",
            table_text(rows, "<<<"),
            "",
            *(f"[{number}] {source}" for source, number in notes.items()),
        ]
    )
