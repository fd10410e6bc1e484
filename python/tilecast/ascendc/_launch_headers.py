"""The header aclrtlaunch_NAME.h, which CANN's build generates for ACLRT_LAUNCH_KERNEL."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from tilecast.ascendc._cache import cached_headers
from tilecast.ascendc._includes import included
from tilecast.ascendc._kinds import find_kernels
from tilecast.ascendc._text import Edit, Unit

_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h", re.ASCII)
_TEXT = '#pragma once\n#include "tilecast/launch_by_name.h"\nTILECAST_LAUNCHER({name})\n'
_DECLARED = re.compile(r"\btilecast_launcher_of_(\w+)")


def launch_header_options(sources: Iterable[Path], options: Sequence[str]) -> list[str]:
    """For the compiler: a folder of those that the sources include and do not have."""
    folders = [Path(word[2:]) for word in options if word.startswith("-I")]
    headers = {
        text: _TEXT.format(name=named[1])
        for text, found in included(sources, folders)
        if not found and (named := _HEADER.fullmatch(text))
    }
    return [f"-I{cached_headers(headers)}"] if headers else []


def launched_by_name(units: Iterable[Unit]) -> set[str]:
    return {
        name
        for unit in units
        if "tilecast_launcher_of_" in unit.own
        for name in _DECLARED.findall(unit.own)
    }


def launcher_edits(code: str, names: Container[str]) -> Iterator[Edit]:
    """Defines each launcher behind its kernel, where the parameters' types are known."""
    for kernel in find_kernels(code):
        if kernel.name in names and not kernel.is_template:
            launcher = (
                f' extern "C" void tilecast_launcher_of_{kernel.name}('
                "const ::tilecast::LaunchByName& tilecast_call) "
                f"{{ tilecast_call.run<{kernel.name}>({kernel.name}); }}"
            )
            yield kernel.end + 1, kernel.end + 1, launcher
