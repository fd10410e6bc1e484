"""The kernels that only move data give NumPy's values, and a board could run them."""

import random
from pathlib import Path

import numpy as np
import pytest

import tilecast
from tilecast import Chip, Tensor, ops
from tilecast.ops._moves import LEAST_TILE_BYTES, least_tile_bytes
from tilecast.ops._plan import plan_of

CHIPS = ("910B3", "950DT", "910A", "310P1")
DTYPES = {"FP16": np.float16, "FP32": np.float32, "INT8": np.int8, "INT64": np.int64}
DIMS = (1, 2, 3, 5, 8, 16, 17, 32, 50, 67, 130, 300)
SEEDS = range(12)


class Case:
    """Seeded choices of shapes, dtype and tiling."""

    def __init__(self, chip, seed):
        self.chip, self.chance = chip, random.Random(f"{chip}{seed}")
        self.dtype = self.chance.choice(list(DTYPES))
        self.tiling = self.chance.choice(
            [None, ops.CopyTiling(4096, 1, 3), ops.CopyTiling(10000, 2, 2)]
        )
        self.random = np.random.default_rng(seed)

    def shape(self, rank=None):
        most = 3000 if self.chip in ("910A", "310P1") else 30000
        rank = rank or self.chance.randint(1, 5)
        while np.prod(shape := self.chance.choices(DIMS, k=rank)) > most:
            pass
        return shape

    def array(self, shape):
        words = self.random.integers(-(2**40), 2**40, shape)
        return (words if "INT" in self.dtype else words % 2000).astype(DTYPES[self.dtype])

    def out(self, shape):
        return Tensor("GM", self.dtype, list(shape), "ND")

    def run(self, kernel, *arguments):
        with Chip(self.chip, quiet=True) as chip:
            fits = least_tile_bytes(plan_of(kernel, *arguments).problem) == LEAST_TILE_BYTES
            kernel(*arguments, tiling=self.tiling if fits else None)
        assert [each for each in chip.result.findings if each.kind != "assumed-timing"] == []

    def check(self, kernel, x, wanted, *arguments):
        out = self.out(wanted.shape)
        self.run(kernel, Tensor.from_numpy(x), out, *arguments)
        np.testing.assert_array_equal(out.numpy(), wanted)


@pytest.fixture(params=CHIPS)
def cases(request):
    return [Case(request.param, seed) for seed in SEEDS]


def test_transpose(cases):
    for case in cases:
        x = case.array(case.shape(case.chance.randint(2, 5)))
        perm = case.chance.sample(range(x.ndim), x.ndim)
        case.check(ops.transpose, x, x.transpose(perm), perm)


