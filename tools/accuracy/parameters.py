"""Reads parameters.json, and writes fitted values to the files that it names.

Each row of the table has:
    file, keys  where the value goes, from the repository's root; all its keys share one value
    prior       a number, or "CHIP SOURCE TARGET latency|rate" for a fit to micro/transfer.csv
    spread      how far from the prior it is expected to lie, as a natural logarithm
    bounds      least and most, above zero
    whole       whether it is rounded to a whole number
    origin      where the prior comes from
    needs       optional: what a kernel must use for it to matter (see predictor.py)
"""

from __future__ import annotations

import csv
import functools
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from tilecast import Error
from tilecast._base.catalog import ChipFile, find_chip_file, load_chip
from tilecast._measure.calibration import nested
from tools.accuracy.measurements import MEASUREMENTS_DIR, ROOT

TABLE = Path(__file__).with_name("parameters.json")
SOURCE = "fitted by tools/accuracy to the measurements listed in docs/accuracy.md"


@dataclass(frozen=True)
class Parameter:
    file: str
    keys: tuple[str, ...]
    prior: float
    spread: float
    bounds: tuple[float, float]
    whole: bool
    origin: str
    needs: str = ""

    @property
    def name(self) -> str:
        return f"{Path(self.file).stem}:{self.keys[0]}"

    @property
    def is_hardware(self) -> bool:
        return self.file.startswith("chips/")

    @property
    def family(self) -> str:
        """Software that both families share is fitted where most of it was measured."""
        return "950" if "950" in self.name else "A2"

    def rounded(self, value: float) -> float:
        value = float(f"{min(max(value, self.bounds[0]), self.bounds[1]):.3g}")
        return round(value) if self.whole else value

    def is_on_bound(self, value: float) -> bool:
        return not self.bounds[0] * 1.005 < value < self.bounds[1] / 1.005

    def stored(self) -> float | None:
        """The value in its own file, if that has one."""
        text = (ROOT / self.file).read_text(encoding="utf-8")
        if self.file.endswith(".py"):
            match = re.search(_assignment(self.keys[0]), text)
            return float(match[2]) if match else None
        value = _lookup(json.loads(text), self.keys[0])
        return None if value is None else float(value)

    def keys_on(self, chip: ChipFile) -> list[str]:
        """Those that reach the chip: no file between the two overrides or removes them."""
        keys = list(self.keys)
        for file, content in _ancestry(chip.path):
            if file == ROOT / self.file:
                return keys
            keys = [key for key in keys if not _decides(content, key)]
        return []


def _assignment(name: str) -> str:
    return rf"(?m)^({re.escape(name)} = )([\d.]+)"


def _lookup(content: Any, key: str) -> Any:
    for part in key.split("."):
        content = content.get(part) if isinstance(content, dict) else None
    return content


def _decides(content: Any, key: str) -> bool:
    for part in key.split("."):
        if content is not None and part not in content:
            return False
        content = content and content[part]
    return True


@functools.cache
def _ancestry(chip_path: str) -> list[tuple[Path, dict[str, Any]]]:
    """The chip's own file first."""
    path = Path(chip_path).resolve()
    content = json.loads(path.read_text(encoding="utf-8"))
    parent = content.get("inherits")
    if parent is None:
        return [(path, content)]
    parent = str(path.parent / parent) if parent.endswith(".json") else find_chip_file(parent)
    return [(path, content), *_ancestry(parent)]


def chip_figures(
    chip: ChipFile, parameters: Sequence[Parameter], values: Sequence[float]
) -> dict[str, float]:
    """As the chip would have them if the values were written to their files."""
    return {
        key: value
        for file, _ in reversed(_ancestry(chip.path))
        for parameter, value in zip(parameters, values, strict=True)
        if _path_of(parameter.file) == file
        for key in parameter.keys_on(chip)
    }


@functools.cache
def _path_of(file: str) -> Path:
    return ROOT / file


def variant(chip: ChipFile, figures: Mapping[str, float]) -> ChipFile:
    patch = nested({"cores.freq_mhz": chip.freq_mhz, **figures})
    return ChipFile(chip.path, chip.model, json.dumps(patch))


