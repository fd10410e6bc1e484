"""`tilecast run` on Ascend C: options, rewriting, compile errors, the cache, planted faults."""

import os
import runpy
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascendc_support import marked_line, needs_compiler
from tilecast import _cli
from tilecast._errors import UsageError
from tilecast.ascendc import _cache, _compile, _process
from tilecast.ascendc._diagnostics import compile_error
from tilecast.ascendc._kinds import Kinds
from tilecast.ascendc._options import sort_options
from tilecast.ascendc._rewrite import rewrite
from tilecast.ascendc._text import INCLUDE_DIR, Unit

SOURCES = Path(__file__).parents[1] / "ascendc"
FAULTS = SOURCES / "faults.asc"
EXAMPLE = Path(__file__).parents[2] / "examples" / "ascendc" / "add.asc"

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def run(cache_home, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    monkeypatch.chdir(tmp_path)

    def run_command(source, *words):
        words = ["run", source, "--chip", "910B3", "--output-dir", "out", *words]
        return _cli.main([str(word) for word in words]), *capfd.readouterr()

    return run_command


@pytest.fixture(scope="module")
def builds():
    return {}


@pytest.fixture
def run_fault(run, builds, monkeypatch):
    """Preprocesses the source only once."""

    def compile_once(source, options):
        if source not in builds:
            builds[source] = _compile.compile_source(source, options)
        return builds[source]

    monkeypatch.setattr("tilecast._commands.run_source.compile_source", compile_once)
    return lambda fault, *words: run(FAULTS, *words, "--", fault)


def place_of(fault):
    return f"faults.asc:{marked_line(FAULTS, fault)}"


def test_the_example_is_right_and_writes_its_files(run):
    status, out, err = run(EXAMPLE, "-D", "BUFFERS=1", "--advise")
    assert (status, err) == (0, "")
    assert "0 of 262144 sums are wrong" in out
    assert "Advice:" in out
    assert {"trace.json", "report.html"} <= set(os.listdir("out"))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash", "crashed"),
        ("endless-loop", "for ever"),
        ("deadlock", "deadlock"),
        ("assert", 'Assertion `!is("assert")\' failed'),
        ("message", "failed: 7 is odd"),
        ("trap", "Trap"),
        ("assembly", "does not support inline assembly"),
        ("long-dump", "reads 16384 bytes, but the memory has 256"),
    ],
)
def test_a_fault_ends_the_run_with_its_line(run_fault, monkeypatch, fault, words):
    monkeypatch.setattr(_process, "MOST_IDLE_SECONDS", 1)
    status, _, err = run_fault(fault)
    assert status == 1
    assert place_of(fault) in err
    assert words in err


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("missing-flag", "SetFlag<HardEvent::MTE2_V>"),
        ("outside-buffer", "256 bytes past the end of its buffer"),
        ("outside-gm", "byte 4352 of an allocation of GM that has 256"),
    ],
)
def test_a_fault_is_found_with_its_line(run_fault, recwarn, fault, words):
    run_fault(fault)
    first = recwarn[0]
    assert f"{Path(first.filename).name}:{first.lineno}" == place_of(fault)
    assert words in str(first.message)


def test_no_fault_gives_no_finding(run_fault, recwarn):
    assert run_fault("none")[0] == 0
    assert not recwarn


def test_the_exit_status_is_passed_on(run_fault):
    status, _, err = run_fault("status")
    assert status == 3
    assert "ended with status 3" in err
    assert os.path.exists("out/trace.json")


def test_an_uncaught_exception_gives_no_traceback(run_fault):
    status, _, err = run_fault("throw")
    assert status == 1
    assert "exception that nothing caught" in err
    assert "Traceback" not in err


def test_a_program_that_launches_nothing(run_fault):
    status, _, err = run_fault("no-launch")
    assert status == 1
    assert "launched no kernel" in err
    assert not os.path.exists("out")


def test_prints_and_dumps(run_fault):
    row = ", ".join(f"{value}.000000" for value in range(31))
    assert run_fault("print")[1].splitlines()[:12] == [
        "-3|  1.5|text|ffffffff|1099511627776|  7|z|100%",
        "2.500000 ff",
        "DumpTensor: desc=5, addr=0, data_type=float32, position=UB, dump_size=33",
        f"[{row}, ",
        "31.000000, 32.000000]",
        "DumpTensor: desc=6, addr=0, data_type=float32, position=UB, dump_size=4",
        "shape is [3, 2], dumpSize is 4, data is not enough.",
        "[[0.000000,1.000000],",
        "[2.000000,3.000000],",
        "[-,-]]",
        "DumpTensor: desc=7, addr=20, data_type=int32, position=UB, dump_size=1",
        f"[{0x41000000}]",  # 8.0
    ]


