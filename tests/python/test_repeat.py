"""A repeated step records the same program as a step that runs each time."""

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from tilecast import Chip, Core, Queue, Tensor, ops, scalar, vadd, vexp, vmuls

repeatable = ops.Target.repeatable


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def outcome(kernel, decorate):
    with Chip("910B1", quiet=True) as chip:
        kernel(decorate)
    result = chip.result
    return result.task_duration_us, result.pipes, result.buffers, result.findings


def assert_same_either_way(kernel):
    assert outcome(kernel, repeatable) == outcome(kernel, lambda step: step)


def stream(decorate, x, out, tile, depth, cores, runs):
    @decorate
    def step(source, target, held, inputs, outputs, factor):
        runs.append(1)
        in_ub, result = inputs.next(), outputs.next()
        in_ub.load(source)
        (scaled,) = vmuls(in_ub, factor, Tensor("UB"))()
        vadd(scaled, held[: source.shape[0]], result)()
        target.load(result)

    starts = range(0, x.shape[0], tile)
    for core in Chip.current().blocks(cores, "aiv"):
        held, inputs, outputs = Tensor("UB"), Queue("UB", depth), Queue("UB", 2)
        held.load(x[:tile])
        for start in starts[core::cores]:
            part = slice(start, start + tile)
            step(x[part], out[part], held, inputs, outputs, 2.0 if start < 3 * tile else 3.0)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    length=st.integers(700, 9000),
    tile=st.sampled_from([33, 128, 400]),
    depth=st.integers(1, 3),
    cores=st.integers(1, 4),
    in_place=st.booleans(),
)
def test_times_buffers_and_findings_are_the_same(length, tile, depth, cores, in_place):
    def kernel(decorate):
        x = gm(length)
        stream(decorate, x, x if in_place else gm(length), tile, depth, cores, [])

    assert_same_either_way(kernel)


def test_values_are_right_and_the_step_runs_once_for_each_kind_of_call():
    values, runs = numpy.arange(2000, dtype="float32"), []
    x, out = Tensor.from_numpy(values), gm(2000, dtype="FP32")
    with Chip("910B1", quiet=True):
        stream(repeatable, x, out, 128, 2, 3, runs)
    factors = numpy.where(numpy.arange(2000) < 384, 2, 3)
    assert (out.numpy() == values * factors + values[numpy.arange(2000) % 128]).all()
    assert len(runs) == 3  # each factor, and the tail


def copy(source, target, queue):
    tile = queue.next()
    tile.load(source)
    target.load(tile)


def test_steps_nest_and_may_make_their_own_queues():
    def kernel(decorate):
        inner = decorate(copy)

        @decorate
        def outer(rows, targets):
            queue = Queue("UB", 2)
            for row in range(5):
                inner(rows[row], targets[row], queue)

        x, out = gm(6, 5, 256), gm(6, 5, 256)
        for block in Chip.current().blocks(6, "aiv"):
            outer(x[block], out[block])

    assert_same_either_way(kernel)


def test_a_queue_goes_on_where_the_repeats_left_it():
    def kernel(decorate):
        x, out, queue, step = gm(12, 4096), gm(12, 4096), Queue("UB", 3), decorate(copy)
        for row in range(12):
            (copy if row % 3 == 2 else step)(x[row], out[row], queue)

    assert_same_either_way(kernel)


def test_two_views_of_one_tensor_may_move_apart():
    x = Tensor.from_numpy(numpy.arange(8 * 16, dtype="float32").reshape(8, 16))
    expected = x.numpy().copy()
    with Chip("910B1", quiet=True):
        queue, step = Queue("UB", 2), repeatable(copy)
        for source, target in [(0, 1), (2, 3), (4, 7), (5, 6)]:
            step(x[source], x[target], queue)
            expected[target] = expected[source]
    assert (x.numpy() == expected).all()


@pytest.mark.parametrize("reach", ["tensor", "queue", "escape", "core", "unsized", "workspace"])
def test_a_step_that_reaches_beyond_its_arguments_runs_every_time(reach):
    runs, kept = [], []
    with Chip("910B1", quiet=True):
        outside, queue = Tensor("UB", "FP16", [64], "ND", is_inited=True), Queue("UB", 2)

        @repeatable
        def step(source, given):
            runs.append(1)
            tile = {"queue": queue.next(), "unsized": given}.get(reach, Tensor("UB"))
            tile.load(source)
            if reach == "tensor":
                vexp(outside, tile)()
            elif reach == "escape":
                kept.append(tile)
            elif reach == "workspace":
                gm(64).load(tile)
            elif reach == "core":
                with Core("aiv1"):
                    scalar(5)

        x = gm(4, 64)
        for row in range(4):
            step(x[row], Tensor("UB"))
    assert len(runs) == 4


def test_a_step_returns_nothing():
    with pytest.raises(tilecast.Error, match="must return None"), Chip("910B1", quiet=True):
        repeatable(lambda: 1)()


def test_repeats_stop_at_the_instruction_limit():
    def forever():
        step = repeatable(lambda: scalar(1))
        while True:
            step()

    with (
        pytest.raises(tilecast.Error, match="100 instructions"),
        Chip("910B1", quiet=True, max_instructions=100),
    ):
        forever()


def arguments_that_ran(values):
    runs = []

    @repeatable
    def step(value):
        runs.append(value)
        scalar(1)

    with Chip("910B1", quiet=True):
        scalar(1)
        for value in values:
            step(value)
    return runs


@pytest.mark.parametrize(
    "values",
    [
        [1, 1.0, True],
        [0.0, -0.0, 0, False],
        [(0.0,), (-0.0,)],
        [numpy.float32(0.0), numpy.float32(-0.0), numpy.int64(0)],
    ],
)
def test_equal_values_of_another_type_or_sign_do_not_share_a_recording(values):
    assert repr(arguments_that_ran(values * 2)) == repr(values)


@pytest.mark.parametrize("value", [{"rows": 1}, {1}, numpy.zeros(2), [{}]])
def test_a_step_with_an_unhashable_argument_runs_every_time(value):
    assert len(arguments_that_ran([value] * 3)) == 3
