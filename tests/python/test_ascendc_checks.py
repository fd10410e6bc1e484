"""Findings and advice for Ascend C, by the kernel's own lines and in its own names."""

import platform
from pathlib import Path

import numpy as np
import pytest

import tilecast
from ascendc_support import marked_line, needs_compiler
from tilecast import Chip, Tensor, ascendc

SOURCE = Path(__file__).parents[1] / "ascendc" / "checks.asc"
UB_BYTES = 192 * 1024
TILE_BYTES = 8192

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE)


def line_of(word):
    return marked_line(SOURCE, word)


def ones(count):
    return Tensor.from_numpy(np.ones(count, np.float32))


def run(launch, *arguments, **options):
    with Chip("910B3", quiet=True, **options) as chip:
        launch(*arguments)
    return chip.result


def found(result):
    return [(each.kind, each.line) for each in result.findings]


def doubled(kernels, inputs, outputs, *, blocks=2, spare_bytes=32, dequeues=True):
    tensors = ones(65536), ones(65536)
    return run(kernels.doubled[blocks], *tensors, inputs, outputs, spare_bytes, dequeues)


@pytest.mark.parametrize(("count", "blocks"), [(1, 1), (1, 2), (2, 2)])
def test_advised_buffers_take_as_long_as_the_edited_kernel(kernels, count, blocks):
    advice = doubled(kernels, count, count, blocks=blocks).advice()
    assert advice
    for each in advice:
        counts = [
            count + (f"{count + 1} at line {line_of(word)}" in each.text)
            for word in ("inputs", "outputs")
        ]
        assert sum(counts) > 2 * count
        assert each.line in (line_of("inputs"), line_of("outputs"))
        edited = doubled(kernels, *counts, blocks=blocks)
        assert each.duration_us == pytest.approx(edited.task_duration_us, rel=0.03)


def test_buffers_are_advised_for_two_launches_of_a_mixed_kernel(kernels):
    def twice(buffers):
        for _ in range(2):
            kernels.mixed[2](ones(65536), ones(65536), buffers)

    best = run(twice, 1).advice()[0]
    assert best.duration_us == pytest.approx(run(twice, 2).task_duration_us, rel=0.03)


def test_no_buffer_is_advised_where_unused_ones_fill_the_memory(kernels):
    spare_bytes = UB_BYTES - 3 * TILE_BYTES
    assert doubled(kernels, 1, 1, spare_bytes=spare_bytes).advice()
    assert doubled(kernels, 1, 1, spare_bytes=spare_bytes + 32).advice() == []


def test_a_missing_deque_is_named(kernels):
    words = rf"checks.asc:{line_of('enqueue')}: SetFlag<HardEvent::MTE2_V>\(0\).*DeQue is missing"
    with pytest.raises(tilecast.Error, match=words):
        doubled(kernels, 1, 1, blocks=32, dequeues=False)


def test_a_count_that_is_not_whole_blocks(kernels):
    result = run(kernels.reads[1], ones(20), 0, 19)
    assert found(result) == [("dropped-tail", line_of("blocks"))]
    assert "last 3 of these 19" in result.findings[0].message


@pytest.mark.parametrize(
    ("word", "size", "most", "too_many"),
    [("blocks", 17, 24, 32), ("blocks", 16, 16, 24), ("bytes", 17, 17, 18), ("scalar", 17, 17, 18)],
)
def test_only_a_rounded_up_block_may_leave_an_allocation(kernels, word, size, most, too_many):
    how = ("blocks", "bytes", "scalar").index(word)
    assert found(run(kernels.reads[1], ones(size), how, most)) == []
    result = run(kernels.reads[1], ones(size), how, too_many)
    assert found(result) == [("outside-allocation", line_of(word))]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on it")
def test_a_kernel_goes_on_after_a_division_by_zero(kernels):
    result = run(kernels.reads[1], ones(8), 3, 0)
    assert found(result) == [("division-by-zero", line_of("division"))]


def test_loads_to_the_same_bytes_need_a_barrier_only_if_the_buffer_is_read(kernels):
    assert found(run(kernels.overwrites[1], ones(16), ones(8), False)) == []
    result = run(kernels.overwrites[1], ones(16), ones(8), True)
    assert found(result) == [("pipe-barrier", line_of("again"))]


def test_scalar_writes_need_flags_once_the_compiler_adds_none(kernels):
    assert found(run(kernels.scalars[1], ones(8))) == []
    result = run(kernels.scalars[1], ones(8), sync="manual", vector_barriers="manual")
    assert found(result) == [("scalar-write", line_of("store"))]
    assert "HardEvent::S_MTE3" in result.findings[0].message


def test_a_mixed_kernel_may_use_both_forms_of_sync_all(kernels):
    assert found(run(kernels.barriers[2], ones(32), True)) == []


def test_a_barrier_over_both_kinds_needs_both(kernels):
    result = run(kernels.barriers[2], ones(32), False)
    assert found(result) == [("barrier-skipped", line_of("both"))]
    assert found(run(kernels.waits_for_cubes[2])) == [("barrier-skipped", line_of("alone"))]


def test_a_cube_core_has_flags_between_scalars_and_copies(kernels):
    assert found(run(kernels.scalar_flags[1])) == []
