"""Turns what is not plain C++ in a preprocessed source into calls of tilecast/launch.h."""

from __future__ import annotations

import re
import zlib
from collections.abc import Container, Iterator

from tilecast.ascendc._block_locals import block_local_edits
from tilecast.ascendc._kinds import Kinds, find_kernels, kinds_by_key
from tilecast.ascendc._launch_headers import launcher_edits
from tilecast.ascendc._lookup import lookup_declarations
from tilecast.ascendc._members import member_edits
from tilecast.ascendc._specializations import specialization_edits
from tilecast.ascendc._text import Edit, Unit, edited, end_before, partner

_KEYWORD = (
    r"__(?:global|vector|cube|kfc_workspace|biasbuf|local_mem)__\b"
    r"|(?:__mix__|__schedmode__|KERNEL_TASK_TYPE_DEFAULT)\s*\([^)]*\)"
    r"|TILECAST_TASK_TYPE_IF\s*\([^;]*\)"
    # An operator follows a subscript, and a declaration follows the attribute.
    r"|\[\s*(?:host\s*,\s*)?aicore\s*(?:,\s*host\s*)?\](?=\s*(?:[\w~{]|::|\[\[|\[\s*host\b))"
)
_KEYWORDS = re.compile(_KEYWORD)
# GCC refuses a second `inline`, which macros such as __forceinline__ bring about.
_INLINE_TWICE = re.compile(
    rf"(?:__inline__|inline)\b(?<!\winline)(?=(?:\s|static\b|constexpr\b|{_KEYWORD}"
    r"|__attribute__\s*\(\([^()]*\)\))*(?:__inline__|inline)\b)"
)
_ASSEMBLY = re.compile(r"\b(?:asm|__asm|__asm__)\b(?:\s|volatile|__volatile__)*\(")
_MAIN = re.compile(r"\b(?:int|int32_t|auto)\s+main\s*\(")
_OPENING = re.compile(r"<<\s?<(?!<)")
_CLOSING = re.compile(r">>\s?>(?=\s*\()|;")


def has_main(unit: Unit) -> bool:
    return bool(_MAIN.search(unit.own))


def _name_start(code: str, end: int) -> int:
    """Of a name such as `::a::B<int>::template kernel<4>` that ends there."""
    if code[end_before(code, end) - 1] == ")":
        return partner(code, end_before(code, end) - 1, -1)
    while True:
        start = end_before(code, end)
        if code[start - 1] == ">":
            start = end_before(code, partner(code, start - 1, -1))
        last = start
        while code[start - 1].isalnum() or code[start - 1] == "_":
            start -= 1
        if code[start:last] in ("", "return", "else", "do"):
            return end
        end = end_before(code, start)
        if code.endswith("template", 0, end):
            end = end_before(code, end - len("template"))
        if not code.endswith("::", 0, end):
            return start
        end -= len("::")


def _launch_edits(code: str, unit_id: int) -> Iterator[Edit]:
    for found in _OPENING.finditer(code):
        close = _CLOSING.search(code, found.end())
        if not close or close[0] == ";":
            continue
        if code.endswith("operator", 0, end_before(code, found.start())):
            continue
        start = _name_start(code, found.start())
        yield start, start, f" ::tilecast::launch<{unit_id}U>([](auto... tilecast_given) {{ "
        yield found.start(), found.end(), "(tilecast_given...); }, "
        yield close.start(), close.end(), ")"
        # Once it is handed on, NULL is only a number.
        end = partner(code, code.index("(", close.end()))
        for null in re.compile(r"\b__null\b").finditer(code, close.end(), end):
            yield null.start(), null.end(), "nullptr"


def _assembly_edits(unit: Unit) -> Iterator[Edit]:
    """It is refused where it runs, since headers hold much that a kernel never calls."""
    for found in _ASSEMBLY.finditer(unit.own):
        if not re.compile(r'\s*""\s*[:)]').match(unit.text, found.end()):
            end = partner(unit.own, found.end() - 1) + 1
            yield found.start(), end, '::tilecast::unsupported("inline assembly")'


def _kernel_edits(code: str, kinds: Kinds) -> Iterator[Edit]:
    prefix = "::tilecast::abi::KernelKind::"
    for kernel in find_kernels(code):
        by_key = "".join(f"{test} ? {prefix}{kind} : " for test, kind in kinds_by_key(code, kernel))
        kind = f"{by_key}{prefix}{kinds.of(kernel)}"
        check = f' if (::tilecast::describes_itself("{kernel.name}", {kind})) return;'
        yield kernel.body + 1, kernel.body + 1, check


def rewrite(unit: Unit, kinds: Kinds, name: str, launched: Container[str] = ()) -> str:
    """`name` tells this file from the others of its program, which launch some kernels by name."""
    code = unit.own
    second_line = unit.text.find("\n") + 1  # the first names the file
    edits = [
        (second_line, second_line, f"{lookup_declarations(unit)}\n"),
        *_launch_edits(code, zlib.crc32(name.encode("utf-8", "surrogateescape"))),
        *_assembly_edits(unit),
        *_kernel_edits(code, kinds),
        *launcher_edits(code, launched),
        *specialization_edits(code),
        *member_edits(code),
        *block_local_edits(code),
    ]
    for pattern in (_KEYWORDS, _INLINE_TWICE):
        edits += [(*found.span(), " ") for found in pattern.finditer(code)]
    for found in _MAIN.finditer(code):
        edits.append((found.start(), found.start(), '__attribute__((visibility("default"))) '))
    return edited(unit.text, edits)
