"""Convolution, as a matmul whose left matrix img2col makes on the way to L0A."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilecast import Chip, Queue, Tensor, img2col, scalar

from ._checks import as_count, check_length, check_shape, check_tensors, refuse
from ._common import (
    bits_of,
    block_bytes,
    ceil_div,
    cores_to_use,
    cut,
    fractal_rows,
    round_up,
    shape_of,
)
from ._cube_blocks import Product, Team
from ._cube_pipeline import LoadToL0
from ._library import scalar_cycles
from ._matmul import check_optional
from ._matmul_tiling import MatmulTiling, Problem, check_unsplit, tiling_of_block
from ._plan import Plan, kernel
from ._rows import padded_width

_MOST_IN_A_FIELD = 255  # of img2col


@dataclass(frozen=True)
class _Windows:
    """Each field is a height and a width."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    def reach(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def places(self, axis: int, length: int) -> int:
        return (length + 2 * self.padding[axis] - self.reach(axis)) // self.stride[axis] + 1

    def seen(self, axis: int, first: int, last: int, length: int) -> tuple[slice, tuple[int, int]]:
        """The pixels that these places see, and the padding that they see before and after."""
        low = first * self.stride[axis] - self.padding[axis]
        high = last * self.stride[axis] - self.padding[axis] + self.reach(axis)
        return slice(max(low, 0), min(high, length)), (max(-low, 0), max(high - length, 0))

    @property
    def are_patches(self) -> bool:
        """Whether each row of the image serves at most one row of one window."""
        return self.padding[0] == 0 and self.stride[0] >= self.reach(0)


@kernel
def conv2d(
    x: Tensor,
    weight: Tensor,
    out: Tensor,
    tiling: MatmulTiling | None = None,
    *,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    hf32: bool = False,
) -> Plan[MatmulTiling]:
    """out = the 2-D convolution of x with weight, plus bias

    In the tiling, m counts the positions in one image of out, n its channels, and k the rows of
    `weight` as a matrix.

    Args:
        x: The images, as [N, C1, H, W, C0]. C0 channels are 32 bytes.
        weight: The filters, as [C1, window height, window width, C0, channels].
        out: The output, as [N, H, W, channels].
        tiling: A `MatmulTiling`, or None for the default.
        bias: One value per output channel.
        stride: The step of the window: one number, or a height and a width.
        padding: The zeros on each side, given like `stride`.
        dilation: The step between the window's elements, given like `stride`.
        hf32: True multiplies FP32 operands as HF32.
    """
    check_tensors("conv2d", x=x, weight=weight, out=out)
    c0 = padded_width(1, x.dtype)
    if len(shape_of(x)) != 5 or shape_of(x)[-1] != c0 or 0 in shape_of(x)[1:]:
        refuse(f"conv2d: x is {list(shape_of(x))} but must be [N, C1, H, W, {c0}]")
    images, c1, height, width, _ = shape_of(x)
    size = shape_of(weight)
    if len(size) != 5 or (size[0], size[3]) != (c1, c0) or 0 in size:
        refuse(f"conv2d: weight is {list(size)} but must be [{c1}, height, width, {c0}, channels]")
    windows = _Windows(
        _pair(size[1:3], "the window", 1),
        _pair(stride, "stride", 1),
        _pair(padding, "padding", 0),
        _pair(dilation, "dilation", 1),
    )
    for axis, length in enumerate((height, width)):
        reach, pad = windows.reach(axis), windows.padding[axis]
        if not pad < reach <= length + 2 * pad:
            refuse(
                f"conv2d: the window spans {reach} pixels, but must span more than the padding, "
                f"{pad}, and at most the padded image, {length + 2 * pad}"
            )
    places = windows.places(0, height), windows.places(1, width)
    check_shape("conv2d", "out", out, [images, *places, size[4]])
    check_optional("conv2d", size[4:], bias=bias)
    problem = Problem(
        batch=max(images, 1),
        m=math.prod(places),
        n=size[4],
        k=math.prod(size[:4]),
        input_bits=bits_of(x.dtype),
        out_bits=bits_of(out.dtype),
        a_is_transposed=False,
        b_is_transposed=False,
        has_columns_data=bias is not None,
    )

    def record(chosen: MatmulTiling) -> None:
        check_unsplit("conv2d", problem, chosen)
        if chosen.l1[2] % c0 or chosen.l0[2] % c0:
            refuse(
                f"conv2d: the tiles' k are {chosen.l1[2]} and {chosen.l0[2]}, but must be "
                f"multiples of {c0}"
            )
        steps = math.prod(map(ceil_div, (problem.m, problem.n, problem.k), chosen.l0))
        check_length("conv2d", 2 * images * steps)
        matrix = weight.reshape([problem.k, problem.n])
        whole = Product(x, matrix, out.reshape([images, problem.m, problem.n]), bias)
        _convolve(whole, windows, chosen, hf32)

    return Plan(
        "Conv2D",
        [x, weight, bias],
        [out],
        MatmulTiling,
        tiling,
        lambda: _default_tiling(problem, windows, width),
        record,
        problem,
    )


def _pair(given: Any, name: str, least: int) -> tuple[int, ...]:
    values = given if isinstance(given, (tuple, list)) else (given, given)
    if len(values) != 2:
        refuse(f"conv2d: {name} is {given!r} but must be one number, or a height and a width")
    return tuple(
        0 if least == 0 and each == 0 else as_count(each, f"conv2d: {name}", _MOST_IN_A_FIELD)
        for each in values
    )


