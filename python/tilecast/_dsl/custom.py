"""Custom instructions, defined as in msKPP: one class for the shapes and one for the cost."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from tilecast import _core
from tilecast._base import checks
from tilecast._dsl.scopes import Core
from tilecast._errors import UsageError, located, script_line
from tilecast._record.block import current_block

_Class = TypeVar("_Class", bound=type)
_MOST_CYCLES = 1e12


def get_size_of(dtype: object) -> int:
    """The bytes of one element, rounded up."""
    return math.ceil(_core.dtype_bits(dtype) / 8)


class _Register:
    _classes: ClassVar[dict[str, Any]]

    @classmethod
    def register(cls, name: str) -> Callable[[_Class], _Class]:
        def add(registered: _Class) -> _Class:
            cls._classes[name] = registered
            return registered

        return add

    @classmethod
    def get(cls, name: str) -> Any:
        """The class registered under that name, or None."""
        return cls._classes.get(name)


class InstrApiRegister(_Register):
    """Instruction classes by name. The built-in ones are there under their report names."""

    _classes: ClassVar[dict[str, Any]] = {
        row["report_name"]: _core.instructions[row["name"]] for row in _core.opcode_table()
    }


class ProfDataRegister(_Register):
    """The cost classes of custom instructions, by name."""

    _classes: ClassVar[dict[str, Any]] = {}


class PrefModel:
    """A custom instruction's cost. Subclasses are built with (inputs, outputs)."""

    def __init__(
        self, name: str, inputs: Sequence[_core.Tensor], outputs: Sequence[_core.Tensor]
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.outputs = outputs

    def size(self) -> float:
        """The Ops to report."""
        raise UsageError(located(f"{type(self).__name__} must define size(), which gives its Ops"))

    def time(self) -> float:
        """The cycles that it takes."""
        raise UsageError(
            located(f"{type(self).__name__} must define time(), which gives its cycles")
        )

    def pipe_name(self) -> str:
        return Core.get_aicore_pipe_name("PIPE-V")


class ComputationInstruction:
    """A custom instruction. Calling an instance infers its outputs and queues it."""

    def __init__(
        self,
        name: str,
        inputs: Sequence[_core.Tensor],
        outputs: Sequence[_core.Tensor],
        attr: Any = None,
        instr_type: Any = None,
    ) -> None:
        self.name = checks.text(name, "name")
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.attr = attr
        self.instr_type = instr_type
        self._uncalled = None
        if block := current_block():
            frame_site = block.recording.site_at(*script_line(skipping=self))
            self._uncalled = (block.uncalled_custom, frame_site)
            block.uncalled_custom[frame_site] = block.uncalled_custom.get(frame_site, 0) + 1

    def infer_shape(
        self, inputs: Sequence[_core.Tensor], outputs: Sequence[_core.Tensor], attr: Any
    ) -> None:
        """Give the outputs their dtype, size and format."""

    def __call__(self) -> tuple[_core.Tensor, ...]:
        cost_class = ProfDataRegister.get(self.name)
        if cost_class is None:
            raise UsageError(
                located(
                    f"{self.name} has no cost; add a PrefModel under "
                    f'@ProfDataRegister.register("{self.name}")'
                )
            )
        self.infer_shape(self.inputs, self.outputs, self.attr)
        cost = cost_class(self.inputs, self.outputs)
        ops = math.ceil(checks.number(cost.size(), f"{self.name}'s size()", 0, _MOST_CYCLES))
        cycles = math.ceil(checks.number(cost.time(), f"{self.name}'s time()", 0, _MOST_CYCLES))
        pipe = checks.text(cost.pipe_name(), f"{self.name}'s pipe_name()")
        block = current_block()
        site = block.recording.site_at(*script_line()) if block else 0
        _core.record_custom(self.name, pipe, self.inputs, self.outputs, ops, cycles, site)
        if self._uncalled:
            counts, built_at = self._uncalled
            counts[built_at] -= 1
            self._uncalled = None
        if block:  # an instance holds its tensors, so it is kept only where values need it
            kept = self if hasattr(self, "compute_values") else type(self)
            block.custom_instructions[block.recording.size - 1] = kept
        return self.outputs
