"""No stale saved rows, and the same rows for any number of workers."""

import copy
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import tilecast
from tilecast import Chip, Core, Tensor, load_sweep, ops, sweep, tune, vector_dup, vexp
from tilecast._search.sweep.fingerprint import point_key
from tilecast._values.tensor_copies import without_values

TOY = Path(__file__).parents[1] / "toy_chip.json"
HEAD = """
import collections, contextvars, functools, json, os, sys, threading, types, weakref
import numpy as np
from tilecast import Tensor
def load(n): Tensor("UB").load(Tensor("GM", "INT8", [int(n)], "ND"))
"""
# Each loads VAL bytes.
KERNELS = {
    "import inside": "def k(a):\n from helper import N\n load(N)",
    "import from a folder": "def k(a):\n import folder.inner\n load(folder.inner.N)",
    "folder as a package": "import folder.inner\ndef k(a): load(folder.inner.N)",
    "set on a module": "import fixed\nfixed.N = VAL\ndef k(a):\n from fixed import N\n load(N)",
    "globals": "def big(): load(VAL)\ndef k(a): globals()['big']()",
    "eval": "N = VAL\ndef k(a): load(eval('N'))",
    "proxy": "c = types.MappingProxyType({'n': VAL})\ndef k(a): load(c['n'])",
    "view": "c = {'n': VAL}.values()\ndef k(a): load(max(c))",
    "singledispatch": "@functools.singledispatch\ndef n(x): return 16\n"
    "n.register(int, lambda x: VAL)\ndef k(a): load(n(a))",
    "vectorize": "n = np.vectorize(lambda x: VAL)\ndef k(a): load(n(a))",
    "context": "c = contextvars.ContextVar('c', default=VAL)\ndef k(a): load(c.get())",
    "local": "c = threading.local()\nc.n = VAL\ndef k(a): load(c.n)",
    "weak": "def n(): return VAL\nc = weakref.ref(n)\ndef k(a): load(c()())",
    "hidden state": "class C:\n def __getstate__(self): return {}\nc = C()\nc.n = VAL\n"
    "def k(a): load(c.n)",
    "metaclass": "class M(type):\n n = VAL\nclass C(metaclass=M): pass\ndef k(a): load(C.n)",
    "usual things": "import dataclasses, enum, logging, pathlib, re, typing\n"
    "from tilecast import ops\nclass E(enum.Enum):\n A = VAL\n"
    "@dataclasses.dataclass(frozen=True)\nclass D:\n e: E | None = E.A\n"
    "class T(typing.NamedTuple):\n d: D\n"
    "c = T(D()), logging.getLogger('k'), pathlib.Path('p'), re.compile('r'), threading.Lock()\n"
    "def k(a): print(end='', file=sys.stderr), ops.matmul, np.float16, load(c[0].d.e.value)",
    "file": "def k(a):\n with open('n.txt') as f: load(f.read())",
    "file by numpy": "def k(a): load(np.loadtxt('n.txt'))",
    "cached file": "@functools.cache\ndef n():\n with open('n.txt') as f: return f.read()\nn()\n"
    "def k(a): load(n())",
    "environment": "def k(a): load(os.environ['TILE_BYTES'])",
    "arguments": "def k(a): load(sys.argv[1])",
    "values": "x = Tensor.from_numpy(np.array([VAL]))\ndef k(a): load(x.numpy()[0])",
    "attribute": "t = Tensor('GM')\nt.n = VAL\ndef k(a): load(t.n)",
}
UNREADABLE = {
    "generator": "c = (VAL for _ in range(9))\ndef k(a): load(next(c))",
    "by name": "import importlib\ndef k(a): load(importlib.import_module('helper').N)",
}


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "folder").mkdir()

    def forget():
        for name in ("helper", "fixed", "folder", "folder.inner"):
            sys.modules.pop(name, None)

    def run(source, size, workers=1, save="rows.jsonl"):
        forget()
        for name in ("helper.py", "folder/inner.py"):
            (tmp_path / name).write_text(f"N = {size}")
        (tmp_path / "fixed.py").write_text("N = 32")
        Path("n.txt").write_text(str(size))
        monkeypatch.setenv("TILE_BYTES", str(size))
        monkeypatch.setattr(sys, "argv", ["m.py", str(size)])
        scope = {"__name__": "__main__"}
        exec(compile(HEAD + source.replace("VAL", str(size)), "m.py", "exec"), scope)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tilecast.TilecastWarning)
            return sweep(scope["k"], {"a": [1, 2]}, chip=TOY, workers=workers, save=save)

    yield run
    forget()


