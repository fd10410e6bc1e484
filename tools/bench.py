"""Measure tilecast's speed, memory, scaling and import time, each against its target.

Times are CPU time. Speeds are medians of ratios between runs made in turn, so that they say more
about the code than about the machine.
"""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tilecast
from tilecast import Chip, Tensor, ascendc, ops, set_flag, vadd, wait_flag
from tilecast._record.block import require_block
from tilecast.ascendc._compile import find_compiler

CHIP = "Ascend910B1"
INSTRUCTIONS_A_TILE = 6
TILES = 50_000
CUBE_CORES, VECTOR_CORES = 24, 48
SMALL_KERNEL = Path(__file__).resolve().parents[1] / "examples" / "ascendc" / "add.asc"
PING_PONG_KERNEL = Path(__file__).with_name("bench_ping_pong.asc")


class IdleTensor:
    """The yardstick: it keeps its arguments and does nothing else."""

    __slots__ = ("dtype", "format", "is_inited", "mem_type", "size")

    def __init__(
        self,
        mem_type: str,
        dtype: Any = None,
        size: Any = None,
        format: Any = None,
        is_inited: bool = False,
    ) -> None:
        self.mem_type = mem_type
        self.dtype = dtype
        self.size = size
        self.format = format
        self.is_inited = is_inited

    def load(
        self, tensor: Any, repeat: int = 1, set_value: int = -1, expect_value: int = -1
    ) -> None:
        pass


def idle_mmad(x: Any, y: Any, b: Any, is_inited: bool = False) -> Callable[[], tuple[Any]]:
    return lambda: (b,)


def matmul_tiles(tiles: int, tensor: Any = Tensor, mmad: Any = tilecast.mmad) -> None:
    """The kernel of msKPP's matmul example: nine new tensors and six instructions a tile."""

    def multiply(left: Any, right: Any) -> Any:
        left_l1, right_l1 = tensor("L1"), tensor("L1")
        left_l1.load(left)
        right_l1.load(right)
        left_l0, right_l0 = tensor("L0A"), tensor("L0B")
        left_l0.load(left_l1)
        right_l0.load(right_l1)
        total = tensor("L0C", "FP32", [32, 16], format="NC1HWC0")
        return mmad(left_l0, right_l0, total, True)()[0]

    for _ in range(tiles):
        left = tensor("GM", "FP16", [32, 48], format="ND")
        right = tensor("GM", "FP16", [48, 16], format="ND")
        tensor("GM", "FP32", [32, 16], format="NC1HWC0").load(multiply(left, right))


def run_matmul(tiles: int, folder: str | None = None) -> None:
    with Chip(CHIP, output_dir=folder, quiet=True) as chip:
        if folder:
            chip.enable_trace()
            chip.enable_metrics()
        matmul_tiles(tiles)


def stream(memory: str, tiles: int) -> None:
    """Three instructions a tile, all through GM, in sizes that keep cores out of step."""
    matrix = Tensor("GM", "FP16", [tiles, 8192], "ND")
    for row in range(tiles):
        width = 2048 + 1024 * (row % 3)
        first, second = Tensor(memory), Tensor(memory)
        first.load(matrix[row, :width])
        second.load(matrix[row, 4096:])
        Tensor("GM").load(first)


def run_streams(*, on_all_cores: bool) -> None:
    """The same instructions on one core, or spread over all 72."""
    tiles = 2 * TILES // (CUBE_CORES + VECTOR_CORES)
    with Chip(CHIP, quiet=True) as chip:
        for kind, memory, cores in (("aic", "L1", CUBE_CORES), ("aiv", "UB", VECTOR_CORES)):
            for _ in chip.blocks(cores, kind) if on_all_cores else range(cores):
                stream(memory, tiles)


def ping_pong(tiles: int) -> None:
    """A double-buffered add with its flags written out: nine instructions a tile."""
    source, target = (Tensor("GM", "FP16", [tiles, 4096], "ND") for _ in range(2))
    buffers = [Tensor("UB"), Tensor("UB")]
    for turn in range(2):
        set_flag("PIPE-MTE3", "PIPE-MTE2", turn)
    for row in range(tiles):
        turn = row % 2
        x = buffers[turn]
        wait_flag("PIPE-MTE3", "PIPE-MTE2", turn)
        x.load(source[row])
        set_flag("PIPE-MTE2", "PIPE-V", turn)
        wait_flag("PIPE-MTE2", "PIPE-V", turn)
        vadd(x, x, x)()
        set_flag("PIPE-V", "PIPE-MTE3", turn)
        wait_flag("PIPE-V", "PIPE-MTE3", turn)
        target[row].load(x)
        set_flag("PIPE-MTE3", "PIPE-MTE2", turn)
    for turn in range(2):
        wait_flag("PIPE-MTE3", "PIPE-MTE2", turn)


def run_ping_pong(sync: str) -> None:
    with Chip(CHIP, sync=sync, strict=True, quiet=True):
        ping_pong(TILES * INSTRUCTIONS_A_TILE // 9)


def run_attention(tokens: int) -> None:
    """Causal, with 32 heads over 8 and a head size of 128."""
    q, k, v, out = (Tensor("GM", "FP16", [1, tokens, heads, 128], "ND") for heads in (32, 8, 8, 32))
    with Chip(CHIP, quiet=True):
        ops.flash_attention(q, k, v, out, causal=True)


def cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def traced_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        return cpu_seconds(partial(run_matmul, TILES, folder))


def child_seconds(*command: str, **settings: Any) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, **settings)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


