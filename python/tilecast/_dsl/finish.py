"""What happens when a Chip block ends: simulate, explain, write, print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilecast._base.files import OutputFiles
from tilecast._base.finding import show
from tilecast._errors import DeadlockError
from tilecast._results.builder import build_result
from tilecast._results.run import Run, simulate
from tilecast._results.summary import summary_text

if TYPE_CHECKING:
    from tilecast._dsl.requests import Requests
    from tilecast._record.block import Block
    from tilecast._results.result import Result


def finish_block(block: Block, requests: Requests, folder: str) -> tuple[Result, str]:
    """Returns the result, and the folder that the files went to."""
    for check in block.before_simulating:
        check()
    try:
        run = simulate(
            block.program, quiet=requests.quiet, keep_issue_runs=requests.trace is not None
        )
    except DeadlockError as error:
        if requests.debug_mode:
            print(error)
        raise
    run.profile, run.aic_metrics = block.profile, requests.aic_metrics
    # Tensors keep the recording that wrote them, so that numpy() can ask for values later.
    recording = block.recording
    recording.value_job = run, block.custom_instructions, requests.quiet
    if recording.has_values:
        from tilecast._values.tensors import compute_values

        run.findings += compute_values(recording)
    result = build_result(run)
    if not requests.is_candidate:
        object.__setattr__(result, "_subject", (run.program, run.simulation.findings))

    known = len(run.findings)
    written: list[str] = []
    if not requests.debug_mode:
        folder, written = _write_files(run, requests, folder)
    result.findings.extend(run.findings[known:])
    result.warnings.extend(map(str, run.findings[known:]))
    if not requests.quiet:
        for finding in run.findings:
            show(finding)
        print(summary_text(run.chip, result, requests.is_placeholder, folder, written))
    if requests.advise and not requests.is_candidate:
        from tilecast._results.advice import advice_text

        print(advice_text(result.advice(), result.task_duration_us))
    return result, folder


def _write_files(run: Run, requests: Requests, folder: str) -> tuple[str, list[str]]:
    with OutputFiles(folder, must_be_new=requests.output_dir is None) as files:
        if requests.trace is not None:
            from tilecast._outputs.trace import write_trace

            write_trace(run, files, requests.trace)
        if run.aic_metrics is not None:
            from tilecast._outputs.statistics import write_statistics

            write_statistics(run, files)
        if run.aic_metrics is not None or (run.mstx_events and requests.writes_marks):
            from tilecast._outputs.profiler import write_profile

            write_profile(run, files)
        if requests.report:
            from tilecast._outputs.report import write_run_report

            write_run_report(run, files)
    return files.folder, files.names
