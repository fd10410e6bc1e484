"""msKPP's name for tilecast: the same objects, so that its scripts run unchanged."""

import sys

import tilecast
from tilecast import _C, core

# Star imports bring msKPP's own names alone, so that ours never shadow a script's.
__all__ = ["Chip", "Core", "Tensor", "VecScope", "set_flag", "wait_flag"]
_INSTRUCTIONS = """
    mmad vabs vrec vrsqrt vexp vln vsqrt vcmp vrelu vnot vcopy vshl vshr vgather vgatherb
    vtranspose vadd vsub vmul vmax vmin vaddrelu vsubrelu vcmpv vsel vdiv vmadd vmaddrelu vand
    vor vaddreluconv vsubreluconv vmla vmulconv vmrgsort vbitsort vadds vmuls vmaxs vmins vlrelu
    vcmpvs vaxpy vreduce vreducev2 vconv vconv_deq vconv_vdeq vector_dup vbrcb vcadd vcmax vcmin
    vcgadd vcgmax vcgmin vcpadd rv_vadd rv_vsub rv_vmax rv_vmin rv_vabsdif rv_vadds
"""
__all__ += _INSTRUCTIONS.split()

globals().update({name: getattr(tilecast, name) for name in __all__})
sys.modules.update({"mskpp.core": core, "mskpp._C": _C, "mskpp._C.task_schedule": _C.task_schedule})


def __getattr__(name: str) -> object:
    return getattr(tilecast, name)
