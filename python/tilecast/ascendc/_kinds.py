"""Finds a source's kernels, and the kinds of cores that each runs on."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tilecast._errors import UsageError
from tilecast.ascendc._text import partner

# KernelKind of abi.h, by the words that ask for it.
_KINDS = {
    "KERNEL_TYPE_AIV_ONLY": "Vector",
    "KERNEL_TYPE_MIX_AIV_1_0": "Vector",
    "KERNEL_TYPE_MIX_VECTOR_CORE": "Vector",  # it adds cores only on the 310P
    "KERNEL_TYPE_AIC_ONLY": "Cube",
    "KERNEL_TYPE_MIX_AIC_1_0": "Cube",
    "KERNEL_TYPE_MIX_AIC_1_1": "MixedOneToOne",
    "KERNEL_TYPE_MIX_AIC_1_2": "MixedOneToTwo",
    "KERNEL_TYPE_MIX_AIC": "MixedOneToTwo",
    "__vector__": "Vector",
    "__cube__": "Cube",
    "__mix__(0,1)": "Vector",
    "__mix__(1,0)": "Cube",
    "__mix__(1,1)": "MixedOneToOne",
    "__mix__(1,2)": "MixedOneToTwo",
}
_KIND_WORD = re.compile(r"\b(?:__vector__\b|__cube__\b|(?:__mix__|core_ratio)\s*\([^)]*\))")
_DEFAULT_TYPE = re.compile(r"\bKERNEL_TASK_TYPE_DEFAULT\s*\(([^)]*)\)")
_TYPE_BY_KEY = re.compile(r"\bTILECAST_TASK_TYPE_IF\s*\(")  # see launch.h
_CUBE = (
    r"Mmad\w*|Fixpipe|LoadData\w*|Matmul(?:Impl|Type)?"
    r"|(?:T|Que)Position\s*::\s*(?:A1|B1|CO1|TSCM)|Hardware\s*::\s*L[01]\w?"
)
_CUBE_WORK = re.compile(rf"\b(?:{_CUBE})\b")
_VECTOR_WORK = re.compile(
    r"\b(?:(?:VEC(?:IN|OUT|CALC)|LCM|UB|AIV|Matmul(?:Impl|Type)?|SyncAll|CrossCore\w+"
    r"|GetSubBlock\w+|GetTaskRation?)\b|(?:TBuf|LocalMemAllocator)\s*<\s*>)"
)
MAY_NEED_CUBE = re.compile(
    rf"\b(?:{_CUBE}|\w*AIC|__DAV_(?:C220_)?CUBE__|__cube__|__mix__|core_ratio|KERNEL_TYPE_\w*AIC\w*)\b"
)
_NAME = re.compile(r"\bvoid\b[^;{]*?\b(?!__)(\w+)\s*(?:<[^;{(]*>\s*)?\(")
_ATTRIBUTE = re.compile(
    r"\b(?:__\w+__|alignas|decltype)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)


@dataclass(frozen=True)
class Kernel:
    """The definition of a __global__ function."""

    name: str
    kind: str | None  # a KernelKind; None if the source leaves it to the compiler
    is_template: bool
    body: int  # the places of its braces
    end: int


def _kind_of(word: str, kernel: str) -> str:
    plain = re.sub(r"\s|\w*::", "", word).replace("core_ratio", "__mix__")
    if plain not in _KINDS:
        raise UsageError(f"{kernel}: {plain} is no kind of kernel that A2 and A3 have")
    return _KINDS[plain]


def find_kernels(code: str) -> Iterator[Kernel]:
    for found in re.finditer(r"__global__\b", code):
        start = max(code.rfind(mark, 0, found.start()) for mark in ";{}") + 1
        stop = re.compile("[;{]|$").search(code, found.end())
        assert stop is not None
        head = _ATTRIBUTE.sub(lambda each: " " * len(each[0]), code[start : stop.start()])
        named = _NAME.search(head)
        if not named:
            continue
        after = re.compile("[;{]").search(code, partner(code, start + named.end() - 1))
        if not after or after[0] == ";":
            continue
        body, end = after.start(), partner(code, after.start())
        words = _KIND_WORD.findall(code, start, body) or _DEFAULT_TYPE.findall(code, body, end)
        kind = _kind_of(words[0], named[1]) if words else None
        yield Kernel(named[1], kind, bool(re.search(r"\btemplate\b", head)), body, end)


def kinds_by_key(code: str, kernel: Kernel) -> Iterator[tuple[str, str]]:
    """For each KERNEL_TASK_TYPE, its condition and its kind."""
    for found in _TYPE_BY_KEY.finditer(code, kernel.body, kernel.end):
        condition, _, word = code[found.end() : partner(code, found.end() - 1)].rpartition(",")
        yield " ".join(condition.split()), _kind_of(word, kernel.name)


class Kinds:
    """As Huawei's compiler does, gives a kernel that names no kind the cores that its code uses."""

    def __init__(self, codes: Sequence[str]) -> None:
        """`codes` is the user's code in all files, for both kinds of core."""
        self._codes = [" ".join(code.split()) for code in codes]
        self._all = " ".join(self._codes)

    def of(self, kernel: Kernel) -> str:
        if kernel.kind:
            return kernel.kind
        if not MAY_NEED_CUBE.search(self._all):
            return "Vector"
        code = self._reached_from(kernel.name)
        is_open = not (_CUBE_WORK.search(code) or _VECTOR_WORK.search(code))
        if kernel.is_template and (is_open or re.search(r"\bAIC\b", code)):
            code = self._all  # its arguments may be any class
        outside = (each for _, each in self._declarations if _DEFAULT_TYPE.match(each.strip()))
        if default := _DEFAULT_TYPE.search(" ".join([code, *outside])):
            return _kind_of(default[1], kernel.name)
        if _CUBE_WORK.search(code):
            return "MixedOneToTwo" if _VECTOR_WORK.search(code) else "Cube"
        signals_to_cube = re.search(r"\bAIC\b", code) and re.search(r"\bCrossCore", code)
        return "MixedOneToTwo" if signals_to_cube else "Vector"

    @cached_property
    def _declarations(self) -> list[tuple[str, str]]:
        return [each for code in self._codes for each in _declarations(code)]

    def _reached_from(self, name: str) -> str:
        """All that the name leads to, word by word. Names that are alike only add to it."""
        unseen = defaultdict(list)
        for each, code in self._declarations:
            unseen[each].append(code)
        reached = unseen.pop(name, [])
        for code in reached:
            for word in set(re.findall(r"\w+", code)) & unseen.keys():
                reached += unseen.pop(word)
        return " ".join(reached)


