"""A matmul's tiling: what it holds, the library's choice of it, and the order of its blocks."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tilecast import Chip

from ._checks import (
    as_choice,
    as_count,
    check_counts,
    check_length,
    refuse,
)
from ._common import (
    ceil_div,
    cut,
    fractal_rows,
    round_up,
)
from ._library import RULES

ORDERS = ("diagonal", "rows", "zn", "nz", "columns")
LIBRARIES = ("catlass", "ascendc")
_L2_SHARE = RULES["matmul_region_mib"] / RULES["matmul_region_l2_mib"]


@dataclass(frozen=True)
class MatmulTiling:
    """The tiling of the matmuls and of `conv2d`. One core computes one `l1` block of the output.

    Args:
        l1: The tile in L1, as (m, n, k).
        l0: The tile in L0A and L0B, as (m, n, k).
        l1_buffers: The buffers per operand in L1.
        l0_buffers: The buffers in each of L0A and L0B.
        l0c_buffers: The buffers in L0C.
        order: The order of the blocks: "diagonal" (as in MatMulV3), "rows", "columns", or CATLASS's
            "zn" or "nz".
        band: The rows or columns of blocks in one band of "zn" or "nz".
        cores: The number of cube cores. None uses all.
        split_k: The number of parts that K is split into, for different cores. Only `matmul` splits
            K.
        l1_ka: The k of A's tile in L1: a multiple or a divisor of the k in `l1`. None uses that k.
        unit_flag: True lets the copy out of L0C start while the last `mmad` runs.
        pads: False stops the vector cores from padding an operand first.
        library: "catlass" or "ascendc" pads, splits K and launches as that library does.
        share: The rows and columns of blocks that one core takes. With None, the cores take blocks
            in turn.
    """

    l1: tuple[int, int, int]
    l0: tuple[int, int, int]
    l1_buffers: int = 2
    l0_buffers: int = 2
    l0c_buffers: int = 1
    order: str = "diagonal"
    band: int = 3
    cores: int | None = None
    split_k: int = 1
    l1_ka: int | None = None
    unit_flag: bool = True
    pads: bool = True
    library: str | None = None
    share: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name in ("l1", "l0"):
            tile = getattr(self, name)
            if not hasattr(tile, "__len__") or len(tile) != 3:
                refuse(f"MatmulTiling.{name} is {tile!r} but must be (m, n, k)")
            object.__setattr__(
                self,
                name,
                tuple(as_count(dim, f"MatmulTiling.{name}", 2**31) for dim in tile),
            )
        check_counts(
            self, "l1_buffers", "l0_buffers", "l0c_buffers", "band", "cores", "split_k", "l1_ka"
        )
        object.__setattr__(self, "order", as_choice(self.order, "MatmulTiling.order", ORDERS))
        for name in ("unit_flag", "pads"):
            if getattr(self, name) not in (True, False):
                refuse(f"MatmulTiling.{name} is {getattr(self, name)!r} but must be True or False")
        if self.library is not None:
            library = as_choice(self.library, "MatmulTiling.library", LIBRARIES)
            object.__setattr__(self, "library", library)
        if self.share is not None:
            if not hasattr(self.share, "__len__") or len(self.share) != 2:
                refuse(f"MatmulTiling.share is {self.share!r} but must be (rows, columns)")
            share = tuple(as_count(each, "MatmulTiling.share", 2**31) for each in self.share)
            object.__setattr__(self, "share", share)
        if any(inner > outer for inner, outer in zip(self.l0, self.l1, strict=True)):
            refuse(f"MatmulTiling: the L0 tile {self.l0} is larger than the L1 tile {self.l1}")
        shallow, deep = sorted((self.l1_ka or self.l1[2], self.l1[2]))
        if deep % shallow or shallow < self.l0[2]:
            refuse(
                f"MatmulTiling.l1_ka is {self.l1_ka} but must be a multiple of l1's k, "
                f"{self.l1[2]}, or a divisor of it of at least l0's k, {self.l0[2]}"
            )

    @property
    def _adds_atomically(self) -> bool:
        return self.library == "ascendc" and self.split_k > 1


@dataclass(frozen=True)
class Problem:
    batch: int
    m: int
    n: int
    k: int
    input_bits: int
    out_bits: int
    a_is_transposed: bool
    b_is_transposed: bool
    has_columns_data: bool  # a bias or scales, which take room in L1
    hf32: bool = False


def split_depth(problem: Problem, tiling: MatmulTiling) -> int:
    """How much of K each split takes, in whole L0 tiles. The last may take less."""
    return round_up(ceil_div(problem.k, tiling.split_k), tiling.l0[2])


def split_parts(problem: Problem, tiling: MatmulTiling) -> list[slice]:
    """CATLASS deals out whole L1 tiles, and the first parts get one more."""
    if tiling.library != "catlass":
        return list(cut(problem.k, split_depth(problem, tiling)))
    tiles = ceil_div(problem.k, tiling.l1[2])
    count = min(tiling.split_k, tiles)
    each, extra = divmod(tiles, count)
    starts = [(part * each + min(part, extra)) * tiling.l1[2] for part in range(count)]
    return list(itertools.starmap(slice, itertools.pairwise([*starts, problem.k])))


def check_unsplit(kernel: str, problem: Problem, tiling: MatmulTiling) -> None:
    """For a kernel that does not split K. It also refuses a matrix too large to record."""
    if tiling.split_k != 1:
        refuse(f"{kernel}: the tiling's split_k is {tiling.split_k} but must be 1")
    if tiling.library or tiling.share:
        refuse(f"{kernel}: the tiling's library and share must be None; only matmul takes them")
    check_length(kernel, 2 * math.prod(map(ceil_div, (problem.m, problem.n, problem.k), tiling.l0)))


def _base_block(problem: Problem, cores: int, l0c_bytes: int) -> tuple[int, int, int]:
    """(m, n, bytes of k)"""
    m, n = round_up(problem.m, fractal_rows()), round_up(problem.n, fractal_rows())
    both_transposed = problem.a_is_transposed and problem.b_is_transposed
    base_m, base_n = (
        (256, 256) if l0c_bytes >= 256 * 256 * 4 else (256, 128) if both_transposed else (128, 256)
    )
    if problem.batch * ceil_div(m, base_m) * ceil_div(n, base_n) >= cores and min(m, n) >= 256:
        return base_m, base_n, 128
    if max(m, n, problem.k) <= 128:  # quicker than launching more cores
        return m, n, 128

    def shrunk(most_m: int, most_n: int, k_bytes: int) -> tuple[int, int, int]:
        row_blocks = max(cores // (problem.batch * ceil_div(n, most_n)), 1)
        return (
            min(round_up(ceil_div(m, row_blocks), fractal_rows()), most_m),
            min(most_n, n),
            k_bytes,
        )

    def traffic(block: tuple[int, int, int]) -> int:
        return (block[0] + block[1]) * ceil_div(
            problem.batch * ceil_div(m, block[0]) * ceil_div(n, block[1]), cores
        )

    shapes = [(128, 256, 128), (128, 128, 256)] + (
        [] if problem.has_columns_data else [(64, 512, 64)]
    )
    return min((shrunk(*shape) for shape in shapes), key=traffic)


def default_matmul_tiling(problem: Problem, may_split_k: bool = True) -> MatmulTiling:
    """The rules of Huawei's MatMulV3."""
    chip = Chip.current()
    cores = chip.core_count("aic")
    base_m, base_n, k_bytes = _base_block(problem, cores, chip.capacity_bytes("L0C"))
    split_k = 1
    square_blocks = problem.batch * ceil_div(problem.m, 128) * ceil_div(problem.n, 128)
    only_b_transposed = problem.b_is_transposed and not problem.a_is_transposed
    if (
        may_split_k
        and problem.k >= RULES["matmul_split_k_per_core"] * cores
        and square_blocks * 2 < cores
        and not only_b_transposed
    ):
        base_m, base_n, k_bytes = (
            min(round_up(problem.m, fractal_rows()), 128),
            min(round_up(problem.n, fractal_rows()), 128),
            256,
        )
        split_k = cores // max(square_blocks, 1)
    tiling = _deepest_tiles(problem, base_m, base_n, k_bytes, split_k)
    # The basic path has one L0C buffer, and lets the unit flag overlap the store.
    is_basic = split_k == 1 and chip.has_path("L0C", "GM")
    return replace(tiling, l0c_buffers=1) if is_basic else tiling


