import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilecast
from dsl_support import toy
from tilecast import (
    Chip,
    Core,
    Queue,
    RaceError,
    Tensor,
    pipe_barrier,
    set_flag,
    sync_all,
    vabs,
    wait_flag,
)
from value_helpers import here, loaded


def gm(size=(256,)):
    return Tensor("GM", "FP32", size, "ND")


def ub(size=(256,)):
    return Tensor("UB", "FP32", size, "ND", is_inited=True)


def flag(source, target):
    set_flag(source, target, 0)
    wait_flag(source, target, 0)


def races_of(chip):
    return [warning for warning in chip.result.warnings if ": race: " in warning]


def flags_named(chip):
    return {re.search(r'set_flag\("(.*?)", "(.*?)"', race).groups() for race in races_of(chip)}


def test_a_missing_flag_names_both_lines_and_the_flag():
    with toy(sync="manual") as chip:
        x, load_line = ub(), here(1)
        x.load(gm())
        vabs(x, ub())()
        read_line = here(-1)
    assert chip.result.warnings == [
        f"{read_line}: race: MOV-GM_TO_UB on PIPE-MTE2 at {load_line} writes and VABS on PIPE-V at "
        f"{read_line} reads the same bytes of UB([256],FP32,ND), and nothing orders them. Add "
        'set_flag("PIPE-MTE2", "PIPE-V", id) after the first and '
        'wait_flag("PIPE-MTE2", "PIPE-V", id) before the second'
    ]


def test_a_race_is_an_error_when_strict():
    with pytest.raises(RaceError, match="nothing orders them"), toy(sync="manual", strict=True):
        vabs(loaded(gm()), ub())()


def test_a_race_is_shown_as_a_warning():
    with (
        pytest.warns(tilecast.TilecastWarning, match="race"),
        tilecast.Chip("Ascend910B1", sync="manual"),
    ):
        vabs(loaded(gm()), ub())()


def test_accesses_far_apart_in_time_still_race():
    with toy(sync="manual") as chip:
        x = loaded(gm())
        tilecast.scalar(1_000_000)
        vabs(x, ub())()
    assert flags_named(chip) == {("PIPE-MTE2", "PIPE-V")}


@pytest.mark.parametrize(
    ("between", "is_ordered"),
    [
        (lambda: flag("PIPE-MTE2", "PIPE-V"), True),
        (lambda: pipe_barrier("PIPE-ALL"), True),
        (lambda: flag("PIPE-MTE2", "PIPE-S"), True),
        (lambda: (flag("PIPE-MTE2", "PIPE-MTE3"), flag("PIPE-MTE3", "PIPE-V")), True),
        (sync_all, True),
        (lambda: flag("PIPE-V", "PIPE-MTE2"), False),
        (lambda: (flag("PIPE-MTE3", "PIPE-V"), flag("PIPE-MTE2", "PIPE-MTE3")), False),
        (lambda: pipe_barrier("PIPE-V"), False),
        (lambda: pipe_barrier("PIPE-MTE2"), False),
    ],
)
def test_what_orders_a_load_and_its_reader(between, is_ordered):
    with toy(sync="manual") as chip:
        x = loaded(gm())
        between()
        vabs(x, ub())()
    assert (races_of(chip) == []) == is_ordered


LOOP_FLAGS = [("MTE2", "V"), ("V", "MTE2"), ("V", "MTE3"), ("MTE3", "V")]


def double_buffered_abs(source, out, missing):
    def signal(call, route, slot):
        if route != missing:
            call(f"PIPE-{route[0]}", f"PIPE-{route[1]}", slot)

    inputs, outputs = Queue("UB", 2), Queue("UB", 2)
    filled, consumed, computed, drained = LOOP_FLAGS
    for slot, route in itertools.product(range(2), (consumed, drained)):
        signal(set_flag, route, slot)
    for row in range(source.shape[0]):
        slot, x, y = row % 2, inputs.next(), outputs.next()
        signal(wait_flag, consumed, slot)
        x.load(source[row])
        signal(set_flag, filled, slot)
        signal(wait_flag, filled, slot)
        signal(wait_flag, drained, slot)
        vabs(x, y)()
        signal(set_flag, consumed, slot)
        signal(set_flag, computed, slot)
        signal(wait_flag, computed, slot)
        out[row].load(y)
        signal(set_flag, drained, slot)
    for slot, route in itertools.product(range(2), (consumed, drained)):
        signal(wait_flag, route, slot)


@pytest.mark.parametrize("missing", LOOP_FLAGS)
def test_a_double_buffered_loop_asks_for_just_the_flag_that_it_lacks(missing):
    with toy(sync="manual") as chip:
        double_buffered_abs(gm([8, 64]), gm([8, 64]), missing)
    assert flags_named(chip) == {(f"PIPE-{missing[0]}", f"PIPE-{missing[1]}")}


