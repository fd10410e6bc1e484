import re
from pathlib import Path

import pytest

import tilecast as tc
from profiled import AWKWARD_NAMES, exp_tile, find, layer, matmul_tile, read_json, read_rows
from tilecast._profiles.reader import read_table

GIB_PER_S = 1e9 / 2**30  # of one byte a cycle on the toy chip


def profile(name, kernel, group="all", l2="warm"):
    with tc.Chip(name, l2=l2, quiet=True) as chip:
        chip.enable_metrics(group)
        kernel(chip)
    return chip


def summary(name, kernel, group="all", l2="warm"):
    return read_rows(profile(name, kernel, group, l2), "op_summary_*.csv")


def assert_cells(row, expected):
    for column, value in expected.items():
        if isinstance(value, str):
            assert row[column] == value, column
        else:
            assert float(row[column]) == pytest.approx(value, abs=5.1e-4), column


def test_the_files_lie_where_msprof_puts_them(toy_chip):
    chip = profile(toy_chip, lambda chip: exp_tile())
    path = find(chip, "op_summary_*").relative_to(chip.output_dir).as_posix()
    assert re.fullmatch(
        r"PROF_\d{6}_\d{17}_\w+/mindstudio_profiler_output/op_summary_\d{14}\.csv", path
    )
    (device,) = read_json(chip, "device_0/info.json.0")["DeviceInfo"]
    assert (device["ai_core_num"], device["aiv_num"], device["aic_frequency"]) == (2, 4, "1000")
    assert not list(Path(chip.output_dir).rglob("msprof_tx_*"))


def test_a_vector_kernel(toy_chip):
    (row,) = summary(toy_chip, lambda chip: exp_tile())
    expected = {
        "Task Type": "AI_VECTOR_CORE",
        "Task Start Time(us)": "0.000\t",
        "Task Duration(us)": "1.360",
        "Block Dim": "1",
        "Input Shapes": '"1024"',
        "Output Data Types": "FLOAT16",
        "aicore_time(us)": "0.0",
        "aiv_time(us)": "0.36",
        "aiv_total_cycles": "360",
        "aiv_vec_time(us)": 0.032,
        "aiv_mte2_ratio": 164 / 360,
        "aiv_icache_miss_rate": "N/A",
        "aiv_vec_fp16_ratio": 8 / 360,
        "aiv_vector_fops": 1024,
        "aiv_main_mem_read_bw(GB/s)": 2048 / 360 * GIB_PER_S,
        "aiv_ub_read_bw(GB/s)": 4096 / 360 * GIB_PER_S,
        "aiv_ub_write_bw_vector(GB/s)": 2048 / 360 * GIB_PER_S,
        "aiv_vec_bank_cflt_ratio": "N/A",  # the toy chip has no banks
        "aiv_GM_to_UB_datas(KB)": 2,
        "aiv_write_main_memory_datas(KB)": 2,
        "aiv_r0_read_cache_hit": "16",
        "aiv_r0_read_cache_miss_allocate": "0",
        "cube_utilization(%)": "0.000",
    }
    assert_cells(row, expected)
    (cold,) = summary(toy_chip, lambda chip: exp_tile(), "L2Cache", l2="cold")
    assert_cells(cold, {"aiv_r0_read_cache_hit": 0, "aiv_r0_read_cache_miss_allocate": 16})


def test_a_cube_kernel(toy_chip):
    (row,) = summary(toy_chip, lambda chip: matmul_tile())
    cycles = int(row["aic_total_cycles"])
    expected = {
        "Task Type": "AI_CORE",
        "HF32 Eligible": "NO",
        "Input Shapes": '"32,32;32,32"',
        "Output Data Types": "FLOAT",
        "aic_mac_time(us)": 0.08,
        "aic_mte1_time(us)": 0.064,
        "aic_cube_fops": 2 * 32**3,
        "aic_mac_fp16_ratio": 8 / cycles,
        "aic_l0a_read_bw(GB/s)": 2048 / cycles * GIB_PER_S,
        "aic_l0c_write_bw_cube(GB/s)": 4096 / cycles * GIB_PER_S,
        "aic_GM_to_L1_datas(KB)": 4,
        "aic_L0C_to_GM_datas(KB)": 4,
        "cube_utilization(%)": 100 * cycles / (2 * (cycles + 1000)),
    }
    assert_cells(row, expected)
    (int8,) = summary(toy_chip, lambda chip: matmul_tile("INT8"))
    assert_cells(int8, {"aic_cube_fops": 2 * 32**3, "aic_mac_fp16_ratio": 0})
    (hf32,) = summary(toy_chip, lambda chip: matmul_tile("FP32", hf32=True))
    assert hf32["HF32 Eligible"] == "YES"


