"""Layout and dtype rules: legal programs are clean, and each planted fault is named."""

import json
import random

import numpy as np
import pytest

import tilecast as tc
from dsl_support import TOY_CHIP, filled, gm, loaded, refused, toy_cycles
from tilecast import Chip, Core, Queue, Tensor

A2, A5, OLD, EDGE = "910B3", "950PR_9579", "910A", "310P3"
BLOCK = {"FP16": 16, "FP32": 8}


def run(kernel, chip=A2, **options):
    with Chip(chip, quiet=True, **options) as opened:
        kernel()
    return opened.result


def found(kernel, chip=A2, **options):
    return [each for each in run(kernel, chip, **options).findings if "assumed" not in each.kind]


def kinds(kernel, chip=A2, **options):
    return [each.kind for each in found(kernel, chip, **options)]


def ub(*size, dtype="FP16", **options):
    return Tensor("UB", dtype, list(size), "ND", True, **options)


def out():
    return Tensor("UB")


def l1(*size, dtype="FP16"):
    return filled("L1", *size, dtype=dtype, format="NZ")


def product(dtype="FP16", into=None):
    x, y = (filled(memory, 32, 32, dtype=dtype, format="NZ") for memory in ("L0A", "L0B"))
    return tc.mmad(x, y, Tensor("L0C") if into is None else into)()[0]


def fixpipe(source, target, memory="GM", **options):
    Tensor(memory, target, [32, 32], "NZ").load(product(source), **options)


def shifted(by):
    tile = ub(1024)
    tc.vabs(tile[256:768], tile[256 + by : 768 + by])()


def in_place(instruction, *others):
    tile = ub(128)
    instruction(tile, *others, tile)()


def minus_own_first_row():
    tile = ub(4, 128)
    tc.vsub(tile, tile[0], tile)()


def padded():
    return loaded("UB", gm(8, 1000)[:, :100])


def stored(tile):
    gm(*tile.size).load(tile)


def l0c(**options):
    return Tensor("L0C", "FP32", [32, 32], "NZ", **options)


def dense(*size, dtype="FP16", **options):
    return loaded("UB", gm(*size, dtype=dtype), **options)


def row_sums(tile):
    return tc.vcadd(tile, out(), tile.size[-1])()[0]


def compacted():
    return tc.vreduce(ub(512), ub(32, dtype="UINT16"), out(), 400)()[0].reshape([8, 50])


def transposed_in_place(side, dtype="FP16"):
    tile = ub(side, side, dtype=dtype)
    tc.vtranspose(tile, tile, swap_axes=True)()


def repeated_in_place():
    tile = ub(512, dtype="FP32")
    tc.vbrcb(tile[:64], tile, 8)()


def padded_to_address(address):
    tile = Tensor("UB", address=0)
    tile.load(gm(8, 1000)[:, :17])  # 512 B
    tc.vabs(tile, Tensor("UB", address=address))()


def ragged_load(read, *, is_filled=True, is_mended=False):
    tile = dense(128) if is_filled else Tensor("UB", "FP16", [128], "ND")
    tile[:50].load(gm(50))
    if is_mended:
        tile[48:64].load(gm(16))
    tc.vabs(tile[read], out())()


