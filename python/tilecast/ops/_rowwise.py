"""Kernels that reduce each row, along the last axis, and then rescale it. They work in FP32."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilecast import (
    Chip,
    Queue,
    Tensor,
    scalar,
    set_flag,
    vabs,
    vadd,
    vadds,
    vcadd,
    vcgadd,
    vcgmax,
    vcmax,
    vdiv,
    vector_dup,
    vexp,
    vmax,
    vmul,
    vmuls,
    vrsqrt,
    vsub,
    wait_flag,
)
from tilecast.ops import Target

from ._checks import (
    as_number,
    check_alike,
    check_counts,
    check_length,
    check_shape,
    check_tensors,
    refuse,
)
from ._common import (
    as_rows,
    bits_of,
    block_bytes,
    ceil_div,
    converted,
    cores_to_use,
    cut,
    repeat_bytes,
    set_up,
    shape_of,
)
from ._library import RULES, scalar_cycles
from ._plan import Plan, kernel
from ._rows import copy_padded, padded_tile, padded_width, store

_FP32_BYTES = 4
_MOST_EPSILON = 1e30
_MOST_INT8 = 127
_LEAST_PEAK = 1e-30  # a row of zeros must not divide by zero

# The instructions that reduce a block, reduce a row, and combine two results.
SUM = (vcgadd, vcadd, vadd)
MAX = (vcgmax, vcmax, vmax)


@dataclass(frozen=True)
class RowTiling:
    rows: int  # in one tile
    columns: int | None = None  # None: whole rows. Split rows are read once for each pass.
    buffers: int = 1
    cores: int | None = None  # None: all vector cores

    def __post_init__(self) -> None:
        check_counts(self, "rows", "columns", "buffers", "cores")


def _has_reductions() -> bool:
    return Target.has("vcmax", "FP32")


def _fold_rows(tile: Tensor, combine: Any) -> Tensor:
    """Without reductions: halves a row until it is one block, then takes its elements in turn."""
    width = shape_of(tile)[1]
    keep = min(padded_width(ceil_div(width, 2), "FP32"), width)
    rows, block = shape_of(tile)[0], padded_width(1, "FP32")
    (half,) = vmuls(tile[:, :keep], 1.0, padded_tile([rows, keep], "FP32", tile.format))()
    while width > block:
        front = half[:, : width - keep]
        combine(front, tile[:, keep:width], front)()
        tile, width, keep = half, keep, padded_width(ceil_div(keep, 2), "FP32")
    total = padded_tile([rows, width], "FP32", tile.format)
    vmuls(half[:, :width], 1.0, total)()
    for column in range(1, width):
        combine(total, half[:, column : column + 1], total)()
    return total[:, :1]


def reduce_rows(tile: Tensor, instructions: Sequence[Any], by_blocks: bool = False) -> Tensor:
    """A [rows, 1] tensor. Going by blocks first is quicker on long rows."""
    block_op, row_op, combine = instructions
    if not _has_reductions():
        return _fold_rows(tile, combine)
    rows, columns = shape_of(tile)
    block = block_bytes() // _FP32_BYTES
    whole = columns // block * block
    if by_blocks and whole * _FP32_BYTES > repeat_bytes():
        total = reduce_rows(block_op(tile[:, :whole], Tensor("UB"), block)()[0], instructions)
        if whole < columns:
            combine(total, reduce_rows(tile[:, whole:], instructions), total)()
        return total
    reduced: Tensor = row_op(tile, Tensor("UB"), columns)()[0]
    return reduced.reshape([rows, 1])


def reduce_parts(
    tiles: Iterable[Tensor], instructions: Sequence[Any], by_blocks: bool = False
) -> Tensor:
    parts = (reduce_rows(tile, instructions, by_blocks) for tile in tiles)
    total = next(parts)
    for part in parts:
        instructions[-1](total, part, total)()
    return total


def store_row_values(target: Tensor, reduced: Tensor) -> None:
    """From a reduction's [rows, 1] result to a vector in GM."""
    (rows,) = shape_of(target)
    if not _has_reductions():  # each value has a block of its own
        dense = Tensor("UB", "FP32", [rows], reduced.format)
        for row in range(rows):
            dense.set_value(row, reduced[row].get_value(0))
        reduced = dense
    store(target, converted(reduced.reshape([rows]), target.dtype))


