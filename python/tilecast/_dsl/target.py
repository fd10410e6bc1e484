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
    """What a reusable kernel needs from the block that it is called in."""

    @staticmethod
    def figure(key: str) -> float:
        """A number of the open chip's file, such as "vector.repeat_bytes"."""
        chip = Chip.current()
        value = chip._chip.figure(key) if isinstance(key, str) else None
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            Target.refuse(f"{chip.chip_name} has no number under the key {key!r}")
        return value

    @staticmethod
    def family() -> str:
        """Of the open chip, as its file names it, such as "A2" or "950"."""
        return Chip.current()._chip.family

    @staticmethod
    def has(feature: str, *dtypes: str | None) -> bool:
        """Whether the open chip surely has something that some families lack.

        Ask for ("unaligned_copy"), ("cross_core_flags"), ("vector_registers"), ("bias", input
        dtype), (a vector instruction's name, dtype), or ("casts", "l0c_plain" or "l0c_scaled",
        from, to).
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
        """Whether the tensor came from NumPy, or was written. Unlike `numpy`, this is cheap."""
        return tensor._layout[0]._values is not None

    @staticmethod
    def operator(
        op_type: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], tiling: object = None
    ) -> AbstractContextManager[None]:
        """An operator of its own, unless the script has opened one."""
        block = require_block(op_type)
        block.tilings.append(tiling)
        if block.in_op:
            return nullcontext()
        return Chip.current().op(op_type, op_type, inputs, outputs)

    @staticmethod
    def repeatable(step: _Step) -> _Step:
        """A decorator that makes a step of a loop cheap to record.

        The step runs once. A later call with equal plain arguments, and tensors of the same shapes,
        copies its instructions, moved to that call's tensors, Queues and core. So the step must get
        all that changes between calls as arguments, by position, and must do nothing but record.
        """

        @functools.wraps(step)
        def call(*arguments: object) -> None:
            repeat(step, arguments, Queue)

        return cast("_Step", call)

    @staticmethod
    def check_length(kernel: str, least_instructions: int) -> None:
        """Refuses at once what would reach `max_instructions` only after long work."""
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
        """Raises an Error that names the script's line. It is a ValueError too."""
        raise (ArgumentTypeError if wrong_type else UsageError)(located(message))


def default_tiling(kernel: Callable[..., None], *arguments: Any, **keywords: Any) -> Any:
    """The tiling that this call of a kernel would use on the open chip. Records nothing."""
    if make_plan := getattr(kernel, "make_plan", None):
        return make_plan(*arguments, **keywords).tiling()
    with record(Chip.current(), most_blocks=0) as block:  # any function that calls a kernel
        kernel(*arguments, **keywords)
    if not block.tilings:
        Target.refuse(f"default_tiling: {kernel!r} is not a kernel of tilecast.ops")
    return block.tilings[0]
