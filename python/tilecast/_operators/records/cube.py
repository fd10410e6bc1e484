"""Matmuls and convolution."""

from __future__ import annotations

from functools import partial

from tilecast import ops
from tilecast._operators import matmul_export
from tilecast._operators import readers as read
from tilecast._operators.matmul_bound import matmul_bound
from tilecast._operators.matmul_space import matmul_tilings
from tilecast._operators.record import OperatorRecord, Space

MATMUL = Space(
    "aic",
    matmul_tilings,
    bound=matmul_bound,
    always_shown=("l1", "l0", "cores"),
    report_axes=matmul_export.report_axes,
    exports=matmul_export.exports,
)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.matmul,
        MATMUL,
        {
            "MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3": read.matmul,
            "QuantBatchMatmul QuantBatchMatmulV3": partial(
                read.matmul, bias_index=4, scale_index=2
            ),
        },
    ),
)
