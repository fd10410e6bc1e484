"""The loop that all matmuls share. Cube cores take blocks in turn, and their vector cores help."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tilecast import Chip, Core, Queue, Tensor, scalar, vadd, vconv, vmul
from tilecast.ops import Target

from ._common import (
    ceil_div,
    converted,
    cores_to_use,
    cut,
    fractal_rows,
    round_up,
    shape_of,
    sum_dtype,
)
from ._cube_pipeline import CubePipeline, LoadToL0, adds_bias, is_transposed, leaves_l0c
from ._handover import MOST_SLOTS, Handover, vector_cores_of
from ._library import scalar_cycles
from ._matmul_tiling import MatmulTiling
from ._rows import copy_padded, padded_tile, padded_width

# The UB that one element of a tile takes, with its double buffers and wider copies.
_WEIGHT_BYTES_IN_UB = 14
_SUM_BYTES_IN_UB = 32
_WORKSPACE_ROW_ELEMENTS = 128  # rows of whole cache lines


class Weights(NamedTuple):
    """Integers in b stand for (b + offset) * scale. These have a row for each group along K."""

    scale: Tensor
    offset: Tensor | None
    group_rows: int


class Product(NamedTuple):
    """out = (a @ b + bias) * scale * row_scale, of matrices."""

    a: Tensor
    b: Tensor
    out: Tensor
    bias: Tensor | None = None
    scale: Tensor | None = None
    row_scale: Tensor | None = None
    weights: Weights | None = None

    def needs_vector_cores(self) -> bool:
        """Whether the cube core alone cannot make the result from its sums."""
        return (
            self.row_scale is not None
            or (self.bias is not None and not adds_bias(self.a))
            or not leaves_l0c(self.a, self.out, self.scale is not None)
        )


_Tiles = Iterable[tuple[Tensor | LoadToL0, Tensor]]
Block = tuple[Product, int, int]  # with its row and column, counted in blocks


def multiply_blocks(
    blocks: Sequence[Block], tiling: MatmulTiling, setup_cycles: int, hf32: bool = False
) -> None:
    """All products are alike in their dtypes, and in which parts they have."""
    if not blocks:
        return
    cores = cores_to_use("aic", tiling.cores)
    if tiling.library != "catlass":  # which launches cores that have no block, too
        cores = min(cores, len(blocks))
    multiply_shares([blocks[core::cores] for core in range(cores)], tiling, setup_cycles, hf32)


def multiply_shares(
    shares: Sequence[Sequence[Block]], tiling: MatmulTiling, setup_cycles: int, hf32: bool
) -> None:
    """Each cube core takes one share."""
    first, (block_m, block_n, _) = shares[0][0][0], tiling.l1
    is_alone, team = not first.needs_vector_cores(), None
    for core in Chip.current().blocks(len(shares), "aic"):
        scalar(setup_cycles if shares[core] else max(setup_cycles, 1))  # so that it is launched
        if team is None or not is_alone:  # each core that fills a Queue gets buffers of its own
            team = Team(first, tiling, core, hf32)
        dequantiser = _Dequantiser(first, tiling, core) if first.weights else None
        for (a, b, out, bias, scale, row_scale, weights), row, column in shares[core]:
            rows = slice(row * block_m, (row + 1) * block_m)
            columns = slice(column * block_n, (column + 1) * block_n)
            block = Product(
                a[rows],
                b[:, columns],
                out[rows, columns],
                None if bias is None else bias[columns],
                None if scale is None else scale[columns],
                None if row_scale is None else row_scale[rows],
            )
            if dequantiser and weights:
                dequantiser.forget_scales()
                fetch_b = partial(dequantiser.fetch, block.b, weights, columns)
                team.compute(block, team.pipeline.l1_tiles(block.a, block.b, fetch_b))
            else:
                team.compute(block)
        if dequantiser:
            dequantiser.close()
        team.close()


def _loaded(source: Tensor, queue: Queue | None = None) -> Tensor:
    tile = padded_tile(shape_of(source), source.dtype, source.format, queue)
    copy_padded(tile, source)
    return tile


def _factors(source: Tensor, dtype: str | None, by_row: bool) -> Tensor:
    """A vector in UB, shaped to meet each row or each column of a tile."""
    (count,) = shape_of(source)
    return converted(_loaded(source), dtype).reshape([count, 1] if by_row else [1, count])


class _Lane(NamedTuple):
    """One vector core's buffers."""

    inputs: Queue
    outputs: Queue

    def store(self, target: Tensor, tile: Tensor) -> None:
        if tile.dtype != target.dtype:
            last = padded_tile(shape_of(target), target.dtype, tile.format, self.outputs)
            tile = converted(tile, target.dtype, last)
        if target.mem_type == "L1":
            tile.format = target.format  # the last instruction can write fractals at no cost
            target.load(tile)
        else:
            copy_padded(target, tile)


