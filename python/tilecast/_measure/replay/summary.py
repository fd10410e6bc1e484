"""What a replay found, for the terminal and the report alike."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tilecast._base.catalog import load_chip
from tilecast._base.table import TitledTable
from tilecast._base.timing_claim import ALL_GROUPS, groups_text
from tilecast._measure.replay.caveats import why_no_bytes
from tilecast._measure.replay.predict import Prediction, Setup, predict_rows
from tilecast._measure.replay.scores import median_and_p90, relative_error
from tilecast._profiles.reader import Row

_Key = TypeVar("_Key", bound=Hashable)
_LEAST_GAP = 0.2  # of the simulated time; the model is often this far off
_MOST_ADVISED = 30  # each may cost another simulation
_OPERATOR_COLUMNS = (
    "OP Type",
    "Input Shapes",
    "Input Data Types",
    "Output Data Types",
    "Output Shapes",
    "Input Formats",
    "Attributes",
)

_TOO_MANY_BYTES = "the operator probably touches only a part of its tensors, or finds them in L2"


@dataclass(frozen=True)
class Replayed:
    row: Row
    measured_us: float | None
    prediction: Prediction
    row_guesses: tuple[str, ...] = ()  # at what the file leaves out, whatever the kernel

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.prediction.assumptions + (self.row_guesses if self.is_simulated else ())

    @functools.cached_property
    def reason(self) -> str:
        """Why a time is missing, or else the simulation's warnings."""
        has_time = self.is_simulated or self.prediction.bytes_alone_us is not None
        texts = self.prediction.note, "" if has_time else why_no_bytes(self.row)
        return "; ".join(filter(None, texts))

    @property
    def op_type(self) -> str:
        return self.row.text("OP Type") or "(none)"

    @property
    def is_simulated(self) -> bool:
        return self.prediction.duration_us is not None

    @property
    def is_compared(self) -> bool:
        return self.is_simulated and self.measured_us is not None

    @property
    def is_trusted(self) -> bool:
        return not self.assumptions and not self.prediction.is_timing_assumed

    @property
    def is_communication(self) -> bool:
        return (self.row.text("Task Type") or "").upper() in ("COMMUNICATION", "HCCL")

    @property
    def is_far_too_long(self) -> bool:
        return self.is_compared and _simulated_us([self]) > 2 * _measured_us([self])

    @property
    def has_too_many_bytes(self) -> bool:
        return (self.prediction.bytes_alone_us or 0) > 2 * (self.measured_us or math.inf)

    @property
    def note(self) -> str:
        notes = [*self.assumptions, self.reason]
        if self.has_too_many_bytes:
            notes.append(f"Bytes Alone is over twice the measured time: {_TOO_MANY_BYTES}")
        if self.is_far_too_long:
            notes.append("over twice the measured time: the model is the likely cause")
        return "; ".join(filter(None, notes))


def _measured_us(rows: Iterable[Replayed]) -> float:
    return sum(each.measured_us or 0 for each in rows)


def _simulated_us(rows: Iterable[Replayed]) -> float:
    return sum(each.prediction.duration_us or 0 for each in rows)


def _ranked(
    rows: Iterable[Replayed], key: Callable[[Replayed], _Key]
) -> list[tuple[_Key, list[Replayed]]]:
    """Groups, by measured time and then by size."""
    groups: dict[_Key, list[Replayed]] = defaultdict(list)
    for each in rows:
        groups[key(each)].append(each)
    return sorted(groups.items(), key=lambda item: (-_measured_us(item[1]), -len(item[1])))


def _rows_text(count: int) -> str:
    return f"{count} row{'s' * (count != 1)}"


