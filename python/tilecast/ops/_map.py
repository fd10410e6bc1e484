"""The loop that all elementwise kernels share: tile, load, compute, store."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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

Place = tuple[slice, ...]  # of a tile in the output
Compute = Callable[..., Tensor]


@dataclass(frozen=True)
class ElementwiseTiling:
    """The tiling of the elementwise kernels.

    Args:
        tile_elements: The most elements in a tile. Tiles shrink so that all cores get equally many.
        buffers: The buffers of each queue; 2 gives double buffering.
        cores: The number of vector cores. None uses all.
    """

    tile_elements: int
    buffers: int = 2
    cores: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "tile_elements", "buffers", "cores")


@dataclass(frozen=True)
class Formula:
    """`compute(*inputs, result)` fills `result` from tiles of `dtype`.

    With no `dtype`, or no input that broadcasts, it may return another tile instead.
    """

    compute: Compute
    dtype: str | None  # None: tiles stay as they were loaded
    temporaries: int = 0  # the most that `compute` holds at once
    buffers: int = 2
    setup_cycles: int | None = None  # None: as for any elementwise kernel
    pads_rows_itself: bool = False  # ragged rows then need no scalar work
    stacked: int = 0  # so many first inputs, all like the output in shape, share one queue
    outputs: int = 1  # several have one shape and dtype, and `compute` fills a result for each
    shares_queue: bool = False  # the output uses the queue of the first input, which needs a cast
    whole_rows: bool = False  # a tile never cuts the last axis
    cycles_an_element: float = 0  # of scalar work
    # From flat tiles as they were loaded, and the output's tile: does the same as `compute`.
    in_registers: Callable[[Sequence[Tensor], Tensor], None] | None = None
    prepare: Prepare | None = None


# For a `compute` with tables in UB, or one that must know where its tile is. From the places of a
# core's tiles, in order, and the shape of the largest, it gives the `compute` for that core.
Prepare = Callable[[Sequence[Place], tuple[int, ...]], Compute]


def _unprepared(*tiles: Tensor) -> Tensor:
    raise AssertionError("a formula with `prepare` gets its `compute` from that")


def prepared(prepare: Prepare, dtype: str, **fields: Any) -> Formula:
    return Formula(_unprepared, dtype, prepare=prepare, **fields)


def default_cores(elements: int, bits: int) -> int:
    cores = ceil_div(elements * bits // 8, RULES["elementwise_bytes_worth_a_core"])
    return min(max(cores, 1), Chip.current().core_count("aiv"))


def _is_one_value_a_row(source: Tensor, out: Tensor) -> bool:
    """Of rows so long that a block for each takes less room than one bit an element."""
    return shape_of(source)[-1] == 1 and shape_of(out)[-1] >= block_bytes() * 8


def default_map_tiling(
    formula: Formula, inputs: Sequence[Tensor], out: Tensor
) -> ElementwiseTiling:
    """One core for each 4 KiB, and the largest tile at which all buffers fit."""
    chip = Chip.current()
    input_queues = len(inputs) - max(formula.stacked - 1, 0)
    if input_queues > 2 and not Target.has("unaligned_copy"):
        formula = replace(formula, buffers=1)  # each takes an event id, and an old chip has four
    tensors = [*inputs, *[out] * formula.outputs]
    widest_bits = max(
        bits_of(each) for each in [formula.dtype or out.dtype, *(each.dtype for each in tensors)]
    )
    large = [each for each in tensors if not _is_one_value_a_row(each, out)]
    queued_bits = sum(bits_of(each.dtype) for each in large) * formula.buffers
    queued_bits += (len(tensors) - len(large)) * (formula.buffers + 1)
    copies = formula.temporaries + sum(formula.dtype not in (None, each.dtype) for each in large)
    room_bits = (chip.capacity_bytes("UB") - 16 * block_bytes()) * 8
    tile = room_bits // (queued_bits + copies * max(widest_bits, 32))
    return ElementwiseTiling(
        tile_elements=max(tile // TILE_STEP_ELEMENTS * TILE_STEP_ELEMENTS, 1),
        buffers=formula.buffers,
        cores=default_cores(math.prod(shape_of(out)), widest_bits),
    )


def merge_axes(inputs: Sequence[Tensor], out: Tensor, keeps_rows: bool = False) -> list[Tensor]:
    """Views of the inputs and `out` with as few axes as broadcasting allows."""
    if 0 in shape_of(out) or not all(map(is_dense, [*inputs, out])):
        return [*inputs, out]
    rank = len(shape_of(out))
    shapes = [(1,) * (rank - len(shape_of(each))) + shape_of(each) for each in [*inputs, out]]
    axes = list(zip(*shapes, strict=True))
    kept = [axes.pop()] if keeps_rows else []
    axes = [dims for dims in axes if dims[-1] != 1] or [(1,) * len(shapes)]
    groups = itertools.groupby(axes, key=lambda dims: [dim == 1 for dim in dims])
    merged = [tuple(map(math.prod, zip(*group, strict=True))) for _, group in groups] + kept
    return [
        each.reshape(shape)
        for each, shape in zip([*inputs, out], zip(*merged, strict=True), strict=True)
    ]


def _cuts(
    shape: Sequence[int], tile_elements: int, cores: int, pitch: int, whole_elements: int = 1
) -> list[list[slice]]:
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
    return [*(list(cut(dim, 1)) for dim in shape[:axis]), list(cut(shape[axis], step))]


def _tiles(
    shape: Sequence[int], tile_elements: int, cores: int, pitch: int, whole_elements: int = 1
) -> list[Place]:
    return list(itertools.product(*_cuts(shape, tile_elements, cores, pitch, whole_elements)))


def _parts(source: Tensor, cuts: Sequence[Sequence[slice]], rank: int) -> list[Place]:
    """`_part` for all tiles at once."""
    missing = rank - len(shape_of(source))
    dims = (1,) * missing + shape_of(source)
    pieces = [
        each if dim > 1 else [slice(0, 1)] * len(each)
        for each, dim in zip(cuts, dims, strict=False)
    ]
    parts = itertools.product(*pieces)
    return [part[missing:] for part in parts] if missing else list(parts)


def _part(source: Tensor, tile: Sequence[slice], rank: int) -> tuple[slice, ...]:
    """What a tile of the output needs of an input."""
    dims = shape_of(source)
    pieces = zip(tile[rank - len(dims) :], dims, strict=False)
    return tuple(piece if dim > 1 else slice(0, 1) for piece, dim in pieces)


def _flat(tensor: Tensor) -> Tensor:
    return tensor.reshape([math.prod(shape_of(tensor))])


def _core_shares(formula: Formula, tiles: int, cores: int) -> Iterator[slice]:
    """Yields which tiles each core takes, on that core."""
    cores = min(cores, tiles)
    for core in Chip.current().blocks(cores, "aiv"):
        set_up(formula.setup_cycles or scalar_cycles("elementwise_setup"), core, cores)
        yield slice(tiles * core // cores, tiles * (core + 1) // cores)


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
    for share in _core_shares(formula, len(tiles), cores):
        *input_queues, out_queue = (Queue("UB", tiling.buffers) for _ in tensors)
        held: dict[int, tuple[object, Tensor]] = {}
        by_length: dict[int, list[tuple[slice, ...]]] = {}
        for tile in tiles[share]:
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
    copy = Tensor.load if Target.has("unaligned_copy") else copy_padded
    for share in _core_shares(formula, len(tiles), cores):
        size = [*outer, padded_width(width, out.dtype, formula.dtype)]
        filled = converted(
            formula.compute(Tensor("UB", formula.dtype, size, out.format)), out.dtype
        )
        parts: dict[tuple[int, ...], Tensor] = {}
        for tile in tiles[share]:
            target = out[tile]
            if (tile_shape := shape_of(target)) not in parts:
                parts[tile_shape] = filled[tuple(map(slice, tile_shape))]
            copy(target, parts[tile_shape])


def map_tiles(formula: Formula, tensors: Sequence[Tensor], tiling: ElementwiseTiling) -> None:
    """`tensors` are the inputs and then the outputs. Inputs may lack the leading axes."""
    inputs, outputs = tensors[: -formula.outputs], tensors[-formula.outputs :]
    out = outputs[0]
    shape = shape_of(out)
    if 0 in shape:
        return
    cores = cores_to_use("aiv", tiling.cores)
    steps_a_tile = 2 if formula.dtype is None else 3  # a load, any arithmetic, and a store
    check_length("the kernel", steps_a_tile * math.prod(shape) // tiling.tile_elements)
    # A copy with gaps pads each row in UB, and a broadcast needs that too. Where no copy can pad,
    # the kernel does.
    has_gaps = formula.stacked > 0 or not all(map(is_dense, tensors))
    broadcasts = any(1 < math.prod(shape_of(each)) < math.prod(shape) for each in inputs)
    pitch = shape[-1]
    if has_gaps or broadcasts or formula.prepare:
        pitch = padded_width(pitch, *(each.dtype for each in tensors))
    has_short_rows = shape[-1] < min(pitch, _SHORT_ROW_ELEMENTS)
    has_many_rows = math.prod(shape[:-1]) > _FEW_ROWS_A_CORE * cores
    takes_any_tiles = formula.dtype is not None and not (formula.prepare or formula.whole_rows)
    if has_short_rows and has_many_rows and not has_gaps and takes_any_tiles:
        _map_short_rows(formula, tensors, tiling, cores)
        return
    if has_gaps:
        pads = any(map(goes_by_rows, tensors))
    else:
        pads = (broadcasts or formula.prepare is not None) and goes_by_rows(out)
    tile_elements = tiling.tile_elements
    if spread := [each for each in inputs if shape_of(each)[-1] > 1 and each.strides[-1] != 1]:
        tile_elements = max(tile_elements // padded_width(1, *(each.dtype for each in spread)), 1)
    if formula.whole_rows:
        tile_elements, cores = max(tile_elements, pitch), min(cores, math.prod(shape[:-1]))
    cuts = _cuts(shape, tile_elements, cores, pitch)
    _map_places(formula, tensors, cuts, cores, tiling.buffers, pads)


def _loaded(part: Tensor, queue: Queue, pads: bool, rank: int) -> Tensor:
    if pads:
        tile = padded_tile(shape_of(part), part.dtype, part.format, queue)
        copy_padded(tile, part)
    else:
        tile = queue.next()
        tile.load(part)
    if (missing := rank - len(shape_of(part))) and is_dense(tile):
        return tile.reshape([*[1] * missing, *shape_of(tile)])  # so that it is not taken by row
    return tile


def _stack(likes: Sequence[Tensor], queue: Queue) -> list[Tensor]:
    """A tile for each, all in the queue's next buffer."""
    first = likes[0]
    stack = padded_tile([len(likes), *shape_of(first)], first.dtype, first.format, queue)
    return [stack[number] for number in range(len(likes))]


