"""Values through whole scripts: tensors, order of execution, findings and errors."""

import gc
import itertools
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16, int4

import tilecast
from dsl_support import toy
from tilecast import Core, Error, Queue, Tensor, TilecastWarning, mmad, vadds, vmuls
from tilecast.core import ComputationInstruction, PrefModel, ProfDataRegister
from value_helpers import assert_same, here, loaded, run, stored

DATA = np.arange(24, dtype=np.float32).reshape(4, 6)
QUICK = settings(derandomize=True, deadline=None, max_examples=60, database=None)
DTYPES = [np.float16, bfloat16, np.float32, int4, np.int8, np.uint16, np.int64, np.uint64, np.bool_]


def like(array):
    return Tensor("GM", "FP32", array.shape, "ND")


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_array_survives_the_trip(dtype):
    array = (DATA % 8).astype(dtype)
    with toy():
        out = stored(loaded(array))
    assert_same(out.numpy(), array)


def test_arrays_are_copied_both_ways():
    array = DATA.copy()
    tensor = Tensor.from_numpy(array)
    array[:] = -1
    tensor.numpy()[:] = -2
    assert_same(tensor.numpy(), DATA)


@pytest.mark.parametrize(
    "array", [DATA.T, DATA[::-1, ::2], DATA.astype(">f4"), np.float32(3), DATA[:0], [1, 2]]
)
def test_any_layout_of_array_is_read(array):
    np.testing.assert_array_equal(Tensor.from_numpy(array).numpy(), np.atleast_1d(array))


def test_an_empty_output_is_an_empty_array():
    assert_same(like(DATA[:0]).numpy(), DATA[:0])


def test_views_have_values():
    tensor = Tensor.from_numpy(DATA)
    assert_same(tensor[1:3, ::2].T.numpy(), DATA[1:3, ::2].T)
    assert_same(tensor.reshape([2, 12])[1].numpy(), DATA.reshape(2, 12)[1])


cuts = st.builds(slice, st.integers(0, 2), st.integers(3, 7), st.integers(1, 3)) | st.just(
    slice(None, None, -1)
)


@QUICK
@given(st.tuples(cuts, cuts, cuts), st.sampled_from([int4, np.int8, np.float16, np.int64]))
def test_strided_transfers_match_numpy(cut, dtype):
    source = np.random.default_rng(0).integers(1, 8, (5, 7, 6)).astype(dtype)
    expected = np.zeros((5, 6, 7), dtype)
    out = Tensor.from_numpy(expected)
    with toy():
        out[cut].load(loaded(Tensor.from_numpy(source).T[cut], "L1"))
    expected[cut] = source.swapaxes(1, 2)[cut]
    assert_same(out.numpy(), expected)


def tiled_matmul(chip, a, b, out, tile, blocks, depth):
    (m, k), n = a.shape, b.shape[1]
    corners = list(itertools.product(range(0, m, tile[0]), range(0, n, tile[2])))
    for block in chip.blocks(blocks, "aic"):
        queues = {memory: Queue(memory, depth) for memory in ("L0A", "L0B")}
        for row, column in corners[block::blocks]:
            rows, columns = slice(row, row + tile[0]), slice(column, column + tile[2])
            total = Tensor("L0C", "FP32", out[rows, columns].shape, "NZ")
            for start in range(0, k, tile[1]):
                x, y, cut = (
                    queues["L0A"].next(),
                    queues["L0B"].next(),
                    slice(start, start + tile[1]),
                )
                x.load(loaded(a[rows, cut], "L1", format="NZ"))
                y.load(loaded(b[cut, columns], "L1", format="NZ"))
                mmad(x, y, total, unit_flag=depth == 1)()
            out[rows, columns].load(total)


@QUICK
@given(
    st.tuples(*[st.integers(1, 70)] * 3),
    st.tuples(*[st.integers(5, 32)] * 3),
    st.integers(1, 5),
    st.integers(1, 2),
    st.sampled_from(["silicon", "mskpp"]),
)
def test_random_tilings_with_tails_give_the_product(size, tile, blocks, depth, model):
    (m, k, n), rng = size, np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in [(m, k), (k, n)])
    out = Tensor("GM", "FP32", [m, n], "ND")
    with tilecast.Chip("Ascend910B1", quiet=True, model=model) as chip:
        tiled_matmul(chip, Tensor.from_numpy(a), Tensor.from_numpy(b), out, tile, blocks, depth)
    assert not chip.result.warnings
    np.testing.assert_allclose(out.numpy(), a.astype(float) @ b.astype(float), atol=1e-4)


