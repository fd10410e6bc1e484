"""Lets `ReduceSum<float>(tensor)` find its function by its arguments' namespace.

Huawei's compiler does that, as C++20 does. C++17 first wants to see any template of that name.
"""

from __future__ import annotations

import re

from tilecast.ascendc._text import Unit

_CALL = re.compile(r"(?<![\w.:>])([A-Z]\w*)\s*<")
_TYPE = re.compile(r"(?:struct|class|union|enum|using|namespace)\s+([A-Z]\w*)")
_FUNCTION = re.compile(r"void\s+([A-Z]\w*)\s*\(")
_OTHER_USE = re.compile(r"(?<![\w.:>])([A-Z]\w*)\b(?!\s*[(<])")


def lookup_declarations(unit: Unit) -> str:
    """One line for the start of the source. No call ever picks one of these templates."""
    own = " ".join(unit.own.split())  # most of it is blank
    names = set(_CALL.findall(own)) & set(_FUNCTION.findall(unit.code))
    names -= {*_FUNCTION.findall(own), *_OTHER_USE.findall(own)}
    if names:
        names -= set(_TYPE.findall(unit.code))
    return " ".join(
        f"template <typename tilecast_T> typename tilecast_T::tilecast_none {name}();"
        for name in sorted(names)
    )