def test_a_loop_with_all_its_flags_is_clean_and_right():
    data, out = np.linspace(-9, 9, 512, dtype=np.float32).reshape(8, 64), gm([8, 64])
    with toy(sync="manual") as chip:
        double_buffered_abs(Tensor.from_numpy(data), out, missing=None)
    assert not chip.result.warnings
    np.testing.assert_array_equal(out.numpy(), abs(data))


def test_reuse_of_an_address_by_placement_neither_races_nor_hides_a_race():
    with toy(sync="manual") as chip:
        shared = gm([8])
        shared.load(ub([12000])[:8])
        ub([12000])[:8].load(shared)  # takes over the first tensor's bytes, so it waits for them
    assert flags_named(chip) == {("PIPE-MTE3", "PIPE-MTE2")}
    assert "GM([8]" in races_of(chip)[0]


@pytest.mark.parametrize("sync", ["auto", "manual"])
class TestBetweenCores:
    @pytest.mark.parametrize(("width", "count"), [(16, 0), (17, 1)])
    def test_column_tiles_race_only_where_they_overlap(self, sync, width, count):
        out = gm([8, 80])
        with toy(sync=sync) as chip:
            for block in chip.blocks(4, "aiv"):
                out[:, block * 16 : block * 16 + width].load(ub([8, width]))
        assert len(races_of(chip)) == count

    def test_atomic_adds_race_only_with_other_accesses(self, sync):
        out = gm()
        with toy(sync=sync) as adding:
            for _ in adding.blocks(4, "aiv"):
                out.load(ub(), atomic_add=True)
        with toy(sync=sync) as zeroing:
            for block in zeroing.blocks(4, "aiv"):
                out.load(ub(), atomic_add=block > 0)
        assert (len(races_of(adding)), len(races_of(zeroing))) == (0, 1)

    def test_operators_are_ordered(self, sync):
        shared = gm()
        with toy(sync=sync) as chip:
            with chip.op("write"), Core("aiv0"):
                shared.load(ub())
            with chip.op("read"), Core("aiv1"):
                ub().load(shared)
        assert races_of(chip) == []

    def test_the_flag_that_is_named_ends_the_race(self, sync):
        def record(route):
            shared = gm()
            with toy(sync=sync) as chip:
                with Core("aiv0"):
                    shared.load(ub())
                    if route:
                        set_flag(*route, 0)
                with Core("aiv1"):
                    if route:
                        wait_flag(*route, 0)
                    ub().load(shared)
            return flags_named(chip)

        (route,) = record(None)
        assert route == ("aiv0_PIPE-MTE3", "aiv1_PIPE-MTE2")
        assert record(route) == set()

    def test_work_outside_any_core_is_sent_to_sync_all(self, sync):
        shared = gm()
        with toy(sync=sync) as chip:
            shared.load(ub())
            with Core("aiv1"):
                ub().load(shared)
        assert races_of(chip)[0].endswith("Call sync_all() between them, outside any Core")


@pytest.mark.parametrize(("writer", "is_named"), [("aic0", True), ("aiv1", False)])
def test_mode_2_is_offered_between_a_cube_and_a_vector_core(writer, is_named):
    shared = gm()
    with Chip("910B3", quiet=True) as chip:
        with Core(writer):
            shared.load(Tensor("L1" if is_named else "UB", "FP32", shared.size, "ND", True))
        with Core("aiv0"):
            Tensor("UB").load(shared)
    assert ("cross_core_set_flag in mode 2" in races_of(chip)[0]) == is_named


def test_a_race_among_many_tiles_is_found():
    out = gm([512, 512])
    with toy() as chip:
        for block in chip.blocks(4, "aiv"):
            tile = ub([8, 8])
            for row, column in itertools.product(range(block * 8, 512, 32), range(0, 512, 8)):
                out[row : row + 8, column : column + 8].load(tile)
        with Core("aiv0"):
            stray_line = here(1)
            out[300:301, 77:78].load(ub([1, 1]))
    (race,) = races_of(chip)
    assert race.startswith(stray_line)


@pytest.mark.parametrize(("lines", "ending"), [(8, "14 more pairs"), (40, "stopped early")])
def test_the_list_of_races_is_cut_short(lines, ending):
    script = "x.load(source)\n" * lines + "vabs(x, y)()\n" * lines
    with toy(sync="manual") as chip:
        exec(script, {"x": ub(), "y": ub(), "source": gm(), "vabs": vabs})
    assert len(races_of(chip)) == 50
    assert ending in chip.result.warnings[-1]


# Random programs, against happens-before worked out by brute force.

PIPES = ["MTE2", "V", "MTE3"]
CORES = 3
cores = st.integers(0, CORES - 1)
spans = st.sampled_from([(0, 2), (2, 4), (1, 3), (0, 4)])
boxes = st.tuples(spans, spans)
accesses = st.tuples(
    st.sampled_from(["load", "abs", "store", "add"]), cores, boxes, st.integers(0, 1)
)
flags = st.tuples(st.just("flag"), cores, st.sampled_from(PIPES), cores, st.sampled_from(PIPES))
barriers = st.one_of(st.tuples(st.just("barrier"), cores), st.just(("sync_all",)))
steps = st.lists(st.one_of(accesses, accesses, flags, flags, barriers), min_size=2, max_size=14)


