"""Launching Ascend C kernels from Python."""

import csv
import io
import os
import pickle
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tilecast
from ascendc_support import marked_line
from tilecast import Chip, Tensor, ascendc
from tilecast._record.block import current_block
from tilecast.ascendc import _compile
from tilecast.ascendc._session import run_program

SOURCES = Path(__file__).parents[1] / "ascendc"
SOURCE = SOURCES / "from_python.asc"
TILING = {"length": 512, "tile": 128}
EVERYTHING = {
    "sign": -1,
    "mode": 1,
    "steps": np.array([[0, 0], [2**33, 0]]),
    "spans": [{"first": 2, "last": 9}, {"last": -4, "default": 0}],
    "halves": (0.5, 1.5),
    "scale": 3,
    "flag": True,
    "as_float": 0.25,
    "extra": None,
}


@pytest.fixture(scope="module")
def kernels():
    return ascendc.build(SOURCE)


def chip(**options):
    return Chip("910B3", quiet=True, **options)


def line_of(name):
    return f"from_python.asc:{marked_line(SOURCE, name)}: "


def ramp(count=1024, dtype=np.float32):
    return Tensor.from_numpy(np.arange(count).astype(dtype))


def blank(*shape, **options):
    return Tensor("GM", "FP32", list(shape or [1024]), "ND", **options)


def op_rows(folder):
    with next(folder.rglob("op_summary*.csv")).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_launch_is_an_operator_and_values_flow_between_them(kernels, tmp_path):
    x, y, z = ramp(), blank(2, 512), blank()
    with chip(output_dir=tmp_path) as run:
        run.enable_metrics()
        kernels.add[2](x, x, y, TILING)
        kernels.add[2](x, y, z, struct.pack("II", 512, 256))
    np.testing.assert_array_equal(z.numpy(), 3 * np.arange(1024))
    assert run.result.findings == []
    first, second = op_rows(tmp_path)
    assert (first["Op Name"], first["Block Dim"]) == ("add", "2")
    assert first["Output Shapes"].strip('"') == "2,512"
    assert second["Input Shapes"].strip('"') == "1024;2,512"


def test_launches_in_one_op_run_in_turn(kernels):
    x, y, z = ramp(), blank(), blank()
    with chip() as run, run.op("twice"):
        kernels.add[2](x, x, y, TILING)
        kernels.add[1](y, y, z, {"length": 1024, "tile": 512})
    assert [op.name for op in run.result.ops] == ["twice"]
    assert run.result.findings == []
    np.testing.assert_array_equal(z.numpy(), 4 * np.arange(1024))


def test_a_view_is_a_pointer_into_its_tensor(kernels):
    rows = np.arange(3 * 512, dtype=np.float32).reshape(3, 512)
    x = Tensor.from_numpy(rows)
    with chip():
        kernels.add[1](x[0:1, :], x.view("UINT8")[1:2, :], x[2:3, :], TILING)
    np.testing.assert_array_equal(x.numpy(), [rows[0], rows[1], rows[0] + rows[1]])


@pytest.mark.parametrize(("l2", "is_again", "hits"), [(None, 0, 0), (None, 1, 0.5), ("warm", 0, 1)])
def test_a_tensor_stays_in_l2(kernels, l2, is_again, hits):
    x, y = blank(l2=l2), blank(l2=l2)
    with chip() as run:
        for _ in range(1 + is_again):
            kernels.add[2](x, y, blank(), TILING)
    assert run.result.l2_hit_ratio == pytest.approx(hits)


@pytest.mark.parametrize("values", [True, False])
def test_no_values_come_from_no_values(kernels, values):
    x, z = blank() if values else ramp(), ramp()
    with chip():
        kernels.add[2](x, x, z, TILING, values=values)
        kernels.add[2](z, z, z, TILING)
    with pytest.raises(tilecast.Error, match="has no values"):
        z.numpy()


