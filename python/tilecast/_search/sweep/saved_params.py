"""A candidate's parameters in a file, and back. Reading runs no code from the file."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import warnings
from typing import Any

from tilecast._search.sweep.fingerprint import Fingerprint
from tilecast._search.sweep.row import Params, value_text

_SCALARS = (type(None), bool, int, float, str, bytes)
_MAX_DEPTH = 20
_MAX_LITERAL_LENGTH = 1 << 20
_MOST_READINGS = 16
_NOT_A_LITERAL = object()


def literals_of(params: Params) -> dict[str, str]:
    """A value that Python cannot write and read again, such as a function, is kept as its text."""
    return {
        name: repr(value if _is_literal(value) else value_text(value))
        for name, value in params.items()
    }


def params_from_literals(literals: dict[str, str]) -> Params:
    return {name: _value_or_text(text) for name, text in literals.items()}


def params_from_text(text: str, point: str) -> Params:
    """For the lines of release 0.1, which have only `params_text` and `point_key`."""
    pairs = _evaluate(point)
    if isinstance(pairs, list) and all(map(_is_named_value, pairs)):
        return dict(sorted(pairs, key=lambda pair: f", {text}".find(f", {pair[0]}=")))
    # The key is a digest. It can still tell which reading of the text is right: 64, or (64,).
    texts = _split(text)
    readings = itertools.product(*map(_readings_of, texts.values()))
    likeliest = None
    for values in itertools.islice(readings, _MOST_READINGS):
        params = dict(zip(texts, values, strict=True))
        if Fingerprint(sorted(params.items())).digest == point:
            return params
        likeliest = likeliest or params
    return likeliest or {}


def _is_named_value(pair: object) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)


def _is_literal(value: Any, depth: int = 0) -> bool:
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        return depth < _MAX_DEPTH and all(_is_literal(item, depth + 1) for item in value)
    return type(value) in _SCALARS


def _evaluate(text: str) -> Any:
    if len(text) > _MAX_LITERAL_LENGTH:
        return _NOT_A_LITERAL
    if text in ("inf", "-inf", "nan"):
        return float(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about text that only looks like Python
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return _NOT_A_LITERAL


def _value_or_text(text: str) -> Any:
    value = _evaluate(text)
    return text if value is _NOT_A_LITERAL else value


def _split(text: str) -> dict[str, str]:
    """Cuts "a=1, b=f(x=2, y=3)" at each name that stands outside brackets."""
    starts, depth = [], 0
    for match in re.finditer(r"(?:^|, )(\w+)=|[(\[{]|[)\]}]", text):
        if not match[1]:
            depth = max(depth + (1 if match[0] in "([{" else -1), 0)
        elif depth == 0:
            starts.append(match)
    ends = [*(match.start() for match in starts[1:]), len(text)]
    return {match[1]: text[match.end() : end] for match, end in zip(starts, ends, strict=False)}


@functools.lru_cache(maxsize=1024)
def _readings_of(text: str) -> list[Any]:
    """The values that `value_text` shows as this text, the likeliest first."""
    readings = [_evaluate(text)]
    if re.fullmatch(r"-?\d{1,30}(x-?\d{1,30})*", text):
        readings.append(tuple(map(int, text.split("x"))))
    return [*(each for each in readings if value_text(each) == text), text]
