"""The definitions that CANN's build gives an operator: its dtypes and its tiling key."""

from __future__ import annotations

import enum
import numbers
import re
from collections.abc import Mapping

import numpy as np

from tilecast._errors import ArgumentTypeError, UsageError, located
from tilecast._values.arrays import dtype_name

# The type in C++, and the name and number of ge::DataType.
_DTYPES = {
    "FP32": ("float", "DT_FLOAT", 0),
    "FP16": ("half", "DT_FLOAT16", 1),
    "INT8": ("int8_t", "DT_INT8", 2),
    "INT32": ("int32_t", "DT_INT32", 3),
    "UINT8": ("uint8_t", "DT_UINT8", 4),
    "INT16": ("int16_t", "DT_INT16", 6),
    "UINT16": ("uint16_t", "DT_UINT16", 7),
    "UINT32": ("uint32_t", "DT_UINT32", 8),
    "INT64": ("int64_t", "DT_INT64", 9),
    "UINT64": ("uint64_t", "DT_UINT64", 10),
    "BOOL": ("bool", "DT_BOOL", 12),
    "BF16": ("bfloat16_t", "DT_BF16", 27),
    "INT4": ("int4b_t", "DT_INT4", 29),
}
_FIRST_SPARE_NUMBER = 100
# As in ge::Format.
_FORMATS = {
    "FORMAT_NCHW": 0,
    "FORMAT_NHWC": 1,
    "FORMAT_ND": 2,
    "FORMAT_NC1HWC0": 3,
    "FORMAT_FRACTAL_Z": 4,
    "FORMAT_NDHWC": 27,
    "FORMAT_FRACTAL_NZ": 29,
    "FORMAT_NCDHW": 30,
    "FORMAT_NDC1HWC0": 32,
    "FORMAT_FRACTAL_Z_3D": 33,
}
_CONDITION = re.compile(r"(?m)^[ \t]*#[ \t]*(?:el)?if\b(?:.*\\\r?\n)*.*")


def cpp_text(value: object, what: str, *, may_be_dtype: bool) -> str:
    """A number, a text or a dtype, as C++ spells it."""
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, str):
        if "\n" in value or "\0" in value:
            raise UsageError(located(f"{what} must be one line of text"))
        return _DTYPES[value][0] if may_be_dtype and value in _DTYPES else value
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    if isinstance(value, np.dtype) and (name := dtype_name(value) or "") in _DTYPES:
        return _DTYPES[name][0]
    raise ArgumentTypeError(located(f"{what} must be a number, a text or a dtype, not {value!r}"))


def checked_definitions(defines: Mapping[str, object] | None) -> dict[str, str]:
    if not isinstance(defines, Mapping | None):
        raise ArgumentTypeError(
            located(f'defines must be a dict, such as {{"TILE": 256}}, not {defines!r}')
        )
    texts = {}
    for name, value in (defines or {}).items():
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise UsageError(located(f"defines: {name!r} is not a macro's name"))
        given = 1 if value is None else value
        texts[name] = cpp_text(given, f"defines[{name!r}]", may_be_dtype=name.startswith("DTYPE_"))
    return dict(sorted(texts.items()))


def format_definitions(text: str, given: Mapping[str, str]) -> str:
    """The formats' numbers, if `text` or the user's definitions need them as macros."""
    names = set(re.findall(r"\bFORMAT_\w+", " ".join([*_CONDITION.findall(text), *given.values()])))
    if not names & _FORMATS.keys():
        return ""
    names.update(re.findall(r"(?<!::)\bFORMAT_\w+", text))
    return "".join(
        f"#define {n} {_FORMATS[n]}\n" for n in sorted(names & _FORMATS.keys() - given.keys())
    )


def implied_definitions(text: str, given: Mapping[str, str]) -> str:
    """What the user's `text` needs besides. `#if` would take a missing name for 0."""
    defined = {*given, *re.findall(r"#\s*define\s+(\w+)", text)}
    optional = set(re.findall(r"\b(?:defined\s*\(?|ifn?def)\s*(\w+)", text))
    if "TILING_KEY_VAR" not in defined | optional and re.search(
        r"(?m)^\s*#\s*(?:el)?if\b.*\bTILING_KEY_VAR\b", text
    ):
        raise UsageError("the source picks its code by TILING_KEY_VAR; give that in `defines`")
    for name in re.findall(r"\b(FORMAT_\w+)\s*[=!]=\s*FORMAT_", " ".join(_CONDITION.findall(text))):
        if name not in defined | optional | _FORMATS.keys():
            raise UsageError(
                f'the source picks its code by {name}; give that in `defines`, such as "FORMAT_ND"'
            )
    origins = set(re.findall(r"\bORIG_DTYPE_\w+", text))
    if not origins:
        return ""
    macros = {name: number for _, name, number in _DTYPES.values()}
    # Elsewhere, such a name may be the source's own.
    compared = " ".join([*_CONDITION.findall(text), *re.findall(r"ORIG_DTYPE_.*", text)])
    others = sorted(set(re.findall(r"\bDT_[A-Z0-9_]+\b", compared)) - macros.keys())
    macros.update((name, number) for number, name in enumerate(others, _FIRST_SPARE_NUMBER))
    numbers_by_type = {cpp: number for cpp, _, number in _DTYPES.values()}
    for name in sorted(origins - defined):
        plain = name.removeprefix("ORIG_")
        if given.get(plain) in numbers_by_type:
            macros[name] = numbers_by_type[given[plain]]
        elif name not in optional:
            raise UsageError(f'the source uses {name}; give {plain} in `defines`, such as "half"')
    lines = (f"#define {name} {number}" for name, number in macros.items() if name not in defined)
    return "\n".join(['#include "kernel_operator.h"', *lines])
