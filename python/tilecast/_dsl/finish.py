"""What happens when a Chip block ends: simulate, explain, write, print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilecast import _core
from tilecast._base.files import OutputFiles
from tilecast._base.progress import FractionBar
from tilecast._errors import DeadlockError, warn
from tilecast._record import block as _run
from tilecast._results.builder import build_result
from tilecast._results.summary import summary_text

if TYPE_CHECKING:
    from tilecast._dsl.chip import Chip
    from tilecast._outputs.trace import Span
    from tilecast._results.ranges import RangeResult
    from tilecast._results.result import Result


def finish_block(chip: Chip, block: _run.Block) -> None:
    recording = block.recording
    recording.finish()
    uncalled = _uncalled_warnings(block)
    run = _run.Run(block, _simulate(chip, block, uncalled))
    run.aic_metrics = chip._aic_metrics
    warnings = [
        *uncalled,
        *block.warnings,
        *recording.warnings,
        *run.simulation.overflows,
        *run.simulation.races,
    ]

    if recording.has_values:
        from tilecast._values import tensors

        warnings += tensors.finish_block(run)
    ranges: list[RangeResult] = []
    spans: list[Span] = []
    if run.mstx_events:
        from tilecast._results.ranges import resolve

        ranges, spans, range_warnings = resolve(run)
        warnings += range_warnings
    run.result = build_result(run, warnings, ranges)

    written = [] if chip._debug_mode else _write_files(chip, run, spans)
    chip._result = result = run.result
    result.warnings.extend(run.output_warnings)
    if not chip._quiet:
        _show(chip, result, warnings + run.output_warnings, written)


def _uncalled_warnings(block: _run.Block) -> list[str]:
    sites = block.recording.sites
    custom = [site for site, count in block.uncalled_custom.items() if count]
    return [
        f"{file}:{line}: this instruction was built but never called, so it does nothing; "
        "add () after it"
        for file, line in (sites[site] for site in (*block.recording.uncalled_sites(), *custom))
    ]


def _simulate(chip: Chip, block: _run.Block, uncalled: list[str]) -> _core.Simulation:
    try:
        with FractionBar("Simulating", enabled=not chip._quiet) as bar:
            return _core.simulate(
                block.recording,
                block.chip.spec,
                strict=chip._strict,
                manual_sync=chip._manual_sync,
                warm_l2=chip._warm_l2,
                dirty_l2_fraction=chip._dirty_l2_fraction,
                keep_issue_runs=chip._trace is not None,
                on_progress=bar.show,
            )
    except DeadlockError as error:
        # A forgotten () is the usual reason why a tensor is never written.
        message = "\n".join([str(error), *uncalled])
        if chip._debug_mode:
            print(message)
        raise DeadlockError(message) from None


def _write_files(chip: Chip, run: _run.Run, spans: list[Span]) -> list[str]:
    assert chip.output_dir is not None
    with OutputFiles(chip.output_dir, must_be_new=chip._given_output_dir is None) as files:
        if chip._trace is not None:
            from tilecast._outputs.trace import write_trace

            write_trace(run, files, chip._trace, spans)
        if run.aic_metrics is not None:
            from tilecast._outputs.statistics import write_statistics

            write_statistics(run, files)
        if run.aic_metrics is not None or (run.mstx_events and not chip._is_candidate):
            from tilecast._outputs.profiler import write_profile

            write_profile(run, files)
        if chip._wants_report:
            from tilecast._outputs.report import write_run_report

            write_run_report(run, files)
    chip.output_dir = files.folder
    return files.names


def _show(chip: Chip, result: Result, warnings: list[str], written: list[str]) -> None:
    for warning in warnings:
        warn(warning)
    print(summary_text(chip._chip, result, chip._is_placeholder, chip.output_dir, written))
