"""Flags, barriers, cores, blocks and operators. Cycle counts are the toy chip's."""

import pytest

from dsl_support import as_mskpp, filled, gm, loaded, refused, toy, toy_cycles
from tilecast import (
    Chip,
    Core,
    DeadlockError,
    FlagError,
    Tensor,
    mmad,
    pipe_barrier,
    scalar,
    set_flag,
    sync_all,
    vabs,
    vexp,
    wait_flag,
)


def flag(source, target, event_id=0):
    set_flag(source, target, event_id)
    wait_flag(source, target, event_id)


def test_an_event_id_is_reused_in_a_loop():
    with toy(sync="manual", l2="warm", strict=True) as chip:
        x = Tensor("UB")
        for _ in range(3):
            x.load(gm())
            flag("PIPE-MTE2", "PIPE-V")
            vexp(x, x)()
            flag("PIPE-V", "PIPE-MTE2")
    # A later load's latency starts with its wait_flag, which hides that cycle.
    assert toy_cycles(chip) == 3 * (180 + 2 + 40 + 2) - 2
    assert chip.result.pipes["PIPE-V"].cycles == 3 * 40


def test_a_wait_may_be_recorded_before_its_set_on_another_core():
    with toy() as chip:
        with Core("aiv1"):
            wait_flag("aiv0_PIPE-MTE2", "aiv1_PIPE-V", 65535)
            vabs(filled("UB"), Tensor("UB"))()
        with Core("aiv0"):
            loaded("UB", gm())
            set_flag(pipe_src="aiv0_PIPE-MTE2", pipe_dst="aiv1_PIPE-V", event_id=65535)
    assert toy_cycles(chip) == 230 + 1 + 50 + 1 + 10
    assert chip.result.pipes["aiv1-PIPE-V"].idle_us["flag"] == pytest.approx(0.282)


def test_flag_mistakes_are_each_named():
    with refused("wait_flag(PIPE-M, PIPE-V, 3)", "no set_flag", error=DeadlockError), toy():
        wait_flag("PIPE-M", "PIPE-V", 3)
    with refused("set_flag(PIPE-M, PIPE-V, 3)", "never waited for", error=FlagError), toy():
        set_flag("PIPE-M", "PIPE-V", 3)
    with refused("set twice", error=FlagError), toy():
        set_flag("PIPE-M", "PIPE-V", 3)
        flag("PIPE-M", "PIPE-V", 3)
        wait_flag("PIPE-M", "PIPE-V", 3)


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        (("PIPE-X", "PIPE-V", 0), "PIPE-MTE2"),
        (("PIPE-M", "PIPE-V", 65536), "65535"),
        (("PIPE-M", "PIPE-V", "0"), "an integer"),
        (("aiv0_PIPE-V", "PIPE-V", 0), "both have a core's prefix"),
        (("aiv1_PIPE-V", "aiv2_PIPE-V", 0), 'move it into Core("aiv1")'),
        (("aiv0_PIPE-V", "aiv9_PIPE-V", 0), "aiv0 to aiv3"),
    ],
)
def test_bad_flag_arguments(arguments, part):
    with refused(part), toy(), Core("aiv0"):
        set_flag(*arguments)


@pytest.mark.parametrize("model", ["silicon", "mskpp"])
def test_a_deadlock_shows_its_cycle(model, capsys):
    with pytest.raises(RuntimeError) as caught, Chip("Ascend910B1", True, model=model):
        for here, there in (("aiv0", "aiv1"), ("aiv1", "aiv0")):
            with Core(here):
                wait_flag(f"{there}_PIPE-V", f"{here}_PIPE-V", 0)
                set_flag(f"{here}_PIPE-V", f"{there}_PIPE-V", 0)
    _, *steps, _ = str(caught.value).splitlines()
    assert [("on aiv0" in step.split("waits")[0]) for step in steps] == [True, False, True]
    assert all("test_synchronisation.py:" in step for step in steps)
    assert "cycle" in capsys.readouterr().out  # debug mode prints it too


def test_a_deadlock_behind_a_full_queue_says_so():
    with refused("queue of 32 is full", error=DeadlockError), toy():
        wait_flag("PIPE-MTE2", "PIPE-V", 0)
        for _ in range(40):
            vabs(filled("UB", 16), Tensor("UB"))()
        set_flag("PIPE-MTE2", "PIPE-V", 0)


