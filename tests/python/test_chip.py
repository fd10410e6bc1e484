"""The Chip block: names, chip files, output, threads and limits."""

import csv
import json
import os
import re
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mskpp
import tilecast
from dsl_support import (
    REPOSITORY,
    TOY_CHIP,
    as_mskpp,
    filled,
    gm,
    loaded,
    read_rows,
    refused,
    toy,
    toy_cycles,
)
from tilecast import Chip, Core, Tensor, mmad, vabs, vadd


def write_chip(path, **figures):
    Path(path).write_text(json.dumps({"format_version": 1, **figures}))
    return path


@pytest.mark.parametrize("name", ["Ascend910B3", "ascend910b3", "910B3", "910b3"])
def test_names_in_any_case(name):
    assert Chip(name).chip_name == "Ascend910B3"


@pytest.mark.parametrize("model", ["silicon", "mskpp"])
@pytest.mark.parametrize("name", Chip.support_list)
def test_every_chip_runs_cube_and_vector_work(name, model):
    with Chip(name, model=model, quiet=True, strict=True) as chip:
        with Core("aic0"):
            x, y = (loaded(memory, loaded("L1", gm(32, 32))) for memory in ("L0A", "L0B"))
            mmad(x, y, Tensor("L0C"))()
        with Core("aiv0"):
            x = loaded("UB", gm())
            gm().load(vadd(x, x, x)()[0])
    assert 0 < chip.result.elapsed_us < 10


@pytest.mark.parametrize("name", Chip.support_list)
def test_every_figure_has_a_source(name):
    assert "without a source" not in tilecast._base.catalog.load_chip(name).json


def test_every_chip_of_huaweis_platform_files_is_there_with_its_figures(shared):
    with open(shared / "reference" / "chips.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["chip"] for row in rows} == set(Chip.support_list)
    for row in rows:
        chip = tilecast._base.catalog.load_chip(row["chip"])
        assert (chip.name, chip.family) == (row["chip"], row["family"])
        assert (chip.core_counts["aic"], chip.freq_mhz, chip.figure("memory.l2_bytes")) == tuple(
            int(row[key]) for key in ("cube_cores", "cube_freq_mhz", "l2_bytes")
        )
        for memory in ("l1", "l0c", "ub"):
            assert chip.buffer_bytes(memory) == int(row[f"{memory}_bytes"])


@pytest.mark.parametrize(
    ("name", "full_name", "family", "cores", "gb_per_s"),
    [
        ("950dt", "Ascend950DT_9581", "950", (32, 64), 4224),
        ("950DT_9578", "Ascend950DT_9578", "950", (28, 56), 2494.8),
        ("950", "Ascend950PR_9589", "950", (32, 64), pytest.approx(1600, rel=0.05)),
        ("310P1", "Ascend310P1", "310P", (10, 18), 256.5),
        ("ascend910b", "Ascend910B", "910", (30, 30), 960),
    ],
)
def test_what_a_name_means(name, full_name, family, cores, gb_per_s):
    chip = tilecast._base.catalog.load_chip(name)
    assert (chip.name, chip.family, tuple(chip.core_counts.values())) == (full_name, family, cores)
    assert chip.figure("memory.hbm_gb_per_s") == gb_per_s


def test_chips_differ_and_say_when_their_timing_is_assumed():
    results = {}
    for name in ("910B1", "910B4", "910_9391", "910A", "310P3", "310B1", "310B4", "950PR"):
        with Chip(name, quiet=True) as chip:
            vabs(filled("UB"), Tensor("UB"))()
        results[name] = chip.result
    assert results["910B1"].elapsed_us < results["910B4"].elapsed_us
    assert results["910B1"].warnings == []
    assert "assumed" in results["950PR"].warnings[0]


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ({"name": "Ascend911"}, "Ascend910B1, Ascend910B2"),
        ({"name": 910}, "name"),
        ({"name": "absent.json"}, "cannot read"),
        ({"debug_mode": "yes"}, "debug_mode"),
        ({"model": "exact"}, "silicon"),
        ({"sync": "none"}, "manual"),
        ({"l2": "hot"}, "warm"),
        ({"freq_mhz": float("nan")}, "freq_mhz"),
        ({"max_instructions": 0}, "max_instructions"),
    ],
)
def test_bad_options(arguments, part):
    with refused(part, error=ValueError):
        Chip(**{"name": "Ascend910B1", **arguments})


def test_the_clock_scales_on_chip_work():
    with toy(freq_mhz=500) as chip:
        vabs(filled("UB"), Tensor("UB"))()
    assert chip.result.elapsed_us == 0.02


def test_a_chip_file_inherits_and_is_read_anew_for_each_block():
    for size_bytes in (1024, 4096):
        path = write_chip("mine.json", inherits="910b1", buffers={"ub": {"size_bytes": size_bytes}})
        with Chip(path, quiet=True) as chip:
            loaded("UB", gm())
        assert (chip.chip_name, chip.result.fits) == ("mine", size_bytes == 4096)


def test_a_copy_of_a_shipped_chip_file_works():
    shutil.copy(REPOSITORY / "chips" / "Ascend910B2.json", "copy.json")
    with Chip("copy.json", quiet=True) as chip:
        loaded("UB", gm())
    assert chip.result.buffers["UB"].capacity_bytes == 196608


def test_a_bad_chip_file_names_itself_and_its_key():
    with refused("mine.json", "cores.freq_mhz is -1", error=ValueError):
        Chip(write_chip("mine.json", inherits=str(TOY_CHIP), cores={"freq_mhz": -1}))
    Path("mine.json").write_bytes(b'{"name": "\xd6\xd0"}')
    with refused("mine.json", "UTF-8", error=ValueError):
        Chip("mine.json")


