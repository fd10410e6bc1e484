"""Public names of this family."""

from ._convolution import conv2d
from ._grouped_matmul import grouped_matmul
from ._weight_quant import weight_quant_matmul

__all__ = ["conv2d", "grouped_matmul", "weight_quant_matmul"]