def _lanes_of(cube_core: int) -> dict[str, _Lane]:
    return {name: _Lane(Queue("UB", 2), Queue("UB", 2)) for name in vector_cores_of(cube_core)}


@Target.repeatable
def _finish(
    lane: _Lane,
    tile_elements: int,
    sums: Tensor,
    out: Tensor,
    bias: Tensor | None,
    scale: Tensor | None,
    row_scale: Tensor | None,
) -> None:
    """out = (sums + bias) * scale * row_scale, from sums in GM or L0C."""
    m, n = shape_of(sums)
    if bias is not None:
        bias = _factors(bias, sums.dtype, by_row=False)
    if scale is not None:
        scale = _factors(scale, "FP32", by_row=False)
    unit = 1 if sums.mem_type == "GM" else fractal_rows()
    for rows in cut(m, max(tile_elements // padded_width(n, "INT8") // unit, 1) * unit):
        if sums.mem_type == "GM":
            tile = _loaded(sums[rows], lane.inputs)
        else:
            tile = padded_tile([rows.stop - rows.start, n], sums.dtype, out.format, lane.inputs)
            tile.load(sums[rows])
        if bias is not None:
            vadd(tile, bias, tile)()
        if scale is not None:
            tile = converted(tile, "FP32")
            vmul(tile, scale, tile)()
        if row_scale is not None:
            tile = converted(tile, "FP32")
            vmul(tile, _factors(row_scale[rows], "FP32", by_row=True), tile)()
        lane.store(out[rows], tile)


@Target.repeatable
def _dequantise(
    lane: _Lane,
    integers: Tensor,
    floats: Tensor,
    turns: bool,
    groups: Sequence[tuple[int, int, Tensor, Tensor | None]],
) -> None:
    """Each group has its start and stop along K, and its scale and offset in UB."""
    tile, dtype = _loaded(integers, lane.inputs), groups[0][2].dtype
    queue = lane.outputs if dtype == floats.dtype else None
    widened = padded_tile(shape_of(tile), dtype, tile.format, queue)
    if dtype == "BF16" and Target.has("casts", "FP16", "BF16"):
        vconv(converted(tile, "FP16"), widened, "BF16")()
    else:
        converted(tile, dtype, widened)
    for start, stop, scale, offset in groups:
        part = widened[:, start:stop] if turns else widened[start:stop]
        if offset is not None:
            vadd(part, offset, part)()
        vmul(part, scale, part)()
    lane.store(floats, widened)


class Team:
    """A cube core. Where needed, its vector cores scale one block while it works on the next."""

    def __init__(self, product: Product, tiling: MatmulTiling, core: int, hf32: bool) -> None:
        chip = Chip.current()
        self.pipeline = CubePipeline(tiling, scalar_cycles("matmul_step"), hf32)
        self._cube_adds_bias = adds_bias(product.a)
        self._lanes = _lanes_of(core) if product.needs_vector_cores() else {}
        self._tile_elements = chip.capacity_bytes("UB") // _SUM_BYTES_IN_UB
        self._handover = None  # without a FixPipe the sums pass through UB anyway
        if self._lanes and chip.has_path("L0C", "GM"):
            shape = [tiling.l1[0], round_up(tiling.l1[1], _WORKSPACE_ROW_ELEMENTS)]
            dtype, format = sum_dtype(product.a), product.out.format
            slots = [Tensor("GM", dtype, shape, format) for _ in range(MOST_SLOTS)]
            self._handover = Handover(slots, "PIPE-FIX", first_flag=MOST_SLOTS)

    def compute(self, block: Product, tiles: _Tiles | None = None) -> None:
        """`tiles` bring the operands to L1, in place of plain copies."""
        pipeline, bias = self.pipeline, block.bias if self._cube_adds_bias else None
        m, n = shape_of(block.out)

        def multiply(target: Tensor, scale: Tensor | None) -> None:
            if tiles is None:
                pipeline.multiply_repeatably(block.a, block.b, target, bias, scale)
            else:
                pipeline.store(pipeline.sums(tiles, m, n, bias), target, scale)

        if not self._lanes:
            multiply(block.out, block.scale)
        elif (handover := self._handover) is None:
            sums = pipeline.sums(tiles or pipeline.l1_tiles(block.a, block.b), m, n, bias)
            (lane,) = self._lanes.values()
            for rows, columns, total in sums:
                self._finish(lane, block, total, rows, columns)
        else:
            slot = handover.next()[:m, :n]
            handover.before_writing()
            multiply(slot, None)
            handover.after_writing()
            shares = cut(m, ceil_div(m, len(self._lanes)))
            for name, lane in self._lanes.items():
                with Core(name):
                    handover.before_reading()
                    if share := next(shares, None):
                        self._finish(lane, block, slot[share], share, slice(0, n))
                    handover.after_reading()

    def _finish(
        self, lane: _Lane, block: Product, sums: Tensor, rows: slice, columns: slice
    ) -> None:
        """`sums` are those of these rows and columns of the block."""
        _finish(
            lane,
            self._tile_elements,
            sums,
            block.out[rows, columns],
            None if block.bias is None or self._cube_adds_bias else block.bias[columns],
            None if block.scale is None else block.scale[columns],
            None if block.row_scale is None else block.row_scale[rows],
        )

    def close(self) -> None:
        if self._handover:
            self._handover.close()


class _Dequantiser:
    """Vector cores turn the next tiles of integer weights into floats while the cube core works."""

    def __init__(self, product: Product, tiling: MatmulTiling, core: int) -> None:
        _, block_n, depth = tiling.l1
        self._turns = is_transposed(product.b)
        height, width = (block_n, depth) if self._turns else (depth, block_n)
        dtype = product.a.dtype
        self._writes_l1 = Target.has("cross_core_flags") and Chip.current().has_path("UB", "L1")
        if self._writes_l1:
            count = min(tiling.l1_buffers, MOST_SLOTS)
            slots = [Tensor("L1", dtype, [height, width], "NZ") for _ in range(count)]
        else:
            shape = [height, round_up(width, _WORKSPACE_ROW_ELEMENTS)]
            slots = [Tensor("GM", dtype, shape, product.b.format) for _ in range(MOST_SLOTS)]
        self._handover = Handover(slots, "PIPE-MTE3", first_flag=0)
        self._is_reading = False
        self._lanes = _lanes_of(core)
        self._dtype = dtype if Target.has("vmul", str(dtype)) else "FP32"
        unit = padded_width(1, product.b.dtype) if self._turns else 16
        room = Chip.current().capacity_bytes("UB") // _WEIGHT_BYTES_IN_UB
        if not Chip.current().has_path("L0C", "GM"):  # the sums leave through UB too
            room //= 4
        most = max(room // padded_width(block_n, product.b.dtype) // unit, 1) * unit
        pieces = round_up(ceil_div(depth, most), len(self._lanes))
        self._step = round_up(ceil_div(depth, pieces), unit)
        self._held: dict[str, tuple[int, Tensor, Tensor | None]] = {}  # by vector core

    def forget_scales(self) -> None:
        self._held.clear()

    def fetch(
        self, b: Tensor, weights: Weights, columns: slice, rows: slice, queue: Queue
    ) -> Tensor:
        self._stop_reading()
        handover, turns = self._handover, self._turns
        source = b[rows].T if turns else b[rows]
        height, width = shape_of(source)
        floats = handover.next()[:height, :width]
        pieces = list(cut(width if turns else height, self._step))
        for number, (name, lane) in enumerate(self._lanes.items()):
            with Core(name):
                handover.before_writing()
                for piece in pieces[number :: len(self._lanes)]:
                    index = (slice(None), piece) if turns else piece
                    groups = self._groups(name, weights, rows.start, piece, columns)
                    _dequantise(lane, source[index], floats[index], turns, groups)
                handover.after_writing()
        handover.before_reading()
        self._is_reading = True
        if self._writes_l1:
            return floats
        in_l1 = queue.next(format="NZ")
        in_l1.load(floats)
        self._stop_reading()
        return in_l1

    def _stop_reading(self) -> None:
        if self._is_reading:
            self._handover.after_reading()
        self._is_reading = False

    def _groups(
        self, core: str, weights: Weights, first_row: int, piece: slice, columns: slice
    ) -> list[tuple[int, int, Tensor, Tensor | None]]:
        """Those that a piece meets. The last one's scale and offset stay in UB."""
        size, start, stop = weights.group_rows, first_row + piece.start, first_row + piece.stop
        groups = []
        for group in range(start // size, ceil_div(stop, size)):
            held = self._held.get(core)
            if held is None or held[0] != group:
                scale = _factors(weights.scale[group, columns], self._dtype, self._turns)
                offset = weights.offset
                if offset is not None:
                    offset = _factors(offset[group, columns], self._dtype, self._turns)
                held = self._held[core] = group, scale, offset
            low, high = max(group * size, start), min((group + 1) * size, stop)
            groups.append((low - start, high - start, held[1], held[2]))
        return groups

    def close(self) -> None:
        self._stop_reading()
        for name in self._lanes:
            with Core(name):
                self._handover.close()