def latency_and_rate(sizes_bytes: Sequence[float], cycles: Sequence[float]) -> dict[str, float]:
    """The robust fit of cycles = latency + bytes / rate, by relative error."""
    sizes, times = np.array(sizes_bytes), np.array(cycles)
    solution = least_squares(
        lambda logs: np.log((np.exp(logs[0]) + sizes / np.exp(logs[1])) / times),
        np.log([times.min(), (sizes / times).max()]),
        loss="soft_l1",
        f_scale=0.03,
    )
    return dict(zip(("latency", "rate"), np.exp(solution.x).tolist(), strict=True))


@functools.cache
def _series(chip: str, source: str, target: str) -> dict[str, float]:
    with open(MEASUREMENTS_DIR / "micro" / "transfer.csv", encoding="utf-8", newline="") as file:
        rows = [
            (float(row["bytes"]), float(row["gib_per_s"]))
            for row in csv.DictReader(file)
            if (row["chip"], row["src"], row["dst"], row["converts_format"])
            == (chip, source, target, "0")
        ]
    hertz = load_chip(chip).freq_mhz * 1e6
    return latency_and_rate(
        [size for size, _ in rows], [size / (rate * 2**30) * hertz for size, rate in rows]
    )


def _read(row: dict[str, Any]) -> Parameter:
    prior = row["prior"]
    if isinstance(prior, str):
        *series, figure = prior.split()
        prior = _series(*series)[figure]
    parameter = Parameter(
        **{**row, "keys": tuple(row["keys"]), "bounds": tuple(row["bounds"]), "prior": prior}
    )
    if not (0 < parameter.bounds[0] <= prior <= parameter.bounds[1] and parameter.spread > 0):
        raise SystemExit(
            f"{TABLE}: {parameter.name} needs 0 < least <= prior <= most and a spread above 0, "
            f"but has bounds {parameter.bounds}, prior {prior:g} and spread {parameter.spread}"
        )
    return parameter


def _exists(parameter: Parameter) -> bool:
    """A figure may be new to its file, but the engine or the software must know it."""
    reason = "its file does not have it"
    if parameter.is_hardware:
        chip = load_chip("Ascend950" if parameter.family == "950" else "Ascend910B1")
        try:
            variant(chip, dict.fromkeys(parameter.keys, parameter.rounded(parameter.prior)))
        except Error as error:
            reason = str(error)[:200]
        else:
            return True
    elif parameter.stored() is not None:
        return True
    print(f"Left out {parameter.name}: {reason}", file=sys.stderr)
    return False


def load_parameters() -> list[Parameter]:
    rows = json.loads(TABLE.read_text(encoding="utf-8"))
    return [parameter for parameter in map(_read, rows) if _exists(parameter)]


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


def _on_one_line(text: str) -> str:
    line = re.sub(r"\n *", "", re.sub(r",\n *", ", ", text))
    return line if len(line) < 76 else text


def update_json(path: Path, changes: dict[str, Any]) -> None:
    content = json.loads(path.read_text(encoding="utf-8"))
    _merge(content, changes)
    if "sources" in content:
        content["sources"] = content.pop("sources")
    text = json.dumps(content, indent=2)
    # Innermost objects and lists go on one line where they fit.
    for pattern in (r"\[[^\[\]{}]*\]", r"\{[^{}]*\}"):
        text = re.sub(pattern, lambda match: _on_one_line(match[0]), text)
    path.write_text(text + "\n", encoding="utf-8")


def store(parameter: Parameter, value: float) -> None:
    path = ROOT / parameter.file
    if path.suffix == ".py":
        text = path.read_text(encoding="utf-8")
        text = re.sub(_assignment(parameter.keys[0]), rf"\g<1>{value}", text)
        path.write_text(text, encoding="utf-8")
        return
    changes = nested(dict.fromkeys(parameter.keys, value))
    if parameter.is_hardware:
        changes["sources"] = dict.fromkeys(parameter.keys, SOURCE)
    update_json(path, changes)
