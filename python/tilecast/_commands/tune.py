"""`tilecast tune`."""

from __future__ import annotations

import argparse
import os

from tilecast import Tensor, ops
from tilecast._base import catalog
from tilecast._errors import OutputError, UsageError
from tilecast._search.tune import tune

_DTYPES = "fp16, bf16, fp32, hf32, int8 or int4"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", choices=["matmul"], help="[M, K] times [K, N]")
    for name in "MNK":
        parser.add_argument(name, type=int)
    parser.add_argument("--chip", metavar="NAME", required=True, help="a chip or a chip file")
    parser.add_argument("--dtype", default="fp16", metavar="D", help=f"{_DTYPES} (default: fp16)")
    parser.add_argument("--out-dtype", metavar="D", help="default: the same, or int32 for integers")
    parser.add_argument("--transpose-a", action="store_true", help="A is stored as [K, M]")
    parser.add_argument("--transpose-b", action="store_true", help="B is stored as [N, K]")
    parser.add_argument("--l2", choices=("cold", "warm"), default="cold", type=str.lower)
    parser.add_argument("--model", choices=catalog.MODELS, default="silicon", type=str.lower)
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many to rank exactly")
    parser.add_argument("--no-prune", action="store_true", help="simulate every candidate")
    parser.add_argument("--workers", type=int, metavar="N", help="default: every core")
    parser.add_argument("-o", "--output", metavar="OUT.csv", help="list every candidate")
    parser.add_argument("--report", metavar="OUT.html", help="write a report for the browser")


def run(arguments: argparse.Namespace) -> None:
    m, n, k = arguments.M, arguments.N, arguments.K
    if min(m, n, k) < 1:
        raise UsageError(f"M, N and K must be at least 1, not {m}, {n} and {k}")
    for path in (arguments.output, arguments.report):
        if path is not None and os.path.isdir(os.path.abspath(path)):  # before the search
            raise OutputError(f"cannot write {path}: it is a folder")
    hf32 = arguments.dtype.lower() == "hf32"
    dtype = "FP32" if hf32 else arguments.dtype
    a = _matrix(dtype, m, k, arguments.transpose_a)
    b = _matrix(dtype, k, n, arguments.transpose_b)
    out = _matrix(arguments.out_dtype or ("INT32" if "INT" in str(a.dtype) else dtype), m, n, False)
    tuning = tune(
        ops.matmul,
        a,
        b,
        out,
        hf32=hf32,
        chip=arguments.chip,
        l2=arguments.l2,
        model=arguments.model,
        top=arguments.top,
        prune=not arguments.no_prune,
        workers=arguments.workers,
    )
    _ = tuning.best  # fails if nothing is valid
    try:
        print(f"matmul [{m}, {k}] x [{k}, {n}], {'HF32' if hf32 else a.dtype} to {out.dtype}")
        print(tuning, flush=True)
    finally:  # also when the reader, such as `head`, has gone
        if arguments.output is not None:
            tuning.to_csv(arguments.output)
        if arguments.report is not None:
            tuning.to_html(arguments.report)


def _matrix(dtype: str, rows: int, columns: int, is_transposed: bool) -> Tensor:
    if is_transposed:
        return Tensor("GM", dtype, [columns, rows], "ND").T
    return Tensor("GM", dtype, [rows, columns], "ND")
