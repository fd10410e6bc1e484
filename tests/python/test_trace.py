import gzip
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast as tc
from profiled import assert_slices_nest, exp_tile, find, layer, matmul_tile, read_json


def traced(name, kernel, model="silicon", **options):
    with tc.Chip(name, l2="warm", quiet=True, model=model) as chip:
        chip.enable_trace(**options)
        kernel(chip)
    return chip


def events_of(chip):
    return read_json(chip, "trace.json")["traceEvents"]


def process_names(events):
    return {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}


def thread_names(events):
    return {
        (each["pid"], each["tid"]): each["args"]["name"]
        for each in events
        if each["name"] == "thread_name"
    }


def slices(events):
    return [each for each in events if each["ph"] == "X"]


def counter(events, name):
    return [(each["ts"], *each["args"].values()) for each in events if each["name"] == name]


def test_slices_counters_and_arrows(toy_chip):
    events = events_of(traced(toy_chip, lambda chip: exp_tile()))
    load, exp, store = slices(events)
    assert [(each["name"], each["ts"], each["dur"]) for each in (load, exp, store)] == [
        ("MOV-GM_TO_UB", 0, 0.164),
        ("VEXP", 0.164, 0.032),
        ("MOV-UB_TO_GM", 0.196, 0.164),
    ]
    assert load["args"]["Bandwidth(GB/s)"] == round(2048 / 164e-9 / 2**30, 2)
    assert exp["args"] == {
        "Cycle": 32,
        "Task Type": "AI_CORE",
        "Ops": 1024,
        "Ops/Cycle": 32,
        "Line": f"profiled.py:{exp_tile.__code__.co_firstlineno + 5}",
        "Stall": "data",
    }
    assert counter(events, "UB use") == [(0, 2048), (0.164, 4096), (0.196, 2048), (0.36, 0)]
    assert max(rate for _, rate in counter(events, "L2 bandwidth")) == 32
    arrows = [(each["ph"], each["tid"]) for each in events if each.get("cat") == "critical"]
    assert arrows == [("s", load["tid"]), ("f", exp["tid"]), ("s", exp["tid"]), ("f", store["tid"])]


def test_only_used_tracks_are_shown_in_the_order_of_the_data():
    names = thread_names(events_of(traced("910B1", lambda chip: matmul_tile())))
    in_order = [names[track] for track in sorted(names)]
    assert in_order == ["PIPE-S", "PIPE-MTE2", "PIPE-MTE1", "PIPE-M", "PIPE-FIX"]


def test_the_mskpp_model_keeps_mskpps_thread_ids():
    names = thread_names(events_of(traced("910B1", lambda chip: matmul_tile(), "mskpp")))
    assert names == {(0, 0): "PIPE-MTE1", (0, 1): "PIPE-MTE2", (0, 3): "PIPE-FIX", (0, 4): "PIPE-M"}


def test_a_wait_covers_its_gap_but_not_earlier_operators(toy_chip):
    chip = traced(toy_chip, layer)
    (wait,) = [each for each in events_of(chip) if each["name"] == "WAIT_FLAG"]
    assert wait["id"] == 1
    assert wait["args"]["Detail"] == "PIPE:aic0_FIX,TRIGGERPIPE:aiv1_MTE2,FLAGID:1"
    assert wait["ts"] == pytest.approx(chip.result.ops[2].start_us)


def test_ranges_lie_with_their_core_and_operators_with_the_chip(toy_chip):
    events = events_of(traced(toy_chip, layer))
    processes = process_names(events)
    owners = {name: set() for name in ("mm1", "layer", "tile 2")}
    for each in slices(events):
        owners.get(each["name"], set()).add(processes[each["pid"]])
    assert owners == {"mm1": {"Toy"}, "layer": {"Toy"}, "tile 2": {"aiv0", "aiv1", "aiv2"}}


def flag_pair():
    tc.set_flag("PIPE-MTE2", "PIPE-S", 0)
    tc.wait_flag("PIPE-MTE2", "PIPE-S", 0)


STEPS = [
    exp_tile,
    matmul_tile,
    flag_pair,
    tc.sync_all,
    lambda: tc.scalar(1),
    lambda: tc.pipe_barrier("PIPE-ALL"),
    lambda: tc.pipe_barrier("PIPE-V"),
]


@given(
    steps=st.lists(st.sampled_from(STEPS), max_size=25),
    model=st.sampled_from(["silicon", "mskpp"]),
)
def test_slices_never_overlap_and_add_up_to_the_result(steps, model):
    chip = traced("910B1", lambda chip: [step() for step in [exp_tile, *steps]], model)
    events = events_of(chip)
    assert_slices_nest(events)
    names = thread_names(events)
    cycles = Counter()
    for each in slices(events):
        if each["args"].get("Task Type", "AI_CORE") == "AI_CORE":
            cycles[names[each["pid"], each["tid"]]] += each["args"]["Cycle"]
    assert cycles == {name: pipe.cycles for name, pipe in chip.result.pipes.items()}


def test_a_trace_of_many_chunks_and_long_names_is_whole(toy_chip):
    def kernel(chip):
        for cycles in range(1, 4000):
            tc.scalar(cycles)
        with chip.op("x" * 600_000):
            tc.scalar(10**12)

    *scalars, _, operator = slices(events_of(traced(toy_chip, kernel)))
    assert operator["name"] == "x" * 600_000
    assert [each["args"]["Cycle"] for each in scalars] == [*range(1, 4000), 10**12]
    assert scalars[-1]["dur"] == 1e9


def test_gzip_holds_the_same_trace(toy_chip):
    packed = find(traced(toy_chip, layer, gzip=True), "trace.json.gz").read_bytes()
    assert json.loads(gzip.decompress(packed))["traceEvents"] == events_of(traced(toy_chip, layer))


def test_cores_and_window_narrow_the_trace(toy_chip):
    events = events_of(traced(toy_chip, layer, cores=["AIV2"]))
    assert set(process_names(events).values()) == {"aiv2", "Toy"}
    events = events_of(traced(toy_chip, lambda chip: exp_tile(), window_us=(0.17, 0.18)))
    assert [each["name"] for each in slices(events)] == ["VEXP"]
    assert counter(events, "UB use") == [(0.17, 4096)]


def test_an_empty_block_gives_an_empty_trace(toy_chip):
    assert events_of(traced(toy_chip, lambda chip: None)) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cores": ["aic9"]}, "nothing ran on aic9; the block used aic0"),
        ({"window_us": (500, float("inf"))}, "the run ends at"),
    ],
)
def test_a_choice_that_shows_nothing_warns(toy_chip, options, message):
    with pytest.warns(tc.TilecastWarning, match=message), tc.Chip(toy_chip) as chip:
        chip.enable_trace(**options)
        layer(chip)
    assert sum(message in warning for warning in chip.result.warnings) == 1


def test_a_trace_too_large_for_perfetto_warns(toy_chip, monkeypatch):
    monkeypatch.setattr("tilecast._outputs.trace.LARGE_TRACE_BYTES", 5000)
    warning = traced(toy_chip, layer, gzip=True).result.warnings[-1]
    assert "Perfetto" in warning
    assert "window_us" in warning


@pytest.mark.parametrize(
    "options",
    [{"gzip": 1}, {"cores": [0]}, {"cores": []}, {"window_us": 5}, {"window_us": (2, 1)}],
)
def test_bad_options_are_refused_at_once(toy_chip, options):
    with pytest.raises(tc.Error, match=rf"test_trace.py:\d+: {next(iter(options))}"):
        tc.Chip(toy_chip).enable_trace(**options)
