"""msKPP's name for tilecast: the same objects, so that its scripts run unchanged."""

import sys

import tilecast
from tilecast import _C, core

# Star imports bring msKPP's own names alone, so that ours never shadow a script's.
__all__ = ["Chip", "Core", "Tensor", "VecScope", "set_flag", "wait_flag"]
__all__ += tilecast._instructions.__all__

globals().update({name: getattr(tilecast, name) for name in __all__})
sys.modules.update({"mskpp.core": core, "mskpp._C": _C, "mskpp._C.task_schedule": _C.task_schedule})


def __getattr__(name: str) -> object:
    return getattr(tilecast, name)