def _store_results(
    formula: Formula, values: Sequence[Tensor], targets: Sequence[Tensor], queue: Queue, pads: bool
) -> None:
    target = targets[0]
    if formula.in_registers:
        last = queue.next(target.dtype, target.shape, target.format)
        formula.in_registers(values, last)
        store(target, last)
        return
    if formula.dtype is not None:
        values = [converted(value, formula.dtype) for value in values]
    needs_cast = formula.dtype not in (None, target.dtype)
    if len(targets) > 1:
        lasts = _stack(targets, queue)
        results = [Tensor("UB") for _ in lasts] if needs_cast else lasts
        formula.compute(*values, *results)
        for each, result, last in zip(targets, results, lasts, strict=True):
            copy_padded(each, converted(result, target.dtype, last))
        return
    if pads:
        last = padded_tile(shape_of(target), target.dtype, values[0].format, queue)
    else:
        last = queue.next()
    result = formula.compute(*values, Tensor("UB") if needs_cast else last)
    if needs_cast:
        result = converted(result, target.dtype, last)
    result.format = target.format
    (copy_padded if pads else store)(target, result)


def _tile_step(formula: Formula, pads: bool, row_cycles: int) -> Callable[..., None]:
    """It takes each tensor's queue, and the tile's part of each. A part may be in UB already."""

    def step(queues: Sequence[Queue], parts: Sequence[Tensor]) -> None:
        stacked, targets = parts[: formula.stacked], parts[-formula.outputs :]
        *outer, width = shape_of(targets[0])
        values = _stack(stacked, queues[0]) if stacked else []
        for tile, part in zip(values, stacked, strict=True):
            copy_padded(tile, part)
        for number in range(formula.stacked, len(parts) - formula.outputs):
            if (part := parts[number]).mem_type == "GM":
                part = _loaded(part, queues[number], pads, len(outer) + 1)
            values.append(part)
        if cycles := round(math.prod(outer) * (row_cycles + width * formula.cycles_an_element)):
            scalar(cycles)
        _store_results(formula, values, targets, queues[0 if formula.shares_queue else -1], pads)

    return step


