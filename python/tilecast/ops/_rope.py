"""Rotary position embedding. It works in FP32, on tiles of whole rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from tilecast import Tensor, vadd, vadds, vector_dup, vgather, vmul, vmuls

from ._broadcasting import MapPlan, Tiling
from ._checks import as_choice, check_alike, check_shape, check_tensors, refuse
from ._common import broadcast, shape_of
from ._map import (
    Compute,
    ElementwiseTiling,
    Formula,
    Place,
    default_cores,
    default_map_tiling,
    map_tiles,
    merge_axes,
)
from ._plan import Plan, kernel
from ._rows import padded_width
from ._vector_costs import fused_setup_cycles

Turn = Callable[[Tensor], Tensor]  # each pair (a, b) of a tile becomes (-b, a), times a sign


def _by_halves(tile: Tensor, sign: int) -> Tensor:
    """For halves of whole blocks."""
    *outer, width = shape_of(tile)
    rows = [slice(None)] * len(outer)
    low, high = (*rows, slice(width // 2)), (*rows, slice(width // 2, width))
    turned = Tensor("UB", "FP32", tile.shape, tile.format)
    vmuls(tile[high], -sign, turned[low])()
    vmuls(tile[low], sign, turned[high])()
    return turned


def _by_gather(shape: Sequence[int], sign: int, distance: int) -> Turn:
    """For pairs whose members are `distance` apart. The tables serve tiles of up to `shape`."""
    *outer, width = shape
    rows, pitch = math.prod(outer), padded_width(width, "FP32")
    partners = Tensor("UB", "INT32", [rows, pitch], "ND")
    signs = Tensor("UB", "FP32", [*[1] * len(outer), width], "ND")
    first_row, flat_signs = partners[0], signs.reshape([width])
    vector_dup(0, first_row, [pitch])()
    vector_dup(sign, flat_signs, [width])()
    for column in range(width):
        is_second = column // distance % 2
        first_row.set_value(column, column - distance if is_second else column + distance)
        if is_second:
            flat_signs.set_value(column, -sign)
    done = 1
    while (more := min(done, rows - done)) > 0:
        vadds(partners[:more], done * pitch, partners[done : done + more])()
        done += more
    unpadded = (*[slice(None)] * len(outer), slice(width))

    def turn(tile: Tensor) -> Tensor:
        size = [*shape_of(tile)[:-1], pitch]
        signed = Tensor("UB", "FP32", size, tile.format)
        if pitch != width:
            vector_dup(0, signed, size)()
        vmul(tile, signs, signed[unpadded])()
        indices = partners[: math.prod(size[:-1])]
        return vgather(signed, Tensor("UB"), indices=indices)()[0].reshape(size)[unpadded]

    return turn


def _plan(op_type: str, tensors: dict[str, Tensor], tiling: Tiling, mode: str) -> MapPlan:
    is_grad = "grad" in tensors
    check_tensors(op_type, **tensors)
    (name, x), (_, cos), (_, sin), (_, out) = tensors.items()
    check_alike(op_type, cos=cos, sin=sin)
    check_shape(op_type, "out", out, shape := shape_of(x))
    width = shape[-1]
    if len(shape) < 2 or width % 2:
        refuse(f"{op_type}: {name} is {list(shape)} but must have rows of an even length")
    if shape_of(cos)[-1] != width or broadcast(shape, shape_of(cos)) != list(shape):
        refuse(
            f"{op_type}: cos is {list(shape_of(cos))} but must broadcast to {list(shape)}, and "
            f"end in {width}"
        )
    distance = width // 2 if as_choice(mode, "mode", ["half", "interleaved"]) == "half" else 1
    gathers = distance != padded_width(distance, "FP32")
    sign = -1 if is_grad else 1

    def compute(turn: Turn, tile: Tensor, cosines: Tensor, sines: Tensor, result: Tensor) -> Tensor:
        if is_grad:
            turned = turn(vmul(tile, sines, result)()[0])
        else:
            turned = turn(tile)
            vmul(turned, sines, turned)()
        vmul(tile, cosines, result)()
        return vadd(result, turned, result)()[0]

    def prepare(places: Sequence[Place], largest: tuple[int, ...]) -> Compute:
        return partial(compute, _by_gather(largest, sign, distance))

    formula = Formula(
        partial(compute, partial(_by_halves, sign=sign)),
        "FP32",
        temporaries=4 if gathers else 1,
        # With both of these the pipes take turns, as the library's do in profiles.
        buffers=1,
        shares_queue=x.dtype == out.dtype != "FP32",
        setup_cycles=fused_setup_cycles("fused_vector_setup", default_cores(math.prod(shape), 32)),
        pads_rows_itself=True,
        whole_rows=True,
        prepare=prepare if gathers else None,
    )
    return Plan(
        op_type,
        [x, cos, sin],
        [out],
        ElementwiseTiling,
        tiling,
        lambda: default_map_tiling(formula, [x, cos, sin], out),
        lambda chosen: map_tiles(formula, merge_axes([x, cos, sin], out, keeps_rows=True), chosen),
    )


@kernel
def rope(
    x: Tensor, cos: Tensor, sin: Tensor, out: Tensor, tiling: Tiling = None, *, mode: str = "half"
) -> MapPlan:
    """out = x * cos + rotated(x) * sin, where each pair (a, b) of a row is rotated to (-b, a)

    Args:
        x: The input.
        cos: The cosines. They broadcast to the input, with rows of the same length.
        sin: The sines, with the shape of cos.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        mode: "half" pairs elements that are half a row apart. "interleaved" pairs neighbours.
    """
    tensors = {"x": x, "cos": cos, "sin": sin, "out": out}
    return _plan("RotaryPositionEmbedding", tensors, tiling, mode)


@kernel
def rope_grad(
    grad: Tensor,
    cos: Tensor,
    sin: Tensor,
    out: Tensor,
    tiling: Tiling = None,
    *,
    mode: str = "half",
) -> MapPlan:
    """out = the gradient of x of `rope`

    Args:
        grad: The gradient of the forward result.
        cos: The cosines. They broadcast to the input, with rows of the same length.
        sin: The sines, with the shape of cos.
        out: The output.
        tiling: An `ElementwiseTiling`, or None for the default.
        mode: "half" pairs elements that are half a row apart. "interleaved" pairs neighbours.
    """
    tensors = {"grad": grad, "cos": cos, "sin": sin, "out": out}
    return _plan("RotaryPositionEmbeddingGrad", tensors, tiling, mode)
