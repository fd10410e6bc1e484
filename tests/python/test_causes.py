"""The causes that the verdict names, against cycles worked by hand on the toy chip."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilecast import Chip, Tensor, mmad, vadd, vexp
from tilecast._results import builder
from tilecast._results.charges import dominant_line, gm_transfers


@pytest.fixture
def charged(toy_chip, monkeypatch):
    """Runs a kernel on the toy chip with some figures changed; gives its main line's cycles."""
    lines = []

    def keep_line(run, result):
        lines.append(dominant_line(run, result))
        return lines[-1]

    monkeypatch.setattr(builder, "dominant_line", keep_line)

    def run(kernel, path=None, **sections):
        figures = json.loads(toy_chip.read_text())
        for name in ("gm_to_l1", "gm_to_ub"):
            figures["paths"][name].update(path or {})
        for section, changes in sections.items():
            figures[section].update(changes)
        Path("toy.json").write_text(json.dumps(figures))
        with Chip("toy.json", quiet=True) as chip:
            kernel(chip)
        cycles = {name: round(us * 1000, 6) for name, us in lines[-1].us_by_charge.items() if us}
        return cycles, chip.result.verdict

    return run


def load_rows(rows, columns, pitch, memory="UB", layout="ND"):
    source = Tensor("GM", "FP16", [rows, pitch], "ND")[:, :columns]
    Tensor(memory, format=layout).load(source)


def test_a_small_load_is_mostly_latency(charged):
    cycles, verdict = charged(lambda _: load_rows(1, 128, 128))
    assert cycles == {"startup": 100 + 50, "work": 256 / 32}
    assert "loses 95% of its time to the latency of transfers of 256 B" in verdict


def test_a_large_load_runs_at_the_full_rate(charged):
    cycles, verdict = charged(lambda _: load_rows(1, 65536, 65536, "L1"))
    assert cycles == {"startup": 150, "work": 4096}
    assert "runs at 96% of the pipe's full rate" in verdict


def test_short_rows(charged):
    cycles, verdict = charged(lambda _: load_rows(100, 16, 64), {"row_cycles": 5})
    assert cycles == {"startup": 150, "short rows": 400, "work": 100}
    assert "62% of its time to short rows and 23% to the latency" in verdict


def test_ragged_rows(charged):
    # A row of 32 bytes that starts off the grid takes 20 cycles, not 1.
    cycles, verdict = charged(lambda _: load_rows(100, 16, 65), {"unaligned_row_cycles": 20})
    assert cycles["ragged rows"] + cycles["partial lines"] == pytest.approx(100 * 19)
    assert cycles["work"] == 100
    assert "of its time to ragged rows" in verdict


def test_rows_that_cross_lines_fetch_more_than_they_use(charged):
    cycles, _ = charged(lambda _: load_rows(100, 80, 128))
    assert cycles == {"startup": 150, "partial lines": 100 * (256 - 160) / 32, "work": 500}


def test_conversion(charged):
    slower = {"converting": {"bytes_per_cycle": 8}}
    cycles, verdict = charged(lambda _: load_rows(64, 64, 64, "L1", "NZ"), slower)
    assert cycles == {"startup": 150, "conversion": 1024 - 256, "work": 256}
    assert "ND to NZ conversion" in verdict


def test_misses(charged):
    cycles, verdict = charged(lambda _: load_rows(1, 4096, 4096), {"miss_bytes_per_cycle": 16})
    assert cycles == {"startup": 150, "L2 misses": 256, "work": 256}
    assert "39% of its time to L2 misses" in verdict


def test_four_cores_share_a_link_that_feeds_two(charged):
    def kernel(chip):
        for _ in chip.blocks(4, "aiv"):
            load_rows(1, 4096, 4096)

    cycles, verdict = charged(kernel)
    assert cycles == {"startup": 4 * 150, "shared bandwidth": 4 * 256, "work": 4 * 256}
    assert verdict.count("shared") == 1 and "39% of the run is lost to shared" in verdict


def ready(memory, shape, layout="ND"):
    return Tensor(memory, "FP16", shape, layout, is_inited=True)


def test_partly_filled_repeats(charged):
    cycles, verdict = charged(lambda _: vexp(ready("UB", [32]), Tensor("UB"))())
    assert cycles == {"partial repeats": 3, "work": 1}
    assert "75% of its time to partly filled repeats" in verdict


