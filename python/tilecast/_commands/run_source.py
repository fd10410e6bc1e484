"""`tilecast run` on an Ascend C source."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from tilecast import Chip
from tilecast._base import catalog
from tilecast._errors import UsageError
from tilecast._record.block import require_block
from tilecast.ascendc._compile import compile_source
from tilecast.ascendc._session import run_program

_FAMILIES = ("A2", "A3")
_NO_AUTOMATIC_BARRIERS = re.compile(r"--cce-auto-sync=(?:off|false)")
_FROM_PYTHON = "or launch the kernel from Python (see docs/ascend-c-python.md)"


class _NothingLaunchedError(Exception):
    """Leaves the block without simulating it."""


def _chip_for(arguments: argparse.Namespace) -> Chip:
    source = arguments.script
    if arguments.chip is None:
        raise UsageError(
            f"{source}: an Ascend C source names no chip; give one, as in --chip 910B3"
        )
    if arguments.model == "mskpp":
        raise UsageError(f"{source}: --model mskpp is only for scripts; leave it out")
    figures = catalog.load_chip(arguments.chip)
    if figures.family not in _FAMILIES:
        raise UsageError(
            f"{source}: tilecast runs Ascend C only for A2 and A3 chips, such as 910B3, and "
            f"{figures.name} is none"
        )
    has_barriers = not any(map(_NO_AUTOMATIC_BARRIERS.fullmatch, arguments.compiler))
    chip = Chip(
        arguments.chip,
        sync="manual",
        vector_barriers="auto" if has_barriers else "manual",
        l2=arguments.l2 or "cold",
        output_dir=arguments.output_dir,
    )
    chip._requests.advise = arguments.advise
    return chip


def run_source(arguments: argparse.Namespace) -> int:
    """Returns the program's exit status."""
    source = arguments.script
    chip = _chip_for(arguments)
    options = [*(f"-I{each}" for each in arguments.I), *(f"-D{each}" for each in arguments.D)]
    build = compile_source(Path(source), [*options, *arguments.compiler])
    if not build.has_main:
        raise UsageError(
            f"{source} has no main. Name the host's source file after it, {_FROM_PYTHON}"
        )
    try:
        with chip:
            chip.enable_trace()
            chip.enable_metrics()
            chip.enable_report()
            block = require_block("run")
            words = [source, *arguments.arguments]
            status = run_program(block, build, "main", words, values=not arguments.no_values)
            if not block.ops:
                raise _NothingLaunchedError
    except _NothingLaunchedError:
        if status == 0:
            raise UsageError(
                f"{source} launched no kernel. Let its main call kernel<<<blocks, nullptr, "
                f"stream>>>(...), {_FROM_PYTHON}. Arguments for main stand after --"
            ) from None
    if status != 0:
        sys.stdout.flush()
        when = "" if block.ops else ", before it launched a kernel"
        hint = "; with --no-values, its results are not computed" if arguments.no_values else ""
        print(f"tilecast: error: {source} ended with status {status}{when}{hint}", file=sys.stderr)
    return status if status >= 0 else 1
