"""A kernel on a chip, ready to be simulated in any process."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tilecast._base.catalog import ChipFile, is_shipped, load_chip
from tilecast._base.user_files import is_user_file
from tilecast._dsl.chip import Chip
from tilecast._errors import (
    CapacityError,
    DeadlockError,
    Error,
    RaceError,
    RuleError,
    UsageError,
    headline_of,
)
from tilecast._record.block import take_pending
from tilecast._results.result import Result
from tilecast._results.verdict import pipe_of
from tilecast._search.sweep.row import Params, Row
from tilecast._search.sweep.space import check_call, parameter_names

CHIP_OPTIONS = ("model", "l2", "sync", "vector_barriers", "freq_mhz", "max_instructions")


@dataclass(frozen=True)
class Job:
    kernel: Callable[..., object]
    passes_chip: bool  # as the argument `chip`, for chip.blocks and chip.op
    chip: str
    chip_options: dict[str, Any]
    chip_name: str
    chip_json: str
    hit_ratio: float | None = None  # set before the search, so it holds for every candidate

    def open_chip(self, kind: type[Chip] = Chip, **options: Any) -> Chip:
        return kind(self.chip, **{"strict": True, "quiet": True, **self.chip_options, **options})

    def load_chip(self) -> ChipFile:
        return load_chip(self.chip, self.chip_options["model"], self.chip_options.get("freq_mhz"))

    def check_chip(self) -> None:
        """Another machine may hold other figures under the same name."""
        if self.load_chip().json != self.chip_json:
            raise UsageError(f"its figures for {self.chip} differ from those of the sweep")

    def record(self, chip: Chip, params: Params) -> None:
        if self.hit_ratio is not None:
            chip.set_cache_hit_ratio({"cache_hit_ratio": self.hit_ratio})
        self.kernel(**params, **({"chip": chip} if self.passes_chip else {}))

    def simulate(self, params: Params) -> Result:
        chip = self.open_chip()
        chip._is_candidate = True  # its block then leaves outer tensors and queues as they were
        with chip:
            self.record(chip, params)
        return chip.result

    def evaluate(self, params: Params) -> tuple[Row, Result | None]:
        """A failure of the kernel becomes the row's reason."""
        try:
            result = self.simulate(params)
        except (Exception, SystemExit) as error:
            return rejection(params, error), None
        if result.elapsed_us == 0:  # it would win every sweep
            return Row(params, rejected="the kernel recorded nothing", limit="empty kernel"), None
        return _row_of(params, result), result


def _row_of(params: Params, result: Result) -> Row:
    return Row(
        params,
        duration_us=result.task_duration_us,
        bottleneck=result.bottleneck,
        verdict=result.verdict,
        lower_bound_us=result.lower_bound_us,
        l2_hit_ratio=result.l2_hit_ratio,
        pipe_utilization=busiest_of_each_pipe(result),
        buffer_peak_bytes={name: use.peak_bytes for name, use in result.buffers.items()},
        warnings=list(result.warnings),
        warning_kinds=[finding.kind for finding in result.findings],
        _model_error=result._model_error,
    )


def make_job(
    kernel: Callable[..., object],
    names: Iterable[str],
    chip: str | os.PathLike[str],
    options: dict[str, Any],
) -> Job:
    """`names` are the parameters that each candidate gives."""
    names = list(names)
    passes_chip = "chip" not in names and "chip" in parameter_names(kernel)
    check_call(kernel, [*names, "chip"] if passes_chip else names, "kernel")
    for name in options:
        if name not in CHIP_OPTIONS:
            raise UsageError(
                f"there is no option {name!r}; the chip's options are {', '.join(CHIP_OPTIONS)}"
            )
    # A wrong name or option fails here, not once a candidate. `tilecast run` may change both.
    loaded = Chip(chip, **options)._chip
    # Another machine keeps the shipped chips in another place.
    source = loaded.name if is_shipped(loaded.path) else loaded.path
    return Job(
        kernel=kernel,
        passes_chip=passes_chip,
        chip=source,
        chip_options={**options, "model": loaded.model},
        chip_name=loaded.name,
        chip_json=loaded.json,
        hit_ratio=take_pending("hit_ratio", None),
    )


def busiest_of_each_pipe(result: Result) -> dict[str, float]:
    """Each kind of pipe's utilization on the core where it is highest."""
    shares: dict[str, float] = {}
    for lane, pipe in result.pipes.items():
        name = pipe_of(lane)
        shares[name] = max(shares.get(name, 0.0), pipe.utilization)
    return shares


def rejection(params: Params, error: BaseException) -> Row:
    if isinstance(error, Error):
        text, reason = str(error), str(headline_of(error))
    else:
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")
        text = _place_of(error) + reason
    return Row(params, rejected=text, limit=_limit(error), reason=reason)


def _limit(error: BaseException) -> str:
    if isinstance(error, CapacityError):
        return f"{error.buffer} capacity"
    if isinstance(error, DeadlockError):
        return "deadlock"
    if isinstance(error, (RaceError, RuleError)):
        return error._subject or "kernel fault"  # a fault that Ascend C's headers raise has no kind
    return type(error).__name__


def _place_of(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_user_file(frame.f_code.co_filename):
            return f"{os.path.basename(frame.f_code.co_filename)}:{line}: "
    return ""
