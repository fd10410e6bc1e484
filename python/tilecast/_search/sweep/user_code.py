"""Tells the user's own code from installed libraries, and packs it for other processes."""

from __future__ import annotations

import dis
import importlib
import io
import marshal
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from tilecast import Tensor
from tilecast._base.user_files import is_user_file
from tilecast._values.tensor_copies import reduce_tensor


def is_user_module(module: ModuleType | None) -> bool:
    if module is None:  # code from exec(), or from a file that was loaded by its path
        return True
    file = getattr(module, "__file__", None)
    if module.__name__ == "__main__":
        return True
    return isinstance(file, str) and file.endswith(".py") and is_user_file(file)


def is_user_class(kind: type) -> bool:
    return is_user_module(sys.modules.get(kind.__module__))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from nested_code(each)


def imported_modules(
    codes: Iterable[CodeType], scope: dict[str, Any]
) -> dict[str, ModuleType | None]:
    """What the import statements in a function give. It runs them; None is for one that fails."""
    modules: dict[str, ModuleType | None] = {}
    for code in codes:
        if dis.opmap["IMPORT_NAME"] not in code.co_code[::2]:
            continue
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            try:
                module = __import__(step.argval, scope, None, members.argval, level.argval)
            except (Exception, SystemExit):
                modules[step.argval] = None
                continue
            parts = (module.__name__ if members.argval else step.argval).split(".")
            for end in range(len(parts)):  # the packages around it too
                name = ".".join(parts[: end + 1])
                modules[name] = sys.modules.get(name)
    return modules


@dataclass
class Reach:
    """What a worker needs beyond what a pickle finds."""

    modules: set[str] = field(default_factory=set)  # the user's, which are sent with their code
    imported: dict[str, ModuleType] = field(default_factory=dict)  # inside functions
    whole_scopes: list[tuple[FunctionType, dict[str, Any]]] = field(default_factory=list)
    is_portable: bool = True

    def __or__(self, other: Reach) -> Reach:
        return Reach(
            self.modules | other.modules,
            self.imported | other.imported,
            self.whole_scopes + other.whole_scopes,
            self.is_portable and other.is_portable,
        )


class NotPortableError(Exception):
    """A worker could give other rows than this process."""


_THIS_PROCESS = os.urandom(16)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file names, which messages give
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, Tensor):
            if type(value) is not Tensor and is_user_class(type(value)):
                raise NotPortableError(f"{type(value).__name__} is a subclass of Tensor")
            reduced = reduce_tensor(value, on_request=False)
            if (values := reduced[1][-1]) is not None and values.is_partly_written:
                raise NotPortableError("it uses a tensor that is only partly written")
            return reduced
        return super().reducer_override(value)


@dataclass
class _WithReach:
    value: object
    reach: Reach

    def __reduce__(self) -> tuple[Any, ...]:
        reach = self.reach
        return _unpack, (self.value, reach.imported, reach.whole_scopes, _sender())


def _sender() -> tuple[bytes, int]:
    return _THIS_PROCESS, os.getpid()


def _unpack(
    value: object,
    imported: dict[str, ModuleType],
    whole_scopes: list[tuple[FunctionType, dict[str, Any]]],
    sender: tuple[bytes, int],
) -> object:
    if sender != _sender():  # a thread has the modules themselves
        for name in sorted(imported.keys() - {"__main__"}):
            sys.modules[name] = imported[name]
            package, _, member = name.rpartition(".")
            if package and package not in imported:  # a folder without __init__.py
                setattr(importlib.import_module(package), member, imported[name])
    for function, scope in whole_scopes:
        function.__globals__.update(scope)
    return value


def pack(value: object, reach: Reach) -> bytes:
    """Pickles the user's modules themselves, so that a worker needs no copy of their files."""
    wanted = reach.modules - cloudpickle.list_registry_pickle_by_value() - {"__main__"}
    modules = [sys.modules[name] for name in wanted if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with io.BytesIO() as file:
            _Pickler(file).dump(_WithReach(value, reach))
            return file.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
