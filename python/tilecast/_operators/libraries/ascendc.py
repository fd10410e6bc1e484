"""Ascend C's Matmul object with the MDL template. The rules are its manual's for TCubeTiling."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from tilecast._base.rounding import ceil_div, round_up
from tilecast._operators.matmul_export import (
    BLOCK_BITS,
    FRACTAL_ROWS,
    Exporter,
    changed,
    wrapped,
)
from tilecast.ops import MatmulTiling
from tilecast.ops._common import shape_of
from tilecast.ops._cube_pipeline import is_transposed
from tilecast.ops._matmul_tiling import region_blocks, split_depth

_SCALE_BYTES = 8
_LONGEST_PLAIN_ROW = 65535  # elements; longer ones need intrinsicsCheck
_ITERATE_ORDERS = {"columns": 0, "rows": 1}


@cache
def _best_share(rows: int, columns: int, m: int, n: int, cores: int) -> tuple[int, int]:
    """The fewest blocks for a core, then the fewest cores, then the least to load."""

    def cost(share: tuple[int, int]) -> tuple[int, int, int]:
        height, width = share
        used = ceil_div(rows, height) * ceil_div(columns, width)
        return height * width, used, height * m + width * n

    downs = range(1, min(rows, cores) + 1)
    return min(
        ((ceil_div(rows, each), ceil_div(columns, cores // each)) for each in downs), key=cost
    )


class _AscendC(Exporter):
    name, title = "ascendc", "Ascend C"

    def own_refusal(self) -> str | None:
        for matrix in (self.a, self.b, self.out):
            height, width = shape_of(matrix.T if is_transposed(matrix) else matrix)[-2:]
            unit = FRACTAL_ROWS if matrix is self.out else BLOCK_BITS // self.problem.input_bits
            if matrix.format == "NZ" and (height % FRACTAL_ROWS or width % unit):
                return "a matrix in NZ must be whole fractals"
        return None

    def default(self) -> MatmulTiling:
        """The manual's advice: a base block of 128 by 256 by 64 in FP16, and double buffers."""
        k = 1024 // self.problem.input_bits
        m, n = (
            min(size, round_up(side, FRACTAL_ROWS))
            for size, side in ((128, self.problem.m), (256, self.problem.n))
        )
        return next(self.variants(MatmulTiling((m, n, 4 * k), (m, n, k), order="zn")))

    def _sides(self, m: int, n: int) -> tuple[int, int]:
        """A side that runs along the stored rows takes whole blocks of 32 bytes."""
        unit = max(BLOCK_BITS // self.problem.input_bits, FRACTAL_ROWS)
        return (
            round_up(m, unit if self.problem.a_is_transposed else FRACTAL_ROWS),
            round_up(n, FRACTAL_ROWS if self.problem.b_is_transposed else unit),
        )

    def _may_split(self) -> bool:
        has_data = self.bias is not None or self.scale is not None
        keeps_kind = ("INT" in str(self.out.dtype)) == ("INT" in self.sum_dtype)
        is_wide = self.problem.out_bits >= 16
        is_one_matrix = self.problem.batch == 1 and self.out.format == "ND"
        return not has_data and keeps_kind and is_wide and is_one_matrix

    def variants(self, tiling: MatmulTiling) -> Iterator[MatmulTiling]:
        problem = self.problem
        if tiling.order == "diagonal" or (tiling.split_k > 1 and not self._may_split()):
            return
        m, n = self._sides(*tiling.l1[:2])
        rows, columns = ceil_div(problem.m, m), ceil_div(problem.n, n)
        parts = ceil_div(problem.k, split_depth(problem, tiling))
        cores = min(tiling.cores or self.cores, problem.batch * rows * columns * parts)
        share, order = None, "columns" if tiling.order == "nz" else "rows"
        if problem.batch == 1:  # else the kernel loops over the blocks of all batches
            share = _best_share(rows, columns, m, n, cores // parts)
            cores = ceil_div(rows, share[0]) * ceil_div(columns, share[1]) * parts
            order = order if min(share) > 1 else "rows"
        own = changed(
            tiling,
            l1=(m, n, tiling.l1[2]),
            l0=(m, n, tiling.l0[2]),
            l0c_buffers=1,
            order=order,
            band=MatmulTiling.band,
            cores=cores,
            split_k=parts,
            pads=False,
            library=self.name,
            share=share,
        )
        if self._broken_rule(own):
            return
        yield own
        if tiling.l0c_buffers > 1:
            double = changed(own, l0c_buffers=2, unit_flag=False)
            if not self._broken_rule(double):
                yield double

    def _depth_and_steps(self, tiling: MatmulTiling) -> tuple[int, int, int]:
        """singleCoreK, stepKa and stepKb"""
        depth = min(split_depth(self.problem, tiling), self.problem.k)
        l1_k, base_k = tiling.l1[2], tiling.l0[2]
        step_a = ceil_div(min(tiling.l1_ka or l1_k, depth), base_k)
        return depth, step_a, ceil_div(min(l1_k, depth), base_k)

    def _broken_rule(self, tiling: MatmulTiling) -> str | None:
        m, n, k = tiling.l0
        bits = self.problem.input_bits
        if (m, n) != self._sides(m, n) or k % FRACTAL_ROWS or k * bits % BLOCK_BITS:
            return "the base block is not whole fractals"
        if max(tiling.l1_buffers, tiling.l0_buffers, tiling.l0c_buffers) > 2:
            return "it has at most two buffers of each kind"
        depth, step_a, step_b = self._depth_and_steps(tiling)
        if any(each % k and each < depth for each in (tiling.l1[2], tiling.l1_ka or k)):
            return "an L1 tile is not whole base blocks"
        fewer, more = sorted((ceil_div(depth, step_a * k), ceil_div(depth, step_b * k)))
        if more % fewer:
            return f"A and B take {fewer} and {more} loads along K, and one must divide the other"
        l1_bytes = tiling.l1_buffers * (m * step_a + n * step_b) * k * bits // 8
        l1_bytes += (self.scale is not None) * n * _SCALE_BYTES
        return self.overflow(tiling, l1_bytes, bits, self.bias is not None)

    def same_as(self, tiling: MatmulTiling) -> MatmulTiling | str:
        m, n, _ = tiling.l1
        wide_m, wide_n = self._sides(m, n)  # a tile may grow where it holds a whole side already
        block = wide_m if m >= self.problem.m else m, wide_n if n >= self.problem.n else n
        own = changed(tiling, l1=(*block, tiling.l1[2]), l0=(*block, tiling.l0[2]))
        if own.order == "diagonal" and own.l1 != tiling.l1:  # its regions go by the block's size
            own = tiling
        return self._broken_rule(own) or own

    def _fields(self, tiling: MatmulTiling) -> dict[str, int]:
        problem, (m, n, k) = self.problem, tiling.l0
        height, width = tiling.share or (1, 1)
        depth, step_a, step_b = self._depth_and_steps(tiling)
        return {
            "usedCoreNum": tiling.cores or self.cores,
            "M": problem.m,
            "N": problem.n,
            "Ka": problem.k,
            "Kb": problem.k,
            "singleCoreM": min(height * m, problem.m),
            "singleCoreN": min(width * n, problem.n),
            "singleCoreK": depth,
            "baseM": m,
            "baseN": n,
            "baseK": k,
            "depthA1": step_a * tiling.l1_buffers,
            "depthB1": step_b * tiling.l1_buffers,
            "stepM": 1,
            "stepN": 1,
            "stepKa": step_a,
            "stepKb": step_b,
            "isBias": int(self.bias is not None),
            "transLength": 0,  # nothing passes through UB
            "iterateOrder": _ITERATE_ORDERS.get(tiling.order, 0),
            "dbL0A": tiling.l0_buffers,
            "dbL0B": tiling.l0_buffers,
            "dbL0C": tiling.l0c_buffers,
        }

    def lines(self, tiling: MatmulTiling) -> list[str]:
        fields = " ".join(f"{name}={value}" for name, value in self._fields(tiling).items())
        config = f"MatmulConfig: the MDL template, enUnitFlag={str(bool(tiling.unit_flag)).lower()}"
        rows = (
            shape_of(each)[-1 - is_transposed(each)]
            for each in (self.a, self.b)
            if each.format == "ND"
        )
        if self.family != "950" and max(rows, default=0) > _LONGEST_PLAIN_ROW:
            config += ", intrinsicsCheck=true"
        config += ". Call Matmul on the cube core."
        if self.problem.hf32:
            config += " Call SetHF32."
        if self.scale is not None:
            config += " Give the scales to SetQuantVector."
        elif (
            "INT" in self.sum_dtype or "INT" in str(self.out.dtype)
        ) and self.out.dtype != "INT32":
            config += " Give a scale of 1 to SetQuantScalar."
        paragraphs = (f"TCubeTiling: {fields}", config, self._work(tiling))
        return [line for each in paragraphs for line in wrapped(each)]

    def _work(self, tiling: MatmulTiling) -> str:
        """Which core computes what."""
        problem, (m, n, _) = self.problem, tiling.l1
        rows, columns = ceil_div(problem.m, m), ceil_div(problem.n, n)
        if tiling.share is None and problem.batch * rows * columns == tiling.cores:
            batches = f" in each of {problem.batch} batches" * (problem.batch > 1)
            return (
                f"The shares cover C, {rows} along M by {columns} along N{batches}. Core i calls "
                f"IterateAll once, for share i. They are numbered {self._numbering(tiling)}."
            )
        if tiling.share is None:
            batches = f" in each of {problem.batch} batches" * (problem.batch > 1)
            return (
                f"The kernel must loop: singleCoreM by singleCoreN is one of {rows} by {columns} "
                f"blocks{batches}. Core i calls IterateAll for blocks i, i + {tiling.cores}, "
                f"and so on. The blocks are numbered {self._numbering(tiling)}."
            )
        down, across = ceil_div(rows, tiling.share[0]), ceil_div(columns, tiling.share[1])
        column = f"i/{down}" + f"%{across}" * (tiling.split_k > 1)
        text = (
            f"The shares cover C, {down} along M by {across} along N. Core i calls IterateAll "
            f"once, for share (i%{down}, {column})"
        )
        if tiling.split_k == 1:
            return f"{text}."
        return (
            f"{text} and part i/{down * across} of K, with enAtomic=1 (EnableMultiCoreSplitK). "
            "Zero C first: that is in the time. "
            f"The {tiling.split_k} parts are added in {self.out.dtype}."
        )

    def _numbering(self, tiling: MatmulTiling) -> str:
        if tiling.order in _ITERATE_ORDERS:
            return f"{tiling.order[:-1]} by {tiling.order[:-1]}"
        if tiling.order == "diagonal":
            height, width = region_blocks(self.problem, tiling, tiling.cores or self.cores)
            return (
                f"in regions of at most {height} by {width}, row by row, with every second row of "
                "regions backwards. In a region of h by w, block j is at "
                "(j % h, (j + j / lcm(h, w)) % w)"
            )
        band, step = ("row", "column") if tiling.order == "zn" else ("column", "row")
        return (
            f"in bands of {tiling.band} {band}{'s' * (tiling.band > 1)}, {step} by {step}, "
            f"and every second band takes its {step}s backwards"
        )


ASCEND_C = _AscendC.library()