def test_pipe_barrier_and_scalar_hold_later_work():
    with toy() as chip:
        loaded("UB", gm())
        pipe_barrier("PIPE-ALL")
        scalar(5_000_000_000)
        vabs(filled("UB"), Tensor("UB"))()
    assert toy_cycles(chip) == 230 + 5_000_000_000 + 10
    assert chip.result.pipes["PIPE-S"].cycles == 5_000_000_000
    assert chip.result.bottleneck == "PIPE-S"
    with toy() as chip:
        loaded("UB", gm())
        pipe_barrier("PIPE-MTE2")
        loaded("UB", gm())
    assert toy_cycles(chip) == 2 * 230


@pytest.mark.parametrize("inside_blocks", [True, False])
def test_sync_all_waits_for_the_slowest_core(inside_blocks):
    with toy() as chip:
        for block in chip.blocks(2, "aiv"):
            scalar(100 * block)
            if inside_blocks:
                sync_all()
                sync_all()
        if not inside_blocks:
            sync_all()
        with Core("aiv0"):
            vabs(filled("UB"), Tensor("UB"))()
    assert toy_cycles(chip) == 100 + (100 if inside_blocks else 50) + 10


def test_sync_all_in_a_second_wave_is_a_deadlock():
    with refused("aiv0 calls sync_all 2 times", error=DeadlockError), toy() as chip:
        for _ in chip.blocks(5, "aiv"):
            sync_all()


@pytest.mark.parametrize(("blocks", "waves"), [(4, 1), (5, 2), (9, 3)])
def test_more_blocks_than_cores_run_in_waves(blocks, waves):
    with toy() as chip:
        x, y = filled("UB"), Tensor("UB")
        for _ in chip.blocks(blocks, "aiv"):
            vexp(x, y)()
    assert toy_cycles(chip) == 40 * waves
    assert chip.result.ops[0].vector_cores == 4


def test_nested_and_reentered_cores():
    with toy() as chip:
        for _ in range(2):
            with Core("outer"):
                with Core("inner"):
                    vabs(filled("UB"), Tensor("UB"))()
                vexp(filled("UB"), Tensor("UB"))()
    cycles = {name: pipe.cycles for name, pipe in chip.result.pipes.items()}
    assert cycles == {"inner-PIPE-V": 20, "outer-PIPE-V": 80}


@pytest.mark.parametrize("name", ["", "a b", "核", "a" * 129, 3])
def test_bad_core_names(name):
    with refused(error=ValueError):
        Core(name)


def test_core_limits_hold_on_silicon_only():
    def use_cores(names):
        for name in names:
            with Core(name):
                vabs(filled("UB"), Tensor("UB"))()

    with refused("5 vector cores", "has 4", "chip.blocks"), toy():
        use_cores("abcde")
    with refused("needs a vector core"), toy():
        use_cores(["aic0"])
    with as_mskpp() as chip:
        use_cores(["aic0", "AIC0", *(f"aiv{number}" for number in range(98))])
    assert len(chip.result.pipes) == 100


@pytest.mark.parametrize(("name", "cores"), [("Ascend910B1", 2), ("Ascend910A", 1)])
def test_cube_and_vector_are_one_core_on_coupled_chips(name, cores):
    with Chip(name, quiet=True) as chip:
        with Core("aic0"):
            mmad(filled("L0A", 16, 16), filled("L0B", 16, 16), Tensor("L0C"))()
        with Core("aiv0"):
            vabs(filled("UB"), Tensor("UB"))()
    assert sum(pipe.endswith("PIPE-S") for pipe in chip.result.pipes) == cores


def test_operators_are_a_launch_apart_and_share_l2():
    with toy() as chip:
        x = gm()
        for name in ("first", "second"):
            with chip.op(name, op_type="Load", inputs=[x], outputs=[]):
                loaded("UB", x)
    result = chip.result
    assert [(op.name, op.start_us, op.elapsed_us) for op in result.ops] == [
        ("first", 0, 0.23),
        ("second", 1.23, 0.18),
    ]
    assert result.task_duration_us == pytest.approx(2.41)
    assert result.l2_hit_ratio == 0.5