@dataclass(frozen=True)
class _Residual:
    """The kernel works on x + y, and also stores that in `total`."""

    y: Tensor
    total: Tensor


class _RowWalk:
    """One core's way through its rows, a tile at a time."""

    def __init__(
        self, x: Tensor, out: Tensor, tiling: RowTiling, residual: _Residual | None
    ) -> None:
        self._residual = residual
        self._addends, self._totals = Queue("UB", tiling.buffers), Queue("UB", tiling.buffers)
        self.width = shape_of(x)[-1]
        self.parts = list(cut(self.width, tiling.columns or self.width))
        self.is_split = len(self.parts) > 1
        self.rows = slice(0)
        self._x, self._out = x, out
        self._inputs, self._outputs = Queue("UB", tiling.buffers), Queue("UB", tiling.buffers)
        self._tile: Tensor | None = None
        self._weights: dict[int, Tensor] = {}

    def move_to(self, rows: slice) -> None:
        self.rows, self._tile = rows, None

    def read(self) -> Iterator[Tensor]:
        """One pass over the rows. Whole rows are read once, and keep what is done to them."""
        is_first_pass = self._tile is None
        for part in self.parts:
            if self._tile is None or self.is_split:
                if self._residual is None:
                    self._tile = self._load(self._x, part, self._inputs)
                elif is_first_pass:
                    self._tile = self._add(self._residual, part)
                else:
                    self._tile = self._load(self._residual.total, part, self._inputs)
            yield self._tile

    def _load(self, tensor: Tensor, part: slice, queue: Queue) -> Tensor:
        source = as_rows(tensor)[self.rows, part]
        shape = shape_of(source)
        tile = padded_tile(shape, source.dtype, source.format, queue)
        copy_padded(tile, source)
        return converted(tile, "FP32", padded_tile(shape, "FP32", source.format))

    def _add(self, residual: _Residual, part: slice) -> Tensor:
        tile = self._load(self._x, part, self._inputs)
        vadd(tile, self._load(residual.y, part, self._addends), tile)()
        target = as_rows(residual.total)[self.rows, part]
        last = padded_tile(shape_of(tile), target.dtype, target.format, self._totals)
        if target.dtype == "FP32":  # the tile changes while its copy leaves
            copy_padded(target, vmuls(tile, 1.0, last)()[0])
        else:
            copy_padded(target, converted(tile, target.dtype, last))
        return tile

    def weight(self, tensor: Tensor, part: slice) -> Tensor:
        if self.is_split or id(tensor) not in self._weights:
            in_ub = Tensor("UB")
            in_ub.load(tensor[part])
            self._weights[id(tensor)] = converted(in_ub, "FP32").reshape([1, *shape_of(in_ub)])
        return self._weights[id(tensor)]

    def write(self, part: slice, instruction: Any, tile: Tensor, other: Tensor) -> None:
        """Stores instruction(tile, other)."""
        dtype = self._out.dtype
        last = padded_tile(shape_of(tile), dtype, tile.format, self._outputs)
        (result,) = instruction(tile, other, last if dtype == "FP32" else tile)()
        result = converted(result, dtype, last)
        result.format = self._out.format
        copy_padded(self._out[self.rows, part], result)


