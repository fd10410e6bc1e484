"""Self-contained HTML reports, drawn with Plotly."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilecast._base.files import OutputFiles
    from tilecast._results.run import Run


def write_run_report(run: Run, files: OutputFiles) -> None:
    from tilecast._outputs.report.run_page import run_page

    files.write("report.html", run_page(run))
