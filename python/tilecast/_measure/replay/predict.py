"""Predicting each row of a profile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilecast import Chip, Error, _core
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._base.parallel import map_in_processes
from tilecast._errors import ProfileError, without_location
from tilecast._measure.replay.kernels import record_operator
from tilecast._measure.replay.operators import NotModelledError, Operator, read_operator
from tilecast._profiles.reader import Row, Table
from tilecast._record import block as _run

DURATION = "Task Duration(us)"


@dataclass(frozen=True)
class Setup:
    chip: str
    l2: str | None  # None: as operators that run back to back in a model leave it
    freq_mhz: float | None

    @classmethod
    def checked(cls, chip: str, l2: str | None, freq_mhz: float | None) -> Setup:
        return cls(load_chip(chip, freq_mhz=freq_mhz).path, l2, freq_mhz)

    def open_chip(self) -> Chip:
        return Chip(
            self.chip, l2=self.l2 or "cold", freq_mhz=self.freq_mhz, strict=True, quiet=True
        )


@dataclass(frozen=True)
class Prediction:
    duration_us: float | None = None
    bottleneck: str = ""
    note: str = ""


def reason_of(error: Exception) -> str:
    """Its first line, without the place in tilecast's own code or in its launcher."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, NotModelledError) else without_location(line)


def predict(setup: Setup, operator: Operator) -> Prediction:
    try:
        with setup.open_chip() as chip:
            chip._dirty_l2_fraction = record_operator(operator, in_model=setup.l2 is None)
    except (NotModelledError, Error) as error:
        return Prediction(note=reason_of(error))
    return Prediction(
        chip.result.task_duration_us, chip.result.bottleneck, "; ".join(chip.result.warnings)
    )


class Recorded:
    """A kernel that is recorded once, and can then be timed on any variant of its chip."""

    def __init__(self, chip: Chip, record: Callable[[], float | None]) -> None:
        """`record` may return the share of L2 that starts out dirty."""
        block = _run.Block(chip, chip._chip, chip._max_instructions)
        chip._block = block
        _run.push_block(block)
        try:
            dirty_l2_fraction = record() or 0.0
        finally:
            _run.pop_block(block)
            chip._block = None
        block.recording.finish()
        self._recording = block.recording
        self._options: dict[str, Any] = {
            "warm_l2": chip._warm_l2,
            "dirty_l2_fraction": dirty_l2_fraction,
        }

    def simulate(self, chip: ChipFile) -> _core.Simulation:
        return _core.simulate(self._recording, chip.spec, **self._options)

    def duration_us(self, chip: ChipFile) -> float:
        simulation = self.simulate(chip)
        return (simulation.elapsed_cycles + simulation.ops[0].launch_cycles) / chip.freq_mhz


def measured_us(row: Row) -> float | None:
    duration = row.number(DURATION)
    return duration if duration is not None and duration > 0 else None


def check_columns(table: Table) -> None:
    for name in ("OP Type", "Input Shapes", "Input Data Types"):
        if not table.has(name):
            raise ProfileError(
                f"{table.path}: there is no column {name!r}. Give an op_summary or kernel_details "
                "file with shapes, or a list with the columns OP Type, Input Shapes and Input "
                "Data Types"
            )


def _operator_or_reason(row: Row) -> Operator | Prediction:
    try:
        return read_operator(row)
    except NotModelledError as error:
        return Prediction(note=str(error))


def predict_rows(rows: Sequence[Row], setup: Setup) -> list[Prediction]:
    """Each distinct operator is simulated once."""
    operators = [_operator_or_reason(row) for row in rows]
    distinct = list(dict.fromkeys(each for each in operators if isinstance(each, Operator)))
    predictions = dict(
        zip(distinct, map_in_processes(predict, setup, distinct, "Replaying"), strict=True)
    )
    return [
        _with_caveat(row, predictions[each]) if isinstance(each, Operator) else each
        for row, each in zip(rows, operators, strict=True)
    ]


def _with_caveat(row: Row, prediction: Prediction) -> Prediction:
    """An empty cell may be a scalar's shape, or one that was left out."""
    if prediction.duration_us is None or row.text("Input Shapes") is not None:
        return prediction
    notes = ["Input Shapes is empty, so the input is taken as a scalar", prediction.note]
    return replace(prediction, note="; ".join(filter(None, notes)))
