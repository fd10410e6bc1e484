"""The trace, the metrics and the report of a kernel that uses the chip's own forms."""

import json
from pathlib import Path

import pytest

import tilecast as tc
from dsl_support import filled
from profiled import read_rows
from tilecast import Chip, Core, Tensor, VecScope


def cube_side(half):
    image = Tensor("L1")
    image.load(Tensor("GM", "FP16", [1, 2, 32, 32, 16], "NC1HWC0"))
    (weights,) = tc.vector_dup(1, Tensor("L1", "FP16"), [32, 64])()
    b = Tensor("L0B")
    b.load(weights)
    (a,) = tc.img2col(image, Tensor("L0A"), 3, padding=1, size=(32, 32))()
    (total,) = tc.mmad(a, b, Tensor("L0C"), accumulate=False)()
    if half is None:
        Tensor("GM").load(total)
    else:
        half.load(total, split="rows")
    tc.cross_core_set_flag(2, "PIPE-FIX", 3)


def vector_side(half):
    tc.cross_core_wait_flag(3, 2)
    x = half
    if half is None:
        x = Tensor("UB")
        x.load(Tensor("GM", "FP32", [16, 64], "ND"))
    labels = filled("UB", 1024, dtype="UINT32")
    (mask,) = tc.vcmpvs(x, x.get_value(0), Tensor("UB"), mode="gt", packed=True)()
    (y,) = tc.vsel(x, x, Tensor("UB"), mask=mask, packed=True)()
    y.set_value(1, 2.0)
    tc.vcmax(y, Tensor("UB"), 64, with_index=True)()
    tc.vbitsort(y, labels, Tensor("UB"), packed=True)()
    tc.vgather(y, Tensor("UB"), indices=labels[:64], in_bytes=True)()
    Tensor("GM").load(tc.vtranspose(y, Tensor("UB"), swap_axes=True)()[0])
    if half is not None:
        with VecScope("scope"):
            (places,) = tc.rv_vdup(0, Tensor("VEC", "UINT32"), [64])()
            (some,) = tc.rv_vgather(y, Tensor("VEC"), indices=places)()
            Tensor("UB").load(tc.rv_vexpdif(some, some, Tensor("VEC"))()[0])


def cube_bytes(row, traffic):
    return float(row[f"aic_{traffic}_bw(GB/s)"]) * 2**30 * float(row["aicore_time(us)"]) / 1e6


@pytest.mark.parametrize("name", ["Ascend910B1", "Ascend950PR_9599"])
def test_every_output_shows_the_kernel(name):
    half = Tensor("UB") if "950" in name else None
    with Chip(name, quiet=True) as chip:
        chip.enable_trace()
        chip.enable_metrics("all")
        chip.enable_report()
        with Core("aic0"):
            cube_side(half)
        for core in ("aiv0", "aiv1"):
            with Core(core):
                vector_side(half)
    assert {each.kind for each in chip.result.findings} <= {"assumed-timing"}
    folder = Path(chip.output_dir)
    names = {"IMG2COL", "FILL-L1", "VNCHWCONV", "GET_VALUE", "SET_VALUE"}
    if half is not None:
        names |= {"RV_VDUP", "RV_VGATHER", "RV_VEXPDIF"}
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert names <= {event["name"] for event in events}
    assert "IMG2COL" in (folder / "report.html").read_text()
    (row,) = read_rows(chip, "op_summary_*.csv")
    assert (row["Task Type"], row["Block Dim"], row["Mix Block Dim"]) == ("MIX_AIC", "1", "2")
    image, weights, tile, total = 65536, 4096, 2048, 8192  # bytes
    expected = {"l1_read": weights + tile, "l1_write": image + weights, "l0a_write": tile}
    if half is not None:
        expected["ub_fixp2ub_write"] = total
    for traffic, size_bytes in expected.items():
        assert cube_bytes(row, traffic) == pytest.approx(size_bytes, rel=0.01), traffic
    assert float(row["aic_cube_fops"]) == 2 * 32 * 32 * 64
    assert float(row["aiv_UB_to_GM_datas(KB)"]) == total / 1024
    ratios = [float(cell) for key, cell in row.items() if key.endswith("_ratio") and cell != "N/A"]
    assert 0 <= min(ratios) < max(ratios) <= 1


def test_a_fill_of_l1_is_cube_work_on_a_core_that_does_both():
    with Chip("Ascend910B1", quiet=True) as chip:
        chip.enable_metrics("all")
        tc.vector_dup(0, Tensor("L1", "FP16"), [256, 256])()
        tc.vector_dup(0, Tensor("UB", "FP16"), [256, 256])()
    (row,) = read_rows(chip, "op_summary_*.csv")
    assert cube_bytes(row, "l1_write") == pytest.approx(256 * 256 * 2, rel=0.01)
    assert float(row["aic_mte2_ratio"]) > float(row["aiv_mte2_ratio"]) == 0