def _default_tiling(problem: Problem, windows: _Windows, width: int) -> MatmulTiling:
    """Even blocks that fill L0C. As in the library, cores get whole images if there are enough."""
    chip = Chip.current()
    cores = chip.core_count("aic")

    def even(length: int, most: int) -> int:
        return round_up(ceil_div(length, ceil_div(length, most)), fractal_rows())

    n = even(problem.n, 128)  # img2col uses each pixel many times, so weights are most of the loads
    m = even(problem.m, 256)

    def band_bytes(m: int) -> int:
        across = windows.places(1, width)
        crossed = min(ceil_div(m - 1, across), problem.m // across - 1)
        rows = (
            crossed + 1 if windows.are_patches else crossed * windows.stride[0] + windows.reach(0)
        )
        columns = width if crossed else min((m - 1) * windows.stride[1] + windows.reach(1), width)
        return rows * columns * block_bytes()

    def is_too_tall(m: int) -> bool:
        """Whether blocks of m places leave half of the cores idle, or see more than L1 holds."""
        blocks = problem.batch * ceil_div(problem.m, m) * ceil_div(problem.n, n)
        return 2 * blocks <= cores or band_bytes(m) > _image_room_bytes()

    while m > fractal_rows() and is_too_tall(m):
        m = round_up(m // 2, fractal_rows())
    if problem.batch >= cores:
        cores = ceil_div(problem.batch, ceil_div(problem.batch, cores))
    k_bytes = 128 if max(m, n) > 128 else 256
    tiling = replace(tiling_of_block(problem, m, n, k_bytes), cores=cores, l1_ka=None)
    # The weights get an eighth of L1 for each buffer.
    steps = max(chip.capacity_bytes("L1") // 8 // (round_up(n, 32) * k_bytes), 1)
    tiling = replace(tiling, l1=(*tiling.l1[:2], min(tiling.l1[2], steps * tiling.l0[2])))
    return replace(tiling, l1_buffers=1) if band_bytes(m) > _image_room_bytes() else tiling


def _image_room_bytes() -> int:
    """For one buffer. Two fit in L1 beside the weights."""
    return Chip.current().capacity_bytes("L1") // 3


def _convolve(whole: Product, windows: _Windows, tiling: MatmulTiling, hf32: bool) -> None:
    images, m, n = shape_of(whole.out)
    tasks = [
        (image, places, columns)
        for image in range(images)
        for places in cut(m, tiling.l1[0])
        for columns in cut(n, tiling.l1[1])
    ]
    if not tasks:
        return
    cores = min(cores_to_use("aic", tiling.cores), len(tasks))
    for core in Chip.current().blocks(cores, "aic"):
        scalar(scalar_cycles("convolution_setup"))
        team = Team(whole, tiling, core, hf32)
        queues = Queue("L1", tiling.l1_buffers), Queue("L1", tiling.l1_buffers)
        for image, places, columns in tasks[
            len(tasks) * core // cores : len(tasks) * (core + 1) // cores
        ]:
            bias = None if whole.bias is None else whole.bias[columns]
            block = Product(
                whole.a[image : image + 1],
                whole.b[:, columns],
                whole.out[image][places, columns],
                bias,
            )
            team.compute(block, _l1_tiles(block, windows, places, tiling.l1[2], *queues))
        team.close()


def _image_parts(
    band: Tensor, windows: _Windows, depth: int
) -> Iterator[tuple[Tensor, _Windows, slice]]:
    """What L1 holds at a time, with the windows on it and the rows of the weights that it meets."""
    _, c1, height, width, c0 = shape_of(band)
    fitting = _image_room_bytes() // (height * width * block_bytes())
    if fitting or not windows.are_patches:
        rows = math.prod(windows.size) * c0
        for channels in cut(c1, max(min(depth // c0, fitting), 1)):
            yield band[:, channels], windows, slice(channels.start * rows, channels.stop * rows)
        return
    one_row = replace(windows, size=(1, windows.size[1]), stride=(1, windows.stride[1]))
    rows = windows.size[1] * c0
    for number in range(c1 * windows.size[0]):
        channel, row = divmod(number, windows.size[0])
        part = band[:, channel : channel + 1, row * windows.dilation[0] :: windows.stride[0]]
        yield part, one_row, slice(number * rows, (number + 1) * rows)


def _l1_tiles(
    block: Product, windows: _Windows, places: slice, depth: int, images: Queue, weights: Queue
) -> Iterator[tuple[LoadToL0, Tensor]]:
    """L1 holds the part of the image that these places see, for some of its channels."""
    _, _, height, width, _ = shape_of(block.a)
    across = windows.places(1, width)
    (first, first_place), (last, last_place) = (
        divmod(each, across) for each in (places.start, places.stop - 1)
    )
    image_rows, above_and_below = windows.seen(0, first, last, height)
    columns, beside = slice(width), (windows.padding[1], windows.padding[1])
    if first == last:
        columns, beside = windows.seen(1, first_place, last_place, width)
        first_place = 0
    for source, seen_by, met in _image_parts(block.a[:, :, image_rows, columns], windows, depth):
        image = images.next()
        image.load(source)
        for rows in cut(met.stop, depth, met.start):
            weight = weights.next(format="NZ")
            weight.load(block.b[rows])

            def load(
                tile: Tensor,
                part: slice,
                step: slice,
                image: Tensor = image,
                windows: _Windows = seen_by,
                shift: int = rows.start - met.start,
            ) -> None:
                tile.format = "NZ"
                img2col(
                    image,
                    tile,
                    windows.size,
                    stride=windows.stride,
                    dilation=windows.dilation,
                    padding=(*above_and_below, *beside),
                    start=(first_place + part.start, shift + step.start),
                    size=(part.stop - part.start, step.stop - step.start),
                )()

            yield load, weight
