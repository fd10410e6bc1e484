"""An operator as a profile describes it, and the tensors that stand for its operands."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilecast import Tensor

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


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
    def logical_shape(self) -> tuple[int, ...]:
        """FRACTAL_NZ shapes end in [N1, M1, M0, N0]."""
        if self.format == "FRACTAL_NZ" and len(self.shape) >= 4:
            *batch, n1, m1, m0, n0 = self.shape
            return (*batch, m1 * m0, n1 * n0)
        return self.shape


@dataclass(frozen=True)
class Operator:
    op_type: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]  # empty where the file leaves them out
    attributes_json: str
    hf32: bool

    @property
    def attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = json.loads(self.attributes_json)
        return attributes

    def flag(self, *names: str) -> bool | None:
        """The first of these attributes that is given. "false" in quotes is false too."""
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
        self.operator = operator
        self.assumptions: list[str] = []

    def assume(self, text: str) -> None:
        """Notes a guess at something that matters to the time, and that the row does not show."""
        self.assumptions.append(text)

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
        operand = self.operand(index)
        l2 = self._l2_of(operand, is_activation)
        return Tensor("GM", _stored(operand.dtype), shape or operand.shape or [1], "ND", l2=l2)

    def _l2_of(self, operand: Operand, is_activation: bool | None) -> str | None:
        """Where an input starts. None: as the chip's option says."""
        return None

    def output(self, shape: Sequence[int], default_dtype: str | None, index: int = 0) -> Tensor:
        outputs = self.operator.outputs
        dtype = _stored(outputs[index].dtype) if index < len(outputs) else ""
        return Tensor("GM", dtype or default_dtype, shape, "ND")

    def output_shape(self) -> tuple[int, ...] | None:
        outputs = self.operator.outputs
        return outputs[0].shape if outputs and outputs[0].shape != (-1,) else None


def _stored(dtype: str) -> str:
    """The vector unit has no BOOL; the library works on its bytes."""
    return "INT8" if dtype in ("BOOL", "DT_BOOL") else dtype
