"""The backward pass of attention, in three phases with a barrier between them.

The vector cores clear FP32 sums and take each query's dot product of out and its gradient. Then
each block of scores is computed again, and adds to the sums. At last the sums are scaled and cast.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilecast import (
    Chip,
    Tensor,
    pipe_barrier,
    scalar,
    sync_all,
    vcadd,
    vector_dup,
    vexp,
    vmul,
    vmuls,
    vsub,
)
from tilecast.ops import Target

from ._attention_cores import (
    L0C_SIDE,
    SLOTS,
    CoreGroup,
    Edge,
    cuts,
    in_l1,
    in_ub,
    narrowed,
    step_share,
)
from ._attention_problem import Problem, Span
from ._checks import check_alike, check_counts, check_length, check_tensors
from ._common import (
    as_rows,
    bits_of,
    ceil_div,
    converted,
    cores_to_use,
    cut,
    fractal_rows,
    round_up,
    shape_of,
)
from ._library import RULES, scalar_cycles
from ._plan import Plan, kernel

_SCORES, _WEIGHTS = 0, SLOTS  # the first flag id of each hand-over
_MOST_BLOCK_SIDE = 512
_L1_OPERAND_BYTES = 128 << 10


@dataclass(frozen=True)
class AttentionGradTiling:
    """The tiling of `flash_attention_grad`.

    Args:
        query_rows: The queries in one block of scores.
        key_rows: The keys in one block of scores.
        cores: The number of cube cores, each with its vector cores. None uses all.
    """

    query_rows: int = 512
    key_rows: int = 512
    cores: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "query_rows", "key_rows", "cores")


class _Block(NamedTuple):
    span: Span
    head: int
    queries: slice
    keys: slice

    @property
    def size(self) -> tuple[int, int]:
        return self.queries.stop - self.queries.start, self.keys.stop - self.keys.start


def _blocks(problem: Problem, query_rows: int, key_rows: int) -> Iterator[_Block]:
    """Those that the mask does not hide whole."""
    for span in problem.spans:
        for head in range(problem.heads):
            for queries in cuts(span.queries, query_rows):
                for keys in cuts(problem.keys_seen(span, queries.stop - 1), key_rows):
                    yield _Block(span, head, queries, keys)


class _Backward:
    """The tensors of one call, and its first and last phase."""

    def __init__(self, problem: Problem, grad_out: Tensor, grads: Sequence[Tensor]) -> None:
        assert problem.logsumexp is not None
        self.problem, self.grad_out, self.logsumexp = problem, grad_out, problem.logsumexp
        self.grads = grads
        self.sums = [Tensor("GM", "FP32", shape_of(each), "ND") for each in grads]
        self.dots = Tensor("GM", "FP32", shape_of(self.logsumexp), "ND")

    def _tiles(self) -> list[tuple[Tensor, Tensor, float]]:
        """Of each sum and its gradient, with the factor between them."""
        scale, elements = self.problem.scale, RULES["attention_ub_tile_elements"]
        return [
            (total[rows], grad[rows], factor)
            for total, grad, factor in zip(
                map(as_rows, self.sums), map(as_rows, self.grads), (scale, scale, 1), strict=True
            )
            for count, depth in [shape_of(total)]
            for rows in cut(count, max(elements // depth, 1))
        ]

    def prepare(self, cores: int) -> None:
        problem, depth = self.problem, self.problem.value_depth
        tiles = self._tiles()
        pieces = [
            (span, rows, head)
            for span in problem.spans
            for rows in cuts(span.queries, max(RULES["attention_ub_tile_elements"] // depth, 1))
            for head in range(problem.heads)
        ]
        for core in Chip.current().blocks(cores, "aiv"):
            scalar(scalar_cycles("attention_setup"))
            zeros, shape = Tensor("UB"), None
            for total, _, _ in tiles[core::cores]:
                if shape != (shape := shape_of(total)):
                    (zeros,) = vector_dup(0, Tensor("UB", "FP32"), shape)()
                total.load(zeros)
            for piece in pieces[core::cores]:
                out, grad = (
                    converted(in_ub(problem.query_rows(each, *piece)), "FP32")
                    for each in (problem.out, self.grad_out)
                )
                vmul(out, grad, out)()
                problem.row_values(self.dots, *piece).load(vcadd(out, Tensor("UB"), depth)()[0])

    def finish(self, cores: int) -> None:
        tiles = self._tiles()
        for core in Chip.current().blocks(min(cores, len(tiles)), "aiv"):
            for total, grad, factor in tiles[core::cores]:
                tile = in_ub(total)
                if factor != 1:
                    vmuls(tile, factor, tile)()
                grad.load(narrowed(tile, grad.dtype))


class _BackwardGroup(CoreGroup):
    """The cube works one block ahead, so that it and the vector cores are busy together."""

    def __init__(self, backward: _Backward, tiling: AttentionGradTiling, number: int) -> None:
        super().__init__(number)
        self.backward, self.problem = backward, backward.problem
        rows = min(tiling.query_rows, self.problem.queries)
        size = [SLOTS, rows, round_up(min(tiling.key_rows, self.problem.keys), L0C_SIDE)]
        self.scores, self.weight_grads = (Tensor("GM", "FP32", size, "ND") for _ in range(2))
        # Each row is written back over the row that it came from, which spares L2.
        self.weights, self.score_grads = (
            each.view(self.problem.q.dtype) for each in (self.scores, self.weight_grads)
        )
        self.workspaces = self.scores, self.weight_grads, self.weights, self.score_grads

    def run(self, blocks: list[_Block]) -> None:
        steps = [(block, index % SLOTS) for index, block in enumerate(blocks)]
        for step, earlier in zip([*steps, None], [None, *steps], strict=True):
            if step:
                self.multiply_scores(*step)
                self.differentiate(*step)
            if earlier:
                self.add_gradients(*earlier)

    def multiply_scores(self, block: _Block, slot: int) -> None:
        problem, (span, head, queries, keys), (rows, width) = self.problem, block, block.size
        scalar(round(scalar_cycles("attention_grad_step") * step_share(span.queries)))
        for left, right, target in (
            (self.backward.grad_out, problem.v, self.weight_grads),
            (problem.q, problem.k, self.scores),
        ):
            source = problem.query_rows(left, span, queries, head)
            tile = problem.keys_in_l1(right, span, keys, head // problem.group)
            for part in cuts(rows, L0C_SIDE):
                self.multiply([(in_l1(source[part]), tile.T)], target[slot, part, :width])
        self.signal("PIPE-FIX", _SCORES + slot)

    def differentiate(self, block: _Block, slot: int) -> None:
        problem, (span, head, queries, keys), (rows, width) = self.problem, block, block.size
        share = ceil_div(rows, len(self.vectors))
        visible = problem.keys_seen(span, queries.start) - keys.start
        for lane, vector in enumerate(self.vectors):
            low, high = lane * share, min((lane + 1) * share, rows)
            with vector:
                self.wait("PIPE-FIX", _SCORES + slot)
                if low >= high:
                    pipe_barrier()  # with no rows, nothing else orders the flag after the wait
                else:
                    self.weigh(
                        [each[slot, low:high, :width] for each in self.workspaces],
                        [
                            problem.row_values(each, span, queries, head)[low:high]
                            for each in (self.backward.logsumexp, self.backward.dots)
                        ],
                        self.edge(lane, visible + low, width),
                    )
                self.signal("PIPE-MTE3", _WEIGHTS + slot)

    @Target.repeatable
    def weigh(self, workspaces: list[Tensor], row_values: list[Tensor], edge: Edge | None) -> None:
        """The softmax's weights again, and the gradient of its scores."""
        scores, weight_grads, weights, score_grads = workspaces
        (rows, width), dtype = shape_of(scores), weights.dtype
        logs, dots = (in_ub(each).reshape([rows, 1]) for each in row_values)
        for part in cuts(rows, self.ub_rows(width)):
            tile = in_ub(scores[part])
            vmuls(tile, self.problem.scale, tile)()
            if edge:
                self.mask(tile, edge, part.start)
            vsub(tile, logs[part], tile)()
            vexp(tile, tile)()
            weights[part].load(narrowed(tile, dtype))
            grads = in_ub(weight_grads[part])
            vsub(grads, dots[part], grads)()
            vmul(grads, tile, grads)()
            score_grads[part].load(narrowed(grads, dtype))

    def add_gradients(self, block: _Block, slot: int) -> None:
        problem, (span, head, queries, keys), (rows, width) = self.problem, block, block.size
        kv_head, (q_sum, k_sum, v_sum) = head // problem.group, self.backward.sums
        self.wait("PIPE-MTE3", _WEIGHTS + slot)
        right = problem.keys_in_l1(problem.k, span, keys, kv_head)
        target = problem.query_rows(q_sum, span, queries, head)
        for part in cuts(rows, L0C_SIDE):
            self.multiply(
                [(in_l1(self.score_grads[slot, part, :width]), right)], target[part], True
            )
        for left, source, total in (
            (self.score_grads, problem.q, k_sum),
            (self.weights, self.backward.grad_out, v_sum),
        ):
            right = in_l1(problem.query_rows(source, span, queries, head))
            target = problem.key_rows(total, span, keys, kv_head)
            for part in cuts(width, L0C_SIDE):
                self.multiply([(in_l1(left[slot, :rows, part]).T, right)], target[part], True)


