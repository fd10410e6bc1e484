"""What L2 holds from one row of a capture to the next."""

import csv
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsl_support import TILE, TOY_CHIP, gm, loaded
from tilecast import Chip
from tilecast._cli import main
from tilecast._commands import calibrate
from tilecast._dsl.chip import record
from tilecast._measure.replay import predict
from tilecast._measure.replay.l2_history import carried_states
from tilecast._measure.replay.predict import Setup
from tilecast._operators.profiled import Operand, Operator
from tilecast._results.run import simulate

CAPACITY = 800


def op(op_type, inputs, outputs, dtype="INT8"):
    sides = (tuple(Operand((size,), dtype, "ND") for size in side) for side in (inputs, outputs))
    return Operator(op_type, *sides, "{}", hf32=False)


def last_state(*operators):
    return carried_states(operators, CAPACITY)[-1]


def test_an_input_is_the_latest_output_of_its_size_and_dtype():
    before = op("Exp", [100], [200]), op("Log", [50], [50])
    # Log's 100 bytes came after all of Exp's 300.
    assert last_state(*before, op("Foo", [200, 100], [1])).input_ages == ((400, 100), None)
    assert last_state(*before, op("Foo", [200], [1], "UINT8")).input_ages == (None,)


def test_two_inputs_are_two_outputs():
    state = last_state(op("Exp", [0], [100]), op("Log", [0], [100]), op("Foo", [100] * 3, [1]))
    assert state.input_ages == ((100, 0), (200, 100), None)


def test_an_output_is_gone_after_enough_traffic():
    state = last_state(op("Exp", [1], [100]), op("Log", [700], [700]), op("Foo", [100], [1]))
    assert state.input_ages == (None,)


def test_a_gather_passes_only_its_rows_through_l2():
    state = last_state(op("Exp", [0], [100]), op("GatherV2", [10**6], [50]), op("Foo", [100], [1]))
    assert state.input_ages == ((200, 100),)


def test_written_data_must_be_written_back_and_read_data_need_not():
    assert last_state(op("Fill", [], [800]), op("Foo", [300], [1])).dirty_share == 1
    assert last_state(op("Sum", [800], [0]), op("Foo", [300], [1])).dirty_share == 0
    # An update in place takes room for its input alone.
    assert last_state(op("Fill", [], [800]), op("Mul", [300], [300])).dirty_share == 0.5


def test_only_inference_writes_into_the_memory_of_used_outputs():
    rows = [op("Fill", [], [400]), op("Exp", [400], [401]), op("Foo", [401], [300])]
    assert carried_states(rows, CAPACITY)[2].dirty_share == 0
    assert carried_states([*rows, op("FooGrad", [1], [1])], CAPACITY)[2].dirty_share == 1


@pytest.mark.parametrize("outputs", [[], [200] * 3])
def test_adam_leaves_its_own_tensors_dirty_and_none_for_the_next_parameter(outputs):
    adam = op("ApplyAdamW", [200] * 4, outputs)
    state = last_state(op("Exp", [0], [0]), adam, adam)
    assert state.input_ages == (None,) * 4
    assert state.dirty_share == 0.75


def test_layers_have_their_own_weights_but_a_benchmark_reads_the_same_ones():
    start, layer = op("Exp", [1], [2]), op("MatMul", [10, 200], [20])
    assert last_state(start, *[layer] * 3).input_ages[1] is None
    assert last_state(start, *[layer] * 10).input_ages[1] is not None
    assert all(each.input_ages[0] for each in carried_states([start, layer] * 3, CAPACITY))


def test_a_kernels_code_stays_until_it_is_pushed_out():
    small, large = op("Exp", [1], [2]), op("Log", [700], [700])
    assert last_state(large, small, small).has_code
    assert not last_state(small, large, small).has_code


@given(st.lists(st.tuples(st.integers(1, 900), st.integers(1, 900)), min_size=1, max_size=6))
def test_repeated_layers_settle_on_the_same_states(sizes):
    layer = [op("Foo", [read], [written]) for read, written in sizes]
    layer.append(op("Large", [5000], [5001]))
    states = carried_states([op("Start", [3], [3]), *layer * 4], CAPACITY)
    assert states[-len(layer) :] == states[-2 * len(layer) : -len(layer)]


