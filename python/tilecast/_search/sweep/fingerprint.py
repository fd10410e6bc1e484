"""A digest of everything that decides a candidate's result, equal from one run to the next.

Pickles will not do: they name an imported function without its code, and differ with the order
of sets. Line numbers and comments are left out, so that editing those keeps saved rows.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import hashlib
import os
import sys
import weakref
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from tilecast._base.user_files import PACKAGE_DIR, is_user_file
from tilecast._search.sweep.object_parts import object_parts
from tilecast._search.sweep.user_code import (
    Reach,
    imported_modules,
    is_user_module,
    nested_code,
)

_PLAIN = frozenset((type(None), bool, int, float, complex, str, type(Ellipsis), range))
_CLASS_BOOKKEEPING = {"__firstlineno__", "__slotnames__", "__doc__", "_abc_impl"}
_MODULE_BOOKKEEPING = {"__builtins__", "__cached__", "__doc__", "__file__", "__loader__"}
_MODULE_BOOKKEEPING |= {"__package__", "__path__", "__spec__", "__warningregistry__"}
_READ_ANY_GLOBAL = {"globals", "eval", "exec", "__globals__", "f_globals"}
_READ_ANY_MODULE = {"__import__", "import_module"}
_READ_ENVIRONMENT = {"environ", "environb", "getenv", "getenvb", "expandvars"}
_SHELL_BOOKKEEPING = {"_", "OLDPWD", "SHLVL"}


class Fingerprint:
    """Walks values, and the code, globals and closures of the user's functions among them."""

    def __init__(self, *values: object) -> None:
        self.reach = Reach()
        # Something that decides the result and cannot be digested. No saved row is safe then.
        self.doubt: str | None = None
        self._hash = hashlib.sha256()
        self._lines: set[str] = set()
        self._names: set[str] = set()  # that the user's code mentions
        self._libraries: dict[ModuleType, set[str]] = {builtins: set()}  # with the names done
        # Keeps each object alive, so that its id is not used again.
        self._seen: dict[int, tuple[int, object]] = {}
        pending = list(values)
        while pending or (pending := self._library_settings()):
            pending.extend(self._visit(pending.pop()))  # no recursion: data may be of any depth
        if self._names & _READ_ENVIRONMENT:
            self._add(sorted(e for e in os.environ.items() if e[0] not in _SHELL_BOOKKEEPING))
        self.digest = self._hash.hexdigest()[:32]

    @property
    def lines_digest(self) -> str:
        """Of where the user's code stands, which warnings and errors name."""
        return hashlib.sha256(ascii(sorted(self._lines)).encode()).hexdigest()[:32]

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
            items = sorted(((Fingerprint(e).digest, e) for e in value), key=lambda pair: pair[0])
            return [digest if is_plain(item) else item for digest, item in items]
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            counts = (value.co_argcount, value.co_kwonlyargcount, value.co_flags)
            handlers = getattr(value, "co_exceptiontable", None)
            return [value.co_code, value.co_consts, names, counts, handlers]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, ModuleType):
            if not is_user_module(value):
                self._libraries.setdefault(value, set())
                return _library_name(value.__name__, "")
            self._note_module(value.__name__)
            return _members(vars(value), _MODULE_BOOKKEEPING)
        if isinstance(value, type):
            if not self._note_module(value.__module__):
                return _library_name(value.__module__, value.__qualname__)
            members = _members(vars(value), _CLASS_BOOKKEEPING)
            return [value.__qualname__, type(value), value.__bases__, *members]
        parts = object_parts(value)
        if parts is None:
            self.doubt = f"it uses a {type(value).__name__} object, whose state cannot be read"
        return [type(value), *(parts or ())]

    def _note_module(self, name: str) -> bool:
        is_users = is_user_module(sys.modules.get(name))
        if is_users:
            self.reach.modules.add(name)
        return is_users

    def _function_parts(self, function: FunctionType) -> list[Any]:
        cells = []
        for cell in function.__closure__ or ():
            try:
                cells.append(cell.cell_contents)
            except ValueError:  # not assigned yet
                cells.append(None)
        if not is_user_file(function.__code__.co_filename):
            # A library's decorator may hold the user's functions and data, and a cache.
            held = [cell for cell in cells if not isinstance(cell, weakref.WeakKeyDictionary)]
            return [*_library_name(function.__module__, function.__qualname__), *held]
        self._note_module(function.__module__)
        codes = list(nested_code(function.__code__))
        self._lines.update(ascii((each.co_filename, list(each.co_lines()))) for each in codes)
        names = {name for each in codes for name in each.co_names}
        self._names |= names
        scope = function.__globals__
        used = [(name, scope[name]) for name in sorted(names) if name in scope]
        if names & _READ_ANY_GLOBAL:
            used = _members(scope, _MODULE_BOOKKEEPING)
            self.reach.whole_scopes.append((function, dict(used)))
        texts = {word for each in codes for word in each.co_consts if isinstance(word, str)}
        if "getattr" in names:
            self._names |= texts
        if names & _READ_ANY_MODULE or names >= {"sys", "modules"}:
            self.doubt = "it looks up modules by name"
            self.reach.is_portable = False
        imported = imported_modules(codes, scope)
        self.reach.imported.update(
            (name, each) for name, each in imported.items() if each and is_user_module(each)
        )
        defaults = (function.__defaults__, function.__kwdefaults__)
        own = (function.__name__, function.__code__, defaults, vars(function))
        return [*own, *cells, *used, *imported.items()]

    def _library_settings(self) -> list[Any]:
        """What the user's code names in libraries and a script may have set, such as sys.argv."""
        found: list[Any] = []
        known = len(self._libraries)
        for module, done in list(self._libraries.items()):
            for name in sorted((self._names - done) & vars(module).keys()):
                done.add(name)
                value = vars(module)[name]
                if isinstance(value, ModuleType) and not is_user_module(value):
                    self._libraries.setdefault(value, set())
                elif _may_be_set(module, name, value):
                    found.append((name, value))
        return found or (self._library_settings() if len(self._libraries) > known else [])


