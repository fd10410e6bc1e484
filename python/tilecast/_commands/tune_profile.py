"""`tilecast tune profile`."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tilecast import Chip, Error, Tensor
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._base.files import as_text, csv_text, write_file
from tilecast._base.parallel import map_in_processes
from tilecast._base.table import TitledTable
from tilecast._commands.replay import _terminal_text, match_board, read_setup
from tilecast._dsl.chip import record
from tilecast._errors import LimitError, headline_of
from tilecast._measure.replay.caveats import hf32_guesses
from tilecast._measure.replay.predict import check_columns, measured_us, operator_or_reason
from tilecast._measure.replay.tensors import PlacedTensors
from tilecast._measure.replay.traffic import touched_bytes
from tilecast._operators.profiled import NotModelledError, Operator, Tensors
from tilecast._operators.registry import find_op_type
from tilecast._profiles.output import check_csv_output, check_output
from tilecast._profiles.reader import Row, read_table
from tilecast._search.sweep.row import params_text
from tilecast._search.tune.many import Outcome, Request, tune_one
from tilecast._search.tune.nearby import tune_nearby
from tilecast.ops._plan import plan_of

# Of the default tiling. A matmul repeats its recorded blocks, so its instructions cost less.
_MOST_MATMUL_INSTRUCTIONS = 10_000_000
_MOST_OTHER_INSTRUCTIONS = 2_000_000
_FAR_TOO_LONG = 2  # times the measured time
_NAMING_COLUMNS = (
    "OP Type",
    "Input Shapes",
    "Input Data Types",
    "Input Formats",
    "Output Shapes",
    "Output Data Types",
    "Attributes",
)
_TIME_COLUMNS = ("Measured(us)", "Default(us)", "Best(us)", "Speedup", "Total Saved(us)")


@dataclass
class _Calls:
    """The rows of one distinct operator, and what became of it."""

    rows: list[Row]
    operator: Operator | None
    left_out: str  # why; empty if it is to be tuned
    outcome: Outcome | None = None

    def __post_init__(self) -> None:
        times_us = [time_us for row in self.rows if (time_us := measured_us(row))]
        self.measured_us = sum(times_us) / len(times_us) if times_us else 0.0  # of one call

    @property
    def total_us(self) -> float:
        return self.measured_us * len(self.rows)

    @property
    def total_bytes(self) -> int:
        return sum(map(sum, touched_bytes(self.operator))) * len(self.rows) if self.operator else 0

    @property
    def is_communication(self) -> bool:
        return self.text("Task Type").upper() in ("COMMUNICATION", "HCCL")

    @property
    def default_us(self) -> float:
        return (self.outcome and self.outcome.default_us) or 0.0

    @property
    def saved_us(self) -> float:
        """By all calls."""
        if self.outcome is None or not self.default_us:
            return 0.0
        return (self.default_us - self.outcome.best_us) * len(self.rows)

    def text(self, column: str) -> str:
        return self.rows[0].text(column) or ""


class _InModel(PlacedTensors):
    def warm_inputs(self) -> frozenset[int]:
        """Those that replay takes to be in L2 when it knows nothing of the rows before."""
        ages = self._usual_state().input_ages
        return frozenset(index for index, age in enumerate(ages) if age is not None)


class _WarmTensors(Tensors):
    def __init__(self, operator: Operator, warm: frozenset[int]) -> None:
        super().__init__(operator)
        self._warm = warm

    def input(
        self, index: int, shape: Sequence[int] | None = None, *, is_activation: bool | None = None
    ) -> Tensor:
        cold = super().input(index, shape)
        if index not in self._warm:
            return cold
        return Tensor("GM", cold.dtype, cold.shape, "ND", l2="warm")


def tune_profile(arguments: argparse.Namespace, most_tuned: int) -> None:
    setup = read_setup(arguments, arguments.subject)
    table = read_table(arguments.subject)
    check_csv_output(arguments.output, table)
    check_output("-o", arguments.output, setup.chip)
    check_columns(table)
    setup, remarks = match_board(setup, table.rows)
    chip = load_chip(setup.chip)
    is_mixed = arguments.l2 in (None, "mixed")
    l2 = "cold" if is_mixed else arguments.l2
    options = {"l2": l2, "freq_mhz": setup.freq_mhz, "model": arguments.model}
    request = Request(setup.chip, options, top=1)

    groups = _grouped(table.rows, chip)
    bench = Chip(request.chip, quiet=True, **options)
    chosen: list[_Calls] = []
    jobs: list[tuple[Operator, frozenset[int]]] = []
    for group in groups:
        if group.operator is None or group.left_out:
            continue
        group.left_out, warm = _examine(group.operator, bench)
        if not group.left_out and len(chosen) == most_tuned:
            group.left_out = f"not among the {most_tuned} that take longest; raise --at-most"
        if not group.left_out:
            chosen.append(group)
            jobs.append((group.operator, warm if is_mixed else frozenset()))
    for group, answer in zip(
        chosen,
        map_in_processes(_tune, request, jobs, "Tuning", workers=arguments.workers, are_slow=True),
        strict=True,
    ):
        if isinstance(answer, str):
            group.left_out = answer
        elif 0 < _FAR_TOO_LONG * group.measured_us < (answer.default_us or 0):
            group.left_out = "simulated at over twice the measured time, so a gain is not trusted"
        else:
            group.outcome = answer

    header = [*_NAMING_COLUMNS, "Calls", *_TIME_COLUMNS, "Tiling", "Note"]
    text = csv_text([header, *map(_csv_row, groups)])
    write_file(arguments.output, "\ufeff" * table.needs_bom + text)
    print(f"{_headline(groups, chip)}; wrote {arguments.output}", *remarks, sep="\n")
    if any(each.outcome and each.outcome.is_timing_assumed for each in groups):
        print(f"The timing of {chip.name} is assumed, not measured.")
    for each in (_tuned_table(groups), _left_out_table(groups)):
        if each.rows:
            print(f"\n{each.title}\n{each.guide}\n{_terminal_text(each)}")


def _grouped(rows: Sequence[Row], chip: ChipFile) -> list[_Calls]:
    """The longest first. Where times are missing, those that move most bytes."""
    alike: dict[tuple[Operator | tuple[str | None, ...], str], list[Row]] = defaultdict(list)
    for row in rows:
        if isinstance(read := operator_or_reason(row), Operator):
            guesses = hf32_guesses(row, chip)
            if row.text("Input Shapes") is None:
                guesses += ("Input Shapes is empty",)
            alike[read, _assuming(guesses)].append(row)
        else:
            alike[tuple(map(row.text, _NAMING_COLUMNS)), read.note].append(row)
    groups = [
        _Calls(calls, key if isinstance(key, Operator) else None, why)
        for (key, why), calls in alike.items()
    ]
    return sorted(groups, key=lambda each: (-each.total_us, -each.total_bytes))


def _assuming(guesses: Sequence[str]) -> str:
    return f"depends on an assumption: {'; '.join(dict.fromkeys(guesses))}" if guesses else ""


def _examine(operator: Operator, bench: Chip) -> tuple[str, frozenset[int]]:
    """Why it cannot be tuned, if so, and the inputs that a model finds in L2."""
    try:
        found, read_arguments = find_op_type(operator.op_type)
        with record(bench):
            tensors = _InModel(operator)
            plan = plan_of(found.kernel, **read_arguments(tensors))
    except (NotModelledError, Error) as error:
        return str(headline_of(error)), frozenset()
    if all(0 in (each.shape or ()) for each in plan.outputs):
        return "the output has no elements", frozenset()
    return _assuming(tensors.assumptions), tensors.warm_inputs()


def _tune(request: Request, job: tuple[Operator, frozenset[int]]) -> Outcome | str:
    """Or why that failed. Neither the default nor the winner spends the library's fitted costs."""
    found, read_arguments = find_op_type(job[0].op_type)
    search, most = (
        (tune_one, _MOST_MATMUL_INSTRUCTIONS)
        if found.space.guide
        else (tune_nearby, _MOST_OTHER_INSTRUCTIONS)
    )
    request = replace(request, chip_options={**request.chip_options, "max_instructions": most})
    try:
        with record(Chip(request.chip, quiet=True, **request.chip_options)):
            arguments = read_arguments(_WarmTensors(*job))
        outcome = search(request, (found.kernel, arguments))
    except LimitError:
        return f"too large to tune: its default tiling takes over {most:,} instructions"
    except (NotModelledError, Error) as error:
        return str(headline_of(error))
    return outcome if outcome.default_us else "the default tiling is rejected on this chip"


