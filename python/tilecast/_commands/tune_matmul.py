"""`tilecast tune matmul`."""

from __future__ import annotations

import argparse
import dataclasses
import os
from typing import Any

from tilecast import Chip, Tensor, ops
from tilecast._base.files import csv_text, write_file
from tilecast._base.parallel import map_in_processes
from tilecast._base.table import table_text
from tilecast._dsl.chip import record
from tilecast._errors import Error, OutputError, UsageError, headline_of
from tilecast._operators.record import Arguments
from tilecast._profiles.output import check_output
from tilecast._search.sweep.row import params_text, value_text
from tilecast._search.tune import tune
from tilecast._search.tune.call import record_of
from tilecast._search.tune.many import Outcome, Request, common_tiling, tune_one
from tilecast.ops._common import sum_dtype
from tilecast.ops._plan import plan_of

_MOST_SIZES = 256


def tune_matmul(arguments: argparse.Namespace, top: int) -> None:
    sizes, n, k = arguments.subject, arguments.N, arguments.K
    if min(*sizes, n, k) < 1:
        raise UsageError(f"M, N and K must be at least 1, not {min(sizes)}, {n} and {k}")
    if len(sizes) > _MOST_SIZES:
        raise UsageError(f"M lists {len(sizes):,} sizes, over the limit of {_MOST_SIZES}")
    if len(sizes) > 1 and arguments.report is not None:
        raise UsageError("--report shows the candidates of one shape; give one M, or use -o")
    for path in (arguments.output, arguments.report):
        if path is not None and os.path.isdir(os.path.abspath(path)):  # before the search
            raise OutputError(f"cannot write {path}: it is a folder")
    options = {"l2": "warm" if arguments.l2 == "warm" else "cold", "model": arguments.model}
    if arguments.freq_mhz is not None:
        options["freq_mhz"] = arguments.freq_mhz
    request = Request(arguments.chip, options, arguments.library, top, not arguments.no_prune)
    calls = [_call(arguments, m) for m in sizes]
    (_tune_one_shape if len(sizes) == 1 else _tune_shapes)(arguments, request, calls)


def _call(arguments: argparse.Namespace, m: int) -> Arguments:
    n, k = arguments.N, arguments.K
    dtype = "fp16" if arguments.dtype is None else arguments.dtype
    if hf32 := dtype.lower() == "hf32":
        dtype = "FP32"
    a_l2 = "warm" if arguments.l2 == "mixed" else None
    a = _matrix(dtype, [m, k], arguments.transpose_a, "ND", a_l2)
    b = _matrix(dtype, [k, n], arguments.transpose_b, (arguments.b_format or "ND").upper())
    if "INT" in str(a.dtype):
        dtype = "FP16" if arguments.scale or arguments.scale_rows else "INT32"
    call = {"a": a, "b": b, "out": _matrix(arguments.out_dtype or dtype, [m, n]), "hf32": hf32}
    if arguments.bias:
        call["bias"] = Tensor("GM", sum_dtype(a), [n], "ND")
    if arguments.scale:
        call["scale"] = Tensor("GM", "FP32", [n], "ND")
    if arguments.scale_rows:
        call["row_scale"] = Tensor("GM", "FP32", [m], "ND", l2=a_l2)
    return call


def _matrix(
    dtype: str,
    shape: list[int],
    is_transposed: bool = False,
    layout: str = "ND",
    l2: str | None = None,
) -> Tensor:
    if is_transposed:
        return Tensor("GM", dtype, shape[::-1], layout, l2=l2).T
    return Tensor("GM", dtype, shape, layout, l2=l2)


def _title(arguments: argparse.Namespace, m: object, call: Arguments) -> str:
    n, k = arguments.N, arguments.K
    parts = {
        f"matmul [{m}, {k}] x [{k}, {n}]": True,
        f"{'HF32' if call['hf32'] else call['a'].dtype} to {call['out'].dtype}": True,
        "B as NZ": arguments.b_format == "nz",
        "bias": arguments.bias,
        "column scales": arguments.scale,
        "row scales": arguments.scale_rows,
        "A warm and B cold": arguments.l2 == "mixed",
        f"for {arguments.library}": arguments.library,
    }
    return ", ".join(part for part, is_so in parts.items() if is_so)


def _tune_one_shape(
    arguments: argparse.Namespace, request: Request, calls: list[Arguments]
) -> None:
    tuning = tune(
        ops.matmul,
        chip=request.chip,
        top=request.top,
        prune=request.prune,
        library=request.library,
        workers=arguments.workers,
        **request.chip_options,
        **calls[0],
    )
    _ = tuning.best  # fails if nothing is valid
    try:
        print(_title(arguments, arguments.subject[0], calls[0]))
        print(tuning, flush=True)
    finally:  # also when the reader, such as `head`, has gone
        if arguments.output is not None:
            tuning.to_csv(arguments.output)
        if arguments.report is not None:
            tuning.to_html(arguments.report)


