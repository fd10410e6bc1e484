"""Huawei's msprof-analyze reads our PROF folder."""

import os
import subprocess

import openpyxl
import pytest

import tilecast as tc
from profiled import layer, read_rows


@pytest.mark.parametrize("group", ["PipeUtilization", "all"])
def test_the_advisors_workbook_holds_our_operators(tmp_path, group):
    program = os.environ.get("TILECAST_MSPROF_ANALYZE")
    if not program:
        pytest.skip("set TILECAST_MSPROF_ANALYZE to the path of msprof-analyze")
    with tc.Chip("910B1", quiet=True, output_dir="run") as chip:
        chip.enable_metrics(group)
        # It lists long operators that keep no pipe very busy, if the first is one of them.
        with chip.op("idle", op_type="Wait"):
            for block in chip.blocks(5, "aic"):
                tc.scalar(40_000 if block else 100_000)
                tc.sync_all()
        layer(chip)

    command = [program, "advisor", "computation", "-d", "run", "-o", "advice", "-l", "en"]
    done = subprocess.run([*command, "--force"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0
    assert "[ERROR]" not in done.stdout + done.stderr  # it exits with 0 whatever it read

    (workbook,) = tmp_path.glob("advice/log/mstt_advisor_*.xlsx")
    sheets = openpyxl.load_workbook(workbook)
    durations = {
        row["Op Name"]: float(row["Task Duration(us)"]) for row in read_rows(chip, "op_summary_*")
    }
    for title in ("Operator No Bound Issues", "Block Dim Issues"):
        header, *rows = sheets[title].values
        listed = [dict(zip(header, row, strict=True)) for row in rows]
        assert "idle" in [row["op_name"] for row in listed]
        assert all(float(row["task_duration"]) == durations[row["op_name"]] for row in listed)
