"""Operators that reduce along an axis."""

from __future__ import annotations

from functools import partial

from tilecast import ops
from tilecast._operators.readers import rows as read
from tilecast._operators.record import OperatorRecord, Space
from tilecast._operators.spaces.rows import row_space

ROWS = Space("aiv", row_space)
_grad_first = partial(read.softmax, names=("grad", "y"))
_place = partial(read.arg_extreme, has_values=False)
_place_and_value = partial(read.arg_extreme, has_values=True)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(ops.softmax, ROWS, {"Softmax SoftmaxV2": read.softmax}),
    OperatorRecord(ops.log_softmax, ROWS, {"LogSoftmax LogSoftmaxV2": read.softmax}),
    OperatorRecord(
        ops.softmax_grad,
        ROWS,
        {
            "SoftmaxGrad": partial(read.softmax, names=("y", "grad")),
            "ScaledMaskedSoftmaxGrad ScaledMaskedSoftmaxGradV2": read.masked_softmax_grad,
        },
        is_fitted=False,
    ),
    OperatorRecord(ops.log_softmax_grad, ROWS, {"LogSoftmaxGrad": _grad_first}),
    OperatorRecord(
        ops.scaled_masked_softmax,
        ROWS,
        {"ScaledMaskedSoftmax ScaledMaskedSoftmaxV2": read.masked_softmax},
    ),
    OperatorRecord(ops.rms_norm, ROWS, {"RmsNorm GemmaRmsNorm": partial(read.norm, gamma=1)}),
    OperatorRecord(
        ops.layer_norm,
        ROWS,
        {
            "LayerNorm LayerNormV3": partial(read.norm, gamma=1, beta=2),
            "LayerNormV4": partial(read.norm, gamma=2, beta=3),
        },
    ),
    OperatorRecord(
        ops.add_rms_norm,
        ROWS,
        {"AddRmsNorm InplaceAddRmsNorm AddRmsNormBias": read.add_rms_norm},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.add_layer_norm,
        ROWS,
        {"AddLayerNorm InplaceAddLayerNorm": read.add_layer_norm},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.add_rms_norm_quant,
        ROWS,
        {"AddRmsNormQuant AddRmsNormQuantV2": read.add_norm_quant},
        is_fitted=False,
    ),
    OperatorRecord(
        ops.add_rms_norm_dynamic_quant,
        ROWS,
        {"AddRmsNormDynamicQuant": read.add_norm_dynamic_quant},
    ),
    OperatorRecord(ops.dynamic_quant, ROWS, {"DynamicQuant DynamicQuantV2": read.dynamic_quant}),
    OperatorRecord(
        ops.swiglu_quant,
        ROWS,
        {"SwiGluQuant": read.swiglu_quant, "DequantSwigluQuant": read.dequant_swiglu_quant},
    ),
    OperatorRecord(ops.rms_norm_grad, ROWS, {"RmsNormGrad": read.rms_norm_grad}),
    OperatorRecord(
        ops.layer_norm_grad,
        ROWS,
        {
            "LayerNormGrad LayerNormGradV2 LayerNormGradV3": read.layer_norm_grad,
            "LayerNormXBackprop LayerNormXBackpropV2 LayerNormXBackpropV3": partial(
                read.layer_norm_grad, of_weights=False
            ),
            "LayerNormBetaGammaBackprop LayerNormBetaGammaBackpropV2": read.layer_norm_weight_grads,
        },
        is_fitted=False,
    ),
    OperatorRecord(ops.reduce_sum, ROWS, {"ReduceSum ReduceSumD": read.reduction}),
    OperatorRecord(ops.reduce_mean, ROWS, {"ReduceMean ReduceMeanD": read.reduction}),
    OperatorRecord(ops.reduce_max, ROWS, {"ReduceMax ReduceMaxD": read.reduction}, is_fitted=False),
    OperatorRecord(ops.reduce_min, ROWS, {"ReduceMin ReduceMinD": read.reduction}, is_fitted=False),
    OperatorRecord(
        ops.lp_norm, ROWS, {"LpNorm LpNormV2 LpNormReduce LpNormReduceV2": read.lp_norm}
    ),
    OperatorRecord(
        ops.arg_max, ROWS, {"ArgMaxWithValue": _place_and_value, "ArgMax ArgMaxV2 ArgMaxD": _place}
    ),
    OperatorRecord(
        ops.arg_min,
        ROWS,
        {"ArgMinWithValue": _place_and_value, "ArgMin ArgMinD": _place},
        is_fitted=False,
    ),
)