def load_cycles(age_bytes):
    with record(Chip(TOY_CHIP, quiet=True)) as block:
        loaded("UB", x := gm(TILE))
        storage = block.recording.storage_of(x)
    ages = {} if age_bytes is None else {storage: (age_bytes, age_bytes)}
    return simulate(block.program, l2_ages_bytes=ages).simulation.elapsed_cycles


def test_the_engine_keeps_a_tensor_until_a_capacity_has_passed():
    capacity = Chip(TOY_CHIP).capacity_bytes("L2")
    assert [load_cycles(age) for age in (None, 0, capacity // 4, 4 * capacity)] == [
        230,
        180,
        180,
        230,
    ]


def replayed_us(rows):
    header = ["OP Type", "Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*header, "Task Start Time(us)"], *rows])
    assert main(["replay", "in.csv", "--chip", "910B3", "-o", "out.csv"]) == 0
    with open("out.csv", newline="") as file:
        return [float(row["Simulated Duration(us)"] or 0) for row in csv.DictReader(file)]


def test_replay_follows_the_start_times_whatever_the_order_of_the_file():
    writer = ["NoKernel", "8", "FLOAT", "2048,4096", "FLOAT"]
    reader = ["Exp", "8388608", "FLOAT", "8388608", "FLOAT"]
    after, _ = replayed_us([[*reader, 2], [*writer, 1]])
    before, _ = replayed_us([[*reader, 1], [*writer, 2]])
    assert after < 0.7 * before


def test_repeated_layers_are_recorded_once(monkeypatch):
    recorded, real = [], predict.RecordedOperator
    monkeypatch.setattr(predict, "RecordedOperator", lambda *a: recorded.append(a[0]) or real(*a))
    layer = [[name, "4096", "FLOAT", "4096", "FLOAT"] for name in ("Exp", "Log", "Relu")]
    replayed_us([[*row, start] for start, row in enumerate(layer * 30)])
    assert len(recorded) == 3


def test_an_input_that_the_row_before_wrote_is_in_l2(shared):
    path = shared / "cases" / "replay" / "rank1_taken_as_cold.csv"
    assert main(["replay", str(path), "--chip", "910B3", "-o", "out.csv"]) == 0
    with open("out.csv", newline="") as file:
        for row in list(csv.DictReader(file))[-2:]:
            measured_us = float(row["Task Duration(us)"])
            assert float(row["Simulated Duration(us)"]) == pytest.approx(measured_us, rel=0.5)


def test_a_weight_is_no_earlier_output_unless_the_capture_trains():
    made, user = op("Exp", [50], [100]), op("Foo", [100], [1])
    weights = {user: {0}}
    assert carried_states([made, user], CAPACITY, weights)[1].input_ages == (None,)
    assert carried_states([made, *[user] * 10], CAPACITY, weights)[2].input_ages[0]
    assert carried_states([made, user, op("FooGrad", [1], [1])], CAPACITY, weights)[1].input_ages[0]


def test_replay_knows_a_matmul_s_weight():
    matmul = ["MatMulV2", "16,2048;2048,1024", "FLOAT16;FLOAT16", "16,1024", "FLOAT16", 2]
    as_many, other = (
        replayed_us([["NoKernel", "8", "FLOAT16", shape, "FLOAT16", 1], matmul])[1]
        for shape in ("1024,2048", "1024,2040")
    )
    assert as_many == other


def test_calibration_takes_the_states_that_replay_takes_and_not_its_output(capsys):
    header = ["OP Type", "Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"]
    rows = [
        ["NoKernel", "8", "FLOAT", "1024,2048", "FLOAT", 1, 5],
        ["Exp", "2097152", "FLOAT", "2097152", "FLOAT", 2, 9],
    ]
    os.mkdir("flat")
    with open("flat/in.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*header, "Task Start Time(us)", "Task Duration(us)"], *rows])
    assert main(["replay", "flat/in.csv", "--chip", "910B3", "-o", "flat/again.csv"]) == 0
    with open("flat/again.csv", newline="") as file:
        replayed = float(list(csv.DictReader(file))[1]["Simulated Duration(us)"])
    tables = calibrate._profiles_in("flat")
    assert [table.path for table in tables] == ["flat/in.csv"]
    assert "Left out flat/again.csv" in capsys.readouterr().out
    setup = Setup.checked("910B3", None, None)
    (row,) = calibrate._recorded_rows(calibrate._durations(tables, setup), setup)
    assert round(row.simulate().task_duration_us, 3) == replayed
    os.remove("flat/in.csv")
    assert len(calibrate._profiles_in("flat")) == 1
