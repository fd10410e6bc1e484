"""One cube core's way through blocks of a matmul: GM to L1 to L0A and L0B, mmad, and out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tilecast import Chip, Queue, Tensor, mmad, scalar
from tilecast.ops import Target

from ._common import (
    ceil_div,
    cut,
    shape_of,
    sum_dtype,
)
from ._matmul_tiling import MatmulTiling
from ._rows import copy_padded, goes_by_rows, is_dense, padded_tile, store

Sums = list[tuple[slice, slice, Tensor]]  # in L0C, each with its rows and columns in the block
LoadToL0 = Callable[[Tensor, slice, slice], None]  # fills a tensor with these rows and columns


def is_transposed(matrix: Tensor) -> bool:
    return matrix.strides[-2] == 1 and matrix.strides[-1] != 1


def adds_bias(a: Tensor) -> bool:
    """Whether the cube can start its sums from a bias."""
    return Chip.current().has_path("L1", "BT") and Target.has("bias", a.dtype)


def leaves_l0c(a: Tensor, out: Tensor, is_scaled: bool) -> bool:
    """Whether the copy out of L0C can make the result. Without a scale it can take one of 1."""
    # Without a FixPipe there are no scales on the way, and there is no other way to BF16.
    if not Chip.current().has_path("L0C", "GM") and (is_scaled or out.dtype == "BF16"):
        return not is_scaled
    tables = ["l0c_scaled"] if is_scaled else ["l0c_scaled", "l0c_plain"]
    return any(Target.has(table, sum_dtype(a), out.dtype) for table in tables)


def _new_queues(tiling: MatmulTiling) -> list[Queue]:
    sums_a_block = ceil_div(tiling.l1[0], tiling.l0[0]) * ceil_div(tiling.l1[1], tiling.l0[1])
    return [
        Queue("L1", tiling.l1_buffers),
        Queue("L1", tiling.l1_buffers),
        Queue("L0A", tiling.l0_buffers),
        Queue("L0B", tiling.l0_buffers),
        Queue("L0C", tiling.l0c_buffers * sums_a_block),
    ]


class CubePipeline:
    """Holds the core's buffers. `step_cycles` is the scalar work for each mmad."""

    def __init__(
        self,
        tiling: MatmulTiling,
        step_cycles: int = 0,
        hf32: bool = False,
        queues: Sequence[Queue] = (),
    ) -> None:
        self._tiling = tiling
        self._step_cycles = step_cycles
        self._hf32 = hf32
        self._has_fixpipe = Chip.current().has_path("L0C", "GM")
        self.unit_flag = self._has_fixpipe and bool(tiling.unit_flag)
        self._queues = queues or _new_queues(tiling)
        self._l1_a, self._l1_b, self._l0_a, self._l0_b, self._l0_c = self._queues

    def multiply(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor,
        bias: Tensor | None = None,
        scale: Tensor | None = None,
    ) -> None:
        """out = (a @ b + bias) * scale, for one block."""
        m, n = shape_of(out)
        self.store(self.sums(self.l1_tiles(a, b), m, n, bias), out, scale)

    def multiply_repeatably(
        self, a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None, scale: Tensor | None
    ) -> None:
        """The same instructions. Only the first block of each shape is slow to record."""
        _multiply(self._tiling, self._step_cycles, self._hf32, self._queues, a, b, out, bias, scale)

    def sums(
        self, tiles: Iterable[tuple[Tensor | LoadToL0, Tensor]], m: int, n: int, bias: Tensor | None
    ) -> Sums:
        """One block of a @ b + bias, from a pair of tiles in L1 for each stretch of K."""
        l0_m, l0_n, l0_k = self._tiling.l0
        parts = [(rows, columns) for rows in cut(m, l0_m) for columns in cut(n, l0_n)]
        hf32, unit_flag = self._hf32, self.unit_flag
        sums: list[Tensor] = []
        for a_tile, b_tile in tiles:
            steps = list(cut(shape_of(b_tile)[0], l0_k))
            scalar(self._step_cycles * len(steps) * len(parts))
            for step in steps:
                for number, (rows, columns) in enumerate(parts):
                    if columns.start == 0:
                        x = self._l0_a.next()
                        if isinstance(a_tile, Tensor):
                            x.load(a_tile[rows, step])
                        else:
                            a_tile(x, rows, step)
                    y = self._l0_b.next()
                    y.load(b_tile[step, columns])
                    if number < len(sums):
                        mmad(x, y, sums[number], hf32=hf32, unit_flag=unit_flag)()
                    else:
                        first = self._l0_c.next() if bias is None else _bias_table(bias[columns], x)
                        sums += mmad(
                            x, y, first, accumulate=False, hf32=hf32, unit_flag=unit_flag
                        )()
        return [(*part, total) for part, total in zip(parts, sums, strict=True)]

    def store(self, sums: Sums, out: Tensor, scale: Tensor | None = None) -> None:
        for rows, columns, total in sums:
            self._store(total, out[rows, columns], None if scale is None else scale[columns])

    def l1_tiles(
        self, a: Tensor, b: Tensor, fetch_b: Callable[[slice, Queue], Tensor] | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """A transposed tile comes in as it lies in GM, and turns on its way to L0.

        `fetch_b(rows, queue)` brings those rows of b to L1, in place of a plain copy.
        """
        depth_b = self._tiling.l1[2]
        depth_a = self._tiling.l1_ka or depth_b
        a_turns, b_turns = is_transposed(a), is_transposed(b)
        depth = min(depth_a, depth_b)
        for start in range(0, shape_of(a)[1], depth):
            shift_a, shift_b = start % depth_a, start % depth_b
            if shift_a == 0:
                l1_a, tile = self._l1_a.next(format="NZ"), a[:, start : start + depth_a]
                l1_a.load(tile.T if a_turns else tile)
            rows = slice(start, start + depth_b)
            if shift_b == 0 and fetch_b is not None:
                l1_b = fetch_b(rows, self._l1_b)
            elif shift_b == 0:
                l1_b = self._l1_b.next(format="NZ")
                l1_b.load(b[rows].T if b_turns else b[rows])
            yield (
                (l1_a.T if a_turns else l1_a)[:, shift_a : shift_a + depth],
                (l1_b.T if b_turns else l1_b)[shift_b : shift_b + depth],
            )

    def _store(self, total: Tensor, target: Tensor, scale: Tensor | None) -> None:
        if scale is not None:
            scale = _through_l1(scale, Tensor("FB"))
        if self._has_fixpipe:
            target.load(total, scale=scale, atomic_add=self._tiling._adds_atomically)
        elif goes_by_rows(target) and not is_dense(target):
            in_ub = padded_tile(shape_of(target), target.dtype, target.format)
            in_ub.load(total)
            copy_padded(target, in_ub)
        else:
            in_ub = Tensor("UB", target.dtype, format=target.format)
            in_ub.load(total)
            store(target, in_ub)


@Target.repeatable
def _multiply(
    tiling: MatmulTiling,
    step_cycles: int,
    hf32: bool,
    queues: Sequence[Queue],
    a: Tensor,
    b: Tensor,
    out: Tensor,
    bias: Tensor | None,
    scale: Tensor | None,
) -> None:
    CubePipeline(tiling, step_cycles, hf32, queues).multiply(a, b, out, bias, scale)


def _through_l1(source: Tensor, target: Tensor) -> Tensor:
    in_l1 = Tensor("L1")
    in_l1.load(source)
    target.load(in_l1)
    return target


def _bias_table(bias: Tensor, x: Tensor) -> Tensor:
    return _through_l1(bias, Tensor("BT", sum_dtype(x)))
