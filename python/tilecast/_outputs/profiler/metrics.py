"""The profiler's formulas, from counters to the value in a column."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilecast._base.rounding import ceil_div

if TYPE_CHECKING:
    from tilecast._base.catalog import ChipFile
    from tilecast._outputs.profiler.counters import Counters

_GIB = 2**30
_NOT_MODELLED = (
    "icache_miss_rate",
    "vec_resc_cflt_ratio",
    "ub_read_bw_scalar(GB/s)",
    "ub_write_bw_scalar(GB/s)",
    "read_local_l2_victim",
    "write_local_l2_victim",
)
_BANK_CONFLICTS = ("vec_bankgroup_cflt_ratio", "vec_bank_cflt_ratio")
_VOLUME_KEYS = {"read_main_memory": "main_mem_read", "write_main_memory": "main_mem_write"}
# The model has one read channel, so the second counts nothing.
_LINE_KEYS = {
    "write_cache_hit": "l2_write",
    "write_cache_miss_allocate": "l2_write_miss",
    "r0_read_cache_hit": "l2_read",
    "r0_read_cache_miss_allocate": "l2_read_miss",
    "r1_read_cache_hit": "none",
    "r1_read_cache_miss_allocate": "none",
    "read_local_l2_hit": "l2_read",
    "read_local_l2_miss": "l2_read_miss",
    "write_local_l2_hit": "l2_write",
    "write_local_l2_miss": "l2_write_miss",
}


def metric_value(metric: str, counters: Counters, time_us: float, chip: ChipFile) -> float | None:
    """Counts come back as int. None: the simulation cannot tell."""
    counts = counters.counts
    cycles = counts["cycles"] or 1
    if metric.endswith("_time(us)"):
        return counts[_counter_key(metric.removesuffix("_time(us)"))] / cycles * time_us
    if metric in _NOT_MODELLED:
        return None
    if metric in _BANK_CONFLICTS and not chip.figure("vector.bank_groups"):
        return None
    if metric.endswith("_ratio"):
        return counts[_counter_key(metric.removesuffix("_ratio"))] / cycles
    if metric.endswith("_active_bw(GB/s)"):
        pipe = metric.partition("_")[0]
        return _gib_per_s(counts[f"{pipe}_bytes"], counts[pipe], chip) if counts[pipe] else None
    if metric == "ub_fixp2ub_write_bw(GB/s)":
        return _gib_per_s(counts["L0C_to_UB"], cycles, chip)
    if metric.endswith("(GB/s)"):
        return _gib_per_s(counts[metric.removesuffix("(GB/s)").replace("_bw", "")], cycles, chip)
    if metric.endswith("_datas(KB)"):
        path = metric.removesuffix("_datas(KB)")
        return counts[_VOLUME_KEYS.get(path, path)] / 1024
    if metric in _LINE_KEYS:
        line_bytes: int = chip.figure("memory.line_bytes")
        return ceil_div(round(counts[_LINE_KEYS[metric]]), int(line_bytes))
    match metric:
        case "time(us)":
            return time_us
        case "total_cycles":
            return int(counts["cycles"])
        case "memory_bound":
            computing = max(counts["mac"], counts["vec"])
            return counts["mte2"] / computing if computing else 0.0
        case "cube_fops":
            depth = sum(
                counts[f"mac_{dtype}"] * (chip.figure(f"cube.dtypes.{dtype}.k") or 0)
                for dtype in ("fp16", "int8")
            )
            return float(2 * chip.figure("cube.fractal_rows") ** 2 * depth)
        case "vector_fops":
            int32, misc = (16, 16) if chip.family == "310P" else (64, 32)
            repeat_bytes: int = chip.figure("vector.repeat_bytes")
            floating = (
                repeat_bytes // 2 * counts["vec_fp16"] + repeat_bytes // 4 * counts["vec_fp32"]
            )
            return floating + int32 * counts["vec_int32"] + misc * counts["vec_misc"]
    raise AssertionError(f"no formula for {metric}")


def _counter_key(name: str) -> str:
    return "mac" if name == "cube" else name.removesuffix("_exe")


def _gib_per_s(size_bytes: float, cycles: float, chip: ChipFile) -> float:
    return size_bytes / (cycles / (chip.freq_mhz * 1e6)) / _GIB
