"""`tilecast chips`."""

from __future__ import annotations

import argparse

from tilecast._base import catalog
from tilecast._base.table import table_text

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
                chip.figures["timing"],
            ]
        )
    return table_text(rows, "<<>><>>><")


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
            f"{chip.name}: family {chip.family}, timing {chip.figures['timing']}",
            "",
            table_text(rows, "<<<"),
            "",
            *(f"[{number}] {source}" for source, number in notes.items()),
        ]
    )
