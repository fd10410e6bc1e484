"""Scalar cycles that Huawei's library kernels spend beside their instructions.

These describe software, not the chip. All are fitted; docs/accuracy.md says to what.
"""

# On each core, before the first transfer: reading the tiling, and instruction cache misses.
ELEMENTWISE_SETUP = 300
MATMUL_SETUP = 300
QUANT_MATMUL_SETUP = 5000
PADDING_SETUP = 7000
SWIGLU_SETUP = 17000
NORM_SETUP = 9000
BATCHED_NORM_SETUP = 18000  # with several rows in a tile
SOFTMAX_SETUP = 10000
ATTENTION_SETUP = 32000

MATMUL_STEP = 150  # for each mmad
NORM_ROW = 280  # for a reciprocal root taken on the scalar unit
UNALIGNED_ROW = 90  # for a row that ends inside a 32-byte block
ATTENTION_STEP = 4500  # on the cube core, for each tile of scores
ATTENTION_MASK_ROW = 90