@Target.repeatable
def _flat_run(
    step: Callable[..., None], queues: Sequence[Queue], runs: Sequence[Tensor], elements: int
) -> None:
    for piece in cut(shape_of(runs[-1])[0], elements):
        step(queues, [each[piece] if each.mem_type == "GM" else each for each in runs])


def _map_flat(
    step: Callable[..., None],
    queues: Sequence[Queue],
    tensors: Sequence[Tensor],
    pieces: Sequence[slice],
    pads: bool,
) -> None:
    """One core's tiles of flat tensors. Most cores repeat all that another has recorded."""
    whole = slice(pieces[0].start, pieces[-1].stop)
    runs = [
        each[whole] if each.shape == tensors[-1].shape else _loaded(each, queues[number], pads, 1)
        for number, each in enumerate(tensors)
    ]
    _flat_run(step, queues, runs, pieces[0].stop - pieces[0].start)


def _map_places(
    formula: Formula,
    tensors: Sequence[Tensor],
    cuts: Sequence[Sequence[slice]],
    cores: int,
    buffers: int,
    pads: bool,
) -> None:
    shape = shape_of(out := tensors[-1])
    places = list(itertools.product(*cuts))
    own_places = [
        places if shape_of(each) == shape else _parts(each, cuts, len(shape)) for each in tensors
    ]
    smaller = [number for number, own in enumerate(own_places) if own is not places]
    if smaller or len(shape) > 1 or not all(map(is_dense, tensors)):
        formula = replace(formula, in_registers=None)
    has_ragged_rows = len(shape) > 1 and shape[-1] * bits_of(out.dtype) % (block_bytes() * 8) != 0
    # A chip with compact copies needs no scalar work to line rows up.
    works_on_rows = has_ragged_rows and not (formula.pads_rows_itself or Target.has("compact_copy"))
    row_cycles = scalar_cycles("unaligned_row") if works_on_rows else 0
    step = Target.repeatable(_tile_step(formula, pads, row_cycles))
    tiles: list[tuple[Place, ...]] = list(zip(*own_places, strict=True))
    nowhere = ((),) * len(tensors)
    for share in _core_shares(formula, len(places), cores):
        queues = [Queue("UB", buffers) for _ in range(len(tensors) - formula.outputs + 1)]
        if formula.prepare:
            compute = formula.prepare(places[share], shape_of(out[places[0]]))
            step = _tile_step(replace(formula, compute=compute), pads, row_cycles)
        if len(shape) == 1 and not formula.prepare:
            _map_flat(step, queues, tensors, cuts[0][share], pads)
            continue
        held: dict[int, Tensor] = {}
        for tile, following in itertools.pairwise([*tiles[share], nowhere]):
            parts = [each[place] for each, place in zip(tensors, tile, strict=True)]
            for number in smaller:
                stays = tile[number] == following[number]  # then it stays in UB
                if stays and number not in held:
                    held[number] = _loaded(parts[number], queues[number], pads, len(shape))
                if number in held:
                    parts[number] = held[number] if stays else held.pop(number)
            step(queues, parts)
