"""Predicting each row of a profile."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tilecast import Chip, Error
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._base.parallel import map_in_processes
from tilecast._dsl.chip import DEFAULT_MAX_INSTRUCTIONS, record
from tilecast._errors import ProfileError, headline_of
from tilecast._measure.replay.operators import how_to_add, read_operator
from tilecast._measure.replay.plain_copy import plain_copy
from tilecast._measure.replay.tensors import PlacedTensors
from tilecast._operators.profiled import NotModelledError, Operator
from tilecast._operators.registry import find_op_type
from tilecast._profiles.reader import Row, Table
from tilecast._results.builder import build_result
from tilecast._results.run import Run, simulate
from tilecast.ops._library import library_costs

DURATION = "Task Duration(us)"
_MOST_MEASURED_US = 1e12  # over 11 days; it keeps sums finite


@dataclass(frozen=True)
class Setup:
    chip: str
    l2: str | None  # None: as operators that run back to back in a model leave it
    freq_mhz: float | None

    @classmethod
    def checked(cls, chip: str, l2: str | None, freq_mhz: float | None) -> Setup:
        return cls(load_chip(chip, freq_mhz=freq_mhz).path, l2, freq_mhz)

    def open_chip(self, max_instructions: int) -> Chip:
        return Chip(
            self.chip,
            l2=self.l2 or "cold",
            freq_mhz=self.freq_mhz,
            strict=True,
            quiet=True,
            max_instructions=max_instructions,
        )


@dataclass(frozen=True)
class Prediction:
    duration_us: float | None = None
    bottleneck: str = ""
    note: str = ""
    assumptions: tuple[str, ...] = ()  # guesses at what the row does not show
    is_timing_assumed: bool = False
    bytes_alone_us: float | None = None  # for a type with no kernel


def record_operator(
    operator: Operator, setup: Setup, most_instructions: int = DEFAULT_MAX_INSTRUCTIONS
) -> Callable[..., Run]:
    """Records the library's kernel once. The answer simulates it, on its chip or a variant."""
    return _record(operator, setup, most_instructions)[0]


def _record(
    operator: Operator, setup: Setup, most_instructions: int
) -> tuple[Callable[..., Run], tuple[str, ...]]:
    """With the assumptions that reading the operator took."""
    found, read_arguments = find_op_type(operator.op_type)
    with record(setup.open_chip(most_instructions)) as block, library_costs():
        tensors = PlacedTensors(operator, in_model=setup.l2 is None)
        found.kernel(**read_arguments(tensors))
    run = functools.partial(simulate, block.program, dirty_l2_fraction=tensors.dirty_l2_fraction())
    return run, tuple(dict.fromkeys(tensors.assumptions))


def duration_predictor(
    operator: Operator, setup: Setup, most_instructions: int
) -> Callable[[ChipFile], float]:
    """For fitting, where an overflow is no reason to stop."""
    run_on = record_operator(operator, setup, most_instructions)
    return lambda chip: run_on(chip, strict=False).task_duration_us


def predict(setup: Setup, operator: Operator) -> Prediction:
    try:
        run, assumptions = _record(operator, setup, DEFAULT_MAX_INSTRUCTIONS)
        result = build_result(run())
    except (NotModelledError, Error) as error:
        return Prediction(note=headline_of(error))
    return Prediction(
        result.task_duration_us,
        result.bottleneck,
        "; ".join(result.warnings),
        assumptions,
        any(each.kind == "assumed-timing" for each in result.findings),
    )


def measured_us(row: Row) -> float | None:
    duration = row.number(DURATION)
    if duration is not None and duration > _MOST_MEASURED_US:
        raise ProfileError(
            f"{row.table.path}, row {row.line}: {DURATION} is {duration:g}, over the limit of "
            f"{_MOST_MEASURED_US:g}"
        )
    return duration if duration is not None and duration > 0 else None


def check_columns(table: Table) -> None:
    for name in ("OP Type", "Input Shapes", "Input Data Types"):
        if not table.has(name):
            raise ProfileError(
                f"{table.path}: there is no column {name!r}. {how_to_add(name, table)}"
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
    copies = {each: copy for each in distinct if (copy := plain_copy(each)) is not None}
    distinct = list(dict.fromkeys([*distinct, *copies.values()]))
    predictions = dict(
        zip(distinct, map_in_processes(predict, setup, distinct, "Replaying"), strict=True)
    )
    for operator, copy in copies.items():
        predictions[operator] = replace(
            predictions[operator],
            bytes_alone_us=predictions[copy].duration_us,
            is_timing_assumed=predictions[copy].is_timing_assumed,
        )
    return [
        _with_caveat(row, predictions[each]) if isinstance(each, Operator) else each
        for row, each in zip(rows, operators, strict=True)
    ]


def _with_caveat(row: Row, prediction: Prediction) -> Prediction:
    """An empty cell may be a scalar's shape, or one that was left out."""
    if prediction.duration_us is None or row.text("Input Shapes") is not None:
        return prediction
    guess = "Input Shapes is empty, so the input is taken as a scalar"
    return replace(prediction, assumptions=(guess, *prediction.assumptions))
