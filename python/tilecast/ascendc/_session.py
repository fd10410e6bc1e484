"""Runs a compiled program in a process of its own, and records its launches in the open block."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tilecast
from tilecast import _core
from tilecast._errors import (
    DeadlockError,
    Error,
    LimitError,
    Located,
    RuleError,
    UsageError,
    ValuesError,
)
from tilecast._record.block import Block
from tilecast._record.program import OpInfo
from tilecast.ascendc._compile import Build
from tilecast.ascendc._lines import Lines

MOST_IDLE_SECONDS = 10
_ERRORS: dict[int, type[Error]] = {6: DeadlockError, 9: RuleError, 10: LimitError, 11: ValuesError}
_CORE_KINDS = ("aiv",), ("aic",), ("aic",), ("aic",)  # by KernelKind: what a block counts


def run_program(
    block: Block, build: Build, entry: str, arguments: Sequence[str], *, values: bool = True
) -> int:
    """Returns the program's exit status."""
    chip = block.chip
    block.options = {**block.options, "manual_sync": True}
    with tempfile.TemporaryDirectory(prefix="tilecast-") as folder:
        job = [
            [chip.path, chip.model, chip._patch_json],
            [str(image) for image in build.images],
            entry,
            list(arguments),
            folder,
            values,
            block.owner._max_instructions,
            MOST_IDLE_SECONDS,
        ]
        sys.stdout.flush()
        package_dir = str(Path(tilecast.__file__).parents[1])
        status = subprocess.run(
            [sys.executable, "-m", "tilecast.ascendc._child", json.dumps(job)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join([package_dir, *sys.path])},
            check=False,
        ).returncode
        _take_events(block, Path(folder), Lines(build.images))
    return status


def _take_events(block: Block, folder: Path, lines: Lines) -> None:
    text = (folder / "events").read_text("utf-8", "replace")
    events = [line.split("\t") for line in text.split("\n") if line]
    storages: dict[int, int] = {}  # in the block, by the number of the allocation
    allocations: dict[int, int] = {}  # by storage in the launch
    for index, (event, *fields) in enumerate(events):
        if event == "allocation":
            allocations[int(fields[0])] = int(fields[1])
        elif event == "launch":
            name, kind, blocks, _, file = fields
            program = _core.ascendc.read_program((folder / file).read_bytes())
            places = lines.of(frames for frames, _ in program.sites)
            sites = [block.recording.site_at(*place) for place in places]
            known = {own: storages[each] for own, each in allocations.items() if each in storages}
            info = block.ops[block.recording.end_op(False)] = OpInfo(name, name)
            info.blocks = dict.fromkeys(_CORE_KINDS[int(kind)], int(blocks))
            placed = _core.ascendc.append(block.recording, program, sites, known, {})
            block.op_index = block.recording.end_op(True)
            storages.update({each: placed[own] for own, each in allocations.items()})
            allocations.clear()
        elif event == "error":
            kind, frames, message = fields
            raise _ERRORS.get(int(kind), UsageError)(Located(*lines.of([frames])[0], message))
        elif event == "signal" and index == len(events) - 1:
            number, frames, _ = fields
            raise RuleError(Located(*lines.of([frames])[0], _crash_text(int(number))))


def _crash_text(number: int) -> str:
    if number == signal.SIGVTALRM:
        return f"the kernel ran for {MOST_IDLE_SECONDS} s with no instruction; it may loop for ever"
    return f"the program crashed: {signal.strsignal(number)}"
