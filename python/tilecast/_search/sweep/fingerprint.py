"""A digest of everything that decides a candidate's result, equal from one run to the next.

Pickles will not do: they name an imported function without its code, and differ with the order
of sets. Line numbers and comments are left out, so that editing those keeps saved rows.
"""

from __future__ import annotations

import copyreg
import functools
import hashlib
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tilecast._search.sweep.user_code import PACKAGE_DIR, is_user_file, is_user_module

_PLAIN = (type(None), bool, int, float, complex, str, type(Ellipsis), range)
_CLASS_BOOKKEEPING = {"__firstlineno__", "__slotnames__", "__doc__", "_abc_impl"}


class Fingerprint:
    """Walks values, and the code, globals and closures of the user's functions among them."""

    def __init__(self, *values: object) -> None:
        self.user_modules: set[str] = set()
        self._hash = hashlib.sha256()
        # Keeps each object alive, so that its id is not used again.
        self._seen: dict[int, tuple[int, object]] = {}
        pending = list(values)
        while pending:  # no recursion: a closure may hold data of any depth
            pending.extend(self._visit(pending.pop()))
        self.digest = self._hash.hexdigest()[:32]

    def _add(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _visit(self, value: Any) -> list[Any]:
        """Digests the value itself and returns its parts."""
        kind = type(value)
        if kind in _PLAIN:
            self._add(value)
            return []
        if kind in (bytes, bytearray):
            self._add(kind.__name__, len(value))
            self._hash.update(value)
            return []
        if kind is not tuple:
            if id(value) in self._seen:
                self._add("again", self._seen[id(value)][0])
                return []
            self._seen[id(value)] = (len(self._seen), value)
        parts = self._parts_of(value)
        self._add(kind.__name__, len(parts))
        return parts

    def _parts_of(self, value: Any) -> list[Any]:
        if type(value) in (tuple, list):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(Fingerprint(item).digest for item in value)
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return [value.co_code, value.co_consts, names, value.co_argcount]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, ModuleType):
            if not self._note_module(value.__name__):
                return _library_name(value.__name__, "")
            return [item for item in vars(value).items() if not item[0].startswith("__")]
        if isinstance(value, type):
            if not self._note_module(value.__module__):
                return _library_name(value.__module__, value.__qualname__)
            members = [item for item in vars(value).items() if item[0] not in _CLASS_BOOKKEEPING]
            return [value.__qualname__, value.__bases__, *members]
        return _object_parts(value)

    def _note_module(self, name: str) -> bool:
        is_users = is_user_module(sys.modules.get(name))
        if is_users:
            self.user_modules.add(name)
        return is_users

    def _function_parts(self, function: FunctionType) -> list[Any]:
        cells = []
        for cell in function.__closure__ or ():
            try:
                cells.append(cell.cell_contents)
            except ValueError:  # not assigned yet
                cells.append(None)
        if not is_user_file(function.__code__.co_filename):
            # A library's decorator may hold the user's function.
            wrapped = [cell for cell in cells if callable(cell)]
            return [*_library_name(function.__module__, function.__qualname__), *wrapped]
        self._note_module(function.__module__)
        names = sorted(_names_in(function.__code__))
        scope = function.__globals__
        used = [(name, scope[name]) for name in names if name in scope]
        # An import inside the function binds no global.
        imported = [
            sys.modules[name]
            for name in names
            if name not in scope and name in sys.modules and is_user_module(sys.modules[name])
        ]
        defaults = (function.__defaults__, function.__kwdefaults__)
        return [function.__code__, defaults, vars(function), *cells, *used, *imported]


def point_key(params: dict[str, Any]) -> str:
    """Skips the walk for plain values, since a sweep asks once for each candidate."""
    items = sorted(params.items())
    if all(type(value) in _PLAIN for value in params.values()):
        return ascii(items)
    return Fingerprint(items).digest


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _library_name(module: str | None, name: str) -> list[Any]:
    package = sys.modules.get((module or "").partition(".")[0])
    return [module, name, str(getattr(package, "__dict__", {}).get("__version__"))]


def _object_parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, functools.cached_property):
        return [value.func]
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock, a file or the like: its type is all that there is to go by
        return [type(value)]
    if isinstance(reduced, str):  # pickled by name, as a cached function is
        return [reduced, getattr(value, "__wrapped__", None)]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


@functools.cache
def simulator_digest() -> str:
    """Changes when tilecast itself is rebuilt or upgraded."""
    digest = hashlib.sha256()
    for path in sorted(Path(PACKAGE_DIR).rglob("*")):
        if path.suffix in (".py", ".json", ".so", ".pyd"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
