"""Buffers, shared memory and explanations, as a script sees them."""

import inspect
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsl_support import TILE, as_mskpp, filled, gm, loaded, refused, toy, toy_cycles
from tilecast import (
    CapacityError,
    Chip,
    Core,
    Queue,
    Tensor,
    TilecastWarning,
    mmad,
    pipe_barrier,
    scalar,
    vadd,
    vexp,
)


def b1(**options):
    return Chip("Ascend910B1", quiet=True, **options)


def stream(queue, tiles, size=TILE, dtype="FP16"):
    for _ in range(tiles):
        x = queue.next()
        x.load(gm(size, dtype=dtype))
        vexp(x, x)()
        gm(size, dtype=dtype).load(x)


# With two buffers the second tile hides its latency, and ends one flow of 80 after the first.
@pytest.mark.parametrize(("depth", "cycles"), [(1, 4 * 450), (2, 2 * 450 + 80)])
def test_a_queue_s_depth_decides_the_overlap(depth, cycles):
    with toy() as chip:
        stream(Queue("UB", depth), 4)
    assert toy_cycles(chip) == cycles
    use = chip.result.buffers["UB"]
    assert (use.peak_bytes, use.capacity_bytes, use.depth) == (depth * 2560, 65536, depth)


def test_one_buffer_is_slower_than_two_under_mskpp_too():
    def elapsed(depth):
        with as_mskpp() as chip:
            stream(Queue("UB", depth), 4)
        return chip.result.elapsed_us

    assert elapsed(1) > 1.2 * elapsed(2)


def test_an_overflow_itemises_the_live_tensors():
    with pytest.raises(CapacityError) as caught, b1(strict=True):
        stream(Queue("UB", 2), 4, 48000, "FP32")
    head, *tensors = str(caught.value).splitlines()
    assert all(part in head for part in ("UB overflows", "384000 B", "196608 B"))
    assert len(tensors) == 2
    assert all("192000 B" in line and "test_model.py:" in line for line in tensors)


def test_without_strict_an_overflow_warns_and_does_not_fit():
    with pytest.warns(TilecastWarning, match="L0A overflows"), Chip("Ascend910B1") as chip:
        slots = Queue("L0A", 2)
        for _ in range(2):
            slots.next().load(gm(128, 256))
    assert not chip.result.fits
    assert "Does not fit L0A" in chip.result.verdict


@pytest.mark.parametrize("memory", ["UB", "L1", "L0A", "L0B", "FB", "BT"])
def test_an_exact_fit_fits(memory):
    capacity = {"UB": 65536, "L1": 131072, "L0A": 8192, "L0B": 8192, "FB": 1024, "BT": 1024}[memory]
    for extra in (0, 1):
        with toy() as chip:
            source = filled(
                "L1" if memory in ("FB", "BT") else "GM", capacity + extra, dtype="INT8"
            )
            loaded(memory, source)
        assert chip.result.fits == (extra == 0)


def test_fractal_padding_counts():
    with refused("L0C overflows", error=CapacityError), toy(strict=True):
        mmad(filled("L0A", 65, 16), filled("L0B", 16, 49), Tensor("L0C"))()


def test_tensors_live_until_their_last_use_not_their_deletion():
    with toy(strict=True) as chip:
        kept = [loaded("UB", gm(32768)) for _ in range(3)]
    assert chip.result.buffers["UB"].peak_bytes == 65536 == 2 * math.prod(kept[0].size)


def test_mskpp_s_model_has_no_limits():
    with as_mskpp(strict=True) as chip:
        loaded("L0A", gm(512, 512))
    assert chip.result.fits


def test_four_cores_share_hbm():
    with toy() as chip:
        for _ in chip.blocks(4, "aiv"):
            loaded("UB", gm())
    result = chip.result
    assert toy_cycles(chip) == 150 + 160
    assert result.pipes["aiv0-PIPE-MTE2"].contention_us == pytest.approx(0.08)
    assert "shared" in result.verdict


@pytest.mark.parametrize(("order", "hit_ratio"), [("012012", 0), ("001122", 0.5)])
def test_tile_order_changes_l2_hits(order, hit_ratio):
    with toy() as chip:
        matrix = gm(3, 16384)
        for row in order:
            loaded("UB", matrix[int(row)])
    assert chip.result.l2_hit_ratio == hit_ratio


@pytest.mark.parametrize(
    ("chip_l2", "tensor_l2", "hit_ratio"),
    [("cold", None, 0.5), ("warm", None, 1), ("warm", "bypass", 0), ("cold", "warm", 1)],
)
def test_warm_l2_and_bypass(chip_l2, tensor_l2, hit_ratio):
    with toy(l2=chip_l2) as chip:
        x = gm(l2=tensor_l2)
        loaded("UB", x)
        loaded("UB", x)
    assert chip.result.l2_hit_ratio == hit_ratio