CERTAIN = [
    ("misaligned", A2, lambda: row_sums(compacted())),
    ("misaligned", A2, lambda: gm(8, 1000)[:, :50].load(compacted())),
    ("misaligned", A5, lambda: row_sums(dense(8, 50, compact=True))),
    ("misaligned", EDGE, lambda: row_sums(dense(8, 50))),
    ("misaligned", OLD, lambda: tc.vadd(dense(8, 50), ub(50), out())()),
    ("shifted-overlap", A2, lambda: padded_to_address(32)),
    ("shifted-overlap", A2, lambda: padded_to_address(384)),
    ("in-place", A2, repeated_in_place),
    ("in-place", A2, lambda: transposed_in_place(64)),
    ("in-place", A2, lambda: transposed_in_place(16, "FP32")),
    ("unaligned-copy", EDGE, lambda: stored(ub(8, 64)[:, :50])),
    ("unaligned-copy", EDGE, lambda: ub(8, 64)[:, :50].load(gm(8, 50))),
    ("unaligned-copy", OLD, lambda: stored(tc.vabs(ub(8, 64)[:, :50], out())()[0])),
    ("misaligned", A2, lambda: tc.vabs(ub(256)[3:131], out())()),
    ("misaligned", A2, lambda: tc.vabs(ub(8, 100)[1], out())()),
    ("misaligned", A2, lambda: tc.vabs(ub(8, 100)[:, :64], out())()),
    ("misaligned", A2, lambda: tc.vabs(padded()[2, 8:24], out())()),  # aligned only if dense
    ("misaligned", A2, lambda: ub(64)[8:24].load(gm(16))),
    ("misaligned", A2, lambda: stored(ub(64)[8:24])),
    ("misaligned", A2, lambda: tc.vcgadd(ub(128), ub(64)[4:12], 16)()),
    ("misaligned", A2, lambda: product(into=l0c(address=64))),
    ("element-stride", A2, lambda: tc.vabs(ub(256)[::2], out())()),
    ("element-stride", A2, lambda: tc.vabs(ub(256)[240::-1], out())()),
    ("element-stride", A2, lambda: tc.vabs(ub(32, 64).T, out())()),
    ("element-stride", A2, lambda: loaded("L0A", l1(32, 64)[:, ::2])),
    ("fractal-cut", A2, lambda: loaded("L0A", l1(64, 64)[3:19, 5:21])),
    ("fractal-cut", A2, lambda: loaded("L0A", l1(64, 64, dtype="INT8")[:, 16:48])),
    ("fractal-cut", A2, lambda: product(into=Tensor("L0C", "FP32", [64, 64], "NZ")[8:40, :32])),
    ("shifted-overlap", A2, lambda: shifted(16)),
    ("shifted-overlap", A2, lambda: shifted(128)),
    ("shifted-overlap", A2, lambda: shifted(-16)),
    ("shifted-overlap", A2, lambda: tc.vabs(ub(256, address=0), ub(256, address=32))()),
    ("in-place", A2, lambda: in_place(tc.vgather)),
    ("in-place", A2, lambda: in_place(tc.vmrgsort, ub(4, dtype="UINT64"))),
    ("unaligned-copy", EDGE, padded),
    ("unaligned-copy", OLD, lambda: gm(8, 100)[:, :17].load(ub(8, 17))),
    ("dtype", A5, lambda: product(into=Tensor("L0C", "FP16"))),
    ("dtype", A2, lambda: fixpipe("INT8", "BF16")),
    ("dtype", A2, lambda: fixpipe("INT8", "INT32", scale=2.0)),
    ("dtype", A2, lambda: fixpipe("FP16", "FP16", scale=2.0)),
    ("dtype", A2, lambda: fixpipe("FP16", "FP32", "L1")),
    ("dtype", A2, lambda: tc.vconv(ub(128), out(), "BF16")()),
    ("dtype", A2, lambda: tc.vconv(ub(128, dtype="FP32"), out(), "FP8_E4M3")()),
    ("dtype", A2, lambda: tc.vtranspose(ub(16, 16, dtype="FP32"), out())()),
    ("dtype", A2, lambda: tc.vcmpvs(ub(64, dtype="INT32"), 1, out(), mode="LT")()),
    ("dtype", A5, lambda: tc.vexp(ub(128, dtype="BF16"), out())()),
    ("dtype", OLD, lambda: tc.vrelu(ub(64, dtype="FP32"), out())()),
    ("unsupported", OLD, lambda: tc.vmaxs(ub(128), 0.0, out())()),
    ("unsupported", EDGE, lambda: tc.vbitsort(ub(32), ub(32, dtype="UINT32"), out())()),
]
DOUBTFUL = [
    ("unaligned-copy", EDGE, lambda: ragged_load(slice(None))),
    ("unaligned-copy", OLD, lambda: ragged_load(slice(48, 64))),
    ("fractal-cut", A2, lambda: loaded("L0A", l1(64, 64)[3:19, :16])),
    ("shifted-overlap", A2, minus_own_first_row),
    ("unaligned-copy", OLD, lambda: gm(100)[:17].load(ub(17))),
    ("compare-count", A2, lambda: tc.vcmpv(ub(100), ub(100), out(), mode="LT")()),
    ("dtype", A2, lambda: product(into=Tensor("L0C", "FP16"))),
    ("dtype", OLD, lambda: tc.vcadd(ub(64, dtype="FP32"), out(), 64)()),
    ("dtype", EDGE, lambda: tc.vshl(ub(64, dtype="INT32"), out(), shift=1)()),
    ("ambiguous-broadcast", A2, lambda: tc.vmul(ub(64, 64), ub(64), out())()),
    ("ambiguous-broadcast", A2, lambda: tc.vmul(ub(64), ub(64, 64), out())()),
]
LEGAL = [
    (A2, lambda: stored(padded())),
    (A2, lambda: stored(row_sums(dense(8, 50)))),
    (A2, lambda: row_sums(dense(400).reshape([8, 50]))),
    (A2, lambda: row_sums(tc.vadd(dense(4, 3, 50), dense(3, 50), out())()[0])),
    (A2, lambda: stored(tc.vadd(padded(), dense(8, 100), out())()[0][3])),
    (A2, lambda: padded_to_address(0)),
    (A2, lambda: padded_to_address(512)),
    (A2, lambda: transposed_in_place(16)),
    (A2, lambda: ragged_load(slice(None))),
    (EDGE, lambda: ragged_load(slice(50))),
    (EDGE, lambda: ragged_load(slice(64, None))),
    (EDGE, lambda: ragged_load(slice(64), is_filled=False)),
    (EDGE, lambda: ragged_load(slice(None), is_mended=True)),
    (EDGE, lambda: stored(tc.vadd(dense(8, 50), dense(8, 50), out())()[0])),
    (EDGE, lambda: tc.vcpadd(dense(8, 50), out(), 2)()),
    (A2, lambda: tc.vadd(ub(8, 100), ub(8, 100), out())()),
    (A2, lambda: tc.vabs(padded()[1], out())()),
    (A2, lambda: tc.vabs(padded()[:, 16:50], out())()),
    (A2, lambda: stored(tc.vexp(padded(), out())()[0][3])),
    (A2, lambda: tc.vabs(ub(8, 64)[:, :1], out())()),
    (A2, lambda: tc.vmul(ub(8, 64), ub(8, 7)[:, 3:4], out())()),
    (A2, lambda: tc.vmuls(ub(64), ub(8)[3:4], out())()),
    (A2, lambda: tc.vmul(ub(64), ub(8)[3:4], out())()),
    (A2, lambda: tc.vcadd(ub(4, 64), ub(64)[3:7], 64)()),
    (A2, lambda: tc.vcgadd(ub(128), ub(64)[8:16], 16)()),
    (A2, lambda: tc.vmrgsort(ub(256)[4:132], ub(4, dtype="UINT64"), out())()),
    (A2, lambda: tc.vsub(ub(64, 64), tc.vcmax(ub(64, 64), out(), 64)()[0], out())()),
    (A2, lambda: shifted(0)),
    (A2, lambda: shifted(-128)),
    (A2, lambda: loaded("L0A", l1(50, 70)[48:, 64:])),
    (A2, lambda: loaded("L0B", l1(50, 70).T[64:, 16:])),
    (A2, lambda: loaded("L0A", l1(3, 20, 64)[1])),
    (A2, lambda: loaded("L0A", l1(4096)[1024:1792].reshape([16, 48]))),
    (A2, lambda: product(into=l0c(address=1024))),
    (A2, lambda: fixpipe("INT8", "FP16", scale=2.0)),
    (A2, lambda: fixpipe("INT8", "FP16")),
    (A2, lambda: tc.vconv(ub(64, dtype="INT32"), out(), "INT64")()),
    (A2, lambda: tc.vcmpvs(ub(64, dtype="INT32"), 1, out(), mode="EQ")()),
    (A2, lambda: tc.vtranspose(ub(32, 16, dtype="FP32"), out(), swap_axes=True)()),
    (A5, lambda: fixpipe("INT8", "BF16", scale=2.0)),
    (A5, lambda: tc.vconv(ub(128, dtype="FP32"), out(), "FP8_E4M3")()),
    (A5, lambda: tc.vadd(ub(128, dtype="BF16"), ub(128, dtype="BF16"), out())()),
    (OLD, lambda: product(into=Tensor("L0C", "FP16"))),
    (OLD, lambda: gm(113)[96:].load(loaded("UB", gm(17)))),
]


