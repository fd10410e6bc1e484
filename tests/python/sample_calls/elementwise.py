from tilecast import Tensor

SHAPES = ([40, 1000], [1], [37, 129], [700, 3], [2, 40001])


def gm(shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def alike(*dtypes, shapes=SHAPES, **keywords):
    """Tensors of one shape. A dtype of None takes each float type in turn."""
    floats = ("FP16", "FP32", "FP16", "FP32", "BF16")
    return [
        ([gm(shape, dtype or each) for dtype in dtypes], keywords)
        for shape, each in zip(shapes, floats, strict=False)
    ]


def scaled(dtype, out):
    return [
        ([gm(shape, dtype), gm(shape[-1:], "FP32"), gm(shape, out)], {"offset": gm([1], "FP32")})
        for shape in SHAPES
    ]


UNARY = "sin cos sqrt rsqrt reciprocal negative absolute tanh silu"
# The chips without a gather have no BF16 either, and skip the calls that need one.
ROPES = [
    ([gm(shape, dtype), gm(angles, dtype), gm(angles, dtype), gm(shape, dtype)], {"mode": mode})
    for shape, angles, dtype, mode in (
        ([50, 4, 128], [50, 1, 128], "FP16", "half"),
        ([2, 3, 301, 64], [301, 64], "FP32", "half"),
        ([900, 4, 128], [900, 1, 128], "BF16", "interleaved"),
        ([700, 3, 10], [700, 1, 10], "BF16", "half"),
    )
]

CALLS = {
    **{name: alike(None, None) for name in UNARY.split()},
    **{name: alike(None, None, None) for name in ("minimum", "power")},
    **{name: alike(None, None, None, None) for name in ("clip", "addcmul", "addcdiv")},
    **{name: alike("BOOL", "BOOL", "BOOL") for name in ("logical_and", "logical_or")},
    **{name: alike(None, None, shapes=[SHAPES[0], *SHAPES[2:]]) for name in ("tril", "triu")},
    "logical_not": alike("BOOL", "BOOL"),
    "compare": alike(None, None, "BOOL", mode="lt"),
    "select": alike("BOOL", None, None, None),
    "activation_grad": alike(None, None, None, activation="gelu"),
    "arange": alike(None),
    "dropout": [([gm(shape), gm([10016], "UINT8"), gm(shape)], {}) for shape in SHAPES],
    "quantize": scaled("FP16", "INT8"),
    "dequantize": scaled("INT8", "FP16"),
    "rope": ROPES,
    "rope_grad": ROPES,
}
