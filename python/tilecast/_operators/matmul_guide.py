"""Steers the search for a matmul's tiling."""

from __future__ import annotations

import math
from collections.abc import Hashable

from tilecast import Chip, _core
from tilecast._base.rounding import ceil_div
from tilecast._errors import LimitError
from tilecast._operators.matmul_bound import MatmulBounds, busiest_core, pieces
from tilecast._operators.record import Arguments
from tilecast.ops import MatmulTiling
from tilecast.ops._matmul_tiling import Problem
from tilecast.ops._plan import Plan

# The figures below only set the order in which tilings are tried. None enters a time.
_SOFTNESS = 6  # of the maximum of the resources' times: a near second still costs a little
_SPLIT_US = 2.0
_LONE_BUFFER_LOSS = 0.3
_WHOLE_ROW_BYTES = 512  # shorter rows of a tile load more slowly
_STEP_CYCLES = 30
_ORDER_LOSS = {"zn": 0.0, "diagonal": 0.001, "nz": 0.002}
# In the time that one instruction takes to simulate.
_RUN_EFFORT = 4000
_BLOCK_EFFORT = 60
_FIRST_BLOCK_EFFORT = 6  # for each instruction of a block that is recorded, and not repeated


class MatmulGuide:
    def __init__(
        self, plan: Plan[MatmulTiling], default: MatmulTiling, chip: Chip, arguments: Arguments
    ) -> None:
        self._problem: Problem = plan.problem
        self._chip = chip
        self._bounds = MatmulBounds(plan.problem, arguments, chip)
        if (instructions := self._bounds.of(default)[1]) > chip._max_instructions:
            raise LimitError(
                f"tune: this matmul takes {instructions:,} instructions with the default tiling, "
                f"and max_instructions is {chip._max_instructions:,}"
            )
        # The engine's costs for one step of the default tiling give the rates.
        sides = self._problem.m, self._problem.n, self._problem.k
        m, n, k = map(min, default.l1, sides)
        step = self._bounds.step(default, m, n, k)
        self._cube_cycles = step.cube / (_fractals(m) * _fractals(n) * k)
        self._load_cycles = step.mte2 / ((m + n) * k)
        self._l2_cycles = step.l2_cycles / ((m + n) * k)
        self._design_us: dict[Hashable, tuple[float, float]] = {}

    def design(self, tiling: MatmulTiling) -> Hashable:
        return tiling.l1[0], tiling.l1[1], tiling.split_k

    def details(self, tiling: MatmulTiling) -> tuple[Hashable, ...]:
        return (
            (tiling.order, tiling.band),
            tiling.cores,
            tiling.l0[2],
            tiling.l1[2],
            tiling.l1_ka in (None, tiling.l1[2]),
            tiling.l1_buffers,
            tiling.l0_buffers,
            tiling.l0c_buffers,
            tiling.pads,
        )

    def bound_us(self, tiling: MatmulTiling) -> float:
        return self._bounds.of(tiling)[0]

    def guess_us(self, tiling: MatmulTiling) -> float:
        m, n, l1_k = tiling.l1
        key = m, n, tiling.split_k, tiling.cores
        if key not in self._design_us:
            self._design_us[key] = self._guess_design_us(tiling)
        work_us, fixed_us = self._design_us[key]
        depth = self._problem.k / tiling.split_k
        row_bytes = (tiling.l1_ka or l1_k) * self._problem.input_bits / 8
        step_cycles = self._cube_cycles * _fractals(m) * _fractals(n) * tiling.l0[2]
        loss = (
            _ORDER_LOSS.get(tiling.order, 0)
            + _LONE_BUFFER_LOSS * (tiling.l1_buffers == 1 and l1_k < depth)
            + _LONE_BUFFER_LOSS * (tiling.l0_buffers == 1 and tiling.l0[2] < depth)
            + 0.02 * (min(_WHOLE_ROW_BYTES / row_bytes, depth / l1_k) + min(l1_k / depth, 1))
            + 0.1 * _STEP_CYCLES / (_STEP_CYCLES + step_cycles)
        )
        return work_us * (1 + loss) + fixed_us

    def _guess_design_us(self, tiling: MatmulTiling) -> tuple[float, float]:
        """The work's time, and the launch's."""
        problem, chip = self._problem, self._chip._chip
        depth = problem.k / tiling.split_k
        blocks = [
            (m, n, problem.batch * rows * columns * tiling.split_k)
            for m, rows in pieces(problem.m, tiling.l1[0])
            for n, columns in pieces(problem.n, tiling.l1[1])
        ]
        cores = min(tiling.cores or chip.core_counts["aic"], sum(each[2] for each in blocks))
        areas = [(float(_fractals(m) * _fractals(n)), count) for m, n, count in blocks]
        edges = [(float(m + n), count) for m, n, count in blocks]
        is_cold = not self._chip._options["warm_l2"]
        input_bytes = problem.batch * (problem.m + problem.n) * problem.k * problem.input_bits / 8
        hbm_cycles = input_bytes / chip.figure("memory.hbm_gb_per_s") / 1e3 * chip.freq_mhz
        cycles = (
            depth * self._cube_cycles * busiest_core(areas, cores),
            depth * self._load_cycles * busiest_core(edges, cores),
            depth * self._l2_cycles * sum(edge * count for edge, count in edges),
            hbm_cycles * is_cold,
        )
        work = math.fsum(each**_SOFTNESS for each in cycles) ** (1 / _SOFTNESS)
        launch_us = _core.launch_cycles(chip.spec, cores, 0, is_cold) / chip.freq_mhz
        return work / chip.freq_mhz, launch_us + _SPLIT_US * (tiling.split_k > 1)

    def effort(self, tiling: MatmulTiling) -> int:
        problem = self._problem
        m, n, l1_k = tiling.l1
        depth = ceil_div(problem.k, tiling.split_k)
        in_block = 3 * ceil_div(depth, tiling.l0[2]) + 3 * ceil_div(depth, l1_k) + 1
        blocks = problem.batch * ceil_div(problem.m, m) * ceil_div(problem.n, n) * tiling.split_k
        kinds = len(pieces(problem.m, m)) * len(pieces(problem.n, n))
        return (
            _RUN_EFFORT * (2 if tiling.split_k > 1 else 1)
            + blocks * (in_block + _BLOCK_EFFORT)
            + kinds * in_block * _FIRST_BLOCK_EFFORT
        )


def _fractals(side: int) -> int:
    return ceil_div(side, 16)
