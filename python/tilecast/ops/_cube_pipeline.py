"""One cube core's way through blocks of a matmul: GM to L1 to L0A and L0B, mmad, and out."""

from __future__ import annotations

from tilecast import Chip, Queue, Tensor, mmad, scalar
from tilecast.ops._common import ceil_div, cut, loaded, shape_of
from tilecast.ops._matmul_tiling import MatmulTiling


def is_transposed(matrix: Tensor) -> bool:
    return matrix.strides[-2] == 1 and matrix.strides[-1] != 1


def load_fractals(queue: Queue, tile: Tensor, transposed: bool) -> Tensor:
    """A transposed tile comes in as it lies in GM, and turns on its way to L0."""
    in_l1 = queue.next(format="NZ")
    in_l1.load(tile.T if transposed else tile)
    return in_l1.T if transposed else in_l1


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
        (m, k), (_, n) = shape_of(a), shape_of(b)
        l0_m, l0_n, l0_k = self._tiling.l0
        depth_b = self._tiling.l1[2]
        depth_a = self._tiling.l1_ka or depth_b
        a_turns, b_turns = is_transposed(a), is_transposed(b)
        parts = [(rows, columns) for rows in cut(m, l0_m) for columns in cut(n, l0_n)]
        sums: list[Tensor] = []
        for start in range(0, k, depth_b):
            if start % depth_a == 0:
                a_tile = load_fractals(self._l1_a, a[:, start : start + depth_a], a_turns)
            b_tile = load_fractals(self._l1_b, b[start : start + depth_b], b_turns)
            shift = start % depth_a
            steps = list(cut(min(depth_b, k - start), l0_k))
            scalar(self._step_cycles * len(steps) * len(parts))
            for step in steps:
                for number, (rows, columns) in enumerate(parts):
                    if columns.start == 0:
                        x = loaded(
                            a_tile[rows, shift + step.start : shift + step.stop], self._l0_a.next()
                        )
                    y = loaded(b_tile[step, columns], self._l0_b.next())
                    if number < len(sums):
                        mmad(x, y, sums[number], hf32=self._hf32, unit_flag=self.unit_flag)()
                        continue
                    first = (
                        self._l0_c.next() if bias is None else self._bias_table(bias[columns], x)
                    )
                    sums += mmad(
                        x, y, first, accumulate=False, hf32=self._hf32, unit_flag=self.unit_flag
                    )()
        for (rows, columns), total in zip(parts, sums, strict=True):
            scales = (
                None
                if scale is None
                else loaded(loaded(scale[columns], Tensor("L1")), Tensor("FB"))
            )
            target = out[rows, columns]
            if self._has_fixpipe:
                target.load(total, scale=scales)
            else:
                target.load(loaded(total, Tensor("UB", out.dtype, format=out.format)))

    @staticmethod
    def _bias_table(bias: Tensor, x: Tensor) -> Tensor:
        sum_dtype = "INT32" if "INT" in str(x.dtype) else "FP32"
        in_table = loaded(loaded(bias, Tensor("L1")), Tensor("BT", sum_dtype))
        in_table.format = "NZ"
        return in_table
