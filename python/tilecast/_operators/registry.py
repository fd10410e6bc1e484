"""Every operator. A new kernel of tilecast.ops needs one row here."""

from __future__ import annotations

from functools import partial

from tilecast import ops
from tilecast._operators import matmul_export, vector_spaces
from tilecast._operators import readers as read
from tilecast._operators.attention_reader import attention
from tilecast._operators.matmul_bound import matmul_bound
from tilecast._operators.matmul_space import matmul_tilings
from tilecast._operators.profiled import NotModelledError, Tensors
from tilecast._operators.record import Arguments, OperatorRecord, Reader, Space

ELEMENTWISE = Space("aiv", vector_spaces.elementwise_space)
ROWS = Space("aiv", vector_spaces.row_space)
ATTENTION = Space("aic", vector_spaces.attention_space)
MATMUL = Space(
    "aic",
    matmul_tilings,
    bound=matmul_bound,
    always_shown=("l1", "l0", "cores"),
    report_axes=matmul_export.report_axes,
    exports=matmul_export.exports,
)

RECORDS = (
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
    OperatorRecord(ops.add, ELEMENTWISE, {"Add AddV2": read.binary, "Adds": read.with_scalar}),
    OperatorRecord(ops.mul, ELEMENTWISE, {"Mul": read.binary, "Muls": read.with_scalar}),
    OperatorRecord(ops.sub, ELEMENTWISE, {"Sub": read.binary}),
    OperatorRecord(ops.real_div, ELEMENTWISE, {"RealDiv Div": read.binary}),
    OperatorRecord(ops.maximum, ELEMENTWISE, {"Maximum Minimum": read.binary}),
    OperatorRecord(ops.cast, ELEMENTWISE, {"Cast": read.cast}),
    OperatorRecord(ops.relu, ELEMENTWISE, {"Relu": read.unary}),
    OperatorRecord(ops.gelu, ELEMENTWISE, {"Gelu GeluV2": read.gelu}),
    OperatorRecord(ops.sigmoid, ELEMENTWISE, {"Sigmoid": read.unary}),
    OperatorRecord(ops.mish, ELEMENTWISE, {"Mish": read.unary}),
    OperatorRecord(ops.exp, ELEMENTWISE, {"Exp": read.unary}),
    OperatorRecord(ops.log, ELEMENTWISE, {"Log": read.unary}),
    OperatorRecord(ops.tensor_move, ELEMENTWISE, {"TensorMove": read.unary}),
    OperatorRecord(ops.swiglu, ELEMENTWISE, {"SwiGlu": read.swiglu}),
    OperatorRecord(ops.swiglu_grad, ELEMENTWISE, {"SwiGluGrad": read.swiglu_grad}, is_fitted=False),
    OperatorRecord(ops.fast_gelu, ELEMENTWISE, {"FastGelu": read.unary}, is_fitted=False),
    OperatorRecord(ops.axpy, ELEMENTWISE, {"Axpy AxpyV2": read.binary}, is_fitted=False),
    OperatorRecord(
        ops.fill,
        ELEMENTWISE,
        {"Fill": read.fill, "ZerosLike OnesLike": read.fill_like},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.apply_adam_w, ELEMENTWISE, {"ApplyAdamW ApplyAdamWV2": read.adam_w}, is_fitted=False
    ),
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
    OperatorRecord(
        ops.flash_attention,
        ATTENTION,
        {
            "FusedInferAttentionScore FlashAttentionScore FlashAttention": attention,
            "PromptFlashAttention IncreFlashAttention": attention,
        },
    ),
)

_BY_OP_TYPE = {
    name.lower(): (record, reader)
    for record in RECORDS
    for names, reader in record.profile_names.items()
    for name in names.split()
}


def find_kernel(kernel: object) -> OperatorRecord | None:
    return next((record for record in RECORDS if record.kernel is kernel), None)


def find_op_type(op_type: str) -> tuple[OperatorRecord, Reader]:
    found = _BY_OP_TYPE.get(op_type.lower().replace("_", ""))
    if found is None:
        raise NotModelledError(f"tilecast.ops has no kernel for {op_type}")
    record, reader = found

    def read_whole_row(tensors: Tensors) -> Arguments:
        arguments = reader(tensors)
        tensors.note_unknown_attributes()
        if not record.is_fitted:
            tensors.assume("the library's costs are not fitted for this type, so the time is rough")
        return arguments

    return record, read_whole_row
