"""Ready kernels, written in the public DSL. Call them inside a Chip block, on GM tensors.

Each takes a tiling, and by default chooses the one that Huawei's library would.
"""

from tilecast._dsl.target import Target, default_tiling  # the kernels import Target from here

from ._attention import AttentionTiling, flash_attention
from ._elementwise import (
    add,
    axpy,
    cast,
    exp,
    fast_gelu,
    fill,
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
from ._reduce import reduce_sum
from ._rowwise import (
    RowTiling,
    add_rms_norm,
    add_rms_norm_dynamic_quant,
    dynamic_quant,
    layer_norm,
    rms_norm,
    softmax,
)
from ._training import apply_adam_w, swiglu_grad

__all__ = [
    "AttentionTiling",
    "ElementwiseTiling",
    "MatmulTiling",
    "RowTiling",
    "Target",
    "add",
    "add_rms_norm",
    "add_rms_norm_dynamic_quant",
    "apply_adam_w",
    "axpy",
    "cast",
    "default_tiling",
    "dynamic_quant",
    "exp",
    "fast_gelu",
    "fill",
    "flash_attention",
    "gelu",
    "layer_norm",
    "log",
    "matmul",
    "maximum",
    "mish",
    "mul",
    "real_div",
    "reduce_sum",
    "relu",
    "rms_norm",
    "sigmoid",
    "softmax",
    "sub",
    "swiglu",
    "swiglu_grad",
    "tensor_move",
]
from ._new_cube import *  # noqa
from ._new_cube import __all__ as _cube_names

__all__ += _cube_names
from ._new_attention import *  # noqa
from ._new_attention import __all__ as _attention_names  # noqa

__all__ += _attention_names
from ._new_layout import *  # noqa
from ._new_layout import __all__ as _layout_names  # noqa

__all__ += _layout_names
from ._new_rows import *  # noqa
from ._new_rows import __all__ as _rows_names  # noqa

__all__ += _rows_names
from ._new_elementwise import *  # noqa
from ._new_elementwise import __all__ as _elementwise_names  # noqa

__all__ += _elementwise_names
