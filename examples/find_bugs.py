"""Two bugs that a timing alone would hide: a dropped tail, and a missing flag."""

import numpy as np

from tilecast import Chip, Tensor, set_flag, vexp, wait_flag

TILE = 256


def signal(source: str, target: str) -> None:
    set_flag(source, target, 0)
    wait_flag(source, target, 0)


def exp_kernel(x: Tensor, out: Tensor, tiles: int, waits_for_load: bool) -> None:
    for index in range(tiles):
        part = slice(index * TILE, (index + 1) * TILE)
        tile = Tensor("UB")
        tile.load(x[part])
        if waits_for_load:
            signal("PIPE-MTE2", "PIPE-V")
        (result,) = vexp(tile, Tensor("UB"))()
        signal("PIPE-V", "PIPE-MTE3")
        out[part].load(result)


def check(title: str, tiles: int, waits_for_load: bool) -> bool:
    data = np.linspace(-4, 4, 1000, dtype=np.float32)
    out = Tensor("GM", "FP32", data.shape, "ND")
    with Chip("Ascend910B1", sync="manual", quiet=True) as chip:
        exp_kernel(Tensor.from_numpy(data), out, tiles, waits_for_load)

    wrong = np.count_nonzero(~np.isclose(out.numpy(), np.exp(data)))
    print(f"{title}: {chip.result.elapsed_us:.2f} us, {wrong} of {data.size} values wrong")
    for warning in chip.result.warnings:
        print(f"  {warning}")
    return wrong == 0 and not chip.result.warnings


# 1000 elements make three whole tiles and a tail of 232.
assert not check("Without the tail", tiles=1000 // TILE, waits_for_load=True)
assert not check("Without a flag", tiles=4, waits_for_load=False)
assert check("Corrected", tiles=4, waits_for_load=True)
