"""What Huawei's elementwise kernels spend beside their instructions. A user's call spends none."""

from __future__ import annotations

from tilecast import Chip, Tensor
from tilecast.ops import Target

from ._common import ceil_div
from ._library import rule, scalar_cycles


class NumberInGm(float):
    """An argument that the library's kernel reads from GM, and not from its tiling."""


def fused_setup_cycles(name: str, cores: int) -> int:
    """The library's figure is that of a launch on all cores."""
    cycles = scalar_cycles(name)
    lone_share = rule("lone_core_setup_percent") / 100
    busy_share = cores / Chip.current().core_count("aiv")
    return round(cycles * (lone_share + (1 - lone_share) * busy_share))


def swiglu_setup_cycles(elements: int) -> int:
    cores = min(
        ceil_div(elements, rule("swiglu_elements_worth_a_core")), Chip.current().core_count("aiv")
    )
    return fused_setup_cycles("swiglu_setup", cores)


def gm_number_cycles(numbers: int, cores: int) -> int:
    return numbers * cores * scalar_cycles("gm_number_a_core")


def ordering_cycles_an_element(tensor: Tensor) -> float:
    """Without INT64 instructions, the library compares the two words of each element."""
    is_emulated = tensor.dtype == "INT64" and not Target.has("vmax", "INT64")
    return scalar_cycles("hundred_int64_orderings") / 100 if is_emulated else 0
