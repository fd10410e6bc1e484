from tilecast import Tensor


def _gradients(queries, keys, heads, kv_heads, depth, dtype, **keywords):
    q, k = [2, queries, heads, depth], [2, keys, kv_heads, depth]
    tensors = [Tensor("GM", dtype, shape, "ND") for shape in (q, k, k, q, q, q, k, k)]
    tensors.insert(4, Tensor("GM", "FP32", [2, heads, queries], "ND"))
    return tensors, keywords


CALLS = {
    "flash_attention_grad": [
        _gradients(150, 150, 1, 1, 32, "FP16", causal=True, chip="910B1"),
        _gradients(3, 101, 6, 2, 40, "BF16"),
        _gradients(200, 603, 2, 1, 256, "FP32", causal=True),
    ]
}
