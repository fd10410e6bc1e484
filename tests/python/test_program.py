"""A recorded program is a value, findings are data, and blocks do not affect each other."""

import asyncio
import contextvars
import dataclasses
import functools
import gc
import json
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from tilecast import Chip, Core, Queue, Tensor, mmad, mstx, set_flag, vexp, wait_flag
from tilecast._base.catalog import load_chip
from tilecast._dsl.chip import record
from tilecast._errors import reason_of
from tilecast._results.builder import build_result
from tilecast._results.run import simulate


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, list(shape), "ND")


def kernel(chip):
    x, y = gm(8, 4096), gm(8, 4096)
    with chip.op("exp"):
        for core in chip.blocks(4, "aiv"):
            queue = Queue("UB", 2)
            mstx.range_push("rows")
            for row in (core, core + 4):
                tile = queue.next()
                tile.load(x[row], set_value=1)
                set_flag("PIPE-MTE2", "PIPE-V", 0)
                wait_flag("PIPE-MTE2", "PIPE-V", 0)
                y[row].load(vexp(tile, Tensor("UB", "FP16", [4096], "ND", address=0))()[0])
            mstx.range_pop()
    with Core("aic0"):
        a, b = (Tensor(name, "FP16", [16, 16], "NZ", is_inited=True) for name in ("L0A", "L0B"))
        gm(16, 16, dtype="FP32").load(mmad(a, b, Tensor("L0C"))()[0])


def recorded(name="910B1", **options):
    chip = Chip(name, **options)
    with record(chip) as block:
        kernel(chip)
    return block.program


def result_of(name="910B1", **options):
    with Chip(name, quiet=True, **options) as chip:
        kernel(chip)
    return chip.result


def test_a_program_is_simulated_again_with_another_chip_or_options():
    program = recorded()
    assert build_result(simulate(program, load_chip("910B4"))) == result_of("910B4")
    assert build_result(simulate(program, warm_l2=True)) == result_of(l2="warm")
    assert build_result(simulate(program)) == result_of()


def test_a_program_gives_the_same_result_in_another_process():
    script = (
        "import pickle, sys\n"
        "from tilecast._results import builder, run\n"
        "result = builder.build_result(run.simulate(pickle.load(sys.stdin.buffer)))\n"
        "pickle.dump(result, sys.stdout.buffer)"
    )
    sent = pickle.dumps(recorded(freq_mhz=1000))
    child = subprocess.run(
        [sys.executable, "-c", script], input=sent, capture_output=True, check=True
    )
    assert pickle.loads(child.stdout) == result_of(freq_mhz=1000)


def test_a_chip_that_cannot_run_a_program_refuses_it():
    with pytest.raises(tilecast.Error, match="no path from L0C to GM"):
        simulate(recorded(), load_chip("910A"))


def test_recording_can_stop_after_the_first_block():
    chip = Chip("910B1")
    with record(chip, most_blocks=1) as block:
        assert list(chip.blocks(30, "aic")) == [0]
    assert block.program.ops[0].blocks == {"aic": 30}


def overflow():
    Tensor("UB").load(gm(1 << 20))


def test_findings_are_data_and_warnings_are_their_texts():
    with Chip("310P3", quiet=True) as chip:
        overflow()
    found, assumed = chip.result.findings
    line = overflow.__code__.co_firstlineno + 1
    assert (found.kind, found.file, found.line) == ("overflow", __file__, line)
    assert (assumed.kind, assumed.file, assumed.line) == ("assumed-timing", "", 0)
    assert chip.result.warnings == [f"{__file__}:{line}: {found.message}", assumed.message]
    assert json.loads(json.dumps(dataclasses.asdict(chip.result)))["findings"][0]["line"] == line


def test_errors_keep_their_parts_whatever_the_file_is_called():
    code = compile("Tensor('L1').load(gm(1 << 20))", "a:1: UB overflows: b.py", "exec")
    with pytest.raises(tilecast.CapacityError) as caught, Chip("910B1", strict=True):
        exec(code)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.buffer == "L1"
    assert reason_of(error).startswith("L1 overflows")


def test_a_recording_leaves_outer_tensors_as_it_found_them():
    x, y, tile = Tensor.from_numpy(np.ones(64, np.float16)), gm(64), Tensor("UB")
    with record(Chip("910B1")):
        tile.load(y, set_value=3)
        x[:32].load(tile[:32])
        y.set_invalid()
    assert (tile.size, tile.dtype, tile.valid, tile.tensor_value) == (None, None, False, -1)
    assert y.valid
    assert x.numpy().tolist() == [1] * 64


async def loads(count, core):
    with Core(core):
        for _ in range(count):
            Tensor("UB").load(gm(256))
            await asyncio.sleep(0)