def test_conflicts_between_two_sources_are_called_assumed(charged):
    cycles, verdict = charged(
        lambda _: vadd(ready("UB", [1280]), ready("UB", [1280]), Tensor("UB"))(),
        vector={"bank_groups": 16, "two_source_cycles": 2},
    )
    assert cycles == {"assumed bank conflicts": 10, "work": 10}
    assert "(assumed)" in verdict


def test_a_column_of_blocks_in_one_bank_group(charged):
    # Eight blocks are one repeat of 4 cycles, but they are read one after another.
    cycles, verdict = charged(
        lambda _: vexp(ready("UB", [8, 256])[:, :16], Tensor("UB"))(), vector={"bank_groups": 16}
    )
    assert cycles == {"bank conflicts": 4, "work": 4}
    assert "50% of its time to UB bank conflicts" in verdict


def test_partly_filled_fractals(charged):
    def kernel(_):
        result = Tensor("L0C", "FP32", [4, 32], "NZ")
        mmad(ready("L0A", [4, 32]), ready("L0B", [32, 32]), result, accumulate=False)()

    cycles, verdict = charged(kernel, cube={"gap_cycles": 10})
    assert cycles == {"startup": 10, "partial fractals": 30, "work": 10}
    assert "60% of its time to partly filled fractals" in verdict


def test_three_layouts_of_one_matrix_get_three_explanations(capsys):
    def verdict(pitch, layout):
        with Chip("Ascend910B1", l2="warm") as chip:
            source = Tensor("GM", "FP16", [4096, pitch], layout)
            for row in range(0, 4096, 512):
                Tensor("L1", format="NZ").load(source[row : row + 512, :64])
        return chip.result.verdict

    ragged, aligned, stored_as_nz = verdict(1001, "ND"), verdict(1024, "ND"), verdict(1024, "NZ")
    assert "of its time to ragged rows" in ragged
    assert "of its time to ND to NZ conversion" in aligned and "ragged" not in aligned
    assert "rows" not in stored_as_nz and "conversion" not in stored_as_nz
    assert "other layouts, sizes or reuse may beat it" in "".join(capsys.readouterr())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(["Ascend910B1", "Ascend310P3", "Ascend950PR_9599"]),
    st.sampled_from(["silicon", "mskpp"]),
    st.integers(1, 64),
    st.integers(1, 300),
    st.integers(0, 70),
    st.integers(1, 6),
)
def test_charges_add_up_to_each_pipes_time(name, model, rows, columns, spare, cores):
    if model == "mskpp":
        name = "Ascend910B1"
    runs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builder, "dominant_line", lambda run, _: runs.append(run))
        with Chip(name, model=model, quiet=True) as chip:
            source = Tensor("GM", "FP16", [rows, columns + spare], "ND")
            for _ in chip.blocks(cores, "aiv"):
                for start in (0, spare):
                    tile = Tensor("UB")
                    tile.load(source[:, start : start + columns])
                    Tensor("GM", "FP16", [rows, columns], "ND").load(tile)
    lines = gm_transfers(runs[0])
    assert len(lines) == 2
    for line in lines:
        pipes = [pipe for lane, pipe in chip.result.pipes.items() if lane.endswith(line.pipe)]
        assert line.busy_us == pytest.approx(sum(pipe.busy_us for pipe in pipes))
        assert line.size_bytes == sum(pipe.size_bytes for pipe in pipes)
        assert min(line.us_by_charge.values()) >= 0
        if line.pipe == "PIPE-MTE2":
            assert line.hit_bytes / line.size_bytes == pytest.approx(chip.result.l2_hit_ratio)


def test_the_start_of_further_blocks_is_named(charged):
    def three_blocks_on_one_core(chip):
        cores = chip.core_count("aiv")
        for block in chip.blocks(2 * cores + 1, "aiv"):
            if block % cores == 0:
                load_rows(1, 128, 128)

    # Three loads of 158 cycles, and two starts of 1,000 between them.
    _, verdict = charged(three_blocks_on_one_core, launch={"next_block_us": 1})
    assert "81% of the run goes to starting further blocks" in verdict
