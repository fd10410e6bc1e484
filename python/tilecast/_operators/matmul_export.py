"""A matmul tiling in the terms of CATLASS and of Ascend C."""

from __future__ import annotations

import textwrap
from typing import Any

from tilecast._base.rounding import ceil_div
from tilecast.ops import MatmulTiling
from tilecast.ops._matmul_tiling import Problem, split_depth

_SWIZZLE_DIRECTIONS = {"zn": 0, "nz": 1}


def exports(tiling: MatmulTiling, problem: Problem, cores: int) -> list[str]:
    fields = ascend_c_fields(tiling, problem, cores)
    listed = " ".join(f"{name}={value}" for name, value in fields.items())
    return [
        "CATLASS:\n" + textwrap.indent(catlass_text(tiling), "  "),
        "Ascend C TCubeTiling:\n" + textwrap.indent(textwrap.fill(listed, 90), "  "),
    ]


def report_axes(fields: dict[str, Any]) -> dict[str, Any]:
    """A heat map needs each side of a tile as a parameter of its own."""
    rest = dict(fields)
    (m, n, l1_k), l0_k, l1_ka = rest.pop("l1"), rest.pop("l0")[2], rest.pop("l1_ka")
    return {"m": m, "n": n, "l1_k": l1_k, "l1_ka": l1_ka or l1_k, "l0_k": l0_k, **rest}


def catlass_text(tiling: MatmulTiling) -> str:
    lines = [
        "using L1TileShape = GemmShape<{}, {}, {}>;".format(*tiling.l1),
        "using L0TileShape = GemmShape<{}, {}, {}>;".format(*tiling.l0),
    ]
    if tiling.order in _SWIZZLE_DIRECTIONS:
        swizzle = f"{tiling.band}, {_SWIZZLE_DIRECTIONS[tiling.order]}"
        lines.append(f"using BlockScheduler = Gemm::Block::GemmIdentityBlockSwizzle<{swizzle}>;")
    else:
        lines.append("// blocks go in MatMulV3's diagonal order")
    lines.append(
        f"// stages: {tiling.l1_buffers} in L1, {tiling.l0_buffers} in L0A and L0B, "
        f"{tiling.l0c_buffers} in L0C"
    )
    if tiling.l1_ka not in (None, tiling.l1[2]):
        lines.append(f"// A's tile in L1 is {tiling.l1_ka} deep")
    if tiling.split_k > 1:
        lines.append(f"// K is split {tiling.split_k} ways")
    return "\n".join(lines)


def ascend_c_fields(tiling: MatmulTiling, problem: Problem, cores: int) -> dict[str, int]:
    """TCubeTiling's fields, for one call of Matmul for each block."""
    base_m, base_n, base_k = tiling.l0
    depth = min(split_depth(problem, tiling), problem.k)
    blocks = problem.batch * ceil_div(problem.m, tiling.l1[0]) * ceil_div(problem.n, tiling.l1[1])
    step_m, step_n = ceil_div(tiling.l1[0], base_m), ceil_div(tiling.l1[1], base_n)
    step_ka, step_kb = (
        ceil_div(min(k, depth), base_k) for k in (tiling.l1_ka or tiling.l1[2], tiling.l1[2])
    )
    return {
        "usedCoreNum": min(tiling.cores or cores, blocks * ceil_div(problem.k, depth)),
        "singleCoreM": min(tiling.l1[0], problem.m),
        "singleCoreN": min(tiling.l1[1], problem.n),
        "singleCoreK": depth,
        "baseM": base_m,
        "baseN": base_n,
        "baseK": base_k,
        "stepM": step_m,
        "stepN": step_n,
        "stepKa": step_ka,
        "stepKb": step_kb,
        "depthA1": step_m * step_ka * tiling.l1_buffers,
        "depthB1": step_n * step_kb * tiling.l1_buffers,
        "dbL0A": tiling.l0_buffers,
        "dbL0B": tiling.l0_buffers,
        "dbL0C": tiling.l0c_buffers,
    }