class Model:
    """A script, and for each of its instructions the set of those that happen before it."""

    def __init__(self, manual):
        self.manual = manual
        self.lines = [[] for _ in range(CORES)]  # (text, node or None) by core
        self.seen = {lane: set() for lane in itertools.product(range(CORES), PIPES)}
        self.nodes = []  # (core, pipe, step, accesses, earlier nodes)
        self.events = itertools.count()

    def add(self, index, kind, *arguments):
        if kind == "flag":
            self.flag(*arguments)
        elif kind in ("barrier", "sync_all"):
            members = arguments or range(CORES)
            lanes = [lane for lane in self.seen if lane[0] in members]
            everything = set().union(*(self.seen[lane] for lane in lanes))
            self.seen.update({lane: set(everything) for lane in lanes})
            for core in members:
                self.lines[core].append('pipe_barrier("ALL")' if arguments else "sync_all()")
        else:
            self.access(index, kind, *arguments)

    def flag(self, core, pipe, other_core, other_pipe):
        if (core, pipe) == (other_core, other_pipe):
            return
        route = f'"aiv{core}_PIPE-{pipe}", "aiv{other_core}_PIPE-{other_pipe}", {next(self.events)}'
        self.lines[core].append(f"set_flag({route})")
        self.lines[other_core].append(f"wait_flag({route})")
        self.seen[other_core, other_pipe] |= self.seen[core, pipe]

    def access(self, index, kind, core, box, buffer):
        cells = set(itertools.product(*(range(*span) for span in box)))
        near, far = ((core, buffer), cells), ("GM", cells)
        pipe, touched = {
            "load": ("MTE2", [(*far, "read"), (*near, "write")]),
            "abs": ("V", [(*near, "write")]),
            "store": ("MTE3", [(*near, "read"), (*far, "write")]),
            "add": ("MTE3", [(*near, "read"), (*far, "add")]),
        }[kind]
        earlier = self.seen[core, pipe]
        for number, (other_core, _, _, other, before) in enumerate(self.nodes):
            if not self.manual and other_core == core and conflict(touched, other):
                earlier |= before | {number}
        self.nodes.append((core, pipe, index, touched, set(earlier)))
        earlier.add(len(self.nodes) - 1)
        self.lines[core].append(f"step{index}()")

    def racing_steps(self, core_order):
        """Ordered as they stand in the script."""
        found = set()
        for number, (core, _, step, touched, earlier) in enumerate(self.nodes):
            for other, (other_core, _, other_step, theirs, _) in enumerate(self.nodes[:number]):
                if other not in earlier and conflict(touched, theirs):
                    swaps = core_order.index(core) < core_order.index(other_core)
                    found.add((step, other_step) if swaps else (other_step, step))
        return found


def conflict(first, second):
    return any(
        a[0] == b[0] and a[1] & b[1] and not (a[2] == b[2] != "write")
        for a, b in itertools.product(first, second)
    )


def define_steps(program):
    """Step i is a function on line i + 1, so a loop repeats its script line."""
    lines = []
    for index, (kind, *arguments) in enumerate(program):
        body = "pass"
        if kind in ("load", "abs", "store", "add"):
            core, box, buffer = arguments
            cut = ", ".join(f"{low}:{high}" for low, high in box)
            near, far = f"buffers[{core}][{buffer}][{cut}]", f"shared[{cut}]"
            body = {
                "load": f"{near}.load({far})",
                "abs": f"vabs({near}, {near})()",
                "store": f"{far}.load({near})",
                "add": f"{far}.load({near}, atomic_add=True)",
            }[kind]
        lines.append(f"def step{index}(): {body}")
    return lines


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(steps, st.integers(1, 3), st.permutations(range(CORES)), st.booleans())
def test_exactly_the_unordered_pairs_are_reported(program, turns, core_order, manual):
    model = Model(manual)
    for _, (index, step) in itertools.product(range(turns), enumerate(program)):
        model.add(index, *step)
    script = define_steps(program)
    for core in core_order:
        script += [f'with Core("aiv{core}"):', *(f"    {line}" for line in model.lines[core])]
        script.append("    pass")
    names = {
        **globals(),
        "shared": gm([4, 4]),
        "buffers": [[ub([4, 4]), ub([4, 4])] for _ in range(CORES)],
    }
    with toy(sync="manual" if manual else "auto") as chip:
        exec(compile("\n".join(script), "random.py", "exec"), names)

    reported = {
        tuple(int(line) - 1 for line in re.findall(r"at random\.py:(\d+)", race))
        for race in races_of(chip)
    }
    expected = model.racing_steps(core_order)
    if len(expected) > 50:
        assert len(reported) == 50
        assert reported < expected
    else:
        assert reported == expected
