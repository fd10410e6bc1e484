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
    """Return the size of one element in bytes, rounded up: INT4 gives 1.

    Args:
        dtype: A name such as "FP16", or a NumPy dtype.
    """
    return math.ceil(_core.dtype_bits(dtype) / 8)


class _Register:
    _classes: ClassVar[dict[str, Any]]

    @classmethod
    def register(cls, name: str) -> Callable[[_Class], _Class]:
        """Return a class decorator that registers the class. It replaces any class of that name.

        Args:
            name: The instruction's name.
        """

        def add(registered: _Class) -> _Class:
            cls._classes[name] = registered
            return registered

        return add

    @classmethod
    def get(cls, name: str) -> Any:
        """Return a registered class, or None if there is none.

        Args:
            name: The instruction's name.
        """
        return cls._classes.get(name)


class InstrApiRegister(_Register):
    """The instruction classes by name. Built-in ones have their report names, such as "VADD"."""

    _classes: ClassVar[dict[str, Any]] = {
        row["report_name"]: _core.instructions[row["name"]] for row in _core.opcode_table()
    }


class ProfDataRegister(_Register):
    """The cost classes of custom instructions, by the instruction's name."""

    _classes: ClassVar[dict[str, Any]] = {}


class PrefModel:
    """The base class for the cost of a custom instruction. See docs/custom-instructions.md.

    Register your subclass with `ProfDataRegister`. tilecast builds it as `cls(inputs, outputs)` for
    each call of the instruction, so its `__init__` must take those two arguments.

    Args:
        name: The instruction's name.
        inputs: The tensors that the instruction reads.
        outputs: The tensors that it writes, after `infer_shape`.
    """

    def __init__(
        self, name: str, inputs: Sequence[_core.Tensor], outputs: Sequence[_core.Tensor]
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.outputs = outputs

    def size(self) -> float:
        """Return the number of operations, for Ops in reports. A subclass must define it."""
        raise UsageError(located(f"{type(self).__name__} must define size(), which gives its Ops"))

    def time(self) -> float:
        """Return the instruction's time in cycles. A subclass must define it."""
        raise UsageError(
            located(f"{type(self).__name__} must define time(), which gives its cycles")
        )

    def pipe_name(self) -> str:
        """Return the pipe that runs the instruction. The default is this core's "PIPE-V"."""
        return Core.get_aicore_pipe_name("PIPE-V")


class ComputationInstruction:
    """The base class of a custom instruction. See docs/custom-instructions.md.

    Calling an instance runs `infer_shape`, records the instruction and returns the outputs in a
    tuple. To compute values, add a method `compute_values(self, *inputs)`.

    Args:
        name: The name in reports, and the name of its cost in `ProfDataRegister`.
        inputs: The tensors that it reads.
        outputs: The tensors that it writes.
        attr: Any object. It is passed to `infer_shape`.
        instr_type: Kept for msKPP's scripts. It has no effect.

    Raises:
        Error: In the call, if no cost is registered, or a tensor lacks its dtype, size or format.
    """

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
        """Set the `dtype`, `size` and `format` of each output. The default does nothing.

        Args:
            inputs: The input tensors.
            outputs: The output tensors, to change in place.
            attr: The `attr` that the instruction was built with.
        """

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
