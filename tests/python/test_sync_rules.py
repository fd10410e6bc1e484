"""The chip's rules for flags, barriers, queues and shared bytes."""

import random
from contextlib import suppress

import pytest

import tilecast
from dsl_support import filled, gm, loaded, refused, toy, toy_cycles
from tilecast import (
    Chip,
    Core,
    Queue,
    Tensor,
    cross_core_set_flag,
    cross_core_wait_flag,
    mmad,
    pipe_barrier,
    scalar,
    set_flag,
    sync_all,
    vabs,
    vadd,
    vector_dup,
    wait_flag,
)

OTHERS = ("assumed-timing", "mixed-core")


def judge(kernel, name="910B3", **options):
    """Each kind of finding, and whether a strict run refuses the kernel."""
    with Chip(name, quiet=True, **options) as chip:
        kernel()
    kinds = [f.kind for f in chip.result.findings if "is assumed" not in f.message]
    is_refused = True
    with suppress(tilecast.Error):
        with Chip(name, quiet=True, strict=True, **options):
            kernel()
        is_refused = False
    return [kind for kind in kinds if kind not in OTHERS], is_refused


CLEAN = ([], False)


def certain(kind):
    return [kind], True


def doubtful(kind):
    return [kind], False


def signal(source, target, event=0):
    set_flag(f"PIPE-{source}", f"PIPE-{target}", event)
    wait_flag(f"PIPE-{source}", f"PIPE-{target}", event)


def at(address, size=128, **options):
    return Tensor("UB", "FP16", [size], "ND", address=address, **options)


def fill(tensor):
    vector_dup(1.0, tensor, list(tensor.shape))()
    return tensor


@pytest.mark.parametrize(
    ("name", "core", "flag", "verdict"),
    [
        ("910B3", "aiv0", ("MTE2", "V", 7), CLEAN),
        ("910B3", "aiv0", ("MTE2", "V", 8), certain("event-id")),
        ("910A", "aic0", ("M", "V", 3), CLEAN),
        ("910A", "aic0", ("M", "V", 4), certain("event-id")),
        ("910B3", "aiv0", ("V", "S"), CLEAN),
        ("910B3", "aic0", ("FIX", "M"), CLEAN),
        ("910B3", "aic0", ("M", "V"), certain("flag-pipes")),
        ("910B3", "aiv0", ("MTE1", "MTE2"), certain("flag-pipes")),
        ("910B3", "aic0", ("MTE3", "M"), doubtful("flag-pipes")),
        ("910B3", "aic0", ("MTE1", "S"), doubtful("flag-pipes")),
        ("910B3", "aic0", ("MTE2", "S"), CLEAN),
        ("910B3", "mine", ("MTE2", "S"), CLEAN),
        ("910B3", "aiv0", ("V", "V"), doubtful("flag-pipes")),
        ("950PR", "aiv0", ("V", "V"), certain("flag-pipes")),
        ("950PR", "aiv0", ("MTE2", "VEC"), CLEAN),
    ],
)
def test_flags_within_a_core(name, core, flag, verdict):
    def kernel():
        with Core(core):
            for _ in range(3):
                signal(*flag)

    assert judge(kernel, name) == verdict
    assert judge(kernel, name, model="mskpp") == CLEAN