def test_dumps_can_be_turned_off_and_need_values(run_fault, monkeypatch):
    assert "DumpTensor needs values" in run_fault("print", "--no-values")[2]
    monkeypatch.setenv("ASCENDC_DUMP", "0")
    status, out, _ = run_fault("print", "--no-values")
    assert status == 0
    assert "DumpTensor" not in out
    assert "100%" not in out


def test_warm_l2_is_faster(run_fault):
    def duration_us(*words):
        run_fault("none", *words)
        (path,) = Path("out").rglob("op_summary*.csv")
        head, row = (line.split(",") for line in path.read_text().splitlines())
        shutil.rmtree("out")
        return float(row[head.index("Task Duration(us)")])

    assert duration_us("--l2") == duration_us("--l2", "warm") < duration_us()


def test_the_syntax_of_huaweis_compiler_in_two_files(run, tmp_path):
    other = tmp_path / "另一个 file.cpp"
    text = (
        '#include "kernel_operator.h"  // 核函数\r\n'
        'static __global__ __vector__ void twin() { printf("other file\\n"); }\r\n'
        "static void launch_twin() { twin<<<1>>>(); }\r\n"
        "void launch_other_twin() { launch_twin(); }\r\n"
    )
    other.write_bytes(b"\xef\xbb\xbf" + text.encode("gbk"))
    source = SOURCES / "syntax.asc"
    status, out, err = run(source, other, "-O0", "--npu-arch=dav-2201", "-DTILING_KEY_VAR=2")
    assert (status, err) == (0, "")
    lines = out.splitlines()
    assert sorted(lines[:2]) == ["first cube", "second vector"]
    assert lines[2:8] == [
        *("key cube", "inferred cube", "inferred vector", "this file vector", "other file"),
        f'a<<<1>>>(" __global__ line {len(source.read_text().splitlines()) - 1}',
    ]


@pytest.mark.parametrize(
    ("code", "start"),
    [
        ("void f() { AscendC::Levitate<int>(1); }", "2: tilecast lacks AscendC::Levitate;"),
        ("void f() { aclrtLevitate(1); }", "2: tilecast lacks aclrtLevitate;"),
        ("void f() { Levitate(1); }", "2: Levitate is not declared"),
        ("void f(AscendC::Box<int> box) { box.Levitate(); }", "2: tilecast lacks AscendC::Box::Le"),
        ('#include "hccl/hccl.h"', "2: the header hccl/hccl.h was not found"),
        ("void f() { tilecast::ceil_div(1, 2) }", "2: expected ';'"),
        ("void f() { tilecast::launch(); }", "2: tilecast has no form of this call: launch"),
        ("void g(); int main() { g(); }", " declared but not defined: g()"),
    ],
)
def test_compile_errors_are_one_line(run, code, start):
    Path("k.asc").write_text(f"namespace AscendC {{ template <class> class Box {{}}; }}\n{code}\n")
    status, _, err = run("k.asc")
    assert status == 1
    assert err.startswith(f"tilecast: error: {Path.cwd() / 'k.asc'}:{start}")
    assert err.count("\n") == 1


def test_an_error_in_our_template_names_the_users_line():
    ours = INCLUDE_DIR / "tilecast" / "vector.h"
    for output in (
        f"{ours}:9:3:   required from 'void g()'\n/k.asc:7:5:   required from 'void f()'\n"
        f"/k.asc:30:5:   required from here\n{ours}:3:1: error: no good\n",
        f"{ours}:3:1: error: no good\n/k.asc:7:5: note: in instantiation of function template\n",
    ):
        assert str(compile_error(output, "/k.asc")) == "/k.asc:7: no good"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--chip", "310P3"], "only for A2 and A3"),
        (["--model", "mskpp"], "only for scripts"),
        (["--npu-arch=dav-3510"], "only for A2 and A3"),
        (["1024"], "stand after --"),
        (["absent.cpp"], "absent.cpp: No such file"),
        (["-o", "demo"], "leave this out"),
        (["-I"], "needs a value"),
        (["--no-such-option"], "--no-such-option"),
        ([], "has no main"),
    ],
)
def test_bad_command_lines(run, words, reason):
    Path("k.asc").write_text("__global__ __vector__ void k() {}\n")
    status, _, err = run("k.asc", *words)
    assert status == 1
    assert reason in err


