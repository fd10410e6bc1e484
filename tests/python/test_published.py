"""Behaviours of a 910B1 that Huawei's Ascend C examples publish (cannmirror/asc-devkit)."""

import pytest

from tilecast import Chip, Queue, Tensor, mmad, vadd

SIDE = 12288


def near(microseconds):
    return pytest.approx(microseconds, rel=0.15)


def mean_busy_us(result, pipe):
    times = [each.busy_us for name, each in result.pipes.items() if name.endswith(pipe)]
    return sum(times) / len(times)


def read_matrix(columns, height, width, passes=1, stripes=1):
    matrix = Tensor("GM", "FP16", [SIDE, columns], "ND")
    share, stripe = SIDE // 48, SIDE // stripes
    with Chip("Ascend910B1", quiet=True) as chip:
        for core in chip.blocks(48, "aiv"):
            tile = Tensor("UB", "FP16", [height, width], "ND")
            for left in range(0, SIDE, stripe):
                for _ in range(passes):
                    for row in range(core * share, (core + 1) * share, height):
                        for column in range(left, left + stripe, width):
                            tile.load(matrix[row : row + height, column : column + width])
    return chip.result


@pytest.mark.parametrize(
    ("columns", "height", "width", "measured_us"),
    [(SIDE, 64, 1024, 203), (SIDE - 1, 64, 1024, 259), (SIDE, 1, 64, 548)],
)
def test_reading_a_cold_matrix(columns, height, width, measured_us):
    assert mean_busy_us(read_matrix(columns, height, width), "MTE2") == near(measured_us)


@pytest.mark.parametrize(("stripes", "measured_us", "hits"), [(1, 828, 0), (4, 366, 0.75)])
def test_reading_it_four_times(stripes, measured_us, hits):
    result = read_matrix(SIDE, 64, 1024, passes=4, stripes=stripes)
    assert result.task_duration_us == near(measured_us)
    assert result.l2_hit_ratio == pytest.approx(hits, abs=0.01)


def add_us(cores, tile):
    count = 8192 * 8192
    a, b, c = (Tensor("GM", "FP16", [count], "ND") for _ in range(3))
    with Chip("Ascend910B1", quiet=True) as chip:
        for core in chip.blocks(cores, "aiv"):
            x, y, z = Tensor("UB"), Tensor("UB"), Tensor("UB")
            for index in range(count // tile * core // cores, count // tile * (core + 1) // cores):
                part = slice(index * tile, (index + 1) * tile)
                x.load(a[part])
                y.load(b[part])
                c[part].load(vadd(x, y, z)()[0])
    return chip.result.task_duration_us


def test_the_add():
    small_tiles, large_tiles = add_us(48, 4096), add_us(48, 16384)
    assert add_us(1, 4096) == near(6910)
    assert small_tiles == near(307)
    assert large_tiles == near(269)
    assert large_tiles < small_tiles


def test_the_matmuls_cube_and_mte1_times():
    side = 8192
    a, b, c = (Tensor("GM", "FP16", [side, side], "ND") for _ in range(3))
    tiles = [(m, n) for m in range(0, side, 128) for n in range(0, side, 256)]
    with Chip("Ascend910B1", strict=True, quiet=True) as chip:
        for core in chip.blocks(24, "aic"):
            l1_a, l1_b, l0_a, l0_b = (Queue(memory, 2) for memory in ("L1", "L1", "L0A", "L0B"))
            for m, n in tiles[core::24]:
                total = Tensor("L0C")
                for k in range(0, side, 256):
                    a_tile, b_tile = l1_a.next(format="NZ"), l1_b.next(format="NZ")
                    a_tile.load(a[m : m + 128, k : k + 256])
                    b_tile.load(b[n : n + 256, k : k + 256])
                    for step in range(0, 256, 64):
                        x, y = l0_a.next(), l0_b.next()
                        x.load(a_tile[:, step : step + 64])
                        y.load(b_tile[:, step : step + 64].T)
                        mmad(x, y, total, unit_flag=True)()
                c[m : m + 128, n : n + 256].load(total)
    assert mean_busy_us(chip.result, "PIPE-M") == near(3082)
    assert mean_busy_us(chip.result, "MTE1") == near(2538)