def test_timing_is_the_same_with_and_without_values():
    def results(make):
        with toy() as chip:
            out = Tensor("GM", "FP32", [40, 40], "ND")
            tiled_matmul(chip, make(), make(), out, (16, 16, 32), blocks=3, depth=2)
        return chip.result.elapsed_us, chip.result.pipes

    with_values = results(lambda: Tensor.from_numpy(np.ones((40, 40), np.float16)))
    assert with_values == results(lambda: Tensor("GM", "FP16", [40, 40], "ND"))


def test_a_consumer_may_be_recorded_before_its_producer():
    workspace, route = like(DATA), ("aiv1_PIPE-MTE3", "aiv0_PIPE-MTE2", 0)
    with toy() as chip:
        with Core("aiv0"):
            tilecast.wait_flag(*route)
            out = stored(vmuls(loaded(workspace), 2, Tensor("UB"))()[0])
        with Core("aiv1"):
            workspace.load(vadds(loaded(DATA), 1, Tensor("UB"))()[0])
            tilecast.set_flag(*route)
    assert not chip.result.warnings
    assert_same(out.numpy(), (DATA + 1) * 2)


def test_a_read_recorded_before_the_first_write_sees_it():
    with toy():
        x = Tensor("UB", "FP32", DATA.shape, "ND")
        out = stored(vadds(x, 1, Tensor("UB"))()[0])
        x.load(Tensor.from_numpy(DATA))
    assert_same(out.numpy(), DATA + 1)


def test_sync_all_and_tags_pass_values_between_cores():
    rows, mailbox, out = like(DATA), like(DATA), like(DATA)
    with toy() as chip:
        for block in chip.blocks(4, "aiv"):
            rows[block].load(loaded(DATA[block]))
            tilecast.sync_all()
            mailbox[block].load(loaded(rows[3 - block]), set_value=1)
            tile = Tensor("UB")
            tile.load(mailbox[(block + 1) % 4], expect_value=1)
            out[block].load(tile)
    assert not chip.result.warnings
    assert_same(out.numpy(), np.roll(DATA[::-1], -1, axis=0))


def test_in_place_work_reads_before_it_writes():
    with toy():
        x = loaded(DATA.ravel())
        vadds(x[:-1], 100, x[1:])()
        tilecast.vconv(x, x, "FP16")()
        out = stored(x)
    assert_same(out.numpy(), np.float16([0, *range(100, 123)]))


def test_an_inited_tensor_holds_zeros():
    with toy() as chip:
        x = Tensor("UB", "FP32", [5, 6], "ND", is_inited=True)
        x.load(Tensor.from_numpy(DATA))
        out = stored(x)
    assert not chip.result.warnings
    assert_same(out.numpy(), np.pad(DATA, [(0, 1), (0, 0)]))


def test_blocks_chain_and_let_earlier_ones_go():
    tensor, recordings = Tensor.from_numpy(DATA), []
    for _ in range(3):
        with toy():
            tensor.load(vadds(loaded(tensor), 1, Tensor("UB"))()[0])
        recordings.append(weakref.ref(tensor._values[0]))
    gc.collect()
    assert_same(tensor.numpy(), DATA + 3)
    assert [each() is None for each in recordings] == [True, True, False]


def test_a_block_without_inputs_is_computed_on_request():
    with toy() as chip:
        out = stored(tilecast.vector_dup(1e6, Tensor("UB", "FP16"), [4])()[0])
    assert not chip.result.warnings
    with pytest.warns(TilecastWarning, match="overflow to infinity"):
        assert out.numpy().tolist() == [np.inf] * 4


def test_a_timing_run_needs_no_operands_and_finds_nothing():
    with toy() as chip:
        x = loaded(Tensor("GM", "INT32", [8], "ND"))
        Tensor("GM", "INT32", [9], "ND").load(tilecast.vshl(x, Tensor("UB"))()[0])
    assert not chip.result.warnings


