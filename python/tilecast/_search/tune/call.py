"""One call of a library kernel, with its tiling left open."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilecast import Tensor
from tilecast._errors import UsageError
from tilecast._operators.record import OperatorRecord
from tilecast._operators.registry import RECORDS, find_kernel
from tilecast._values.tensor_copies import without_values


@dataclass(frozen=True)
class KernelCall:
    """Called with a tiling's fields, as a sweep calls its kernel."""

    kernel: Callable[..., None]
    arguments: dict[str, Any]
    tiling_type: type

    def __call__(self, **fields: Any) -> None:
        self.kernel(**self.arguments, tiling=self.tiling_type(**fields))


def record_of(kernel: object) -> OperatorRecord:
    if (found := find_kernel(kernel)) is None:
        names = ", ".join(sorted(each.kernel.__name__ for each in RECORDS))
        raise UsageError(
            f"tune takes a kernel of tilecast.ops ({names}), not {kernel!r:.80}; "
            "for a kernel of your own, use sweep"
        )
    return found


def bind_arguments(
    kernel: Callable[..., None], tensors: tuple[Tensor, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    signature = inspect.signature(kernel)
    try:
        arguments = dict(signature.bind(*tensors, **keywords).arguments)
    except TypeError as error:
        wanted = ", ".join(name for name in signature.parameters if name != "tiling")
        raise UsageError(f"tune: {kernel.__name__} takes ({wanted}): {error}") from None
    if arguments.pop("tiling", None) is not None:
        raise UsageError("tune chooses the tiling itself; leave that argument out")
    # Copies have no values to compute, and leave the caller's tensors as they were.
    given = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
    return {**arguments, **without_values(given)}