@pytest.mark.parametrize(
    ("name", "source", "targets", "idle", "flag", "verdict"),
    [
        ("910B3", "aic1_PIPE-FIX", "aiv2 aiv3", "", 15, CLEAN),
        ("910B3", "aic1_PIPE-FIX", "aiv1", "aic0 aiv0", 0, CLEAN),  # one to one
        ("910B3", "aic0_PIPE-FIX", "aiv17", "", 0, certain("cross-core-group")),
        ("910B3", "aic0_PIPE-FIX", "aiv0", "aiv1", 0, doubtful("cross-core-group")),
        ("950PR", "aic0_PIPE-FIX", "aiv0", "aiv1", 0, CLEAN),
        ("910B3", "aiv2_PIPE-MTE3", "aiv3", "aiv0", 0, CLEAN),
        ("910B3", "aiv2_PIPE-MTE3", "aiv0", "aiv3", 0, certain("cross-core-group")),
        ("910B3", "aic0_PIPE-FIX", "aic1 aic2", "", 0, CLEAN),
        ("910A", "aic0_PIPE-MTE3", "aic1", "", 0, certain("cross-core-group")),
        ("910B3", "aic0_PIPE-S", "aiv0", "", 0, certain("cross-core-pipe")),
        ("950PR", "aic0_PIPE-S", "aiv0", "", 0, CLEAN),
        ("910B3", "aic0_PIPE-V", "aiv0", "", 0, certain("flag-pipes")),
        ("910B3", "aic0_PIPE-FIX", "aiv0", "", 16, doubtful("cross-core-id")),
    ],
)
def test_flags_from_pipe_to_pipe_between_cores(name, source, targets, idle, flag, verdict):
    def kernel():
        for core in idle.split():
            with Core(core):
                scalar(1)
        for core in targets.split():
            set_flag(source, f"{core}_PIPE-MTE2", flag)
            wait_flag(source, f"{core}_PIPE-MTE2", flag)

    assert judge(kernel, name) == verdict


@pytest.mark.parametrize(
    ("steps", "lead", "cube_cycles", "verdict"),
    [
        (15, None, 1, CLEAN),
        (17, None, 1, certain("cross-core-counter")),
        (16, None, 50_000, doubtful("cross-core-counter")),
        (40, 15, 1, CLEAN),
        (40, 16, 50_000, doubtful("cross-core-counter")),
    ],
)
def test_a_counter_is_judged_by_what_orders_it(steps, lead, cube_cycles, verdict):
    def kernel():
        with Core("aic0"):
            for step in range(steps):
                if lead and step >= lead:
                    cross_core_wait_flag(1)
                scalar(cube_cycles)
                cross_core_set_flag(2, "PIPE-FIX", 0)
        with Core("aiv0"):
            for step in range(steps):
                scalar(5000)
                cross_core_wait_flag(0)
                if lead and step < steps - lead:
                    cross_core_set_flag(2, "PIPE-MTE3", 1)

    kinds, is_refused = judge(kernel)
    assert (kinds[:1], is_refused) == verdict  # the flag back may run ahead too


@pytest.mark.parametrize(
    ("blocks", "callers", "cubes", "verdict"),
    [
        (40, 40, 0, CLEAN),
        (40, 40, 20, CLEAN),
        (40, 39, 0, certain("barrier-skipped")),
        (80, 80, 0, certain("barrier-blocks")),
    ],
)
def test_barriers(blocks, callers, cubes, verdict):
    def kernel():
        for _ in Chip.current().blocks(cubes, "aic"):
            scalar(1)
        for block in Chip.current().blocks(blocks, "aiv"):
            scalar(1)
            if block < callers:
                sync_all()

    assert judge(kernel) == verdict


@pytest.mark.parametrize(
    ("name", "depths", "turns", "verdict"),
    [
        ("910B3", [8], 20, CLEAN),
        ("910B3", [9], 20, certain("queue-events")),
        ("910B3", [12], 2, doubtful("queue-events")),
        ("910A", [5], 20, certain("queue-events")),
        ("910B3", [2] * 4, 20, CLEAN),
        ("910B3", [2] * 5, 20, doubtful("queue-events")),
    ],
)
def test_each_buffer_of_a_queue_takes_an_event_id(name, depths, turns, verdict):
    def kernel():
        for _ in range(2):  # the first queues have ended before the second begin
            queues = [Queue("UB", depth) for depth in depths]
            results = Queue("UB", 2)
            for _ in range(turns):
                for queue in queues:
                    tile = queue.next()
                    tile.load(gm(128))
                    gm(128).load(vabs(tile, results.next())()[0])

    assert judge(kernel, name) == verdict
    assert judge(kernel, name, model="mskpp") == CLEAN


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("ahead", [0, 1, 2, 3])
def test_a_queue_holds_as_many_live_tensors_as_its_depth(depth, ahead):
    def kernel():
        queue, tiles = Queue("UB", depth), []
        for step in range(8):
            tiles.append(queue.next())
            tiles[-1].load(gm(128))
            if step >= ahead:
                vabs(tiles[step - ahead][:64], Tensor("UB"))()

    assert judge(kernel) == (CLEAN if ahead < depth else certain("queue-depth"))


