"""The kernels of kernels.csv in the DSL, as far as their `tiling` cells describe them."""

from __future__ import annotations

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from tilecast import Chip, Queue, Tensor, _core, ops, scalar, vadd, vcopy, vrelu
from tilecast._base.rounding import ceil_div, round_up
from tilecast._record.block import current_block
from tilecast.ops._common import cut, shape_of
from tilecast.ops._cube_pipeline import CubePipeline
from tilecast.ops._matmul_tiling import Problem, block_order

# What the published kernels' software adds: for each mmad, and for each row of a NORM store.
COSTS_FILE = Path(__file__).with_name("kernel_costs.json")
COSTS: dict[str, int] = json.loads(COSTS_FILE.read_text(encoding="utf-8"))["cycles"]
# One core's run is simulated for this many rows of the output, and scaled to the rest.
_ROWS_ON_ONE_CORE = 256


class KnownKernel:
    def __init__(self, row: Mapping[str, str]) -> None:
        self.group, self.tiling, self.layout = row["group"], row["tiling"], row["layout"]
        self.bypasses_l2 = "bypasses L2" in row["notes"]
        self.shape = [int(dim) for dim in re.findall(r"\d+", row["shape"])]
        self.out_dtype = "FP32" if row["dtype"].endswith("fp32") else "FP16"
        self.cores = int(float(row["block_dim"] or 20))
        self.fields = dict(item.split("=") for item in self.tiling.split(";") if "=" in item)
        self.is_looped = "looped" in self.group
        self.freq_mhz = 1650 if self.is_looped else None
        stated = re.search(r"910B\d", row["chip"])
        self.chip = stated[0] if stated else "910B2" if row["chip"] == "24 AIC" else "910B3"
        self.time_scale = 1.0

    @property
    def is_described(self) -> bool:
        """One row adds in a scalar loop, whose cost its tiling does not give."""
        return "scalar_loop" not in self.fields

    def dims(self, name: str) -> list[int]:
        return [int(dim) for dim in re.split("[x,]", self.fields[name])]

    def number(self, name: str, default: int) -> int:
        return int(self.fields.get(name, default))

    def record(self) -> None:
        recorder: Callable[[KnownKernel], None] = _elementwise
        if "base" in self.fields:
            recorder = _ascend_c_matmul
        elif "L1" in self.fields:
            recorder = _catlass_matmul
        elif "dstNzC0Stride" in self.fields:
            recorder = _nd_to_nz
        elif "copy" in self.group:
            recorder = _copy
        recorder(self)


def _gm(shape: list[int], dtype: str = "FP16", layout: str = "ND", l2: str | None = None) -> Tensor:
    return Tensor("GM", dtype, shape, layout, l2=l2)


def _elementwise(kernel: KnownKernel) -> None:
    count, tile, depth = (
        math.prod(kernel.shape),
        kernel.number("tile_elems", 0),
        kernel.number("buffers", 1),
    )
    input_count = {"looped_add": 4, "looped_relu": 1}.get(kernel.group, 2)
    l2 = "bypass" if "l2_bypass_inputs" in kernel.fields else None
    inputs, out = [_gm([count], l2=l2) for _ in range(input_count)], _gm([count])
    share = round_up(ceil_div(count, kernel.cores), 256)
    for core in Chip.current().blocks(kernel.cores, "aiv"):
        *queues, results = (Queue("UB", depth) for _ in range(input_count + 1))
        for part in cut(min((core + 1) * share, count), tile, core * share):
            first, *others = tiles = [queue.next() for queue in queues]
            for source, in_ub in zip(inputs, tiles, strict=True):
                in_ub.load(source[part])
            result = results.next()
            if not others:
                vrelu(first, result)()
            for other in others:
                (first,) = vadd(first, other, result)()
            out[part].load(result)


