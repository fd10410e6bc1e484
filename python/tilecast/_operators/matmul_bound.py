"""A matmul tiling's lower bound, from the costs of one step and without a simulation.

One L1 step of the real kernel is recorded and costed by the core, so the bound follows both.
"""

from __future__ import annotations

import itertools
from importlib import import_module
from typing import Any, NamedTuple

from tilecast import Chip, Tensor, _core
from tilecast._base.rounding import ceil_div
from tilecast._dsl.chip import record
from tilecast._operators.record import ROUNDING_MARGIN
from tilecast.ops import MatmulTiling
from tilecast.ops._common import sum_dtype
from tilecast.ops._cube_pipeline import CubePipeline
from tilecast.ops._library import scalar_cycles
from tilecast.ops._matmul import _matrix, _with_aligned_rows
from tilecast.ops._matmul_tiling import Problem, split_depth

_timeline = import_module("tilecast._core.timeline")


class _Work(NamedTuple):
    """Cycles on each pipe that brings operands to the cube, and of L2."""

    cube: float
    mte1: float
    mte2: float
    scalar: float
    l2_cycles: float
    instructions: float


def pieces(length: int, step: int) -> list[tuple[int, int]]:
    """The (size, count) of the whole pieces and of the last."""
    whole, rest = divmod(length, step)
    return [(size, count) for size, count in ((step, whole), (rest, 1)) if size and count]


def busiest_core(tasks: list[tuple[float, int]], cores: int) -> float:
    """The least load on the busiest core, however tasks of these (cost, count) are dealt out.

    Of the j costliest tasks, some core gets at least j / cores.
    """
    tasks = sorted(tasks, reverse=True)
    least = sum(cost * count for cost, count in tasks) / cores
    for end in range(1, len(tasks) + 1):
        left = ceil_div(sum(count for _, count in tasks[:end]), cores)
        load = 0.0
        for cost, count in reversed(tasks[:end]):
            load += cost * min(count, left)
            left -= min(count, left)
        least = max(least, load)
    return least


class MatmulBounds:
    def __init__(self, problem: Problem, arguments: dict[str, Any], chip: Chip) -> None:
        self._problem = problem
        self._chip = chip
        self._hf32 = arguments.get("hf32", False)
        self._steps: dict[tuple[int, ...], _Work] = {}
        self._bounds: dict[tuple[object, ...], tuple[float, int]] = {}
        first = (0,) * len(arguments["out"].shape)
        with record(chip):
            self._a, self._b = (
                _matrix(_with_aligned_rows(arguments[name]), first) for name in "ab"
            )

    def of(self, tiling: MatmulTiling) -> tuple[float, int]:
        """The least microseconds, and the least number of instructions."""
        key = (tiling.l1, tiling.l0, tiling.l1_ka, tiling.l0_buffers, tiling.cores, tiling.split_k)
        if key not in self._bounds:
            self._bounds[key] = self._work_out(tiling)
        return self._bounds[key]

    def _work_out(self, tiling: MatmulTiling) -> tuple[float, int]:
        problem, chip = self._problem, self._chip._chip
        tasks = [
            (self._task(tiling, m, n, k), problem.batch * rows * columns * splits)
            for (m, rows), (n, columns), (k, splits) in itertools.product(
                pieces(problem.m, tiling.l1[0]),
                pieces(problem.n, tiling.l1[1]),
                pieces(problem.k, split_depth(problem, tiling)),
            )
        ]
        cores = min(tiling.cores or chip.core_counts["aic"], sum(count for _, count in tasks))

        def serial_cycles(work: _Work) -> tuple[float, ...]:
            # With one L0 buffer, a load and an mmad wait for each other.
            feeding = work.mte1 + (work.cube if tiling.l0_buffers == 1 else 0)
            return work.cube, feeding, work.mte2, work.scalar

        counts = [count for _, count in tasks]
        cycles = max(
            busiest_core(list(zip(costs, counts, strict=True)), cores)
            for costs in zip(*(serial_cycles(work) for work, _ in tasks), strict=True)
        )
        l2_cycles = sum(work.l2_cycles * count for work, count in tasks)
        cycles = max(cycles, l2_cycles)
        bound_us = (
            cycles * ROUNDING_MARGIN
            + _core.launch_cycles(chip.spec, cores, 0, not self._chip._options["warm_l2"])
        ) / chip.freq_mhz
        return bound_us, int(sum(work.instructions * count for work, count in tasks))

    def _task(self, tiling: MatmulTiling, m: int, n: int, k: int) -> _Work:
        steps = [
            [amount * count for amount in self.step(tiling, m, n, depth)]
            for depth, count in pieces(k, max(tiling.l1_ka or 0, tiling.l1[2]))
        ]
        return _Work(*map(sum, zip(*steps, strict=True)))

    def step(self, tiling: MatmulTiling, m: int, n: int, k: int) -> _Work:
        key = (
            m,
            n,
            k,
            min(tiling.l1[2], k),
            min(tiling.l1_ka or tiling.l1[2], k),
            min(tiling.l0[2], k),
        )
        if key in self._steps:
            return self._steps[key]
        chip = self._chip._chip
        with record(self._chip) as block:
            pipeline = CubePipeline(tiling, scalar_cycles("matmul_step"), self._hf32)
            pipeline.multiply(
                self._a[:m, :k], self._b[:k, :n], Tensor("GM", sum_dtype(self._a), [m, n], "ND")
            )
        costs = _timeline.least_costs(block.program.native, chip.spec)
        cycles: dict[str, float] = dict.fromkeys(("PIPE-M", "PIPE-MTE1", "PIPE-MTE2", "PIPE-S"), 0)
        count = 0
        l2_cycles = 0.0
        for pipe, least_cycles, least_l2_cycles, issue_cycles in costs:
            if pipe in cycles:  # the store is not part of every step
                cycles[pipe] += least_cycles
                count += 1
                l2_cycles += least_l2_cycles
                cycles["PIPE-S"] += issue_cycles
        work = self._steps[key] = _Work._make([*cycles.values(), l2_cycles, count])
        return work