def test_asking_a_queue_early_or_using_it_on_many_cores_is_no_fault():
    def kernel():
        queue = Queue("UB", 1)
        for _ in Chip.current().blocks(4, "aiv"):
            first, second = queue.next(), queue.next()
            first.load(gm(128))
            vabs(first, first)()
            second.load(gm(128))
            vadd(second, second, second)()

    assert judge(kernel) == CLEAN


# Flags by mode. On the toy chip a set and a wait take 1 cycle each, and the crossing 50.


def times_after_waiting(work_cycles, mode, setters, waiters):
    """For each waiter, when its wait ends."""
    times = []
    for watched in waiters:
        with toy() as chip:
            for core, cycles in work_cycles.items():
                with Core(core):
                    scalar(cycles)
                    if core in setters:
                        cross_core_set_flag(mode, "PIPE-MTE2", 3)
                    if core in waiters:
                        cross_core_wait_flag(3)
                    if core == watched:
                        scalar(10_000)
        assert not chip.result.findings
        times.append(toy_cycles(chip) - 10_000)
    return times


def test_each_mode_waits_for_its_own_group():
    work = {"aic0": 700, "aic1": 50, "aiv0": 100, "aiv1": 200, "aiv2": 400, "aiv3": 300}
    cubes, vectors = list(work)[:2], list(work)[2:]
    assert times_after_waiting(work, 0, vectors, vectors) == [452] * 4
    assert times_after_waiting(work, 0, work, work) == [752] * 2 + [452] * 4
    assert times_after_waiting(work, 1, vectors, vectors) == [252, 252, 452, 452]
    assert times_after_waiting(work, 2, vectors, cubes) == [701, 452]
    assert times_after_waiting(work, 2, cubes, vectors) == [752, 752, 401, 301]


def test_work_between_a_set_and_its_wait_holds_no_other_core():
    with toy() as chip:
        for block in chip.blocks(4, "aiv"):
            cross_core_set_flag(0, "PIPE-MTE3", 0)
            scalar(1000 if block == 0 else 1)
            cross_core_wait_flag(0)
            scalar(1 if block == 0 else 2000)
    assert toy_cycles(chip) == 1 + 50 + 1 + 2000


@pytest.mark.parametrize(("flag", "verdict"), [(16, CLEAN), (0, certain("race"))])
def test_mode_4_orders_one_vector_core(flag, verdict):
    def kernel():
        work = gm(16, 16, dtype="FP32")
        with Core("aic0"):
            work.load(filled("L0C", 16, 16, dtype="FP32", format="NZ"))
            cross_core_set_flag(4, "PIPE-FIX", flag)
        for half in (0, 1):
            with Core(f"aiv{half}"):
                scalar(1)
                if half == flag // 16:
                    cross_core_wait_flag(0, mode=4, pipe="PIPE-MTE2")
                if half == 1:
                    loaded("UB", work)

    assert judge(kernel, "950PR") == verdict


def test_a_wait_that_never_ends_names_the_core_that_is_missing():
    with refused("cross_core_wait_flag(2)", "aiv3, which makes 0", error=tilecast.DeadlockError):  # noqa: SIM117
        with toy() as chip:
            for block in chip.blocks(4, "aiv"):
                if block < 3:
                    cross_core_set_flag(0, "PIPE-MTE3", 2)
                cross_core_wait_flag(2)
    with refused("cycle", "cross_core_set_flag(1, PIPE-V, 2)", error=tilecast.DeadlockError):  # noqa: SIM117
        with toy() as chip:
            for _ in chip.blocks(2, "aiv"):
                cross_core_wait_flag(2)
                cross_core_set_flag(1, "PIPE-V", 2)


