"""Finds an operator's files in a checkout such as ops-nn: GROUP/OPERATOR/{op_kernel,op_host}.

CANN's build copies each op_kernel folder to OPERATOR, side by side, and the common headers to inc.
Kernels include each other by those paths, such as "../rms_norm/rms_norm_base.h".
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilecast.ascendc._cache import cached_headers
from tilecast.ascendc._includes import first_file, included

_DEPTH = 4  # the most "../" that a path may start with
_START = "/".join(["_"] * _DEPTH)
_PATH = re.compile(rf"((?:\.\./){{0,{_DEPTH}}})((?:\w[\w.-]*/)*\w[\w.-]*)")
_A2_FOLDERS = ("arch22", "arch32", "op_tiling", "op_tiling/arch22", ".")


class OperatorTree:
    def __init__(self, source: Path, include_dirs: Sequence[str]) -> None:
        self._include_dirs = [*map(Path, include_dirs)]
        owner = _operator_of(source)
        self._operator = owner or source.parent.parent
        self.name = self._operator.name
        self._moved: dict[str, Path] = {}  # by the text of the #include
        self.files = {source: None}  # in order; with all that it may include
        for text, found in included([source] if owner else [], self._include_dirs, self._origins):
            if file := found or first_file(self._origins(text)):
                self.files[file] = None
                self._moved.update({} if found else {text: file})

    def _origins(self, text: str) -> Iterator[Path]:
        if not (path := _PATH.fullmatch(text)):
            return
        name, _, rest = path[2].partition("/")
        group = self._operator.parent
        if path[1] and rest:
            yield group / name / "op_kernel" / rest
            if name == "inc":
                yield group.parent / "common" / "inc" / "op_kernel" / rest
            yield from sorted(group.parent.glob(f"*/{name}/op_kernel/{rest}"))
        else:
            yield self._operator / "op_kernel" / path[2]

    def options(self) -> list[str]:
        """For the compiler: a folder of headers that each include the real one."""
        headers = {
            os.path.normpath(f"{_START}/{text}"): f'#include "{origin}"\n'
            for text, origin in self._moved.items()
        }
        return [f"-I{cached_headers({**headers, f'{_START}/_': ''}) / _START}"] if headers else []

    def host_headers(self) -> list[Path]:
        """Those that may define its tilings. Its own come before those of operators it includes."""
        operators = dict.fromkeys([self._operator, *filter(None, map(_operator_of, self.files))])
        hosts = [each / "op_host" / inner for each in operators for inner in _A2_FOLDERS]
        headers = [h for each in (*self._include_dirs, *hosts) for h in sorted(each.glob("*.h"))]
        if (self._operator / "op_kernel").is_dir():
            headers += filter(
                self._registers, sorted(self._operator.parent.glob("*/op_host/*tiling*.h"))
            )
        more = (
            file
            for _, file in included(headers, [])
            if file and "op_host" in file.parts and "arch35" not in file.parts
        )
        return list(dict.fromkeys([*headers, *more]))

    def _registers(self, header: Path) -> bool:
        name = re.escape(self.name.replace("_", ""))
        pattern = rf"REGISTER_TILING_DATA_CLASS\s*\(\s*(?i:{name})\s*,"
        return header.is_file() and bool(re.search(pattern, header.read_text("utf-8", "replace")))


def _operator_of(file: Path) -> Path | None:
    return next((each.parent for each in file.parents if each.name == "op_kernel"), None)
