"""Public names of this family."""

from ._arg_extreme import arg_max, arg_min
from ._norm_grads import layer_norm_grad, rms_norm_grad
from ._norms import add_layer_norm, add_rms_norm_quant
from ._reduce import lp_norm, reduce_max, reduce_mean, reduce_min
from ._row_quant import swiglu_quant
from ._softmax import log_softmax, log_softmax_grad, scaled_masked_softmax, softmax_grad

__all__ = [
    "add_layer_norm",
    "add_rms_norm_quant",
    "arg_max",
    "arg_min",
    "layer_norm_grad",
    "log_softmax",
    "log_softmax_grad",
    "lp_norm",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "rms_norm_grad",
    "scaled_masked_softmax",
    "softmax_grad",
    "swiglu_quant",
]
