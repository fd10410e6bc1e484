"""The kernel's side of the tiling structs that an operator defines for its host.

CANN's build generates these from BEGIN_TILING_DATA_DEF in op_host, and so does this.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tilecast._errors import UsageError
from tilecast.ascendc._outline import Outline

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRUCT = re.compile(
    r"(?<!define )\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)\bEND_TILING_DATA_DEF", re.DOTALL
)
_FIELD = re.compile(r"\bTILING_DATA_FIELD_DEF(?:_STRUCT|_ARR)?\s*\(((?:[^()]|\([^()]*\))*)\)")
_REGISTERED = re.compile(r"\bREGISTER_TILING_DATA_CLASS\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
_CONSTANT = re.compile(r"\bconst(?:expr)?\b[\w\s:]*?\b(\w+)\s*=([^;{}]*);|#define +(\w+) +([^\n]+)")
_NAME = re.compile(r"\b[A-Za-z_]\w*")


class HostTilings:
    def __init__(self, headers: Iterable[Path], operator: str) -> None:
        self._operator = operator.replace("_", "").lower()
        self.files: set[str] = set()
        self._fields: dict[str, list[list[str]]] = {}  # by struct: type, perhaps count, and name
        self._constants: dict[str, str] = {}
        self._registered: dict[str, str] = {}  # structs, by operator or by OPERATOR_KEY
        for path in headers:
            text = path.read_text("utf-8", "replace") if path.is_file() else ""
            if "BEGIN_TILING_DATA_DEF" in text or "tiling" in path.name:
                self.files.add(str(path))
                self._read(_COMMENT.sub(" ", text))

    def _read(self, text: str) -> None:
        for name, body in _STRUCT.findall(text):
            fields = [[part.strip() for part in each.split(",")] for each in _FIELD.findall(body)]
            self._fields.setdefault(name, fields)
        for name, value, macro, macro_value in _CONSTANT.findall(text):
            self._constants.setdefault(name or macro, value or macro_value)
        for operator, struct in _REGISTERED.findall(text):
            self._registered.setdefault(operator, struct)

    def code(self, outline: Outline, tiling_key: str) -> str:
        """Defines those that the source uses and does not define."""
        used = set(_NAME.findall(outline.code))
        wanted = [name for name in self._fields if name in used]
        last = []
        if "tilecast_default_tiling" in used - outline.own_types:
            default = self._default(tiling_key)
            wanted.append(default)
            last = [f"using tilecast_default_tiling = {default};"]
        done: set[str] = set()
        structs = [each for name in wanted for each in self._definitions(name, outline, done)]
        return "\n".join([*structs, *last])

    def _default(self, tiling_key: str) -> str:
        # One header may serve many operators.
        registered = {
            name: struct
            for name, struct in self._registered.items()
            if name.split("_")[0].lower() == self._operator
        } or self._registered
        by_key = [s for name, s in registered.items() if name.endswith(f"_{tiling_key}")]
        # A struct that is part of another is registered under its own name and "Op".
        plain = [
            struct
            for name, struct in registered.items()
            if name != f"{struct}Op" and not re.search(r"_\d+$", name)
        ]
        if found := [struct for struct in (*by_key, *plain) if struct in self._fields]:
            return found[0]
        raise UsageError(
            "GET_TILING_DATA needs to know its struct. Put REGISTER_TILING_DEFAULT(Struct) in the "
            "kernel, or give include_dirs the folder of the header with BEGIN_TILING_DATA_DEF and "
            "REGISTER_TILING_DATA_CLASS"
        )

    def _definitions(self, name: str, outline: Outline, done: set[str]) -> Iterator[str]:
        if name in done or name not in self._fields or name in outline.own_types:
            return
        done.add(name)
        lines = []
        for kind, *count, field in self._fields[name]:
            yield from self._definitions(kind, outline, done)
            lines.append(f"  {kind} {field}{''.join(f'[{self._spelt(n)}]' for n in count)};\n")
        yield f"struct {name} {{\n{''.join(lines)}}};"

    def _spelt(self, text: str, depth: int = 8) -> str:
        """With the host's constants replaced by their values."""

        def value_of(found: re.Match[str]) -> str:
            value = self._constants.get(found[0]) if depth else None
            return found[0] if value is None else f"({self._spelt(value, depth - 1)})"

        return _NAME.sub(value_of, text)
