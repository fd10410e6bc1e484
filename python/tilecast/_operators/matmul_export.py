"""What the exports of a matmul tiling share. Each library's own rules are in libraries/."""

from __future__ import annotations

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from tilecast import Chip, Tensor
from tilecast._base.rounding import ceil_div
from tilecast._dsl.chip import record
from tilecast._errors import UsageError
from tilecast._operators.record import Library
from tilecast.ops import MatmulTiling, Target
from tilecast.ops._common import sum_dtype
from tilecast.ops._cube_blocks import Product
from tilecast.ops._cube_pipeline import is_transposed
from tilecast.ops._matmul import is_worth_padding
from tilecast.ops._matmul_tiling import Problem, split_parts
from tilecast.ops._plan import Plan
from tilecast.ops._rows import is_dense

SUM_BYTES = 4
FRACTAL_ROWS = 16
BLOCK_BITS = 256
_FAMILIES = ("A2", "A3", "950")
_WIDTH = 98


def report_axes(fields: dict[str, Any]) -> dict[str, Any]:
    """A heat map needs each side of a tile as a parameter of its own."""
    rest = {name: value for name, value in fields.items() if name not in ("library", "share")}
    (m, n, l1_k), l0_k, l1_ka = rest.pop("l1"), rest.pop("l0")[2], rest.pop("l1_ka")
    return {"m": m, "n": n, "l1_k": l1_k, "l1_ka": l1_ka or l1_k, "l0_k": l0_k, **rest}


def changed(tiling: MatmulTiling, **fields: object) -> MatmulTiling:
    """`dataclasses.replace` without the checks, which are too slow for a whole space."""
    other = object.__new__(MatmulTiling)
    vars(other).update(vars(tiling), **fields)
    return other


def wrapped(text: str, prefix: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=prefix, subsequent_indent=prefix)


class Exporter(ABC):
    """One call of `matmul`, as a library sees it. Make it inside the chip's block."""

    name: ClassVar[str]  # in `--for`
    title: ClassVar[str]

    def __init__(self, plan: Plan[MatmulTiling], chip: Chip) -> None:
        a, b, self.bias, self.scale, self.row_scale = plan.inputs
        assert a is not None
        assert b is not None
        self.a, self.b, self.out = a, b, plan.outputs[0]
        self.problem: Problem = plan.problem
        self.family = Target.family()
        self.cores = chip.core_count("aic")
        self.sum_dtype = sum_dtype(a)
        self.is_ragged = is_worth_padding(a) or is_worth_padding(b)
        whole = Product(a, b, self.out, self.bias, self.scale, self.row_scale)
        self.needs_vector_cores = whole.needs_vector_cores()
        buffers = ("L1", "L0A", "L0B", "L0C", "BT", "UB") if self.family in _FAMILIES else ()
        self.capacity_bytes = {each: chip.capacity_bytes(each) for each in buffers}

    @abstractmethod
    def own_refusal(self) -> str | None:
        """Why no tiling of this call can be expressed."""

    @abstractmethod
    def default(self) -> MatmulTiling: ...

    @abstractmethod
    def variants(self, tiling: MatmulTiling) -> Iterator[MatmulTiling]:
        """The library's legal tilings that are near one of ours."""

    @abstractmethod
    def same_as(self, tiling: MatmulTiling) -> MatmulTiling | str:
        """The library's tiling that runs as ours does, or why there is none.

        Ours neither splits K nor pads, and has no idle cores.
        """

    @abstractmethod
    def lines(self, tiling: MatmulTiling) -> list[str]: ...

    def refusal(self) -> str | None:
        if self.family not in _FAMILIES:
            return "the export is only for A2, A3 and the 950"
        if not all(_is_whole(each) for each in (self.a, self.b)) or not is_dense(self.out):
            return "it takes whole matrices, not views with gaps"
        if self.needs_vector_cores:
            return "this matmul needs the vector cores to finish its blocks"
        return self.own_refusal()

    def blocks(self, m: int, n: int) -> int:
        problem = self.problem
        return problem.batch * ceil_div(problem.m, m) * ceil_div(problem.n, n)

    def overflow(
        self, tiling: MatmulTiling, l1_bytes: int, element_bits: int, has_bias: bool
    ) -> str | None:
        m, n, k = tiling.l0
        row_bytes = tiling.l0_buffers * k * element_bits // 8
        for buffer, size_bytes in (
            ("L1", l1_bytes + has_bias * n * SUM_BYTES),
            ("L0A", m * row_bytes),
            ("L0B", n * row_bytes),
            ("L0C", tiling.l0c_buffers * m * n * SUM_BYTES),
            ("BT", has_bias * n * SUM_BYTES),
        ):
            if size_bytes > self.capacity_bytes[buffer]:
                return f"its tiles would need {size_bytes:,} bytes of {buffer}"
        return None

    def export(self, tiling: MatmulTiling) -> str:
        if reason := self.refusal():
            return f"{self.title}: no export, even with --for {self.name}, since {reason}."
        own = tiling if tiling.library == self.name else self._translated(tiling)
        if isinstance(own, str):
            return f"{self.title}: no export, since {own}. Tune with --for {self.name}."
        return "\n  ".join([f"{self.title}:", *self.lines(own)])

    def _translated(self, tiling: MatmulTiling) -> MatmulTiling | str:
        if len(split_parts(self.problem, tiling)) > 1:
            return "it splits K in another way"
        if self.is_ragged and tiling.pads:
            return "it does not pad ragged rows in this way"
        if tiling.l1[:2] != tiling.l0[:2]:
            return "the L1 and L0 tiles differ in m or n"
        cores = min(tiling.cores or self.cores, self.blocks(*tiling.l1[:2]))
        return self.same_as(changed(tiling, library=self.name, split_k=1, pads=False, cores=cores))

    @classmethod
    def library(cls) -> Library:
        def default_tiling(plan: Plan[MatmulTiling], chip: Chip) -> MatmulTiling:
            exporter = cls(plan, chip)
            if reason := exporter.refusal():
                raise UsageError(f"tune: there is no tiling for {cls.name}, since {reason}")
            return exporter.default()

        def adapt(
            tilings: Iterable[MatmulTiling], plan: Plan[MatmulTiling], chip: Chip
        ) -> Iterator[MatmulTiling]:
            with record(chip):
                exporter = cls(plan, chip)
            return (each for tiling in tilings for each in exporter.variants(tiling))

        def export(tiling: MatmulTiling, plan: Plan[MatmulTiling], chip: Chip) -> str:
            with record(chip):
                return cls(plan, chip).export(tiling)

        return Library(default_tiling, adapt, export)


def _is_whole(matrix: Tensor) -> bool:
    return is_dense(matrix.T if is_transposed(matrix) else matrix)
