"""Shows whether a change to the code changes any prediction or output file.

    python tools/snapshot.py write FOLDER     run the examples, ../shared/compat and the operators
    python tools/snapshot.py compare OLD NEW  list what differs between two such folders
    python tools/snapshot.py renew            rewrite tests/predictions.json, which a test checks

It uses only public names, so the Python of any release can run it.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import difflib
import functools
import io
import itertools
import json
import os
import re
import runpy
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tilecast
from tilecast import Chip, Tensor, ops

REPOSITORY = Path(__file__).resolve().parents[1]
PREDICTIONS = REPOSITORY / "tests" / "predictions.json"
COMPAT = REPOSITORY.parent / "shared" / "compat"

Case = Callable[[], None]

_TARGETS = (
    ("Ascend910B1", "silicon"),
    ("Ascend910B1", "mskpp"),
    ("Ascend910B4", "silicon"),
    ("Ascend950PR_9579", "silicon"),
    ("Ascend310P3", "silicon"),
    ("Ascend910A", "silicon"),
)
# Which candidates these simulate is the search's own affair; what they print and write is kept.
_SEARCHES = ("sweep_tiles", "tune_attention")
# Named one by one, so that a later release's new field is no difference.
_RESULT_FIELDS = (
    *("elapsed_us", "task_duration_us", "fits", "bottleneck", "verdict", "lower_bound_us"),
    *("bounding_resource", "l2_hit_ratio", "pipes", "buffers", "critical_path", "ops", "ranges"),
    "warnings",
)
_DIGITS = 9  # compilers may round the last few differently
_DIFF_LINES_SHOWN = 8


def _operator_calls() -> Iterator[tuple[str, Case]]:
    def call(kernel: Any, *shapes: list[int], dtypes: str = "FP16", **options: Any) -> Case:
        """The last of `dtypes` also serves the remaining tensors."""
        names = dtypes.split()
        kinds = itertools.chain(names, itertools.repeat(names[-1]))
        described = list(zip(kinds, shapes, strict=False))
        return lambda: kernel(*(Tensor("GM", *each, "ND") for each in described), **options)

    rows, query, keys = [96, 1000], [1, 256, 4, 128], [1, 256, 2, 128]
    yield "matmul", call(ops.matmul, [512, 768], [768, 1024], [512, 1024])
    yield "matmul_ragged", call(ops.matmul, [100, 333], [333, 250], [100, 250])
    yield "matmul_decode", call(ops.matmul, [8, 2048], [2048, 1024], [8, 1024])
    yield "matmul_int8", call(ops.matmul, *[[256, 256]] * 3, dtypes="INT8 INT8 INT32")
    yield "attention", call(ops.flash_attention, query, keys, keys, query)
    yield "attention_causal", call(ops.flash_attention, query, keys, keys, query, causal=True)
    yield "add_broadcast", call(ops.add, rows, rows[1:], rows)
    yield "cast", call(ops.cast, rows, rows, dtypes="FP32 FP16")
    yield "swiglu", call(ops.swiglu, [96, 2048], [96, 1024])
    yield "softmax_long_rows", call(ops.softmax, [2, 100_000], [2, 100_000], dtypes="FP32")
    yield "rms_norm", call(ops.rms_norm, rows, rows[1:], rows)
    yield "layer_norm", call(ops.layer_norm, rows, rows[1:], rows[1:], rows)
    for name in ("add", "sub", "mul", "real_div", "maximum"):
        yield name, call(getattr(ops, name), rows, rows, rows)
    for name in ("exp", "log", "gelu", "mish", "relu", "sigmoid", "tensor_move", "softmax"):
        yield name, call(getattr(ops, name), rows, rows)


def _run_operator(call: Case, chip_name: str, model: str, writes_files: bool) -> None:
    with Chip(chip_name, model=model) as chip:
        if writes_files:
            chip.enable_trace()
            chip.enable_metrics("all")
        call()


def _run_script(script: Path, *options: str) -> None:
    with mock.patch.object(sys, "argv", ["tilecast", "run", str(script), *options]):
        try:
            runpy.run_module("tilecast", run_name="__main__")
        except SystemExit as stop:
            print(f"exit status {stop.code or 0}")


def _own_cases(*, writes_files: bool) -> Iterator[tuple[str, Case]]:
    for script in sorted((REPOSITORY / "examples").glob("*.py")):
        yield f"examples/{script.stem}", functools.partial(_run_script, script)
    for (name, call), (chip, model) in itertools.product(_operator_calls(), _TARGETS):
        case = functools.partial(_run_operator, call, chip, model, writes_files)
        yield f"ops/{name}/{chip}-{model}", case


def _compat_cases() -> Iterator[tuple[str, Case]]:
    for script in sorted(COMPAT.glob("*.py")):
        name, run = f"compat/{script.stem}", functools.partial(_run_script, script)
        for model in ("silicon", "mskpp"):
            yield f"{name}/{model}", functools.partial(run, "--model", model)
        for chip in ("Ascend910B4", "Ascend950PR_9579"):
            yield f"{name}/{chip}", functools.partial(run, "--chip", chip)


def _is_search(name: str) -> bool:
    return name.removeprefix("examples/") in _SEARCHES


def _observe(case: Case, folder: str) -> tuple[list[Any], str]:
    """Runs a case in `folder`. Gives the result of each of its Chip blocks, and what it printed."""
    results = []
    close_block = Chip.__exit__

    def close_and_keep(chip: Chip, *error: Any) -> None:
        close_block(chip, *error)
        with contextlib.suppress(tilecast.Error):  # a block that failed has no result
            results.append(chip.result)

    printed, start = io.StringIO(), os.getcwd()
    with (
        mock.patch.object(Chip, "__exit__", close_and_keep),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        warnings.catch_warnings(record=True) as shown,
    ):
        warnings.simplefilter("always", tilecast.TilecastWarning)
        os.chdir(folder)
        try:
            case()
        except tilecast.Error as error:
            print(f"{type(error).__name__}: {error}")
        finally:
            os.chdir(start)
        for each in shown:
            print(f"warning: {each.filename}:{each.lineno}: {each.message}")
    return results, printed.getvalue()


def _neutral(text: str, folder: str) -> str:
    """Without what differs between runs and checkouts: folders, dates, and our own lines."""
    package = os.path.dirname(tilecast.__file__)
    for path in (folder, package, COMPAT, REPOSITORY):
        text = text.replace(f"{path}{os.sep}", "")
    text = re.sub(r"MSKPP\d{14}[_\d]*", "MSKPP", text)
    text = re.sub(r"_\d{14,17}(_[0-9A-F]{16})?", "", text)
    return re.sub(r"(?:line \d+ of )?(?:\w+/|\b)(?:_\w+|snapshot)\.py(?::\d+)?", "<library>", text)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        if os.path.basename(fields.get("file", "")).startswith(("_", "snapshot")):
            fields["line"] = 0
        return _plain(fields)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value


def _files_of(name: str, case: Case) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = os.path.realpath(temporary)
        results, printed = _observe(case, folder)
        files = {"printed.txt": printed}
        if not _is_search(name):
            figures = [{key: getattr(each, key) for key in _RESULT_FIELDS} for each in results]
            files["results.json"] = json.dumps(_plain(figures), indent=1)
        for path in sorted(Path(folder).rglob("*")):
            if not path.is_file():
                continue
            # A page is mostly its own scripts and styles, so only its presence counts.
            text = "" if path.suffix == ".html" else path.read_text("utf-8", "replace")
            relative = _neutral(str(path), folder)
            while relative in files:  # from a later block
                relative += "+"
            files[relative] = text.replace("},{", "},\n{")  # a trace's events, one to a line
        return {relative: _neutral(text, folder) for relative, text in files.items()}


def write(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        sys.exit(f"{folder} exists and is not an empty folder")
    if not COMPAT.is_dir():
        print(f"Left out {COMPAT}, which is absent.")
    cases = dict([*_own_cases(writes_files=True), *_compat_cases()])
    for name, case in cases.items():
        for relative, text in _files_of(name, case).items():
            path = folder / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    print(f"Wrote {len(cases)} cases to {folder}.")


def compare(old: Path, new: Path) -> int:
    """Prints the start of each difference, and returns how many files differ."""
    listed = []
    for folder in (old, new):
        listed.append({path.relative_to(folder) for path in folder.rglob("*") if path.is_file()})
        if not listed[-1]:
            sys.exit(f"{folder} holds no snapshot")
    names, changed = sorted(listed[0] | listed[1]), 0
    for name in names:
        if name not in listed[0] or name not in listed[1]:
            changed += 1
            print(f"{name}: only in {old if name in listed[0] else new}")
            continue
        before, after = ((each / name).read_text("utf-8").split("\n") for each in (old, new))
        if before != after:
            changed += 1
            print(f"{name}:", *_first_differences(before, after), sep="\n  ")
    print(f"{changed:,} of {len(names):,} files differ.")
    return changed


def _first_differences(before: list[str], after: list[str]) -> list[str]:
    """Looks only near the first, since a whole diff of two traces takes minutes."""
    start = next(i for i, (a, b) in enumerate(itertools.zip_longest(before, after)) if a != b)
    near = slice(start, start + _DIFF_LINES_SHOWN // 2)
    lines = difflib.unified_diff(before[near], after[near], n=0, lineterm="")
    return [line[:200] for line in list(lines)[2:] if not line.startswith("@@")]


def predictions() -> dict[str, list[float]]:
    """Each block's task duration in µs, for the quick cases. A refused case has none."""
    durations = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, case in _own_cases(writes_files=False):
            if not _is_search(name):
                results, _ = _observe(case, folder)
                durations[name] = _plain([result.task_duration_us for result in results])
    return durations


def renew() -> None:
    lines = [f"{json.dumps(name)}: {json.dumps(us)}" for name, us in predictions().items()]
    PREDICTIONS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    print(f"Wrote {len(lines)} cases to {PREDICTIONS}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("write").add_argument("folder", type=Path)
    commands.add_parser("compare").add_argument("folders", type=Path, nargs=2)
    commands.add_parser("renew")
    arguments = parser.parse_args()
    if arguments.command == "write":
        write(arguments.folder)
    elif arguments.command == "compare":
        sys.exit(1 if compare(*arguments.folders) else 0)
    else:
        renew()


if __name__ == "__main__":
    main()
