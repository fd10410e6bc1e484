"""The `tilecast` command."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import tilecast
from tilecast._errors import Located

_COMMANDS = {
    "run": "run a tiling script, or an Ascend C source",
    "tune": "find the best tilings of a matmul, or of a profile's operators",
    "replay": "simulate the operators of a profile, and compare with the measured times",
    "calibrate": "fit a chip file to the measured times of a profile",
    "chips": "list the chips, or show one",
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the locale
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="tilecast", description=tilecast.__doc__)
    parser.add_argument("--version", action="version", version=f"tilecast {tilecast.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # the others' imports would slow every command down
            import_module(f"tilecast._commands.{name}").add_arguments(command)
    if words[:1] == ["run"]:
        words[1:] = import_module("tilecast._commands.run").tag_compiler_options(words[1:])
    arguments = parser.parse_args(words)
    status = None
    try:
        status = import_module(f"tilecast._commands.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except tilecast.Error as error:
        message = error.args[0] if error.args else None
        # `tune` has no script, so its errors would name a line of the launcher.
        is_tune = arguments.command == "tune"
        reason = message.reason if isinstance(message, Located) and is_tune else error
        print(f"tilecast: error: {reason}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tilecast: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status or 0
