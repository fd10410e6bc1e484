"""`ops.Target`: the only way from the kernels of tilecast.ops to anything private."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn, TypeVar, cast

from tilecast._base.catalog import family_rules
from tilecast._core import Tensor, repeat
from tilecast._dsl.chip import Chip, record
from tilecast._dsl.scopes import Queue
from tilecast._errors import ArgumentTypeError, LimitError, UsageError, located
from tilecast._record.block import require_block

_Step = TypeVar("_Step", bound=Callable[..., None])


class Target:
    """Static methods that tell a reusable kernel about the open chip, and help it to record."""

    @staticmethod
    def figure(key: str) -> float:
        """Return a number from the open chip's file. See docs/chip-files.md.

        Args:
            key: Its path in the file, such as "vector.repeat_bytes".

        Raises:
            Error: The file has no number there.
        """
        chip = Chip.current()
        value = chip._chip.figure(key) if isinstance(key, str) else None
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            Target.refuse(f"{chip.chip_name} has no number under the key {key!r}")
        return value

    @staticmethod
    def family() -> str:
        """Return the open chip's family, such as "A2" or "950"."""
        return Chip.current()._chip.family

    @staticmethod
    def has(feature: str, *dtypes: str | None) -> bool:
        """Return whether the open chip is known to have a feature that some families lack.

        Args:
            feature: "unaligned_copy", "cross_core_flags", "vector_registers", "bias", "casts",
                "l0c_plain", "l0c_scaled", or the name of a vector instruction.
            *dtypes: The input's dtype for "bias" and for an instruction. The source's and the
                result's dtype for "casts", "l0c_plain" and "l0c_scaled". The other features take no
                dtype.
        """
        family = Chip.current()._chip.family
        rules = family_rules("layout", family)
        match feature, dtypes:
            case "vector_registers", ():
                return Chip.current()._chip.figure("vector.registers") is not None
            case "cross_core_flags", ():
                return bool(family_rules("sync", family)["cross_core_modes"])
            case _, () if feature in rules["has"]:
                return bool(rules["has"][feature])
            case "bias", (dtype,):
                return dtype not in rules["mmad_without_bias"].split()
            case "casts" | "l0c_plain" | "l0c_scaled", (source, target):
                return target in (rules[feature].get(source) or "").split()
            case str(), (dtype,) if feature.startswith("v"):
                if dtype == "BF16" and feature in rules.get("vector_without_bf16", "").split():
                    return False
                return feature not in rules["vector"] or dtype in rules["vector"][feature].split()
        Target.refuse(f"Target.has knows no {feature!r} with {len(dtypes)} dtypes")

    @staticmethod
    def has_values(tensor: Tensor) -> bool:
        """Return whether a tensor came from NumPy or was written. It computes no values.

        Args:
            tensor: A tensor in GM.
        """
        return tensor._layout[0]._values is not None

    @staticmethod
    def operator(
        op_type: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], tiling: object = None
    ) -> AbstractContextManager[None]:
        """Return a context manager that opens an operator, unless the script has opened one.

        Args:
            op_type: The operator's name and type.
            inputs: Its input tensors, as in `Chip.op`.
            outputs: Its output tensors.
            tiling: The tiling that `default_tiling` reports for this call.
        """
        block = require_block(op_type)
        block.tilings.append(tiling)
        if block.in_op:
            return nullcontext()
        return Chip.current().op(op_type, op_type, inputs, outputs)

    @staticmethod
    def repeatable(step: _Step) -> _Step:
        """A decorator that makes one step of a loop faster to record. See docs/operators.md.

        The step runs once. A later call with equal plain arguments, and tensors of the same shapes,
        copies its instructions to that call's tensors, queues and core.

        Args:
            step: A function that only records instructions. It must get everything that changes
                between calls as positional arguments.
        """

        @functools.wraps(step)
        def call(*arguments: object) -> None:
            repeat(step, arguments, Queue)

        return cast("_Step", call)

    @staticmethod
    def check_length(kernel: str, least_instructions: int) -> None:
        """Refuse a kernel that would pass `max_instructions`, before it records anything.

        Args:
            kernel: The kernel's name, for the message.
            least_instructions: A lower bound on the number of its instructions.

        Raises:
            LimitError: The bound is over the limit.
        """
        limit = Chip.current()._max_instructions
        if least_instructions > limit:
            raise LimitError(
                located(
                    f"{kernel} needs at least {least_instructions:,} instructions with these "
                    f"shapes and this tiling, over the limit of {limit:,} (max_instructions)"
                )
            )

    @staticmethod
    def refuse(message: str, *, wrong_type: bool = False) -> NoReturn:
        """Raise an `Error` that names the script's line. It is also a `ValueError`.

        Args:
            message: What is wrong.
            wrong_type: True makes it a `TypeError` too.
        """
        raise (ArgumentTypeError if wrong_type else UsageError)(located(message))


def default_tiling(kernel: Callable[..., None], *arguments: Any, **keywords: Any) -> Any:
    """Return the tiling that a call of a kernel would use on the open chip. It records nothing.

    Args:
        kernel: A kernel of `tilecast.ops`, or a function that calls one.
        *arguments: The arguments of the call.
        **keywords: Its keyword arguments.
    """
    if make_plan := getattr(kernel, "make_plan", None):
        return make_plan(*arguments, **keywords).tiling()
    with record(Chip.current(), most_blocks=0) as block:  # any function that calls a kernel
        kernel(*arguments, **keywords)
    if not block.tilings:
        Target.refuse(f"default_tiling: {kernel!r} is not a kernel of tilecast.ops")
    return block.tilings[0]