@pytest.mark.parametrize(("kind", "chip", "kernel"), CERTAIN)
def test_a_certain_fault_warns_and_fails_a_strict_run(kind, chip, kernel):
    (finding,) = found(kernel, chip)
    assert finding.kind == kind
    with refused(finding.message):
        run(kernel, chip, strict=True)


@pytest.mark.parametrize(("kind", "chip", "kernel"), DOUBTFUL)
def test_a_doubtful_fault_only_warns(kind, chip, kernel):
    assert kinds(kernel, chip, strict=True) == [kind]


@pytest.mark.parametrize(("chip", "kernel"), LEGAL)
def test_what_a_real_kernel_can_do_is_clean(chip, kernel):
    assert found(kernel, chip, strict=True) == []


def test_the_mskpp_model_applies_no_rule():
    assert kinds(lambda: tc.vabs(padded()[:, 3::2], out())(), "910B1", model="mskpp") == []


def test_a_line_is_named_once_for_each_kind():
    def kernel():
        for start in range(1, 9):
            tc.vabs(ub(256)[start::2], out())(), tc.vexp(ub(256)[start:], out())()

    findings = found(kernel)
    assert [each.kind for each in findings] == ["misaligned", "element-stride"]
    assert {each.line for each in findings} == {kernel.__code__.co_firstlineno + 2}


