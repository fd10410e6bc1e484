"""C++ types, as tilecast/from_python.h describes them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Field:
    name: str
    offset_bytes: int
    type: CppType


@dataclass(frozen=True)
class CppType:
    kind: str  # "opaque" if only bytes can give it
    size_bytes: int = 0
    name: str = ""
    element: CppType | None = None  # of an array, or what a parameter points to
    fields: tuple[Field, ...] = ()


class SourceTypes:
    def __init__(self, described: dict[str, Any]) -> None:
        self.parameters = [_types(each) for each in described["kernels"][1:]]  # by kernel
        # Those that GET_TILING_DATA and its kin read; then those that only have the name.
        self.read_tilings = _structs(_types(described["read_tilings"]))
        self.other_tilings = _structs(_types(described["other_tilings"]))


def _types(described: list[Any]) -> list[CppType]:
    return [_type(each) for each in described[1:]]


def _structs(types: Iterable[CppType]) -> list[CppType]:
    return sorted({each for each in types if each.kind == "struct"}, key=lambda each: each.name)


def _type(described: dict[str, Any] | None) -> CppType:
    if described is None:
        return CppType("opaque")
    kind, size = described["kind"], described["size"]
    spelt = re.search(r"T = (.*)\]$", described["name"])
    name = spelt[1] if spelt else "it"
    element = _type(described["element"]) if "element" in described else None
    fields = sorted(
        (Field(field, at, _type(inner)) for field, at, inner in described.get("fields", [0])[1:]),
        key=lambda field: (field.offset_bytes, field.name),
    )
    if re.match(r"std::(\w+::)?array<", name) and len(fields) == 1:
        return fields[0].type
    if kind == "struct" and (
        any(field.type.size_bytes == 0 for field in fields)  # a bit field
        or (not described["is_aggregate"] and _has_room_for_more(fields, size))  # a private one
    ):
        kind = "opaque"
    return CppType(kind, size, name, element, tuple(fields))


def _has_room_for_more(fields: list[Field], size_bytes: int) -> bool:
    """Whether some gap is more than padding."""
    end, widest = 0, 1
    for field in fields:
        alignment = _alignment(field.type)
        if field.offset_bytes - end >= alignment:
            return True
        end, widest = max(end, field.offset_bytes + field.type.size_bytes), max(widest, alignment)
    return size_bytes - end >= widest


def _alignment(cpp: CppType) -> int:
    if cpp.kind == "array" and cpp.element:
        return _alignment(cpp.element)
    return max((_alignment(field.type) for field in cpp.fields), default=min(cpp.size_bytes, 8))
