"""The high-level Matmul API: its values, its copies, and its messages in a mixed kernel."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from ascendc_support import needs_compiler
from tilecast import Chip
from tilecast._record.block import require_block
from tilecast.ascendc._compile import compile_source
from tilecast.ascendc._session import run_program

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "tests" / "ascendc" / "matmul_api.asc"
NO_TILING = 3  # the program's exit status

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def build():
    return compile_source(SOURCE, [])


def run(build, case, shape, *, cores=1, base=(-1, -1, -1), l1=-1, flags=(0, 0, 1), out=None):
    """`flags`: A is transposed, B is transposed, there is a bias."""
    words = ["matmul_api", case, *map(str, [*shape, cores, *base, l1, *flags])]
    with Chip("910B3", sync="manual", vector_barriers="auto", quiet=True, output_dir=out) as chip:
        if out:
            chip.enable_trace()
        status = run_program(require_block("run"), build, "main", words)
    return status, chip.result


def counts(folder):
    events = json.loads(next(folder.rglob("trace.json")).read_text())["traceEvents"]
    return Counter(event["name"] for event in events if event["ph"] == "X")


@pytest.mark.parametrize("case", ["norm", "mdl", "quantised", "by_column"])
@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(33, 150), st.integers(33, 150), st.integers(1, 300)),
    cores=st.integers(1, 4),
    l1=st.sampled_from([5000, 9000, 20000, -1]),
    flags=st.tuples(*[st.integers(0, 1)] * 3),
)
def test_any_tiling_is_right_and_has_no_finding(build, case, shape, cores, l1, flags):
    status, result = run(build, case, shape, cores=cores, base=(32, 32, 32), l1=l1, flags=flags)
    assert (status, result.findings) == (0, [])


@pytest.mark.parametrize(
    "case", ["whole", "blocks", "stream", "from_ub", "from_tscm", "batches", "shared"]
)
def test_vector_cores_get_their_products_from_the_cube_core(build, case):
    cores, has_bias = (1, 0) if case in ("batches", "shared") else (2, 1)
    shape, base = (128, 128, 96), (32, 32, 32)
    status, result = run(build, case, shape, cores=cores, base=base, flags=(0, 0, has_bias))
    assert (status, result.findings) == (0, [])


# Two by two blocks of C, each of eight steps along K. A base block has 2048 bytes.
@pytest.mark.parametrize(
    ("case", "l1", "copies"),
    [
        ("norm", -1, 16 + 16),  # all stays in L1, so each base block comes once
        ("mdl", -1, 1 + 2),  # all of A at once, and each column of B
        ("norm", 8 * 2048, 4 * 16),  # K does not fit, so each block of C loads anew
        ("mdl", 8 * 2048, 4 * 8),  # the same, two base blocks at a time
    ],
)
def test_the_template_and_the_tiling_decide_the_copies(build, tmp_path, case, l1, copies):
    run(build, case, (64, 64, 256), base=(32, 32, 32), l1=l1, flags=(0, 0, 0), out=tmp_path)
    seen = counts(tmp_path)
    assert (seen["MOV-GM_TO_L1"], seen["MMAD"], seen["MOV-L0C_TO_GM"]) == (copies, 32, 4)


def test_a_setting_that_is_not_timed_is_a_finding(build):
    status, result = run(build, "preloading", (32, 32, 32))
    assert (status, [finding.kind for finding in result.findings]) == (0, ["not-timed"])


def test_a_base_block_too_large_for_l0_names_the_line(build):
    line = 1 + ["mm.IterateAll(at" in each for each in SOURCE.read_text().splitlines()].index(True)
    with pytest.raises(tilecast.Error, match=rf"matmul_api.asc:{line}: .*131072 bytes.* 65536"):
        run(build, "overfull", (32, 32, 32))


def test_the_host_refuses_a_base_block_too_large_for_l0c(build):
    assert run(build, "norm", (256, 256, 32), base=(256, 256, -1))[0] == NO_TILING


def test_the_host_does_not_share_out_an_input_in_tscm(build):
    assert run(build, "whole_a", (128, 32, 32), cores=4)[0] == 0


def test_the_scalar_costs_are_the_fitted_ones():
    header = (ROOT / "ascendc/include/tilecast/matmul/fitted_costs.h").read_text()
    fitted = json.loads((ROOT / "tools/accuracy/kernel_costs.json").read_text())["cycles"]
    assert dict(re.findall(r"k(\w+)StepCycles = (\d+)", header)) == {
        "Norm": str(fitted["norm_step"]),
        "Mdl": str(fitted["mdl_step"]),
    }
