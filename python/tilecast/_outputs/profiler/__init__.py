"""Writes a simulation as msprof would have recorded it."""

from __future__ import annotations

import json
import os
import time
from typing import TYPE_CHECKING

from tilecast._outputs.profiler.counters import count_cores
from tilecast._outputs.profiler.headers import check_metric_group
from tilecast._outputs.profiler.op_summary import describe_tasks, op_statistic_csv, op_summary_csv
from tilecast._outputs.profiler.per_core import basic_info_csv, pipe_utilization_csv
from tilecast._outputs.profiler.timeline import Timeline

if TYPE_CHECKING:
    from tilecast._base.files import OutputFiles
    from tilecast._results.run import Run

__all__ = ["check_metric_group", "write_profile"]


def write_profile(run: Run, files: OutputFiles) -> None:
    now = time.time()
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(now))
    suffix = os.urandom(8).hex().upper()  # many blocks may share a folder and a millisecond
    root = f"PROF_000001_{stamp}{int(now % 1 * 1000):03}_{suffix}"
    output = f"{root}/mindstudio_profiler_output"

    group = check_metric_group(run.aic_metrics or "PipeUtilization", run.chip.family)
    cores = count_cores(run, with_work=group != "PipeUtilization")
    tasks = describe_tasks(run, cores)
    files.write(f"{root}/device_0/info.json.0", _device_info(run))
    files.write(f"{output}/op_summary_{stamp}.csv", op_summary_csv(run, tasks, group))
    files.write(f"{output}/op_statistic_{stamp}.csv", op_statistic_csv(tasks))

    timeline = Timeline(run, tasks)
    files.write(f"{output}/msprof_{stamp}.json", timeline.whole_json())
    if run.mstx_events:
        files.write(f"{output}/msprof_tx_{stamp}.json", timeline.tx_json())
        files.write(f"{output}/msprof_tx_{stamp}.csv", timeline.tx_csv())
    if run.aic_metrics is not None:
        folder = f"OPPROF_{stamp}_{suffix}"
        files.write(f"{folder}/PipeUtilization.csv", pipe_utilization_csv(run, cores))
        files.write(f"{folder}/OpBasicInfo.csv", basic_info_csv(run, tasks))


def _device_info(run: Run) -> str:
    chip = run.chip
    device = {
        "id": 0,
        "ai_core_num": chip.core_counts["aic"],
        "aiv_num": chip.core_counts["aiv"],
        "aic_frequency": f"{chip.freq_mhz:g}",
        "aiv_frequency": f"{chip.freq_mhz:g}",
    }
    return json.dumps({"DeviceInfo": [device]})
