"""Predicting each row of a profile."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tilecast import Chip, Error
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._base.parallel import map_in_processes
from tilecast._dsl.chip import DEFAULT_MAX_INSTRUCTIONS, record
from tilecast._errors import ProfileError, headline_of
from tilecast._measure.replay.l2_history import L2State, Weights, carried_states
from tilecast._measure.replay.operators import how_to_add, read_operator
from tilecast._measure.replay.tensors import PlacedTensors
from tilecast._measure.replay.traffic import plain_copy
from tilecast._operators.profiled import NotModelledError, Operator
from tilecast._operators.registry import find_op_type, has_kernel
from tilecast._profiles.reader import Row, Table
from tilecast._results.builder import build_result
from tilecast._results.run import Run, simulate
from tilecast.ops._library import library_costs

DURATION = "Task Duration(us)"
_MOST_MEASURED_US = 1e12  # over 11 days; it keeps sums finite
_Job = tuple[Operator, L2State | None]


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
    bytes_alone_us: float | None = None  # for a row that is not simulated


class RecordedOperator:
    """The library's kernel for an operator, recorded once."""

    def __init__(self, operator: Operator, setup: Setup, most_instructions: int) -> None:
        found, read_arguments = find_op_type(operator.op_type)
        with record(setup.open_chip(most_instructions)) as block, library_costs():
            self._tensors = PlacedTensors(operator)
            found.kernel(**read_arguments(self._tensors))
            self._tensors.find_storages(block.recording)
        self._program = block.program
        self._is_in_model = setup.l2 is None
        self.assumptions = tuple(dict.fromkeys(self._tensors.assumptions))

    def simulator(self, state: L2State | None) -> Callable[..., Run]:
        """It simulates the kernel, on its chip or a variant."""
        options = self._tensors.options_for(state) if self._is_in_model else {}
        return functools.partial(simulate, self._program, **options)


def record_operator(
    operator: Operator,
    setup: Setup,
    most_instructions: int = DEFAULT_MAX_INSTRUCTIONS,
    state: L2State | None = None,
) -> Callable[..., Run]:
    return RecordedOperator(operator, setup, most_instructions).simulator(state)


def duration_predictor(
    operator: Operator, setup: Setup, most_instructions: int
) -> Callable[[ChipFile], float]:
    """For fitting, where an overflow is no reason to stop."""
    run_on = record_operator(operator, setup, most_instructions)
    return lambda chip: run_on(chip, strict=False).task_duration_us


def _predict(setup: Setup, job: tuple[Operator, list[L2State | None]]) -> list[Prediction]:
    operator, states = job
    try:
        recorded = RecordedOperator(operator, setup, DEFAULT_MAX_INSTRUCTIONS)
        results = [build_result(recorded.simulator(state)()) for state in states]
    except (NotModelledError, Error) as error:
        return [Prediction(note=headline_of(error))] * len(states)
    return [
        Prediction(
            result.task_duration_us,
            result.bottleneck,
            "; ".join(result.warnings),
            recorded.assumptions,
            any(each.kind == "assumed-timing" for each in result.findings),
        )
        for result in results
    ]


def predict(setup: Setup, operator: Operator) -> Prediction:
    """Of an operator with no rows around it."""
    return _predict(setup, (operator, [None]))[0]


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


def operator_or_reason(row: Row) -> Operator | Prediction:
    try:
        return read_operator(row)
    except NotModelledError as error:
        return Prediction(note=str(error))


def l2_states(
    rows: Sequence[Row], operators: Sequence[object], setup: Setup
) -> list[L2State | None]:
    """By row. Only start times show that rows ran one after another."""
    states: list[L2State | None] = [None] * len(rows)
    if setup.l2 is not None:
        return states
    by_device: dict[str | None, list[tuple[float, int, Operator]]] = defaultdict(list)
    for index, (row, operator) in enumerate(zip(rows, operators, strict=True)):
        if isinstance(operator, Operator) and (start := _start_us(row)) is not None:
            by_device[row.text("Device_id")].append((start, index, operator))
    capacity_bytes = setup.open_chip(1).capacity_bytes("L2")
    weights = _weights({each[2] for ran in by_device.values() for each in ran}, setup)
    for ran in by_device.values():
        _, indices, in_order = zip(*sorted(ran), strict=True)
        carried = carried_states(in_order, capacity_bytes, weights)
        for index, state in zip(indices, carried, strict=True):
            states[index] = state
    return states


def _weights(operators: Iterable[Operator], setup: Setup) -> Weights:
    weights = {}
    with record(setup.open_chip(DEFAULT_MAX_INSTRUCTIONS)):
        for operator in operators:
            tensors = PlacedTensors(operator)
            with suppress(NotModelledError, Error):
                find_op_type(operator.op_type)[1](tensors)
            weights[operator] = tensors.weights
    return weights


def _start_us(row: Row) -> float | None:
    try:
        return row.number("Task Start Time(us)")
    except ProfileError:
        return None


def _predict_each(jobs: Iterable[_Job], setup: Setup) -> dict[_Job, Prediction]:
    """Each distinct operator is recorded once, and simulated once for each distinct state."""
    states: dict[Operator, list[L2State | None]] = defaultdict(list)
    for operator, state in dict.fromkeys(jobs):
        states[operator].append(state)
    answers = map_in_processes(_predict, setup, list(states.items()), "Replaying")
    return {
        (operator, state): prediction
        for operator, predictions in zip(states, answers, strict=True)
        for state, prediction in zip(states[operator], predictions, strict=True)
    }


def predict_rows(rows: Sequence[Row], setup: Setup) -> list[Prediction]:
    operators = [operator_or_reason(row) for row in rows]
    jobs = [
        (each, state if has_kernel(each.op_type) else None) if isinstance(each, Operator) else each
        for each, state in zip(operators, l2_states(rows, operators, setup), strict=True)
    ]
    predictions = _predict_each((job for job in jobs if isinstance(job, tuple)), setup)
    copies = {
        job: (copy, None)
        for job, prediction in predictions.items()
        if prediction.duration_us is None and (copy := plain_copy(job[0])) is not None
    }
    copied = _predict_each(copies.values(), setup)
    for job, copy_job in copies.items():
        predictions[job] = replace(
            predictions[job],
            bytes_alone_us=copied[copy_job].duration_us,
            is_timing_assumed=copied[copy_job].is_timing_assumed,
        )
    return [
        _with_caveat(row, predictions[job]) if isinstance(job, tuple) else job
        for row, job in zip(rows, jobs, strict=True)
    ]


def _with_caveat(row: Row, prediction: Prediction) -> Prediction:
    """An empty cell may be a scalar's shape, or one that was left out."""
    if prediction.duration_us is None or row.text("Input Shapes") is not None:
        return prediction
    guess = "Input Shapes is empty, so the input is taken as a scalar"
    return replace(prediction, assumptions=(guess, *prediction.assumptions))
