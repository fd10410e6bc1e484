"""Runs a compiled program in a process of its own, which never outlives the call."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tilecast._record.block import Block
from tilecast.ascendc._compile import Build

MOST_IDLE_SECONDS = 10
_POLL_S = 0.2
_PACKAGE_PARENT = str(Path(__file__).parents[2])


def run_process(
    block: Block, build: Build, entry: str, arguments: Sequence[str], folder: Path, *, values: bool
) -> int:
    """Returns its exit status, or minus the signal that ended it. Its events go to `folder`."""
    chip = block.chip
    job = [
        [chip.path, chip.model, chip._patch_json],
        [str(image) for image in build.images],
        entry,
        list(arguments),
        str(folder),
        values,
        max(block.owner._max_instructions - block.recording.size, 1),
        MOST_IDLE_SECONDS,
    ]
    # -u unbuffers C's streams too. In a session of its own, it leaves Ctrl-C to this process.
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "tilecast.ascendc._child", str(os.getpid()), json.dumps(job)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([_PACKAGE_PARENT, *sys.path])},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        try:
            _pass_output_on(child)
            _has_ended(child, waits=True)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # with whatever it started
            child.wait()
    return child.returncode


def _has_ended(child: subprocess.Popen[bytes], *, waits: bool) -> bool:
    """It stays a zombie, so that no other process can take its group's number."""
    flags = os.WEXITED | os.WNOWAIT | (0 if waits else os.WNOHANG)
    return os.waitid(os.P_PID, child.pid, flags) is not None


def _pass_output_on(child: subprocess.Popen[bytes]) -> None:
    """A notebook or a test sees only what goes through sys.stdout and sys.stderr."""
    with selectors.DefaultSelector() as pipes:
        for pipe, stream in (child.stdout, sys.stdout), (child.stderr, sys.stderr):
            assert pipe is not None
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            pipes.register(pipe, selectors.EVENT_READ, (stream, decoder))
        while pipes.get_map():
            has_ended = _has_ended(child, waits=False)
            ready = pipes.select(0 if has_ended else _POLL_S)
            if has_ended and not ready:  # something that it started still holds the pipes
                return
            for key, _ in ready:
                stream, decoder = key.data
                data = os.read(key.fd, 1 << 16)
                if not data:
                    pipes.unregister(key.fd)
                if stream and (text := decoder.decode(data, final=not data)):
                    encoding = getattr(stream, "encoding", None) or "utf-8"
                    stream.write(text.encode(encoding, "replace").decode(encoding))
                    stream.flush()
