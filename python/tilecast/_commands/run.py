"""`tilecast run`."""

from __future__ import annotations

import argparse
import difflib
import os
import runpy
import sys
import traceback

from tilecast._base import catalog
from tilecast._dsl import chip
from tilecast._errors import Error, UsageError

_SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
_WITH_A_VALUE = ("--chip", "--model", "--output-dir")
_SWITCHES = ("--advise", "--no-values", "--l2", "--help")
_L2_STATES = ("cold", "warm")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "script",
        metavar="FILE",
        help="a Python script, or an Ascend C source (.asc, .cpp, .cc, .cxx, .cce)",
    )
    parser.add_argument(
        "arguments", nargs="*", metavar="ARG", help="arguments for the program, after --"
    )
    parser.add_argument(
        "--chip",
        metavar="NAME",
        help="a chip or chip file. It replaces a script's chip, and is required for Ascend C",
    )
    parser.add_argument(
        "--model",
        choices=catalog.MODELS,
        type=str.lower,
        help="the timing model, in place of the script's. mskpp is only for scripts",
    )
    parser.add_argument(
        "--output-dir", metavar="DIR", help="the folder for the trace, metrics and report"
    )
    parser.add_argument(
        "--advise",
        action="store_true",
        help="simulate some changes, and print those that save time",
    )
    source = parser.add_argument_group(
        "for Ascend C", "Other compiler options and source files may follow the file's name."
    )
    source.add_argument(
        "-I", action="append", default=[], metavar="DIR", help="search DIR for headers"
    )
    source.add_argument(
        "-D", action="append", default=[], metavar="NAME=VALUE", help="define a macro"
    )
    source.add_argument(
        "--no-values",
        action="store_true",
        help="compute only times, which is faster. The kernel must not read its own results",
    )
    source.add_argument(
        "--l2",
        choices=_L2_STATES,
        nargs="?",
        const="warm",
        type=str.lower,
        help="warm: the inputs start in L2. --l2 alone means warm (default: cold)",
    )
    source.add_argument("--compiler", action="append", default=[], help=argparse.SUPPRESS)


def tag_compiler_options(words: list[str]) -> list[str]:
    """argparse cannot keep unknown options in their order, so each becomes --compiler=WORD."""
    end = words.index("--") if "--" in words else len(words)
    file, tagged, rest = None, [], words[:end]
    while rest:
        word = rest.pop(0)
        name = word.partition("=")[0]
        own = [each for each in (*_WITH_A_VALUE, *_SWITCHES) if name[2:] and each.startswith(name)]
        if own == ["--l2"] and word == name:
            has_state = rest and rest[0].lower() in _L2_STATES
            tagged.append(f"--l2={rest.pop(0) if has_state else 'warm'}")
        elif own or word == "-h" or (file is None and word.startswith("-")):
            takes_value = word in ("-I", "-D") or (word == name and set(own) & set(_WITH_A_VALUE))
            tagged += [word, rest.pop(0)] if takes_value and rest else [word]
        elif file is None:
            file = word
        else:
            tagged.append(f"--compiler={word}")
    if file is None or not _is_source(file):
        return words
    return [*tagged, "--", file, *words[end + 1 :]]


def _is_source(file: str) -> bool:
    return file.lower().endswith(_SOURCE_SUFFIXES)


def _refuse_misspelt_options(words: list[str]) -> None:
    for name in (word.partition("=")[0] for word in words if word.startswith("--")):
        if meant := difflib.get_close_matches(name, (*_WITH_A_VALUE, *_SWITCHES), 1, 0.85):
            raise UsageError(f"unknown option {name}; did you mean {meant[0]}?")


def run(arguments: argparse.Namespace) -> int:
    script = arguments.script
    if _is_source(script):
        _refuse_misspelt_options(arguments.compiler)
        from tilecast._commands.run_source import run_source

        return run_source(arguments)
    if not os.path.isfile(script):
        raise UsageError(f"{script}: no such script")
    if arguments.I or arguments.D or arguments.no_values or arguments.l2 or arguments.compiler:
        raise UsageError(
            f"{script}: -I, -D, --no-values and --l2 are for Ascend C sources; a script's own "
            "arguments stand after --"
        )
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
    return 0


def _script_error_text(error: Exception, script: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    in_script = [frame for frame in frames if frame.filename == script]
    text = f"{type(error).__name__}: {error}"
    if not in_script:
        return f"{script}: {text}"
    if frames[-1] is not in_script[-1]:
        text += f" (raised at {frames[-1].filename}:{frames[-1].lineno})"
    return f"{script}:{in_script[-1].lineno}: {text}"
