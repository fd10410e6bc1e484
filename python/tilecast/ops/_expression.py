"""Formulas written as arithmetic, such as `x / (1 + exp(-x))`.

A formula is traced once into a list of vector instructions, which each tile then runs.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from tilecast import (
    Tensor,
    VecScope,
    rv_vdup,
    vabs,
    vadd,
    vadds,
    vcmpv,
    vcmpvs,
    vconv,
    vdiv,
    vector_dup,
    vexp,
    vln,
    vmax,
    vmaxs,
    vmin,
    vmins,
    vmul,
    vmuls,
    vsel,
    vsqrt,
    vsub,
)
from tilecast.ops import Target

from ._common import (
    bits_of,
    broadcast,
    ceil_div,
    cut,
    has_registers,
    repeat_bytes,
    round_up,
    shape_of,
)
from ._map import Formula

_FLOATS = ("FP16", "BF16", "FP32")
_REGISTER_ELEMENTS = 64  # of FP32
_LEAST_STEPS_IN_REGISTERS = 4  # fewer do not win back the loads and stores
_ROUNDER = 1.5 * 2**23  # an FP32 sum of this size has no bits left for a fraction


@dataclass(frozen=True, eq=False)
class Value:
    """A tile that `instruction(*operands, result)` computes. An input has no instruction."""

    instruction: Any
    operands: tuple[Operand, ...]
    inputs: frozenset[int]  # that it depends on; values with the same ones have the same shape
    scratch_tiles: int = 0  # that the instruction holds while it runs

    def __add__(self, other: Operand) -> Value:
        return _apply(vadd if isinstance(other, Value) else vadds, self, other)

    def __mul__(self, other: Operand) -> Value:
        return _apply(vmul if isinstance(other, Value) else vmuls, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self * -1.0

    def __sub__(self, other: Operand) -> Value:
        return _apply(vsub, self, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> Value:
        return -self + other

    def __truediv__(self, other: Value) -> Value:
        return _apply(vdiv, self, other)

    def __rtruediv__(self, other: float) -> Value:
        return constant(other) / self

    def __abs__(self) -> Value:
        return _apply(vabs, self)


Operand = Value | float


def _apply(instruction: Any, *operands: Operand, scratch_tiles: int = 0) -> Value:
    inputs = [each.inputs for each in operands if isinstance(each, Value)]
    return Value(instruction, operands, frozenset().union(*inputs), scratch_tiles)


def _fill(number: float, tile: Tensor, shape: Sequence[int] = (1,)) -> Any:
    return (rv_vdup if tile.mem_type == "VEC" else vector_dup)(number, tile, list(shape))


def constant(number: float) -> Value:
    return _apply(_fill, number)


def exp(x: Value) -> Value:
    return _apply(vexp, x)


def ln(x: Value) -> Value:
    return _apply(vln, x)


def root(x: Value) -> Value:
    return _apply(vsqrt, x)


def _extreme(with_tile: Any, with_number: Any, x: Value, y: Operand) -> Value:
    if isinstance(y, Value):
        return _apply(with_tile, x, y)
    if Target.has(with_number.__name__, "FP32"):
        return _apply(with_number, x, y)
    return _apply(with_tile, x, constant(y))


least = functools.partial(_extreme, vmin, vmins)
most = functools.partial(_extreme, vmax, vmaxs)


def rounded(x: Value) -> Value:
    """To the nearest integer, and ties to the even one. For FP32 under 2 ** 22."""
    return x + _ROUNDER - _ROUNDER


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule. The coefficients start with the constant."""
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        total = (total + coefficient) * x
    return total + coefficients[0]


class Condition(NamedTuple):
    x: Value
    mode: str
    y: Operand


def _spread(tile: Tensor, shape: Sequence[int], room: int) -> Tensor:
    """The tile broadcast to `shape`, at the start of `room` elements."""
    (ones,) = _fill(1, Tensor(tile.mem_type, tile.dtype), [room])()
    start = ones[: math.prod(shape)].reshape(shape)
    vmul(start, tile, start)()
    return cast("Tensor", ones)


