"""The kernels that work on rows, gathered from their files."""

from ._norms import add_rms_norm, add_rms_norm_dynamic_quant, layer_norm, rms_norm
from ._row_quant import dynamic_quant
from ._row_tiling import RowTiling
from ._softmax import softmax
from ._tile_reductions import MAX, SUM, reduce_rows

__all__ = [
    "MAX",
    "SUM",
    "RowTiling",
    "add_rms_norm",
    "add_rms_norm_dynamic_quant",
    "dynamic_quant",
    "layer_norm",
    "reduce_rows",
    "rms_norm",
    "softmax",
]
