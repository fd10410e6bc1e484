"""The state of any Python object, as far as it can be read."""

from __future__ import annotations

import contextvars
import copyreg
import functools
import gc
import io
import struct
import sys
import threading
import weakref
from collections.abc import Callable, MappingView
from types import GetSetDescriptorType, MappingProxyType, MemberDescriptorType
from typing import Any

from tilecast._core import Tensor
from tilecast._search.sweep.user_code import is_user_class
from tilecast._values.tensor_copies import reduce_tensor

# For what cannot be pickled, or is pickled without its state.
_READERS: list[tuple[Any, Callable[[Any], list[Any]]]] = [
    (Tensor, lambda value: list(reduce_tensor(value, on_request=False))),
    (property, lambda value: [value.fget, value.fset]),
    (staticmethod | classmethod, lambda value: [value.__func__]),
    (functools.cached_property, lambda value: [value.func]),
    (functools._lru_cache_wrapper, lambda value: [value.__wrapped__, *_cached(value)]),
    (MappingProxyType, lambda value: list(value.items())),
    (MappingView, list),
    (GetSetDescriptorType, lambda value: [value.__qualname__]),
    (memoryview, lambda value: [value.format, value.shape, value.tobytes()]),
    (weakref.ref, lambda value: [value()]),
    (contextvars.ContextVar, lambda value: [_current(value)]),
    (threading.local, lambda value: [vars(value)]),
    (struct.Struct, lambda value: [value.format]),
    ((type(threading.Lock()), type(threading.RLock())), lambda value: []),
]


def object_parts(value: Any) -> list[Any] | None:
    """None if it has state that cannot be read, as a generator or a connection has."""
    try:
        for kinds, read in _READERS:
            if isinstance(value, kinds):
                return read(value)
        if _is_only_written(value):
            return []
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # pickled by name
            parts = [reduced, getattr(value, "__wrapped__", None)]
        else:
            parts = [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
    except Exception:
        return None
    return [*parts, *_attributes(value)]


def _attributes(value: Any) -> list[Any]:
    """A user's class may leave some out of its pickle."""
    if not is_user_class(type(value)):
        return [getattr(value, "__func__", None)]  # a method is pickled by its name
    slots = (
        name
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType)
    )
    return [getattr(value, "__dict__", None), *(getattr(value, name, None) for name in slots)]


def _cached(function: Any) -> list[Any]:
    """Its results so far: they may come from data that has changed since."""
    if not function.cache_info().currsize:
        return []
    return [each for each in gc.get_referents(function) if each is not vars(function)]


def _current(variable: contextvars.ContextVar[Any]) -> list[Any]:
    try:
        return [variable.get()]
    except LookupError:
        return []


def _is_only_written(value: object) -> bool:
    if value is sys.stdout or value is sys.stderr:
        return True
    return isinstance(value, io.IOBase) and (value.closed or not value.readable())
