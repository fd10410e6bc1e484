"""How a profile's attention rows are read."""

import contextlib
import json
import random

import pytest

from tilecast import Chip, Error, Tensor, ops
from tilecast._operators.profiled import NotModelledError, Operand, Operator, Tensors
from tilecast._operators.readers.attention import attention, attention_grad
from tilecast.ops._attention_tasks import tasks_of
from tilecast.ops._plan import plan_of

PAGED = [(6, 16, 64), (900, 32, 256), (900, 32, 256)]
TABLE, LENGTHS, ABSENT = ((6, 100), "INT32"), ((4,), "INT64"), ((), "BOOL")


def read(shapes, *optional, dtypes=("FP16",) * 3, **attributes):
    operands = [*zip(shapes, dtypes, strict=True), *optional]
    inputs = tuple(Operand(shape, dtype, "ND") for shape, dtype in operands)
    tensors = Tensors(Operator("FlashAttention", inputs, (), json.dumps(attributes), False))
    with Chip("910B2", quiet=True):
        plan = plan_of(ops.flash_attention, **attention(tensors))
    return plan, "; ".join(tensors.assumptions)


def sizes(plan):
    problem = plan.problem
    return problem.batch, problem.queries, problem.heads, problem.keys, problem.kv_heads


@pytest.mark.parametrize("attributes", [{}, {"num_heads": 8}, {"layout": "TND"}])
def test_packed_tokens_are_one_causal_sequence(attributes):
    plan, notes = read([(600, 8, 64), (600, 2, 64), (600, 2, 64)], **attributes)
    assert sizes(plan) == (1, 600, 8, 600, 2)
    assert plan.problem.causal
    assert "one sequence" in notes
    assert "taken as causal" in notes


def test_a_length_list_gives_the_number_of_sequences():
    plan, notes = read([(600, 8, 64)] * 3, LENGTHS)
    assert sizes(plan) == (4, 150, 8, 150, 8)
    assert "4 sequences of equal length" in notes


def test_bsh_is_not_taken_for_tnd():
    plan, _ = read([(2, 8, 512)] * 3, num_heads=8)
    assert sizes(plan) == (2, 8, 8, 8, 8)


@pytest.mark.parametrize("cache", [(900, 32, 256), (900, 4, 32, 64), (900, 4, 4, 32, 16)])
@pytest.mark.parametrize("q", [(6, 16, 64), (6, 1, 16, 64), (6, 16, 1, 64)])
def test_a_paged_cache_is_between_one_block_and_the_table(q, cache):
    plan, notes = read([q, cache, cache], TABLE)
    assert sizes(plan) == (6, 1, 16, 10 * 32, 4)
    assert "up to 3200 keys" in notes


def test_given_lengths_replace_the_guess():
    plan, notes = read(PAGED, TABLE, actual_seq_lengths_kv=[77] * 6)
    assert (plan.problem.keys, notes) == (77, "")
    padded = [(4, 1, 8, 64), (4, 900, 8, 64), (4, 900, 8, 64)]
    assert "all 900 keys" in read(padded, LENGTHS)[1]
    assert read(padded, LENGTHS, actual_seq_lengths_kv=50)[0].problem.keys == 50


@pytest.mark.parametrize(
    ("mask", "attributes", "causal", "is_noted"),
    [
        (((300, 300), "BOOL"), {}, True, True),
        (((2, 1, 300, 300), "BOOL"), {}, False, True),
        (((2048, 2048), "INT8"), {}, True, False),
        (((300, 300), "BOOL"), {"is_causal": False}, False, False),
        (((300, 300), "BOOL"), {"sparse_mode": 3}, True, False),
        (ABSENT, {}, False, False),
    ],
)
def test_masks(mask, attributes, causal, is_noted):
    plan, notes = read([(2, 300, 4, 64)] * 3, mask, **attributes)
    assert (plan.problem.causal, "mask" in notes) == (causal, is_noted)


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"dtypes": ("FP16", "INT8", "INT8")}, "quantised"),
        ({"sparse_mode": 4}, "sparse_mode 4"),
        ({"layout": "NTD"}, "layout NTD"),
        ({"num_heads": "many"}, "must be a count"),
        ({"actual_seq_lengths_kv": 5000}, "up to 3200"),
    ],
)
def test_what_is_not_modelled_is_refused(keywords, reason):
    with pytest.raises(NotModelledError, match=reason):
        read(PAGED, TABLE, **keywords)


@pytest.mark.parametrize("queries", [1, 2])
def test_a_group_larger_than_a_tile_still_fills_the_tiles(queries):
    plan, _ = read([(3, queries, 128, 512), *[(3, 999, 1, 512)] * 2], layout="BSND")
    assert [task.rows for task in tasks_of(plan.problem, 64)] == [64] * (3 * queries * 2)


@pytest.mark.parametrize("chip", ["910B2", "950PR"])
def test_decode_with_few_tasks_shares_its_keys_among_the_cores(chip):
    results = []
    for tiling in (None, ops.AttentionTiling()):
        with Chip(chip, quiet=True) as block:
            q, k, v, out = (
                Tensor("GM", "FP16", [1, positions, heads, 128], "ND")
                for positions, heads in ((1, 8), (16384, 1), (16384, 1), (1, 8))
            )
            ops.flash_attention(q, k, v, out, tiling)
        results.append(block.result)
    split, whole = results
    assert [each for each in split.findings if each.kind != "assumed-timing"] == []
    assert split.task_duration_us < whole.task_duration_us / 2


