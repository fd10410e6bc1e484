"""One call of a library kernel, with its tiling left open."""

from __future__ import annotations

import contextlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tilecast import Chip, Tensor, ops
from tilecast._errors import UsageError


@dataclass(frozen=True)
class KernelCall:
    """Called with a tiling's fields, as a sweep calls its kernel."""

    kernel: Callable[..., None]
    arguments: dict[str, Any]
    tiling_type: type

    def __call__(self, **fields: Any) -> None:
        self.kernel(**self.arguments, tiling=self.tiling_type(**fields))


def bind_arguments(
    kernel: Callable[..., None], tensors: tuple[Tensor, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    names = [name for name in ops.__all__ if name.islower() and name != "default_tiling"]
    if not any(kernel is getattr(ops, name) for name in names):
        raise UsageError(
            f"tune takes a kernel of tilecast.ops ({', '.join(names)}), not {kernel!r:.80}; "
            "for a kernel of your own, use sweep"
        )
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
    return {**arguments, **pickle.loads(pickle.dumps(given))}


class _Discard(Exception):
    """Ends a Chip block without a simulation."""


@contextlib.contextmanager
def scratch(chip: Chip) -> Iterator[Chip]:
    """A block whose instructions are recorded and then thrown away."""
    with contextlib.suppress(_Discard), chip:
        yield chip
        raise _Discard