@pytest.mark.parametrize(
    ("name", "core", "mode", "pipe", "flag", "text"),
    [
        ("910B3", "aiv0", 3, "PIPE-V", 0, "0, 1, 2 or 4"),
        ("910B3", "aiv0", 4, "PIPE-V", 0, "no mode 4"),
        ("310P3", "aic0", 0, "PIPE-V", 0, "no cross-core flags"),
        ("910B3", "aic0", 1, "PIPE-FIX", 0, "is a cube core"),
        ("910B3", "mine", 0, "PIPE-V", 0, "a kind and a number"),
        ("910B3", "aiv0", 0, "aiv0_PIPE-V", 0, "prefix"),
        ("910B3", "aiv0", 0, "PIPE-ALL", 0, "PIPE-ALL"),
        ("910B3", "aiv0", 0, "PIPE-V", -1, "flag_id is -1"),
    ],
)
def test_bad_calls_are_refused(name, core, mode, pipe, flag, text):
    with refused(text), Chip(name, quiet=True), Core(core):
        cross_core_set_flag(mode, pipe, flag)


def test_the_trace_names_the_mode(tmp_path):
    with toy(output_dir=tmp_path) as chip:
        chip.enable_trace()
        for _ in chip.blocks(2, "aiv"):
            cross_core_set_flag(1, "PIPE-MTE3", 5)
            cross_core_wait_flag(5)
    text = next(tmp_path.rglob("trace.json")).read_text()
    assert '"aiv1:PIPE:MTE3,MODE:1,FLAGID:5"' in text
    assert text.count('"name":"CROSS_CORE_WAIT_FLAG"') == 2


# Shared bytes.


@pytest.mark.parametrize(("address", "cycles"), [(0, 180 + 10), (2560, 180)])
def test_automatic_sync_orders_tensors_by_their_bytes(address, cycles):
    with toy() as chip:
        gm().load(filled("UB", 2560, address=0)[:1280])
        vabs(filled("UB", address=8192), at(address, 1280))()
    assert (toy_cycles(chip), chip.result.findings) == (cycles, [])


@pytest.mark.parametrize(
    ("rewritten", "read", "verdict"),
    [
        ([], slice(0, 128), CLEAN),
        ([], slice(0, 144), certain("overwritten")),
        ([slice(128, 192)], slice(0, 256), certain("overwritten")),
        ([slice(128, 192), slice(192, 256)], slice(0, 256), CLEAN),
    ],
)
def test_only_reading_overwritten_bytes_is_a_fault(rewritten, read, verdict):
    def kernel():
        first = fill(at(0, 256))
        gm(128).load(fill(at(256)))
        for part in rewritten:
            fill(first[part])
        vabs(first[read], Tensor("UB"))()

    assert judge(kernel) == verdict


def test_a_dump_of_overwritten_bytes_is_not_silent():
    def kernel():
        first = fill(at(0))
        fill(at(0))
        tilecast.dump_tensor(first, 0, 8)

    assert judge(kernel) == doubtful("overwritten")


def test_a_barrier_in_a_partial_wave_blames_the_blocks():
    with refused("more blocks than cores", error=tilecast.DeadlockError), toy() as chip:
        for _ in chip.blocks(6, "aiv"):
            sync_all()


def test_reading_through_another_tensor_is_not_silent():
    def kernel():
        fill(at(0))
        gm(128).load(at(0, is_inited=True))

    assert judge(kernel) == doubtful("overwritten")


@pytest.mark.parametrize(
    ("between", "verdict"),
    [
        (lambda: None, doubtful("pipe-barrier")),
        (lambda: signal("MTE2", "V"), doubtful("pipe-barrier")),
        (lambda: pipe_barrier("PIPE-V"), doubtful("pipe-barrier")),
        (lambda: pipe_barrier("PIPE-MTE2"), CLEAN),
        (pipe_barrier, CLEAN),
        (sync_all, CLEAN),
        (lambda: (signal("MTE2", "V"), signal("V", "MTE2")), CLEAN),
        (lambda: (cross_core_set_flag(0, "PIPE-MTE2", 0), cross_core_wait_flag(0)), CLEAN),
    ],
)
def test_copies_to_the_same_bytes_need_a_barrier(between, verdict):
    def kernel():
        with Core("aiv0"):
            at(0).load(gm(128))
            between()
            at(128).load(gm(128))

    assert judge(kernel, sync="manual") == verdict
    assert judge(kernel) == CLEAN


@pytest.mark.parametrize(("n", "verdict"), [(144, doubtful("pipe-barrier")), (160, CLEAN)])
def test_only_small_mmads_need_a_barrier(n, verdict):
    def kernel():
        x, y = filled("L0A", 16, 16, format="NZ"), filled("L0B", 16, n, format="NZ")
        total = Tensor("L0C")
        for _ in range(3):
            mmad(x, y, total)()

    assert judge(kernel, sync="manual") == verdict