def test_numbers_and_nested_structs_arrive(kernels):
    out, extra = blank(15), ramp(8, np.int32)
    with chip():
        kernels.echo[1](out, {**EVERYTHING, "extra": extra[6:]}, -128, 1e10, 2049, None)
    expected = [-1, 1, 2**33, 0, 7, -4, 1.5, 3, 1, 0.25, 6, -128, 1e10, 2048, 1]
    np.testing.assert_array_equal(out.numpy(), np.float32(expected))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, np.zeros(3), "out is an array; give Tensor.from_numpy"),
        (0, ramp(8, np.float16), "out points to FP32, but the tensor is FP16"),
        (0, blank(4, 4).T, "out is a transposed view"),
        (0, Tensor("UB", "FP32", [8]), "out must be in GM"),
        (1, {**EVERYTHING, "modes": 1}, "has no field 'modes'; did you mean 'mode'"),
        (1, {**EVERYTHING, "spans": [{"last": 1}]}, r"all.spans\[0\] lacks first"),
        (1, {**EVERYTHING, "steps": [[1] * 4]}, r"steps\[0\] has 4 items, but the array holds 3"),
        (1, b"short", "all has 5 bytes, but shapes::Everything has 88"),
        (2, 128, "small is 128, but its type holds -128 to 127"),
        (2, 1.0, "small must be an integer"),
        (4, 1e5, "rounded is 100000.0, but FP16 holds at most 65504"),
    ],
)
def test_a_wrong_argument_is_named(kernels, place, value, message):
    arguments = [blank(), EVERYTHING, 0, 0, 0, None]
    arguments[place] = value
    with pytest.raises(tilecast.Error, match=rf"launch.py:\d+: echo: .*{message}"), chip():
        kernels["shapes::echo"][1](*arguments)


def test_misuse_is_explained(kernels):
    with pytest.raises(AttributeError, match="no kernel 'sub', only add, add_as"):
        _ = kernels.sub
    with pytest.raises(tilecast.Error, match="inside a `with Chip"):
        kernels.add[1]()
    with pytest.raises(tilecast.Error, match=r"add\(x, y, z, tiling\) takes 4 arguments"), chip():
        kernels.add[1](None)
    with pytest.raises(tilecast.Error, match="specialize"), chip():
        kernels.add_as[1]()
    with pytest.raises(tilecast.Error, match="bit fields"), chip():
        kernels.show_bits[1]({"low": 1, "high": 2})
    with pytest.raises(tilecast.Error, match="fits each of NarrowTiling, WideTiling"), chip():
        kernels.show[1]({"value": 1}, True)


def test_tilings_by_pointer_and_printf(kernels):
    sys.stdout, outer = io.StringIO(), sys.stdout
    try:
        with chip():
            kernels.show[1]({"struct": "WideTiling", "value": -(2**40)}, True)
            kernels.show[1](struct.pack("h", -7), False)
            kernels.show_bits[1](struct.pack("I", 5 << 4))
    finally:
        sys.stdout, printed = outer, sys.stdout.getvalue()
    assert all(text in printed for text in (f"wide {-(2**40)}\n", "narrow -7\n", "high 5\n"))
    with pytest.raises(tilecast.Error, match=line_of("wide") + "this reads 8 bytes"), chip():
        kernels.show[1](b"12", True)


def test_a_list_of_tensors(kernels):
    out, rows = blank(2), ramp(12).reshape([4, 3])
    with chip():
        kernels.last_of[1]([blank(2, 2), rows[2:, :]], out)
    assert out.numpy().tolist() == [3, 7]


def test_a_template_kernel(kernels):
    x, z = ramp(512, np.float16), Tensor("GM", "FP16", [512], "ND")
    kernel = pickle.loads(pickle.dumps(kernels.add_as.specialize(np.float16, 256)))
    with chip():
        kernel[1](x, z, TILING)
    np.testing.assert_array_equal(z.numpy(), 2 * np.arange(512))


def test_an_operator_gets_its_struct_from_op_host():
    defines = {"DTYPE_X": "FP16", "TILING_KEY_VAR": 3}
    source = SOURCES / "scale" / "op_kernel" / "scale.asc"
    x = ramp(8, np.float16)
    with chip():
        kernel = ascendc.build(source, defines=defines).scale
        kernel[1](x, None, {"shape": {"sizes": [2, 3]}, "factor": 2})
    assert x.numpy().tolist() == [100, 102, 104, 106, 108, 110, 6, 7]
    with pytest.raises(tilecast.Error, match="give DTYPE_X in `defines`"):
        ascendc.build(source)


@pytest.mark.parametrize("is_launch_first", [True, False])
def test_launches_and_instructions_do_not_mix(kernels, is_launch_first):
    steps = [lambda: kernels.add[2](blank(), blank(), blank(), TILING), tilecast.pipe_barrier]
    with pytest.raises(tilecast.Error, match="both Ascend C launches and Python"), chip():
        for step in steps if is_launch_first else reversed(steps):
            step()


