"""The matmul tilings that fit a chip's buffers."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

from tilecast import Chip
from tilecast._base.rounding import ceil_div, round_up
from tilecast.ops import MatmulTiling
from tilecast.ops._matmul_tiling import Problem
from tilecast.ops._plan import Plan

_SUM_BYTES = 4
_BLOCK_SIZES = (16, 32, 64, 96, 128, 192, 256, 512)
_L0_DEPTHS_BYTES = (64, 128, 256, 512)
_L0_STEPS_IN_L1 = (1, 2, 4, 8)
_ORDERS = (("diagonal", 3), ("zn", 1), ("zn", 3), ("nz", 3))
_LEAST_SPLIT_BYTES = 256  # of K, for each part
_DEFAULTS = {field.name: field.default for field in dataclasses.fields(MatmulTiling)}

Tile = tuple[int, int, int]


def matmul_tilings(
    plan: Plan[MatmulTiling], default: MatmulTiling, chip: Chip
) -> Iterator[MatmulTiling]:
    return matmul_space(plan.problem, chip, default.l1[:2])


def block_tilings(
    plan: Plan[MatmulTiling], default: MatmulTiling, chip: Chip
) -> Iterator[MatmulTiling]:
    """For kernels that do not split K. They have no bound to prune by, so the space is small."""
    problem: Problem = plan.problem
    rows = _fractal_rows(chip)
    sides = [
        sorted({min(size, round_up(length, rows)) for size in (64, 128, 256, usual)})
        for length, usual in zip((problem.m, problem.n), default.l1, strict=False)
    ]
    for m, n in itertools.product(*sides):
        room = chip.capacity_bytes("L0C") // (m * n * _SUM_BYTES)
        if room == 0:
            continue
        # Rounds are taken as several, so that double buffers are on offer.
        tiles = [
            each[:2]
            for each in _tiles(problem, chip, m, n, problem.k, 2)
            if each[2:] == (2, 2, None)
        ]
        for l1, l0 in tiles[:3]:  # the deepest
            for order in ("diagonal", "rows") if problem.m > m and problem.n > n else ("diagonal",):
                yield MatmulTiling(l1, l0, l0c_buffers=min(room, 2), order=order)


def _fractal_rows(chip: Chip) -> int:
    return int(chip._chip.figure("cube.fractal_rows"))


def matmul_space(
    problem: Problem, chip: Chip, default_block: Sequence[int] = (16, 16)
) -> Iterator[MatmulTiling]:
    """Leaves out choices that would record the same instructions as another."""
    cores = chip.core_count("aic")
    sides = map(_block_sizes, (problem.m, problem.n), default_block, [_fractal_rows(chip)] * 2)
    for m, n in dict.fromkeys([*itertools.product(*sides), *_even_blocks(problem, chip)]):
        if m * n * _SUM_BYTES > chip.capacity_bytes("L0C"):
            continue
        rows, columns = ceil_div(problem.m, m), ceil_div(problem.n, n)
        blocks = problem.batch * rows * columns
        for split_k in _splits(problem, blocks, cores):
            rounds = ceil_div(blocks * split_k, cores)
            # Fewer cores launch sooner and share less, as long as they need no more rounds.
            counts = sorted({min(cores, blocks * split_k), ceil_div(blocks * split_k, rounds)})
            orders = _ORDERS if rounds > 1 and min(rows, columns) > 1 else _ORDERS[2:3]
            has_room = 2 * m * n * _SUM_BYTES <= chip.capacity_bytes("L0C")
            l0c_buffers = 2 if rounds > 1 and has_room else 1
            depth = ceil_div(problem.k, split_k)
            for l1, l0, l1_buffers, l0_buffers, l1_ka in _tiles(problem, chip, m, n, depth, rounds):
                for (order, band), count in itertools.product(orders, counts[::-1]):
                    yield _unchecked(
                        l1,
                        l0,
                        l1_buffers,
                        l0_buffers,
                        l0c_buffers,
                        order,
                        band,
                        count,
                        split_k,
                        l1_ka,
                    )


def _unchecked(*values: object) -> MatmulTiling:
    """These are right already, and checking thousands would take a tenth of a search."""
    tiling = object.__new__(MatmulTiling)
    vars(tiling).update(_DEFAULTS)
    vars(tiling).update(zip(_DEFAULTS, values, strict=False))
    return tiling


def _even_blocks(problem: Problem, chip: Chip) -> list[tuple[int, int]]:
    """Blocks of any size that no other beats both in the busiest core's sums and in its loads."""
    cores, unit = chip.core_count("aic"), _fractal_rows(chip)
    most_elements = chip.capacity_bytes("L0C") // _SUM_BYTES
    sides = [
        {
            round_up(ceil_div(length, ceil_div(length, size)), unit)
            for size in range(unit, _BLOCK_SIZES[-1] + 1, unit)
        }
        for length in (problem.m, problem.n)
    ]
    scored: dict[bool, list[tuple[float, float, int, int]]] = {False: [], True: []}
    for m, n in itertools.product(*sides):
        blocks = problem.batch * ceil_div(problem.m, m) * ceil_div(problem.n, n)
        for split_k in _splits(problem, blocks, cores) if m * n <= most_elements else ():
            share = ceil_div(blocks * split_k, cores) / split_k
            scored[split_k > 1].append((share * m * n, share * (m + n), m, n))
    found = []
    for alike in scored.values():
        least_loads = math.inf
        for _, loads, m, n in sorted(alike):
            if loads <= least_loads:
                least_loads = loads
                found.append((m, n))
    return found


