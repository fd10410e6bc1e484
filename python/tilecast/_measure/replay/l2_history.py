"""Follows a capture's operators in order, to know what each one finds in L2.

A profile has no addresses, so an input is taken to be the latest output of its size and dtype.
"""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from tilecast._measure.replay.traffic import touched_bytes
from tilecast._operators.profiled import Operand, Operator

# Figures are rounded to these steps, so that repeated layers find equal states.
_AGE_STEPS_IN_L2 = 8
_DIRTY_STEPS = 8
_GONE_AFTER_CAPACITIES = 1.5
_MOST_ROWS_KEPT = 64  # bounds the work for each row
# Fewer equal rows in a row may be a layer's projections, each with weights of its own.
_BENCHMARK_REPEATS = 10
_MAY_WORK_IN_PLACE = re.compile("(add|sub|mul|div|realdiv|axpy)(v2)?$|applymomentum|inplace|assign")
_ADAM_STATES = 3  # the parameter and its two moments, which are updated in place
_TRAINS = re.compile("grad|backprop|backward|applyadam")

Weights = Mapping[Operator, Collection[int]]  # the inputs that are known to be no activations
Age = tuple[int, int]  # the bytes that have passed through L2 since a tensor's first and last byte


@dataclass(frozen=True)
class L2State:
    input_ages: tuple[Age | None, ...]  # None: not in L2
    dirty_share: float  # of the data that the operator pushes out
    has_code: bool


@dataclass(eq=False)
class _Held:
    name: Hashable
    size_bytes: int
    is_dirty: bool
    was_read: bool = False


def _name_of(operand: Operand) -> Hashable:
    """A reshape leaves no row, so the shape counts only by its size."""
    return operand.elements, operand.dtype.removeprefix("DT_")


