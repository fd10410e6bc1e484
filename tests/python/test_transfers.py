"""Views by dtype, the options of load, and the scalar unit's reads and writes."""

import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsl_support import TILE, filled, gm, loaded, refused, toy, toy_cycles
from tilecast import (
    Chip,
    Core,
    Tensor,
    dump_tensor,
    set_flag,
    vabs,
    vadds,
    vector_dup,
    vexp,
    vmuls,
    wait_flag,
)
from value_helpers import assert_same, stored

WHOLE_BYTES = st.sampled_from(["uint8", "int16", "uint32", "int64"])


def kinds(chip):
    return [finding.kind for finding in chip.result.findings]


@given(WHOLE_BYTES, WHOLE_BYTES, st.integers(0, 3), st.integers(0, 3))
def test_a_view_has_numpys_values(first, second, row, block):
    data = np.random.default_rng(0).integers(0, 256, (4, 128), np.uint8).view(first)
    start = block * 32 // data.itemsize
    with toy():
        out = stored(loaded("UB", Tensor.from_numpy(data))[row:, start:].view(second))
    assert_same(out.numpy(), data[row:, start:].copy().view(second))
    assert_same(Tensor.from_numpy(data).view(second).numpy(), data.view(second))


def test_a_write_through_a_view_changes_the_tensor():
    with toy():
        tile = loaded("UB", Tensor.from_numpy(np.ones(64, np.float32)))
        bits = tile.view("INT32")
        vadds(bits, 1 << 23, bits)()
        out = stored(tile)
    assert_same(out.numpy(), np.full(64, 2, np.float32))


