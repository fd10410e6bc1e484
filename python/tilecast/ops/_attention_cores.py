"""What both passes of attention do on a cube core and its vector cores.

These steps run a million times in a long call, so what they need of the chip is read once.
"""

from __future__ import annotations

import functools
import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from tilecast import (
    Chip,
    Core,
    Tensor,
    cross_core_set_flag,
    cross_core_wait_flag,
    mmad,
    scalar,
    set_flag,
    vconv,
    vector_dup,
    vmin,
    wait_flag,
)
from tilecast.ops import Target

from ._common import block_bytes, cut, fractal_rows, repeat_bytes, round_up, shape_of
from ._library import RULES, scalar_cycles

FP32_BYTES = 4
SLOTS = 2  # of a workspace; each hand-over has one flag id for each
L0C_SIDE = 128  # of the tile that one chain of mmads fills

_MASKED = -1e30
_BAND_ROWS = 16  # that one instruction masks
_CUBE_AND_ITS_VECTORS = 2  # the mode of the flags

_Item = TypeVar("_Item")


@functools.lru_cache(maxsize=4096)
def cuts(length: int, step: int, start: int = 0) -> tuple[slice, ...]:
    return tuple(cut(length, step, start))


def shared_out(
    items: Iterable[_Item], cost: Callable[[_Item], int], cores: int
) -> list[list[_Item]]:
    """Each item goes, in order, to the core that has the least work so far."""
    lists: list[list[_Item]] = [[] for _ in range(cores)]
    loads = [(0, core) for core in range(cores)]
    for item in items:
        load, core = loads[0]
        lists[core].append(item)
        heapq.heapreplace(loads, (load + cost(item), core))
    return lists


def vectors_of_a_cube() -> int:
    chip = Chip.current()
    return min(chip.core_count("aiv") // chip.core_count("aic"), 2)


def in_ub(source: Tensor) -> Tensor:
    tile = Tensor("UB")
    tile.load(source)
    return tile


def in_l1(source: Tensor) -> Tensor:
    tile = Tensor("L1", format="NZ")
    tile.load(source)
    return tile


def narrowed(tile: Tensor, dtype: str | None) -> Tensor:
    """From FP32 to the cube's input type."""
    return tile if dtype == "FP32" else vconv(tile, Tensor(tile.mem_type), dtype)()[0]


class CoreGroup:
    def __init__(self, number: int) -> None:
        count = vectors_of_a_cube()
        self.vectors = [Core(f"aiv{number * count + lane}") for lane in range(count)]
        self.block = block_bytes() // FP32_BYTES
        # On other chips the two units are one core, and flags between its pipes do.
        self._is_split = Target.has("cross_core_flags")
        self._repeat = repeat_bytes() // FP32_BYTES
        self._fractal = fractal_rows()
        self._l0_elements = RULES["attention_l0_tile_elements"]
        self._ub_elements = RULES["attention_ub_tile_elements"]
        self.mask_row_cycles = scalar_cycles("attention_mask_row")
        self._caps: dict[int, Tensor] = {}  # by lane

    def ub_rows(self, width: int) -> int:
        """Of a tile. With whole blocks of rows, a value for each row also starts on a block."""
        return max(self._ub_elements // width // self.block, 1) * self.block

    def signal(self, pipe: str, flag: int) -> None:
        """Tells the other side that `pipe` has written the workspace."""
        if self._is_split:
            cross_core_set_flag(_CUBE_AND_ITS_VECTORS, pipe, flag)
        else:
            set_flag(pipe, "PIPE-MTE2", flag)

    def wait(self, pipe: str, flag: int, reader: str = "PIPE-MTE2") -> None:
        if self._is_split:
            cross_core_wait_flag(flag, _CUBE_AND_ITS_VECTORS, reader)
        else:
            wait_flag(pipe, "PIPE-MTE2", flag)

    def product(self, left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor:
        """left @ right, from L1 into a new tensor in L0C, or added to `total`."""
        (rows, depth), (_, columns) = shape_of(left), shape_of(right)
        total = Tensor("L0C") if total is None else total
        fractal = self._fractal
        most_depth = self._l0_elements // round_up(max(rows, columns), fractal)
        for step in cuts(depth, max(most_depth // fractal, 1) * fractal):
            x, y = Tensor("L0A"), Tensor("L0B")
            x.load(left[:, step])
            y.load(right[step])
            mmad(x, y, total)()
        return total

    def reduce(self, tile: Tensor, width: int, instructions: Sequence[Any], out: Tensor) -> None:
        """Each row to one value of `out`. Going by blocks first is quicker on long rows."""
        block_op, row_op = instructions
        if width > self._repeat and width % self.block == 0:
            (tile,) = block_op(tile, Tensor("UB"), self.block)()
            width //= self.block
        row_op(tile, out, width)()

    def mask(self, scores: Tensor, visible: int, lane: int, is_one_position: bool = False) -> None:
        """The first row keeps `visible` scores, and the row of each later position one more.

        An operand starts on a block, so the blocks that the edge crosses are capped.
        """
        (rows, width), block = shape_of(scores), self.block
        if visible >= width:
            return
        if self.mask_row_cycles:
            scalar(self.mask_row_cycles * rows)
        if lane not in self._caps:
            self._caps[lane] = _staircase(_BAND_ROWS + block)
        for band in cuts(rows, rows if is_one_position else _BAND_ROWS):
            steps = 1 if is_one_position else band.stop - band.start
            first = visible + band.start
            base = first // block * block
            low, high = max(base, 0), min(round_up(first + steps - 1, block), width)
            if low < high:
                edge = scores[band, low:high]
                top = first - base
                vmin(edge, self._caps[lane][top : top + steps, low - base : high - base], edge)()
            if high < width:
                hidden = scores[band, max(high, 0) :]
                vector_dup(_MASKED, hidden, shape_of(hidden))()


def _staircase(side: int) -> Tensor:
    """The least of some scores and row i keeps the first i scores, and masks the others."""
    (caps,) = vector_dup(_MASKED, Tensor("UB", "FP32"), [side, side])()
    for kept in range(1, side):
        vector_dup(math.inf, caps[kept, :kept], [kept])()
    return caps
