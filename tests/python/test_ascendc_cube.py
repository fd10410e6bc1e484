"""Ascend C on the cube: the values and the cycles of its loads, Mmad and Fixpipe."""

import csv
import re
from pathlib import Path

import pytest

from ascendc_support import needs_compiler
from tilecast import Chip, Tensor, _cli, mmad
from tilecast.ascendc import _compile

SOURCE = Path(__file__).parents[1] / "ascendc" / "cube.asc"
EXAMPLES = Path(__file__).parents[2] / "examples" / "ascendc"

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def builds():
    return {}


@pytest.fixture
def run(builds, monkeypatch, capfd):
    def compile_once(source, options):
        if source not in builds:
            builds[source] = _compile.compile_source(source, options)
        return builds[source]

    def run_command(*case, source=SOURCE, chip="910B3"):
        words = ["run", "--chip", chip, "--output-dir", "out", source, "--", *case]
        return _cli.main([str(word) for word in words]), *capfd.readouterr()

    monkeypatch.setattr("tilecast._commands.run_source.compile_source", compile_once)
    return run_command


def cycles_in(folder):
    with next(Path(folder).rglob("Instruction_statistic.csv")).open(encoding="utf-8-sig") as file:
        return {row["Instruction"]: int(row["Cycle"]) for row in csv.DictReader(file)}


def line_with(text):
    lines = SOURCE.read_text().splitlines()
    return 1 + [text in line for line in lines].index(True)


def test_every_way_to_multiply_is_right_and_has_no_finding(run, recwarn):
    status, out, err = run()
    wrong = dict(re.findall(r"^(\w+) (\d+)$", out, re.MULTILINE))
    assert (status, err, list(recwarn)) == (0, "", [])
    assert len(wrong) == 24
    assert {name: count for name, count in wrong.items() if count != "0"} == {}


# On the toy chip L1 gives 64 bytes a cycle, and a product of two fractals takes 10 cycles.
@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        ("plain", {"L1_TO_L0A": 32 * 64 * 2 // 64, "L1_TO_L0B": 64 * 48 * 2 // 64, "MMAD": 240}),
        ("gemv", {"L1_TO_L0A": 512 // 64}),
        ("squares_int8", {"L1_TO_L0B": 64 * 96 // 64, "MMAD": 1 * 6 * 2 * 10}),
        ("sparse", {"L1_TO_L0B": 64 * 32 // 64, "MMAD": 2 * 2 * 2 * 10}),
        ("through_l1", {"L0C_TO_L1": 32 * 32 * 2 // 64}),
    ],
)
def test_cycles_on_the_toy_chip(run, toy_chip, tmp_path, case, wanted):
    roomy = tmp_path / "roomy.json"
    roomy.write_text(toy_chip.read_text().replace("131072", "262144").replace("8192", "65536"))
    assert run(case, chip=roomy)[0] == 0
    cycles = {name.removeprefix("MOV-"): count for name, count in cycles_in("out").items()}
    assert {name: cycles[name] for name in wanted} == wanted


def test_scales_go_through_a_small_fb_in_parts(run, toy_chip, tmp_path):
    roomy = tmp_path / "roomy.json"
    roomy.write_text(toy_chip.read_text().replace("131072", "262144"))
    assert "scale_columns 0" in run("scale_columns", chip=roomy)[1]
    assert cycles_in("out")["MOV-L1_TO_FB"] == 160 * 8 // 64


def test_a_product_costs_what_it_costs_in_a_script(run):
    run("squares_fp16")
    with Chip("910B3", quiet=True, output_dir="script") as chip:
        chip.enable_metrics()
        tiles = []
        for memory, shape in (("L0A", [16, 32]), ("L0B", [32, 48])):
            staged, tile = Tensor("L1", format="NZ"), Tensor(memory)
            staged.load(Tensor("GM", "FP16", shape, "ND"))
            tile.load(staged)
            tiles.append(tile)
        (sums,) = mmad(*tiles, Tensor("L0C", "FP32", [16, 48], "NZ"), True, accumulate=False)()
        Tensor("GM", "FP32", [16, 48], "ND").load(sums)
    own, script = cycles_in("out"), cycles_in("script")
    for name in ("MOV-L1_TO_L0A", "MMAD", "MOV-L0C_TO_GM"):
        assert own[name] == script[name], name


@pytest.mark.parametrize(
    ("case", "line", "words"),
    [
        ("no_hand_over", "// drains", "no Mmad with unitFlag 3 has handed over"),
        ("wrong_mode", "// drains", "quantPre must be F322F16"),
        ("transposed_bytes", "LoadData(a0[i", "ifTranspose needs elements of 16 bits, not 8"),
    ],
)
def test_a_call_that_the_chip_cannot_run_is_refused_with_its_line(run, case, line, words):
    status, _, err = run(case)
    assert status == 1
    assert f"cube.asc:{line_with(line)}:" in err
    assert words in err


def test_fixpipe_that_does_not_wait_for_the_cube_is_a_race(run, recwarn):
    run("no_flag")
    (race,) = recwarn
    assert race.lineno == line_with("// drains")
    assert "M_FIX" in str(race.message)


@pytest.mark.parametrize("name", ["matmul", "fused"])
def test_an_example_is_right_and_has_no_finding(run, recwarn, name):
    status, out, err = run(source=EXAMPLES / f"{name}.asc")
    assert (status, err, list(recwarn)) == (0, "", [])
    assert out.startswith("0 of ")


def test_a_misspelt_option_does_not_reach_the_compiler(capfd):
    assert _cli.main(["run", str(SOURCE), "--chip", "910B3", "--advice"]) == 1
    assert "unknown option --advice; did you mean --advise?" in capfd.readouterr().err