# Each step draws legal work, or with `bad` the same work with one fault.
def step_slice(rng, dtype, bad):
    block = BLOCK[dtype]
    start = block * rng.randrange(4) + (rng.randrange(1, block) if bad else 0)
    tile = ub(rng.randint(1, 9), 8 * block, dtype=dtype)
    tc.vexp(tile[:, start : start + rng.randint(2, 3 * block)], out())()


def step_padded_row(rng, dtype, bad):
    width = BLOCK[dtype] * rng.randint(1, 5) + rng.choice([1, 3, 5])
    tile = loaded("UB", gm(8, width + (0 if bad else 7), dtype=dtype)[:, :width])
    (result,) = tc.vadds(tile, 1.0, out())()
    gm(width, dtype=dtype).load(result[rng.randint(1, 7)])


def step_stride(rng, dtype, bad):
    tile = ub(8, 4 * BLOCK[dtype], dtype=dtype)
    step = rng.randint(2, 5)
    tc.vabs(tile[:, ::step] if bad else tile[::step], out())()


def step_fold(rng, dtype, bad):
    half = BLOCK[dtype] * rng.randint(2, 30)
    tile = ub(3 * half, dtype=dtype)
    shift = BLOCK[dtype] if bad else 0
    tc.vadd(tile[:half], tile[2 * half :], tile[shift : half + shift])()


def step_fractals(rng, dtype, bad):
    tile = l1(rng.randint(49, 64), rng.randint(49, 64), dtype=dtype)
    column = 16 * rng.randrange(3) + (rng.randint(1, 7) if bad else 0)
    view = tile.T if rng.random() < 0.5 else tile
    loaded(rng.choice(["L0A", "L0B"]), view[16 * rng.randrange(3) :, column:])


def step_broadcast(rng, dtype, bad):
    side = rng.randint(2, 40)
    shape = [side] if bad else rng.choice([[side, 1], [1, side], [1]])
    tc.vmul(ub(side, side, dtype=dtype), ub(*shape, dtype=dtype), out())()


STEPS = {
    step_slice: "misaligned",
    step_padded_row: "misaligned",
    step_stride: "element-stride",
    step_fold: "shifted-overlap",
    step_fractals: "fractal-cut",
    step_broadcast: "ambiguous-broadcast",
}


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("is_planted", [False, True])
def test_random_programs(seed, is_planted):
    rng = random.Random(seed)
    steps = rng.choices(list(STEPS), k=20)
    fault = rng.randrange(20) if is_planted else None

    def kernel():
        for index, step in enumerate(steps):
            with Core("aic0" if step is step_fractals else "aiv0"):
                step(rng, rng.choice(list(BLOCK)), index == fault)

    expected = [STEPS[steps[fault]]] if is_planted else []
    assert kinds(kernel, rng.choice([A2, A5])) == expected


@pytest.mark.parametrize(
    ("source", "need"),
    [(lambda: gm(1900, 64)[:, :50], 243200), (lambda: gm(8192, 4, dtype="FP32")[:, :1], 262144)],
)
def test_padded_rows_count_against_ub(source, need):
    (finding,) = found(lambda: loaded("UB", source()))
    assert finding.kind == "overflow"
    assert f"needs {need} B" in finding.message
    assert found(lambda: loaded("UB", gm(*source().size, dtype=source().dtype))) == []


