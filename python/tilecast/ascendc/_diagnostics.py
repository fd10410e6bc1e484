"""Turns what GCC or Clang prints into one short error."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilecast._errors import Located, UsageError
from tilecast.ascendc._text import is_ours

_MOST_ERRORS = 5
_MOST_NAMES = 8
_MOST_LETTERS = 400
_NAMES_PAGE = "docs/ascend-c-names.md lists the names that it has"

_PLACED = re.compile(r"(.+?):(\d+):(?:\d+:)? +(?:(?:fatal )?(error|note): )?(.*)")
_HEADER = re.compile(r"(?P<a>\S+): No such file or directory|'(?P<b>.+)' file not found")
_SCOPE = (
    r"(?:const )?(?:class |struct |namespace )?'?(?:const )?(?:class |struct )?(?P<scope>[\w:]+)"
)
_MISSING = [
    re.compile(pattern)
    for pattern in (
        rf"'(?P<name>\w+)' (?:is not a member of|in) {_SCOPE}",
        rf"'(?:using \w+ = )?{_SCOPE}.* has no (?:non-static data )?member named '(?P<name>\w+)'",
        rf"no (?:member|type|template|class template) named '(?P<name>\w+)' in {_SCOPE}",
        r"'(?P<scope>[\w:]+)::(?P<name>\w+)' has not been declared",
        rf"'(?P<name>\w+)' has not been declared in {_SCOPE}",
        r"'(?P<name>\w+)' (?:was not declared|has not been declared|does not name a)(?P<scope>)",
        r"(?:use of undeclared identifier|unknown type name|no template named) "
        r"'(?P<name>\w+)'(?P<scope>)",
    )
]
_NO_FORM = re.compile(r"no matching (?:member )?function for call to '(.*)'")
_OUR_SCOPES = re.compile(r"(?:AscendC|matmul|matmul_tiling|platform_ascendc|tilecast)\b")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([^'\n]+)")


@dataclass
class _Error:
    file: str  # the user's, where the compiler names one
    line: int
    text: str
    noted_files: list[str] = field(default_factory=list)


def _errors(output: str) -> Iterator[_Error]:
    """An error in a template of ours, or of the system's, gets the line that called for it."""
    latest: _Error | None = None
    caller: tuple[str, int] | None = None
    for found in filter(None, map(_PLACED.fullmatch, output.splitlines())):
        file, line, kind, text = os.path.normpath(found[1]), int(found[2]), found[3], found[4]
        is_own = not is_ours(file) and "/include/c++/" not in file
        if kind == "error":
            place = caller if caller and not is_own else (file, line)
            yield (latest := _Error(*place, text))
            caller = None if is_own else caller
        elif kind == "note" and latest:
            latest.noted_files.append(file)
            if is_own and is_ours(latest.file) and text.startswith("in instantiation"):  # Clang
                latest.file, latest.line = file, line
        elif is_own and "required from" in text and (not caller or is_ours(caller[0])):
            caller = file, line


def _missing_name(error: _Error) -> tuple[str, bool] | None:
    """The name, and whether it is surely one of Ascend C."""
    for found in filter(None, (pattern.match(error.text) for pattern in _MISSING)):
        scope, name = found["scope"], found["name"]
        if _OUR_SCOPES.match(scope):
            return f"{scope}::{name}", True
        if not scope and re.match(r"acl|ACL_|mstx|asc_|rt[A-Z]|__simt_|__simd_", name):
            return name, True
        if not scope:
            return name, False
    return None


def _short(text: str) -> str:
    return text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}..."


def _reason(errors: list[_Error]) -> str:
    first = errors[0]
    if found := _HEADER.fullmatch(first.text):
        return (
            f"the header {found['a'] or found['b']} was not found. If it is yours, give its folder "
            "with -I; if it is CANN's, tilecast lacks it"
        )
    if missing := _missing_name(first):
        name, is_sure = missing
        hint = re.search(r"; (did you mean '[^']+'\?)", first.text)
        reason = (
            f"tilecast lacks {name}"
            if is_sure
            else f"{name} is not declared. If it is a name of Ascend C, tilecast lacks it"
        )
        # An unknown type leaves its variables undeclared too, so only sure names follow.
        others = dict.fromkeys(each[0] for each in map(_missing_name, errors) if each and each[1])
        others.pop(name, None)
        also = f", and also {', '.join(list(others)[:_MOST_NAMES])}" if others else ""
        return f"{reason}{also}{f' ({hint[1]})' if hint else ''}; {_NAMES_PAGE}"
    if (found := _NO_FORM.fullmatch(first.text)) and any(map(is_ours, first.noted_files)):
        return f"tilecast has no form of this call: {_short(found[1].replace('AscendC::', ''))}"
    further = dict.fromkeys(f"{each.file}:{each.line}: {_short(each.text)}" for each in errors)
    return "\n".join([_short(first.text), *list(further)[1:_MOST_ERRORS]])


def compile_error(output: str, source: str) -> UsageError:
    if errors := list(_errors(output)):
        return UsageError(Located(errors[0].file, errors[0].line, _reason(errors)))
    if names := dict.fromkeys(_UNDEFINED.findall(output)):
        listed = ", ".join(map(_short, list(names)[:_MOST_ERRORS]))
        return UsageError(
            f"{source}: declared but not defined: {listed}. If another source file defines this, "
            "name that file too"
        )
    lines = [_short(line) for line in output.splitlines() if line.strip()]
    return UsageError("\n".join([f"{source}: the compiler failed", *lines[:_MOST_ERRORS]]))
