"""Perfetto's own importer reads our timelines."""

import os

import pytest

import tilecast as tc
from perfetto_ui import open_perfetto
from profiled import AWKWARD_NAMES, find, layer, read_json, read_rows
from tilecast import mstx

THREAD_SLICES = """slice join thread_track on slice.track_id = thread_track.id
    join thread using (utid) join process using (upid)"""


@pytest.fixture(scope="module")
def perfetto():
    folder = os.environ.get("TILECAST_PERFETTO_DIR")
    if not folder:
        pytest.skip("set TILECAST_PERFETTO_DIR to a copy of the Perfetto UI")
    with open_perfetto(folder) as ui:
        yield ui


def simulate(**options):
    with tc.Chip("910B1", quiet=True) as chip:
        chip.enable_trace(**options)
        chip.enable_metrics()
        layer(chip)
        for name in AWKWARD_NAMES:
            with tc.Core("aiv0"), mstx.annotate(name):
                tc.scalar(100)
    return chip


def load(perfetto, path):
    perfetto.load(path)
    assert perfetto.query("select name from stats where value > 0 and severity != 'info'") == []
    names = {name for (name,) in perfetto.query("select distinct name from slice")}
    assert set(AWKWARD_NAMES) <= names


def test_the_traces_totals_equal_pipe_statistic(perfetto):
    chip = simulate()
    load(perfetto, find(chip, "trace.json"))
    totals = perfetto.query(f"""
        select process.name || '-' || thread.name, count(*), sum(dur),
            sum(extract_arg(slice.arg_set_id, 'args.Cycle')),
            sum(extract_arg(slice.arg_set_id, 'args.Size(B)')),
            sum(extract_arg(slice.arg_set_id, 'args.Ops'))
        from {THREAD_SLICES}
        where thread.name like 'PIPE-%' and slice.name not like '%_FLAG' group by 1""")
    total, *pipes = read_rows(chip, "Pipe_statistic.csv")
    rows = {row["Pipe"]: row for row in pipes}
    assert {pipe for pipe, *_ in totals} == set(rows)
    for pipe, count, duration_ns, cycles, size_bytes, ops in totals:
        row = rows[pipe]
        assert (str(cycles), str(size_bytes or "-")) == (row["Cycle"], row["Size(B)"])
        assert str(ops or "-") == row["Ops"]
        # Each slice is rounded to whole nanoseconds.
        assert duration_ns == pytest.approx(float(row["Duration(us)"]) * 1000, abs=count)
    ((end_ns,),) = perfetto.query("select max(ts + dur) from slice")
    assert end_ns == pytest.approx(float(total["Duration(us)"]) * 1000, abs=1)

    pipe_depths = f"select max(depth) from {THREAD_SLICES} where thread.name like 'PIPE-%'"
    assert perfetto.query(pipe_depths) == [(0,)]
    arrows = sum(event["ph"] == "s" for event in read_json(chip, "trace.json")["traceEvents"])
    assert arrows > 0
    assert perfetto.query("select count(*) from flow") == [(arrows,)]
    counters = {name for (name,) in perfetto.query("select name from counter_track")}
    assert {"UB use bytes", "L2 bandwidth GB/s", "HBM bandwidth GB/s"} <= counters


def test_a_narrowed_and_gzipped_trace_loads(perfetto):
    load(perfetto, find(simulate(gzip=True, cores=["aiv0"], window_us=(2, 99)), "trace.json.gz"))
    processes = perfetto.query(f"select distinct process.name from {THREAD_SLICES} order by 1")
    assert processes == [("Ascend910B1",), ("aiv0",)]


def test_the_msprof_timeline_matches_op_summary(perfetto):
    chip = simulate()
    load(perfetto, find(chip, "msprof_2*.json"))
    flows = perfetto.query("""
        select source.name, target.name, target.dur from flow
        join slice source on slice_out = source.id join slice target on slice_in = target.id
        order by target.ts""")
    assert [(name, ns) for source, name, ns in flows if source == "Node@launch"] == [
        (row["Op Name"], round(float(row["Task Duration(us)"]) * 1000))
        for row in read_rows(chip, "op_summary_*.csv")
    ]
    messages = [(source, name) for source, name, _ in flows if source != "Node@launch"]
    assert len(messages) == len(read_rows(chip, "msprof_tx_*.csv"))
    assert all(source == name for source, name in messages)