def test_strided_slice(cases):
    for case in cases:
        x = case.array(case.shape())
        begin = [case.chance.choice([0, 0, dim // 3]) for dim in x.shape]
        steps = case.chance.choices([1, 1, 1, 2, 3, 20, -1], k=x.ndim)
        wanted = x[tuple(slice(low, None, step) for low, step in zip(begin, steps, strict=True))]
        case.check(ops.strided_slice, x, wanted, begin, steps)


def test_slices_of_many_short_rows(cases):
    for case in cases:
        x = case.array([301, 7])
        case.check(ops.strided_slice, x, x[:, 3:5], [0, 3])
        case.check(ops.strided_slice, x.ravel(), x.ravel()[5::3], [5], [3])
        case.check(ops.strided_slice, x, x[1:, 2:6:3], [1, 2], [1, 3])


def test_concat_and_split(cases):
    for number, case in enumerate(cases):
        shape = case.shape() if number % 3 else [300, 2]
        axis = case.chance.randrange(len(shape)) if number % 3 else 1
        lengths = (shape[axis], 1, 3)
        parts = [case.array([*shape[:axis], each, *shape[axis + 1 :]]) for each in lengths]
        whole = np.concatenate(parts, axis)
        out, outputs = case.out(whole.shape), [case.out(part.shape) for part in parts]
        case.run(ops.concat, [Tensor.from_numpy(part) for part in parts], out, axis)
        np.testing.assert_array_equal(out.numpy(), whole)
        case.run(ops.split, Tensor.from_numpy(whole), outputs, axis)
        for output, part in zip(outputs, parts, strict=True):
            np.testing.assert_array_equal(output.numpy(), part)


def test_broadcast_to(cases):
    for case in cases:
        shape = case.shape()
        x = case.array([case.chance.choice([1, dim]) for dim in shape])
        case.check(ops.broadcast_to, x, np.broadcast_to(x, shape))


def test_pad(cases):
    for case in cases:
        x = case.array(case.shape(case.chance.randint(1, 3)))
        widths = [case.chance.choices([0, 1, 3], k=2) for _ in x.shape]
        case.check(ops.pad, x, np.pad(x, widths), [before for before, _ in widths])


def blocked(x, format, c0):
    if format == "FRACTAL_NZ":
        x = np.pad(x, [(0, 0), (0, -x.shape[1] % 16), (0, -x.shape[2] % c0)])
        return x.reshape(len(x), -1, 16, x.shape[2] // c0, c0).transpose(0, 3, 1, 2, 4)
    n, c, h, w = x.shape
    x = np.pad(x, [(0, -n % 16 * (format == "FRACTAL_Z")), (0, -c % c0), (0, 0), (0, 0)])
    x = x.reshape(len(x), -1, c0, h, w)
    if format == "NC1HWC0":
        return x.transpose(0, 1, 3, 4, 2)
    return x.transpose(1, 3, 4, 0, 2).reshape(-1, len(x) // 16, 16, c0)


def test_trans_data_both_ways(cases):
    formats = [("ND", "FRACTAL_NZ"), ("NCHW", "NC1HWC0"), ("NCHW", "FRACTAL_Z")]
    for number, case in enumerate(cases):
        plain, format = formats[number % 3]
        x = case.array(case.shape(3 if plain == "ND" else 4))
        packed = blocked(x, format, 32 if case.dtype == "INT8" else 16)
        case.check(ops.trans_data, x, packed, plain, format)
        case.check(ops.trans_data, packed, x, format, plain)


def test_gather(cases):
    for case in cases:
        x = case.array(case.shape(case.chance.randint(1, 3)))
        axis = case.chance.randrange(x.ndim)
        indices = case.random.integers(-x.shape[axis], x.shape[axis], [2, 5])
        wanted = np.take(x, indices, axis)
        out = case.out(wanted.shape)
        case.run(ops.gather, Tensor.from_numpy(x), Tensor.from_numpy(indices), out, axis)
        np.testing.assert_array_equal(out.numpy(), wanted)


def test_scatter_skips_minus_one_and_keeps_the_last_of_equal_indices(cases):
    for case in cases:
        wanted = case.array(case.shape(2))
        cache = Tensor.from_numpy(wanted)
        indices = case.random.integers(-1, len(wanted), 9).astype(np.int32)
        updates = case.array([9, wanted.shape[1]])
        case.run(ops.scatter, Tensor.from_numpy(updates), Tensor.from_numpy(indices), cache)
        for index, row in zip(indices, updates, strict=True):
            if index >= 0:
                wanted[index] = row
        np.testing.assert_array_equal(cache.numpy(), wanted)


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def test_time_of_one_transposed_tile():
    with Chip(Path(__file__).parents[1] / "toy_chip.json", l2="warm", quiet=True) as chip:
        ops.transpose(gm(32, 64), gm(64, 32))
    # Each way, 100 cycles of latency and 4,096 B at 32 B a cycle; between them, 16 repeats.
    assert chip.result.elapsed_us == pytest.approx((2 * (100 + 128) + 16) / 1000)


def test_gather_reads_only_its_rows():
    with Chip("910B3", quiet=True) as chip:
        ops.gather(gm(100000, 256), gm(8, dtype="INT32"), gm(8, 256))
    read = sum(pipe.size_bytes for name, pipe in chip.result.pipes.items() if "MTE2" in name)
    assert read == 8 * 256 * 2 + 8 * 4


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: ops.transpose(gm(2, 3), gm(3, 2), [0, 0]), "each axis once"),
        (lambda: ops.transpose(gm(2, 3), gm(2, 3)), r"must be \[3, 2\]"),
        (lambda: ops.transpose(gm(2, 6)[:, :3], gm(3, 2)), "must be dense"),
        (lambda: ops.strided_slice(gm(9), gm(5), [1], [2]), "indices 1 to 9 on axis 0"),
        (lambda: ops.concat([gm(2, 3), gm(2, 4)], gm(4, 3)), r"inputs\[1\] is \[2, 4\]"),
        (lambda: ops.split(gm(4), [gm(2), gm(2)], 1), "axis is 1 but must be from -1 to 0"),
        (lambda: ops.broadcast_to(gm(3), gm(3, 2)), "does not broadcast"),
        (lambda: ops.pad(gm(3), gm(4), [2]), "not inside"),
        (lambda: ops.trans_data(gm(16, 32), gm(1, 2, 16, 16)), r"must be \[2, 1, 16, 16\]"),
        (lambda: ops.trans_data(gm(4), gm(4), "NHWC", "ND"), "cannot turn NHWC into ND"),
        (lambda: ops.gather(gm(4), Tensor.from_numpy(np.array([4])), gm(1)), "an index is 4"),
        (lambda: ops.CopyTiling(100), "at least 4096"),
    ],
)
def test_wrong_arguments(call, text):
    with pytest.raises(tilecast.Error, match=text), Chip("910B3", quiet=True):
        call()
