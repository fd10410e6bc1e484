"""The matmuls on which the quick search is compared with the full one."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from tilecast import Chip, Tensor, ops, tune
from tilecast._dsl.chip import record
from tilecast._errors import CapacityError
from tilecast._operators.matmul_bound import MatmulBounds
from tilecast._results.run import simulate
from tilecast.ops._plan import plan_of


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    chip: str = "910B3"
    dtype: str = "FP16"
    transposes_b: bool = False
    l2: str = "cold"

    def operands(self) -> list[Tensor]:
        stored_b = [self.n, self.k] if self.transposes_b else [self.k, self.n]
        a, b = (Tensor("GM", self.dtype, size, "ND") for size in ([self.m, self.k], stored_b))
        out = Tensor("GM", "INT32" if self.dtype == "INT8" else self.dtype, [self.m, self.n], "ND")
        return [a, b.T if self.transposes_b else b, out]


def quick_and_best_us(shape: Shape) -> tuple[float, float]:
    """The best is that of the whole space: a tiling is left out only if its bound is no better."""
    a, b, out = shape.operands()
    tuning = tune(ops.matmul, a, b, out, chip=shape.chip, l2=shape.l2, save=False, quiet=True)
    assert tuning.best.duration_us is not None
    best_us = tuning.best.duration_us
    with record(chip := Chip(shape.chip, l2=shape.l2, strict=True, quiet=True)):
        problem = plan_of(ops.matmul, a, b, out).problem
    bounds = MatmulBounds(problem, {"a": a, "b": b, "out": out}, chip)
    for tiling in (ops.MatmulTiling(**row.params) for row in tuning.rows if row.limit == "pruned"):
        if bounds.of(tiling)[0] < best_us:
            with record(chip) as block:
                ops.matmul(a, b, out, tiling)
            with contextlib.suppress(CapacityError):
                best_us = min(best_us, simulate(block.program).task_duration_us)
    return tuning.best.duration_us, best_us


SHAPES = [
    Shape(16, 4096, 4096),
    Shape(256, 512, 1024),
    Shape(512, 3584, 3584, dtype="BF16", transposes_b=True),
    Shape(1, 2048, 2048, "910B1", transposes_b=True),
    Shape(1024, 1024, 1024, "910B1"),
    Shape(100, 100, 100, dtype="INT8"),
    Shape(2048, 2048, 2048, l2="warm"),
    Shape(64, 1024, 4096, "910B4"),
    Shape(4096, 4096, 128),
    Shape(128, 128, 8192, "910B2"),
    Shape(32, 7168, 2048, "910B2", "INT8", transposes_b=True),
    Shape(768, 768, 768, "950PR_9589"),
    Shape(4096, 4096, 4096),
    Shape(160, 80, 240, "910B1"),
    Shape(48, 1000, 128, "910B1", l2="warm"),
    Shape(8, 11008, 4096, "910B4", "BF16", transposes_b=True),
    Shape(384, 1536, 512, dtype="FP32"),
    Shape(1280, 1280, 640, "910B2", l2="warm"),
    Shape(3000, 256, 1024, "910B1", transposes_b=True),
    Shape(2048, 5120, 1280, "910B4", "BF16", transposes_b=True),
    Shape(16, 1024, 1024, "950PR_9589"),
    Shape(1536, 1536, 3072, "910B1", "INT8"),
    Shape(96, 2304, 768, l2="warm"),
    Shape(8192, 64, 512, "910B2"),
    Shape(3072, 3072, 1024, "950PR_9589", "BF16", transposes_b=True),
    Shape(32, 512, 7168, "910B1", "BF16", transposes_b=True),
    Shape(640, 2560, 256, "910B4"),
    Shape(4, 151936, 1024, "910B2", "BF16", transposes_b=True),
    Shape(200, 384, 384, "310P3"),
    Shape(1000, 2048, 1536, "910B1", l2="warm"),
]
