"""A core's time follows from what the cores do, not from how the script was put together."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilecast import Chip, Core, Queue, Tensor, scalar, set_flag, sync_all, vexp, wait_flag


def gm(*shape, **options):
    return Tensor("GM", "FP16", list(shape), "ND", **options)


def changed(toy_chip, **sections):
    with open("chip.json", "w") as file:
        json.dump({"format_version": 1, "inherits": str(toy_chip), **sections}, file)
    return "chip.json"


def cycles(chip):
    return round(chip.result.elapsed_us * 1000)  # the toy chip runs at 1 GHz


# A core, what it does, and the first row, the rows and the columns of its tile.
steps = st.tuples(
    st.integers(0, 3),
    st.sampled_from(["load", "load", "store", "exp"]),
    st.integers(0, 40),
    st.sampled_from([1, 8, 24]),
    st.sampled_from([64, 256, 1000]),
)


def run_steps(program, x, y):
    for core, action, row, rows, columns in program:
        with Core(f"aiv{core}"):
            tile = Tensor("UB", "FP16", [rows, columns], "ND", is_inited=action != "load")
            if action == "load":
                tile.load(x[row : row + rows, :columns])
            elif action == "store":
                y[core][row : row + rows, :columns].load(tile)
            else:
                vexp(tile, tile)()


@given(st.lists(steps, min_size=2, max_size=30), st.sampled_from(["cold", "warm"]))
def test_the_order_of_recording_changes_no_time(toy_chip, program, l2):
    def pipes(order, name):
        with Chip(name, quiet=True, l2=l2) as chip:
            run_steps(order, gm(64, 1024), gm(4, 64, 1024))
        return chip.result.elapsed_us, chip.result.pipes

    last_core_first = sorted(program, key=lambda step: -step[0])
    for name in ("910B1", toy_chip):
        assert pipes(program, name) == pipes(last_core_first, name)


@given(st.lists(steps, min_size=1, max_size=12), st.lists(steps, max_size=12), st.booleans())
def test_a_later_operator_changes_no_earlier_one(toy_chip, first, second, is_warm):
    def first_op(later):
        x, y = gm(64, 1024), gm(4, 64, 1024)
        with Chip(toy_chip, quiet=True, l2="warm" if is_warm else "cold") as chip:
            for program in (first, later):
                with chip.op("op"):
                    run_steps(program, x, y)
        return chip.result.ops[0]

    assert first_op(second) == first_op([])


@given(st.lists(st.sampled_from(["nothing", "flag", "scalar"]), min_size=1, max_size=8))
def test_what_stands_between_loads_does_not_expose_their_latency(toy_chip, between):
    x = gm(8, 512, l2="warm")
    with Chip(toy_chip, quiet=True) as chip, Core("aiv0"):
        for row, what in enumerate([*between[:7], "nothing"]):
            Tensor("UB").load(x[row])
            if what == "flag":
                set_flag("PIPE-MTE2", "PIPE-V", 0)
                wait_flag("PIPE-MTE2", "PIPE-V", 0)
            elif what == "scalar":
                scalar(1)
    # One latency of 100, 32 cycles for each 1,024 bytes, and one for each flag.
    assert cycles(chip) == 100 + 32 * (row + 1) + between[:7].count("flag")


@given(st.integers(0, 15), st.integers(0, 15))
def test_l2_knows_which_bytes_it_holds(toy_chip, first, second):
    x = gm(8, 512)
    with Chip(toy_chip, quiet=True) as chip:
        for block in (first, second):
            Tensor("UB").load(x[:, 16 * block : 16 * block + 128])
    shared_blocks = max(8 - abs(first - second), 0)
    assert chip.result.l2_hit_ratio == pytest.approx(shared_blocks / 16)


def load_and_compute(name, rounds, compute_cycles, between=lambda: None):
    x = gm(4, rounds, 4096)
    with Chip(name, quiet=True) as chip:
        for core in chip.blocks(4, "aiv"):
            queue = Queue("UB", 1)
            for turn in range(rounds):
                queue.next().load(x[core, turn])
                set_flag("PIPE-MTE2", "PIPE-S", 0)
                wait_flag("PIPE-MTE2", "PIPE-S", 0)
                scalar(compute_cycles)
                between()
    return cycles(chip)


@given(st.integers(0, 1000))
def test_cores_that_load_and_compute_in_turn_do_not_idle_together(toy_chip, compute_cycles):
    drifting = changed(toy_chip, memory={"drift_us": 2})
    # Alone, a round takes 150 of latency, 256 of flow and 2 for the flag. HBM needs 512 for four.
    bound = 20 * max(408 + compute_cycles, 512)
    assert bound <= load_and_compute(drifting, 20, compute_cycles) <= bound + 408 + compute_cycles


def test_a_barrier_puts_the_cores_in_step_again(toy_chip):
    drifting = changed(toy_chip, memory={"drift_us": 2})
    # After each barrier HBM carries its 512 cycles' worth from then on. The barrier takes 50.
    assert load_and_compute(drifting, 3, 1000, sync_all) >= 3 * (512 + 1000)


@pytest.mark.parametrize("prologue_cycles", [100, 1500])
def test_work_before_the_first_transfer_is_not_free(toy_chip, prologue_cycles):
    def run(first):
        x = gm(4, 4096)
        with Chip(changed(toy_chip, memory={"drift_us": 2}), quiet=True) as chip:
            for core in chip.blocks(4, "aiv"):
                scalar(first)
                Tensor("UB").load(x[core])
        return cycles(chip)

    assert run(1 + prologue_cycles) == run(1) + prologue_cycles


def test_a_barrier_does_not_act_before_its_time(toy_chip):
    def run(barrier):
        x = gm(3, 10, 4096)
        with Chip(changed(toy_chip, memory={"drift_us": 2}), quiet=True) as chip:
            for core in chip.blocks(3, "aiv"):
                tile = Tensor("UB")
                for turn in range(10):
                    tile.load(x[core, turn])
                    for _ in range(4):
                        vexp(tile, tile)()
            for _ in chip.blocks(2, "aic"):
                scalar(100_000)
                barrier()
        return sum(pipe.contention_us for pipe in chip.result.pipes.values())

    assert run(sync_all) == run(lambda: None)


def test_small_reads_of_one_line_do_not_hold_up_a_whole_tile(toy_chip):
    def run(others):
        x = gm(4096, l2="warm")
        memory = {"same_line_cycles": 8, "same_line_l2_share": 1, "l2_bytes_per_cycle": 4096}
        with Chip(changed(toy_chip, memory=memory), quiet=True) as chip:
            for core in chip.blocks(1 + others, "aiv"):
                Tensor("UB").load(x[:16] if core else x)
        return cycles(chip)

    assert run(3) == run(0)


def test_an_older_file_s_latency_overlap_wins_over_an_inherited_drift():
    def run(**memory):
        return load_and_compute(
            changed("Ascend910B1", memory={"hbm_gb_per_s": 100, **memory}), 5, 600
        )

    assert run(latency_overlap=0) == run(drift_us=0) > run()


def test_launches_by_kind(toy_chip):
    launch = {"cold_start_us": 2, "per_mixed_core_us": 3, "next_block_us": 0.25}
    name = changed(toy_chip, launch=launch)

    def times(l2, cubes, vectors):
        with Chip(name, quiet=True, l2=l2) as chip:
            for kind, count in (("aic", cubes), ("aiv", vectors)):
                for _ in chip.blocks(count, kind):
                    scalar(1000)
        return chip.result.elapsed_us, chip.result.task_duration_us

    assert times("warm", 2, 0) == (1, 1 + 1)
    assert times("cold", 2, 0) == (1, 1 + 1 + 2)
    assert times("warm", 2, 4) == (1, 1 + 1 + 3)
    assert times("warm", 3, 0) == (2.25, 2.25 + 1)


@pytest.mark.parametrize(("pitch", "row_cycles"), [(256, 4), (272, 10 + 128 // 16)])
def test_rows_off_the_grid_are_shifted(toy_chip, pitch, row_cycles):
    rates = {"grid_bytes": 128, "unaligned_row_cycles": 10, "unaligned_bytes_per_cycle": 16}
    with Chip(changed(toy_chip, paths={"gm_to_l1": rates}), quiet=True, l2="warm") as chip:
        Tensor("L1").load(gm(8, pitch)[:, :64])
    assert cycles(chip) == 100 + 8 * row_cycles


def test_short_rows_take_a_whole_request_of_l2(toy_chip):
    name = changed(toy_chip, memory={"l2_least_row_bytes": 512})
    with Chip(name, quiet=True, l2="warm") as chip:
        Tensor("UB").load(gm(8, 256)[:, :16])
    assert cycles(chip) == 100 + 8 * 512 // 128


def test_a_read_from_rest_wastes_some_of_hbm(toy_chip):
    name = changed(toy_chip, memory={"restart_bytes": 512})
    x = gm(4, 2, 2048)
    with Chip(name, quiet=True) as chip:
        for core in chip.blocks(4, "aiv"):
            for turn in range(2):
                Tensor("UB").load(x[core, turn])
    # Only each core's first read waits out its latency of 150. HBM carries 64 bytes a cycle.
    assert cycles(chip) == 150 + 4 * (512 + 2 * 4096) // 64
