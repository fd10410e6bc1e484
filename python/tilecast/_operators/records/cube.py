"""Matmuls and convolution."""

from __future__ import annotations

from functools import partial

from tilecast import ops
from tilecast._operators import matmul_export
from tilecast._operators.libraries.ascendc import ASCEND_C
from tilecast._operators.libraries.catlass import CATLASS
from tilecast._operators.matmul_guide import MatmulGuide
from tilecast._operators.readers import cube as read
from tilecast._operators.record import OperatorRecord, Space
from tilecast._operators.spaces.matmul import block_tilings, matmul_tilings

MATMUL = Space(
    "aic",
    matmul_tilings,
    guide=MatmulGuide,
    always_shown=("l1", "l0", "cores"),
    report_axes=matmul_export.report_axes,
    libraries={"catlass": CATLASS, "ascendc": ASCEND_C},
)
BLOCKS = Space("aic", block_tilings, always_shown=("l1", "l0", "cores"))

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.matmul,
        MATMUL,
        {
            "MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3": read.matmul,
            "QuantBatchMatmul QuantBatchMatmulV3": partial(read.matmul, scale=2),
        },
    ),
    OperatorRecord(
        ops.grouped_matmul,
        BLOCKS,
        {
            "GroupedMatmul GroupedMatmulV3 GroupedMatmulV4 GroupedMatmulV5": read.grouped_matmul,
            "GroupedMatmulSwigluQuant": partial(
                read.grouped_matmul,
                fused="SwiGlu and quantisation",
                bias=None,
                scale=2,
                row_scale=3,
            ),
        },
    ),
    OperatorRecord(
        ops.weight_quant_matmul,
        BLOCKS,
        {"WeightQuantBatchMatmulV2 WeightQuantBatchMatmulV3": read.weight_quant_matmul},
    ),
    OperatorRecord(ops.conv2d, BLOCKS, {"Conv2D Conv2DV2": read.conv2d}),
)
