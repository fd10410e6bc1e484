"""Ready kernels, written in the public DSL. Call them inside a Chip block, on GM tensors.

Each takes a tiling, and by default chooses the one that Huawei's library would.
"""

from tilecast.ops._attention import AttentionTiling, flash_attention
from tilecast.ops._common import default_tiling
from tilecast.ops._elementwise import (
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
from tilecast.ops._map import ElementwiseTiling
from tilecast.ops._matmul import matmul
from tilecast.ops._matmul_tiling import MatmulTiling
from tilecast.ops._rowwise import RowTiling, layer_norm, rms_norm, softmax

__all__ = [
    "AttentionTiling",
    "ElementwiseTiling",
    "MatmulTiling",
    "RowTiling",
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
