"""Ascend C's copies, tensors, queues and signals between cores."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from ascendc_support import marked_line
from tilecast import Chip, Tensor, ascendc

SOURCE = Path(__file__).parents[1] / "ascendc" / "memory.asc"


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE)


def ramp(count, dtype=np.int32):
    return Tensor.from_numpy(np.arange(count).astype(dtype))


def zeros(count, dtype=np.int32):
    return Tensor.from_numpy(np.zeros(count, dtype))


def run(launch, *arguments, chip="910B3", findings=()):
    with Chip(chip, quiet=True) as block:
        launch(*arguments)
    assert {finding.kind for finding in block.result.findings} == set(findings)
    return block.result


def test_block_copies_leave_gaps_and_drop_a_part_block(kernels):
    y = zeros(72)
    run(kernels.blocks[1], ramp(48), y, findings=["dropped-tail"])
    expected = np.zeros((3, 24))
    expected[:, :8] = np.arange(48).reshape(3, 16)[:, :8]
    np.testing.assert_array_equal(y.numpy(), expected.ravel())


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    rows=st.integers(1, 3),
    length=st.integers(1, 33),
    gap_bytes=st.integers(0, 5),
    left=st.sampled_from([0, 3, 16]),
    right=st.sampled_from([0, 5, 16]),
)
def test_padded_rows_fill_whole_blocks(kernels, rows, length, gap_bytes, left, right):
    x = np.arange(1, 129, dtype=np.int16)
    width = -(-(left + length + right) // 16) * 16
    y = zeros(rows * width, np.int16)
    run(kernels.pad_in[1], Tensor.from_numpy(x), y, rows, length, gap_bytes, left, right)
    for number, row in enumerate(y.numpy().reshape(rows, width)):
        data = np.frombuffer(x.tobytes(), np.int16, length, number * (2 * length + gap_bytes))
        expected = np.full(width, -7 if left or right else data[0])
        expected[left : left + length] = data
        np.testing.assert_array_equal(row, expected)


def test_a_padded_store_writes_only_its_bytes(kernels):
    y = ramp(10)
    run(kernels.pad_out[1], Tensor.from_numpy(np.arange(100, 164, dtype=np.int32)), y)
    assert list(y.numpy()) == [100, 101, 102, 3, 4, 116, 117, 118, 8, 9]


def test_slices_are_gathered(kernels):
    y = zeros(32)
    run(kernels.slices[1], ramp(128), y)
    expected = np.arange(128).reshape(4, 32)[1::2, np.r_[1:9, 12:20]]
    np.testing.assert_array_equal(y.numpy(), expected.ravel())


def test_atomic_stores_work_in_the_type_of_the_register(kernels):
    x = np.random.default_rng(0).integers(-9, 9, (3, 8)).astype(np.float32)
    y = Tensor.from_numpy(np.ones((5, 8), np.float32))
    run(kernels.atomics[3], Tensor.from_numpy(x), y)
    np.testing.assert_array_equal(y.numpy(), [1 + x.sum(0), np.maximum(1, x.max(0)), *x])


def test_a_second_buffer_lets_loads_and_stores_overlap(kernels, toy_chip):
    cycles = []
    for buffers in (1, 2):
        x, y = (Tensor("GM", "FP32", [1024], "ND", l2="warm") for _ in range(2))
        cycles.append(round(1000 * run(kernels.relay[1], x, y, buffers, chip=toy_chip).elapsed_us))
    # A copy takes 100 + 1024 / 32 cycles, and its flag 1. With two buffers, every second tile
    # follows the one before by its 32 cycles, a wait and a flag. The last wait takes 1.
    assert cycles == [8 * 133 + 1, 4 * 133 + 34 + 1]


def test_tensors_pools_and_scalar_helpers(kernels):
    addresses = [64, 96, 320]
    elements = [11, 3, 8, 8]
    shapes = [15, 3 * 2 + 1 + 2 * 8, 64]
    scalars = [260, 2050, -3, 3, 6, 7]
    out = zeros(16, np.float32)
    run(kernels.facts[1], out)
    assert list(out.numpy()) == addresses + elements + shapes + scalars


def test_init_output_fills_more_than_one_copy_holds(kernels):
    y = zeros(40_010, np.int16)
    run(kernels.fill[1], y, 40_003)
    np.testing.assert_array_equal(y.numpy(), [9] * 40_003 + [0] * 7)


@pytest.mark.parametrize("way", range(5), ids=["ib", "group", "bypass", "cache", "sync_all"])
def test_signals_order_the_cores_in_values_and_in_time(kernels, way):
    data = zeros(40)
    chained = run(kernels.chain[4], data, zeros(512), way)
    assert list(data.numpy()[::8]) == [4, 3, 2, 1, 0]
    unordered = run(kernels.chain[4], data, zeros(512), -1, findings=["race"])
    assert chained.elapsed_us > 2 * unordered.elapsed_us


def test_blocks_store_in_order(kernels):
    y = zeros(8)
    run(kernels.in_order[3], ramp(24), y, ramp(24))
    assert list(y.numpy()) == list(range(16, 24))


def test_a_list_of_tensors_is_read(kernels):
    y = zeros(8)
    run(kernels.listed[1], zeros(9, np.uint64), y)
    assert list(y.numpy()[:4]) == [2, 1, 4, 8]


@pytest.mark.parametrize(
    ("which", "message"),
    list(
        enumerate(
            [
                "starts at byte 12 of UB",
                "padding is 36 bytes on the left",
                "blockCount is 4096, over the limit of 4095",
                "take 96 bytes, but their memory has 64",
                "deadlock",
                "workspace in GM is too small",
            ]
        )
    ),
)
def test_a_fault_names_its_line(kernels, which, message):
    line = marked_line(SOURCE, f"fault {which}")
    with pytest.raises(tilecast.Error, match=f"memory.asc:{line}: .*{message}"):
        run(kernels.faulty[1], zeros(8), which)


@pytest.mark.parametrize(("which", "kind"), [(6, "sync-workspace"), (7, "queue-depth")])
def test_a_broken_rule_of_the_manual_is_a_finding(kernels, which, kind):
    run(kernels.faulty[1], Tensor.from_numpy(np.ones(8, np.int32)), which, findings=[kind])
