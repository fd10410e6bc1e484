"""What Huawei's library kernels add applies only where one of them is predicted."""

import re
from pathlib import Path

import pytest

from tilecast import Chip, Tensor, ops, tune
from tilecast._measure.replay.predict import Setup, predict
from tilecast._operators.profiled import Operand, Operator
from tilecast.ops import _library
from tilecast.ops._library import CYCLES, library_costs, scalar_cycles


def gm(*shape):
    return Tensor("GM", "FP16", list(shape), "ND")


KERNELS = {
    "attention": lambda: ops.flash_attention(*(gm(1, 8, 1024, 128) for _ in range(4))),
    "matmul": lambda: ops.matmul(gm(512, 1000), gm(1000, 512), gm(512, 512)),
    "norm": lambda: ops.rms_norm(gm(64, 4096), gm(4096), gm(64, 4096)),
    "softmax": lambda: ops.softmax(gm(64, 500), gm(64, 500)),
}


def elapsed_us(kernel):
    with Chip("910B1", quiet=True) as chip:
        kernel()
    return chip.result.elapsed_us


@pytest.mark.parametrize("name", KERNELS)
def test_a_plain_call_does_not_depend_on_the_fitted_costs(name, monkeypatch):
    plain = elapsed_us(KERNELS[name])
    for key, cycles in CYCLES.items():
        monkeypatch.setitem(CYCLES, key, cycles + 10_000)
    assert elapsed_us(KERNELS[name]) == plain
    with library_costs():
        assert elapsed_us(KERNELS[name]) > plain + 2


def test_attention_is_close_to_the_same_kernel_without_scalar_work(monkeypatch):
    plain = elapsed_us(KERNELS["attention"])
    monkeypatch.setattr(_library, "_PLAIN_CYCLES", {})
    assert plain == pytest.approx(elapsed_us(KERNELS["attention"]), rel=0.05)


def test_replay_follows_a_changed_cost(monkeypatch):
    rows = (Operand((1, 64), "FLOAT16", "ND"),)
    operator, setup = Operator("Relu", rows, rows, "{}", False), Setup.checked("910B1", None, 1000)
    before = predict(setup, operator).duration_us
    monkeypatch.setitem(CYCLES, "elementwise_setup", CYCLES["elementwise_setup"] + 3000)
    assert predict(setup, operator).duration_us == pytest.approx(before + 3, abs=0.01)
    assert scalar_cycles("elementwise_setup") == 0


def test_a_set_up_cost_does_not_decide_between_tilings(monkeypatch):
    def tuned():
        tuning = tune(
            ops.rms_norm, gm(256, 512), gm(512), gm(256, 512), chip="910B1", workers=1, save=False
        )
        return tuning.tiling, tuning.speedup

    tiling, speedup = tuned()
    assert tiling.rows > 1 or speedup < 1.1
    monkeypatch.setitem(CYCLES, "batched_norm_setup", 100_000)
    assert tuned() == (tiling, speedup)


def test_no_kernel_reads_the_fitted_costs_directly():
    files = Path(_library.__file__).parent.glob("*.py")
    assert [each.name for each in files if re.search(r"\bCYCLES\b", each.read_text())] == [
        "_library.py"
    ]
