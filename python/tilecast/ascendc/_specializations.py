"""Rewrites `template <>` inside a class, which Huawei's compiler takes and GCC refuses.

A function becomes an overload that is enabled for just those arguments, and a class becomes a
partial specialization. Their template gets one more parameter, with a default.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tilecast.ascendc._text import Edit, partner, split_list

_FULL = re.compile(r"template\s*<\s*>")
_TOKEN = re.compile(r"[;{}]|\btemplate\s*<")
_CLASS = re.compile(r"\s*(?:struct|class)\s+(\w+)\s*(<)?")
_FUNCTION = re.compile(r"\b(?!__\w+__\s*\()(operator\s*(?:\(\s*\)|\[\s*\])|\w+)\s*([<(])")
_PARAMETER = re.compile(r"(.*?)\b(\w+)\s*(?:=(.*))?")


@dataclass(frozen=True)
class _Member:
    """A template that is declared in a class."""

    name: str
    is_class: bool
    parameters: tuple[int, int]  # the places of its angle brackets
    arguments: tuple[int, int] | None


def specialization_edits(code: str) -> Iterator[Edit]:
    if not _FULL.search(code):
        return
    latest: dict[tuple[int, str], _Member] = {}
    families = defaultdict(list)
    for scope, member in _members(code):
        start, end = member.parameters
        if code[start + 1 : end].strip():
            if not member.arguments:
                latest[scope, member.name] = member
            elif member.is_class and (scope, member.name) in latest:
                families[latest[scope, member.name]].append(member)
        elif not member.arguments:  # they are deduced, so a plain overload does the same
            yield code.rindex("template", 0, start), end + 1, ""
        elif (scope, member.name) in latest:
            families[latest[scope, member.name]].append(member)
    for primary, members in families.items():
        yield from (_class_edits if primary.is_class else _function_edits)(code, primary, members)


def _members(code: str) -> Iterator[tuple[int, _Member]]:
    scopes: list[int | None] = []  # a class's opening brace; None for other braces
    start = 0
    for token in _TOKEN.finditer(code):
        if token[0] == "{":
            head = code[start : token.start()].rstrip()
            is_namespace = re.search(r"\b(?:namespace\b[\w:\s]*|extern)$", head[-200:])
            scopes.append(None if is_namespace else token.start())
        elif token[0] == "}":
            del scopes[-1:]
        elif token[0] != ";":
            member = scopes and scopes[-1] is not None and _member_at(code, token.end() - 1)
            if member:
                yield scopes[-1] or 0, member
            continue
        start = token.end()


def _member_at(code: str, bracket: int) -> _Member | None:
    parameters = bracket, partner(code, bracket)
    place = parameters[1] + 1
    if found := _CLASS.match(code, place):
        arguments = (found.start(2), partner(code, found.start(2))) if found[2] else None
        return _Member(found[1], True, parameters, arguments)
    while (found := _FUNCTION.search(code, place)) and not re.search(
        "[;{]", code[place : found.start()]
    ):
        name = "".join(found[1].split())
        if found[2] == "(":
            return _Member(name, False, parameters, None)
        place = partner(code, found.start(2)) + 1
        if re.compile(r"\s*\(").match(code, place):  # else it was the type of the result
            return _Member(name, False, parameters, (found.start(2), place - 1))
    return None


def _class_edits(code: str, primary: _Member, members: list[_Member]) -> Iterator[Edit]:
    if all(code[start + 1 : end].strip() for start, end in (each.parameters for each in members)):
        return
    yield primary.parameters[1], primary.parameters[1], ", typename = void"
    for member in members:
        assert member.arguments is not None
        start, end = member.parameters
        yield end, end, f"{', ' if code[start + 1 : end].strip() else ''}typename TilecastAny"
        yield member.arguments[1], member.arguments[1], ", TilecastAny"


def _function_edits(code: str, primary: _Member, members: list[_Member]) -> Iterator[Edit]:
    start, end = primary.parameters
    listed = " ".join(code[start + 1 : end].split())
    parameters = [found for each in split_list(listed) if (found := _PARAMETER.fullmatch(each))]
    if not all(found[1].strip() for found in parameters) or "..." in listed:
        return  # the compiler's own message is the best that we have
    names = "|".join(found[2] for found in parameters)

    def renamed(text: str) -> str:
        """The specialization's body may use these names for something else."""
        return re.sub(rf"(?<!::)\b(?:{names})\b", r"tilecast_\g<0>", text)

    conditions = []
    for member in members:
        assert member.arguments is not None
        given = split_list(code[member.arguments[0] + 1 : member.arguments[1]])
        tests = [
            f"::std::is_same_v<{found[2]}, {value}>"
            if found[1].strip() in ("typename", "class")
            else f"({found[2]} == ({value}))"
            for index, found in enumerate(parameters)
            if (value := given[index] if index < len(given) else found[3])
        ]
        conditions.append(" && ".join(tests))
        enabled = renamed(f"{listed}, ::std::enable_if_t<({conditions[-1]}), int> = 0")
        yield member.parameters[1], member.parameters[1], enabled
        yield member.arguments[0], member.arguments[1] + 1, ""
    yield end, end, f", ::std::enable_if_t<!({' || '.join(conditions)}), int> = 0"