class TestFindings:
    def test_a_dropped_tail(self):
        out = like(DATA)
        with toy() as chip:
            out[:3].load(loaded(DATA[:3]))
        assert chip.result.warnings == [
            f"{here(-2)}: the output GM([4, 6],FP32,ND) is only partly written: nothing wrote "
            "6 of 24 elements, within [3:4, 0:6]. Check the tiling's tails"
        ]
        assert np.isnan(out.numpy()).tolist() == [[False] * 6] * 3 + [[True] * 6]

    def test_half_a_byte_is_missed(self):
        with toy() as chip:
            Tensor("GM", "INT4", [8], "ND")[:7].load(loaded(np.ones(7, int4)))
        assert "1 of 8 elements, within [7:8]" in chip.result.warnings[0]

    def test_an_unwritten_read_is_reported_once_for_its_line(self):
        with toy() as chip:
            for _ in range(3):
                x, made_at = Tensor("UB", "FP32", [4, 8], "ND"), here()
                x.load(Tensor.from_numpy(DATA))
                stored(tilecast.vexp(x, Tensor("UB"))()[0])
        assert chip.result.warnings == [
            f"{here(-2)}: VEXP on PIPE-V reads memory that nothing wrote: 8 of 32 elements, within "
            f"[0:4, 6:8], of UB([4, 8],FP32,ND) made at {made_at} (3 times). "
            "Write them first, or slice them off"
        ]

    def test_an_input_without_values(self):
        with toy() as chip:
            tilecast.vadd(loaded(DATA), loaded(like(DATA)), Tensor("UB"))()
        (warning,) = chip.result.warnings
        assert "all 24 elements" in warning
        assert "Tensor.from_numpy" in warning

    def test_an_atomic_add_needs_a_start(self):
        out = like(DATA)
        with toy() as chip:
            out.load(loaded(DATA), atomic_add=True)
        assert "zero the tensor first" in chip.result.warnings[0]
        assert_same(out.numpy(), DATA)

    def test_a_workspace_may_have_gaps_until_they_are_asked_for(self):
        workspace = like(DATA)
        with toy() as chip:
            workspace[:2].load(loaded(DATA[:2]))
            loaded(workspace[:2])
        assert not chip.result.warnings
        assert_same(workspace[:2].numpy(), DATA[:2])
        with pytest.warns(TilecastWarning, match="only partly written"):
            workspace.numpy()

    def test_the_first_infinity_and_the_first_nan(self):
        with toy() as chip:
            x = loaded(np.float16([1, 12]))
            tilecast.vexp(x, x)()
            vmuls(x, 60000, x)()
            tilecast.vsub(x, x, x)()
            tilecast.vexp(x, x)()
        assert chip.result.warnings == [
            f"{here(-5)}: VEXP on PIPE-V is the first instruction to overflow to infinity, "
            "in UB([2],FP16,ND)",
            f"{here(-5)}: VSUB on PIPE-V is the first instruction to make a NaN, "
            "in UB([2],FP16,ND)",
        ]

    def test_infinities_that_were_given_are_not_findings(self):
        with toy() as chip:
            x = loaded(np.float32([[-np.inf, 1], [np.nan, 2]]))
            tilecast.vcadd(vadds(x, 1, x)()[0], Tensor("UB"), 2)()
            tilecast.vector_dup(-np.inf, Tensor("UB", "FP16"), [8])()
        with toy() as cube:
            special = np.float16([[np.inf, 1], [1, 1]])
            accumulator = Tensor("L0C", "FP32", [2, 2], "ND")
            stored(mmad(loaded(special, "L0A"), loaded(special, "L0B"), accumulator)()[0], "FP16")
        assert chip.result.warnings == cube.result.warnings == []

    @pytest.mark.parametrize(
        ("dtype", "value", "culprit"), [(np.float16, 300, "L0C_TO_GM"), (np.float32, 1e30, "MMAD")]
    )
    def test_overflow_on_the_cube_side(self, dtype, value, culprit):
        a = np.array([[value]], dtype)
        with toy() as chip:
            accumulator = Tensor("L0C", "FP32", [1, 1], "ND")
            stored(mmad(loaded(a, "L0A"), loaded(a, "L0B"), accumulator)()[0], "FP16")
        (warning,) = chip.result.warnings
        assert culprit in warning

    def test_the_list_is_cut_short(self):
        with toy() as chip:
            tile = loaded(DATA)
            for _ in range(25):
                Tensor("GM", "FP32", [5, 6], "ND").load(tile)
        assert chip.result.warnings[20:] == ["5 more places have unwritten memory"]


