"""The list that `Tensor.size` gives."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tilecast._core import Tensor


class SizeList(list[int]):
    """Editing it resizes its tensor, as custom instructions written for msKPP expect."""

    __slots__ = ("tensor",)
    tensor: Tensor

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


def _writing_back(name: str) -> Callable[..., Any]:
    edit = getattr(list, name)

    def method(self: SizeList, *arguments: Any) -> Any:
        result = edit(self, *arguments)
        self.tensor.size = self or None
        return result

    return method


for _name in ("__setitem__", "__delitem__", "append", "extend", "insert", "pop", "reverse"):
    setattr(SizeList, _name, _writing_back(_name))
