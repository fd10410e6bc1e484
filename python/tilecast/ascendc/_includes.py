"""Follows the #include lines of sources that cannot be preprocessed yet."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n\0]+)[">]')


def included(
    sources: Iterable[Path],
    folders: Sequence[Path],
    elsewhere: Callable[[str], Iterable[Path]] = lambda _: (),
) -> Iterator[tuple[str, Path | None]]:
    """The text of each #include, whatever #if says, and its file if it is beside or in `folders`.

    Files that are only `elsewhere` are followed too.
    """
    reached = list(sources)
    for file in reached:
        with suppress(OSError):  # the compiler will say so, if it needs this file
            for text in _INCLUDE.findall(file.read_text("utf-8", "replace")):
                found = first_file(each / text for each in (file.parent, *folders))
                yield text, found
                found = found or first_file(elsewhere(text))
                if found and found not in reached:
                    reached.append(found)


def first_file(paths: Iterable[Path]) -> Path | None:
    return next((Path(os.path.realpath(path)) for path in paths if os.path.isfile(path)), None)
