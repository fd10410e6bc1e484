"""The process that a compiled kernel runs in, so that a crash ends nothing else."""

import ctypes
import json
import os
import signal
import sys

from tilecast import _core
from tilecast._base.catalog import ChipFile

_PR_SET_PDEATHSIG = 1


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end this process itself."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        sys.exit(1)


if __name__ == "__main__":
    _end_with(int(sys.argv[1]))
    chip, *job = json.loads(sys.argv[2])
    spec = ChipFile(*chip).spec
    try:
        _core.ascendc.run_job(spec, *job)
    except Exception as error:
        sys.exit(f"the program threw an exception that nothing caught: {error}")
