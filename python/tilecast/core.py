"""msKPP's `mskpp.core`: the DSL's classes, and what custom instructions are made from."""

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
