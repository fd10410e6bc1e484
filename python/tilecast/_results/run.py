"""A program's simulation, with what the results and the files need to know about it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tilecast import _core
from tilecast._base.finding import Finding
from tilecast._base.progress import FractionBar
from tilecast._errors import DeadlockError, Located

if TYPE_CHECKING:
    from tilecast._base.catalog import ChipFile
    from tilecast._record.mstx_events import Event
    from tilecast._record.program import Program
    from tilecast._results.ranges import RangeResult, Span
    from tilecast._results.result import Result


class Run:
    result: Result  # once it is built

    def __init__(
        self,
        program: Program,
        chip: ChipFile,
        simulation: _core.Simulation,
        options: dict[str, Any],
    ) -> None:
        self.program = program
        self.chip = chip
        self.simulation = simulation
        self.options = options
        self.ops = program.ops
        self.findings = [Finding(*fields) for fields in (*program.findings, *simulation.findings)]
        self.mstx_events: list[Event] = []  # copies of the program's, with their times
        self.ranges: list[RangeResult] = []
        self.spans: list[Span] = []
        self.profile: Any = None
        self.aic_metrics: str | None = None

    @property
    def sites(self) -> list[tuple[str, int]]:
        return self.program.sites

    @functools.cached_property
    def cores(self) -> list[_core.CoreInfo]:
        return self.program.native.cores

    @functools.cached_property
    def tallies(self) -> list[_core.Tally]:
        """Several files need them, and counting visits every instruction."""
        return self.simulation.tally()

    @property
    def elapsed_us(self) -> float:
        return self.microseconds(self.simulation.elapsed_cycles)

    @property
    def task_duration_us(self) -> float:
        simulation = self.simulation
        return self.microseconds(simulation.elapsed_cycles + simulation.ops[0].launch_cycles)

    def link_cycles(self) -> list[dict[str, float]]:
        """For each operator, the cycles that "L2" and "HBM" need for its bytes."""
        return [{"L2": l2, "HBM": hbm} for l2, hbm in self.simulation.link_cycles()]

    def microseconds(self, cycles: float) -> float:
        return cycles / self.chip.freq_mhz


def simulate(
    program: Program, chip_file: ChipFile | None = None, *, quiet: bool = True, **options: Any
) -> Run:
    """By default, on the chip and with the options that the program was recorded for."""
    chip = chip_file or program.chip
    options = {**program.options, **options}
    try:
        with FractionBar("Simulating", enabled=not quiet) as bar:
            simulation = _core.simulate(program.native, chip.spec, **options, on_progress=bar.show)
    except DeadlockError as error:
        # A forgotten () is the usual reason why a tensor is never written.
        hints = [str(Finding(*each)) for each in program.findings if each[0] == "uncalled"]
        message: Located = error.args[0]
        reason = "\n".join([message.reason, *hints])
        raise DeadlockError(Located(message.file, message.line, reason)) from None
    return Run(program, chip, simulation, options)