def test_interleaved_tasks_keep_their_own_blocks():
    async def block(count):
        with Chip("910B1", quiet=True) as chip:
            await loads(count, "aiv0")
        return chip.result

    async def both():
        return await asyncio.gather(block(4), block(8))

    assert asyncio.run(both()) == [asyncio.run(block(4)), asyncio.run(block(8))]


def test_tasks_in_one_block_keep_their_own_cores():
    async def both():
        await asyncio.gather(loads(4, "aiv0"), loads(8, "aiv1"))

    with Chip("910B1", quiet=True) as chip:
        asyncio.run(both())
    sizes = [chip.result.pipes[f"aiv{core}-PIPE-MTE2"].size_bytes for core in (0, 1)]
    assert sizes == [4 * 512, 8 * 512]


def gathered(*coroutines):
    async def main():
        return await asyncio.gather(*coroutines)

    return asyncio.run(main())


def test_tasks_may_share_a_core_object():
    core = Core("aiv1")

    async def block():
        with Chip("910B1", quiet=True) as chip:
            with core:
                await asyncio.sleep(0)
            Tensor("UB").load(gm(256))
        return set(chip.result.pipes)

    assert gathered(block(), block()) == [{"PIPE-S", "PIPE-MTE2"}] * 2


def test_tasks_may_not_both_size_one_tensor():
    tile = Tensor("UB")

    async def block(size):
        with Chip("910B1", quiet=True):
            tile.load(gm(size))
            await asyncio.sleep(0)

    with pytest.raises(tilecast.Error, match="another task or thread still has open"):
        gathered(block(8192), block(256))


def test_a_tensor_that_one_candidate_made_is_new_to_the_next():
    buffer = functools.cache(lambda: Tensor("UB"))
    for size in (8192, 256):
        with record(Chip("910B1")):
            buffer().load(gm(size))
            assert buffer().shape == (size,)


def test_a_block_stays_open_from_one_notebook_cell_to_the_next():
    chip = Chip("910B1", quiet=True)
    cells = [
        chip.__enter__,
        Core("aiv3").__enter__,
        lambda: Tensor("UB").load(gm(256)),
        lambda: chip.__exit__(None, None, None),
    ]
    for cell in cells:
        contextvars.copy_context().run(cell)
    assert chip.result.pipes["aiv3-PIPE-MTE2"].size_bytes == 512


def test_a_task_that_outlives_its_block_is_outside_it():
    async def later():
        with pytest.raises(tilecast.Error, match="must stand inside"):
            Chip.current()

    async def main():
        with Chip("910B1", quiet=True):
            task = asyncio.create_task(later())
        await task

    asyncio.run(main())


@pytest.mark.parametrize(
    "refer", [lambda t: t, lambda t: t[:16][:8], lambda t: vexp(t, t), lambda t: t.size]
)
@pytest.mark.parametrize("kind", [Tensor, type("Tile", (Tensor,), {})])
def test_a_tensor_in_a_cycle_is_freed(kind, refer):
    tile = kind("UB", "FP16", [4096], "ND")
    tile.peer = refer(tile)
    reference = weakref.ref(tile)
    del tile
    gc.collect()
    assert reference() is None


def test_slices_of_a_huge_tensor_do_not_alias():
    cache = gm(1 << 12, 1 << 16, 256)  # pages 0 and 256 lie 2**32 elements apart

    def races(page):
        with Chip("910B1", quiet=True) as chip:
            for core in chip.blocks(2, "aiv"):
                cache[core * page, 0].load(Tensor("UB", "FP16", [256], "ND", is_inited=True))
        return [finding.kind for finding in chip.result.findings]

    assert (races(256), races(0)) == ([], ["race"])


def test_a_huge_tensor_is_timed_as_a_small_one():
    def elapsed_us(rows):
        with Chip("910B1", quiet=True) as chip:
            Tensor("UB").load(gm(rows, 4096)[rows - 8 :])
        return chip.result.elapsed_us

    assert elapsed_us(1 << 27) == elapsed_us(16)


def test_limits_of_size():
    with pytest.raises(tilecast.Error, match=f"limit of {1 << 40} elements"):
        gm(1 << 40, 1 << 40)
    with pytest.raises(tilecast.Error, match="in one instruction"), Chip("910B1"):
        Tensor("UB").load(gm(1 << 32))
    with pytest.raises(tilecast.Error, match="check values on a smaller"), Chip("910B1"):
        tile = Tensor("UB")
        tile.load(Tensor.from_numpy(np.ones(16, np.float16)))
        gm(1 << 36)[:16].load(tile)


bounds = st.none() | st.integers(-12, 12) | st.sampled_from([-(1 << 70), 1 << 70])


@given(bounds, bounds, bounds.filter(lambda step: step != 0))
def test_slicing_follows_python(start, stop, step):
    view, wanted = gm(9)[start:stop:step], range(9)[start:stop:step]
    assert view.shape == (len(wanted),)
    assert [view._layout[1] + i * view.strides[0] for i in range(len(wanted))] == list(wanted)
