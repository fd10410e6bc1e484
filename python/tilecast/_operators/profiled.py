"""An operator as a profile describes it, and the tensors that stand for its operands."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilecast import Error, Tensor, _core

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
# These change an operator's values, or repeat what the shapes and dtypes say.
_WITHOUT_EFFECT_ON_TIME = frozenset(
    [
        "epsilon",
        "eps",
        "scale",
        "scale_value",
        "alpha",
        "value",
        "lr",
        "beta1",
        "beta2",
        "weight_decay",
        "maximize",
        "activate_left",
        "keep_dims",
        "keepdim",
        "output_size",
        "output_dtype",
        "dst_type",
        "num_key_value_heads",
        "block_size",
    ]
)


def plain_type(op_type: str) -> str:
    """The same for every spelling of a type."""
    return op_type.lower().replace("_", "")


class NotModelledError(Exception):
    """Why a row cannot be simulated."""


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]  # () for a scalar
    dtype: str
    format: str

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int | None:
        """None where the row leaves out the shape, or has a dtype that is not known."""
        try:
            return self.elements * _core.dtype_bits(self.dtype) // 8 if self.elements >= 0 else None
        except Error:
            return None

    @property
    def logical_shape(self) -> tuple[int, ...]:
        """FRACTAL_NZ shapes end in [N1, M1, M0, N0]."""
        if self.format == "FRACTAL_NZ" and len(self.shape) >= 4:
            *batch, n1, m1, m0, n0 = self.shape
            return (*batch, m1 * m0, n1 * n0)
        return self.shape


class _Attributes(Mapping[str, Any]):
    """Adds each name that is looked up to `asked`."""

    def __init__(self, given: dict[str, Any], asked: set[str]) -> None:
        self._given, self._asked = given, asked

    def __getitem__(self, name: str) -> Any:
        self._asked.add(name)
        return self._given[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)


@dataclass(frozen=True)
class Operator:
    op_type: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]  # empty where the file leaves them out
    attributes_json: str
    hf32: bool
    asked: set[str] = field(default_factory=set, init=False, compare=False, repr=False)

    @property
    def plain_type(self) -> str:
        return plain_type(self.op_type)

    @property
    def attributes(self) -> Mapping[str, Any]:
        return _Attributes(json.loads(self.attributes_json), self.asked)

    def flag(self, *names: str) -> bool | None:
        """The first of these attributes that is given. "false" in quotes is false too."""
        self.asked.update(names)
        for name in names:
            if (value := self.attributes.get(name)) is not None:
                if (flag := _FLAGS.get(str(value).strip().lower())) is None:
                    raise NotModelledError(
                        f"{name} is {json.dumps(value)[:60]} but must be true or false"
                    )
                return flag
        return None


class Tensors:
    """Makes an operator's GM tensors."""

    def __init__(self, operator: Operator) -> None:
        self.operator = replace(operator)  # a copy, of which nothing is asked yet
        self.assumptions: list[str] = []

    def assume(self, text: str) -> None:
        """Notes a guess at something that matters to the time, and that the row does not show."""
        self.assumptions.append(text)

    def note_unknown_attributes(self) -> None:
        """After a reader: it knows the attributes that it has looked up."""
        unknown = set(self.operator.attributes) - self.operator.asked - _WITHOUT_EFFECT_ON_TIME
        if unknown:
            names = ", ".join(sorted(unknown))[:200]
            self.assume(f"attributes that are not known are ignored: {names}")

    def operand(self, index: int) -> Operand:
        if index >= len(self.operator.inputs):
            raise NotModelledError(
                f"{self.operator.op_type} needs {index + 1} inputs, but the row has "
                f"{len(self.operator.inputs)}"
            )
        if not self.operator.inputs[index].dtype:
            raise NotModelledError(f"Input Data Types has no type for input {index + 1}")
        return self.operator.inputs[index]

    def has(self, index: int) -> bool:
        return index < len(self.operator.inputs) and bool(self.operator.inputs[index].shape)

    def input(
        self, index: int, shape: Sequence[int] | None = None, *, is_activation: bool | None = None
    ) -> Tensor:
        """`is_activation` helps to guess if the tensor is in L2, where no rows lead up to it."""
        operand = self.operand(index)
        return Tensor("GM", _stored(operand.dtype), shape or operand.shape or [1], "ND")

    def output(self, shape: Sequence[int], default_dtype: str | None, index: int = 0) -> Tensor:
        _check_not_cut(self.operator, shape)
        outputs = self.operator.outputs
        dtype = _stored(outputs[index].dtype) if index < len(outputs) else ""
        return Tensor("GM", dtype or default_dtype, shape, "ND")

    def output_shape(self) -> tuple[int, ...] | None:
        outputs = self.operator.outputs
        return outputs[0].shape if outputs and outputs[0].shape != (-1,) else None


def _check_not_cut(operator: Operator, written: Sequence[int]) -> None:
    """A shape such as 4096,512, typed with no quotes, spills into the column after it."""
    match [each.shape for each in (*operator.inputs, *operator.outputs)]:
        case [(read,), (stated,)] if operator.outputs and stated not in (-1, read):
            if math.prod(written) == read:
                raise NotModelledError(
                    f"Output Shapes is {stated}, but {operator.op_type} of {read} elements gives "
                    f'{read}; if the shape is "{read},{stated}", put it in quotes'
                )


def _stored(dtype: str) -> str:
    """The vector unit has no BOOL; the library works on its bytes."""
    return "INT8" if dtype in ("BOOL", "DT_BOOL") else dtype
