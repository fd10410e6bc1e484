import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast as tc
from profiled import (
    AWKWARD_NAMES,
    assert_slices_nest,
    exp_tile,
    layer,
    read_json,
    read_rows,
)
from tilecast import mstx


@pytest.fixture
def chip(toy_chip):
    return tc.Chip(toy_chip, l2="warm", quiet=True)


def spans(chip):
    return [
        (each.name, round(each.start_us * 1000), round(each.elapsed_us * 1000))
        for each in chip.result.ranges
    ]


def test_a_range_spans_its_instructions(chip):
    with chip:
        whole = mstx.range_start("whole")
        x, y = tc.Tensor("UB"), tc.Tensor("UB")
        x.load(tc.Tensor("GM", "FP16", [1024], "ND"))
        with mstx.annotate("exp", domain="math"):
            tc.vexp(x, y)()
        with mstx.annotate("empty"):
            pass
        mstx.range_end(whole)
    assert spans(chip) == [("whole", 0, 196), ("exp", 164, 32), ("empty", 196, 0)]
    whole, exp, _ = chip.result.ranges
    assert whole.pipes == {"PIPE-MTE2": 0.164, "PIPE-V": 0.032}
    assert (exp.domain, exp.file) == ("math", __file__)

    row = read_rows(chip, "msprof_tx_*.csv")[1]
    assert (row["Device_id"], row["event_type"], row["message"]) == ("0", "start/end", "exp")
    # The profiler's clock includes the launch of 1 us.
    assert (row["Device Start_time(us)"], row["Device End_time(us)"]) == ("1.164\t", "1.196\t")


def test_a_mark_follows_the_work_of_its_core(chip):
    with chip:
        mstx.mark("first")
        for block in chip.blocks(2, "aiv"):
            tc.scalar(300 - 200 * block)
            mstx.mark(f"core {block}")
        mstx.mark("all")
    rows = read_rows(chip, "msprof_tx_*.csv")
    assert {row["event_type"] for row in rows} == {"marker"}
    times = [(row["message"], float(row["End_time(us)"])) for row in rows]
    assert times == [("first", 1.0), ("core 1", 1.1), ("core 0", 1.3), ("all", 1.3)]
    assert chip.result.ranges == []


def test_each_domain_has_its_own_stack(chip):
    with chip:
        assert mstx.range_push("a") == 0
        tc.scalar(10)
        assert mstx.range_push("b", stream=object()) == 1
        assert mstx.range_push("c", domain="other") == 0
        tc.scalar(20)
        assert [mstx.range_pop(), mstx.range_pop()] == [1, 0]
        tc.scalar(40)
        assert mstx.range_pop("other") == 0
    assert spans(chip) == [("a", 0, 30), ("b", 10, 20), ("c", 10, 60)]
    assert chip.result.warnings == []


def test_decorators(chip):
    @mstx.annotate()
    def countdown(n):
        tc.scalar(10)
        return countdown(n - 1) if n else "done"

    @mstx.mstx_range("named")
    def fails():
        tc.scalar(5)
        raise KeyError

    with chip:
        assert countdown(1) == "done"
        with pytest.raises(KeyError):
            fails()
    assert spans(chip) == [("countdown", 0, 20), ("countdown", 10, 10), ("named", 20, 5)]
    assert chip.result.warnings == []


def test_mistakes_warn_with_their_lines(toy_chip):
    with pytest.warns(tc.TilecastWarning) as caught, tc.Chip(toy_chip) as chip:
        twice = mstx.range_start("twice")
        mstx.range_end(twice)
        mstx.range_end(twice)
        assert mstx.range_start(42) == 0
        assert mstx.range_pop() == -1
        mstx.range_end("x")
        mstx.range_push("open")
        tc.scalar(10)
    first = chip.result.ranges[0].line
    problems = ["ended twice", "must be a string", "no pushed range", "needs an id", "left open"]
    for offset, (warning, problem) in enumerate(zip(caught, problems, strict=True), 2):
        assert (warning.filename, warning.lineno) == (__file__, first + offset)
        assert problem in str(warning.message)
    assert spans(chip)[1] == ("open", 0, 10)


def test_outside_a_block_nothing_is_recorded(chip):
    with pytest.warns(tc.TilecastWarning, match="outside any"), mstx.annotate("around"), chip:
        tc.scalar(1)
    assert chip.result.ranges == []


def test_messages_stay_text(chip):
    with chip:
        chip.enable_trace()
        for name in AWKWARD_NAMES:
            with mstx.annotate(name, domain=name):
                tc.scalar(10)
    guarded = [f"'{name}" if name.startswith("=") else name for name in AWKWARD_NAMES]
    rows = read_rows(chip, "msprof_tx_*.csv")
    assert [row["message"] for row in rows] == [row["domain"] for row in rows] == guarded
    for events in (read_json(chip, "msprof_2*"), read_json(chip, "trace.json")["traceEvents"]):
        assert set(AWKWARD_NAMES) <= {event["name"] for event in events}


def test_the_timeline_has_three_processes_and_their_flows(chip):
    with chip:
        layer(chip)
    events = read_json(chip, "msprof_2*.json")
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert names == ["tilecast", "CANN", "Ascend Hardware"]
    for category, count in (("MsTx", 14), ("HostToDevice", 3)):
        phases = [event["ph"] for event in events if event.get("cat") == category]
        assert phases == ["s", "f"] * count
    assert all(event in events for event in read_json(chip, "msprof_tx_*.json"))


STEPS = ["tile", "scalar", "start", "end oldest", "end newest", "mark", "core", "op"]


@given(steps=st.lists(st.sampled_from(STEPS), max_size=30))
def test_any_ranges_nest_on_their_rows(steps):
    with tc.Chip("910B1", quiet=True) as chip:
        chip.enable_trace()
        open_ids = [mstx.range_start("first")]
        for index, step in enumerate(steps):
            if step == "tile":
                exp_tile()
            elif step == "scalar":
                tc.scalar(index + 1)
            elif step == "start":
                open_ids.append(mstx.range_start("range"))
            elif step == "mark":
                mstx.mark("mark")
            elif step == "core":
                with tc.Core(f"aiv{index % 3}"), mstx.annotate("on a core"):
                    exp_tile()
            elif step == "op":
                with chip.op("op"):
                    exp_tile()
            elif open_ids:
                mstx.range_end(open_ids.pop(0 if step == "end oldest" else -1))
    assert_slices_nest(read_json(chip, "trace.json")["traceEvents"])
    assert_slices_nest(read_json(chip, "msprof_2*.json"))
    assert all(0 <= each.elapsed_us <= chip.result.elapsed_us for each in chip.result.ranges)
