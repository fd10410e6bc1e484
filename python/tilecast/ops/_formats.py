"""Conversions between plain tensors and the blocked formats of the cube."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tilecast import Tensor

from ._checks import check_shape, refuse
from ._common import bits_of, ceil_div, cut, shape_of
from ._layout import check_dense
from ._moves import LEAST_TILE_BYTES, CopyTiling, Move, block_of, check_movable, plan_moves
from ._plan import Plan, kernel
from ._turn import Turn, permutation

_BLOCKED_FORMATS = {"ND": ("FRACTAL_NZ",), "NCHW": ("NC1HWC0", "FRACTAL_Z")}
_MOST_BLOCK_BYTES = LEAST_TILE_BYTES // 16


def _turn(plain: Tensor, blocked: Tensor, order: Sequence[int], packs: bool, unit: int = 1) -> Move:
    """`order` leads from plain to blocked."""
    if packs:
        return Turn(plain, blocked, order, unit)
    return Turn(blocked, plain, _inverse(order), unit)


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _permutation(
    plain: Tensor, blocked: Tensor, shape: Sequence[int], order: Sequence[int], packs: bool
) -> Move:
    if packs:
        return permutation(plain, blocked, shape, order)
    return permutation(blocked, plain, [shape[axis] for axis in order], _inverse(order))


def _blocked_shape(plain: Sequence[int], given: Sequence[int], format: str) -> list[int]:
    """The block's own sizes come from the given shape."""
    rows, width = (max(dim, 1) for dim in (1, *given)[-2:])
    if format == "FRACTAL_NZ":
        *batch, m, n = plain if len(plain) > 1 else (1, *plain)
        return [*batch, ceil_div(n, width), ceil_div(m, rows), rows, width]
    n, c, h, w = plain
    if format == "NC1HWC0":
        return [n, ceil_div(c, width), h, w, width]
    return [ceil_div(c, width) * h * w, ceil_div(n, rows), rows, width]


def _moves(plain: Tensor, blocked: Tensor, format: str, packs: bool) -> Iterator[Move]:
    shape, width = shape_of(plain), shape_of(blocked)[-1]
    padded_rows = math.prod(shape_of(blocked)[-3:-1])
    if format == "FRACTAL_NZ":
        batch, n1 = math.prod(shape[:-2]), shape_of(blocked)[-4]
        plain = plain.reshape([batch, *(1, *shape)[-2:]])
        yield _turn(
            plain, blocked.reshape([batch, n1, padded_rows * width]), [0, 2, 1], packs, width
        )
        return
    n, c, pixels = shape[0], shape[1], shape[2] * shape[3]
    c1, is_image = ceil_div(c, width), format == "NC1HWC0"
    if c % width == 0 and (is_image or padded_rows == n):
        order = [0, 1, 3, 2] if is_image else [1, 3, 0, 2]
        yield _permutation(plain, blocked, [n, c1, width, pixels], order, packs)
        return
    plain = plain.reshape([n, c, pixels])
    blocked = blocked.reshape(
        [n, c1, pixels, width] if is_image else [c1, pixels, padded_rows, width]
    )
    for block, channels in enumerate(cut(c, width)):
        if is_image:
            yield _turn(plain[:, channels], blocked[:, block], [0, 2, 1], packs)
        else:
            yield _turn(plain[:, channels], blocked[block], [2, 0, 1], packs)


@kernel
def trans_data(
    x: Tensor,
    out: Tensor,
    src_format: str = "ND",
    dst_format: str = "FRACTAL_NZ",
    tiling: CopyTiling | None = None,
) -> Plan[CopyTiling]:
    """Convert between ND and FRACTAL_NZ, or between NCHW and NC1HWC0 or FRACTAL_Z.

    Declare both tensors as ND. The shape of the blocked tensor includes the axes of its blocks.
    Padding is zeros.

    Args:
        x: The input.
        out: The output.
        src_format: The format of x.
        dst_format: The format of out.
        tiling: A `CopyTiling`, or None for the default.
    """
    check_movable("trans_data", x=x, out=out)
    check_dense("trans_data", x=x, out=out)
    names = [str(each).upper() for each in (src_format, dst_format)]
    source, target = ("FRACTAL_NZ" if name == "NZ" else name for name in names)
    packs = source in _BLOCKED_FORMATS
    sides = [("x", x, source), ("out", out, target)][:: 1 if packs else -1]
    (plain_name, plain, plain_format), (name, blocked, format) = sides
    if format not in _BLOCKED_FORMATS.get(plain_format, ()):
        refuse(
            f"trans_data cannot turn {source:.40} into {target:.40}. It goes between ND and "
            "FRACTAL_NZ, and between NCHW and NC1HWC0 or FRACTAL_Z"
        )
    if plain_format == "NCHW" and len(shape_of(plain)) != 4:
        refuse(f"trans_data: {plain_name} is {list(shape_of(plain))}, but NCHW has 4 axes")
    check_shape(
        "trans_data", name, blocked, _blocked_shape(shape_of(plain), shape_of(blocked), format)
    )
    width = shape_of(blocked)[-1]
    if width % block_of(x) or width * bits_of(x.dtype) // 8 > _MOST_BLOCK_BYTES:
        refuse(
            f"trans_data: the last axis of {name} is {width} but must be a multiple of "
            f"{block_of(x)}, of at most {_MOST_BLOCK_BYTES} bytes"
        )
    setup = "matrix_format_setup" if format == "FRACTAL_NZ" else "image_format_setup"
    return plan_moves(
        "TransData", [x], [out], tiling, lambda: _moves(plain, blocked, format, packs), setup
    )
