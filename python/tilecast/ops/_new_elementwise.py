"""Public names of this family."""

from ._activations import activation_grad, silu, tanh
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
from ._by_place import arange, dropout, tril, triu
from ._elementwise import minimum
from ._rope import rope, rope_grad

__all__ = [
    "absolute",
    "activation_grad",
    "addcdiv",
    "addcmul",
    "arange",
    "clip",
    "compare",
    "cos",
    "dequantize",
    "dropout",
    "logical_and",
    "logical_not",
    "logical_or",
    "minimum",
    "negative",
    "power",
    "quantize",
    "reciprocal",
    "rope",
    "rope_grad",
    "rsqrt",
    "select",
    "silu",
    "sin",
    "sqrt",
    "tanh",
    "tril",
    "triu",
]
