"""Prints how CPU time grows with ten times the work. A ratio near 10 is linear, near 100 is not."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from tilecast import Chip, Core, Tensor, sync_all

CORES = 48
MOST_RATIO = 30


def filled(*shape: int) -> Tensor:
    return Tensor("UB", "FP16", list(shape), "ND", is_inited=True)


def mixed_sizes(chip: Chip, count: int) -> None:
    workspace = Tensor("GM", "FP16", [count, 2064], "ND")
    for core in chip.blocks(CORES, "aiv"):
        large, small = filled(2048), filled(16)
        for i in range(core, count, CORES):
            workspace[i, :2048].load(large)
            workspace[i, 2048:].load(small)


def tiles_3d(chip: Chip, count: int) -> None:
    out = Tensor("GM", "FP16", [8, 8, count * 16], "ND")
    for core in chip.blocks(CORES, "aiv"):
        tile = filled(4, 4, 16)
        for i in range(core, count, CORES):
            out[:4, :4, i * 16 : i * 16 + 16].load(tile)


def rows_read_back(_: Chip, count: int) -> None:
    """Each new row of a cache is read with those just before it, at ever new offsets."""
    cache, row = Tensor("GM", "FP16", [count, 128], "ND"), filled(1, 128)
    for i in range(count):
        cache[i : i + 1].load(row)
        Tensor("UB").load(cache[i - i % 200 : i + 1])


def barriers(_: Chip, cores: int) -> None:
    out = Tensor("GM", "FP16", [cores, 16], "ND")
    for core in range(cores):
        with Core(f"AIV{core}"):
            tile = filled(16)
            for _turn in range(500):
                out[core].load(tile)
                sync_all()


def cpu_seconds(kernel: Callable[[Chip, int], None], size: int) -> float:
    start = time.process_time()
    with Chip("Ascend910B1", quiet=True) as chip:
        kernel(chip, size)
    return time.process_time() - start


def main() -> int:
    worst = 0.0
    cases = ((mixed_sizes, 2000), (tiles_3d, 2000), (rows_read_back, 2000), (barriers, 4))
    for kernel, size in cases:
        small, large = (min(cpu_seconds(kernel, n) for _ in range(2)) for n in (size, 10 * size))
        print(f"{kernel.__name__:16}{small:7.3f} s{large:7.3f} s  x{large / small:.0f}")
        worst = max(worst, large / small)
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
