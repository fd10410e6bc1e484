"""Gives each block its own copy of a global variable that is marked __BLOCK_LOCAL__."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tilecast.ascendc._text import Edit, end_before

_DECLARATION = re.compile(
    r"__BLOCK_LOCAL__\b(?:\s+(?:__inline__|inline|static|extern)\b)*"
    r"(?P<type>[^;={(\[]*?)\b(?P<name>\w+)\s*(?=[;={])"
)
_BEFORE_A_MEMBER = (".", "->")
_A_TYPE = re.compile(r"(?:>|\b(?!(?:return|else|do)$)\w+)[\s*&]*$")
_AFTER_A_DECLARED_NAME = re.compile(r"\s*[=,;:){]")


def block_local_edits(code: str) -> Iterator[Edit]:
    """A use that is passed over here converts to the block's value, or does not compile."""
    names = set()
    for found in _DECLARATION.finditer(code):
        names.add(found["name"])
        yield found.start(), found.start() + len("__BLOCK_LOCAL__"), " "
        yield *found.span("type"), f" ::tilecast::BlockLocal<{' '.join(found['type'].split())}> "
    if not names:
        return
    for use in re.finditer(rf"(?<![\w:])(?:\w*::)*(?:{'|'.join(names)})\b(?!\s*\()", code):
        end = end_before(code, use.start())
        before = code[max(end - 200, 0) : end]
        is_declared = _A_TYPE.search(before) and _AFTER_A_DECLARED_NAME.match(code, use.end())
        if not (is_declared or before.endswith(_BEFORE_A_MEMBER)):
            yield *use.span(), f"::tilecast::of_this_block({use[0]})"