def test_one_core_doing_both_kinds_of_work_is_reported_as_two(toy_chip):
    (row,) = summary(toy_chip, lambda chip: (matmul_tile(), exp_tile()))
    expected = {
        "Task Type": "MIX_AIC",
        "aic_read_main_memory_datas(KB)": 4,
        "aiv_read_main_memory_datas(KB)": 2,
        "aic_GM_to_UB_datas(KB)": 0,
        "aic_r0_read_cache_hit": 32,
        "aiv_mte2_time(us)": 0.064,  # its latency passes during the matmul's loads
    }
    assert_cells(row, expected)


def test_waves_of_blocks(toy_chip):
    def kernel(chip):
        for _ in chip.blocks(6, "aiv"):
            tc.scalar(100)

    (row,) = summary(toy_chip, kernel)
    cycles = int(row["aiv_total_cycles"])
    assert 600 <= cycles <= 602  # starting a second block may take a cycle
    assert_cells(row, {"Block Dim": 6, "aiv_time(us)": cycles / 1000 / 6 * 2})


def test_each_operator_has_a_row(toy_chip):
    chip = profile(toy_chip, layer, "PipeUtilization")
    rows = read_rows(chip, "op_summary_*.csv")
    columns = ("Op Name", "Task Type", "Block Dim", "Mix Block Dim", "Context ID")
    assert [tuple(map(row.get, columns)) for row in rows] == [
        ("mm1", "AI_CORE", "2", "0", "N/A"),
        ("exp1", "AI_VECTOR_CORE", "3", "0", "N/A"),
        ("fused", "MIX_AIC", "1", "1", "0"),
    ]
    start = 0.0
    for row, op in zip(rows, chip.result.ops, strict=True):
        assert_cells(row, {"Task Start Time(us)": start, "Task Duration(us)": op.task_duration_us})
        start += op.task_duration_us


def test_op_statistic_sums_by_type(toy_chip):
    def kernel(chip):
        for op_type, cycles in (("A", 1000), ("B", 5000), ("A", 1000)):
            with chip.op("op", op_type=op_type):
                tc.scalar(cycles)

    assert find(profile(toy_chip, kernel), "op_statistic_*").read_text().splitlines()[1:] == [
        "0,B,AI_VECTOR_CORE,1,6.0,6.0,6.0,6.0,60.0",
        "0,A,AI_VECTOR_CORE,2,4.0,2.0,2.0,2.0,40.0",
    ]


def test_given_tensors_replace_those_found(toy_chip):
    def kernel(chip):
        weights = tc.Tensor("GM", "BF16", [4, 8], "NZ")
        with chip.op("op", inputs=[weights, tc.Tensor("GM", "INT8", [3])]):
            exp_tile()

    (row,) = summary(toy_chip, kernel)
    assert [row[f"Input {what}"] for what in ("Shapes", "Data Types", "Formats")] == [
        '"4,8;3"',
        "DT_BF16;INT8",
        "FRACTAL_NZ;ND",
    ]
    assert row["Output Shapes"] == '"1024"'


def test_an_empty_block_has_an_idle_row(toy_chip):
    (row,) = summary(toy_chip, lambda chip: None)
    assert_cells(row, {"Block Dim": 0, "Input Shapes": "N/A", "aic_mac_ratio": 0})


def test_names_stay_text(toy_chip):
    def kernel(chip):
        for name in AWKWARD_NAMES:
            with chip.op(name, op_type=name):
                tc.scalar(1)

    chip = profile(toy_chip, kernel)
    guarded = [f"'{name}" if name.startswith("=") else name for name in AWKWARD_NAMES]
    assert [row["Op Name"] for row in read_rows(chip, "op_summary_*")] == guarded
    assert [row["OP Type"] for row in read_rows(chip, "op_statistic_*")] == guarded
    assert [row["Op Name"] for row in read_rows(chip, "OpBasicInfo.csv")] == guarded
    table = read_table(find(chip, "op_summary_*"))
    assert [row.text("Op Name") for row in table.rows] == AWKWARD_NAMES


