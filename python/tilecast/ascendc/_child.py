"""The process that a compiled kernel runs in, so that a crash ends nothing else."""

import json
import sys

from tilecast import _core
from tilecast._base.catalog import ChipFile

if __name__ == "__main__":
    chip, *job = json.loads(sys.argv[1])
    _core.ascendc.run_job(ChipFile(*chip).spec, *job)
