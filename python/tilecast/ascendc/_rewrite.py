"""Turns what is not plain C++ in a preprocessed source into calls of tilecast/launch.h.

Lines keep their numbers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tilecast.ascendc._specializations import specialization_edits

_LITERALS = r"""R"([^\s(]*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,4}'|^\#[^\n]*"""
_SKIPPED = re.compile(_LITERALS, re.DOTALL | re.MULTILINE)
_KEYWORDS = re.compile(
    r"\b(?:__global__|__vector__|__cube__|__(?:mix|schedmode|kfc_workspace)__\b(?:\s*\([^)]*\))?)"
    r"|\[\s*(?:host\s*,\s*)?aicore\s*(?:,\s*host\s*)?\]"
)
_TASK_TYPE = re.compile(r"\bKERNEL_TASK_TYPE_DEFAULT\s*\(([^)]*)\)")
_MAIN = re.compile(r"\b(?:int|int32_t)\s+main\s*\(")
_KINDS = {
    "AIV_ONLY": "Vector",
    "MIX_AIV_1_0": "Vector",
    "AIC_ONLY": "Cube",
    "MIX_AIC_1_0": "Cube",
    "MIX_AIC_1_1": "MixedOneToOne",
    "MIX_AIC_1_2": "MixedOneToTwo",
    "__vector__": "Vector",
    "__cube__": "Cube",
    "__mix__(0,1)": "Vector",
    "__mix__(1,0)": "Cube",
    "__mix__(1,1)": "MixedOneToOne",
    "__mix__(1,2)": "MixedOneToTwo",
}
_CLOSERS = {"(": ")", "{": "}", ">": "<"}

Edit = tuple[int, int, str]  # the text from one place up to another, and what replaces it


@dataclass(frozen=True)
class Kernel:
    """The definition of a __global__ function."""

    name: str
    kind: str | None  # a KernelKind; None if the source leaves it to the compiler
    is_template: bool
    body: int  # the places of its braces
    end: int


def masked(text: str) -> str:
    """With blanks in place of literals and line markers, so that a search finds only code."""
    return _SKIPPED.sub(lambda found: re.sub("[^\n]", " ", found[0]), text)


def partner(code: str, place: int, step: int = 1) -> int:
    """The bracket that matches the one at `place`; or the end of the text."""
    opener, depth = code[place], 0
    while 0 <= place < len(code):
        depth += (code[place] == opener) - (code[place] == _CLOSERS[opener])
        if depth == 0:
            break
        place += step
    return place


def find_kernels(code: str) -> Iterator[Kernel]:
    for found in re.finditer(r"\b__global__\b", code):
        named = re.compile(r"\bvoid\b[^;{]*?\b(?!__)(\w+)\s*(?:<[^;{(]*>\s*)?\(").search(
            code, found.end()
        )
        after = named and re.compile("[;{]").search(code, partner(code, named.end() - 1))
        if not named or not after or after[0] == ";":
            continue
        body, end = after.start(), partner(code, after.start())
        head = code[max(code.rfind(mark, 0, found.start()) for mark in ";{}") + 1 : named.end()]
        words = re.sub(r"\s", "", " ".join([head, *_TASK_TYPE.findall(code, body, end)]))
        kind = next((kind for word, kind in _KINDS.items() if word in words), None)
        yield Kernel(named[1], kind, bool(re.search(r"\btemplate\b", head)), body, end)


def _launch_edits(text: str, code: str) -> Iterator[Edit]:
    for found in re.finditer(r"(?<!operator)(?<!operator )<<\s?<(?!<)", code):
        close = re.compile(r">>\s?>(?=\s*\()").search(code, found.end())
        if close is None:
            continue
        start = len(code[: found.start()].rstrip())
        if code[start - 1] == ">":
            start = len(code[: partner(code, start - 1, -1)].rstrip())
        while code[start - 1].isalnum() or code[start - 1] in "_:":
            start -= 1
        yield start, start, "::tilecast::launch([](auto... tilecast_given) { "
        yield found.start(), found.end(), "(tilecast_given...); }, "
        yield close.start(), close.end(), ")"


def rewrite(text: str, code: str, default_kind: str) -> str:
    """`code` is the masked `text`."""
    edits: list[Edit] = [*_launch_edits(text, code), *specialization_edits(code)]
    for pattern in (_KEYWORDS, _TASK_TYPE):
        edits += [(*found.span(), "\n" * found[0].count("\n")) for found in pattern.finditer(code)]
    for found in _MAIN.finditer(code):
        edits.append((found.start(), found.start(), '__attribute__((visibility("default"))) '))
    for kernel in find_kernels(code):
        kind = f"::tilecast::abi::KernelKind::{kernel.kind or default_kind}"
        check = f' if (::tilecast::describes_itself("{kernel.name}", {kind})) return;'
        edits.append((kernel.body + 1, kernel.body + 1, check))
    parts, done = [], 0
    for start, end, replacement in sorted(edits):
        parts += [text[done:start], replacement]
        done = end
    return "".join([*parts, text[done:]])