def _times(group: _Calls) -> list[str]:
    """The cells of _TIME_COLUMNS."""
    measured = f"{group.measured_us:.2f}" if group.measured_us else ""
    if group.outcome is None:
        return [measured, "", "", "", ""]
    default_us, best_us = group.default_us, group.outcome.best_us
    speedup = f"{default_us / best_us:.3f}"
    return [measured, f"{default_us:.2f}", f"{best_us:.2f}", speedup, f"{group.saved_us:.2f}"]


def _note(group: _Calls) -> str:
    if group.outcome is None:
        return f"not tuned: {group.left_out}"
    return "within the model's error" if group.outcome.is_within_error else ""


def _csv_row(group: _Calls) -> list[object]:
    tiling = params_text(vars(group.outcome.tiling)) if group.outcome else ""
    names = (as_text(group.text(column)) for column in _NAMING_COLUMNS)
    return [*names, len(group.rows), *_times(group), tiling, _note(group)]


def _headline(groups: Sequence[_Calls], chip: ChipFile) -> str:
    tuned = [each for each in groups if each.outcome]
    text = f"Tuned {len(tuned):,} of {len(groups):,} distinct operators on {chip.name}"
    if whole_us := sum(each.total_us for each in groups if not each.is_communication):
        text += f", {sum(each.total_us for each in tuned) / whole_us:.1%} of the compute time"
    return text