def _default_tiling(
    x: Tensor, out: Tensor, temporaries: int, weights: int, batches_rows: bool, adds: bool = False
) -> RowTiling:
    """Whole rows where they fit UB, and as many as fit where they are batched."""
    *outer, width = shape_of(x)
    chip = Chip.current()
    room_bytes = chip.capacity_bytes("UB") * 15 // 16
    element_bytes = (bits_of(x.dtype) + bits_of(out.dtype)) // 8 + 4 * (
        temporaries + (x.dtype != "FP32")
    )
    if adds:  # y and the total. The temporary holds y in FP32.
        element_bytes += 2 * bits_of(x.dtype) // 8
    if min(bits_of(x.dtype), bits_of(out.dtype)) <= 8:  # they are cast by way of FP16
        element_bytes += 2
    figures = 2  # blocks for each row
    if not _has_reductions():
        element_bytes, figures = element_bytes + 2, 5
    weight_bytes = (10 if bits_of(x.dtype) == 64 else 6) * weights
    pitch = padded_width(width, x.dtype, out.dtype, "FP32")
    row_bytes = pitch * element_bytes + figures * block_bytes()
    rows = (room_bytes - width * weight_bytes) // row_bytes
    if rows < 1:
        repeat = repeat_bytes() // _FP32_BYTES
        return RowTiling(
            rows=1,
            columns=room_bytes // (element_bytes + weight_bytes) // repeat * repeat,
        )
    share = max(ceil_div(math.prod(outer), chip.core_count("aiv")), 1)
    return RowTiling(rows=min(rows, share) if batches_rows else 1)


def _walks(
    x: Tensor, out: Tensor, tiling: RowTiling, setup_cycles: int, residual: _Residual | None = None
) -> Iterator[_RowWalk]:
    """Yields once for each tile of rows, on the core that owns it."""
    *outer, width = shape_of(x)
    count = math.prod(outer)
    if count * width == 0:
        return
    tiles = ceil_div(count, tiling.rows) * ceil_div(width, tiling.columns or width)
    check_length("the kernel", 6 * tiles)
    share = ceil_div(count, cores_to_use("aiv", tiling.cores))
    cores = ceil_div(count, share)
    for core in Chip.current().blocks(cores, "aiv"):
        set_up(setup_cycles, core, cores)
        walk = _RowWalk(as_rows(x), as_rows(out), tiling, residual)
        for rows in cut(min((core + 1) * share, count), tiling.rows, core * share):
            walk.move_to(rows)
            yield walk


@kernel
def softmax(x: Tensor, out: Tensor, tiling: RowTiling | None = None) -> Plan[RowTiling]:
    """out = exp(x) / sum(exp(x))"""

    def weights(tile: Tensor, peak: Tensor) -> Tensor:
        vsub(tile, peak, tile)()
        return vexp(tile, tile)()[0]

    def record(chosen: RowTiling) -> None:
        for walk in _walks(x, out, chosen, scalar_cycles("softmax_setup")):
            peak = reduce_parts(walk.read(), MAX)
            total = reduce_parts((weights(tile, peak) for tile in walk.read()), SUM)
            for part, tile in zip(walk.parts, walk.read(), strict=True):
                walk.write(part, vdiv, weights(tile, peak) if walk.is_split else tile, total)

    check_tensors("Softmax", x=x, out=out)
    check_shape("Softmax", "out", out, shape_of(x))
    return Plan(
        "SoftmaxV2",
        [x],
        [out],
        RowTiling,
        tiling,
        lambda: _default_tiling(x, out, 0, 0, batches_rows=True),
        record,
    )


def _reciprocal_root(walk: _RowWalk, tiles: Iterable[Tensor], epsilon: float) -> Tensor:
    """1 / sqrt(mean(tile ** 2) + epsilon) for each row."""
    rows = walk.rows.stop - walk.rows.start
    total = reduce_parts(
        (vmul(tile, tile, Tensor("UB"))()[0] for tile in tiles), SUM, by_blocks=rows == 1
    )
    if rows == 1:  # the library takes a lone root on the scalar unit
        set_flag("PIPE-V", "PIPE-S", 0)
        wait_flag("PIPE-V", "PIPE-S", 0)
        scalar(scalar_cycles("norm_row"))
    elif walk.width * _FP32_BYTES % (2 * block_bytes()):
        scalar(scalar_cycles("unaligned_row") * rows)
    vmuls(total, 1 / walk.width, total)()
    vadds(total, epsilon, total)()
    return vrsqrt(total, total)()[0]


