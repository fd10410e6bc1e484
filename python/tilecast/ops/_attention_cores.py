"""What both passes of attention do on a cube core and its vector cores.

A long call takes these steps very often. So they read the chip's figures once, and the largest
are repeatable.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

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
_MASK_ROW_KEYS = 128  # that attention_mask_row is for; the library's mask is as wide as the tile
_BAND_ROWS = 16  # that one instruction masks
_CUBE_AND_ITS_VECTORS = 2  # the mode of the flags

_Item = TypeVar("_Item")


class Edge(NamedTuple):
    """Where the causal mask crosses some rows of scores. Each later position keeps one more."""

    caps: Tensor
    visible: int  # scores that the first row keeps
    head: int  # of the first row, among the `heads` rows of its position
    heads: int


@functools.lru_cache(maxsize=4096)
def cuts(length: int, step: int, start: int = 0) -> tuple[slice, ...]:
    return tuple(cut(length, step, start))


def in_stretches(
    items: Sequence[_Item], cost: Callable[[_Item], int], cores: int
) -> list[list[_Item]]:
    """Each core takes neighbouring items, of about equal cost in all."""
    costs = [cost(item) for item in items]
    lists: list[list[_Item]] = [[] for _ in range(cores)]
    total, done = sum(costs), 0
    for item, each in zip(items, costs, strict=True):
        lists[(2 * done + each) * cores // (2 * total)].append(item)
        done += each
    return lists


def step_share(rows: int) -> float:
    """Heads of a short sequence are assumed to share one step's scalar work in the library."""
    return min(rows / L0C_SIDE, 1)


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

    def _add_product(self, left: Tensor, right: Tensor, total: Tensor) -> None:
        (rows, depth), (_, columns) = shape_of(left), shape_of(right)
        fractal = self._fractal
        most_depth = self._l0_elements // round_up(max(rows, columns), fractal)
        for step in cuts(depth, max(most_depth // fractal, 1) * fractal):
            x, y = Tensor("L0A"), Tensor("L0B")
            x.load(left[:, step])
            y.load(right[step])
            mmad(x, y, total)()

    @Target.repeatable
    def multiply(
        self, pairs: Sequence[tuple[Tensor, Tensor]], target: Tensor, is_added: bool = False
    ) -> None:
        """The sum of each left @ right, from L1 to GM or to the two vector cores' UB."""
        split = "rows" if target.mem_type == "UB" else None
        for columns in cuts(shape_of(target)[1], L0C_SIDE):
            total = Tensor("L0C")
            for left, right in pairs:
                self._add_product(left, right[:, columns], total)
            target[:, columns].load(total, atomic_add=is_added, split=split)

    def reduce(self, tile: Tensor, width: int, instructions: Sequence[Any], out: Tensor) -> None:
        """Each row to one value of `out`. Going by blocks first is quicker on long rows."""
        block_op, row_op = instructions
        if width > self._repeat and width % self.block == 0:
            (tile,) = block_op(tile, Tensor("UB"), self.block)()
            width //= self.block
        row_op(tile, out, width)()

    def edge(
        self, lane: int, visible: int, width: int, head: int = 0, heads: int = 1
    ) -> Edge | None:
        """None if the mask hides none of `width` scores."""
        if visible >= width:
            return None
        if lane not in self._caps:
            self._caps[lane] = _staircase(_BAND_ROWS + self.block)
        return Edge(self._caps[lane], visible, head, heads)

    def mask(self, scores: Tensor, edge: Edge, first_row: int) -> None:
        """An operand starts on a block, so the blocks that the edge crosses are capped."""
        (rows, width), block, (caps, visible, head, heads) = shape_of(scores), self.block, edge
        position, head = divmod(first_row + head, heads)
        visible += position
        if visible >= width:
            return
        if self.mask_row_cycles:
            scalar(self.mask_row_cycles * rows * width // _MASK_ROW_KEYS)
        for stretch in cuts(rows, _BAND_ROWS if heads == 1 else heads, -head):
            band = slice(max(stretch.start, 0), stretch.stop)
            steps = band.stop - band.start if heads == 1 else 1
            first = visible + (stretch.start + head) // heads
            base = first // block * block
            low, high = max(base, 0), min(round_up(first + steps - 1, block), width)
            if low < high:
                crossed, top = scores[band, low:high], first - base
                vmin(crossed, caps[top : top + steps, low - base : high - base], crossed)()
            if high < width:
                hidden = scores[band, max(high, 0) :]
                vector_dup(_MASKED, hidden, shape_of(hidden))()


def _staircase(side: int) -> Tensor:
    """The least of some scores and row i keeps the first i scores, and masks the others."""
    (caps,) = vector_dup(_MASKED, Tensor("UB", "FP32"), [side, side])()
    for kept in range(1, side):
        vector_dup(math.inf, caps[kept, :kept], [kept])()
    return caps