def _tuned_table(groups: Sequence[_Calls]) -> TitledTable:
    tuned = [each for each in groups if each.outcome]
    saved_us = sum(each.saved_us for each in tuned)
    unsure_us = sum(
        each.saved_us for each in tuned if each.outcome and each.outcome.is_within_error
    )
    default_us = sum(each.default_us * len(each.rows) for each in tuned)
    return TitledTable(
        f"Time saved: {saved_us:,.1f} of {default_us:,.1f} us with the default tilings, "
        f"of which {unsure_us:,.1f} us is within the model's error",
        "The longest first. Default and Best are one call, without the library's set-up costs.",
        ["OP Type", "Input Shapes", "Calls", *_TIME_COLUMNS, "Note"],
        "<<>>>>>><",
        [
            [*map(each.text, _NAMING_COLUMNS[:2]), len(each.rows), *_times(each), _note(each)]
            for each in tuned
        ],
        total=["All", "", sum(len(each.rows) for each in tuned), *[""] * 4, f"{saved_us:.2f}", ""],
    )


def _left_out_table(groups: Sequence[_Calls]) -> TitledTable:
    alike: dict[tuple[str, str], list[_Calls]] = defaultdict(list)
    for each in groups:
        if each.outcome is None:
            alike[each.text("OP Type") or "(none)", each.left_out].append(each)
    totals_us = {key: sum(each.total_us for each in same) for key, same in alike.items()}
    rows: list[list[object]] = []
    for key in sorted(alike, key=lambda each: -totals_us[each]):
        calls = sum(len(each.rows) for each in alike[key])
        rows.append([key[0], calls, f"{totals_us[key]:.1f}" if totals_us[key] else "", key[1]])
    header = ["OP Type", "Calls", "Total Measured(us)", "Reason"]
    return TitledTable("Not tuned", "The file gives the reason for each.", header, "<>><", rows)