@pytest.mark.parametrize(("start", "cycles"), [(0, 230 + 5), (TILE // 2, 230)])
def test_a_view_waits_only_for_its_own_bytes(start, cycles):
    with toy() as chip:
        tile = filled("UB", 2 * TILE)
        tile[:TILE].load(gm())
        vabs(tile.view("FP32")[start : start + TILE // 4], Tensor("UB"))()
    assert toy_cycles(chip) == cycles


def test_a_dump_of_a_view_follows_the_fractals(capsys):
    data = np.arange(16 * 32, dtype=np.int16).reshape(16, 32)
    with toy():
        tile = Tensor("L1", format="NZ")
        tile.load(Tensor.from_numpy(data))
        dump_tensor(tile.view("INT32"), 0, 9)
    assert str(data.view(np.int32)[1, 0]) in capsys.readouterr().out


def test_views_that_are_refused():
    with refused("needs a dtype and a size"):
        Tensor("UB").view("FP32")
    with refused("a row of", "48 bits"):
        gm(2, 3).view("FP32")
    with refused("the offset of"):
        gm(8)[1:5].view("FP32")
    with refused("the step between rows"):
        gm(2, 3)[:, :2].view("FP32")
    with refused("not neighbours"):
        gm(4, 4).T.view("FP32")
    with refused("equally wide"):
        filled("L0C", 16, 16, dtype="FP32").view("FP16")


@pytest.mark.parametrize(("size", "width"), [(None, 16), ([3, 24], 24)])
def test_padding_fills_each_row(size, width):
    data = np.arange(60, dtype=np.float32).reshape(3, 20)
    with toy() as chip:
        tile = Tensor("UB", size=size)
        tile.load(Tensor.from_numpy(data)[:, :13], pad=-np.inf)
        out = stored(tile)
    padding = ((0, 0), (0, width - 13))
    assert_same(out.numpy(), np.pad(data[:, :13], padding, constant_values=-np.inf))
    assert chip.result.warnings == []


def test_compact_rows_are_padded_once():
    data = np.arange(60, dtype=np.int32).reshape(3, 20)
    with Chip("Ascend950PR_9599", quiet=True) as chip:
        out = stored(loaded("UB", Tensor.from_numpy(data)[:, :5], compact=True, pad=7))
    assert_same(out.numpy(), np.append(data[:, :5], np.int32(7)))
    assert "unwritten" not in kinds(chip)


def test_padding_is_written_by_the_load_but_not_read_from_gm():
    with toy() as chip:
        tile = filled("UB", TILE + 16)
        tile.load(gm(), pad=0)
        vabs(tile[TILE:], Tensor("UB"))()
    assert toy_cycles(chip) == 230 + 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@pytest.mark.parametrize(
    ("kind", "combine"), [("max", np.maximum), ("min", np.minimum), ("add", np.add)]
)
def test_like_atomics_commute(kind, combine, dtype):
    data = np.random.default_rng(0).integers(-99, 99, (3, 64)).astype(dtype)
    out = Tensor.from_numpy(data[2])
    with toy() as chip:
        for core in range(2):
            with Core(f"aiv{core}"):
                out.load(loaded("UB", Tensor.from_numpy(data[core])), atomic=kind)
    assert_same(out.numpy(), combine.reduce(data).astype(dtype))
    assert chip.result.warnings == []


def test_options_that_are_refused():
    with toy():
        with refused("not both"):
            gm().load(filled("UB"), atomic="max", atomic_add=True)
        with refused("add, max, min"):
            gm().load(filled("UB"), atomic="mul")
        with refused("no atomic max or min for UINT8"):
            gm(dtype="UINT8").load(filled("UB", dtype="UINT8"), atomic="min")
        with refused("destination in GM"):
            loaded("UB", gm(), atomic="max")
        with refused("from GM to UB"):
            loaded("L1", gm(), pad=0)
        with refused("between GM and UB"):
            loaded("L1", gm(), compact=True)
        with refused("10 to 32"):
            filled("UB", 2, 48).load(gm(2, 10), pad=0)
        with refused("only be padded with 0"):
            loaded("UB", gm(3, dtype="INT64"), pad=1)


def test_values_pass_through_the_scalar_unit():
    data = np.arange(32, dtype=np.float32).reshape(2, 16)
    source = Tensor.from_numpy(data)
    with toy() as chip:
        tile = loaded("UB", source)
        before = tile.get_value((1, 2))
        tile.set_value(18, -1.5)
        tile.set_value(0, before)
        tile[:, 8:].set_value(9, source.get_value(3))
        out = stored(tile)
    data[1, 2], data[0, 0], data[1, 9] = -1.5, 18, 3
    assert_same(out.numpy(), data)
    assert (before.mem_type, before.shape, chip.result.warnings) == ("SCALAR", (1,), [])


def test_instructions_take_a_value_as_their_scalar():
    data = np.arange(64, dtype=np.float32)
    with toy():
        tile = loaded("UB", Tensor.from_numpy(data))
        product = stored(vmuls(tile, tile.get_value(3), Tensor("UB"))()[0])
        copies = stored(vector_dup(tile.get_value(5), Tensor("UB"), [64])()[0])
    assert_same(product.numpy(), data * 3)
    assert_same(copies.numpy(), np.full(64, 5, np.float32))


def test_a_read_holds_up_issue_until_its_data_is_ready():
    with toy() as chip:
        loaded("UB", gm()).get_value(0)
        vexp(filled("UB"), Tensor("UB"))()
    assert toy_cycles(chip) == 230 + 1 + 40


def test_a_write_waits_for_the_readers_of_its_element():
    with toy() as chip:
        tile = filled("UB")
        vexp(tile, Tensor("UB"))()
        tile.set_value(0, 1)
        vabs(tile, Tensor("UB"))()
    assert toy_cycles(chip) == 40 + 1 + 10


def test_a_read_of_gm_waits_for_the_latency_of_a_load():
    with toy() as chip:
        gm().get_value(0)
    assert toy_cycles(chip) == 100 + 1


@pytest.mark.parametrize("missing", [None, ("PIPE-MTE2", "PIPE-S")])
def test_manual_sync_needs_a_flag_to_the_scalar_pipe(missing):
    def flag(*pipes):
        if pipes != missing:
            set_flag(*pipes, 0)
            wait_flag(*pipes, 0)

    with toy(sync="manual") as chip:
        tile, other = loaded("UB", gm()), filled("UB")
        flag("PIPE-MTE2", "PIPE-S")
        other.set_value(0, tile.get_value(0))
        flag("PIPE-S", "PIPE-MTE3")
        stored(other)
    assert kinds(chip) == (["race"] if missing else [])


@pytest.mark.parametrize(
    "use",
    [
        bool,
        float,
        int,
        range,
        abs,
        operator.neg,
        lambda s: s == 0,
        lambda s: s > 0,
        lambda s: 1 / s,
    ],
)
def test_a_value_is_no_number(use):
    with toy():
        value = filled("UB").get_value(0)
    for each in (value, value.view("INT16"), copy.copy(value), pickle.loads(pickle.dumps(value))):
        with refused("is no number", error=TypeError):
            use(each)


def test_scalar_accesses_that_are_refused():
    with toy():
        tile = filled("UB", 2, 16)
        with refused("from 0 to 31", error=IndexError):
            tile.get_value(32)
        with refused("3 indices"):
            tile.get_value((0, 0, 0))
        with refused("not L1"):
            filled("L1").get_value(0)
        with refused("a number or a result of get_value"):
            tile.set_value(0, tile)
        with refused("53 bits"):
            filled("UB", dtype="INT64").set_value(0, 2**53 + 1)
        with refused("use set_value"):
            tile.load(tile.get_value(0))
        with refused("only get_value"):
            Tensor("SCALAR")
        with Core("aic0"), refused("needs a vector core"):
            tile.get_value(0)


def test_a_value_stays_on_its_core():
    with toy() as chip:
        with Core("aiv0"):
            value = filled("UB").get_value(0)
        with Core("aiv1"):
            filled("UB").set_value(0, value)
    assert kinds(chip) == ["other-cores-buffer"]


def test_scalar_accesses_reach_every_report(tmp_path):
    with Chip("Ascend910B1", quiet=True) as chip:
        chip.enable_trace()
        chip.enable_metrics()
        tile = loaded("UB", gm())
        gm().set_value(0, tile.get_value(0))
    assert "GET_VALUE" in next(tmp_path.rglob("trace.json")).read_text()
    assert "SET_VALUE" in next(tmp_path.rglob("Instruction_statistic.csv")).read_text()
