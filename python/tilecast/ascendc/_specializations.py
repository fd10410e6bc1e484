"""Rewrites `template <>` inside a class, which Huawei's compiler takes and GCC does not.

A member function's specializations become overloads that exclude one another. A member class's
become partial ones, by one more parameter.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

_TOKENS = re.compile(r"[{}]|template\s*<\s*>")
_CLASS = re.compile(r"\s*(?:struct|class|union)\s+(\w+)\s*(<[^;{}]*?>)\s*(?:[{;]|:(?!:))")
_FUNCTION = re.compile(r"[^;{}(]*?\b(operator\s*\(\s*\)|\w+)\s*(<[^;{}]*?>)\s*\(")


def _in_classes(code: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Each `template <>` in a class, with the place of the class's opening brace."""
    braces: list[int] = []
    for found in _TOKENS.finditer(code):
        if found[0] == "{":
            braces.append(found.start())
        elif found[0] == "}":
            del braces[-1:]
        elif braces:
            head = code[max(code.rfind(mark, 0, braces[-1]) for mark in ";{}") + 1 : braces[-1]]
            if not re.search(r"\b(?:namespace|extern)\b", head):
                yield braces[-1], found


def _primary(code: str, name: str, start: int, end: int) -> re.Match[str] | None:
    """Group 1 is the list of its parameters."""
    spelled = r"operator\s*\(\s*\)" if name.endswith(")") else name
    pattern = rf"template\s*<([^;{{}}<>]+)>[^;{{}}(]*?\b{spelled}\s*[({{;:]"
    found = list(re.compile(pattern).finditer(code, start, end))
    return found[-1] if found else None


def _over(code: str, span: tuple[int, int], text: str) -> tuple[int, int, str]:
    return (*span, text + "\n" * code.count("\n", *span))


def specialization_edits(code: str) -> Iterator[tuple[int, int, str]]:
    """Of functions, only templates with one parameter. The compiler names any that remain."""
    conditions: dict[int, list[str]] = defaultdict(list)  # by the end of the primary's parameters
    classes = set()
    for brace, head in _in_classes(code):
        named = _CLASS.match(code, head.end()) or _FUNCTION.match(code, head.end())
        primary = named and _primary(code, named[1], brace, head.start())
        if not named or not primary:
            continue
        if named.re is _CLASS:
            classes.add(primary.end(1))
            yield _over(code, head.span(), "template <class tilecast_any>")
            yield named.end(2) - 1, named.end(2) - 1, ", tilecast_any"
            continue
        parameter = " ".join(primary[1].split())
        words = re.findall(r"\w+", parameter.partition("=")[0])
        if "," in parameter or len(words) < 2:
            continue
        given = " ".join(named[2][1:-1].split())
        is_type = words[0] in ("class", "typename")
        name = words[-1]
        same = f"::std::is_same_v<{name}, {given}>" if is_type else f"({name} == ({given}))"
        conditions[primary.end(1)].append(same)
        yield _over(code, head.span(), f"template <{parameter}{_only_if(same)}>")
        yield _over(code, named.span(2), "")
    for place in classes:
        yield place, place, ", class = void"
    for place, taken in conditions.items():
        yield place, place, _only_if(f"!({' || '.join(taken)})")


def _only_if(condition: str) -> str:
    return f", ::std::enable_if_t<{condition}, int> = 0"