def _tune_shape(request: Request, call: Arguments) -> Outcome:
    try:
        return tune_one(request, (ops.matmul, call))
    except Error as error:
        raise Error(f"with M = {call['out'].shape[0]}: {headline_of(error)}") from None


def _tune_shapes(arguments: argparse.Namespace, request: Request, calls: list[Arguments]) -> None:
    if arguments.output is not None:
        check_output("-o", arguments.output, request.chip)
    chip = Chip(request.chip, quiet=True, **request.chip_options)
    with record(chip):  # a wrong call fails here, before any worker starts
        plans = [plan_of(ops.matmul, **call) for call in calls]
    outcomes = map_in_processes(
        _tune_shape, request, calls, "Tuning", workers=arguments.workers, are_slow=True
    )
    common, as_run, common_us = common_tiling(request, ops.matmul, calls, outcomes) or (
        None,
        [],
        [],
    )
    for index, time_us in enumerate(common_us):
        if time_us < outcomes[index].best_us:  # another shape's search found the better tiling
            outcomes[index] = dataclasses.replace(
                outcomes[index], times_us={as_run[index]: time_us}
            )
    records = [
        _record(m, outcome, common_us[index] if common_us else None)
        for index, (m, outcome) in enumerate(zip(arguments.subject, outcomes, strict=True))
    ]
    lines = [f"{_title(arguments, 'M', calls[0])}, on {chip.chip_name}", _table(records, outcomes)]
    if all(each.default_us for each in outcomes):
        default_us = sum(each.default_us or 0 for each in outcomes)
        saved_us = default_us - sum(each.best_us for each in outcomes)
        lines.append(f"Saved, with one call of each: {saved_us:,.2f} of {default_us:,.2f} us.")
    if close := [str(each["M"]) for each in records if each["Within Error"] == "yes"]:
        lines.append(f"The gain is within the model's error for M = {', '.join(close)}.")
    if any(each.is_timing_assumed for each in outcomes):
        lines.append(f"The timing of {chip.chip_name} is assumed, not measured.")
    if common is None:
        lines.append("One tiling for every M: none of those simulated runs on them all.")
    else:
        losses = [
            time_us / each.best_us - 1 for time_us, each in zip(common_us, outcomes, strict=True)
        ]
        lines.append(f"One tiling for every M, at most {max(losses):.1%} behind the best: {common}")
        if request.library:
            largest = max(arguments.subject)
            library = record_of(ops.matmul).space.libraries[request.library]
            index = arguments.subject.index(largest)
            lines += [f"With M = {largest}:", library.export(as_run[index], plans[index], chip)]
    try:
        print(*lines, sep="\n", flush=True)
    finally:
        if arguments.output is not None:
            shared = "" if common is None else params_text(vars(common))
            rows = [
                [*each.values(), *map(value_text, vars(outcome.tiling).values()), shared]
                for each, outcome in zip(records, outcomes, strict=True)
            ]
            header = [*records[0], *vars(outcomes[0].tiling), "One Tiling"]
            write_file(arguments.output, csv_text([header, *rows]))


def _record(m: int, outcome: Outcome, common_us: float | None) -> dict[str, Any]:
    """Cells are empty where the default tiling is rejected, or no one tiling serves all."""
    default_us, best_us = outcome.default_us, outcome.best_us
    return {
        "M": m,
        "Default(us)": f"{default_us:.2f}" if default_us else "",
        "Best(us)": f"{best_us:.2f}",
        "Saved(us)": f"{default_us - best_us:.2f}" if default_us else "",
        "Speedup": f"{default_us / best_us:.3f}" if default_us else "",
        "One Tiling(us)": f"{common_us:.2f}" if common_us else "",
        "Loss(%)": f"{100 * (common_us / best_us - 1):.1f}" if common_us else "",
        "Within Error": "yes" if outcome.is_within_error else "no",
    }


def _table(records: list[dict[str, Any]], outcomes: list[Outcome]) -> str:
    """Each winner is shown by the fields that differ from a plain MatmulTiling's."""
    names = [name for name in records[0] if name != "Within Error"]
    usual = {field.name: field.default for field in dataclasses.fields(ops.MatmulTiling)}
    rows = [[*names, "Best tiling"]]
    for each, outcome in zip(records, outcomes, strict=True):
        own = {name: value for name, value in vars(outcome.tiling).items() if value != usual[name]}
        rows.append([*(each[name] for name in names), params_text(own)])
    return table_text(rows, ">" * len(names) + "<")