def _members(scope: Any, left_out: set[str]) -> list[tuple[str, Any]]:
    return [item for item in scope.items() if item[0] not in left_out]


def _may_be_set(module: ModuleType, name: str, value: object) -> bool:
    if module.__name__.partition(".")[0] == "tilecast" and callable(value):
        return isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename)
    if isinstance(value, BuiltinFunctionType):  # a method of a seeded generator has state
        return not isinstance(value.__self__, ModuleType | None)
    return name not in _READ_ENVIRONMENT | _MODULE_BOOKKEEPING and value is not sys.modules


def is_plain(value: Any) -> bool:
    """Its text says all about it."""
    return type(value) in _PLAIN or (type(value) is tuple and all(map(is_plain, value)))


def point_key(params: dict[str, Any]) -> str:
    """Skips the walk for plain values, since a sweep asks once for each candidate."""
    items = sorted(params.items())
    return ascii(items) if all(map(is_plain, params.values())) else Fingerprint(items).digest


def _library_name(module: str | None, name: str) -> list[Any]:
    return [module, name, _installed_version((module or "").partition(".")[0])]


@functools.cache
def _installed_version(package: str) -> str:
    """By its files, since one's own package is often installed again under the same number."""
    if package == "tilecast" or package in sys.stdlib_module_names:
        return sys.version
    scope = getattr(sys.modules.get(package), "__dict__", {})
    files = [scope.get("__file__") or ""]
    for top in scope.get("__path__") or ():
        for folder, _, names in os.walk(top) if scope.get("__file__") else ():
            files += (os.path.join(folder, name) for name in names if name.endswith(".py"))
    digest = hashlib.sha256(str(scope.get("__version__")).encode())
    for file in sorted(files):
        with contextlib.suppress(OSError):
            status = os.stat(file)
            digest.update(f"{status.st_size} {status.st_mtime_ns};".encode())
    return digest.hexdigest()


@functools.cache
def simulator_digest() -> str:
    """Changes when tilecast itself is rebuilt or upgraded."""
    digest = hashlib.sha256()
    for path in sorted(Path(PACKAGE_DIR).rglob("*")):
        if path.suffix in (".py", ".json", ".so", ".pyd"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