@pytest.mark.parametrize("name", [*KERNELS, *UNREADABLE])
def test_rows_are_reused_only_while_nothing_has_changed(run, name):
    source = (KERNELS | UNREADABLE)[name]
    assert run(source, 256).best.buffer_peak_bytes["UB"] == 256
    assert ("saved rows" in repr(run(source, 256))) == (name in KERNELS)
    assert [row.buffer_peak_bytes["UB"] for row in run(source, 512).rows] == [512, 512]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tilecast.TilecastWarning)
        assert [row.buffer_peak_bytes["UB"] for row in load_sweep("rows.jsonl").rows] == [512] * 2


def test_a_saved_error_names_the_line_of_today(run):
    source = "def k(a):\n assert a == 1\n load(VAL)"
    before, after = run(source, 256), run("\n" + source, 256)
    assert "1 taken from saved rows" in repr(after)
    assert before.rows[1].rejected != after.rows[1].rejected
    assert after.rows == run("\n" + source, 256, save=False).rows


def test_workers_see_what_the_script_sees(run):
    names = ["set on a module", "import from a folder", "globals", "values", "attribute", "file"]
    source = "".join(
        KERNELS[name].replace("def k(", f"def k{i}(") + "\n" for i, name in enumerate(names)
    )
    source += "def k(a): k0(a), k1(a), k2(a), k3(a), k4(a), k5(a)"
    rows = run(source, 256, workers=2, save=False).rows
    assert rows == run(source, 256, save=False).rows
    assert rows[0].rejected is None


def test_files_that_workers_read_are_noted(run):
    run(KERNELS["file"], 256, workers=2)
    assert run(KERNELS["file"], 512).best.buffer_peak_bytes["UB"] == 512


def written(rows, source=None):
    out = Tensor("GM", "FP16", [4, 16], "ND")
    with Chip("910B1", quiet=True), Core("aiv0"):
        tile = Tensor("UB", "FP16", [rows, 16], "ND")
        vector_dup(3.0, tile, [rows, 16])() if source is None else tile.load(source[:rows])
        out[:rows].load(tile)
    return out


DATA = np.arange(64, dtype=np.float16).reshape(4, 16)


@pytest.mark.parametrize("is_whole", [True, False])
def test_findings_on_values_are_the_same_in_workers(is_whole):
    x = written(4 if is_whole else 1, Tensor.from_numpy(DATA / 64))
    y = Tensor("GM", "FP16", [4, 16], "ND")

    def kernel(rows):
        with Core("aiv0"):
            tile = Tensor("UB")
            tile.load(x[:rows])
            vexp(tile, tile)()
            y[:rows].load(tile)

    one, two = (
        sweep(kernel, {"rows": [2, 3]}, chip="910B1", workers=count, save=False).rows
        for count in (1, 2)
    )
    assert one == two
    assert all(row.warnings for row in one)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_values_views_and_attributes(clone):
    x = Tensor.from_numpy(DATA)
    x.label = "x"
    assert clone(x).label == "x"
    for view in (x, x[1:3, 2:], x.T, x.reshape([64])[::2], x.view("INT16"), written(4, x)[2:]):
        np.testing.assert_array_equal(clone(view).numpy(), view.numpy())
    assert (clone(written(4)).numpy() == 3).all()
    np.testing.assert_array_equal(written(4, clone(x)).numpy(), DATA)


def test_writing_a_copy_leaves_the_original():
    x = Tensor.from_numpy(DATA)
    other = copy.deepcopy(x)
    with Chip("910B1", quiet=True), Core("aiv0"):
        other.load(vector_dup(3.0, Tensor("UB", "FP16"), [4, 16])()[0])
    assert (other.numpy() == 3).all()
    np.testing.assert_array_equal(x.numpy(), DATA)


def test_a_tensor_that_was_only_timed_can_be_pickled():
    out = written(4, Tensor("GM", "FP16", [4, 16], "ND"))
    assert pickle.loads(pickle.dumps(out)).size == [4, 16]


def test_copies_without_values_still_share_storage():
    x = Tensor.from_numpy(DATA)
    copies = without_values({"whole": x, "part": x[1:]})
    assert copies["part"].father_tensor is copies["whole"]
    with pytest.raises(tilecast.Error, match="no values"):
        copies["part"].numpy()


def test_keys_tell_plain_points_apart():
    values = [1, 1.0, True, "1", (1,), ((1,),), [1], None]
    assert len({point_key({"a": each}) for each in values}) == len(values)


def test_a_set_up_cost_does_not_decide_between_tilings():
    x, out = (Tensor("GM", "FP16", [256, 512], "ND") for _ in range(2))
    gamma = Tensor("GM", "FP16", [512], "ND")
    tuning = tune(ops.rms_norm, x, gamma, out, chip="910B1", workers=1, save=False)
    assert tuning.tiling.rows > 1 or tuning.speedup < 1.1
