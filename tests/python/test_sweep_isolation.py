"""A candidate's row is the same whatever ran before it, or beside it."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

from tilecast import Chip, Core, Queue, Tensor, compare, mstx, sweep, vadds, vexp

CHIP = "Ascend910B1"


def gm(size, dtype="FP16"):
    return Tensor("GM", dtype, [size], "ND")


def size_and_dtype():
    ub = Tensor("UB")

    def kernel(n):
        ub.load(gm(4096 * n, "FP16" if n == 1 else "FP32"))
        vexp(ub, ub)()

    return kernel


def validity():
    ub = Tensor("UB", "FP16", [256], "ND")

    def kernel(n):
        if n == 1:
            ub.load(gm(256))
        gm(256).load(ub)

    return kernel


def validity_set_by_hand():
    x = gm(256)

    def kernel(n):
        Tensor("UB").load(x)
        if n == 1:
            x.set_invalid()

    return kernel


def failure_half_way():
    ub = Tensor("UB")

    def kernel(n):
        ub.load(gm(8192 // n))
        vexp(ub, ub)()
        assert n != 1

    return kernel


def values():
    x = Tensor.from_numpy(numpy.zeros(64, numpy.float32))

    def kernel(n):
        assert not x.numpy().any()
        ub = Tensor("UB")
        ub.load(x)
        x.load(vadds(ub, float(n), ub)()[0])

    return kernel


def queue():
    tiles = Queue("UB", 2)

    def kernel(n):
        with Core("aiv0"):
            for _ in range(3):
                tile = tiles.next()
                tile.load(gm(8192 // n))
                vexp(tile, tile)()

    return kernel


def open_range():
    def kernel(n):
        assert mstx.range_push("left open") == 0
        Tensor("UB").load(gm(256 * n))

    return kernel


def rows_of(kernel, order, **options):
    options = options or {"workers": 1}
    ranking = sweep(kernel, {"n": order}, chip=CHIP, save=False, **options)
    return {row.params["n"]: outcome(row) for row in ranking.rows}


def outcome(row):
    return row.duration_us, row.rejected, row.buffer_peak_bytes, row.warnings


@pytest.mark.filterwarnings("ignore:none of the")
@pytest.mark.parametrize(
    "make",
    [size_and_dtype, validity, validity_set_by_hand, failure_half_way, values, queue, open_range],
)
def test_a_row_is_that_of_its_candidate_alone(make):
    alone = rows_of(make(), [1]) | rows_of(make(), [2])
    assert any(duration_us for duration_us, *_ in alone.values())
    kernel = make()
    assert rows_of(kernel, [1, 2]) == alone
    assert rows_of(kernel, [2, 1]) == alone
    if make is not values:  # a tensor travels to a worker without its values
        with ThreadPoolExecutor(2) as threads:
            assert rows_of(kernel, [1, 2] * 4, executor=threads) == alone
    compared = compare(kernel, {"1": {"n": 1}, "2": {"n": 2}}, chip=CHIP)
    assert {int(name): outcome(row) for name, row in compared.rows.items()} == alone


def test_a_hit_ratio_set_beforehand_holds_for_every_candidate_and_no_later_block():
    def kernel(n):
        Tensor("UB").load(gm(4096 * n))

    def ratios(rows):
        return [row.l2_hit_ratio for row in rows]

    space = {"n": [1, 2, 3]}
    for workers in (1, 2):
        Chip.set_cache_hit_ratio({"cache_hit_ratio": 0.5})
        assert ratios(sweep(kernel, space, chip=CHIP, workers=workers).rows) == [0.5] * 3
    Chip.set_cache_hit_ratio({"cache_hit_ratio": 0.5})
    assert (
        ratios(compare(kernel, {"a": {"n": 1}, "b": {"n": 2}}, chip=CHIP).rows.values())
        == [0.5] * 2
    )
    assert ratios(sweep(kernel, space, chip=CHIP, workers=1).rows) == [0] * 3