def test_the_950_has_columns_of_its_own():
    def through_ub(chip):
        with tc.Core("aic0"):
            x, y = tc.Tensor("L0A", "FP16", [32, 32]), tc.Tensor("L0B", "FP16", [32, 32])
            in_l1 = tc.Tensor("L1", format="NZ")
            in_l1.load(tc.Tensor("GM", "FP16", [32, 32], "ND"))
            x.load(in_l1)
            y.load(in_l1)
            tc.Tensor("UB").load(tc.mmad(x, y, tc.Tensor("L0C"))()[0])

    (a2,) = summary("910B1", lambda chip: exp_tile())
    chip = profile("950DT", through_ub, l2="cold")
    (row,) = read_rows(chip, "op_summary_*.csv")
    assert {name[4:] for name in a2.keys() - row.keys() if "_cache_" not in name} == {
        *(f"vec_{kind}_ratio" for kind in ("fp32", "fp16", "int32", "misc", "bankgroup_cflt")),
        *(f"{way}_bw(GB/s)" for way in ("l2_read", "l2_write", "l0c_write")),
        "vector_fops",
    }
    assert not [name for name in row if "_cache_" in name]
    gib_per_s = 32 * 32 * 4 / int(row["aic_total_cycles"]) * 1.65 * GIB_PER_S
    expected = {
        "aic_read_local_l2_hit": "0",
        "aic_read_local_l2_miss": "16",  # 2 KiB in lines of 128 bytes
        "aic_read_local_l2_victim": "N/A",
        "aic_ub_fixp2ub_write_bw(GB/s)": gib_per_s,
    }
    assert_cells(row, expected)
    core = read_rows(chip, "PipeUtilization.csv")[0]
    for pipe, size_bytes in (("mte1", 4096), ("mte2", 2048)):
        seconds = float(core[f"aic_{pipe}_time(us)"]) / 1e6
        rate = float(core[f"aic_{pipe}_active_bw(GB/s)"])
        assert rate == pytest.approx(size_bytes / seconds / 2**30, rel=1e-3)


def test_a_coupled_chip_has_memory_bound():
    (row,) = summary("310B1", lambda chip: exp_tile(), "pipelineexecuteutilization")
    assert "Mix Block Dim" not in row
    assert row["Task Type"] == "AI_CORE"
    ratio = float(row["mte2_exe_ratio"]) / float(row["vec_exe_ratio"])
    assert float(row["memory_bound"]) == pytest.approx(ratio, rel=0.05)


@pytest.mark.parametrize(
    ("name", "group", "message"),
    [
        ("910B1", "Pipes", "use one of PipeUtilization, ArithmeticUtilization"),
        ("910B1", "PipelineExecuteUtilization", "only on 310B"),
        ("310P3", "L2Cache", "only on A2, A3 and 950"),
        ("910B1", None, "must be a string"),
    ],
)
def test_a_group_that_the_chip_lacks_is_an_error(name, group, message):
    with pytest.raises(tc.Error, match=rf"test_op_summary.py:\d+: .*{message}"):
        tc.Chip(name).enable_metrics(group)


def test_headers_equal_the_profilers(shared):
    text = (shared / "reference/formats.md").read_text()
    groups = re.findall(r"^# (\w+)\n(\w+[,(].*)$", text[: text.index("### Formulas")], re.M)
    assert len(groups) == 15
    for index, (group, header) in enumerate(groups):
        (row,) = summary("910B1" if index < 8 else "310B1", lambda chip: exp_tile(), group)
        assert ",".join(list(row)[21:]) == header

    real = (shared / "profiles/op_summary_910B3_mlp.csv").read_text().splitlines()[0]
    chip = profile("910B3", layer, "PipeUtilization")
    assert find(chip, "op_summary_*").read_text().splitlines()[0] == real.replace(" Num", " Dim")
    for each in (chip, profile("310P3", lambda chip: exp_tile())):
        assert find(each, "PipeUtilization.csv").read_text().splitlines()[0] in text.splitlines()