def _check_quantised(op_type: str, out: Tensor, scale: Tensor) -> None:
    check_tensors(op_type, scale=scale)
    check_shape(op_type, "scale", scale, shape_of(out)[:-1] or [1])
    if (out.dtype, scale.dtype) != ("INT8", "FP32"):
        refuse(
            f"{op_type}: out and scale are {out.dtype} and {scale.dtype} but must be INT8 and FP32"
        )


def _quantise(walk: _RowWalk, tiles: Callable[[], Iterable[Tensor]], scale: Tensor) -> None:
    """`tiles` makes one pass over the values. Whole rows need only one."""
    whole = [] if walk.is_split else list(tiles())
    peak = reduce_parts((vabs(tile, Tensor("UB"))()[0] for tile in whole or tiles()), MAX)
    vmax(peak, vector_dup(_LEAST_PEAK, Tensor("UB", "FP32"), [1])()[0], peak)()
    vmuls(peak, 1 / _MOST_INT8, peak)()
    for part, tile in zip(walk.parts, whole or tiles(), strict=True):
        walk.write(part, vdiv, tile, peak)
    store_row_values(scale.reshape([math.prod(shape_of(scale))])[walk.rows], peak)


def _rms_normalise(walk: _RowWalk, gamma: Tensor, epsilon: float) -> None:
    factor = _reciprocal_root(walk, walk.read(), epsilon)
    for part, tile in zip(walk.parts, walk.read(), strict=True):
        vmul(tile, factor, tile)()
        walk.write(part, vmul, tile, walk.weight(gamma, part))


def _norm(
    op_type: str,
    normalise: Callable[[_RowWalk], None],
    x: Tensor,
    out: Tensor,
    tiling: RowTiling | None,
    residual: _Residual | None = None,
    scale: Tensor | None = None,
    **weights: Tensor,
) -> Plan[RowTiling]:
    """`normalise` does one tile of rows."""
    check_tensors(op_type, x=x, out=out, **weights)
    check_shape(op_type, "out", out, shape_of(x))
    if residual is not None:
        check_alike(op_type, x=x, y=residual.y, total=residual.total)
    if scale is not None:
        _check_quantised(op_type, out, scale)
    width = shape_of(x)[-1]
    for name, weight in weights.items():
        check_shape(op_type, name, weight, [width])
    batches_rows = width <= RULES["norm_most_batched_columns"]

    def record(chosen: RowTiling) -> None:
        is_batched = chosen.rows > 1 and scale is None
        setup_cycles = scalar_cycles("batched_norm_setup" if is_batched else "norm_setup")
        for walk in _walks(x, out, chosen, setup_cycles, residual):
            normalise(walk)

    return Plan(
        op_type,
        [x, *([residual.y] if residual else []), *weights.values()],
        [out, *([residual.total] if residual else []), *([] if scale is None else [scale])],
        RowTiling,
        tiling,
        lambda: _default_tiling(x, out, 1, len(weights), batches_rows, residual is not None),
        record,
    )


@kernel
def rms_norm(
    x: Tensor, gamma: Tensor, out: Tensor, tiling: RowTiling | None = None, *, epsilon: float = 1e-6
) -> Plan[RowTiling]:
    """out = x / sqrt(mean(x ** 2) + epsilon) * gamma"""
    epsilon = as_number(epsilon, "epsilon", 0, _MOST_EPSILON)
    normalise = partial(_rms_normalise, gamma=gamma, epsilon=epsilon)
    return _norm("RmsNorm", normalise, x, out, tiling, gamma=gamma)


