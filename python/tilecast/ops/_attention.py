"""Flash attention: the call, its default tiling, and which core takes what."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tilecast import Chip, Tensor, sync_all

from ._attention_cores import L0C_SIDE, in_stretches
from ._attention_problem import Problem
from ._attention_steps import (
    OnChip,
    Partial,
    Share,
    ThroughGm,
    fits_on_chip,
    has_direct_paths,
    merge,
)
from ._attention_tasks import AttentionTiling, key_stretches, tasks_of, useful_splits
from ._checks import check_length, refuse
from ._common import ceil_div, cores_to_use, fractal_rows
from ._library import RULES
from ._plan import Plan, kernel

__all__ = ["AttentionTiling", "flash_attention"]

_MOST_DEPTH_OF_FULL_TILES = 512


def _stays_on_chip(problem: Problem, query_rows: int, key_rows: int) -> bool:
    """Each vector core must get whole fractals of every task, which it writes to L1."""
    if not has_direct_paths() or not fits_on_chip(problem, query_rows, min(key_rows, problem.keys)):
        return False
    unit = 2 * fractal_rows()
    return all(task.rows % unit == 0 for task in tasks_of(problem, query_rows))


def _check_length(problem: Problem, query_rows: int, key_rows: int) -> None:
    tile = min(query_rows * key_rows, max(RULES["attention_ub_tile_elements"], 8 * key_rows))
    tiles = max(problem.score_count() // tile, problem.batch * problem.kv_heads)
    check_length(problem.name, 10 * tiles)


def _default_tiling(problem: Problem) -> AttentionTiling:
    depth = max(problem.depth, problem.value_depth)
    shrink = ceil_div(depth, _MOST_DEPTH_OF_FULL_TILES) * (2 if problem.q.dtype == "FP32" else 1)
    query_rows, key_rows = (max(rows // shrink // 16, 1) * 16 for rows in (128, 512))
    _check_length(problem, query_rows, key_rows)
    for size in ((query_rows, 2 * L0C_SIDE), (query_rows // 2, L0C_SIDE)):
        if _stays_on_chip(problem, *size):
            query_rows, key_rows = size
            break
    splits = useful_splits(problem, query_rows, key_rows, Chip.current().core_count("aic"))
    return AttentionTiling(query_rows, key_rows, key_splits=splits)


def _record(problem: Problem, tiling: AttentionTiling) -> None:
    _check_length(problem, tiling.query_rows, tiling.key_rows)
    if problem.is_paged and tiling.key_rows % fractal_rows():
        refuse(
            f"{problem.name}: key_rows is {tiling.key_rows}, but a paged cache needs a multiple "
            f"of {fractal_rows()}"
        )
    by_task = []
    for task in tasks_of(problem, tiling.query_rows):
        stretches = key_stretches(problem, task, tiling)
        is_split, size = len(stretches) > 1, (task.rows, problem.value_depth)
        by_task.append(
            [Share(task, keys, Partial.new(*size) if is_split else None) for keys in stretches]
        )
    shares = list(itertools.chain.from_iterable(by_task))
    cores = min(cores_to_use("aic", tiling.cores), len(shares))
    by_core = in_stretches(shares, lambda share: share.keys.stop - share.keys.start, cores)
    group = OnChip if _stays_on_chip(problem, tiling.query_rows, tiling.key_rows) else ThroughGm
    for core in Chip.current().blocks(cores, "aic"):
        group(problem, tiling, core).run(by_core[core])
    if split_tasks := [each for each in by_task if len(each) > 1]:
        sync_all()
        merge(problem, split_tasks)


@kernel
def flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    tiling: AttentionTiling | None = None,
    *,
    causal: bool = False,
    layout: str = "BSND",
    scale: float | None = None,
    query_lengths: Sequence[int] | None = None,
    key_lengths: Sequence[int] | None = None,
    block_table: Sequence[Sequence[int]] | None = None,
    q_rope: Tensor | None = None,
    k_rope: Tensor | None = None,
    logsumexp: Tensor | None = None,
) -> Plan[AttentionTiling]:
    """out = softmax(q @ k.T * scale) @ v, for each sequence and head

    Args:
        q: The queries.
        k: The keys. They may have fewer heads than q.
        v: The values, with the heads of k. They may have a head size D of their own.
        out: The output, with the heads of q and the D of v.
        tiling: An `AttentionTiling`, or None for the default.
        causal: True hides later keys: the last query sees all keys, and each earlier query one key
            fewer.
        layout: "BSND" for [batch, positions, heads, D], "BNSD" for [batch, heads, positions, D], or
            "TND" for [tokens, heads, D].
        scale: The factor of the scores. The default is 1 / sqrt(D), where D includes the rotary
            part.
        query_lengths: In TND, the length of each sequence, not a running sum. By default there is
            one sequence.
        key_lengths: The number of keys of each sequence. By default all keys, or in TND
            `query_lengths`.
        block_table: For a paged cache, the blocks of each sequence. The first axis of k and v then
            counts blocks. It needs `key_lengths`.
        q_rope: The rotary part of the queries. q_rope @ k_rope.T is added to the scores.
        k_rope: The rotary part of the keys.
        logsumexp: An optional FP32 output for `flash_attention_grad`: [batch, heads, positions], or
            in TND [heads, tokens].
    """
    problem = Problem(
        "flash_attention",
        q,
        k,
        v,
        out,
        layout=layout,
        causal=causal,
        scale=scale,
        query_lengths=query_lengths,
        key_lengths=key_lengths,
        logsumexp=logsumexp,
        block_table=block_table,
        q_rope=q_rope,
        k_rope=k_rope,
    )
    return Plan(
        "FlashAttention",
        [q, k, v, q_rope, k_rope],
        [out] if logsumexp is None else [out, logsumexp],
        AttentionTiling,
        tiling,
        lambda: _default_tiling(problem),
        lambda chosen: _record(problem, chosen),
        problem,
    )