class _L2:
    def __init__(self, capacity_bytes: int, keeps_activations: bool, weights: Weights) -> None:
        # In training, the inputs that look like weights are often results: gradients, or casts.
        self._weights = {} if keeps_activations else weights
        self._keeps_activations = keeps_activations
        self._capacity_bytes = capacity_bytes
        self._rows: deque[list[_Held]] = deque(maxlen=_MOST_ROWS_KEPT)  # the latest first
        self._passed_bytes = 0
        self._code_read_at: dict[Hashable, int] = {}

    def run(self, operator: Operator, place: int) -> L2State:
        """Rows with one `place` share the inputs that no row made, such as weights."""
        ages = self._ages()
        read_bytes, written_bytes = touched_bytes(operator)
        touched: list[_Held] = []
        for index, (operand, size) in enumerate(zip(operator.inputs, read_bytes, strict=True)):
            own_name = place, index
            is_weight = index in self._weights.get(operator, ())
            names = (own_name,) if is_weight else (own_name, _name_of(operand))
            found = (each for each in ages if each.name in names and each not in touched)
            touched.append(next(found, None) or _Held(own_name, size, is_dirty=False))
        input_ages = tuple(self._rounded(ages.get(each)) for each in touched)
        cold_bytes = sum(each.size_bytes for each in touched if each not in ages)

        if operator.plain_type.startswith("applyadam"):  # whether or not the row lists outputs
            written_bytes = []
            for each in touched[:_ADAM_STATES]:
                each.is_dirty = True
        reused_bytes = 0
        if touched and touched[0] not in ages and updates_its_first_input(operator):
            reused_bytes, touched[0].size_bytes = touched[0].size_bytes, 0
        for each in touched:
            each.was_read = True
        for operand, size in zip(operator.outputs, written_bytes, strict=False):
            if not reused_bytes and (freed := self._freed(ages, touched, size)):
                freed.size_bytes -= size
                reused_bytes = size
            touched.append(_Held(_name_of(operand), size, is_dirty=True))
        new_bytes = cold_bytes + sum(written_bytes)
        dirty_share = self._dirty_share(ages, new_bytes) * (1 - reused_bytes / max(new_bytes, 1))

        for row in self._rows:
            row[:] = [each for each in row if each not in touched]
        self._rows.appendleft(touched)
        return L2State(
            input_ages,
            round(dirty_share * _DIRTY_STEPS) / _DIRTY_STEPS,
            self._read_code(operator, new_bytes),
        )

    def _ages(self) -> dict[_Held, Age]:
        """The latest first. One operator's tensors pass through L2 side by side."""
        ages: dict[_Held, Age] = {}
        since_bytes = 0
        for row in self._rows:
            if since_bytes > _GONE_AFTER_CAPACITIES * self._capacity_bytes:
                break
            age = since_bytes + sum(each.size_bytes for each in row), since_bytes
            ages.update(dict.fromkeys(row, age))
            since_bytes = age[0]
        return ages

    def _freed(self, ages: dict[_Held, Age], in_use: list[_Held], size: int) -> _Held | None:
        """An allocator hands out the memory of an output that has been used, if none is kept."""
        if self._keeps_activations:
            return None
        used = (each for each in ages if each.is_dirty and each.was_read and each not in in_use)
        return next((each for each in used if each.size_bytes >= size), None)

    def _rounded(self, age: Age | None) -> Age | None:
        if age is None:
            return None
        step = max(self._capacity_bytes // _AGE_STEPS_IN_L2, 1)
        first, last = (round(each / step) * step for each in age)
        return first, last

    def _dirty_share(self, ages: dict[_Held, Age], new_bytes: int) -> float:
        """Among the oldest data. Sets fill unevenly, so that is at least a quarter of L2."""
        capacity = self._capacity_bytes
        youngest = capacity - max(new_bytes, capacity // 4)
        oldest = [each for each, age in ages.items() if age[0] > youngest and age[1] < capacity]
        dirty_bytes = sum(each.size_bytes for each in oldest if each.is_dirty)
        return dirty_bytes / max(sum(each.size_bytes for each in oldest), 1)

    def _read_code(self, operator: Operator, new_bytes: int) -> bool:
        kernel = operator.plain_type, tuple(each.dtype for each in operator.inputs)
        last_read_at = self._code_read_at.get(kernel)
        is_held = (
            last_read_at is not None and self._passed_bytes - last_read_at < self._capacity_bytes
        )
        self._code_read_at[kernel] = self._passed_bytes
        self._passed_bytes += new_bytes
        return is_held


def updates_its_first_input(operator: Operator) -> bool:
    """Where that input is an old tensor, such as a parameter or the sum of its gradients."""
    return (
        bool(_MAY_WORK_IN_PLACE.match(operator.plain_type))
        and bool(operator.outputs)
        and _name_of(operator.outputs[0]) == _name_of(operator.inputs[0])
    )


def _period(operators: Sequence[Operator]) -> int | None:
    """The rows of one step, if the capture is a short step that is run several times."""
    periods = range(1, min(len(operators) // 2, _MOST_ROWS_KEPT) + 1)
    return next((each for each in periods if operators[each:] == operators[:-each]), None)


def _places(operators: Sequence[Operator]) -> list[int]:
    places: list[int] = []
    for _, equal in itertools.groupby(operators):
        first, count = len(places), len(list(equal))
        places += [first] * count if count >= _BENCHMARK_REPEATS else range(first, first + count)
    return places


def carried_states(
    operators: Sequence[Operator], capacity_bytes: int, weights: Weights | None = None
) -> list[L2State | None]:
    """None for an operator with nothing known before it."""
    l2 = _L2(
        capacity_bytes, any(_TRAINS.search(each.plain_type) for each in operators), weights or {}
    )
    if period := _period(operators):
        for place, operator in enumerate(operators[:period]):  # a step ran before the capture
            l2.run(operator, place)
        return [l2.run(each, index % period) for index, each in enumerate(operators)]
    states = list(map(l2.run, operators, _places(operators)))
    return [None, *states[1:]][: len(states)]