def mask_of(x: Tensor, mode: str, y: Tensor | float) -> Tensor:
    """A compare does only whole repeats, so a tile that ends inside one is padded first."""
    is_number = not isinstance(y, Tensor)
    shape = broadcast(shape_of(x), shape_of(y) if isinstance(y, Tensor) else ()) or ()
    count = math.prod(shape)
    room = round_up(count, repeat_bytes() * 8 // bits_of(x.dtype))
    if room != count:
        x, y = _spread(x, shape, room), _spread(y, shape, room) if isinstance(y, Tensor) else y
    instruction: Any = vcmpvs if is_number else vcmpv
    mask: Tensor = instruction(x, y, Tensor(x.mem_type), mode=mode)()[0]
    return mask if room == count else mask[:count].reshape(shape)


def _select(mode: str, left: Tensor, right: Any, x: Tensor, y: Tensor, result: Tensor) -> Any:
    mask = mask_of(left, mode, right)
    shapes = shape_of(mask), shape_of(x), shape_of(y)
    if shapes[0] not in shapes[1:] and (shape := broadcast(*shapes)) != broadcast(*shapes[1:]):
        # A mask cannot make the result larger than x and y.
        assert shape is not None
        x = _spread(x, shape, math.prod(shape)).reshape(shape)
    return vsel(x, y, result, mask=mask)


def where(condition: Condition, x: Operand, y: Operand) -> Value:
    left, mode, right = condition
    choices = (each if isinstance(each, Value) else constant(each) for each in (x, y))
    scratch_tiles = 2 + isinstance(right, Value)
    instruction = functools.partial(_select, mode)
    return _apply(instruction, left, right, *choices, scratch_tiles=scratch_tiles)


class _Step(NamedTuple):
    instruction: Any
    arguments: Callable[[list[Any]], tuple[Any, ...]]  # from the slots
    new_slot: int  # to put a new tile into first; 0 for none


class _Trace:
    """Slots hold the inputs, then the result, then numbers and temporary tiles."""

    def __init__(self, inputs: Sequence[Value], result: Value, dtype: str) -> None:
        self.dtype = dtype
        order = _in_order(result, {})
        last_use = {each: value for value in order for each in _tiles_in(value)}
        # A value overwrites a temporary of its own shape that it is the last to read.
        first_in_tile: dict[Value, Value] = {}
        for value in order:
            free = [
                first_in_tile[each]
                for each in _tiles_in(value)
                if each.instruction and last_use[each] is value and each.inputs == value.inputs
            ]
            first_in_tile[value] = min(free, key=order.index, default=value)
        slots = {each: number for number, each in enumerate([*inputs, first_in_tile[result]])}
        self.rest: list[Any] = []
        self.steps: list[_Step] = []
        self.temporaries = 0
        held: set[Value] = set()

        def slot_for(content: float | None) -> int:
            self.rest.append(content)
            return len(inputs) + len(self.rest)

        for value in order:
            new_slot = 0
            if (first := first_in_tile[value]) not in slots:
                new_slot = slots[first] = slot_for(None)
            slots[value] = slots[first]
            places = [slots[v] if isinstance(v, Value) else slot_for(v) for v in value.operands]
            arguments = operator.itemgetter(*places, slots[value])
            self.steps.append(_Step(value.instruction, arguments, new_slot))
            if value.inputs and slots[value] != len(inputs):
                held.add(value)
            in_use = len({slots[each] for each in held}) + value.scratch_tiles
            self.temporaries = max(self.temporaries, in_use)
            held -= {each for each in _tiles_in(value) if last_use[each] is value}

    def in_ub(self, *tiles: Tensor) -> Tensor:
        slots = [*tiles, *self.rest]
        for instruction, arguments, new_slot in self.steps:
            if new_slot:
                slots[new_slot] = Tensor("UB", self.dtype)
            instruction(*arguments(slots))()
        return tiles[-1]

    def in_registers(self, tiles: Sequence[Tensor], result: Tensor) -> None:
        """For flat float tiles. Two halves go in step, so that both ports have work."""
        (count,) = shape_of(result)
        halves = list(cut(count, round_up(ceil_div(count, 2), _REGISTER_ELEMENTS)))
        with VecScope("formula"):
            states: list[list[Any]] = [[] for _ in halves]
            for tile in tiles:
                for half, slots in zip(halves, states, strict=True):
                    slots.append(Tensor("VEC"))
                    slots[-1].load(tile[half])
                for slots in states if tile.dtype != self.dtype else ():
                    (slots[-1],) = vconv(slots[-1], Tensor("VEC"), self.dtype)()
            for slots in states:
                slots += [Tensor("VEC"), *self.rest]
            for (instruction, arguments, new_slot), slots in itertools.product(self.steps, states):
                if new_slot:
                    slots[new_slot] = Tensor("VEC", self.dtype)
                instruction(*arguments(slots))()
            answers = [slots[len(tiles)] for slots in states]
            if result.dtype != self.dtype:
                answers = [vconv(each, Tensor("VEC"), result.dtype)()[0] for each in answers]
            for half, answer in zip(halves, answers, strict=True):
                result[half].load(answer)


def _tiles_in(value: Value) -> list[Value]:
    return [each for each in value.operands if isinstance(each, Value)]


def _in_order(value: Value, done: dict[Value, None]) -> list[Value]:
    """All that `value` needs, each after its operands. Inputs are left out."""
    if value.instruction and value not in done:
        for each in _tiles_in(value):
            _in_order(each, done)
        done[value] = None
    return list(done)


def traced(
    expression: Callable[..., Value], tensors: Sequence[Tensor], dtype: str = "FP32"
) -> Formula:
    """`tensors` are the inputs and then the output. The expression must use every input."""
    inputs = [Value(None, (), frozenset([number])) for number in range(len(tensors) - 1)]
    trace = _Trace(inputs, expression(*inputs), dtype)
    suits_registers = (
        has_registers()
        and dtype == "FP32"
        and len(trace.steps) >= _LEAST_STEPS_IN_REGISTERS
        and all(each.dtype in _FLOATS for each in tensors)
    )
    in_registers = trace.in_registers if suits_registers else None
    return Formula(trace.in_ub, dtype, trace.temporaries, in_registers=in_registers)
