"""The shared measurements, each with a way to predict it."""

from __future__ import annotations

import csv
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tilecast import Chip
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._dsl.chip import DEFAULT_MAX_INSTRUCTIONS, record
from tilecast._measure.replay.operators import read_operator
from tilecast._measure.replay.predict import Setup, duration_predictor, measured_us
from tilecast._profiles.reader import read_table
from tilecast._results.run import simulate
from tools.accuracy.known_kernels import KnownKernel

ROOT = Path(__file__).resolve().parents[2]
MEASUREMENTS_DIR = ROOT.parent / "shared" / "measurements"
KNOWN_TILINGS = "known tilings"

_CAPTURES = {
    "910B1_in_model": Setup("Ascend910B1", None, None),
    "910B2_in_model": Setup("Ascend910B2", None, None),
    "910B4_in_model": Setup("Ascend910B4", None, 1650),
    "910B2_standalone": Setup("Ascend910B2", "cold", None),
}

Predictor = Callable[[ChipFile], float]


@dataclass(frozen=True)
class Measurement:
    kind: str  # an operator class, or KNOWN_TILINGS
    group: str  # a capture, or a group of kernels.csv
    name: str
    shape: str
    chip: ChipFile
    measured_us: float
    # Takes a limit on instructions, and raises LimitError past it.
    record: Callable[[int], Predictor]

    def predict_us(self) -> float:
        return self.record(DEFAULT_MAX_INSTRUCTIONS)(self.chip)


def operator_measurements() -> Iterator[Measurement]:
    for capture, setup in _CAPTURES.items():
        chip = load_chip(setup.chip, freq_mhz=setup.freq_mhz)
        for row in read_table(MEASUREMENTS_DIR / "ops" / f"{capture}.csv").rows:
            yield Measurement(
                kind=row.text("Class") or "",
                group=capture,
                name=row.text("Op Name") or "",
                shape=(row.text("Input Shapes") or "").strip('"'),
                chip=chip,
                measured_us=measured_us(row) or 0,
                record=functools.partial(duration_predictor, read_operator(row), setup),
            )


def _record_kernel(kernel: KnownKernel, most_instructions: int) -> Predictor:
    with record(Chip(kernel.chip, max_instructions=most_instructions)) as block:
        kernel.record()
    program = block.program

    def predict_us(chip: ChipFile) -> float:
        simulation = simulate(program, chip).simulation
        cycles = simulation.elapsed_cycles * kernel.time_scale
        if kernel.metric == "aic_mte2_time":
            return (
                sum(lane.busy_cycles for lane in simulation.lanes if lane.pipe == "PIPE-MTE2")
                / kernel.cores
                / chip.freq_mhz
            )
        if kernel.metric == "max aic_time":
            return cycles / chip.freq_mhz + float(chip.figure("launch.core_start_us"))
        return (cycles + simulation.ops[0].launch_cycles) / chip.freq_mhz

    return predict_us


def kernel_measurements() -> Iterator[Measurement]:
    with open(MEASUREMENTS_DIR / "kernels.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if "baseM" in row["tiling"]:  # these two leave the depth to the library, which takes 64
            row["tiling"] += ";base=128x256x64"
        kernel = KnownKernel(row)
        if kernel.is_described:
            yield Measurement(
                kind=KNOWN_TILINGS,
                group=kernel.group,
                name=f"{kernel.tiling}, {kernel.cores} cores",
                shape=row["shape"],
                chip=load_chip(kernel.chip, freq_mhz=kernel.freq_mhz),
                measured_us=float(row["measured_us"]),
                record=functools.partial(_record_kernel, kernel),
            )


def all_measurements() -> list[Measurement]:
    return [*operator_measurements(), *kernel_measurements()]
