"""What all kernels that only move data share: buffers, cutting into tiles, and sharing them out."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tilecast import Chip, Tensor, vtranspose
from tilecast.ops import Target

from ._checks import check_counts, check_length, check_tensors, refuse
from ._common import bits_of, block_bytes, ceil_div, cores_to_use, cut, round_up, set_up, shape_of
from ._library import predicts_library, scalar_cycles
from ._plan import Plan

LEAST_TILE_BYTES = 4096  # holds the smallest matrix that any move transposes
_TILE_STEP_BYTES = 512
_BYTES_WORTH_A_CORE = 4096
# Past these, row-by-row and scalar copies take much longer than the library's shuffles in UB.
_MOST_SLOW_STEPS_OF_LIBRARY = 64
_MOST_SHORT_RUNS_OF_LIBRARY = 512
_SLOW_STEPS_A_WAIT = 8  # for GM
WORDS = {8: "INT8", 16: "INT16", 32: "INT32"}

Box = tuple[slice, ...]


@dataclass(frozen=True)
class CopyTiling:
    """The tiling of the kernels that only move data.

    Args:
        tile_bytes: The size of each buffer in UB, at least 4,096. Tiles shrink so that all cores
            get equally many.
        buffers: The buffers of each queue; 2 gives double buffering.
        cores: The number of vector cores. None uses all.
    """

    tile_bytes: int
    buffers: int = 2
    cores: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "tile_bytes", "buffers", "cores")
        if self.tile_bytes < LEAST_TILE_BYTES:
            refuse(
                f"CopyTiling.tile_bytes is {self.tile_bytes} but must be at least "
                f"{LEAST_TILE_BYTES}"
            )


class Workspace:
    """One core's buffers, and its copies between them and GM."""

    def __init__(self, tiling: CopyTiling, stands_for_library: bool, is_first: bool) -> None:
        self._tiling = tiling
        self.stands_for_library = stands_for_library
        self._buffers: dict[tuple[str, int], Tensor] = {}
        self._tiles: dict[object, Tensor] = {}
        self._turns = {"in": 0, "out": 0, "spare": 0}
        self._slow_steps_left = _MOST_SLOW_STEPS_OF_LIBRARY if stands_for_library else math.inf
        self._short_runs_left = _MOST_SHORT_RUNS_OF_LIBRARY
        self._counts_runs = stands_for_library and is_first  # the other cores are alike
        self._copies_any_width = Target.has("unaligned_copy")
        self.held: tuple[object, Tensor] | None = None  # a tile that may be stored again

    def take(self, pool: str, dtype: str | None, *shape: int) -> Tensor:
        """A tile in the pool's next buffer. "spare" has one buffer; "in" and "out" take turns."""
        turn = self._turns[pool]
        if pool != "spare":
            self._turns[pool] = (turn + 1) % self._tiling.buffers
        key = pool, turn, dtype, shape
        if (tile := self._tiles.get(key)) is None:
            if (pool, turn) not in self._buffers:
                # Transposes carry a tile's padding along, and what it holds does not matter.
                size = round_up(self._tiling.tile_bytes, block_bytes())
                self._buffers[pool, turn] = Tensor("UB", "INT8", [size], "ND", is_inited=True)
            flat = self._buffers[pool, turn].view(dtype)
            tile = self._tiles[key] = flat[: math.prod(shape)].reshape(shape)
        return tile

    def copy(self, target: Tensor, source: Tensor, reads_padding: bool = False) -> None:
        """Between GM and rows in UB that each start on a block."""
        if self._copies_any_width:
            target.load(source)
            return
        is_load = source.mem_type == "GM"
        *outer, width = shape_of(target if is_load else source)
        whole = width - width % block_of(source)
        if whole == width:
            target.load(source)
            return
        rows = math.prod(outer)
        in_gm = source if is_load else target
        if shape_of(in_gm)[-1] != width or (width > 1 and in_gm.strides[-1] != 1):
            self.spend_slow_steps(rows * width * (_SLOW_STEPS_A_WAIT if is_load else 1))
            _copy_by_scalars(target, source)
            return
        if whole:
            columns(target, slice(whole)).load(columns(source, slice(whole)))
        ends = (_rows(columns(each, slice(whole, width))) for each in (target, source))
        for written, read in zip(*ends, strict=True):
            if not is_load:
                self.spend_slow_steps(width - whole)
                _copy_by_scalars(written, read)
            elif reads_padding:  # the load would overwrite it
                self.spend_slow_steps(_SLOW_STEPS_A_WAIT)
                alone = Tensor("UB")
                alone.load(read)
                _copy_by_scalars(written, alone)
            else:
                self.spend_slow_steps(1)
                written.load(read)

    def count_short_runs(self, *in_gm: Tensor, least_fair_pitch_bytes: float = math.inf) -> None:
        """Refuses to stand for the library with many requests of under a block each."""
        for tensor in in_gm if self._counts_runs else ():
            run, element_bytes = 1, bits_of(tensor.dtype) // 8
            for dim, stride in zip(shape_of(tensor)[::-1], tensor.strides[::-1], strict=True):
                if dim > 1 and stride != run:
                    is_fair = abs(stride) * element_bytes >= least_fair_pitch_bytes
                    if run < block_of(tensor) and not is_fair:
                        self._short_runs_left -= math.prod(shape_of(tensor)) // run
                    break
                run *= dim
        if self._short_runs_left < 0:
            refuse("how the library moves so many pieces of under a block each is not modelled")

    def spend_slow_steps(self, steps: int) -> None:
        self._slow_steps_left -= steps
        if self._slow_steps_left < 0:
            refuse(
                "this chip copies only whole blocks, and how the library moves many rows that "
                "end inside one is not modelled"
            )