def _copy(kernel: KnownKernel) -> None:
    (rows, columns), (height, width) = kernel.shape, kernel.dims("tile")
    matrix = _gm([rows, columns], l2="bypass" if kernel.bypasses_l2 else None)
    to_l1 = "L1" in kernel.group
    passes = kernel.number("passes", 1)
    stripes = list(cut(columns, columns // 4 if "per quarter" in kernel.tiling else columns))
    for core in Chip.current().blocks(kernel.cores, "aic" if to_l1 else "aiv"):
        queue = Queue("L1" if to_l1 else "UB", 1)
        share = rows // kernel.cores
        own_rows = (
            cut(rows, height)
            if "every core reads all" in kernel.tiling
            else cut((core + 1) * share, height, core * share)
        )
        row_parts = list(own_rows)
        first = core % len(row_parts) if "staggered" in kernel.tiling else 0
        for stripe in stripes:
            parts = list(cut(stripe.stop, width, stripe.start))
            for _ in range(passes):
                for row_part in row_parts[first:] + row_parts[:first]:
                    for part in parts:
                        queue.next(format="NZ" if to_l1 else None).load(matrix[row_part, part])


def _nd_to_nz(kernel: KnownKernel) -> None:
    (rows, columns), (height, width) = kernel.shape, kernel.dims("tile")
    source, out = _gm([rows, columns], "UINT16"), _gm([columns // 16, rows * 16], "UINT16")
    tiles = [(down, across) for down in cut(rows, height) for across in cut(columns, width)]
    blocks, stride = width // 16, kernel.number("dstNzC0Stride", 0)
    for core in Chip.current().blocks(kernel.cores, "aiv"):
        inputs, outputs = Queue("UB", 2), Queue("UB", 2)
        for down, across in tiles[
            len(tiles) * core // kernel.cores : len(tiles) * (core + 1) // kernel.cores
        ]:
            tile = inputs.next()
            tile.load(source[down, across])
            packed = outputs.next("UINT16", [blocks, stride * 16], "ND")
            count = down.stop - down.start
            for row in range(count):
                vcopy(tile[row, :], packed[:, row * 16 : (row + 1) * 16])()
            out[across.start // 16 : across.stop // 16, down.start * 16 : down.stop * 16].load(
                packed[:, : count * 16]
            )


def _matrices(kernel: KnownKernel) -> tuple[Tensor, Tensor, Tensor]:
    m, n, k = kernel.shape
    b = (
        _gm([n, k]).T
        if "B transposed" in kernel.layout
        else _gm([k, n], layout="NZ" if "zN" in kernel.layout else "ND")
    )
    return _gm([m, k]), b, _gm([m, n], kernel.out_dtype)


class _NormPipeline(CubePipeline):
    """The NORM template keeps the FixPipe busy for each row that it stores."""

    def _store(self, total: Tensor, target: Tensor, scale: Tensor | None) -> None:
        block = current_block()
        assert block is not None
        cycles = COSTS["norm_store_row"] * shape_of(target)[0]
        site = block.recording.site_at(__file__, 1)
        _core.record_custom("NORM_STORE", "PIPE-FIX", [total], [], 0, cycles, site)
        super()._store(total, target, scale)


def _ascend_c_matmul(kernel: KnownKernel) -> None:
    """Each core takes one rectangle of the output, or of each L2 split of it."""
    (m, n, _), (base_m, base_n, base_k) = kernel.shape, kernel.dims("base")
    a, b, out = _matrices(kernel)
    template = kernel.fields.get("template", "other" if "basic_api" in kernel.fields else "NORM")
    is_single = kernel.number("depthA1", 2) == 1 or "one base block" in kernel.tiling
    tiling = ops.MatmulTiling(
        l1=(base_m, base_n, base_k), l0=(base_m, base_n, base_k), l1_buffers=1 if is_single else 2
    )
    if template != "NORM":
        steps_a = kernel.number("stepKa", kernel.number("depthA1", 16) // 2)
        steps_b = kernel.number("stepKb", min(steps_a, 4))
        tiling = dataclasses.replace(
            tiling, l1=(base_m, base_n, base_k * steps_b), l1_ka=base_k * steps_a, l1_buffers=2
        )
    if kernel.cores == 1:
        kernel.time_scale, m = m / _ROWS_ON_ONE_CORE, _ROWS_ON_ONE_CORE
    down = math.gcd(kernel.cores, 4)
    single_m, single_n = (
        kernel.dims("single")
        if "single" in kernel.fields
        else (m // down, n * down // kernel.cores)
    )
    rectangles = [(rows, columns) for rows in cut(m, single_m) for columns in cut(n, single_n)]
    for core in Chip.current().blocks(kernel.cores, "aic"):
        kind = _NormPipeline if template == "NORM" else CubePipeline
        pipeline = kind(tiling, COSTS[f"{template.lower()}_step"])
        pipeline.unit_flag = kernel.fields.get("unitflag") == "1"
        for rows, columns in rectangles[core :: kernel.cores]:
            for across in cut(columns.stop, base_n, columns.start):
                for part in cut(rows.stop, base_m, rows.start):
                    pipeline.multiply(a[part], b[:, across], out[part, across])


def _catlass_matmul(kernel: KnownKernel) -> None:
    (m, n, k), (l1_m, l1_n, l1_k), (l0_m, l0_n, l0_k) = (
        kernel.shape,
        kernel.dims("L1"),
        kernel.dims("L0"),
    )
    a, b, out = _matrices(kernel)
    band, direction = kernel.dims("swizzle") if "swizzle" in kernel.fields else (3, 0)
    tiling = ops.MatmulTiling(
        l1=(l1_m, l1_n, l1_k), l0=(l0_m, l0_n, l0_k), order="nz" if direction else "zn", band=band
    )
    blocks = list(
        block_order(Problem(1, m, n, k, 16, 16, False, False, False), tiling, kernel.cores)
    )
    for core in Chip.current().blocks(kernel.cores, "aic"):
        pipeline = CubePipeline(tiling, COSTS["other_step"])
        scalar(1)  # a core without a block is launched all the same
        for row, column in blocks[core :: kernel.cores]:
            rows, columns = (
                slice(row * l1_m, (row + 1) * l1_m),
                slice(column * l1_n, (column + 1) * l1_n),
            )
            pipeline.multiply(a[rows], b[:, columns], out[rows, columns])
