"""Find the best tiling of flash attention for one decoding step, and then run it."""

from tilecast import Chip, Tensor, ops, tune

# [batch, positions, heads, depth]; four query heads share each head of keys and values.
q, out = (Tensor("GM", "FP16", [2, 1, 32, 128], "ND") for _ in range(2))
k, v = (Tensor("GM", "FP16", [2, 4096, 8, 128], "ND") for _ in range(2))

tuning = tune(ops.flash_attention, q, k, v, out, chip="Ascend910B1")
print(tuning)

with Chip("Ascend910B1"):
    ops.flash_attention(q, k, v, out, tuning.tiling)
