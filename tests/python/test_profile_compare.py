from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast as tc
from profiled import exp_tile, find, layer, matmul_tile, read_rows


def compare(name, profile, kernel, **options):
    if isinstance(profile, str):
        Path("real.csv").write_text(profile)
        profile = "real.csv"
    with tc.Chip(name, l2="warm", quiet=True, **options) as chip:
        chip.enable_metrics()
        chip.set_prof_summary_path(profile)
        kernel(chip)
    rows = read_rows(chip, "Pipe_statistic.csv")
    return {column: {row["Pipe"]: row[column] for row in rows} for column in rows[0]}


def on_cores(*names):
    def kernel(chip):
        for name in names:
            with tc.Core(name):
                (matmul_tile if name.startswith("aic") else exp_tile)()

    return kernel


def test_each_usable_row_adds_a_pair_of_columns(toy_chip):
    columns = compare(
        toy_chip,
        "aicore_time(us),aiv_time(us),aiv_vec_time(us),aic_mte2_time(us),aiv_mte2_time(us)\n"
        "0,N/A,0,0,0\n0.5,0.72,0.016,0.1,0.228\n",
        lambda chip: exp_tile(),
    )
    assert list(columns)[5:] == ["ProfDuration(us)_1", "ProfRatio_1"]
    # Cube and vector cores run side by side, so Total is the longer of the two.
    assert list(columns["ProfDuration(us)_1"].values()) == ["0.72", "0.328", "0.016", "-"]
    assert list(columns["ProfRatio_1"].values()) == ["2.0", "2.0", "0.5", "-"]


def test_named_cores_meet_the_times_of_their_kind(toy_chip):
    profile = "aic_mte2_time(us),aiv_mte2_time(us),aic_mac_time(us)\n1,2,3\n"
    measured = compare(toy_chip, profile, on_cores("aic1", "aiv2"))["ProfDuration(us)_0"]
    assert measured["aic1-PIPE-MTE2"] == "1.0"
    assert measured["aiv2-PIPE-MTE2"] == "2.0"
    assert measured["aic1-PIPE-M"] == "3.0"


def test_per_core_rows_are_matched_to_cores(toy_chip):
    profile = (
        "block_id,sub_block_id,aic_time(us),aic_cube_time(us),aiv_time(us),aiv_vec_time(us),\n"
        "0,cube0,5,1,NA,NA,\n0,vector0,NA,NA,6,2,\n0,vector1,NA,NA,7,3,\n"
        "1,cube0,8,4,NA,NA,\n1,vector0,NA,NA,9,5,\n1,vector1,NA,NA,9.5,6,\n"
    )
    columns = compare(toy_chip, profile, on_cores("aic1", "aiv1", "aiv2"))
    assert list(columns)[5:] == ["ProfDuration(us)_0", "ProfRatio_0"]
    assert {pipe: us for pipe, us in columns["ProfDuration(us)_0"].items() if us != "-"} == {
        "Total": "9.0",
        "aic1-PIPE-M": "4.0",
        "aiv1-PIPE-V": "3.0",
        "aiv2-PIPE-V": "5.0",
    }


def test_a_profile_of_other_cores_warns(toy_chip):
    Path("real.csv").write_text("block_id,aiv_time(us)\n0,1\n")
    with pytest.warns(tc.TilecastWarning, match="none of this block's"), tc.Chip(toy_chip) as chip:
        chip.enable_metrics()
        chip.set_prof_summary_path("real.csv")
        on_cores("aiv3")(chip)


def assert_round_trip(name, kernel, **options):
    with tc.Chip(name, l2="warm", quiet=True, **options) as chip:
        chip.enable_metrics()
        kernel(chip)
    columns = compare(name, find(chip, "PipeUtilization.csv"), kernel, **options)
    assert list(columns)[5:] == ["ProfDuration(us)_0", "ProfRatio_0"]
    assert set(columns["ProfRatio_0"].values()) == {"1.0"}


@pytest.mark.parametrize("model", ["silicon", "mskpp"])
@pytest.mark.parametrize(
    "kernel",
    [layer, lambda chip: exp_tile(), lambda chip: (matmul_tile(), exp_tile())],
    ids=["many cores", "one core", "one core of both kinds"],
)
def test_our_own_file_comes_back_with_every_ratio_at_one(kernel, model):
    assert_round_trip("910B1", kernel, model=model)


def test_a_coupled_chip_round_trips():
    assert_round_trip("310P3", on_cores("aiv1", "aiv4", "spare"))


@given(st.sets(st.sampled_from(["aic0", "aic3", "aiv0", "aiv1", "aiv4", "aiv7", "x"]), min_size=1))
def test_any_set_of_cores_round_trips(names):
    def kernel(chip):
        for repeats, name in enumerate(sorted(names), 1):
            on_cores(*[name] * repeats)(chip)

    assert_round_trip("910B1", kernel)


def test_a_cell_that_is_no_number_is_left_out_with_a_warning(toy_chip):
    with pytest.warns(tc.TilecastWarning, match="row 2: aiv_vec_time.us. is 'slow'"):
        columns = compare(toy_chip, "aiv_time(us),aiv_vec_time(us)\n1,slow\n", on_cores("aiv0"))
    assert columns["ProfRatio_0"]["aiv0-PIPE-V"] == "-"


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("OP Type,Task Duration(us)\nAdd,1\n", "no usable column"),
        ("aiv_time(us)\nN/A\n0\n", "no row with a core or pipe time"),
        ("aiv_time(us)\n" + "1\n" * 8001, "8001 rows but the limit is 8000"),
        ("block_id,aiv_time(us)\n0,1\n0,2\n", "rows 2 and 3 are for the same core"),
    ],
    ids=["columns", "rows", "size", "twice"],
)
def test_a_file_without_usable_times_is_an_error(toy_chip, profile, message):
    with pytest.raises(tc.Error, match=rf"test_profile_compare.py:\d+: .*{message}"):
        compare(toy_chip, profile, on_cores("aiv0"))


def test_real_files(shared):
    kernel = on_cores("aic0", "aiv1")
    per_core = compare("910B3", shared / "profiles/PipeUtilization.csv", kernel)
    assert per_core["ProfDuration(us)_0"]["aiv1-PIPE-MTE2"] == "193.4161"
    summary = compare("910B3", shared / "profiles/op_summary_910B3_mlp.csv", kernel)
    assert summary["ProfDuration(us)_0"]["aic0-PIPE-M"] == "1.537"
    details = compare("910B4", shared / "profiles/kernel_details_910B4_llm_train.csv", kernel)
    assert details["ProfDuration(us)_1"]["Total"] == "40.296"
