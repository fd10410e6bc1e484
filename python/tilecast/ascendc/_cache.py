"""Keeps compiled images and generated sources, and drops those that were not used for longest."""

from __future__ import annotations

import atexit
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from tilecast._errors import OutputError

MOST_BYTES = 512 << 20


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """`make` writes the file or folder, and may put others beside it."""
    try:
        file = _folder() / name
        with suppress(FileNotFoundError):
            os.utime(file)
            return file
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            make(Path(folder, name))
            _make_room(file.parent)
            try:
                os.replace(Path(folder, name), file)
            except OSError:
                if not file.is_dir():  # else another process has made the same folder
                    raise
    except OSError as error:
        raise OutputError(
            f"the compiled kernel cannot be stored: {error}; set XDG_CACHE_HOME to another folder"
        ) from None
    return file


def cached_headers(texts: Mapping[str, str]) -> Path:
    """A folder of generated headers. `texts` has them by their paths in it."""

    def make(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(text))

    return cached(hashlib.sha256(ascii(texts).encode()).hexdigest()[:32], make)


def _folder() -> Path:
    with suppress(OSError, RuntimeError):
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home, "tilecast", "ascendc").absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK | os.X_OK):
            return folder
    # Images are run, so nobody else may be able to put one here.
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"tilecast-cache-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and status.st_mode & 0o170777 == stat.S_IFDIR | 0o700:
            return folder
    return _folder_of_this_process()


@cache
def _folder_of_this_process() -> Path:
    folder = tempfile.mkdtemp(prefix="tilecast-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _make_room(folder: Path) -> None:
    files = []
    for path in folder.glob("*.*"):
        with suppress(OSError):  # another process may drop it first
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    kept_bytes = 0
    for _, size_bytes, path in sorted(files, reverse=True):
        kept_bytes += size_bytes
        if kept_bytes > MOST_BYTES:
            with suppress(OSError):
                path.unlink()
