"""The loop that all elementwise kernels share: tile, load, compute, store."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tilecast import Chip, Queue, Tensor, scalar

from ._checks import (
    check_counts,
    check_length,
)
from ._common import (
    bits_of,
    block_bytes,
    ceil_div,
    converted,
    cores_to_use,
    cut,
    round_up,
    set_up,
    shape_of,
)
from ._library import CYCLES, RULES

TILE_STEP_ELEMENTS = RULES["elementwise_tile_step_elements"]


@dataclass(frozen=True)
class ElementwiseTiling:
    tile_elements: int  # at most; tiles shrink so that all cores get the same number
    buffers: int = 2
    cores: int | None = None  # None: all vector cores

    def __post_init__(self) -> None:
        check_counts(self, "tile_elements", "buffers", "cores")


@dataclass(frozen=True)
class Formula:
    """`compute(*inputs, result)` fills `result` from tiles of `dtype`, or returns another tile."""

    compute: Callable[..., Tensor]
    dtype: str | None  # None: tiles stay as they were loaded
    temporaries: int = 0  # the most that `compute` holds at once
    buffers: int = 2
    setup_cycles: int | None = None  # None: as for any elementwise kernel
    pads_rows_itself: bool = False  # ragged rows then need no scalar work


def default_map_tiling(
    formula: Formula, inputs: Sequence[Tensor], out: Tensor
) -> ElementwiseTiling:
    """One core for each 4 KiB, and the largest tile at which all buffers fit."""
    chip = Chip.current()
    tensors = [*inputs, out]
    queued_bits = sum(bits_of(each.dtype) for each in tensors) * formula.buffers
    widest_bits = max(
        bits_of(each) for each in [formula.dtype or out.dtype, *(each.dtype for each in tensors)]
    )
    copies = formula.temporaries + sum(formula.dtype not in (None, each.dtype) for each in tensors)
    room_bits = (chip.capacity_bytes("UB") - 16 * block_bytes()) * 8
    tile = room_bits // (queued_bits + copies * max(widest_bits, 32))
    cores = ceil_div(
        math.prod(shape_of(out)) * widest_bits // 8, RULES["elementwise_bytes_worth_a_core"]
    )
    return ElementwiseTiling(
        tile_elements=max(tile // TILE_STEP_ELEMENTS * TILE_STEP_ELEMENTS, 1),
        buffers=formula.buffers,
        cores=min(max(cores, 1), chip.core_count("aiv")),
    )


def _is_dense(tensor: Tensor) -> bool:
    shape = shape_of(tensor)
    return all(
        shape[axis] == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, stride in enumerate(tensor.strides)
    )


def merge_axes(inputs: Sequence[Tensor], out: Tensor) -> list[Tensor]:
    """Views of the inputs and `out` with as few axes as broadcasting allows."""
    if 0 in shape_of(out) or not all(map(_is_dense, [*inputs, out])):
        return [*inputs, out]
    rank = len(shape_of(out))
    shapes = [(1,) * (rank - len(shape_of(each))) + shape_of(each) for each in [*inputs, out]]
    axes = [dims for dims in zip(*shapes, strict=True) if dims[-1] != 1] or [(1,) * len(shapes)]
    groups = itertools.groupby(axes, key=lambda dims: [dim == 1 for dim in dims])
    merged = [[math.prod(dims) for dims in zip(*group, strict=True)] for _, group in groups]
    return [
        each.reshape(shape)
        for each, shape in zip([*inputs, out], zip(*merged, strict=True), strict=True)
    ]


def _tiles(shape: Sequence[int], tile_elements: int, cores: int) -> list[tuple[slice, ...]]:
    """Cuts one axis and keeps those inside it whole, so that the cores get equal shares."""
    limit = min(tile_elements, max(ceil_div(math.prod(shape), cores), 1))
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    most = max(tile_elements // inner, 1)
    pieces = ceil_div(shape[axis], most)
    if outer < cores:
        pieces = round_up(pieces * outer, cores) // outer
    step = min(
        round_up(ceil_div(shape[axis], pieces), TILE_STEP_ELEMENTS if inner == 1 else 1), most
    )
    return list(itertools.product(*(cut(dim, 1) for dim in shape[:axis]), cut(shape[axis], step)))


def map_tiles(formula: Formula, tensors: Sequence[Tensor], tiling: ElementwiseTiling) -> None:
    """`tensors` are the inputs and then the output. Inputs may lack its leading axes."""
    *inputs, out = tensors
    shape = shape_of(out)
    if 0 in shape:
        return
    cores = cores_to_use("aiv", tiling.cores)
    check_length("the kernel", 2 * math.prod(shape) // tiling.tile_elements)
    tiles = _tiles(shape, tiling.tile_elements, cores)
    cores = min(cores, len(tiles))
    has_ragged_rows = len(shape) > 1 and shape[-1] * bits_of(out.dtype) % (block_bytes() * 8) != 0
    for core in Chip.current().blocks(cores, "aiv"):
        set_up(formula.setup_cycles or CYCLES["elementwise_setup"], core, cores)
        *input_queues, out_queue = (Queue("UB", tiling.buffers) for _ in tensors)
        held: list[tuple[object, Tensor | None]] = [(None, None)] * len(inputs)
        for tile in tiles[len(tiles) * core // cores : len(tiles) * (core + 1) // cores]:
            for number, source in enumerate(inputs):
                part = tuple(
                    piece if dim > 1 else slice(0, 1)
                    for piece, dim in zip(
                        tile[len(shape) - len(shape_of(source)) :], shape_of(source), strict=False
                    )
                )
                if part != held[number][0]:  # a broadcast input stays in UB
                    in_ub = input_queues[number].next()
                    in_ub.load(source[part])
                    held[number] = part, in_ub
            values = [value for _, value in held if value is not None]
            target = out[tile]
            if has_ragged_rows and not formula.pads_rows_itself:
                scalar(CYCLES["unaligned_row"] * math.prod(shape_of(target)[:-1]))
            if formula.dtype is not None:
                values = [converted(value, formula.dtype) for value in values]
            needs_cast = formula.dtype not in (None, out.dtype)
            result = formula.compute(*values, Tensor("UB") if needs_cast else out_queue.next())
            if needs_cast:
                result = converted(result, out.dtype, out_queue.next())
            result.format = target.format
            target.load(result)
