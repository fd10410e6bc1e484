"""Tells the user's own code from installed libraries, and packs it for other processes."""

from __future__ import annotations

import functools
import io
import marshal
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from tilecast import _errors

PACKAGE_DIR = os.path.dirname(os.path.realpath(_errors.__file__))


@functools.cache
def _library_dirs() -> tuple[str, ...]:
    dirs = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    dirs += [*site.getsitepackages(), site.getusersitepackages(), PACKAGE_DIR]
    return tuple(os.path.join(os.path.realpath(each), "") for each in dirs)


@functools.cache
def is_user_file(path: str) -> bool:
    return not path.startswith("<frozen") and not os.path.realpath(path).startswith(_library_dirs())


def is_user_module(module: ModuleType | None) -> bool:
    if module is None:  # code from exec(), or from a file that was loaded by its path
        return True
    file = getattr(module, "__file__", None)
    if module.__name__ == "__main__":
        return True
    return isinstance(file, str) and file.endswith(".py") and is_user_file(file)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names that cloudpickle drops from code, since messages name script lines."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pack(value: object, module_names: Iterable[str]) -> bytes:
    """Pickles the named modules' code itself, so that a worker needs no copy of their files."""
    wanted = set(module_names) - cloudpickle.list_registry_pickle_by_value() - {"__main__"}
    modules = [sys.modules[name] for name in wanted if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with io.BytesIO() as file:
            _Pickler(file).dump(value)
            return file.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
