"""Checks of a kernel's arguments."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tilecast import Tensor
from tilecast.ops import Target

from ._common import shape_of

refuse = Target.refuse
check_length = Target.check_length


def check_tensors(kernel: str, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if not (isinstance(tensor, Tensor) and tensor.mem_type == "GM" and tensor.is_complete()):
            refuse(
                f"{kernel}: {name} must be a GM tensor with dtype, size and format, not {tensor!r}",
                wrong_type=True,
            )


def check_shape(kernel: str, name: str, tensor: Tensor, wanted: Sequence[int]) -> None:
    if shape_of(tensor) != tuple(wanted):
        refuse(f"{kernel}: {name} is {list(shape_of(tensor))} but must be {list(wanted)}")


def check_alike(kernel: str, **tensors: Tensor) -> None:
    """All have the first one's shape and dtype."""
    check_tensors(kernel, **tensors)
    (first_name, first), *others = tensors.items()
    for name, tensor in others:
        check_shape(kernel, name, tensor, shape_of(first))
        if tensor.dtype != first.dtype:
            refuse(f"{kernel}: {name} is {tensor.dtype} but must be {first.dtype}, as {first_name}")


def check_counts(tiling: object, *names: str) -> None:
    """Each field is None or a positive integer."""
    for name in names:
        if (value := getattr(tiling, name)) is not None:
            object.__setattr__(tiling, name, as_count(value, f"{type(tiling).__name__}.{name}"))


def as_count(value: Any, name: str, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        refuse(f"{name} must be an integer, not {value!r}", wrong_type=True)
    count = operator.index(value)
    if not 1 <= count <= most:
        refuse(f"{name} is {count} but must be from 1 to {most}")
    return count


def as_number(value: Any, name: str, least: float, most: float) -> float:
    if isinstance(value, (bool, str)) or not hasattr(value, "__float__"):
        refuse(f"{name} must be a number, not {value!r}", wrong_type=True)
    if not least <= value <= most:
        refuse(f"{name} is {value} but must be from {least:g} to {most:g}")
    return float(value)


def as_choice(value: object, name: str, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    listed = " or ".join(f'"{each}"' for each in choices)
    refuse(f"{name} is {value!r} but must be {listed}")