def tiling_of_block(problem: Problem, base_m: int, base_n: int, k_bytes: int) -> MatmulTiling:
    """For the kernels whose B is no deeper in L1 than their A."""
    tiling = _deepest_tiles(problem, base_m, base_n, k_bytes, 1)
    m, n, k = tiling.l1
    return replace(tiling, l1=(m, n, min(k, tiling.l1_ka or k)))


def _deepest_tiles(
    problem: Problem, base_m: int, base_n: int, k_bytes: int, split_k: int
) -> MatmulTiling:
    """With this L0 tile, and the deepest L1 tiles that fit."""
    chip = Chip.current()
    base_m, base_n = max(base_m, fractal_rows()), max(base_n, fractal_rows())

    base_k = k_bytes * 8 // problem.input_bits
    l1_bytes = chip.capacity_bytes("L1")
    base_bytes = [round_up(side, 32) * k_bytes for side in (base_m, base_n)]
    depths = [l1_bytes // 2 // each for each in base_bytes]  # in base blocks, for two buffers
    # A bias and scales need room beside the operands: up to 4 and 8 bytes a column, twice.
    columns_bytes = 2 * 12 * base_n if problem.has_columns_data else 0
    if sum(map(operator.mul, depths, base_bytes)) + columns_bytes > l1_bytes:
        depths[base_n < base_m] //= 2
    steps_a, steps_b = (_aligned_steps(each // 2, k_bytes, problem.k / base_k) for each in depths)
    fewer = min(steps_a, steps_b)
    has_room = 2 * base_m * base_n * 4 <= chip.capacity_bytes("L0C")
    return MatmulTiling(
        l1=(base_m, base_n, base_k * (steps_b // fewer * fewer)),
        l0=(base_m, base_n, base_k),
        l0c_buffers=2 if has_room else 1,
        split_k=split_k,
        l1_ka=base_k * (steps_a // fewer * fewer),
    )


def _aligned_steps(most: int, step_bytes: int, steps_in_k: float) -> int:
    """A tile that leaves some of K for later holds whole cache lines, or half a line."""
    steps = max(most, 1)
    for unit_bytes in (512, 256):
        if steps < steps_in_k and steps * step_bytes > unit_bytes:
            return next(
                (each for each in range(steps, 0, -1) if each * step_bytes % unit_bytes == 0), steps
            )
    return steps


def region_blocks(problem: Problem, tiling: MatmulTiling, cores: int) -> tuple[int, int]:
    """The height and width of a region: one that fits L2, or else one round of the cores."""
    block_m, block_n, _ = tiling.l1
    rows, columns = ceil_div(problem.m, block_m), ceil_div(problem.n, block_n)
    limit_bits = Chip.current().capacity_bytes("L2") * _L2_SHARE * 8

    def fits(height: int, width: int) -> bool:
        m, n = height * block_m, width * block_n
        return (m + n) * problem.k * problem.input_bits + m * n * problem.out_bits <= limit_bits

    if fits(rows, columns):
        return 4, max(cores // 4, 1)
    row_cuts = column_cuts = 1
    height, width = rows, columns
    while not fits(height, width) and height * width > cores:
        if width == 1 or (height > 1 and height * block_m >= width * block_n):
            row_cuts += 1
        else:
            column_cuts += 1
        height, width = ceil_div(rows, row_cuts), ceil_div(columns, column_cuts)
    return height, width


def _bands(length: int, width: int, band: int) -> Iterator[tuple[int, int]]:
    for number, rows in enumerate(cut(length, band)):
        for column in range(width)[:: -1 if number % 2 else 1]:
            yield from ((row, column) for row in range(rows.start, rows.stop))


def block_order(problem: Problem, tiling: MatmulTiling, cores: int) -> Iterator[tuple[int, int]]:
    """The (row, column) of each output block. Cores take them in turn."""
    rows, columns = ceil_div(problem.m, tiling.l1[0]), ceil_div(problem.n, tiling.l1[1])
    if tiling.order == "nz":
        yield from ((row, column) for column, row in _bands(columns, rows, tiling.band))
    elif tiling.order == "columns":
        yield from ((row, column) for column in range(columns) for row in range(rows))
    elif tiling.order != "diagonal":
        yield from (
            _bands(rows, columns, tiling.band)
            if tiling.order == "zn"
            else (divmod(i, columns) for i in range(rows * columns))
        )
    else:
        region_height, region_width = region_blocks(problem, tiling, cores)
        for down, across in _bands(
            ceil_div(rows, region_height), ceil_div(columns, region_width), 1
        ):
            top, left = down * region_height, across * region_width
            height, width = min(region_height, rows - top), min(region_width, columns - left)
            period = math.lcm(height, width)
            yield from (
                (top + i % height, left + (i + i // period) % width) for i in range(height * width)
            )
