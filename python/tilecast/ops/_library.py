"""The figures of library.json. They describe Huawei's software, not the chip."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from tilecast.ops import Target

_FIGURES = json.loads(Path(__file__).with_name("library.json").read_text(encoding="utf-8"))
# A fit changes these in place, and then records the kernels again.
CYCLES: dict[str, int] = _FIGURES["scalar_cycles"]
RULES: dict[str, int] = _FIGURES["rules"]
_PLAIN_CYCLES: dict[str, int] = _FIGURES["plain_scalar_cycles"]
_SAME_LIBRARY: dict[str, str] = _FIGURES["same_library"]

_predicts_library = ContextVar("predicts_library", default=False)


@contextmanager
def library_costs() -> Iterator[None]:
    """Kernels recorded inside stand for Huawei's, and spend what those spend."""
    token = _predicts_library.set(True)
    try:
        yield
    finally:
        _predicts_library.reset(token)


def predicts_library() -> bool:
    return _predicts_library.get()


def scalar_cycles(name: str) -> int:
    """What the kernel being recorded spends on this, beside its instructions."""
    if not _predicts_library.get():
        return _PLAIN_CYCLES.get(name, 0)
    return round(_of_family(CYCLES, name))


def rule(name: str) -> int:
    return _of_family(RULES, name)


def _of_family(figures: dict[str, int], name: str) -> int:
    """Some families have a library of their own, whose figures are named like norm_setup@950."""
    family = Target.family()
    own = f"{name}@{_SAME_LIBRARY.get(family, family)}"
    return figures[own if own in figures else name]
