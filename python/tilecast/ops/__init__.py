"""Ready kernels, written in the public DSL. Call them inside a Chip block, on GM tensors.

Each takes a tiling, and by default chooses the one that Huawei's library would.
"""

from tilecast._dsl.target import Target, default_tiling  # the kernels import Target from here

from ._attention import AttentionTiling, flash_attention
from ._elementwise import (
    add,
    cast,
    exp,
    gelu,
    log,
    maximum,
    mish,
    mul,
    real_div,
    relu,
    sigmoid,
    sub,
    swiglu,
    tensor_move,
)
from ._map import ElementwiseTiling
from ._matmul import matmul
from ._matmul_tiling import MatmulTiling
from ._rowwise import RowTiling, layer_norm, rms_norm, softmax

__all__ = [
    "AttentionTiling",
    "ElementwiseTiling",
    "MatmulTiling",
    "RowTiling",
    "Target",
    "add",
    "cast",
    "default_tiling",
    "exp",
    "flash_attention",
    "gelu",
    "layer_norm",
    "log",
    "matmul",
    "maximum",
    "mish",
    "mul",
    "real_div",
    "relu",
    "rms_norm",
    "sigmoid",
    "softmax",
    "sub",
    "swiglu",
    "tensor_move",
]
