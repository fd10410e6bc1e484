"""Public names of this family."""

from ._formats import trans_data
from ._indexed import gather, scatter
from ._layout import broadcast_to, concat, pad, split, strided_slice, transpose
from ._moves import CopyTiling

__all__ = [
    "CopyTiling",
    "broadcast_to",
    "concat",
    "gather",
    "pad",
    "scatter",
    "split",
    "strided_slice",
    "trans_data",
    "transpose",
]
