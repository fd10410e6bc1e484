"""The registry of operators, and kernels that are copied out of the package."""

import ast
import importlib
import shutil
from pathlib import Path

import pytest

import tilecast
from tilecast import Chip, Tensor, ops
from tilecast._operators.registry import RECORDS

SHAPES = {
    "matmul": [(300, 333), (333, 256), (300, 256)],
    "gelu": [(40, 1000)] * 2,
    "rms_norm": [(40, 1000), (1000,), (40, 1000)],
    "flash_attention": [(1, 80, 2, 32)] * 4,
}


def test_each_kernel_has_one_record():
    kernels = [name for name in ops.__all__ if name.islower() and name != "default_tiling"]
    assert sorted(record.kernel.__name__ for record in RECORDS) == sorted(kernels)


@pytest.mark.parametrize("name", SHAPES)
def test_a_copied_kernel_runs_on_public_names(name, tmp_path, monkeypatch):
    folder = tmp_path / f"my_{name}"
    shutil.copytree(Path(ops.__file__).parent, folder, ignore=shutil.ignore_patterns("__*"))
    public = {"tilecast": tilecast.__all__, "tilecast.ops": ops.__all__}
    for path in folder.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tilecast"):
                assert {each.name for each in node.names} <= set(public[node.module])
    monkeypatch.syspath_prepend(tmp_path)
    original = getattr(ops, name)
    copy = importlib.import_module(original.__module__.replace("tilecast.ops", folder.name))
    durations = []
    for kernel in (original, getattr(copy, name)):
        with Chip("910B1", quiet=True) as chip:
            kernel(*(Tensor("GM", "FP16", shape, "ND") for shape in SHAPES[name]))
        durations.append(chip.result.task_duration_us)
    assert durations[0] == durations[1] > 0


def test_default_tiling_looks_through_a_function_that_calls_a_kernel():
    x = Tensor("GM", "FP16", [512, 512], "ND")
    with Chip("910B1", quiet=True) as chip:
        wrapped = ops.default_tiling(lambda: ops.matmul(x, x, x))
        assert wrapped == ops.default_tiling(ops.matmul, x, x, x)
    assert chip.result.elapsed_us == 0