def _copy_by_scalars(target: Tensor, source: Tensor) -> None:
    for index in range(math.prod(shape_of(source))):
        target.set_value(index, source.get_value(index))


def _rows(tensor: Tensor) -> Iterable[Tensor]:
    outer = shape_of(tensor)[:-1]
    return (tensor[row] for row in itertools.product(*map(range, outer))) if outer else [tensor]


class Move(Protocol):
    """A part of a kernel's work. Moves of one kernel write different bytes."""

    size_bytes: int
    pools: tuple[str, ...]
    least_tile_bytes: int  # counts only where it is over LEAST_TILE_BYTES

    def tasks(self, tile_bytes: int, cores: int) -> Sequence[Sequence[Any]]:
        """Lists of tiles. The tiles of one list may overlap, so one core does them all."""

    def record(self, tile: Any, workspace: Workspace) -> None: ...


def bytes_of(tensor: Tensor) -> int:
    return math.prod(shape_of(tensor)) * bits_of(tensor.dtype) // 8


def block_of(tensor: Tensor) -> int:
    """The elements in a block."""
    return block_bytes() * 8 // bits_of(tensor.dtype)


def columns(tensor: Tensor, part: slice) -> Tensor:
    return tensor[(*[slice(None)] * (len(shape_of(tensor)) - 1), part)]


def swapped(tile: Tensor, target: Tensor) -> Tensor:
    return vtranspose(tile, target, swap_axes=True)()[0]


def cut_in_blocks(length: int, step: int, block: int) -> list[list[slice]]:
    """For chips that copy only whole blocks: a ragged end becomes a block that steps back."""
    if length < block or length % block == 0:
        return [[piece] for piece in cut(length, step)]
    groups = [[piece] for piece in cut(length - length % block, step)]
    groups[-1].append(slice(length - block, length))
    return groups