class Report:
    def __init__(self, rounds: int) -> None:
        self.rounds = rounds
        self.missed = False

    def show(self, name: str, value: float, unit: str, most: float | None = None) -> None:
        misses = most is not None and value > most
        self.missed |= misses
        target = "" if most is None else f"  (at most {most:g}{': MISSED' if misses else ''})"
        print(f"{name:48}{value:9.2f} {unit}{target}", flush=True)

    def compare(
        self,
        name: str,
        measured: Callable[[], float],
        base: Callable[[], float],
        most: float | None,
    ) -> None:
        ratios = [measured() / base() for _ in range(self.rounds)]
        self.show(name, statistics.median(ratios), "x", most)


def timed(action: Callable[..., object], *arguments: Any, **keywords: Any) -> Callable[[], float]:
    return partial(cpu_seconds, partial(action, *arguments, **keywords))


def measure_speed(report: Report) -> None:
    idle = timed(matmul_tiles, TILES, IdleTensor, idle_mmad)
    report.compare("trace and metrics / a do-nothing DSL", traced_seconds, idle, 1.4)
    report.compare("no output / a do-nothing DSL", timed(run_matmul, TILES), idle, 1.0)


def measure_attention(report: Report) -> None:
    idle = timed(matmul_tiles, TILES, IdleTensor, idle_mmad)
    run_attention(128)  # imports and the chip's file are not the kernel's cost
    report.compare(
        "attention, 8,192 tokens / a do-nothing DSL", timed(run_attention, 8192), idle, 20
    )


def measure_cores(report: Report) -> None:
    many, one = (timed(run_streams, on_all_cores=choice) for choice in (True, False))
    report.compare("72 contending cores / one", many, one, 2)


def measure_flags(report: Report) -> None:
    for sync in ("auto", "manual"):
        name = f"flags, {sync} sync / as many of the matmul's"
        report.compare(name, timed(run_ping_pong, sync), timed(run_matmul, TILES), None)


def measure_import(report: Report) -> None:
    loaded, bare = (
        partial(child_seconds, sys.executable, "-c", code) for code in ("import tilecast", "pass")
    )
    report.compare("import tilecast / a bare interpreter", loaded, bare, 3)


def source_to_report_seconds() -> float:
    """With an empty cache of builds."""
    with tempfile.TemporaryDirectory() as folder:
        return child_seconds(
            *(sys.executable, "-m", "tilecast", "run", str(SMALL_KERNEL)),
            *("--chip", CHIP, "--output-dir", folder),
            env={**os.environ, "XDG_CACHE_HOME": folder},
            stdout=subprocess.DEVNULL,
        )


def measure_source(report: Report) -> None:
    headers = partial(
        child_seconds,
        *(*find_compiler(), "-O2", "-c", "-xc++", "-", "-o", os.devnull),
        input=b"#include <iostream>\n#include <vector>\n#include <regex>\n",
    )
    report.compare(
        "Ascend C to report / compiling three headers", source_to_report_seconds, headers, 3
    )


def recording_seconds(record: Callable[[], None]) -> float:
    """For each instruction, with the launch's own process but without the simulation."""
    with Chip(CHIP, quiet=True):
        start = sum(os.times()[:4])
        record()
        return (sum(os.times()[:4]) - start) / require_block("bench").recording.size


def measure_recording(report: Report) -> None:
    tiles = 1_000_000 // 9
    x, y = (Tensor("GM", "FP16", [4096], "ND") for _ in range(2))
    launch = partial(ascendc.build(PING_PONG_KERNEL).ping_pong[1], x, y, values=False)
    recording_seconds(partial(launch, 1))  # the compiler is not the recording's cost
    from_source = partial(recording_seconds, partial(launch, tiles))
    for name, script in (
        ("the same loop as a script", partial(ping_pong, tiles)),
        ("the matmul script", partial(matmul_tiles, 1_000_000 // INSTRUCTIONS_A_TILE)),
    ):
        from_script = partial(recording_seconds, script)
        report.compare(f"recording Ascend C / {name}", from_source, from_script, 1)


def measure_scaling(report: Report) -> None:
    """Sizes rise, so that each run sets the process's new peak."""
    run_matmul(1)
    before = peak_bytes()
    nanoseconds = []
    for count in (100_000, 1_000_000, 10_000_000):
        nanoseconds.append(timed(run_matmul, count // INSTRUCTIONS_A_TILE)() / count * 1e9)
        report.show(f"{count:,} instructions: time", nanoseconds[-1], "ns each")
        if count >= 1_000_000:  # below that, whole pages and the interpreter's own use dominate
            report.show(
                f"{count:,} instructions: memory", (peak_bytes() - before) / count, "B each", 200
            )
    report.show("time each, 10 million / 1 million", nanoseconds[2] / nanoseconds[1], "x", 1.5)


# Scaling comes first, before another measurement raises the peak memory.
MEASUREMENTS = {
    "scaling": measure_scaling,
    "speed": measure_speed,
    "attention": measure_attention,
    "cores": measure_cores,
    "flags": measure_flags,
    "import": measure_import,
    "source": measure_source,
    "recording": measure_recording,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MEASUREMENTS)}; default: all")
    parser.add_argument("--rounds", type=int, default=7, help="runs behind each median")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MEASUREMENTS):
        parser.error(f"unknown measurement {min(unknown)}; choose from {', '.join(MEASUREMENTS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    report = Report(arguments.rounds)
    for name, measure in MEASUREMENTS.items():
        if name in arguments.names or not arguments.names:
            measure(report)
    sys.exit(1 if report.missed else 0)


if __name__ == "__main__":
    main()