def test_a_kernels_range_covers_only_its_own_instructions(kernels):
    with chip() as run:
        for _ in range(2):
            kernels.marked[1](ramp(), TILING)
    first, second = run.result.ranges
    assert (first.name, f"{Path(first.file).name}:{first.line}: ") == ("barriers", line_of("range"))
    assert not any("MTE" in pipe for pipe in second.pipes)
    assert 0 < first.elapsed_us < second.start_us - first.start_us


def test_a_hosts_range_covers_the_launches_inside_it(kernels):
    with chip() as run:
        assert run_program(current_block(), kernels.add._compiled()[0]._build, "main", ["x"]) == 3
        events = list(current_block().mstx_events)
    first, outer, inner, last = run.result.ranges
    assert first.start_us < outer.start_us < inner.start_us
    assert inner.start_us < outer.start_us + outer.elapsed_us < last.start_us
    assert [(each.message, each.op, each.parent) for each in events[2:4]] == [
        ("barriers", 1, events[1]),
        ("between", 2, None),
    ]
    (finding,) = run.result.findings
    assert (finding.kind, f"from_python.asc:{finding.line}: ") == ("mstx", line_of("twice"))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (0, line_of("crash") + "the program crashed"),
        (1, line_of("wait") + "(?s:.*)flag"),
        (2, "ended by signal 9"),
        (3, "fail ended its process"),
        (4, line_of("key") + ".*define TILING_KEY_VAR"),
    ],
)
def test_a_kernel_that_fails_gets_one_message(kernels, how, message):
    with pytest.raises(tilecast.Error, match=message), chip():
        kernels.fail[1](how, None)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_python(kernels, number, tmp_path):
    script = (
        "import signal, sys, tilecast.ascendc\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with tilecast.Chip('910B3'): tilecast.ascendc.build(sys.argv[1]).fail[1](5, None)"
    )
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    options["env"] = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script, SOURCE], **options) as python:
        pid = int(python.stdout.readline())
        python.send_signal(number)
        assert python.stderr.read().count("Traceback") == (number == signal.SIGINT)
    deadline = time.monotonic() + 10
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(pid)


def test_a_sweep_ranks_tilings_without_compiling_or_changing_tensors(kernels, monkeypatch):
    x = ramp(8192)

    def candidate(tile):
        kernels.add[1](x, x, x, {"length": 8192, "tile": tile})

    monkeypatch.setattr(_compile, "compile_source", None)
    space = {"tile": [64, 2048, 65536]}
    alone = tilecast.sweep(candidate, space, chip="910B3", workers=1)
    assert alone.best.params == {"tile": 2048}
    assert [row.params["tile"] for row in alone.rows if row.rejected] == [65536]
    assert "Rejected: 1 by UB capacity." in str(alone)
    np.testing.assert_array_equal(x.numpy(), np.arange(8192))
    shared = tilecast.sweep(candidate, space, chip="910B3", workers=2)
    assert [row.duration_us for row in shared.rows] == [row.duration_us for row in alone.rows]


@pytest.mark.filterwarnings("ignore::tilecast.TilecastWarning")
@pytest.mark.parametrize("builds_inside", [True, False])
def test_saved_rows_go_stale_with_an_included_file(tmp_path, capsys, builds_inside):
    folder = tmp_path.parent / "stale"  # one path for both cases, so that they share their builds
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    source = folder / "count.asc"
    source.write_text(
        '#include "tilecast/sync.h"\n#include "count.h"\n__global__ __vector__ void count(int n) {'
        ' std::puts("ran"); for (; n; --n) tilecast::runtime->scalar(kCycles); }'
    )

    def sweep_with(cycles):
        (folder / "count.h").write_text(f"constexpr int kCycles = {cycles};")
        built = None if builds_inside else ascendc.build(source)

        def candidate(n):
            (built or ascendc.build(source)).count[1](n)

        found = tilecast.sweep(candidate, {"n": [1]}, chip="910B3", save=tmp_path / "rows.jsonl")
        return found.best.duration_us, "ran" in capsys.readouterr().out.split()

    duration_us, has_run = sweep_with(1000)
    assert has_run
    assert sweep_with(1000) == (duration_us, False)
    assert sweep_with(9000)[0] > duration_us