def _default_tiling(problem: Problem) -> AttentionGradTiling:
    """The largest square blocks that fit in L1, and of which each core gets one."""
    row_bytes = max(problem.depth, problem.value_depth, L0C_SIDE) * bits_of(problem.q.dtype) // 8
    cores, side = Chip.current().core_count("aic"), _MOST_BLOCK_SIDE
    while side > fractal_rows() and side * row_bytes > _L1_OPERAND_BYTES:
        side //= 2
    while side > L0C_SIDE and not any(itertools.islice(_blocks(problem, side, side), cores, None)):
        side //= 2
    return AttentionGradTiling(side, side)


@kernel
def flash_attention_grad(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    grad_out: Tensor,
    grad_q: Tensor,
    grad_k: Tensor,
    grad_v: Tensor,
    tiling: AttentionGradTiling | None = None,
    *,
    causal: bool = False,
    layout: str = "BSND",
    scale: float | None = None,
    query_lengths: Sequence[int] | None = None,
    key_lengths: Sequence[int] | None = None,
) -> Plan[AttentionGradTiling]:
    """Compute the gradients of q, k and v of `flash_attention`.

    Args:
        q: The queries.
        k: The keys.
        v: The values.
        out: The output that `flash_attention` wrote.
        logsumexp: The logsumexp that it wrote.
        grad_out: The gradient of out.
        grad_q: An output for the gradient of q.
        grad_k: An output for the gradient of k.
        grad_v: An output for the gradient of v.
        tiling: An `AttentionGradTiling`, or None for the default.
        causal: As in the call of `flash_attention`.
        layout: As in the call of `flash_attention`.
        scale: As in the call of `flash_attention`.
        query_lengths: As in the call of `flash_attention`.
        key_lengths: As in the call of `flash_attention`.
    """
    name = "flash_attention_grad"
    check_tensors(name, logsumexp=logsumexp)
    problem = Problem(
        name,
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
    )
    check_alike(name, out=out, grad_out=grad_out)
    check_alike(name, q=q, grad_q=grad_q)
    check_alike(name, k=k, grad_k=grad_k)
    check_alike(name, v=v, grad_v=grad_v)
    grads = [grad_q, grad_k, grad_v]

    def record(chosen: AttentionGradTiling) -> None:
        tile = min(chosen.query_rows * chosen.key_rows, 2 * RULES["attention_ub_tile_elements"])
        tiles = max(problem.score_count() // tile, problem.batch * problem.heads)
        check_length(name, 20 * tiles + math.prod(shape_of(k)) // tile)
        chip, backward = Chip.current(), _Backward(problem, grad_out, grads)
        blocks = list(_blocks(problem, chosen.query_rows, chosen.key_rows))
        cores = max(min(cores_to_use("aic", chosen.cores), len(blocks)), 1)
        vectors = cores * chip.core_count("aiv") // chip.core_count("aic")
        backward.prepare(vectors)
        sync_all()
        for core in chip.blocks(cores, "aic"):
            _BackwardGroup(backward, chosen, core).run(blocks[core::cores])
        sync_all()
        backward.finish(vectors)

    return Plan(
        "FlashAttentionGrad",
        [q, k, v, out, logsumexp, grad_out],
        grads,
        AttentionGradTiling,
        tiling,
        lambda: _default_tiling(problem),
        record,
        problem,
    )