def test_the_vector_pipe_is_checked_only_on_request():
    def kernel():
        gm(128).load(filled("UB", 128))
        vabs(fill(at(0)), at(512))()

    options = {"sync": "manual", "vector_barriers": "manual"}
    assert judge(kernel, sync="manual") == CLEAN
    assert judge(kernel, **options) == doubtful("pipe-barrier")
    (row,) = tilecast.sweep(lambda n: kernel(), {"n": [1]}, chip="910B3", **options).rows
    assert any("pipe_barrier" in text for text in row.warnings)
    with refused('needs sync="manual"'):
        Chip("910B3", vector_barriers="manual")


# Seeded random kernels: legal as they stand, or with one fault planted.

FAULTS = {  # the last kind must be named
    "event-id": ["event-id"],
    "own-pipe": ["flag-pipes"],
    "no-barrier": ["pipe-barrier"],
    "no-flag": ["pipe-barrier", "race"],  # nothing then tells the next copy that this one ended
    "no-meeting": ["race"],
    "overlap": ["overwritten"],
    "scalar-set": ["cross-core-pipe"],
    "high-id": ["cross-core-id"],
    "no-wait": ["flag-not-awaited"],
    "skipped": ["barrier-skipped"],
}


def random_kernel(seed, fault):
    """Vector cores pass tiles round their group through GM."""
    rng = random.Random(seed)
    cores, steps, mode = 2 * rng.randint(1, 4), rng.randint(2, 20), rng.choice([0, 1])
    size, bad_core, bad_step = 16 * rng.randint(2, 9), rng.randrange(cores), rng.randrange(steps)
    flags, work = [rng.randrange(11) for _ in range(steps)], gm(steps + 1, cores, size)

    def plant(name):
        return fault == name and (core, step) == (bad_core, bad_step)

    for core in Chip.current().blocks(cores, "aiv"):
        for step in range(steps):
            base = 32 * rng.randrange(8)
            x, y = at(base, size), at(base + 2 * size, size)
            x.load(work[step][core ^ 1 if mode else (core + 1) % cores])
            if plant("no-barrier"):
                x.load(gm(size))
            if not plant("no-flag"):
                signal("MTE2", "V", 8 if plant("event-id") else rng.randrange(8))
            if plant("own-pipe"):
                signal("V", "V")
            if plant("overlap"):
                fill(at(base + 32, 16))
            scalar(rng.randrange(300))
            vabs(x, y)()
            signal("V", "MTE3", rng.randrange(8))
            work[step + 1][core].load(y)
            pipe = "PIPE-MTE2" if fault == "no-meeting" else "PIPE-MTE3"
            pipe = "PIPE-S" if plant("scalar-set") else pipe
            if pipe == "PIPE-S":
                pipe_barrier()
            cross_core_set_flag(mode, pipe, flags[step] + 16 * plant("high-id"))
            cross_core_wait_flag(flags[step])
            if fault == "no-meeting":
                pipe_barrier()
        if fault == "no-wait":
            cross_core_set_flag(mode, "PIPE-MTE3", 15)
        if fault != "skipped" or core != bad_core:
            sync_all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_random_kernels_are_clean_unless_a_fault_is_planted(seed, fault):
    name = "950PR" if seed % 3 == 0 else "910B3"
    kinds, _ = judge(lambda: random_kernel(seed, fault), name, sync="manual")
    allowed = FAULTS.get(fault, [])
    assert set(allowed[-1:]) <= set(kinds) <= set(allowed)


def kinds_found(kernel, name="910B1", **options):
    with tilecast.Chip(name, quiet=True, **options) as chip:
        kernel(chip)
    return [finding.kind for finding in chip.result.findings]


@pytest.mark.parametrize(("second", "kinds"), [("max", []), ("min", ["race"]), ("add", ["race"])])
def test_only_like_atomics_commute(second, kinds):
    def kernel(chip):
        total = Tensor("GM", "FP32", [64], "ND")
        for core in chip.blocks(2, "aiv"):
            tile = Tensor("UB", "FP32", [64], "ND", is_inited=True)
            total.load(tile, atomic=second if core else "max")

    assert kinds_found(kernel) == kinds