def test_no_compiler(run, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", "")
    status, _, err = run(EXAMPLE)
    assert status == 1
    assert "needs a C++17 compiler" in err


def test_a_script_takes_no_compiler_options(run):
    Path("k.py").write_text("import sys; print(sys.argv[1:])")
    assert run("k.py", "-D", "A=1")[0] == 1
    assert _cli.main(["run", "k.py", "a.cpp", "--", "--l2"]) == 0


def test_options_keep_their_order_and_values(tmp_path):
    options = sort_options(["-D", "A=b.cpp", "-UA", "-x", "asc", "-include", "c.cpp", "-lplatform"])
    assert options.for_preprocessor == ["-DA=b.cpp", "-UA", "-include", "c.cpp"]
    assert options.sources == options.flags == options.for_linker == []
    (tmp_path / "wide.asc").write_text("int main() {}", "utf-16")
    with pytest.raises(UsageError, match="UTF-16"):
        sort_options([str(tmp_path / "wide.asc")])


def test_the_cache_goes_by_every_input(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source, header, compiler = tmp_path / "k.asc", tmp_path / "k.h", tmp_path / "c++"
    source.write_text('#include "k.h"\nint main() { return A + B; }')
    header.write_text("#define A 1")
    real = " ".join(_compile.find_compiler())
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *--version) echo $VERSION;; *-E*) exec {real} "$@";;\n'
        '*) for last; do :; done; : > "$last";; esac'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))

    def image(*options):
        (path,) = _compile.compile_source(source, ["-DB=1", *options]).images
        return path, path.stat().st_ino

    images = [image(), image("-DB=2"), image("-O2")]
    assert image() == images[0]
    header.write_text("#define A 2")
    images.append(image())
    monkeypatch.setenv("VERSION", "2")
    assert len({path for path, _ in [*images, image()]}) == 5


def test_the_cache_is_bounded_and_needs_no_home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(_cache, "MOST_BYTES", 25)

    def store(key):
        return _cache.cached(f"{key}.so", lambda path: path.write_bytes(bytes(10)))

    for age, key in enumerate("abc"):
        os.utime(store(key), (age, age))
    store("a")
    folder = store("d").parent
    assert folder.parent == tmp_path
    assert sorted(os.listdir(folder)) == ["a.so", "c.so", "d.so"]


def test_the_table_of_names_comes_from_the_headers(cache_home, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    page = runpy.run_path(str(EXAMPLE.parents[2] / "tools" / "ascendc_names.py"))["page"]()
    for name in ("`Add`", "`Mmad`", "`GM_ADDR`", "`aclrtMalloc`", "`TQue` (AllocTensor, DeQue"):
        assert name in page
    assert "`core_local`" not in page
    saved = EXAMPLE.parents[2] / "docs" / "ascend-c-names.md"
    assert saved.read_text("utf-8") == page, "run tools/ascendc_names.py"


WORDS = (
    "__global__ void k ( ) { } ; <<< >>> < > :: template struct asm inline [aicore] \" ' 1 , "
    "__vector__ Mmad namespace"
)


@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=40))
def test_rewriting_any_text_keeps_its_lines(words):
    unit = Unit(f'# 0 "k.asc"\n# 1 "k.asc"\n{" ".join(words)}\n')
    text = rewrite(unit, Kinds([unit.own]), "k.asc")
    assert text.partition('# 1 "k.asc"')[2].count("\n") == words.count("\n") + 2


def test_a_host_launches_a_kernel_of_another_file_by_its_name(run):
    files = SOURCES / "by_name" / "main.cpp", SOURCES / "by_name" / "kernel.cpp"
    status, out, _ = run(*files)
    assert status == 0
    assert "ramp gave -2.5 and 2\n" in out
    status, _, err = run(*files, "--", "wrongly")
    assert status != 0
    assert "kernel.cpp:8: ramp takes 4 arguments, but 2 were given" in err