def _declarations(code: str) -> Iterator[tuple[str, str]]:
    """Each declaration in a namespace, with its name. A member has that of its class."""
    classes = set(re.findall(r"\b(?:class|struct) (\w+) ?(?:final ?)?[:{]", code))
    start, name = 0, ""
    while found := re.compile("[;{}]").search(code, start):
        head, end = code[start : found.start()], found.end()
        if not re.search(r"\b(?:namespace\b[\w: ]*|extern ?)$", head):
            end = partner(code, found.start()) + 1 if found[0] == "{" else end
            name = declared_name(head, classes) or name  # else the rest of the one before
            yield name, code[start:end]
        start = end


def declared_name(head: str, classes: set[str]) -> str:
    head, count = _ATTRIBUTE.sub(" ", head), 1
    while count:
        head, count = re.subn(r"<[^<>]*>", " ", head)
    if head.lstrip().startswith(","):
        return ""
    head = re.split(r"[(=]|\[(?! ?(?:\[|\w+ ?\]\]|host|aicore))|(?<!:):(?!:)|\bfinal\b", head)[0]
    words: list[str] = re.findall(r"\w+", head)
    owners = [each for each in re.findall(r"(\w+) *:: *~?\w+ *$", head) if each in classes]
    return (owners or words or [""])[-1]