@kernel
def add_rms_norm(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    out: Tensor,
    total: Tensor,
    tiling: RowTiling | None = None,
    *,
    epsilon: float = 1e-6,
) -> Plan[RowTiling]:
    """total = x + y, and out = rms_norm(total)"""
    epsilon = as_number(epsilon, "epsilon", 0, _MOST_EPSILON)
    normalise = partial(_rms_normalise, gamma=gamma, epsilon=epsilon)
    return _norm("AddRmsNorm", normalise, x, out, tiling, _Residual(y, total), gamma=gamma)


@kernel
def add_rms_norm_dynamic_quant(
    x: Tensor,
    y: Tensor,
    gamma: Tensor,
    out: Tensor,
    total: Tensor,
    scale: Tensor,
    tiling: RowTiling | None = None,
    *,
    epsilon: float = 1e-6,
) -> Plan[RowTiling]:
    """total = x + y, and out, scale = dynamic_quant(rms_norm(total))"""
    epsilon = as_number(epsilon, "epsilon", 0, _MOST_EPSILON)

    def normalise(walk: _RowWalk) -> None:
        def tiles() -> Iterator[Tensor]:
            for part, tile in zip(walk.parts, walk.read(), strict=True):
                vmul(tile, factor, tile)()
                yield vmul(tile, walk.weight(gamma, part), tile)()[0]

        factor = _reciprocal_root(walk, walk.read(), epsilon)
        rows = walk.rows.stop - walk.rows.start
        if rows > 1 and not Target.has("compact_copy"):
            # Before the 950, the library takes each row's root and scale on the scalar unit.
            scalar(2 * scalar_cycles("norm_row") * rows)
        _quantise(walk, tiles, scale)

    op_type = "AddRmsNormDynamicQuant"
    check_tensors(op_type, scale=scale)
    return _norm(op_type, normalise, x, out, tiling, _Residual(y, total), scale, gamma=gamma)


@kernel
def dynamic_quant(
    x: Tensor, out: Tensor, scale: Tensor, tiling: RowTiling | None = None
) -> Plan[RowTiling]:
    """scale = max(abs(x)) / 127 for each row, and out = round(x / scale)"""

    def record(chosen: RowTiling) -> None:
        for walk in _walks(x, out, chosen, scalar_cycles("elementwise_setup")):
            _quantise(walk, walk.read, scale)

    check_tensors("DynamicQuant", x=x, out=out)
    check_shape("DynamicQuant", "out", out, shape_of(x))
    _check_quantised("DynamicQuant", out, scale)
    return Plan(
        "DynamicQuant",
        [x],
        [out, scale],
        RowTiling,
        tiling,
        lambda: _default_tiling(x, out, 1, 0, batches_rows=True),
        record,
    )


@kernel
def layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    out: Tensor,
    tiling: RowTiling | None = None,
    *,
    epsilon: float = 1e-5,
) -> Plan[RowTiling]:
    """out = (x - mean(x)) / sqrt(variance(x) + epsilon) * gamma + beta"""
    epsilon = as_number(epsilon, "epsilon", 0, _MOST_EPSILON)

    def normalise(walk: _RowWalk) -> None:
        mean = reduce_parts(walk.read(), SUM, by_blocks=True)
        vmuls(mean, 1 / walk.width, mean)()
        factor = _reciprocal_root(
            walk, (vsub(tile, mean, tile)()[0] for tile in walk.read()), epsilon
        )
        for part, tile in zip(walk.parts, walk.read(), strict=True):
            if walk.is_split:
                vsub(tile, mean, tile)()
            vmul(tile, factor, tile)()
            vmul(tile, walk.weight(gamma, part), tile)()
            walk.write(part, vadd, tile, walk.weight(beta, part))

    return _norm("LayerNorm", normalise, x, out, tiling, gamma=gamma, beta=beta)
