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
                n.required = k.required = False

    parser.usage = (
        "%(prog)s matmul M N K --chip NAME [options]\n"
        "       %(prog)s profile PROFILE --chip NAME -o OUT.csv [options]"
    )
    parser.add_argument(
        "kernel",
        choices=list(_ONLY_FOR),
        action=Target,
        help="[M, K] times [K, N], or the operators of a profile that `tilecast replay` reads",
    )
    m = parser.add_argument(
        "subject", metavar="M", type=_sizes, help="one size, or a list such as 1,16,256"
    )
    n, k = (parser.add_argument(name, type=int) for name in "NK")
    parser.add_argument("--chip", metavar="NAME", required=True, help="a chip or a chip file")
    parser.add_argument(
        "--l2",
        choices=("cold", "warm", "mixed"),
        type=str.lower,
        help="where inputs start. mixed: activations (A) warm, weights (B) cold. "
        "Default: cold for a matmul, mixed for a profile",
    )
    parser.add_argument("--model", choices=catalog.MODELS, default="silicon", type=str.lower)
    parser.add_argument(
        "--freq-mhz", type=float, metavar="F", help="default: the profile's clock, or the chip's"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="default: every core")
    output = parser.add_argument(
        "-o", "--output", metavar="OUT.csv", help="every candidate of one shape, or else the table"
    )

    add = parser.add_argument_group("for a matmul").add_argument
    add("--dtype", metavar="D", help=f"{_DTYPES} (default: fp16)")
    add("--out-dtype", metavar="D", help="default: the same; for integers int32, or fp16 if scaled")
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
        help="search only what this library can express, as it runs it",
    )
    add("--top", type=int, metavar="N", help=f"how many places matter (default: {_USUAL_TOP})")
    add("--no-prune", action="store_true", default=None, help="simulate every candidate")
    add("--report", metavar="OUT.html", help="write a report for the browser, of one shape")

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
