"""Copying and pickling a Tensor. The extension copies its type and options, and this the rest."""

from __future__ import annotations

import copyreg
import gc

from tilecast._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The attribute for values that only numpy() asks for: later blocks do not compute with them.
ON_REQUEST = "_values_on_request"


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """What a script has set on it. The type has no __dict__ to ask."""
    return dict(next((each for each in gc.get_referents(tensor) if type(each) is dict), {}))


def reduce_tensor(tensor: Tensor, *, on_request: bool = True) -> tuple[Any, ...]:
    reduced: Any = Tensor.__reduce__(tensor)
    restore, arguments = reduced
    attributes = attributes_of(tensor)
    values = None
    if tensor._values is not None:
        from tilecast._values.kept_values import kept_values

        attributes.pop(ON_REQUEST, None)
        values, is_on_request = kept_values(tensor)
        if is_on_request:
            attributes[ON_REQUEST], values = values, None
    if not on_request:
        attributes.pop(ON_REQUEST, None)
    return _restore, (restore, arguments, values), (None, attributes) if attributes else None


def _restore(restore: Any, arguments: tuple[Any, ...], values: Any) -> Tensor:
    tensor: Tensor = restore(*arguments)
    tensor._values = None if values is None else values.source
    return tensor


def without_values(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies that have nothing to compute. Those that shared storage still do."""
    copies: dict[int, Tensor] = {}

    def copy_of(tensor: Tensor) -> Tensor:
        if id(tensor) not in copies:
            reduced: Any = Tensor.__reduce__(tensor)
            restore, (state, owner) = reduced
            copies[id(tensor)] = restore(state, None if owner is None else copy_of(owner))
        return copies[id(tensor)]

    return {name: copy_of(tensor) for name, tensor in tensors.items()}


copyreg.pickle(Tensor, reduce_tensor)