class Summary:
    def __init__(self, rows: Sequence[Replayed], setup: Setup, is_other_chip: bool) -> None:
        self._is_other_chip = is_other_chip
        self._rows = rows
        self._setup = setup
        self._chip = load_chip(setup.chip)
        # Communication runs beside the cores' work, so its time is no part of theirs.
        self._compute = [each for each in rows if not each.is_communication]
        self._compute_us = _measured_us(self._compute)
        self._compared = [each for each in rows if each.is_compared]

    def headline(self) -> str:
        count = f"{sum(each.is_simulated for each in self._rows)} of {len(self._rows)} rows"
        if not self._compute_us:
            return f"Simulated {count}"
        return (
            f"Simulated {self._share(self._compared)} of the measured compute time "
            f"({_measured_us(self._compared):.1f} of {self._compute_us:.1f} us), in {count}"
        )

    def remarks(self) -> list[str]:
        remarks = []
        if any(each.prediction.is_timing_assumed for each in self._rows):
            measured = self._chip.claim.measured
            scope = f", for {groups_text(ALL_GROUPS - measured)}" if measured else ""
            remarks.append(
                f"The timing of {self._chip.name} is assumed, not measured{scope}; "
                "`tilecast calibrate` fits it to a profile."
            )
        if others := [each for each in self._rows if each.is_communication]:
            remarks.append(
                f"Communication is not counted as compute time: {_rows_text(len(others))}, "
                f"{_measured_us(others):.1f} us."
            )
        unmeasured = [each for each in self._compute if each.measured_us is None]
        if unmeasured and self._compute_us:
            remarks.append(
                f"With no measured time, and so in no share or error: "
                f"{_rows_text(len(unmeasured))}, from row {unmeasured[0].row.line}."
            )
        if guessed := [each for each in self._rows if each.assumptions]:
            remarks.append(
                "Resting on an assumption (see Note), and left out of the tuning advice: "
                f"{self._extent(guessed)}."
            )
        if too_long := [each for each in self._rows if each.is_far_too_long]:
            cause = "The wrong chip" if self._is_other_chip else "The model"
            remarks.append(
                f"Simulated at over twice the measured time: {self._extent(too_long)}. "
                f"{cause} is the likely cause."
            )
        if too_many := [each for each in self._rows if each.has_too_many_bytes]:
            types = [name for name, _ in _ranked(too_many, lambda each: each.op_type)]
            named = ", ".join(types[:3]) + (", ..." if len(types) > 3 else "")
            remarks.append(
                f"Bytes alone is over twice the measured time for {named}: "
                f"{self._extent(too_many)}. There, {_TOO_MANY_BYTES}."
            )
        return remarks

    def tables(self) -> list[TitledTable]:
        tables = [self._errors(), self._advice()] if self._compared else []
        if skipped := [each for each in self._compute if not each.is_simulated]:
            tables.append(self._not_simulated(skipped))
        return tables

    def assumptions(self) -> list[TitledTable]:
        """For the report, which has no Note column. No table if there are none."""
        groups = _ranked(
            (each for each in self._rows if each.assumptions),
            lambda each: (each.op_type, "; ".join(each.assumptions)),
        )
        table = TitledTable(
            "Resting on an assumption",
            "These rows hide something that matters to their time.",
            ["OP Type", "Rows", "Share", "Note"],
            "<>><",
            [[op_type, len(rows), self._share(rows), note] for (op_type, note), rows in groups],
        )
        return [table] if groups else []

    def times_by_type(self) -> list[tuple[str, float, float, float]]:
        """The measured time of the simulated rows and of the others, then the simulated time."""
        times = []
        for name, rows in _ranked(self._compute, lambda each: each.op_type):
            # Both sides must sum the same rows, unless nothing was measured at all.
            shown = [each for each in rows if each.is_compared or not self._compute_us]
            others = [each for each in rows if not each.is_simulated]
            times.append((name, _measured_us(shown), _measured_us(others), _simulated_us(shown)))
        return sorted(times, key=lambda each: (-each[1] - each[2], -each[3]))

    def calls(self) -> list[tuple[str, float, float]]:
        """The type, measured time and simulated time of each row that has both, by type."""
        return [
            (name, _measured_us([each]), _simulated_us([each]))
            for name, rows in _ranked(self._compared, lambda each: each.op_type)
            for each in rows
        ]

    def _share(self, rows: Sequence[Replayed]) -> str:
        time_us = _measured_us(rows)
        return f"{time_us / self._compute_us:.1%}" if self._compute_us else ""

    def _extent(self, rows: Sequence[Replayed]) -> str:
        share = f", {self._share(rows)} of the time" if self._compute_us else ""
        return _rows_text(len(rows)) + share

    def _errors(self) -> TitledTable:
        def line(name: str, rows: Sequence[Replayed]) -> list[object]:
            errors = (relative_error(_simulated_us([each]), _measured_us([each])) for each in rows)
            return [
                name,
                len(rows),
                *(f"{figure:.1%}" for figure in median_and_p90(errors)),
                self._share(rows),
                f"{_measured_us(rows):.1f}",
                f"{_simulated_us(rows):.1f}",
            ]

        return TitledTable(
            "Error of the simulated duration",
            "By operator type, the longest first. Median and p90 are of the rows' errors.",
            ["OP Type", "Rows", "Median", "p90", "Share", "Measured(us)", "Simulated(us)"],
            "<>>>>>>",
            [line(*group) for group in _ranked(self._compared, lambda each: each.op_type)],
            total=line("All", self._compared),
        )

    def _why_no_advice(self) -> str | None:
        if self._is_other_chip:
            return f"the profile is not from {self._chip.name}"
        if all(each.prediction.is_timing_assumed for each in self._compared):
            return f"the timing of {self._chip.name} is assumed"
        if not any(each.is_trusted for each in self._compared):
            return "every simulated row depends on an assumption"
        return None

    def _advice(self) -> TitledTable:
        """By the time that all calls of one operator lose together."""
        title = "Furthest behind their simulated time, where tuning pays most"
        trusted = [each for each in self._compared if each.is_trusted]
        if why := self._why_no_advice():
            guide = "A gap shows a slow kernel only if the simulated time can be trusted."
            return TitledTable(title, guide, [], "", [], if_empty=f"No advice: {why}.")
        least_gap = max(_LEAST_GAP, 2 * (self._chip.claim.median_error or 0))
        groups = _ranked(
            trusted,
            lambda each: tuple(each.row.text(name) or "" for name in _OPERATOR_COLUMNS),
        )
        groups.sort(key=lambda group: _simulated_us(group[1]) - _measured_us(group[1]))
        behind = [
            (key, rows)
            for key, rows in groups
            if _measured_us(rows) > (1 + least_gap) * _simulated_us(rows)
        ][:_MOST_ADVISED]
        guide = f"Left out: gaps of up to {least_gap:.0%}, which are within the model's error"
        if len(trusted) < len(self._compared):
            guide += ", rows that rest on an assumption"
        if self._setup.l2 is None:  # what L2 held is then a guess
            guide += ", and gaps that a cold L2 would explain"
            cold = predict_rows(
                [rows[0].row for _, rows in behind], replace(self._setup, l2="cold")
            )
            behind = [
                (key, rows)
                for (key, rows), each in zip(behind, cold, strict=True)
                if _measured_us(rows) > (1 + least_gap) * len(rows) * (each.duration_us or 0)
            ]
        lines: list[list[object]] = []
        for (op_type, shapes, inputs, outputs, *_), rows in behind:
            measured, simulated = _measured_us(rows), _simulated_us(rows)
            means = (f"{time_us / len(rows):.1f}" for time_us in (measured, simulated))
            gap = f"{measured - simulated:.1f}"
            lines.append([op_type, shapes, _dtypes(inputs, outputs), len(rows), *means, gap])
        header = ["OP Type", "Input Shapes", "Data Types", "Calls"]
        return TitledTable(
            title,
            f"{guide}.",
            [*header, "Measured(us)", "Simulated(us)", "Total gap(us)"],
            "<<<>>>>",
            lines,
            if_empty="None stands out.",
        )

    def _not_simulated(self, skipped: Sequence[Replayed]) -> TitledTable:
        lines: list[list[object]] = []
        for (op_type, note), rows in _ranked(skipped, lambda each: (each.op_type, each.reason)):
            copies_us = [each.prediction.bytes_alone_us or 0 for each in rows]
            measured = f"{_measured_us(rows):.1f}" if self._compute_us else ""
            bytes_alone = f"{sum(copies_us):.1f}" if all(copies_us) else ""
            lines.append([op_type, len(rows), self._share(rows), measured, bytes_alone, note])
        share = f": {self._share(skipped)} of the time" if self._compute_us else ""
        return TitledTable(
            f"Not simulated{share}",
            "Bytes alone is the time of a plain copy that moves as many bytes.",
            ["OP Type", "Rows", "Share", "Measured(us)", "Bytes alone(us)", "Reason"],
            "<>>>><",
            lines,
        )


def _dtypes(inputs: str, outputs: str) -> str:
    """Each type once. Those of the outputs are shown if they add one."""
    read, written = (
        [name for name in dict.fromkeys(text.split(";")) if name not in ("", "DT_UNDEFINED")]
        for text in (inputs, outputs)
    )
    return ";".join(read) + ("" if set(written) <= set(read) else f" to {';'.join(written)}")
