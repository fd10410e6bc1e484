"""Operators that reduce along an axis."""

from __future__ import annotations

from functools import partial

from tilecast import ops
from tilecast._operators import readers as read
from tilecast._operators import vector_spaces
from tilecast._operators.record import OperatorRecord, Space

ROWS = Space("aiv", vector_spaces.row_space)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.add_rms_norm,
        ROWS,
        {"AddRmsNorm InplaceAddRmsNorm AddRmsNormBias": read.add_norm},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.add_rms_norm_dynamic_quant,
        ROWS,
        {"AddRmsNormDynamicQuant": read.add_norm_quant},
        is_fitted=False,
    ),
    OperatorRecord(ops.dynamic_quant, ROWS, {"DynamicQuant": read.dynamic_quant}, is_fitted=False),
    # A norm's powers hide behind its loads, so it takes as long as a sum.
    OperatorRecord(
        ops.reduce_sum,
        ROWS,
        {"ReduceSum ReduceSumD LpNormV2 LpNormReduceV2": read.reduction},
        is_fitted=False,
    ),
    OperatorRecord(ops.softmax, ROWS, {"Softmax SoftmaxV2": read.softmax}),
    OperatorRecord(ops.rms_norm, ROWS, {"RmsNorm": partial(read.norm, gamma=1)}),
    OperatorRecord(
        ops.layer_norm,
        ROWS,
        {
            "LayerNorm LayerNormV3": partial(read.norm, gamma=1, beta=2),
            "LayerNormV4": partial(read.norm, gamma=2, beta=3),
        },
    ),
)
