"""Finds the names of kernels, structs and fields in a preprocessed source.

Names are all that is read here. The compiler tells the types and the layouts.
"""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tilecast.ascendc._kinds import find_kernels
from tilecast.ascendc._text import Unit, is_ours, masked, partner

_LINE_MARKER = re.compile(r'^# \d+ "(.*)".*$', re.MULTILINE)
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_SCOPE = re.compile(r"\bnamespace\s*([\w:\s]*)\{|\bextern\s+\{|[{}]")
_STRUCT = re.compile(r"\b(?:struct|class|union)\s+(\w+)\s*(<[^;{]*>)?\s*(?:final\s*)?(:[^;{]*)?\{")
_UNNAMED_STRUCT = re.compile(r"\btypedef\s+(?:struct|union)\s*\w*\s*\{")
_ALIAS = re.compile(r"\busing\s+(\w+)\s*=([^;]*);|\btypedef\b([^;{]*?)\b(\w+)\s*(?:\[[^;]*)?;")
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|alignas)\s*(?=\()")
_FUNCTION_BODY = re.compile(r"\)\s*(?:(?:const|noexcept|override|final)\s*)*(?=\{)")
_DECLARED = re.compile(r"\b([A-Za-z_]\w*)\s*(?=[;,=\[{]|:(?!:))")
_KEYWORD = re.compile(
    "auto|bool|break|char(16_t|32_t)?|class|const|continue|default|delete|do|double|else|enum"
    "|false|float|int|long|mutable|new|noexcept|nullptr|operator|private|protected|public|return"
    "|short|signed|struct|this|throw|true|try|typename|union|unsigned|void|volatile|wchar_t"
    r"|_Float\d+|__\w+"
)
_STD_ARRAY_FIELDS = ("_M_elems", "__elems_")


@dataclass(frozen=True)
class KernelName:
    qualified: str
    parameters: tuple[str, ...]  # empty texts where they have no names
    head: str  # the text before its body
    is_template: bool
    is_overloaded: bool

    @property
    def name(self) -> str:
        return self.qualified.rpartition("::")[2]


class Outline:
    def __init__(self, preprocessed: str) -> None:
        self.unit = Unit(preprocessed)
        self.files = self.unit.files
        self.code = " ".join(self.unit.own.split())  # the user's
        self._scope_starts, self._scopes = _scopes(self.code)
        self.kernels = self._find_kernels()
        self.tiling_structs: list[str] = []  # qualified; by their names alone
        self._definitions: dict[str, list[str]] = defaultdict(list)
        self._index(_without(self.code, _ATTRIBUTE), is_users=True)
        self.own_types = set(self._definitions)
        pieces = _LINE_MARKER.split(preprocessed)
        ours = (
            text for file, text in zip(pieces[1::2], pieces[2::2], strict=True) if is_ours(file)
        )
        self._index(_without(masked("".join(ours)), _ATTRIBUTE), is_users=False)
        self.all_types = set(self._definitions)

    def field_names(self, texts: Iterable[str]) -> list[str]:
        """Every name that may be a field's, in the structs that these texts lead to."""
        pending = list(texts)
        seen: set[str] = set()
        names: set[str] = set()
        while pending:
            text = pending.pop()
            names.update(_DECLARED.findall(text))
            for name in set(_NAME.findall(text)) - seen:
                seen.add(name)
                meanings = self._definitions.get(name, ())
                pending += (_without(each, _FUNCTION_BODY) for each in meanings)
        return sorted({*(n for n in names if not _KEYWORD.fullmatch(n)), *_STD_ARRAY_FIELDS})

    def _find_kernels(self) -> list[KernelName]:
        found: dict[str, KernelName] = {}
        for kernel in find_kernels(self.code):
            head = self.code[self.code.rfind("__global__", 0, kernel.body) : kernel.body]
            qualified = f"{self._scope_at(kernel.body - 1) or ''}{kernel.name}"
            is_overloaded = qualified in found and not kernel.is_template
            names = _parameter_names(head[head.index("(", head.index(kernel.name)) :])
            found[qualified] = KernelName(qualified, names, head, kernel.is_template, is_overloaded)
        return list(found.values())

    def _scope_at(self, place: int) -> str | None:
        return self._scopes[bisect.bisect_right(self._scope_starts, place) - 1]

    def _index(self, code: str, *, is_users: bool) -> None:
        for found in _STRUCT.finditer(code):
            name, arguments, bases = found.groups()
            body = code[found.end() - 1 : partner(code, found.end() - 1) + 1]
            self._definitions[name].append(f"{bases or ''} () ; {body}")
            if not is_users or arguments or not re.search("(?i)tiling", name):
                continue
            scope = self._scope_at(found.start())
            before = code[max(found.start() - 200, 0) : found.start()].rstrip()
            if scope is not None and not before.endswith((">", "enum")):
                self.tiling_structs.append(scope + name)
        for found in _UNNAMED_STRUCT.finditer(code):
            end = partner(code, found.end() - 1) + 1
            if name := _NAME.search(code, end):
                self._definitions[name[0]].append(code[found.end() - 1 : end])
        for alias, meaning, old_meaning, old_alias in _ALIAS.findall(code):
            self._definitions[alias or old_alias].append(meaning or old_meaning)


def _scopes(code: str) -> tuple[list[int], list[str | None]]:
    """From each place on: the namespace, as a prefix; or None in a function or a class."""
    stack: list[str | None] = ["::"]
    starts, scopes = [0], stack.copy()
    for found in _SCOPE.finditer(code):
        if found[0] != "}":
            name, outer = re.sub(r"\s", "", found[1] or ""), stack[-1]
            is_inner = found[0] == "{" or outer is None
            stack.append(None if is_inner else f"{outer}{name}::" if name else outer)
        elif len(stack) > 1:
            stack.pop()
        starts.append(found.end())
        scopes.append(stack[-1])
    return starts, scopes


def _without(code: str, opening: re.Pattern[str]) -> str:
    """With blanks for each match and the brackets that follow it."""
    parts, done = [], 0
    while found := opening.search(code, done):
        end = partner(code, found.end()) + 1
        parts += [code[done : found.start()], " " * (end - found.start())]
        done = end
    return "".join([*parts, code[done:]])


def _parameter_names(text: str) -> tuple[str, ...]:
    inside, count = text[1 : partner(text, 0)], 1
    while count:
        inside, count = re.subn(r"\([^()]*\)|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}", " ", inside)
    names = (re.search(r"[\w*&]\s*\b(\w+)\s*$", each.split("=")[0]) for each in inside.split(","))
    return tuple(name[1] if name else "" for name in names)
