"""`tilecast run`."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
import traceback

from tilecast._base import catalog
from tilecast._dsl import chip
from tilecast._errors import Error, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs="*", metavar="ARG", help="for the script, after --")
    parser.add_argument(
        "--chip", metavar="NAME", help="a chip or chip file, in place of the script's"
    )
    parser.add_argument("--model", choices=catalog.MODELS, type=str.lower)
    parser.add_argument("--output-dir", metavar="DIR")
    parser.add_argument("-I", action="append", default=[], metavar="DIR")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument(
        "--advise", action="store_true", help="simulate some changes, and print those that gain"
    )


def run(arguments: argparse.Namespace) -> None:
    script = arguments.script
    if not os.path.isfile(script):
        raise UsageError(f"{script}: no such script")
    if script.lower().endswith((".asc", ".cpp", ".cc", ".cxx", ".cce")):
        from tilecast._commands.run_source import run_source

        run_source(arguments)
        return
    overrides = {
        name: value
        for name in ("chip", "model", "output_dir", "advise")
        if (value := getattr(arguments, name))
    }
    if "chip" in overrides:
        catalog.load_chip(overrides["chip"])
    saved = sys.argv, list(sys.path)
    sys.argv = [script, *arguments.arguments]
    sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
    chip.command_line_overrides.update(overrides)
    try:
        runpy.run_path(script, run_name="__main__")
    except (Error, BrokenPipeError):
        raise
    except SyntaxError as error:
        raise UsageError(
            f"{error.filename or script}:{error.lineno or 1}: SyntaxError: {error.msg}"
        ) from None
    except Exception as error:
        raise UsageError(_script_error_text(error, script)) from None
    finally:
        chip.command_line_overrides.clear()
        sys.argv, sys.path[:] = saved


def _script_error_text(error: Exception, script: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    in_script = [frame for frame in frames if frame.filename == script]
    text = f"{type(error).__name__}: {error}"
    if not in_script:
        return f"{script}: {text}"
    if frames[-1] is not in_script[-1]:
        text += f" (raised at {frames[-1].filename}:{frames[-1].lineno})"
    return f"{script}:{in_script[-1].lineno}: {text}"
