"""Texts name no line that the user did not write."""

import pytest

from tilecast import Chip, Tensor, ops
from tilecast._cli import main


@pytest.mark.parametrize("buffers", [1, 2])
def test_the_summary_of_a_ready_kernel_names_its_instruction(buffers, capsys):
    a, b, out = (Tensor("GM", "FP16", [256, 256], "ND") for _ in range(3))
    tiling = ops.MatmulTiling((64, 64, 64), (64, 64, 64), l1_buffers=buffers, cores=1)
    with Chip("Ascend910B3") as chip:
        ops.matmul(a, b, out, tiling=tiling)
    assert "the kernel's MOV-GM_TO_L1" in chip.result.verdict
    summary = capsys.readouterr().out
    assert ".py" not in summary
    critical = next(line for line in summary.splitlines() if line.startswith("  critical"))
    assert critical.count("MOV-GM_TO_L1") == 1


def test_an_error_of_tune_names_no_line_of_the_launcher(capsys):
    assert main(["tune", "matmul", "16", "16", "16", "--chip", "910B3", "--dtype", "fp64"]) == 1
    assert capsys.readouterr().err.startswith("tilecast: error: unknown dtype")
