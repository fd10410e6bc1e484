"""Attention's gradients, and its packed, paged and latent forms, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from tilecast import Chip, Error, Tensor, ops

BF16 = ml_dtypes.bfloat16
NAMES = {np.float16: "FP16", BF16: "BF16", np.float32: "FP32"}
TOLERANCES = {np.float16: 6e-3, BF16: 5e-2, np.float32: 1e-4}


def noise(*shape, dtype=np.float16):
    noise.seed += 1
    return np.random.default_rng(noise.seed).normal(size=shape).astype(dtype)


@pytest.fixture(autouse=True)
def _same_noise():
    noise.seed = 0


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


def reference(q, k, v, causal, grad_out=None):
    """Of one sequence, as [positions, heads, D]: out, logsumexp, and the three gradients."""
    group, scale = q.shape[1] // k.shape[1], q.shape[2] ** -0.5
    q, k, v = (each.astype(np.float64).swapaxes(0, 1) for each in (q, k, v))
    k, v = np.repeat(k, group, 0), np.repeat(v, group, 0)
    scores = q @ k.swapaxes(1, 2) * scale
    if causal:
        queries, keys = scores.shape[1:]
        scores[:, ~np.tri(queries, keys, keys - queries, dtype=bool)] = -np.inf
    logs = np.log(np.exp(scores).sum(-1))
    weights = np.exp(scores - logs[..., None])
    results = [weights @ v, logs]
    if grad_out is not None:
        grad_out = grad_out.astype(np.float64).swapaxes(0, 1)
        of_weights = grad_out @ v.swapaxes(1, 2)
        of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True)) * scale
        results.append(of_scores @ k)
        for each in (of_scores.swapaxes(1, 2) @ q, weights.swapaxes(1, 2) @ grad_out):
            results.append(each.reshape(-1, group, *each.shape[1:]).sum(1))
    return [each.swapaxes(0, 1) for each in results]


def joined(sequences, layout):
    if layout == "TND":
        return np.concatenate(sequences)
    batch = np.stack(sequences)
    return batch.swapaxes(1, 2).copy() if layout == "BNSD" else batch


def assert_close(tensor, wanted, dtype=np.float16):
    got = tensor.numpy().astype(np.float64)
    np.testing.assert_allclose(got, wanted, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])


def assert_clean(block):
    assert [each.message for each in block.result.findings if each.kind != "assumed-timing"] == []


def attend(chip, q, k, v, wanted, **keywords):
    out = gm(*wanted.shape)
    keys = Tensor.from_numpy(k)
    values = keys if v is k else Tensor.from_numpy(v)
    with Chip(chip, strict=True, quiet=True) as block:
        ops.flash_attention(Tensor.from_numpy(q), keys, values, out, **keywords)
    assert_clean(block)
    assert_close(out, wanted)
    return block.result


@pytest.mark.parametrize(
    ("layout", "lengths", "heads", "kv_heads", "causal", "tiling", "dtype", "chip"),
    [
        ("BSND", [(150, 150)] * 2, 4, 2, True, None, np.float16, "910B2"),
        ("BNSD", [(37, 203)] * 2, 3, 1, True, (32, 48, 3), BF16, "910B4"),
        ("BSND", [(300, 141)], 2, 2, False, (512, 512, 1), np.float32, "910B2"),
        ("TND", [(70, 70), (1, 9), (33, 50)], 4, 2, True, (32, 32, 2), np.float16, "950PR"),
        ("BNSD", [(64, 64)], 2, 1, True, (32, 32), np.float16, "310B1"),
    ],
)
def test_gradients(layout, lengths, heads, kv_heads, causal, tiling, dtype, chip):
    sequences = [
        [
            noise(*shape, dtype=dtype)
            for shape in ((m, heads, 40), (n, kv_heads, 40), (n, kv_heads, 24), (m, heads, 24))
        ]
        for m, n in lengths
    ]
    q, k, v, grad_out = (
        Tensor.from_numpy(joined(each, layout)) for each in zip(*sequences, strict=True)
    )
    results = [reference(*each[:3], causal, each[3]) for each in sequences]
    wanted_out, logs, *wanted = (joined(each, layout) for each in zip(*results, strict=True))
    logs = logs if layout == "BNSD" else logs.swapaxes(-1, -2)
    out, *grads = (gm(*each.shape, dtype=NAMES[dtype]) for each in (wanted_out, *wanted))
    logsumexp, keywords = gm(*logs.shape, dtype="FP32"), {"causal": causal, "layout": layout}
    if layout == "TND":
        keywords["query_lengths"], keywords["key_lengths"] = zip(*lengths, strict=True)
    tiling = tiling and ops.AttentionGradTiling(*tiling)
    with Chip(chip, strict=True, quiet=True) as block:
        ops.flash_attention(q, k, v, out, logsumexp=logsumexp, **keywords)
        ops.flash_attention_grad(q, k, v, out, logsumexp, grad_out, *grads, tiling, **keywords)
    assert_clean(block)
    assert_close(logsumexp, logs, np.float32)
    for got, each in zip([out, *grads], [wanted_out, *wanted], strict=True):
        assert_close(got, each, dtype)


@pytest.mark.parametrize("chip", ["910B2", "950PR"])
@pytest.mark.parametrize("tiling", [None, ops.AttentionTiling(32, 48, key_splits=2)])
@pytest.mark.parametrize("causal", [False, True])
def test_packed_sequences(causal, tiling, chip):
    queries, keys = [140, 1, 0, 3, 29], [140, 77, 0, 50, 31]
    sequences = [
        (noise(m, 6, 40), noise(n, 2, 40), noise(n, 2, 40))
        for m, n in zip(queries, keys, strict=True)
    ]
    wanted = np.concatenate([reference(*each, causal)[0] for each in sequences if len(each[0])])
    arrays = map(np.concatenate, zip(*sequences, strict=True))
    lengths = {"query_lengths": queries, "key_lengths": np.array(keys)}
    attend(chip, *arrays, wanted, tiling=tiling, causal=causal, layout="TND", **lengths)


def test_key_lengths_leave_out_the_padding():
    q, k, v, lengths = noise(2, 3, 4, 32), noise(2, 90, 2, 32), noise(2, 90, 2, 32), [90, 17]
    wanted = [reference(q[i], k[i, :n], v[i, :n], True)[0] for i, n in enumerate(lengths)]
    attend("910B2", q, k, v, np.stack(wanted), causal=True, key_lengths=lengths)


@pytest.mark.parametrize("layout", ["BSND", "BNSD", "TND"])
@pytest.mark.parametrize("tiling", [None, ops.AttentionTiling(16, 48, key_splits=2)])
def test_paged_cache(layout, tiling):
    table, lengths = [[5, 0, 7, 2], [3, -1, -1, -1], [5, 6, -1, -1]], [113, 9, 64]
    q, k, v = noise(3, 2, 8, 48), noise(8, 32, 2, 48), noise(8, 32, 2, 48)
    wanted = [
        reference(q[i], *(np.concatenate(each[table[i]])[:n] for each in (k, v)), True)[0]
        for i, n in enumerate(lengths)
    ]
    caches = (joined(each, "BNSD") if layout == "BNSD" else each for each in (k, v))
    keywords = {"key_lengths": lengths, "block_table": np.array(table), "layout": layout}
    if layout == "TND":
        keywords["query_lengths"] = [2] * 3
    attend(
        "910B2",
        joined(q, layout),
        *caches,
        joined(wanted, layout),
        tiling=tiling,
        causal=True,
        **keywords,
    )


@pytest.mark.parametrize("chip", ["910B2", "950PR"])
@pytest.mark.parametrize(("queries", "heads", "is_paged"), [(1, 128, False), (2, 16, True)])
def test_latent_attention(queries, heads, is_paged, chip):
    q, cache = noise(queries, heads, 576), noise(640, 1, 576)
    wanted = reference(q, cache[:600], cache[:600, :, :512], True)[0]
    cache = cache.reshape(5, 128, 1, 576)[::-1] if is_paged else cache[None]
    latent = cache[..., :512].copy()
    attend(
        chip,
        q[None, ..., :512].copy(),
        latent,
        latent,
        wanted[None],
        causal=True,
        key_lengths=[600],
        block_table=[[4, 3, 2, 1, 0]] if is_paged else None,
        q_rope=Tensor.from_numpy(q[None, ..., 512:].copy()),
        k_rope=Tensor.from_numpy(cache[..., 512:].copy()),
    )


def test_the_950_hands_scores_over_without_gm():
    q, k, v = noise(160, 4, 40), noise(301, 2, 40), noise(301, 2, 40)
    wanted = reference(q, k, v, True)[0]
    keywords = {"causal": True, "layout": "TND", "tiling": ops.AttentionTiling(64, 128, cores=2)}
    on_chip, through_gm = (attend(chip, q, k, v, wanted, **keywords) for chip in ("950PR", "910B2"))
    assert "aiv0-PIPE-MTE2" in through_gm.pipes
    assert "aiv0-PIPE-MTE2" not in on_chip.pipes


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"query_lengths": [4, 10]}, "adds up to 14, but q has 10 tokens"),
        ({"query_lengths": [-1, 11]}, "negative"),
        ({"query_lengths": [4.0, 6.0]}, "integers"),
        ({"key_lengths": [20]}, "key_lengths has 1 entries, but q has 2 sequences"),
        ({"key_lengths": [20, 33]}, r"key_lengths\[1\] is 33 but must be from 1 to 32"),
        ({"key_lengths": None}, "needs key_lengths"),
        ({"block_table": [[0, 1]]}, "block_table has 1 entries"),
        ({"block_table": [[0, 1], [2, 4]]}, "names block 4"),
        ({"block_table": gm(2, 2, dtype="INT32")}, "integers"),
        ({"q_rope": gm(10, 2, 16)}, "k_rope must be a GM tensor"),
        ({"logsumexp": gm(10, 2, dtype="FP32")}, r"must be \[2, 10\]"),
        ({"tiling": ops.AttentionTiling(16, 24)}, "multiple of 16"),
    ],
)
def test_wrong_arguments_are_refused(keywords, reason):
    q, cache = gm(10, 2, 32), gm(4, 16, 1, 32)
    right = {"query_lengths": [4, 6], "key_lengths": [20, 32], "block_table": [[0, 1], [2, 3]]}
    with pytest.raises(Error, match=reason), Chip("910B2", quiet=True):
        ops.flash_attention(q, cache, cache, gm(10, 2, 32), layout="TND", **right | keywords)
