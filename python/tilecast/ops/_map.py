"""The loop that all elementwise kernels share: tile, load, compute, store."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tilecast import Chip, Queue, Tensor, scalar, vector_dup, vtranspose
from tilecast.ops import Target

from ._checks import (
    check_counts,
    check_length,
    refuse,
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
from ._library import RULES, scalar_cycles
from ._rows import copy_padded, goes_by_rows, is_dense, padded_tile, padded_width, store

TILE_STEP_ELEMENTS = RULES["elementwise_tile_step_elements"]
# Both assumed. With longer or fewer rows, padding each one costs little.
_SHORT_ROW_ELEMENTS = 32
_FEW_ROWS_A_CORE = 16


@dataclass(frozen=True)
class ElementwiseTiling:
    tile_elements: int  # at most; tiles shrink so that all cores get the same number
    buffers: int = 2
    cores: int | None = None  # None: all vector cores

    def __post_init__(self) -> None:
        check_counts(self, "tile_elements", "buffers", "cores")


@dataclass(frozen=True)
class Formula:
    """`compute(*inputs, result)` fills `result` from tiles of `dtype`.

    With no `dtype`, or no input that broadcasts, it may return another tile instead.
    """

    compute: Callable[..., Tensor]
    dtype: str | None  # None: tiles stay as they were loaded
    temporaries: int = 0  # the most that `compute` holds at once
    buffers: int = 2
    setup_cycles: int | None = None  # None: as for any elementwise kernel
    pads_rows_itself: bool = False  # ragged rows then need no scalar work
    stacked: int = 0  # so many first inputs, all like the output in shape, share one queue
    outputs: int = 1  # several have one shape and dtype, and `compute` fills a result for each


def default_map_tiling(
    formula: Formula, inputs: Sequence[Tensor], out: Tensor
) -> ElementwiseTiling:
    """One core for each 4 KiB, and the largest tile at which all buffers fit."""
    chip = Chip.current()
    tensors = [*inputs, *[out] * formula.outputs]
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


def merge_axes(inputs: Sequence[Tensor], out: Tensor) -> list[Tensor]:
    """Views of the inputs and `out` with as few axes as broadcasting allows."""
    if 0 in shape_of(out) or not all(map(is_dense, [*inputs, out])):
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


def _tiles(
    shape: Sequence[int], tile_elements: int, cores: int, pitch: int, whole_elements: int = 1
) -> list[tuple[slice, ...]]:
    """Cuts one axis and keeps those inside it whole, so that the cores get equal shares.

    A whole row takes the room of `pitch` elements. Where there is room, a tile holds a multiple of
    `whole_elements`.
    """
    share = max(ceil_div(math.prod(shape), cores), 1)

    def room(axis: int) -> int:
        return math.prod([*shape[:-1], pitch][axis + 1 :])

    axis = next(
        axis
        for axis in range(len(shape))
        if math.prod(shape[axis + 1 :]) <= share and room(axis) <= tile_elements
    )
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    most = max(tile_elements // room(axis), 1)
    pieces = ceil_div(shape[axis], most)
    if outer < cores:
        pieces = round_up(pieces * outer, cores) // outer
    step = min(
        round_up(ceil_div(shape[axis], pieces), TILE_STEP_ELEMENTS if inner == 1 else 1), most
    )
    if (unit := whole_elements // math.gcd(whole_elements, inner)) <= most:
        step = min(round_up(step, unit), most // unit * unit)
    return list(itertools.product(*(cut(dim, 1) for dim in shape[:axis]), cut(shape[axis], step)))


def _loaded(source: Tensor, queue: Queue, pads: bool) -> Tensor:
    if not pads:
        tile = queue.next()
        tile.load(source)
    else:
        tile = padded_tile(shape_of(source), source.dtype, source.format, queue)
        copy_padded(tile, source)
    return tile


def _loaded_together(sources: Sequence[Tensor], queue: Queue) -> list[Tensor]:
    first = sources[0]
    stack = padded_tile([len(sources), *shape_of(first)], first.dtype, first.format, queue)
    tiles = [stack[number] for number in range(len(sources))]
    for tile, source in zip(tiles, sources, strict=True):
        copy_padded(tile, source)
    return tiles


def _part(source: Tensor, tile: Sequence[slice], rank: int) -> tuple[slice, ...]:
    """What a tile of the output needs of an input."""
    dims = shape_of(source)
    pieces = zip(tile[rank - len(dims) :], dims, strict=False)
    return tuple(piece if dim > 1 else slice(0, 1) for piece, dim in pieces)


def _flat(tensor: Tensor) -> Tensor:
    return tensor.reshape([math.prod(shape_of(tensor))])


def _core_shares(
    formula: Formula, tiles: Sequence[tuple[slice, ...]], cores: int
) -> Iterator[Sequence[tuple[slice, ...]]]:
    """Yields each core's tiles, on that core."""
    cores = min(cores, len(tiles))
    for core in Chip.current().blocks(cores, "aiv"):
        set_up(formula.setup_cycles or scalar_cycles("elementwise_setup"), core, cores)
        yield tiles[len(tiles) * core // cores : len(tiles) * (core + 1) // cores]


def _computed(formula: Formula, values: Sequence[Tensor], last: Tensor, target: Tensor) -> Tensor:
    """The result in the target's dtype and format."""
    needs_cast = formula.dtype not in (None, target.dtype)
    result = formula.compute(*values, Tensor("UB") if needs_cast else last)
    if needs_cast:
        result = converted(result, target.dtype, last)
    result.format = target.format
    return result


def _in_lanes(parts: Sequence[Tensor], queue: Queue, dtype: str, pitch: int) -> Tensor:
    """Loads parts of one shape. Each element becomes a block, with a lane for each part."""
    shape, lanes = shape_of(parts[0]), padded_width(1, dtype)
    count = math.prod(shape)
    rows = queue.next(parts[0].dtype, [lanes, round_up(count, pitch)], parts[0].format)
    if len(parts) < lanes or count % pitch:  # the transpose reads the padding too
        words = rows.view("FP16")
        vector_dup(0, words, list(shape_of(words)))()
    for lane, part in enumerate(parts):
        store(rows[lane][:count], _flat(part))
    (blocks,) = vtranspose(converted(rows, dtype), Tensor("UB"), swap_axes=True)()
    return blocks[:count].reshape([*shape, lanes])


def _map_short_rows(
    formula: Formula, tensors: Sequence[Tensor], tiling: ElementwiseTiling, cores: int
) -> None:
    """Works on several small tiles side by side, so that any axis broadcasts in whole blocks."""
    *inputs, out = tensors
    shape, dtype = shape_of(out), str(formula.dtype)
    lanes = padded_width(1, dtype)
    pitch = padded_width(1, dtype, *(each.dtype for each in tensors))
    # Half of the room goes to the transposed copies.
    lane_elements = max(tiling.tile_elements // (2 * lanes), shape[-1])
    tiles = _tiles(shape, lane_elements, cores * lanes, shape[-1], pitch)
    for share in _core_shares(formula, tiles, cores):
        *input_queues, out_queue = (Queue("UB", tiling.buffers) for _ in tensors)
        held: dict[int, tuple[object, Tensor]] = {}
        by_length: dict[int, list[tuple[slice, ...]]] = {}
        for tile in share:
            by_length.setdefault(tile[-1].stop - tile[-1].start, []).append(tile)
        for group in (alike[at] for alike in by_length.values() for at in cut(len(alike), lanes)):
            for number, source in enumerate(inputs):
                parts = [_part(source, tile, len(shape)) for tile in group]
                if number not in held or held[number][0] != parts:
                    sources = [source[part] for part in parts]
                    held[number] = parts, _in_lanes(sources, input_queues[number], dtype, pitch)
            tile_shape = shape_of(out[group[0]])
            count = math.prod(tile_shape)
            blocks = Tensor("UB", dtype, [round_up(count, pitch), lanes], out.format)
            if count % pitch:
                vector_dup(0, blocks[count:], [-count % pitch, lanes])()
            values = [value for _, value in held.values()]
            formula.compute(*values, blocks[:count].reshape([*tile_shape, lanes]))
            last = out_queue.next()
            (rows,) = vtranspose(
                blocks, last if dtype == out.dtype else Tensor("UB"), swap_axes=True
            )()
            rows = converted(rows, out.dtype, last)
            for lane, tile in enumerate(group):
                store(_flat(out[tile]), rows[lane][:count])


def _store_several(
    formula: Formula, values: Sequence[Tensor], targets: Sequence[Tensor], queue: Queue
) -> None:
    first = targets[0]
    stack = padded_tile([len(targets), *shape_of(first)], first.dtype, first.format, queue)
    lasts = [stack[number] for number in range(len(targets))]
    results = lasts if formula.dtype == first.dtype else [Tensor("UB") for _ in targets]
    formula.compute(*values, *results)
    for target, result, last in zip(targets, results, lasts, strict=True):
        copy_padded(target, converted(result, first.dtype, last))


def fill_tiles(formula: Formula, out: Tensor, tiling: ElementwiseTiling) -> None:
    """For a formula with no inputs. Its tile is computed once, and stored many times."""
    shape = shape_of(out)
    if 0 in shape:
        return
    cores = cores_to_use("aiv", tiling.cores)
    check_length("the kernel", math.prod(shape) // tiling.tile_elements)
    pitch = padded_width(shape[-1], out.dtype)
    if shape[-1] > 1 and out.strides[-1] != 1:
        refuse(f"the last axis of out has a stride of {out.strides[-1]}, but it must be 1")
    tiles = _tiles(shape, tiling.tile_elements, cores, pitch)
    *outer, width = shape_of(out[tiles[0]])  # no other tile is larger
    for share in _core_shares(formula, tiles, cores):
        size = [*outer, padded_width(width, out.dtype, formula.dtype)]
        filled = converted(
            formula.compute(Tensor("UB", formula.dtype, size, out.format)), out.dtype
        )
        for tile in share:
            copy_padded(out[tile], filled[tuple(map(slice, shape_of(out[tile])))])


def map_tiles(formula: Formula, tensors: Sequence[Tensor], tiling: ElementwiseTiling) -> None:
    """`tensors` are the inputs and then the outputs. Inputs may lack the leading axes."""
    inputs, outputs = tensors[: -formula.outputs], tensors[-formula.outputs :]
    out = outputs[0]
    shape = shape_of(out)
    if 0 in shape:
        return
    cores = cores_to_use("aiv", tiling.cores)
    check_length("the kernel", 2 * math.prod(shape) // tiling.tile_elements)
    # A copy with gaps pads each row in UB, and a broadcast needs that too. Where no copy can pad,
    # the kernel does.
    has_gaps = formula.stacked > 0 or not all(map(is_dense, tensors))
    broadcasts = any(1 < math.prod(shape_of(each)) < math.prod(shape) for each in inputs)
    pitch = shape[-1]
    if has_gaps or broadcasts:
        pitch = padded_width(pitch, *(each.dtype for each in tensors))
    has_short_rows = shape[-1] < min(pitch, _SHORT_ROW_ELEMENTS)
    has_many_rows = math.prod(shape[:-1]) > _FEW_ROWS_A_CORE * cores
    if has_short_rows and has_many_rows and not has_gaps and formula.dtype is not None:
        _map_short_rows(formula, tensors, tiling, cores)
        return
    pads = any(map(goes_by_rows, tensors)) if has_gaps else broadcasts and goes_by_rows(out)
    tile_elements = tiling.tile_elements
    if spread := [each for each in inputs if shape_of(each)[-1] > 1 and each.strides[-1] != 1]:
        tile_elements = max(tile_elements // padded_width(1, *(each.dtype for each in spread)), 1)
    stacked, inputs = inputs[: formula.stacked], inputs[formula.stacked :]
    has_ragged_rows = len(shape) > 1 and shape[-1] * bits_of(out.dtype) % (block_bytes() * 8) != 0
    # A chip with compact copies needs no scalar work to line rows up.
    works_on_rows = has_ragged_rows and not (formula.pads_rows_itself or Target.has("compact_copy"))
    for share in _core_shares(formula, _tiles(shape, tile_elements, cores, pitch), cores):
        stack_queue, out_queue = Queue("UB", tiling.buffers), Queue("UB", tiling.buffers)
        input_queues = [Queue("UB", tiling.buffers) for _ in inputs]
        held: list[tuple[object, Tensor | None]] = [(None, None)] * len(inputs)
        for tile in share:
            values = (
                _loaded_together([each[tile] for each in stacked], stack_queue) if stacked else []
            )
            for number, source in enumerate(inputs):
                part = _part(source, tile, len(shape))
                if part != held[number][0]:  # a broadcast input stays in UB
                    in_ub = _loaded(source[part], input_queues[number], pads)
                    if (missing := len(shape) - len(shape_of(source))) and is_dense(in_ub):
                        in_ub = in_ub.reshape([*[1] * missing, *shape_of(in_ub)])  # not by row
                    held[number] = part, in_ub
            values += [value for _, value in held if value is not None]
            target = out[tile]
            if works_on_rows:
                scalar(scalar_cycles("unaligned_row") * math.prod(shape_of(target)[:-1]))
            if formula.dtype is not None:
                values = [converted(value, formula.dtype) for value in values]
            if formula.outputs > 1:
                _store_several(formula, values, [each[tile] for each in outputs], out_queue)
                continue
            last = (
                padded_tile(shape_of(target), out.dtype, values[0].format, out_queue)
                if pads
                else out_queue.next()
            )
            (copy_padded if pads else store)(target, _computed(formula, values, last, target))
