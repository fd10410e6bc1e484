"""Tensors, slices and transfers."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsl_support import TILE, as_mskpp, filled, gm, loaded, refused, toy, toy_cycles
from tilecast import Chip, Core, DeadlockError, Tensor, TilecastWarning, vabs, vadd, vexp


def test_attributes_and_text():
    tensor = Tensor("GM", "FP16", [6, 8], "ND")
    assert (tensor.mem_type, tensor.dtype, tensor.size, tensor.format) == (
        "GM",
        "FP16",
        [6, 8],
        "ND",
    )
    assert (tensor.is_inited, tensor.tensor_value, tensor.father_tensor) == (False, -1, None)
    assert str(tensor) == "GM([6, 8],FP16,ND)"
    assert tensor.is_complete()
    assert not Tensor("GM", "FP16", [6, 8]).is_complete()
    assert copy.deepcopy(tensor[1:3]).size == [2, 8]


def test_readiness():
    assert [gm().valid, filled("UB").valid, Tensor("UB").valid] == [True, True, False]
    tensor = Tensor("UB")
    tensor.set_valid()
    assert tensor.is_valid()
    tensor.set_invalid()
    assert not tensor.is_valid()


@pytest.mark.parametrize("dtype", ["fp16", "float16", np.float16, np.dtype("float16")])
def test_other_spellings_just_work(dtype):
    tensor = Tensor("gm", dtype, (np.int64(6), np.int32(8)), "nd")
    assert str(tensor) == "GM([6, 8],FP16,ND)"
    assert tensor[np.int64(2)].size == [8]
    assert tensor[np.int8(1) : np.int64(3), 0].size == [2]


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        (("L2",), "GM, UB, L1"),
        ((None,), "mem_type"),
        (("GM", "FP64"), "FP16, BF16"),
        (("GM", "FP16", []), "0 dimensions"),
        (("GM", "FP16", 8), "list of integers"),
        (("GM", "FP16", [2.0]), "an integer"),
        (("GM", "FP16", [-1]), "least is 0"),
        (("GM", "FP16", [1 << 20, (1 << 20) + 1]), "1099511627776"),
        (("GM", "FP16", [1], "ZZ"), "ND, NZ"),
        (("GM", "FP16", [1], "ND", 1), "True or False"),
    ],
)
def test_bad_arguments_are_refused(arguments, part):
    with refused(part, error=ValueError):
        Tensor(*arguments)


bounds = st.none() | st.integers(-9, 9)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, 3, -1, -2]))


@given(slices, slices | st.integers(0, 4), slices)
def test_slices_have_numpy_s_shape(rows, columns, again):
    whole = gm(6, 5, 7)
    view = whole[rows, columns]
    assert view.father_tensor is whole
    assert view[again].size == list(np.empty((6, 5, 7))[rows, columns][again].shape)


@pytest.mark.parametrize(
    ("index", "error", "part"),
    [
        ((6, slice(None)), IndexError, "from 0 to 5"),
        ((-1, slice(None)), IndexError, "from 0 to 5"),
        ((0, 0), IndexError, "every dimension"),
        ((0, 0, 0), IndexError, "too many"),
        (..., TypeError, "a slice or an integer"),
        (slice(0, 1.5), TypeError, "an integer"),
        (slice(None, None, 0), ValueError, "step is 0"),
    ],
)
def test_bad_indices_are_refused(index, error, part):
    with refused(part, error=error):
        gm(6, 8)[index]


def test_load_fills_in_what_is_unset_and_keeps_a_larger_size():
    with toy() as chip:
        inferred, roomy = Tensor("UB"), Tensor("UB", size=[100])
        assert inferred.load(gm(4, 8)) is None
        roomy.load(tensor=gm(4, 8), repeat=16)
    assert (str(inferred), str(roomy)) == ("UB([4, 8],FP16,ND)", "UB([100],FP16,ND)")
    assert chip.result.pipes["PIPE-MTE2"].size_bytes == 2 * 64


@pytest.mark.parametrize("dtype", ["FP16", None])
def test_writing_slices_fills_in_their_tensor(dtype):
    with toy() as chip:
        both, out = Tensor("UB", dtype, [2, TILE]), Tensor("UB", dtype, [2, TILE])
        for row in range(2):
            half = both[row]
            half.load(gm())
            vabs(half, out[row])()
        Tensor("GM").load(out)
    assert str(both) == str(out) == f"UB([2, {TILE}],FP16,ND)"
    assert chip.result.buffers["UB"].peak_bytes == 4 * 2560
    # The second load's latency passes during the first.
    assert toy_cycles(chip) == 230 + 80 + 10 + 100 + 160


@pytest.mark.parametrize(
    ("source", "target", "options", "pipe", "cycles"),
    [
        ("GM", "UB", {}, "MTE2", 732),
        ("GM", "L1", {}, "MTE2", 1724),
        ("GM", "L1", {"formats": ("ND", "NZ")}, "MTE2", 3625),
        ("GM", "L1", {"formats": ("NHWC", "NC1HWC0")}, "MTE2", 3625),
        ("GM", "L0A", {}, "MTE2", 2605),
        ("GM", "L0B", {}, "MTE2", 2611),
        ("GM", "L0A", {"repeat": 16}, "MTE2", 187),
        ("GM", "L0B", {"repeat": 16}, "MTE2", 186),
        ("L1", "L0A", {}, "MTE1", 151),
        ("L1", "L0B", {}, "MTE1", 187),
        ("L1", "L0A", {"repeat": 16}, "MTE1", 77),
        ("L1", "L0B", {"repeat": 16}, "MTE1", 151),
        ("L1", "BT", {}, "MTE1", 1025),
        ("L1", "FB", {}, "FIX", 1505),
        ("L0C", "GM", {}, "FIX", 1262),
        ("L0C", "GM", {"formats": ("NZ", "ND")}, "FIX", 1289),
        ("L0C", "GM", {"formats": ("NC1HWC0", "NHWC")}, "FIX", 1289),
        ("L0C", "L1", {}, "FIX", 128),
        ("UB", "GM", {}, "MTE3", 2344),
        ("L1", "GM", {}, "MTE3", 1152),
        ("UB", "UB", {}, "MTE3", 129),
    ],
)
def test_every_path_has_mskpp_s_pipe_and_cost(source, target, options, pipe, cycles):
    before, after = options.get("formats", ("ND", "ND"))
    with as_mskpp() as chip:
        data = filled(source, 128, 128, format=before)
        Tensor(target, format=after).load(data, options.get("repeat", 1))
    row = chip.result.pipes[f"PIPE-{pipe}"]
    assert row.size_bytes == 32768
    assert row.cycles == pytest.approx(cycles, rel=0.02)


@pytest.mark.parametrize(
    ("transfer", "parts"),
    [
        (lambda: loaded("L0C", filled("L1")), ["no path from L1 to L0C", "L0A, L0B"]),
        (lambda: loaded("UB", Tensor("GM", "FP16")), ["no size, format"]),
        (lambda: loaded("UB", gm(dtype="UINT1")), ["cannot be moved"]),
        (lambda: loaded("UB", gm(), repeat=0), ["repeat is 0"]),
        (lambda: loaded("UB", gm(8, 8).T), ["cannot transpose", "L0A"]),
        (lambda: loaded("UB", [1, 2]), ["must be a Tensor"]),
        (lambda: loaded("UB", gm(), atomic_add=True), ["destination in GM"]),
        (lambda: Tensor("UB", "FP32").load(gm()), ["FP16", "FP32", "vconv"]),
        (lambda: Tensor("UB", size=[4]).load(gm(5)), ["holds 4", "has 5"]),
        (lambda: Tensor("UB", format="NZ").load(gm()), ["ND into NZ", "GM to L1"]),
        (lambda: gm(dtype="INT64").load(filled("UB", dtype="INT64"), atomic_add=True), ["FP32"]),
        (lambda: loaded("VEC", filled("UB", 128)), ["VecScope"]),
    ],
)
def test_bad_transfers_say_what_is_allowed(transfer, parts):
    with refused(*parts), toy():
        transfer()


def test_casts_atomic_add_and_transposed_sources():
    with Chip("Ascend910B1", quiet=True) as chip:
        gm(16, 16).load(filled("L0C", 16, 16, dtype="FP32"), atomic_add=True)
        assert loaded("L0B", filled("L1", 32, 16).T).size == [16, 32]
    assert chip.result.pipes["PIPE-FIX"].size_bytes == 16 * 16 * 2


def test_int4_is_half_a_byte():
    with toy() as chip:
        loaded("UB", gm(64, dtype="INT4"))
    assert chip.result.pipes["PIPE-MTE2"].size_bytes == 32


def test_an_empty_slice_is_a_no_op():
    with toy() as chip:
        chip.enable_trace()
        chip.enable_metrics()
        tail = loaded("UB", gm(8)[8:])
        gm(8)[8:].load(vadd(tail, tail, Tensor("UB"))()[0])
    assert (chip.result.elapsed_us, chip.result.pipes) == (0, {})


def test_outside_a_chip_shapes_are_inferred_with_one_warning(tmp_path):
    import subprocess
    import sys

    script = tmp_path / "shapes.py"
    script.write_text(
        "from tilecast import Tensor\n"
        "for _ in range(2):\n"
        "    x = Tensor('UB')\n"
        "    x.load(Tensor('GM', 'FP16', [4], 'ND'))\n"
        "x.load(Tensor('GM', 'FP16', [4], 'ND'))\n"
        "print(x)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "UB([4],FP16,ND)\n"
    assert done.stderr.count(f"shapes.py:4: {TilecastWarning.__name__}") == 1
    assert done.stderr.count("Warning") == 1


def test_a_store_waits_for_work_in_place():
    with toy() as chip:
        x = loaded("UB", gm())
        vexp(x, x)()
        gm().load(x)
    assert toy_cycles(chip) == 230 + 40 + 180


def test_a_read_of_gm_waits_for_its_write_only_where_they_overlap():
    for row, cycles in ((0, 180 + 180), (1, 230)):
        with toy() as chip:
            workspace = gm(2, TILE)
            workspace[0].load(filled("UB"))
            loaded("UB", workspace[row])
        assert toy_cycles(chip) == cycles


def test_nested_slices_wait_for_both_inputs():
    with toy() as chip:
        x = loaded("UB", gm(2, TILE))
        y = loaded("UB", gm())
        vadd(x[0:1][0], y, Tensor("UB"))()
    assert toy_cycles(chip) == 150 + 160 + 80 + 10


def test_tags_order_cores_through_slices_and_leave_plain_reads_alone():
    with toy() as chip:
        box = gm(2, TILE)
        with Core("aiv1"):
            loaded("UB", box[1], expect_value=7)
            loaded("UB", box[0])
        with Core("aiv0"):
            box.load(filled("UB", 2, TILE), set_value=7)
    assert box.tensor_value == 7
    assert toy_cycles(chip) == 260 + 180 + 80


def test_a_tag_that_nothing_sets_is_a_deadlock():
    with refused("expect_value=3", "set_value=3", error=DeadlockError), toy():
        loaded("UB", gm(), expect_value=3)


def test_set_valid_counts_wherever_it_stands():
    with toy() as chip:
        x = Tensor("UB", "FP16", [TILE], "ND")
        vabs(x, Tensor("UB"))()
        x.set_valid()
    assert toy_cycles(chip) == 10