def test_a_given_hit_ratio_affects_later_transfers_of_its_own_block():
    with toy() as chip:
        loaded("UB", gm())
        Chip.set_cache_hit_ratio({"cache_hit_ratio": 1})
        loaded("UB", gm())
        with refused("cache_hit_ratio", "5"):
            chip.set_cache_hit_ratio({"cache_hit_ratio": 5})
    assert chip.result.l2_hit_ratio == 0.5
    with toy() as chip:
        loaded("UB", gm())
    assert toy_cycles(chip) == 230


def test_short_and_misaligned_rows_and_conversion_cost_more():
    def elapsed(source, format=None):
        with b1(l2="warm") as chip:
            Tensor("L1", format=format).load(source)
        return chip.result.elapsed_us

    dense = elapsed(gm(1024, 32))
    assert elapsed(gm(1024, 1024)[:, :32]) > dense
    assert elapsed(gm(1024, 32), "NZ") > dense
    assert elapsed(gm(128, 1023)[:, :256]) > elapsed(gm(128, 1024)[:, :256])


def test_bank_conflicts_follow_given_addresses():
    def cycles(y_address):
        with b1() as chip:
            x, y = filled("UB", 4096, address=0), filled("UB", 4096, address=y_address)
            vadd(x, y, Tensor("UB", address=131072))()
        return chip.result.pipes["PIPE-V"].cycles

    assert cycles(16384) - cycles(16384 + 256) == 4096 * 2 // 256


def test_a_single_buffer_is_explained():
    with toy() as chip:
        stream(Queue("UB", 1), 4)
    result = chip.result
    first = inspect.getsourcelines(stream)[1]
    assert [(entry.line - first, entry.duration_us) for entry in result.critical_path] == [
        (3, 0.92),
        (5, 0.72),
        (4, 0.16),
    ]
    assert result.pipes["PIPE-MTE2"].idle_us == pytest.approx(
        {"data": 0, "space": 0.66, "flag": 0, "issue": 0, "no work": 0.22}
    )
    assert (result.bottleneck, result.lower_bound_us) == ("PIPE-MTE2", 0.92)
    for part in ("MTE2-bound", "37%", f"UB space held by line {first + 5}", "a second buffer fits"):
        assert part in result.verdict


steps = st.tuples(
    st.sampled_from(["load", "load", "store", "add", "fresh", "scalar", "barrier"]),
    st.integers(0, 3),  # core
    st.integers(0, 2),  # tensor
    st.integers(0, 15),  # first row
    st.integers(0, 16),  # rows
)


def record(program):
    """Returns the bytes moved."""
    matrix = gm(32, 512)
    tensors = {}
    moved = 0
    for action, core, index, first, rows in program:
        with Core(f"aiv{core}"):
            if action == "fresh" or (core, index) not in tensors:
                tensors[core, index] = filled("UB", 32, 256)
            part = tensors[core, index][first : first + rows]
            tile = matrix[first : first + rows, 100 * index : 100 * index + 256]
            if action == "load":
                part.load(tile)
            elif action == "store":
                tile.load(part)
            elif action == "add":
                vadd(part, part, part)()
            elif action == "scalar":
                scalar(rows)
            elif action == "barrier":
                pipe_barrier()
            moved += 512 * rows * (action in ("load", "store"))
    return moved


@given(st.lists(steps, max_size=60), st.sampled_from([toy, b1, as_mskpp]))
def test_random_programs_add_up(program, make_chip):
    with make_chip() as chip:
        moved = record(program)
    result = chip.result
    elapsed = pytest.approx(result.elapsed_us)
    assert result.fits
    assert sum(pipe.size_bytes or 0 for pipe in result.pipes.values()) == moved
    assert sum(entry.duration_us for entry in result.critical_path) == elapsed
    assert result.lower_bound_us <= result.elapsed_us + 1e-9
    for pipe in result.pipes.values():
        assert pipe.busy_us + sum(pipe.idle_us.values()) == elapsed
        assert min(pipe.idle_us.values()) >= 0
    with make_chip() as again:
        record(program)
    assert again.result.pipes == result.pipes


def test_a_list_of_blocks_warns_that_it_left_them_empty():
    with Chip("Ascend910B1", quiet=True) as chip:
        for _ in list(chip.blocks(50, "aiv")):
            Tensor("UB").load(Tensor("GM", "FP16", [64], "ND"))
    assert ["loop over chip.blocks itself" in each for each in chip.result.warnings] == [True]


def test_reading_another_cores_buffer_warns():
    tile, matrix = Tensor("UB"), Tensor("GM", "FP16", [2, 64], "ND")
    with Chip("Ascend910B1", quiet=True) as chip:
        tile.load(matrix[0])
        for _ in chip.blocks(2, "aiv"):
            Tensor("GM").load(tile)
    assert ["UB is its own" in each for each in chip.result.warnings] == [True]
