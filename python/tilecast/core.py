"""The classes for custom instructions, as in `mskpp.core`. See docs/custom-instructions.md.

It also has `Chip`, `Core`, `Tensor`, `VecScope`, `set_flag` and `wait_flag`, as in `tilecast`.
"""

from tilecast._core import Tensor, set_flag, wait_flag
from tilecast._dsl.chip import Chip
from tilecast._dsl.custom import (
    ComputationInstruction,
    InstrApiRegister,
    PrefModel,
    ProfDataRegister,
    get_size_of,
)
from tilecast._dsl.scopes import Core, VecScope

__all__ = [
    "Chip",
    "ComputationInstruction",
    "Core",
    "InstrApiRegister",
    "PrefModel",
    "ProfDataRegister",
    "Tensor",
    "VecScope",
    "get_size_of",
    "set_flag",
    "wait_flag",
]