@pytest.mark.parametrize(
    ("kernel", "need"),
    [
        (lambda: gm(1900, 1000)[:, :50].load(dense(1900, 50)), 1900 * 128),
        (lambda: row_sums(dense(1900, 50)), 1900 * 128 + 3808),
        (lambda: tc.vadd(dense(800, 50), dense(50), out())(), 2 * 800 * 128 + 128),
        (lambda: tc.vadd(dense(600, 50), ub(600, 64)[:, :50], out())(), 3 * 600 * 128),
        (lambda: row_sums(tc.vabs(dense(800, 50), out())()[0]), 2 * 800 * 128),
        (lambda: gm(4000, 8)[:, 0].load(row_sums(dense(4000, 16))), 2 * 4000 * 32),
    ],
)
def test_dense_rows_are_padded_where_their_use_needs_it(kernel, need):
    (finding,) = found(kernel)
    assert finding.kind == "overflow"
    assert f"needs {need} B" in finding.message


def test_rows_stay_dense_where_nothing_needs_gaps():
    assert found(lambda: stored(tc.vmul(dense(900, 50), dense(1), out())()[0])) == []
    assert found(lambda: gm(1900, 1000)[:, :50].load(dense(1900, 50), compact=True), A5) == []


def test_a_buffer_is_dense_again_after_a_padded_turn():
    def kernel():
        queue = Queue("UB", 1)
        for width in (100, 128):
            tile = queue.next()
            tile.load(gm(8, 1000)[:, :width])
            tc.vabs(tile[1], out())()

    assert found(kernel) == []


def test_an_overflow_states_its_peak_and_what_is_live_there():
    def kernel():
        tiles = [loaded("UB", gm(50_000)) for _ in range(4)]  # the second already overflows
        for tile in tiles:
            stored(tile)

    (finding,) = found(kernel)
    assert "needs 400000 B" in finding.message
    assert finding.message.count("100000 B") == 4


def test_live_tensors_at_given_addresses_may_overlap():
    def kernel():
        whole, part = ub(256, address=0), ub(128, address=0)
        stored(whole), stored(part), stored(whole)

    assert found(kernel, strict=True) == []


@pytest.mark.parametrize("shape", [[16, 1], [1, 16]])
def test_the_explicit_broadcasts_mean_what_the_warning_says(shape):
    values = np.arange(16, dtype=np.float32)
    with Chip(A2, quiet=True) as chip:
        tile = loaded("UB", Tensor.from_numpy(np.ones((16, 16), np.float32)))
        vector = loaded("UB", Tensor.from_numpy(values))
        result = gm(16, 16, dtype="FP32")
        result.load(tc.vmul(tile, vector.reshape(shape), out())()[0])
    assert chip.result.warnings == []
    np.testing.assert_array_equal(result.numpy(), np.ones((16, 16)) * values.reshape(shape))


def cycles_with_gaps(kernel):
    """On the toy chip, with 5 cycles to issue, gaps of 7, and room for large tiles."""
    figures = json.loads(TOY_CHIP.read_text())
    figures["scalar"]["issue_cycles"] = 5
    figures["vector"]["families"]["unary"]["fixed_cycles"] = 7
    figures["cube"]["gap_cycles"] = 7
    for path in ("gm_to_ub", "gm_to_l1"):
        figures["paths"][path]["gap_cycles"] = 7
    for buffer in figures["buffers"].values():
        buffer["size_bytes"] = 1 << 20
    with open("gaps.json", "w") as file:
        json.dump(figures, file)
    with Chip("gaps.json", quiet=True, l2="warm") as chip:
        kernel()
    assert chip.result.warnings == []
    return toy_cycles(chip)


@pytest.mark.parametrize(("repeats", "pieces"), [(255, 1), (256, 2), (511, 3)])
def test_a_long_vector_instruction_costs_as_several(repeats, pieces):
    cycles = cycles_with_gaps(lambda: tc.vabs(ub(repeats * 128), out())())
    assert cycles == repeats + pieces * (5 + 7)


@pytest.mark.parametrize(("k", "pieces"), [(4095, 1), (4096, 2)])
def test_a_deep_mmad_costs_as_several(k, pieces):
    x, y = filled("L0A", 16, k), filled("L0B", k, 16)
    assert cycles_with_gaps(tc.mmad(x, y, Tensor("L0C"))) == 256 * 10 + pieces * (5 + 7)


