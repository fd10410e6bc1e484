"""`tilecast tune`."""

from __future__ import annotations

import argparse
import re
from typing import Any

from tilecast._base import catalog, checks
from tilecast._errors import UsageError
from tilecast._search.sweep.workers import check_workers

_DTYPES = "fp16, bf16, fp32, hf32, int8 or int4"
_USUAL_TOP = 5
_USUAL_OPERATORS = 100
# The options that only one target takes, by where they are stored.
_ONLY_FOR = {
    "matmul": {
        "dtype": "--dtype",
        "out_dtype": "--out-dtype",
        "transpose_a": "--transpose-a",
        "transpose_b": "--transpose-b",
        "b_format": "--b-format",
        "bias": "--bias",
        "scale": "--scale",
        "scale_rows": "--scale-rows",
        "library": "--for",
        "top": "--top",
        "no_prune": "--no-prune",
        "report": "--report",
    },
    "profile": {"at_most": "--at-most"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """One parser serves both targets, so that options may stand before and among the sizes."""

    class Target(argparse.Action):
        def __call__(self, _: Any, found: argparse.Namespace, value: Any, __: Any = None) -> None:
            found.kernel = value
            if value == "profile":
                m.type, m.metavar, output.required = str, "PROFILE", True
                m.help = "any file or folder that `tilecast replay` reads"
                n.required = k.required = False
                n.help = k.help = argparse.SUPPRESS

    parser.usage = (
        "%(prog)s matmul M N K --chip NAME [options]\n"
        "       %(prog)s profile PROFILE --chip NAME -o OUT.csv [options]"
    )
    parser.add_argument(
        "kernel",
        choices=list(_ONLY_FOR),
        action=Target,
        help="matmul: tune A [M, K] times B [K, N]. profile: tune the operators of a profile",
    )
    m = parser.add_argument(
        "subject",
        metavar="M",
        type=_sizes,
        help="the rows of A: one size, or a list such as 1,16,256",
    )
    n = parser.add_argument("N", type=int, help="the columns of B")
    k = parser.add_argument("K", type=int, help="the columns of A, and the rows of B")
    parser.add_argument("--chip", metavar="NAME", required=True, help="a chip or a chip file")
    parser.add_argument(
        "--l2",
        choices=("cold", "warm", "mixed"),
        type=str.lower,
        help="warm: all inputs start in L2; cold: none do; mixed: activations (A) do, and "
        "weights (B) do not. "
        "Default: cold for a matmul, mixed for a profile",
    )
    parser.add_argument(
        "--model",
        choices=catalog.MODELS,
        default="silicon",
        type=str.lower,
        help="the timing model (default: silicon)",
    )
    parser.add_argument(
        "--freq-mhz",
        type=float,
        metavar="F",
        help="the clock (default: the profile's, or else the chip's)",
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="the number of processes (default: one per CPU core)",
    )
    output = parser.add_argument(
        "-o",
        "--output",
        metavar="OUT.csv",
        help="for one M, write every candidate; for a list or a profile, one row per shape",
    )

    add = parser.add_argument_group("for a matmul").add_argument
    add("--dtype", metavar="D", help=f"{_DTYPES} (default: fp16)")
    add(
        "--out-dtype",
        metavar="D",
        help="default: as --dtype; for integers int32, or fp16 if scaled",
    )
    add("--transpose-a", action="store_true", default=None, help="A is stored as [K, M]")
    add("--transpose-b", action="store_true", default=None, help="B is stored as [N, K]")
    add("--b-format", choices=("nd", "nz"), type=str.lower, help="nz: B is stored as fractals")
    add("--bias", action="store_true", default=None, help="add a bias to each column")
    add("--scale", action="store_true", default=None, help="scale each column (per channel)")
    add("--scale-rows", action="store_true", default=None, help="scale each row (per token)")
    add(
        "--for",
        dest="library",
        choices=("catlass", "ascendc"),
        type=str.lower,
        help="search only the tilings that this library supports, and export the best",
    )
    add(
        "--top",
        type=int,
        metavar="N",
        help=f"search for and show the N fastest tilings (default: {_USUAL_TOP})",
    )
    add("--no-prune", action="store_true", default=None, help="simulate every candidate")
    add("--report", metavar="OUT.html", help="write an HTML report (needs a single M)")

    add = parser.add_argument_group("for a profile").add_argument
    add(
        "--at-most",
        type=int,
        metavar="N",
        help=f"tune the N operators that take longest (default: {_USUAL_OPERATORS})",
    )


def _sizes(text: str) -> list[int]:
    parts = text.split(",")
    if any(re.match(r"\s*0[0-9]", part) for part in parts[1:]):
        raise argparse.ArgumentTypeError(f"{text[:60]!r}: write 1024 with no comma inside it")
    try:
        return list(dict.fromkeys(map(int, parts)))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text[:60]!r} is not a whole number, or a list such as 1,16,256"
        ) from None


def run(arguments: argparse.Namespace) -> None:
    for target, options in _ONLY_FOR.items():
        for name, option in options.items():
            if target != arguments.kernel and getattr(arguments, name) is not None:
                raise UsageError(f"{option} is for `tune {target}`, not `tune {arguments.kernel}`")
    check_workers(arguments.workers, None)
    if arguments.kernel == "matmul":
        from tilecast._commands.tune_matmul import tune_matmul

        tune_matmul(arguments, _USUAL_TOP if arguments.top is None else arguments.top)
        return
    from tilecast._commands.tune_profile import tune_profile

    if arguments.N is not None:
        raise UsageError(f"`tune profile` takes one profile and no sizes, not {arguments.N}")
    most = _USUAL_OPERATORS if arguments.at_most is None else arguments.at_most
    tune_profile(arguments, checks.integer(most, "--at-most", 1, 1_000_000))
