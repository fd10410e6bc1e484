"""`tilecast run` on an Ascend C source."""

from __future__ import annotations

import argparse
from pathlib import Path

from tilecast import Chip
from tilecast._errors import UsageError
from tilecast._record.block import require_block
from tilecast.ascendc._compile import compile_source
from tilecast.ascendc._session import run_program


def run_source(arguments: argparse.Namespace) -> None:
    source = Path(arguments.script)
    if arguments.chip is None:
        raise UsageError(
            f"{source}: an Ascend C source names no chip; give one, as in --chip 910B3"
        )
    chip = Chip(arguments.chip, sync="manual", output_dir=arguments.output_dir)
    options = [*(f"-I{each}" for each in arguments.I), *(f"-D{each}" for each in arguments.D)]
    build = compile_source(source, options)
    with chip:
        chip.enable_trace()
        chip.enable_metrics()
        chip.enable_report()
        status = run_program(
            require_block("run"), build, "main", [str(source), *arguments.arguments]
        )
    if status != 0:
        raise UsageError(f"{source}: its main returned {status}")
