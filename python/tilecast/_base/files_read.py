"""Notes the files that a kernel reads, so that a saved row holds only while they stay the same."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from tilecast._base.user_files import is_user_file

Reads = dict[str, str]  # each file's digest, by its path

_MOST_HASHED_BYTES = 16 << 20  # a larger file goes by its size and time
_watch = threading.local()


def file_digest(path: str) -> str:
    try:
        status = os.stat(path)
        if not os.path.isfile(path):
            return "no plain file"
        if status.st_size > _MOST_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:32]
    except (OSError, ValueError):
        return "unreadable"


def noting_reads(digests: Reads) -> contextlib.AbstractContextManager[None]:
    """Adds each file's digest under its path as the kernel gave it, when it is first read."""
    _listen()
    return _noting(digests)


@contextlib.contextmanager
def _noting(digests: Reads | None) -> Iterator[None]:
    outer, _watch.digests = getattr(_watch, "digests", None), digests
    try:
        yield
    finally:
        _watch.digests = outer


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" and event != "sqlite3.connect":
        return
    digests = getattr(_watch, "digests", None)
    if digests is None or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        return
    path = os.fsdecode(arguments[0])
    if path.endswith(".pyc"):
        with contextlib.suppress(ValueError):
            path = importlib.util.source_from_cache(path)
    if path not in digests and is_user_file(path):
        digests[path] = ""  # since the digest opens it too
        digests[path] = file_digest(path)


def unnoticed() -> contextlib.AbstractContextManager[None]:
    """Keeps tilecast's own temporary files out of what a sweep takes for the kernel's inputs."""
    return _noting(None)
