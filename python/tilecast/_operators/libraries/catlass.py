"""CATLASS's ping-pong matmuls. The rules are those of its headers at commit 0dfcf9d."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

from tilecast import Tensor
from tilecast._base.rounding import ceil_div, round_up
from tilecast._operators.matmul_export import (
    BLOCK_BITS,
    FRACTAL_ROWS,
    SUM_BYTES,
    Exporter,
    changed,
)
from tilecast.ops import MatmulTiling
from tilecast.ops._common import shape_of
from tilecast.ops._cube_pipeline import is_transposed
from tilecast.ops._library import RULES
from tilecast.ops._matmul_tiling import block_order

_ELEMENTS = {
    "FP16": "half",
    "BF16": "bfloat16_t",
    "FP32": "float",
    "INT8": "int8_t",
    "INT4": "AscendC::int4b_t",
    "INT32": "int32_t",
}
_OUTPUTS = {"FP32": ("FP32", "FP16", "BF16"), "INT32": ("INT32",)}  # by the dtype of the sums
_DIRECTIONS = {"zn": 0, "nz": 1}
_MOST_STAGES = 4  # A and B share eight event ids
# By the largest K: SplitkMatmul's most parts, and its fewest.
_MOST_PARTS = ((1024, 2), (2048, 4), (4096, 8), (math.inf, 16))
_FEWEST_PARTS = ((8192, 1), (32768, 2), (math.inf, 4))
# The example that holds each kernel.
_EXAMPLES = {
    "BasicMatmul": "00_basic_matmul",
    "BatchedMatmul": "01_batched_matmul",
    "PaddingMatmul": "04_padding_matmul",
    "SplitkMatmul": "09_splitk_matmul",
    "BasicMatmulTla": "13_basic_matmul_tla",
}
_EXAMPLES_950 = {
    "BasicMatmulTla": "43_ascend950_basic_matmul",
    "BatchedMatmulTla": "67_ascend950_batched_matmul",
}


class _Catlass(Exporter):
    name, title = "catlass", "CATLASS"

    @cached_property
    def _is_tla(self) -> bool:
        """The classic block has no bias and no HF32, and the 950's examples do not use it."""
        return self.family == "950" or self.problem.hf32 or self.bias is not None

    @cached_property
    def _has_vector_kernels(self) -> bool:
        """Whether the kernels that split K and that pad can take this call."""
        return not self._is_tla and self.problem.batch == 1 and self.problem.input_bits >= 8

    @cached_property
    def _unit(self) -> int:
        return max(BLOCK_BITS // self.problem.input_bits, FRACTAL_ROWS)

    def own_refusal(self) -> str | None:
        dtype, batches = str(self.a.dtype), shape_of(self.out)[:-2]
        if self.scale is not None:
            return "its plain matmul kernels take no scale"
        if dtype not in _ELEMENTS or dtype != self.b.dtype:
            return f"it does not multiply {dtype} by {self.b.dtype}"
        if self.out.dtype not in _OUTPUTS.get(self.sum_dtype, ()) or self.out.format != "ND":
            return f"it does not write {self.out.dtype} in {self.out.format} from {dtype}"
        if self.problem.batch == 1:
            return None
        if any(shape_of(each)[:-2] != batches for each in (self.a, self.b)):
            return "its batches do not broadcast"
        if self.bias is not None or (self._is_tla and self.family != "950"):
            return "its batched kernel takes no bias, and on A2 and A3 no HF32"
        if "NZ" in (self.a.format, self.b.format):
            return "its batched kernel takes only ND"
        return None

    def default(self) -> MatmulTiling:
        """The basic example's. Its tiles keep their bytes for other dtypes, and shrink to fit."""
        problem, is_950 = self.problem, self.family == "950"
        m, n, k = 256 if is_950 else 128, 256, 1024 // max(problem.input_bits, 8)
        tiling = MatmulTiling(
            (m, n, 4 * k),
            (m, n, k),
            order="nz" if self._is_tla and problem.m <= problem.n else "zn",
            cores=min(self.cores, self.blocks(m, n)) if is_950 else self.cores,
            unit_flag=problem.input_bits > 8,
            pads=False,
            library=self.name,
        )
        return changed(tiling, l1=(m, n, 2 * k)) if self._broken_rule(tiling) else tiling

    def variants(self, tiling: MatmulTiling) -> Iterator[MatmulTiling]:
        if tiling.order not in _DIRECTIONS or tiling.l1_ka is not None:
            return
        m, n, l1_k = (round_up(side, self._unit) for side in tiling.l1)
        blocks, parts = self.blocks(m, n), 1
        cores = tiling.cores or self.cores
        if tiling.split_k > 1:
            parts = self._split_factor(blocks, l1_k, cores) if self._has_vector_kernels else 1
            if parts == 1:
                return
        cores = min(cores, blocks * parts)
        if parts > 1 and self._split_factor(blocks, l1_k, cores) != parts:
            return
        own = changed(
            tiling,
            l1=(m, n, l1_k),
            l0=(m, n, round_up(tiling.l0[2], self._unit)),
            l0c_buffers=1,
            cores=cores,
            split_k=parts,
            unit_flag=self.problem.input_bits > 8,
            pads=False,
            library=self.name,
        )
        if not self._is_tla:  # one count of stages for L1 and L0
            double = changed(own, l1_buffers=2, l0_buffers=2)
            own = own if self._broken_rule(double) else double
        if self._broken_rule(own):
            return
        is_plain = self.a.format == self.b.format == "ND"
        if self.is_ragged and self._has_vector_kernels and is_plain and parts == 1:
            yield changed(own, pads=True)  # first, since a quick search tries the first of equals
        yield own
        if self._is_tla and tiling.l0c_buffers > 1:
            double = changed(own, l0c_buffers=tiling.l0c_buffers, unit_flag=False)
            if not self._broken_rule(double):
                yield double

    def _split_factor(self, blocks: int, l1_k: int, cores: int) -> int:
        """SplitkMatmul takes no factor. It works one out from the tile and the count of cores."""
        k = self.problem.k
        most, fewest = (
            next(parts for limit, parts in table if k <= limit)
            for table in (_MOST_PARTS, _FEWEST_PARTS)
        )
        parts = max(min(cores // blocks, most), 1)
        if blocks < cores and parts == 1:  # it goes on until splitting saves a round
            parts = next(
                (each for each in range(1, most) if ceil_div(blocks * each, cores) < each), most
            )
        return max(min(parts, ceil_div(k, l1_k)), fewest)

    def _broken_rule(self, tiling: MatmulTiling) -> str | None:
        m, n, l1_k = tiling.l1
        unit = self._unit
        if m % unit or n % unit or l1_k % unit or tiling.l0[2] % unit:
            return f"the sides of a tile are not all multiples of {unit}"
        if not self._is_tla and (tiling.l1_buffers != tiling.l0_buffers or tiling.l0c_buffers > 1):
            return "its block has one L0C buffer, and as many buffers in L1 as in L0"
        if max(tiling.l1_buffers, tiling.l0_buffers) > _MOST_STAGES - (self.bias is not None):
            return "it has too few event ids for these buffers"
        if tiling.unit_flag and (tiling.l0c_buffers > 1 or self.problem.input_bits <= 8):
            return "it has no unit flag with integers or with two L0C buffers"
        bits = max(self.problem.input_bits, 8)  # it counts a byte for an INT4
        l1_bytes = tiling.l1_buffers * (m + n) * l1_k * bits // 8
        return self.overflow(tiling, l1_bytes, bits, self.bias is not None)

    def same_as(self, tiling: MatmulTiling) -> MatmulTiling | str:
        problem = self.problem
        if min(tiling.l1_ka or tiling.l1[2], problem.k) != min(tiling.l1[2], problem.k):
            return "A and B differ in their depth in L1"
        # A tile may grow where it holds a whole side already.
        sides = problem.m, problem.n, problem.k
        l1, l0 = (
            tuple(
                round_up(size, self._unit) if size >= side else size
                for size, side in zip(tile, sides, strict=True)
            )
            for tile in (tiling.l1, tiling.l0)
        )
        own = changed(tiling, l1=l1, l0=l0, l1_ka=None)
        if tiling.cores == self.blocks(*l1[:2]):  # then spare buffers change nothing
            l1_buffers = own.l0_buffers if l1[2] >= problem.k else own.l1_buffers
            own = changed(own, l0c_buffers=1, l1_buffers=l1_buffers)
        if reason := self._broken_rule(own):
            return reason
        cores = tiling.cores or self.cores
        wanted = list(block_order(problem, tiling, cores))
        for order in sorted(_DIRECTIONS, key=lambda each: each != tiling.order):
            if list(block_order(problem, other := changed(own, order=order), cores)) == wanted:
                return other
        return f"it has no scheduler for the {tiling.order} order"

    def _kernel(self, tiling: MatmulTiling) -> str:
        if tiling.split_k > 1:
            return "SplitkMatmul"
        if tiling.pads:
            return "PaddingMatmul"
        return ("BatchedMatmul" if self.problem.batch > 1 else "BasicMatmul") + "Tla" * self._is_tla

    def lines(self, tiling: MatmulTiling) -> list[str]:
        kernel, splits = self._kernel(tiling), tiling.split_k > 1
        example = (_EXAMPLES_950 if self.family == "950" else _EXAMPLES)[kernel]
        shape = "Shape<Int<{}>, Int<{}>, Int<{}>>" if self._is_tla else "GemmShape<{}, {}, {}>"
        aliases = {
            "ArchTag": "Arch::Ascend950" if self.family == "950" else "Arch::AtlasA2",
            "DispatchPolicy": self._policy(tiling),
            "L1TileShape": shape.format(*tiling.l1),
            "L0TileShape": shape.format(*tiling.l0),
            **(self._tla_block() if self._is_tla else self._classic_block(splits)),
            "BlockScheduler": f"Gemm::Block::{'Splitk' * splits}GemmIdentityBlockSwizzle"
            f"<{tiling.band}, {_DIRECTIONS[tiling.order]}>",
            "MatmulKernel": f"Gemm::Kernel::{kernel}"
            f"<BlockMmad, void, BlockScheduler{', ReduceAdd' * splits}>",
        }
        count = "aicCoreUsed" if example.startswith("43") else "aicCoreNum"
        remark = f"; with it the kernel splits K in {tiling.split_k}" * splits
        lines = [
            f"// In examples/{example}, in place of the lines with these names:",
            *(f"using {name} = {value};" for name, value in aliases.items()),
            f"uint32_t {count} = {tiling.cores};  // blocks to launch{remark}",
        ]
        if self.bias is not None and self.family != "950":
            lines.append(
                "// Add ElementBias, and the address of the bias as the last of the Arguments."
            )
        if tiling.pads:
            align = RULES["padding_pitch_bytes"] * 8 // self.problem.input_bits
            lines.append(f"const uint32_t align = {align};")
        return lines

    def _policy(self, tiling: MatmulTiling) -> str:
        flag, hf32 = (str(bool(each)).lower() for each in (tiling.unit_flag, self.problem.hf32))
        l1, l0 = tiling.l1_buffers, tiling.l0_buffers
        if not self._is_tla and l1 == 2:
            return f"Gemm::MmadAtlasA2Pingpong<{flag}>"
        stages = f"{tiling.l0c_buffers}, false, {l1}, {l1}, {l0}, {l0}"
        return f"Gemm::MmadPingpong<ArchTag, {flag}, {hf32}, {stages}>"

    def _classic_block(self, splits: bool) -> dict[str, str]:
        a, out, sums = (
            _ELEMENTS[str(each)] for each in (self.a.dtype, self.out.dtype, self.sum_dtype)
        )
        aliases = {
            "LayoutA": _layout(self.a),
            "LayoutB": _layout(self.b),
            "AType": f"Gemm::GemmType<{a}, LayoutA>",
            "BType": f"Gemm::GemmType<{a}, LayoutB>",
            "CType": f"Gemm::GemmType<{sums if splits else out}, layout::RowMajor>",
            "BlockMmad": "Gemm::Block::BlockMmad"
            "<DispatchPolicy, L1TileShape, L0TileShape, AType, BType, CType>",
        }
        if splits:
            length = self.capacity_bytes["UB"] // SUM_BYTES
            aliases["ReduceAdd"] = (
                f"Gemm::Kernel::SplitkReduceAdd<ArchTag, {sums}, {out}, 1, {length}>"
            )
        return aliases

    def _tla_block(self) -> dict[str, str]:
        bias = {} if self.bias is None else {"ElementBias": _ELEMENTS[str(self.bias.dtype)]}
        bias_type = next(iter(bias), "void")
        return {
            "ElementA": _ELEMENTS[str(self.a.dtype)],
            "ElementB": _ELEMENTS[str(self.b.dtype)],
            "ElementC": _ELEMENTS[str(self.out.dtype)],
            **bias,
            "LayoutTagA": _layout(self.a),
            "LayoutTagB": _layout(self.b),
            "TileCopy": "Gemm::Tile::PackedTileCopyTla<ArchTag, ElementA, LayoutTagA, ElementB,\n"
            f"      LayoutTagB, ElementC, layout::RowMajor, {bias_type}>",
            "BlockMmad": "Gemm::Block::BlockMmadTla<DispatchPolicy, L1TileShape, L0TileShape,\n"
            f"      ElementA, ElementB, ElementC, {bias_type}, TileCopy>",
        }


def _layout(matrix: Tensor) -> str:
    names = ("zN", "nZ") if matrix.format == "NZ" else ("RowMajor", "ColumnMajor")
    return f"layout::{names[is_transposed(matrix)]}"


CATLASS = _Catlass.library()