def _block_sizes(length: int, default: int, fractal_rows: int) -> list[int]:
    whole = round_up(length, fractal_rows)
    return sorted({min(size, whole) for size in (*_BLOCK_SIZES, default)}, reverse=True)


def _splits(problem: Problem, blocks: int, cores: int) -> list[int]:
    """Splitting K pays only where the blocks leave cores idle."""
    most = min(cores // blocks, problem.k * problem.input_bits // 8 // _LEAST_SPLIT_BYTES)
    return sorted({1, max(most, 1), *(2**power for power in range(most.bit_length()))})


def _tiles(
    problem: Problem, chip: Chip, m: int, n: int, depth: int, rounds: int
) -> Iterator[tuple[Tile, Tile, int, int, int | None]]:
    bits = problem.input_bits
    block_elements = int(chip._chip.figure("vector.block_bytes")) * 8 // bits
    whole = round_up(depth, max(block_elements, _fractal_rows(chip)))
    l1_bytes = chip.capacity_bytes("L1")

    def size_bytes(width: int, k: int) -> int:
        return width * k * bits // 8

    def with_buffers(depths: set[int]) -> Iterator[tuple[int, int]]:
        for k in sorted(depths, reverse=True):
            if k < depth or rounds > 1:  # else a core loads one tile in all
                yield k, 2
            yield k, 1

    l0_depths = {min(size * 8 // bits, whole) for size in _L0_DEPTHS_BYTES}
    for l0_k, l0_buffers in with_buffers(l0_depths):
        if any(
            l0_buffers * size_bytes(width, l0_k) > chip.capacity_bytes(buffer)
            for width, buffer in ((m, "L0A"), (n, "L0B"))
        ):
            continue
        l1_depths = {min(l0_k * steps, round_up(depth, l0_k)) for steps in _L0_STEPS_IN_L1}
        for l1_k, l1_buffers in with_buffers(l1_depths):
            a_bytes, b_bytes = (l1_buffers * size_bytes(width, l1_k) for width in (m, n))
            if a_bytes + b_bytes > l1_bytes:
                continue
            tiles = (m, n, l1_k), (m, n, l0_k), l1_buffers, l0_buffers
            yield *tiles, None
            # A's rows grow longer with its depth, so it gets the room that both cannot use.
            if l1_k < depth and 2 * a_bytes + b_bytes <= l1_bytes < 2 * (a_bytes + b_bytes):
                yield *tiles, 2 * l1_k
