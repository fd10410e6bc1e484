"""Elementwise kernels whose result depends on where an element is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tilecast import Queue, Tensor, vadds, vector_dup, vmuls, vsel, vsub

from ._broadcasting import MOST_FP32, MapPlan, Tiling, arithmetic_dtype
from ._checks import as_number, check_alike, check_tensors, refuse
from ._common import as_bytes, ceil_div, counting, shape_of
from ._expression import mask_of
from ._map import (
    TILE_STEP_ELEMENTS,
    Compute,
    ElementwiseTiling,
    Formula,
    Place,
    default_cores,
    default_map_tiling,
    map_tiles,
    prepared,
)
from ._plan import Plan, kernel
from ._rows import is_dense
from ._vector_costs import gm_number_cycles

_MOST_DIAGONAL = 2**24  # FP32 counts exactly up to here
_RANGE_BITS_AN_ELEMENT = 256  # so that the library's Range takes a core for each 128 elements


def _plan(
    op_type: str,
    formula: Formula,
    inputs: Sequence[Tensor],
    out: Tensor,
    tiling: Tiling,
    record: Callable[[ElementwiseTiling], None],
) -> MapPlan:
    """Only the first input is cut into tiles like the output."""
    return Plan(
        op_type,
        inputs,
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, inputs[:1], out),
        record,
    )


def _reshaped(op_type: str, shape: Sequence[int], **tensors: Tensor) -> list[Tensor]:
    for name, tensor in tensors.items():
        if not is_dense(tensor):
            refuse(f"{op_type}: {name} is a slice with gaps, but must have none")
    return [as_bytes(each).reshape(shape) for each in tensors.values()]


@kernel
def arange(out: Tensor, tiling: Tiling = None, *, start: float = 0, step: float = 1) -> MapPlan:
    """out = start, start + step, start + 2 * step and so on

    Args:
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        start: The first value.
        step: The difference between values. The kernel counts in FP32.
    """
    check_tensors("Range", out=out)
    start = as_number(start, "start", -MOST_FP32, MOST_FP32)
    step = as_number(step, "step", -MOST_FP32, MOST_FP32)
    count = math.prod(shape_of(out))
    flat = _reshaped("Range", [count], out=out)

    def prepare(places: Sequence[Place], largest: tuple[int, ...]) -> Compute:
        steps, parts = counting(largest[0], "FP32"), (place[0] for place in places)
        vmuls(steps, step, steps)()

        def compute(result: Tensor) -> Tensor:
            part = next(parts)
            return vadds(steps[: part.stop - part.start], start + part.start * step, result)()[0]

        return compute

    setup_cycles = gm_number_cycles(3, default_cores(count, _RANGE_BITS_AN_ELEMENT))
    formula = prepared(prepare, "FP32", temporaries=2, setup_cycles=setup_cycles)
    return _plan("Range", formula, [], out, tiling, lambda chosen: map_tiles(formula, flat, chosen))


def _triangle(
    op_type: str, mode: str, x: Tensor, out: Tensor, tiling: Tiling, diagonal: int
) -> MapPlan:
    """Keeps the elements whose column minus row compares true with the diagonal."""
    check_alike(op_type, x=x, out=out)
    limit = as_number(diagonal, "diagonal", -_MOST_DIAGONAL, _MOST_DIAGONAL)
    shape = shape_of(x)
    if len(shape) < 2:
        refuse(f"{op_type}: x is {list(shape)} but must have at least two dimensions")
    matrices = _reshaped(op_type, [math.prod(shape[:-2]), *shape[-2:]], x=x, out=out)
    dtype = arithmetic_dtype([x], integers=False)

    def prepare(places: Sequence[Place], largest: tuple[int, ...]) -> Compute:
        numbers = counting(max(largest[1:]), "FP32")
        (zero,) = vector_dup(0, Tensor("UB", dtype), [1])()
        corners = ([*(part.start for part in place), 0, 0][1:3] for place in places)

        def compute(tile: Tensor, result: Tensor) -> Tensor:
            (top, left), (_, height, width) = next(corners), shape_of(tile)
            columns = numbers[:width].reshape([1, 1, width])
            (offsets,) = vsub(columns, numbers[:height].reshape([1, height, 1]), Tensor("UB"))()
            kept = mask_of(offsets, mode, limit + top - left)
            return vsel(tile, zero, result, mask=kept)()[0]

        return compute

    formula = prepared(prepare, dtype, temporaries=4, pads_rows_itself=True)
    return _plan(
        op_type, formula, [x], out, tiling, lambda chosen: map_tiles(formula, matrices, chosen)
    )


@kernel
def tril(x: Tensor, out: Tensor, tiling: Tiling = None, *, diagonal: int = 0) -> MapPlan:
    """out = x, with zeros above that diagonal of the last two axes

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        diagonal: 0 is the main diagonal. A positive number is above it.
    """
    return _triangle("Tril", "le", x, out, tiling, diagonal)


@kernel
def triu(x: Tensor, out: Tensor, tiling: Tiling = None, *, diagonal: int = 0) -> MapPlan:
    """out = x, with zeros below that diagonal of the last two axes

    Args:
        x: The input.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        diagonal: 0 is the main diagonal. A positive number is above it.
    """
    return _triangle("Triu", "ge", x, out, tiling, diagonal)


@kernel
def dropout(
    x: Tensor, mask: Tensor, out: Tensor, tiling: Tiling = None, *, keep_prob: float = 0.9
) -> MapPlan:
    """out = x / keep_prob where the mask's bit is set, else 0

    Args:
        x: The input.
        mask: UINT8, with one bit per element, lowest bit first.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        keep_prob: The probability that an element is kept.
    """
    check_alike("DropOutDoMask", x=x, out=out)
    check_tensors("DropOutDoMask", mask=mask)
    gain = 1 / as_number(keep_prob, "keep_prob", 1e-4, 1)
    count, mask_bytes = math.prod(shape_of(x)), math.prod(shape_of(mask))
    if mask.dtype != "UINT8" or mask_bytes * 8 < count:
        refuse(
            f"DropOutDoMask: mask has {mask_bytes} elements of {mask.dtype} but must have at "
            f"least {ceil_div(count, 8)} of UINT8"
        )
    flat = _reshaped("DropOutDoMask", [count], x=x, out=out)
    (bits,) = _reshaped("DropOutDoMask", [mask_bytes], mask=mask)
    dtype = arithmetic_dtype([x], integers=False)

    def prepare(places: Sequence[Place], largest: tuple[int, ...]) -> Compute:
        queue, parts = Queue("UB", 2), (place[0] for place in places)
        (zero,) = vector_dup(0, Tensor("UB", dtype), [1])()

        def compute(tile: Tensor, result: Tensor) -> Tensor:
            part, kept = next(parts), queue.next()
            kept.load(bits[part.start // 8 : ceil_div(part.stop, 8)])
            vmuls(tile, gain, result)()
            return vsel(result, zero, result, mask=kept, packed=True)()[0]

        return compute

    def record(chosen: ElementwiseTiling) -> None:
        # Each tile's bits must start on a block.
        steps = max(chosen.tile_elements // TILE_STEP_ELEMENTS, 1)
        map_tiles(formula, flat, replace(chosen, tile_elements=steps * TILE_STEP_ELEMENTS))

    setup_cycles = gm_number_cycles(1, default_cores(count, 32))
    formula = prepared(prepare, dtype, temporaries=1, setup_cycles=setup_cycles)
    return _plan("DropOutDoMask", formula, [x, mask], out, tiling, record)
