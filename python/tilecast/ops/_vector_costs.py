"""What Huawei's elementwise kernels spend beside their instructions. A user's call spends none."""

from __future__ import annotations

from tilecast import Chip, Tensor
from tilecast.ops import Target

from ._common import ceil_div, has_registers
from ._library import _predicts_library, scalar_cycles

# All fitted.
_REGISTER_KERNEL_SETUP_CYCLES = 1500
_GM_NUMBER_CYCLES_A_CORE = 120  # the cores take turns to read it
_INT64_ORDERING_CYCLES_AN_ELEMENT = 3.7
# Both assumed.
_LONE_CORE_SETUP_SHARE = 0.25  # the rest is the cores' waiting for one another's fetches
_SWIGLU_ELEMENTS_A_CORE = 4096


class NumberInGm(float):
    """An argument that the library's kernel reads from GM, and not from its tiling."""


def fused_setup_cycles(name: str, cores: int) -> int:
    """The library's figure is that of a launch on all cores."""
    cycles = scalar_cycles(name)
    if has_registers():
        return min(cycles, _REGISTER_KERNEL_SETUP_CYCLES)
    busy_share = cores / Chip.current().core_count("aiv")
    return round(cycles * (_LONE_CORE_SETUP_SHARE + (1 - _LONE_CORE_SETUP_SHARE) * busy_share))


def swiglu_setup_cycles(elements: int) -> int:
    cores = min(ceil_div(elements, _SWIGLU_ELEMENTS_A_CORE), Chip.current().core_count("aiv"))
    return fused_setup_cycles("swiglu_setup", cores)


def gm_number_cycles(numbers: int, cores: int) -> int:
    if has_registers() or not _predicts_library.get():
        return 0
    return numbers * cores * _GM_NUMBER_CYCLES_A_CORE


def ordering_cycles_an_element(tensor: Tensor) -> float:
    """Without INT64 instructions, the library compares the two words of each element."""
    is_emulated = tensor.dtype == "INT64" and not Target.has("vmax", "INT64")
    return _INT64_ORDERING_CYCLES_AN_ELEMENT if is_emulated and _predicts_library.get() else 0