def test_any_shapes_are_read_or_refused_with_a_reason():
    chance, read_count = random.Random(1), 0
    for ranks in [(3, 3), (4, 4), (3, 4), (4, 3), (3, 5), (2, 2)] * 60:
        q, k = (tuple(chance.choices([0, *[1, 2, 16, 64] * 9], k=rank)) for rank in ranks)
        optional = chance.sample([TABLE, LENGTHS, ABSENT, ((16, 16), "BOOL")], chance.randrange(3))
        attributes = chance.choice([{}, {"num_heads": 2}, {"layout": "TND"}, {"layout": "SBH"}])
        with contextlib.suppress(NotModelledError, Error):
            plan, _ = read([q, k, k], *optional, **attributes)
            assert min(sizes(plan)) > 0
            read_count += 1
    assert read_count > 10


@pytest.mark.parametrize("attributes", [{"is_causal": True}, {"sparse_mode": 3}])
def test_a_causal_mask_that_is_left_out_is_noted(attributes):
    plan, notes = read([(1, 32, 4, 64), *[(1, 16, 4, 64)] * 2], layout="BSND", **attributes)
    assert not plan.problem.causal
    assert "causal mask is left out" in notes


def lengths(plan):
    return [(span.queries, span.keys) for span in plan.problem.spans]


@pytest.mark.parametrize("given", [[100, 20, 480], [100, 120, 600]])
def test_packed_lengths_may_be_plain_or_running_sums(given):
    plan, notes = read([(600, 8, 64)] * 3, actual_seq_lengths_kv=given, is_causal=True)
    assert (lengths(plan), notes) == ([(100, 100), (20, 20), (480, 480)], "")


def test_each_paged_sequence_has_its_own_keys_and_blocks():
    plan, notes = read(PAGED, TABLE, actual_seq_lengths_kv=[1, 33, 0, 64, 5, 5])
    assert (lengths(plan), notes) == ([(1, keys) for keys in (1, 33, 1, 64, 5, 5)], "")
    assert plan.problem.table == [[0], [1, 2], [3], [4, 5], [6], [7]]


@pytest.mark.parametrize(
    ("shapes", "optional", "sequences"),
    [(PAGED, TABLE, 6), ([(600, 8, 64)] * 3, LENGTHS, 4), ([(3, 600, 8, 64)] * 3, ABSENT, 3)],
)
def test_the_count_of_lengths_is_checked(shapes, optional, sequences):
    with pytest.raises(NotModelledError, match=f"2 entries, but the row has {sequences} sequences"):
        read(shapes, optional, actual_seq_lengths_kv=[300, 300])


@pytest.mark.parametrize(
    ("optional", "attributes"),
    [
        ([ABSENT, ((2, 1, 16, 64), "FP16"), ((2, 99, 1, 64), "FP16")], {}),
        ([], {"query_rope": [2, 1, 16, 64], "key_rope": [2, 99, 1, 64]}),
    ],
)
def test_mla_has_a_rotary_part_and_one_latent(optional, attributes):
    shapes = [(2, 1, 16, 512), *[(2, 99, 1, 512)] * 2]
    plan, notes = read(shapes, *optional, layout="BSND", **attributes)
    assert (plan.problem.rope_depth, notes) == (64, "")
    assert plan.problem.v is plan.problem.k


@pytest.mark.parametrize(
    ("q", "k", "statistics", "batch"),
    [
        ((300, 2, 512), (300, 2, 128), (2, 8, 300, 8), 2),
        ((2, 300, 512), (2, 300, 128), (2, 8, 300, 8), 2),
        ((2, 8, 300, 64), (2, 2, 300, 64), (2, 8, 300, 8), 2),
        ((300, 8, 64), (300, 2, 64), (300, 8, 8), 1),
    ],
)
def test_a_backward_row_shows_its_heads_in_the_statistics(q, k, statistics, batch):
    operands = [
        *((shape, "BF16") for shape in (q, k, k, q)),
        ((2048, 2048), "BOOL"),
        *[(statistics, "FP32")] * 2,
        (q, "BF16"),
    ]
    inputs = tuple(Operand(shape, dtype, "ND") for shape, dtype in operands)
    tensors = Tensors(Operator("FlashAttentionScoreGrad", inputs, (), "{}", False))
    with Chip("910B2", quiet=True):
        plan = plan_of(ops.flash_attention_grad, **attention_grad(tensors))
    assert sizes(plan) == (batch, 300, 8, 300, 2)
    assert plan.problem.causal


@pytest.mark.parametrize(("keys", "is_noted"), [(17, True), (128, False)])
def test_many_short_sequences_have_a_note(keys, is_noted):
    _, notes = read([(64, 1, 32, 128), *[(64, keys, 32, 128)] * 2], layout="BSND")
    assert ("under 64 keys" in notes) == is_noted