def test_statistics_files_have_mskpp_s_format():
    with toy() as chip:
        chip.enable_metrics()
        gm().load(vabs(loaded("UB", gm()), Tensor("UB"))()[0])
    folder = Path(chip.output_dir)
    assert folder.is_absolute()
    assert re.fullmatch(r"MSKPP\d{14}(_\d+)?", folder.name)
    assert (folder / "Pipe_statistic.csv").read_bytes() == (
        b'"Pipe","Duration(us)","Cycle","Size(B)","Ops"\r\n'
        b'"Total","0.42","420","5120","1280"\r\n'
        b'"PIPE-MTE2","0.23","230","2560","-"\r\n'
        b'"PIPE-V","0.01","10","-","1280"\r\n'
        b'"PIPE-MTE3","0.18","180","2560","-"\r\n'
    )
    assert (folder / "Instruction_statistic.csv").read_bytes() == (
        b'"Instruction","Duration(us)","Cycle","Size(B)","Ops"\r\n'
        b'"MOV-GM_TO_UB","0.23","230","2560","-"\r\n'
        b'"VABS","0.01","10","-","1280"\r\n'
        b'"MOV-UB_TO_GM","0.18","180","2560","-"\r\n'
    )
    pie = (folder / "instruction_cycle_consumption.html").read_text()
    assert "Instruction Cycle Consumption" in pie
    assert not re.search(r'src="?http', pie)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o750
    assert stat.S_IMODE((folder / "Pipe_statistic.csv").stat().st_mode) == 0o600


def test_an_empty_run_has_headers_only():
    with toy(output_dir="out") as chip:
        chip.enable_metrics()
    assert Path("out/Instruction_statistic.csv").read_bytes() == b'"Instruction"\r\n'
    assert list(read_rows("out/Pipe_statistic.csv")["Total"].values())[1:] == ["0.0", "0", "0", "0"]


def test_an_instruction_s_row_sums_all_cores():
    with as_mskpp(output_dir="out") as chip:
        chip.enable_metrics()
        chip.enable_trace()
        loaded("UB", gm(1024))
        with Core("other"):
            loaded("UB", gm(16384))
    row = read_rows("out/Instruction_statistic.csv")["MOV-GM_TO_UB"]
    assert row["Size(B)"] == "34816"
    assert "Ops" not in row


def test_nothing_is_written_unasked_in_debug_mode_or_after_an_error():
    with toy():
        loaded("UB", gm())
    with toy(debug_mode=True) as chip:
        chip.enable_trace()
        loaded("UB", gm())
    with pytest.raises(KeyError), toy() as chip:
        chip.enable_metrics()
        loaded("UB", gm())
        raise KeyError
    assert os.listdir() == []
    with refused("has ended without an error"):
        print(chip.result)


def test_an_unwritable_folder_is_one_error():
    Path("taken").touch()
    with pytest.raises(tilecast.Error, match="cannot write"), toy(output_dir="taken/out") as chip:
        chip.enable_metrics()
    assert os.listdir() == ["taken"]


def test_clean_discards_queued_work():
    with toy() as chip, Core("aiv1"):
        loaded("UB", gm())
        mskpp._C.task_schedule.Schedule().clean()
        vabs(filled("UB"), Tensor("UB"))()
    assert list(chip.result.pipes) == ["aiv1-PIPE-V"]


def test_blocks_in_threads_are_independent_even_with_shared_tensors():
    source, buffer = gm(), Tensor("UB", "FP16", [1280], "ND")

    def run(count):
        with toy() as chip:
            chip.enable_metrics()
            for _ in range(count):
                buffer.load(source)
                vabs(buffer, buffer)()
                os.sched_yield()
        return toy_cycles(chip), chip.output_dir

    counts = range(100, 116)
    with ThreadPoolExecutor(4) as pool:
        cycles, folders = zip(*pool.map(run, counts), strict=True)
    assert list(cycles) == [50 + 190 * count for count in counts]
    assert len(set(folders)) == len(os.listdir()) == len(counts)


def test_a_block_inside_a_block_leaves_the_outer_one_whole():
    with toy() as outer:
        x = loaded("UB", gm())
        with toy() as inner:
            vabs(x, Tensor("UB"))()
        gm().load(x)
    assert (toy_cycles(outer), toy_cycles(inner)) == (410, 10)


def test_a_runaway_loop_meets_the_limit():
    with refused("1000 instructions", "max_instructions"), toy(max_instructions=1000):
        while True:
            loaded("UB", gm())


def test_ctrl_c_stops_a_simulation_and_writes_nothing():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught, toy() as chip:
            chip.enable_metrics()
            x, source = Tensor("UB"), gm()
            for _ in range(1_000_000):
                x.load(source)
            signal.setitimer(signal.ITIMER_REAL, 0.02)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert any(entry.name == "__exit__" for entry in caught.traceback)
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["autotune", "compile", "Launcher"])
def test_on_board_tools_point_to_sweep(name):
    with refused("board", "sweep"):
        getattr(mskpp, name)("kernel.cpp")


def test_a_runaway_loop_of_ever_new_scalars_meets_the_limit_sooner():
    tile = tilecast.Tensor("UB", "FP32", [8], "ND", is_inited=True)
    with (
        pytest.raises(tilecast.LimitError, match="100000 instructions that all differ"),
        Chip("Ascend910B1", max_instructions=1_000_000),
    ):
        for number in range(1_000_000):
            tilecast.vadds(tile, number, tile)()


def test_910b_alone_is_refused_as_ambiguous():
    with pytest.raises(ValueError, match="910B1 to 910B4"):
        Chip("910B")
