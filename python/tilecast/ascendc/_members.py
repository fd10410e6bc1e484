"""Huawei's compiler lets a constexpr constructor fill members in its body. GCC's C++17 does not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tilecast.ascendc._text import Edit, partner

_CONSTRUCTOR = re.compile(r"constexpr\s+(?:explicit\s+)?(\w+)\s*\([^{};]*?\)\s*\{\s*[^\s}]")
_LABELS = re.compile(r"\b(?:public|protected|private)\s*:")
_BARE_MEMBER = re.compile(
    r"\s*(?!\s|(?:static|using|typedef|friend|template|struct|class|union|enum)\b)"
    r"[\w:<>,\s*]*[\w>*][\s*]+\w+\s*(?:\[[^\]]*\]\s*)*"
)
_STATEMENT_END = re.compile(r"[;{}]")


def _bare_member_ends(code: str, body: int) -> Iterator[int]:
    start = body + 1
    while (end := _STATEMENT_END.search(code, start)) and end[0] != "}":
        if end[0] == ";" and _BARE_MEMBER.fullmatch(_LABELS.sub("", code[start : end.start()])):
            yield end.start()
        start = end.end() if end[0] == ";" else partner(code, end.start()) + 1


def member_edits(code: str) -> Iterator[Edit]:
    """Gives a first value to each member of a class that has such a constructor."""
    for name in {found[1] for found in _CONSTRUCTOR.finditer(code)}:
        for head in re.finditer(rf"\b(?:struct|class)\s+{name}\b[^;{{()]*\{{", code):
            for end in _bare_member_ends(code, head.end() - 1):
                yield end, end, "{}"
