"""One cube core's way through blocks of a matmul: GM to L1 to L0A and L0B, mmad, and out."""

from __future__ import annotations

from collections.abc import Iterator

from tilecast import Chip, Queue, Tensor, mmad, scalar

from ._common import (
    ceil_div,
    cut,
    shape_of,
    sum_dtype,
)
from ._matmul_tiling import MatmulTiling
from ._rows import copy_padded, goes_by_rows, is_dense, padded_tile, store


def is_transposed(matrix: Tensor) -> bool:
    return matrix.strides[-2] == 1 and matrix.strides[-1] != 1


class CubePipeline:
    """Holds the core's buffers. `step_cycles` is the scalar work for each mmad."""

    def __init__(self, tiling: MatmulTiling, step_cycles: int = 0, hf32: bool = False) -> None:
        self._tiling = tiling
        self._step_cycles = step_cycles
        self._hf32 = hf32
        self._has_fixpipe = Chip.current().has_path("L0C", "GM")
        self.unit_flag = self._has_fixpipe
        self._l1_a, self._l1_b = Queue("L1", tiling.l1_buffers), Queue("L1", tiling.l1_buffers)
        self._l0_a, self._l0_b = Queue("L0A", tiling.l0_buffers), Queue("L0B", tiling.l0_buffers)
        sums_a_block = ceil_div(tiling.l1[0], tiling.l0[0]) * ceil_div(tiling.l1[1], tiling.l0[1])
        self._l0_c = Queue("L0C", tiling.l0c_buffers * sums_a_block)

    def multiply(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor,
        bias: Tensor | None = None,
        scale: Tensor | None = None,
    ) -> None:
        """out = (a @ b + bias) * scale, for one block."""
        l0_m, l0_n, l0_k = self._tiling.l0
        m, n = shape_of(a)[0], shape_of(b)[1]
        parts = [(rows, columns) for rows in cut(m, l0_m) for columns in cut(n, l0_n)]
        hf32, unit_flag = self._hf32, self.unit_flag
        sums: list[Tensor] = []
        for a_tile, b_tile in self._l1_tiles(a, b):
            steps = list(cut(shape_of(b_tile)[0], l0_k))
            scalar(self._step_cycles * len(steps) * len(parts))
            for step in steps:
                for number, (rows, columns) in enumerate(parts):
                    if columns.start == 0:
                        x = self._l0_a.next()
                        x.load(a_tile[rows, step])
                    y = self._l0_b.next()
                    y.load(b_tile[step, columns])
                    if number < len(sums):
                        mmad(x, y, sums[number], hf32=hf32, unit_flag=unit_flag)()
                    else:
                        first = self._l0_c.next() if bias is None else _bias_table(bias[columns], x)
                        sums += mmad(
                            x, y, first, accumulate=False, hf32=hf32, unit_flag=unit_flag
                        )()
        for (rows, columns), total in zip(parts, sums, strict=True):
            self._store(total, out[rows, columns], None if scale is None else scale[columns])

    def _l1_tiles(self, a: Tensor, b: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """A transposed tile comes in as it lies in GM, and turns on its way to L0."""
        depth_b = self._tiling.l1[2]
        depth_a = self._tiling.l1_ka or depth_b
        a_turns, b_turns = is_transposed(a), is_transposed(b)
        for start in range(0, shape_of(a)[1], depth_b):
            shift = start % depth_a
            if shift == 0:
                l1_a, tile = self._l1_a.next(format="NZ"), a[:, start : start + depth_a]
                l1_a.load(tile.T if a_turns else tile)
            l1_b, tile = self._l1_b.next(format="NZ"), b[start : start + depth_b]
            l1_b.load(tile.T if b_turns else tile)
            yield (
                (l1_a.T if a_turns else l1_a)[:, shift : shift + depth_b],
                l1_b.T if b_turns else l1_b,
            )

    def _store(self, total: Tensor, target: Tensor, scale: Tensor | None) -> None:
        if scale is not None:
            scale = _through_l1(scale, Tensor("FB"))
        if self._has_fixpipe:
            target.load(total, scale=scale)
        elif goes_by_rows(target) and not is_dense(target):
            in_ub = padded_tile(shape_of(target), target.dtype, target.format)
            in_ub.load(total)
            copy_padded(target, in_ub)
        else:
            in_ub = Tensor("UB", target.dtype, format=target.format)
            in_ub.load(total)
            store(target, in_ub)


def _through_l1(source: Tensor, target: Tensor) -> Tensor:
    in_l1 = Tensor("L1")
    in_l1.load(source)
    target.load(in_l1)
    return target


def _bias_table(bias: Tensor, x: Tensor) -> Tensor:
    return _through_l1(bias, Tensor("BT", sum_dtype(x)))
