from tilecast import Tensor

CASES = (([40, 1000], "FP16"), ([3, 5, 100], "FP32"), ([700, 50], "BF16"), ([2, 40001], "FP16"))


def gm(shape, dtype):
    return Tensor("GM", dtype, shape, "ND")


def calls(operands):
    """x: a whole tensor, w: a value a column, r: a value a row, q: INT8, d: twice as wide."""
    return [
        (
            [
                {
                    "x": gm(shape, dtype),
                    "w": gm(shape[-1:], dtype),
                    "r": gm(shape[:-1], "FP32"),
                    "q": gm(shape, "INT8"),
                    "d": gm([*shape[:-1], 2 * shape[-1]], dtype),
                }[letter]
                for letter in operands
            ],
            {},
        )
        for shape, dtype in CASES
    ]


def on_any_axis(operands):
    return [*calls(operands), *((tensors, {"axis": 0}) for tensors, _ in calls(operands))]


def reductions(out_dtype=None):
    return [
        ([gm(shape, dtype), gm(kept, out_dtype or dtype)], {"axis": axis})
        for axis in (-1, 0)
        for shape, dtype in CASES
        for kept in [shape[:-1] if axis else shape[1:]]
    ]


CALLS = {
    "log_softmax": on_any_axis("xx"),
    "softmax_grad": on_any_axis("xxx"),
    "log_softmax_grad": on_any_axis("xxx"),
    "scaled_masked_softmax": calls("xqx"),
    "add_layer_norm": calls("xxwwxx"),
    "add_rms_norm_quant": calls("xxwwqx"),
    "swiglu_quant": calls("dqr"),
    "rms_norm_grad": calls("xxrwxw"),
    "layer_norm_grad": calls("xxrrwxww"),
    **{name: reductions() for name in ("reduce_mean", "reduce_max", "reduce_min", "lp_norm")},
    **{name: reductions("INT32") for name in ("arg_max", "arg_min")},
}