@pytest.mark.parametrize("has_flag", [False, True])
def test_a_scalar_write_needs_a_flag(has_flag):
    def kernel(chip):
        for _ in chip.blocks(1, "aiv"):
            tile = Tensor("UB", "FP32", [64], "ND", is_inited=True)
            tile.set_value(3, 1.0)
            if has_flag:
                set_flag("PIPE-S", "PIPE-V", 0)
                wait_flag("PIPE-S", "PIPE-V", 0)
            tilecast.vabs(tile, tile)()

    assert kinds_found(kernel, sync="manual") == ([] if has_flag else ["scalar-write"])


def loaded_at(memory, address, source, format=None):
    tensor = Tensor(memory, format=format, address=address)
    tensor.load(source)
    return tensor


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(
    ("memory", "name"),
    [("L1", "910B3"), ("L0A", "910B3"), ("L0A", "950PR_9579"), ("L0B", "910B3"), ("L0C", "910B3")],
)
def test_slices_of_fractals_are_compared_by_their_bytes(memory, name, seed):
    rng = random.Random(seed)
    height, width = rng.randint(2, 4), rng.randint(2, 4)  # in fractals
    top, bottom = sorted(rng.sample(range(height + 1), 2))
    left, right = sorted(rng.sample(range(width + 1), 2))
    hit = rng.randrange(height * width)
    missing_rows = rng.choice([0, 5])
    by_columns = memory in ("L1", "L0C") or name.startswith("950")
    row, column = divmod(hit, height)[::-1] if by_columns else divmod(hit, width)

    def operand(side, rows, columns):
        return filled(side, rows, columns, format="NZ")

    def place(fractal, rows, columns):
        if memory != "L0C":
            source = gm(rows, columns) if memory == "L1" else operand("L1", rows, columns)
            return loaded_at(memory, 512 * fractal, source, "NZ")
        sums = Tensor("L0C", address=1024 * fractal)
        return mmad(operand("L0A", rows, 16), operand("L0B", 16, columns), sums)()[0]

    def kernel():
        whole = place(0, 16 * height - missing_rows, 16 * width)
        place(hit, 16, 16)
        part = whole[16 * top : 16 * bottom, 16 * left : 16 * right]
        rows, columns = part.size
        if memory == "L1":
            loaded("L0A", part)
        elif memory == "L0A":
            mmad(part, operand("L0B", columns, 16), Tensor("L0C"))()
        elif memory == "L0B":
            mmad(operand("L0A", 16, rows), part, Tensor("L0C"))()
        else:
            gm(rows, columns, dtype="FP32").load(part)

    is_hit = top <= row < bottom and left <= column < right
    assert judge(kernel, name) == (certain("overwritten") if is_hit else CLEAN)


@pytest.mark.parametrize(
    ("address", "size", "rows", "is_hit"),
    [(384, 16, slice(None), True), (0, 128, slice(4, None), False), (256, 16, slice(4, 5), True)],
)
def test_padded_rows_are_compared_by_their_bytes(address, size, rows, is_hit):
    def kernel():
        tile = loaded_at("UB", 0, gm(8, 1000)[:, :17])[rows]  # 64 B a row
        loaded_at("UB", address, gm(size))
        gm(*tile.size).load(tile)

    assert judge(kernel) == (certain("overwritten") if is_hit else CLEAN)


@pytest.mark.parametrize(
    ("part", "races"), [((slice(None), slice(32, 64)), False), ((slice(32, 64), slice(32)), True)]
)
def test_races_between_fractal_tensors_go_by_their_bytes(part, races):
    def kernel():
        with Core("aic0"):
            first = loaded_at("L1", 0, gm(64, 64), "NZ")
            set_flag("PIPE-MTE2", "PIPE-MTE1", 0)
            wait_flag("PIPE-MTE2", "PIPE-MTE1", 0)
            loaded("L0A", first[part])
            pipe_barrier("PIPE-MTE2")
            loaded_at("L1", 0, gm(64, 32), "NZ")

    assert judge(kernel, sync="manual") == (certain("race") if races else CLEAN)