def test_a_copy_of_too_many_rows_costs_as_two():
    cycles = [
        cycles_with_gaps(lambda rows=rows: loaded("UB", gm(rows, 512)[:, :16]))
        for rows in (4094, 4095, 4096)
    ]
    assert cycles[2] - cycles[1] == cycles[1] - cycles[0] + 5 + 7


def test_nd_to_nz_past_the_longest_pitch_goes_row_by_row():
    def load(pitch):
        return lambda: Tensor("L1", format="NZ").load(gm(16, pitch)[:, :256])

    assert cycles_with_gaps(load(65536)) - cycles_with_gaps(load(32768)) == 15 * (5 + 7)


def test_a_strided_vector_is_told_to_keep_its_axis():
    (finding,) = found(lambda: tc.vmul(ub(64, 64), ub(64, 16)[:, 0], out())())
    assert "x[:, i:i + 1]" in finding.message
    assert found(lambda: tc.vmul(ub(64, 64), ub(64, 16)[:, 0:1], out())()) == []


def sums():
    return filled("L0C", 32, 32, dtype="FP32", format="NZ")


@pytest.mark.parametrize(
    "kernel",
    [
        lambda: loaded("UB", gm(8, 1000)[:, :100], compact=True),
        lambda: gm(32, 32, dtype="FP32").load(sums().T),
        lambda: Tensor("L1", "FP16", [32, 32], "ND").load(sums()),
    ],
)
def test_transfers_that_only_the_950_has(kernel):
    assert kinds(kernel, A2) == ["unsupported"]
    assert kinds(kernel, A5) == []


def test_only_the_950_splits_a_result_between_vector_cores():
    def kernel():
        with Core("aic0"):
            loaded("UB", sums(), split="rows")

    assert kinds(kernel, A5) == []
    with refused("split"):
        run(kernel, "310B1")


def test_mx_scales_need_no_fractals():
    def kernel():
        scales = filled("L1", 16, 4, dtype="FP8_E8M0")
        loaded("L0A", l1(16, 128, dtype="FP8_E4M3")[:, 64:], scale=scales[:, 2:])

    assert kinds(kernel, A5) == []
    assert kinds(kernel, A2) == ["unsupported"]


def test_a_compact_copy_takes_no_padding():
    assert kinds(lambda: loaded("UB", gm(8192, 4, dtype="FP32")[:, :1]), A5) == ["overflow"]
    assert kinds(lambda: loaded("UB", gm(8192, 4, dtype="FP32")[:, :1], compact=True), A5) == []


def test_views_scalars_and_padding_values_are_clean():
    def kernel():
        tc.vabs(loaded("UB", gm(8, 1000)[:, :100], pad=0)[1], out())()
        tc.vadds(padded().view("INT32")[1], 1, out())()
        tc.vmuls(ub(64), ub(8).get_value(3), out())()

    assert kinds(kernel) == []


def test_the_older_chips_have_no_atomic_max():
    assert kinds(lambda: gm(128).load(ub(128), atomic="max"), EDGE) == ["unsupported"]
    assert kinds(lambda: gm(128).load(ub(128), atomic="max"), A2) == []


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_work_on_whole_ragged_tiles_can_be_padded(seed):
    rng = random.Random(seed)
    rows, width = rng.randint(2, 9), rng.randint(10, 70)

    def in_gm(columns):
        return gm(rows, columns + rng.choice([0, 7]))[:, :columns]

    def kernel():
        queue = Queue("UB", 2)
        tiles = [loaded("UB", in_gm(width))]
        for _ in range(12):
            x = rng.choice(tiles)
            fresh = queue.next()
            fresh.load(in_gm(width))
            sums = row_sums(rng.choice(tiles)).reshape([rows, 1]) if rng.random() < 0.2 else x
            y = rng.choice([fresh, sums, dense(1, width), loaded("UB", in_gm(1))])
            tiles += tc.vadd(x, y, rng.choice([x, out()]))()
            wide = tc.vconv(tiles[-1], out(), "FP32")()[0]
            tiles += tc.vconv(wide, out(), "FP16")()
            in_gm(width).load(rng.choice(tiles))
            if sums is not x:
                in_gm(1).load(sums)

    assert found(kernel, rng.choice([A2, A5])) == []
