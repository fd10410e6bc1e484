"""Ready kernels. Call them inside a `with Chip(...)` block, on GM tensors.

Each kernel records one operator, writes its output tensors and returns None. Wrong shapes, dtypes
or tilings raise `Error`. The default tiling follows Huawei's library where that is known. Inputs of
elementwise kernels broadcast as in NumPy. See docs/operators.md.
"""

from tilecast._dsl.target import Target, default_tiling  # the kernels import Target from here

from ._activations import activation_grad, fast_gelu, gelu, mish, sigmoid, silu, swiglu, tanh
from ._arg_extreme import arg_max, arg_min
from ._arithmetic import (
    absolute,
    addcdiv,
    addcmul,
    clip,
    compare,
    cos,
    dequantize,
    logical_and,
    logical_not,
    logical_or,
    negative,
    power,
    quantize,
    reciprocal,
    rsqrt,
    select,
    sin,
    sqrt,
)
from ._attention import flash_attention
from ._attention_grad import AttentionGradTiling, flash_attention_grad
from ._attention_tasks import AttentionTiling
from ._by_place import arange, dropout, tril, triu
from ._convolution import conv2d
from ._elementwise import (
    add,
    axpy,
    cast,
    exp,
    fill,
    log,
    maximum,
    minimum,
    mul,
    real_div,
    relu,
    sub,
    tensor_move,
)
from ._formats import trans_data
from ._grouped_matmul import grouped_matmul
from ._indexed import gather, scatter
from ._layout import broadcast_to, concat, pad, split, strided_slice, transpose
from ._map import ElementwiseTiling
from ._matmul import matmul
from ._matmul_tiling import MatmulTiling
from ._moves import CopyTiling
from ._norm_grads import layer_norm_grad, rms_norm_grad
from ._norms import (
    add_layer_norm,
    add_rms_norm,
    add_rms_norm_dynamic_quant,
    add_rms_norm_quant,
    layer_norm,
    rms_norm,
)
from ._reduce import lp_norm, reduce_max, reduce_mean, reduce_min, reduce_sum
from ._rope import rope, rope_grad
from ._row_quant import dynamic_quant, swiglu_quant
from ._row_tiling import RowTiling
from ._softmax import log_softmax, log_softmax_grad, scaled_masked_softmax, softmax, softmax_grad
from ._training import apply_adam_w, swiglu_grad
from ._weight_quant import weight_quant_matmul

__all__ = [
    "AttentionGradTiling",
    "AttentionTiling",
    "CopyTiling",
    "ElementwiseTiling",
    "MatmulTiling",
    "RowTiling",
    "Target",
    "absolute",
    "activation_grad",
    "add",
    "add_layer_norm",
    "add_rms_norm",
    "add_rms_norm_dynamic_quant",
    "add_rms_norm_quant",
    "addcdiv",
    "addcmul",
    "apply_adam_w",
    "arange",
    "arg_max",
    "arg_min",
    "axpy",
    "broadcast_to",
    "cast",
    "clip",
    "compare",
    "concat",
    "conv2d",
    "cos",
    "default_tiling",
    "dequantize",
    "dropout",
    "dynamic_quant",
    "exp",
    "fast_gelu",
    "fill",
    "flash_attention",
    "flash_attention_grad",
    "gather",
    "gelu",
    "grouped_matmul",
    "layer_norm",
    "layer_norm_grad",
    "log",
    "log_softmax",
    "log_softmax_grad",
    "logical_and",
    "logical_not",
    "logical_or",
    "lp_norm",
    "matmul",
    "maximum",
    "minimum",
    "mish",
    "mul",
    "negative",
    "pad",
    "power",
    "quantize",
    "real_div",
    "reciprocal",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
    "relu",
    "rms_norm",
    "rms_norm_grad",
    "rope",
    "rope_grad",
    "rsqrt",
    "scaled_masked_softmax",
    "scatter",
    "select",
    "sigmoid",
    "silu",
    "sin",
    "softmax",
    "softmax_grad",
    "split",
    "sqrt",
    "strided_slice",
    "sub",
    "swiglu",
    "swiglu_grad",
    "swiglu_quant",
    "tanh",
    "tensor_move",
    "trans_data",
    "transpose",
    "tril",
    "triu",
    "weight_quant_matmul",
]
