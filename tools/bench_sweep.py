"""Measure what a sweep costs, how it scales, and how much pruning saves.

usage: python -m tools.bench_sweep [overhead] [workers] [tune] [winners] [report]  (default: all)
"""

from __future__ import annotations

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from tilecast import Chip, Tensor, mmad, ops, sweep, tune
from tools.bench import TILES as IDLE_TILES
from tools.bench import IdleTensor, idle_mmad, matmul_tiles, timed
from tools.tune_shapes import SHAPES, Shape, quick_and_best_us

CHIP = "Ascend910B1"
ROUNDS = 5
TUNE_TARGETS = {
    Shape(16, 4096, 4096): 15,
    Shape(256, 512, 1024): 15,
    Shape(2048, 2048, 2048): 15,
    Shape(4096, 4096, 4096): 15,
    Shape(8192, 18944, 3584): 60,
}
TILES = [32, 48, 64, 96, 128]


def matmul(size: int, tile_m: int, tile_n: int, tile_k: int) -> None:
    a, b, c = (Tensor("GM", "FP16", [size, size], "ND") for _ in range(3))
    for m, n in itertools.product(range(0, size, tile_m), range(0, size, tile_n)):
        total = Tensor("L0C")
        for k in range(0, size, tile_k):
            l1_a, l1_b, l0_a, l0_b = Tensor("L1"), Tensor("L1"), Tensor("L0A"), Tensor("L0B")
            l1_a.load(a[m : m + tile_m, k : k + tile_k])
            l1_b.load(b[k : k + tile_k, n : n + tile_n])
            l0_a.load(l1_a)
            l0_b.load(l1_b)
            mmad(l0_a, l0_b, total)()
        c[m : m + tile_m, n : n + tile_n].load(total)


def run_bare(size: int) -> None:
    for tiles in itertools.product(TILES, repeat=3):
        with Chip(CHIP, strict=True, quiet=True):
            matmul(size, *tiles)


def run_sweep(size: int, workers: int) -> None:
    space = {"size": [size], "tile_m": TILES, "tile_n": TILES, "tile_k": TILES}
    sweep(matmul, space, chip=CHIP, workers=workers)


def seconds(clock: Callable[[], float], function: Callable[..., object], *arguments: int) -> float:
    start = clock()
    function(*arguments)
    return clock() - start


def overhead() -> None:
    run_sweep(128, 1)  # imports
    for size in (256, 1024):
        pairs = [
            (
                seconds(time.process_time, run_sweep, size, 1),
                seconds(time.process_time, run_bare, size),
            )
            for _ in range(ROUNDS)
        ]
        ratio = statistics.median(swept / bare for swept, bare in pairs)
        each_ms = statistics.median(bare for _, bare in pairs) / len(TILES) ** 3 * 1e3
        print(f"sweep / bare, at {each_ms:.2g} ms a candidate: {ratio:.2f} (target: at most 1.2)")


def wall_and_cpu_seconds(size: int, count: int) -> tuple[float, float]:
    before_s = sum(os.times()[:4])  # with the workers' own
    wall_s = seconds(time.perf_counter, run_sweep, size, count)
    return wall_s, sum(os.times()[:4]) - before_s


def workers(size: int = 2048) -> None:
    """In wall time, with the pool's start. Two plain processes show what the machine allows.

    The machine's speed drifts, so a single pair of runs can show a gain of more than 2. The CPU
    times show that drift: both runs do the same work.
    """
    run_sweep(128, 1)  # imports, which would slow only the first run
    gains, cpu_ratios = [], []
    for index in range(ROUNDS):
        order = (2, 1) if index % 2 else (1, 2)
        runs = {count: wall_and_cpu_seconds(size, count) for count in order}
        (one_s, one_cpu_s), (two_s, two_cpu_s) = runs[1], runs[2]
        gains.append(one_s / two_s)
        cpu_ratios.append(two_cpu_s / one_cpu_s)
        print(
            f"one worker {one_s:.1f} s, two {two_s:.1f} s; "
            f"CPU time {one_cpu_s:.1f} s and {two_cpu_s:.1f} s",
            flush=True,
        )
    print(
        f"two workers / one: median {statistics.median(gains):.2f} times as fast, from "
        f"{min(gains):.2f} to {max(gains):.2f} (target: at least 1.7), with "
        f"{statistics.median(cpu_ratios):.2f} times the CPU time"
    )
    spin = [sys.executable, "-c", "for _ in range(30_000_000): pass"]

    def run_spinners(count: int) -> None:
        for process in [subprocess.Popen(spin) for _ in range(count)]:
            process.wait()

    one_s, two_s = (seconds(time.perf_counter, run_spinners, count) for count in (1, 2))
    print(f"two empty loops on this machine now: {2 * one_s / two_s:.2f}")


def tune_speed() -> None:
    """In units of the do-nothing DSL's 50,000 tiles."""
    tune(ops.matmul, *Shape(64, 64, 64).operands(), chip=CHIP, quiet=True)  # imports
    for shape, target in TUNE_TARGETS.items():
        idle = timed(matmul_tiles, IDLE_TILES, IdleTensor, idle_mmad)
        unit_s, start = statistics.median(idle() for _ in range(3)), time.process_time()
        rows = tune(ops.matmul, *shape.operands(), chip=shape.chip, workers=1, quiet=True).rows
        spent_s = time.process_time() - start
        simulated = sum(row.duration_us is not None for row in rows)
        print(
            f"{shape[:3]}: {simulated:,} of {len(rows):,} simulated, in {spent_s:.1f} s of CPU, "
            f"{spent_s / unit_s:.0f} units (target: at most {target})"
        )


def winners() -> None:
    losses = []
    for shape in SHAPES:
        quick_us, best_us = quick_and_best_us(shape)
        losses.append(quick_us / best_us - 1)
        print(f"{shape}: {losses[-1]:.2%} behind", flush=True)
    print(f"the quick search is at most {max(losses):.2%} behind (target: 1%)")


def report() -> None:
    def run(wants_report: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            with Chip(CHIP, quiet=True, output_dir=folder) as chip:
                if wants_report:
                    chip.enable_report()
                matmul(1888, 32, 32, 32)  # 5 * 59 ** 3 instructions
            sizes.extend(os.path.getsize(entry) for entry in os.scandir(folder))

    sizes: list[int] = []
    without_s, with_s = (seconds(time.process_time, run, wants) for wants in (0, 1))
    print(
        f"a million instructions: {without_s:.2f} s of CPU, and {with_s:.2f} s with a report "
        f"of {sizes[0] / 1e6:.1f} MB"
    )


def main() -> None:
    parts = {each.__name__: each for each in (overhead, workers, winners, report)}
    parts["tune"] = tune_speed
    names = sys.argv[1:] or list(parts)
    if not set(names) <= set(parts):
        sys.exit(__doc__)
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
