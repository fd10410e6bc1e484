"""y = relu(x @ w) ** 2 in one kernel, on cube and vector cores together.

A cube core multiplies a tile of rows into a workspace in GM, and sets a flag. Its two vector cores
then finish half of the tile each, while the cube core multiplies the next tile.
"""

import numpy as np

from tilecast import (
    Chip,
    Queue,
    Tensor,
    cross_core_set_flag,
    cross_core_wait_flag,
    mmad,
    vmul,
    vrelu,
)

ROWS, SIDE, TILE_ROWS, BLOCKS = 2048, 128, 128, 4
CUBE_AND_ITS_VECTORS = 2  # the flags' mode
TILE_IS_READY, SLOT_IS_FREE = 0, 1  # their ids
SLOTS = 2  # tiles of workspace for each block


def starts_of(block: int) -> range:
    return range(block * TILE_ROWS, ROWS, BLOCKS * TILE_ROWS)


def cube_part(block: int, x: Tensor, w: Tensor, workspace: Tensor) -> None:
    w_in_l1, w_in_l0 = Tensor("L1", format="NZ"), Tensor("L0B")
    w_in_l1.load(w)
    w_in_l0.load(w_in_l1)
    staged, loaded, sums = Queue("L1", 2), Queue("L0A", 2), Queue("L0C", 2)
    for turn, start in enumerate(starts_of(block)):
        in_l1, in_l0, total = staged.next(format="NZ"), loaded.next(), sums.next()
        in_l1.load(x[start : start + TILE_ROWS])
        in_l0.load(in_l1)
        mmad(in_l0, w_in_l0, total, accumulate=False)()
        if turn >= SLOTS:
            cross_core_wait_flag(SLOT_IS_FREE)
        workspace[block, turn % SLOTS].load(total)
        cross_core_set_flag(CUBE_AND_ITS_VECTORS, "PIPE-FIX", TILE_IS_READY)


def vector_part(block: int, half: int, workspace: Tensor, y: Tensor) -> None:
    first, last = half * TILE_ROWS // 2, (half + 1) * TILE_ROWS // 2
    tiles = Queue("UB", 2)
    for turn, start in enumerate(starts_of(block)):
        cross_core_wait_flag(TILE_IS_READY)
        tile = tiles.next()
        tile.load(workspace[block, turn % SLOTS, first:last])
        if turn + SLOTS < len(starts_of(block)):
            cross_core_set_flag(CUBE_AND_ITS_VECTORS, "PIPE-MTE2", SLOT_IS_FREE)
        vrelu(tile, tile)()
        vmul(tile, tile, tile)()
        y[start + first : start + last].load(tile)


random = np.random.default_rng(0)
x_values = random.integers(-2, 3, (ROWS, SIDE)).astype(np.float16)
w_values = random.integers(-2, 3, (SIDE, SIDE)).astype(np.float16)
x, w = Tensor.from_numpy(x_values), Tensor.from_numpy(w_values)
y = Tensor("GM", "FP32", [ROWS, SIDE], "ND")
workspace = Tensor("GM", "FP32", [BLOCKS, SLOTS, TILE_ROWS, SIDE], "ND")

with Chip("Ascend910B3", strict=True) as chip:
    chip.enable_trace()
    chip.enable_report()
    for block in chip.blocks(BLOCKS, "aic"):
        cube_part(block, x, w, workspace)
    for core in chip.blocks(2 * BLOCKS, "aiv"):
        vector_part(core // 2, core % 2, workspace, y)

expected = np.maximum(x_values.astype(np.float32) @ w_values, 0) ** 2
np.testing.assert_array_equal(y.numpy(), expected)
print(f"All {expected.size:,} values are right.")