WORDS = np.arange(32, dtype=np.uint32)
HALVES = np.ones(32, np.float16)


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "message"),
    [
        ("vshl", (WORDS, ...), {}, "vshl needs shift="),
        ("vcmp", (DATA, ...), {}, "vcmp needs other=.*, mode="),
        ("vsel", (DATA, DATA, ...), {}, "vsel needs mask="),
        ("vgather", (WORDS, ...), {}, "vgather needs indices="),
        ("vadds", (DATA, None, ...), {}, "vadds needs y="),
        ("vconv_deq", (WORDS.view(np.int32), ..., "FP16"), {}, "vconv_deq needs scale="),
        ("vgather", (WORDS, ...), {"indices": WORDS + 1}, r"indices\[31\] is 32, but x has 32"),
        ("vgatherb", (WORDS, ...), {"indices": np.int32([-1])}, "is -1, but x has 4 blocks"),
        ("vmuls", (WORDS.view(np.int32), 0.5, ...), {}, "the scalar is 0.5, but INT32 holds"),
        ("vreduce", (WORDS, np.uint16([1]), ..., 4), {}, "16 bits, but x has 32"),
        ("vreduce", (WORDS, 9, ..., 4), {}, "pattern from 1 to 7"),
        ("vbitsort", (DATA, WORDS[:3], ...), {}, "must hold 24 integers"),
        ("vbitsort", (HALVES, WORDS << 16, ...), {}, "they have 16 bits"),
        ("vmrgsort", (DATA, np.uint64([9, 9]), ...), {}, "between 1 and 12"),
        ("vmrgsort", (DATA, np.uint64([0]), ...), {}, "between 1 and 12"),
    ],
)
def test_what_cannot_be_computed_is_an_error_at_its_line(name, arguments, keywords, message):
    with pytest.raises(Error, match=rf"value_helpers\.py:\d+: .*{message}"):
        run(getattr(tilecast, name), *arguments, **keywords)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tensor.from_numpy(np.zeros(3)), "float64, which the chip lacks"),
        (lambda: Tensor.from_numpy(np.ma.masked_less(DATA, 2)), "masked elements"),
        (lambda: Tensor.from_numpy("text"), "which the chip lacks"),
        (lambda: Tensor.from_numpy([[1], [1, 2]]), "no array"),
        (lambda: Tensor.from_numpy(np.zeros([1] * 9, np.int8)), "9 dimensions"),
        (lambda: Tensor("UB", "FP32", [1], "ND").numpy(), "only GM"),
        (lambda: like(DATA).numpy(), "has no values"),
    ],
)
def test_mistakes_name_the_line(call, message):
    with pytest.raises(Error, match=rf"test_values\.py:\d+: .*{message}"):
        call()


def test_values_exist_only_after_a_block_that_ended_well():
    out = like(DATA)
    with pytest.raises(Error, match="after the `with Chip` block"), toy():
        out.load(loaded(DATA))
        out.numpy()
    with pytest.raises(Error, match="ended with an error"):
        out.numpy()


def test_a_tensor_that_has_grown_is_not_read_past_its_values():
    tensor = Tensor.from_numpy(DATA)
    tensor.size = [5, 6]
    with pytest.raises(Error, match="has grown"):
        tensor.numpy()
    with toy() as chip:
        loaded(tensor)
    assert "6 of 30 elements" in chip.result.warnings[0]


@ProfDataRegister.register("FREXP")
class FrexpCost(PrefModel):
    def __init__(self, inputs, outputs):
        super().__init__("FREXP", inputs, outputs)

    def size(self):
        return 1

    time = size


def run_custom(function):
    class Frexp(ComputationInstruction):
        if function:
            compute_values = staticmethod(function)

    with toy() as chip:
        outputs = [Tensor("UB", dtype, [6, 4], "ND") for dtype in ("FP16", "INT32")]
        results = [stored(each) for each in Frexp("FREXP", [loaded(DATA).T], outputs)()]
    return [each.numpy() for each in results], chip.result.warnings


def test_a_custom_instruction_supplies_its_values():
    (fractions, exponents), warnings = run_custom(np.frexp)
    assert_same(fractions, np.frexp(DATA.T)[0].astype(np.float16))
    assert_same(exponents, np.frexp(DATA.T)[1])
    assert not warnings
    _, (warning,) = run_custom(lambda x: (x * 1e5, x))
    assert "FREXP on PIPE-V is the first instruction to overflow" in warning


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (None, Error, "Frexp needs a method compute_values"),
        (lambda x: x, Error, r"the shapes \[\[6, 4\]\], but its outputs are"),
        (lambda x: None, Error, "returned None"),
        (lambda x: 1 // 0, ZeroDivisionError, "by zero"),
    ],
)
def test_mistakes_in_a_custom_instruction(function, error, message):
    with pytest.raises(error, match=message):
        run_custom(function)