def boxes(
    dims: Sequence[int],
    extents: Sequence[int],
    cores: int,
    grains: dict[int, int],
    whole_blocks: dict[int, int],
) -> list[list[Box]]:
    """Tiles of at most `extents`, as tasks.

    The axes in `grains` shrink in that order, to multiples of their grain, until all cores have
    as many tiles. Those in `whole_blocks` are cut by `cut_in_blocks`.
    """
    extents = list(extents)
    count = math.prod(map(ceil_div, dims, extents))
    check_length("the kernel", 2 * count)
    wanted = round_up(count, cores)
    for axis, grain in grains.items():
        others = count // ceil_div(dims[axis], extents[axis])
        even = round_up(ceil_div(dims[axis], wanted // others), grain)
        extents[axis] = min(even, extents[axis])
        count = others * ceil_div(dims[axis], extents[axis])
        if extents[axis] > grain:
            break
    cuts = [
        cut_in_blocks(dim, extent, whole_blocks.get(axis, 1))
        for axis, (dim, extent) in enumerate(zip(dims, extents, strict=True))
    ]
    return [list(itertools.product(*groups)) for groups in itertools.product(*cuts)]


def check_movable(kernel: str, **tensors: Tensor) -> None:
    """All are ND, and have one dtype of whole bytes."""
    check_tensors(kernel, **tensors)
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if tensor.dtype != first.dtype:
            refuse(f"{kernel}: {name} is {tensor.dtype} but must be {first.dtype}, as {first_name}")
        if tensor.format != "ND":
            refuse(f"{kernel}: {name} has format {tensor.format} but must have ND")
    if bits_of(first.dtype) < 8:
        refuse(f"{kernel}: {first_name} is {first.dtype}, but elements must be whole bytes")


def least_tile_bytes(moves: Sequence[Move]) -> int:
    return max([LEAST_TILE_BYTES, *(move.least_tile_bytes for move in moves)])


def fits(move: Move) -> bool:
    return move.least_tile_bytes <= largest_tile_bytes([move], 2, Chip.current())


def largest_tile_bytes(moves: Sequence[Move], buffers: int, chip: Chip) -> int:
    pools = {pool for move in moves for pool in move.pools}
    count = sum(1 if pool == "spare" else buffers for pool in pools) or 1
    steps = (chip.capacity_bytes("UB") // _TILE_STEP_BYTES - 1) // count
    return max(steps * _TILE_STEP_BYTES, LEAST_TILE_BYTES)


def _default_tiling(moves: Sequence[Move]) -> CopyTiling:
    chip = Chip.current()
    cores = max(ceil_div(sum(move.size_bytes for move in moves), _BYTES_WORTH_A_CORE), 1)
    return CopyTiling(largest_tile_bytes(moves, 2, chip), 2, min(cores, chip.core_count("aiv")))


def _record(moves: Sequence[Move], tiling: CopyTiling, setup_name: str) -> None:
    cores = cores_to_use("aiv", tiling.cores)
    if tiling.tile_bytes < (least := least_tile_bytes(moves)):
        refuse(f"CopyTiling.tile_bytes is {tiling.tile_bytes}, but these shapes need {least}")
    total_bytes = sum(move.size_bytes for move in moves)
    shares: dict[int, list[tuple[Move, Any]]] = {}
    done_bytes = 0
    for move in moves:
        tasks = move.tasks(tiling.tile_bytes, max(round(cores * move.size_bytes / total_bytes), 1))
        for number, tiles in enumerate(tasks):
            middle = done_bytes + move.size_bytes * (number + 0.5) / len(tasks)
            share = shares.setdefault(int(middle * cores / total_bytes), [])
            share += [(move, tile) for tile in tiles]
        done_bytes += move.size_bytes
    if not shares:
        return
    work = list(shares.values())
    for core in Chip.current().blocks(len(work), "aiv"):
        set_up(scalar_cycles(setup_name), core, len(work))
        workspace = Workspace(tiling, stands_for_library=predicts_library(), is_first=core == 0)
        for move, tile in work[core]:
            move.record(tile, workspace)


def plan_moves(
    op_type: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    tiling: CopyTiling | None,
    make_moves: Callable[[], Iterable[Move]],
    setup_name: str,
) -> Plan[CopyTiling]:
    """`setup_name` is that of the library's set-up cost."""
    is_empty = all(0 in shape_of(each) for each in outputs)
    moves = [] if is_empty else [move for move in make_moves() if move.size_bytes]
    return Plan(
        op_type,
        inputs,
        outputs,
        CopyTiling,
        tiling,
        lambda: _default_tiling(moves),
        lambda chosen: _record(moves, chosen, setup_name),
        problem=moves,
    )
