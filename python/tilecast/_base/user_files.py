"""Tells the user's own files from those of installed libraries."""

from __future__ import annotations

import functools
import os
import site
import sysconfig

PACKAGE_DIR = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


@functools.cache
def _library_dirs() -> tuple[str, ...]:
    dirs = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    dirs += [*site.getsitepackages(), site.getusersitepackages(), PACKAGE_DIR]
    return tuple(os.path.join(os.path.realpath(each), "") for each in dirs)


@functools.cache
def is_user_file(path: str) -> bool:
    return not path.startswith("<frozen") and not os.path.realpath(path).startswith(_library_dirs())
