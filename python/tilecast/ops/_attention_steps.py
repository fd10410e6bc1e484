"""The steps of the forward pass. A cube core multiplies; its vector cores take the softmax."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tilecast import (
    Chip,
    Tensor,
    VecScope,
    pipe_barrier,
    rv_vexpdif,
    scalar,
    vadd,
    vcadd,
    vcgadd,
    vcgmax,
    vcmax,
    vcopy,
    vdiv,
    vexp,
    vln,
    vmax,
    vmul,
    vmuls,
    vsub,
)
from tilecast.ops import Target

from ._attention_cores import (
    FP32_BYTES,
    L0C_SIDE,
    SLOTS,
    CoreGroup,
    Edge,
    cuts,
    in_l1,
    in_ub,
    narrowed,
    step_share,
    vectors_of_a_cube,
)
from ._attention_problem import Problem, load_keys
from ._attention_tasks import LEAST_PREFILL_QUERIES, AttentionTiling, Task
from ._common import bits_of, block_bytes, ceil_div, converted, cut, round_up, shape_of
from ._library import RULES, predicts_library, scalar_cycles

_SCORES, _WEIGHTS, _PRODUCT = 0, SLOTS, 2 * SLOTS  # the first flag id of each hand-over
_L1_OPERAND_BYTES = 128 << 10
_MAX, _SUM = (vcgmax, vcmax), (vcgadd, vcadd)

_Mask = Callable[[Tensor], None] | None


class Partial(NamedTuple):
    """In GM: the running figures at the end of a share of a task's keys."""

    peak: Tensor
    total: Tensor
    result: Tensor

    @classmethod
    def new(cls, rows: int, depth: int) -> Partial:
        """Each row starts on a block, since two vector cores write them."""
        block = block_bytes() // FP32_BYTES
        return cls(
            *(
                Tensor("GM", "FP32", [rows, round_up(width, block)], "ND")[:, :width]
                for width in (1, 1, depth)
            )
        )


class Share(NamedTuple):
    """The keys of a task that one core takes."""

    task: Task
    keys: slice
    partial: Partial | None  # if the task has other shares


class _Figures(NamedTuple):
    """Of a vector core's rows after a step, one value for each row."""

    peak: Tensor
    total: Tensor
    decay: Tensor | None  # of what the steps before have summed


class _Lane(NamedTuple):
    """A vector core's rows of a step, and their place in each hand-over."""

    number: int
    first: int
    rows: int
    scores: Tensor
    weights: Tensor
    products: Tensor


class _Views(NamedTuple):
    """Of one slot of the workspaces, for one size of step."""

    scores: Tensor
    weights: Tensor
    products: Tensor
    lanes: list[_Lane | None]  # None: it has no rows


@dataclass
class _Running:
    """What a share keeps from step to step."""

    queries: list[Tensor] = field(default_factory=list)  # in L1, with the rotary part
    figures: dict[int, _Figures] = field(default_factory=dict)  # by lane
    results: dict[int, Tensor] = field(default_factory=dict)  # by first row


@dataclass
class _Step:
    """One task against one tile of keys."""

    share: Share
    keys: slice
    slot: int
    views: _Views
    running: _Running
    figures: dict[int, _Figures] = field(default_factory=dict)
    latent: Tensor | None = None  # the keys in L1, where they are the values too


def has_direct_paths() -> bool:
    """Whether a cube core and two vector cores can exchange tiles without GM."""
    return (
        Target.has("cross_core_flags")
        and Chip.current().has_path("L0C", "UB")
        and vectors_of_a_cube() == 2
    )


def fits_on_chip(problem: Problem, query_rows: int, key_rows: int) -> bool:
    """Two slots of scores and of products, the result, and a tile being cast."""
    width = SLOTS * key_rows + (SLOTS + 1) * round_up(problem.value_depth, 16)
    elements = query_rows // 2 * width + 3 * RULES["attention_ub_tile_elements"] // 4
    return elements * FP32_BYTES <= Chip.current().capacity_bytes("UB")


class ThroughGm(CoreGroup):
    """The cube works one step ahead, so that it and the vector cores are busy together."""

    vector_reader, cube_reader = "PIPE-MTE2", "PIPE-MTE2"

    def __init__(self, problem: Problem, tiling: AttentionTiling, number: int) -> None:
        super().__init__(number)
        self.problem, self.dtype = problem, problem.q.dtype
        self.key_rows = min(tiling.key_rows, problem.keys)
        self.setup_cycles = scalar_cycles("attention_setup")
        self.step_cycles = scalar_cycles("attention_step")
        # On A2 the library's decode ends each step before it starts the next.
        is_decode = problem.queries < LEAST_PREFILL_QUERIES
        self.takes_turns = is_decode and predicts_library() and not has_direct_paths()
        elements = _L1_OPERAND_BYTES * 8 // bits_of(self.dtype)
        self.l1_keys = 2 ** max((elements // problem.depth).bit_length() - 1, 4)
        self.l1_columns = max(elements // self.key_rows // L0C_SIDE, 1) * L0C_SIDE
        self.result_rows = self.ub_rows(problem.value_depth)
        self.keeps_latent = False
        self._stages: list[tuple[_Step, int]] = []  # that the vector cores have yet to record
        self._views: dict[tuple[int, int, int], _Views] = {}
        self.results: Tensor | None = None  # in GM, where UB has no room for them
        self.allocate(min(tiling.query_rows, problem.queries * problem.group))
        # A step's keys and values each reach L1 in one transfer, so the cube's steps repeat whole.
        self.is_plain = (
            not (problem.is_paged or self.keeps_latent)
            and problem.k_rope is None
            and self.key_rows <= self.l1_keys
            and problem.value_depth <= self.l1_columns
        )

    def allocate(self, rows: int) -> None:
        depth, width = self.problem.value_depth, round_up(self.key_rows, L0C_SIDE)
        self.scores = _slots("GM", "FP32", rows, width)
        self.weights = _slots("GM", self.dtype, rows, width)
        self.products = _slots("GM", "FP32", rows, depth)
        result_bytes = ceil_div(rows, len(self.vectors)) * depth * FP32_BYTES
        if 3 * result_bytes > Chip.current().capacity_bytes("UB"):
            self.results = Tensor("GM", "FP32", [rows, depth], "ND")

    # The hand-overs: where the cube writes, and how a vector core and the cube read.

    def target(self, workspace: list[Tensor], slot: int, rows: int) -> Tensor:
        return workspace[slot][:rows]

    def source(self, workspace: list[Tensor], slot: int, rows: slice) -> Tensor:
        return workspace[slot][rows]

    def fetch(self, source: Tensor, is_kept: bool = False) -> Tensor:
        return in_ub(source)

    def fetch_weights(self, source: Tensor) -> Tensor:
        return in_l1(source)

    def views(self, slot: int, rows: int, width: int) -> _Views:
        if known := self._views.get((slot, rows, width)):
            return known
        lanes: list[_Lane | None] = [None] * len(self.vectors)
        for number, part in enumerate(cuts(rows, ceil_div(rows, len(lanes)))):
            lanes[number] = _Lane(
                number,
                part.start,
                part.stop - part.start,
                self.source(self.scores, slot, part)[:, :width],
                self.weights[slot][part, :width],
                self.source(self.products, slot, part),
            )
        views = self._views[slot, rows, width] = _Views(
            self.target(self.scores, slot, rows),
            self.weights[slot][:rows, :width],
            self.target(self.products, slot, rows),
            lanes,
        )
        return views

    def run(self, shares: list[Share]) -> None:
        scalar(self.setup_cycles)
        earlier, slot = None, 0
        for share in shares:
            running = _Running()
            for keys in cuts(share.keys.stop, self.key_rows, share.keys.start):
                views = self.views(slot, share.task.rows, keys.stop - keys.start)
                step = _Step(share, keys, slot, views, running)
                self.multiply_keys(step)
                self.on_vectors(step, _SCORES)
                if earlier:
                    self.multiply_values(earlier)
                earlier, slot = step, (slot + 1) % SLOTS
                if self.takes_turns:
                    self.multiply_values(step)
                    earlier = None
        if earlier:
            self.multiply_values(earlier)
        self.record_stages()

    def multiply_keys(self, step: _Step) -> None:
        problem, task, queries = self.problem, step.share.task, step.running.queries
        if self.takes_turns:
            scalar(
                self.step_cycles
                * (step.keys.stop - step.keys.start)
                // RULES["attention_decode_step_keys"]
            )
        else:
            steps = step_share(task.span.queries * task.head_count)
            task_cycles = 0 if queries else scalar_cycles("attention_task")
            scalar(round(steps * (self.step_cycles + task_cycles)))
        if not queries:
            for source in (problem.q, problem.q_rope):
                if source is not None:
                    tile = Tensor("L1", size=[task.rows, shape_of(source)[-1]], format="NZ")
                    tile.load(problem.query_rows(source, task.span, task.positions, task.heads))
                    queries.append(tile)
        if self.is_plain:
            source = problem.key_rows(problem.k, task.span, step.keys, task.kv_head)
            self.score_tile(queries[0], source, step.views.scores, step.slot)
            return
        for keys in cuts(step.keys.stop, self.l1_keys, step.keys.start):
            tiles = [
                problem.keys_in_l1(source, task.span, keys, task.kv_head)
                for source in (problem.k, problem.k_rope)
                if source is not None
            ]
            if self.keeps_latent:
                step.latent = tiles[0]
            self.multiply(
                [(left, right.T) for left, right in zip(queries, tiles, strict=True)],
                step.views.scores[:, keys.start - step.keys.start : keys.stop - step.keys.start],
            )
        self.signal("PIPE-FIX", _SCORES + step.slot)

    @Target.repeatable
    def score_tile(self, queries: Tensor, keys: Tensor, scores: Tensor, slot: int) -> None:
        self.multiply([(queries, load_keys(keys).T)], scores[:, : shape_of(keys)[0]])
        self.signal("PIPE-FIX", _SCORES + slot)

    @Target.repeatable
    def weigh_values(self, weights: Tensor, values: Tensor, products: Tensor, slot: int) -> None:
        values = load_keys(values)
        self.wait("PIPE-MTE3", _WEIGHTS + slot, self.cube_reader)
        self.multiply([(self.fetch_weights(weights), values)], products)
        self.signal("PIPE-FIX", _PRODUCT + slot)

    def multiply_values(self, step: _Step) -> None:
        problem, task, weights = self.problem, step.share.task, None
        if self.is_plain:
            source = problem.key_rows(problem.v, task.span, step.keys, task.kv_head)
            self.weigh_values(step.views.weights, source, step.views.products, step.slot)
            self.on_vectors(step, _PRODUCT)
            return
        for stretch in cuts(problem.value_depth, self.l1_columns):
            if step.latent is None:
                values = problem.keys_in_l1(problem.v, task.span, step.keys, task.kv_head, stretch)
            else:
                values = step.latent[:, stretch]
            if weights is None:
                self.wait("PIPE-MTE3", _WEIGHTS + step.slot, self.cube_reader)
                weights = self.fetch_weights(step.views.weights)
            self.multiply([(weights, values)], step.views.products[:, stretch])
        self.signal("PIPE-FIX", _PRODUCT + step.slot)
        self.on_vectors(step, _PRODUCT)

    def on_vectors(self, step: _Step, stage: int) -> None:
        """Changing cores is slow, so an update waits to be recorded with the next softmax."""
        self._stages.append((step, stage))
        if stage == _SCORES or not self._is_split:
            self.record_stages()

    def record_stages(self) -> None:
        for number, vector in enumerate(self.vectors):
            with vector:
                for step, stage in self._stages:
                    self.wait("PIPE-FIX", stage + step.slot, self.vector_reader)
                    if (lane := step.views.lanes[number]) is None:
                        pipe_barrier()  # nothing else orders the flag after earlier reads
                    elif stage == _SCORES:
                        self.softmax(step, lane)
                    else:
                        self.update(step, lane)
                    if stage == _SCORES:
                        self.signal("PIPE-MTE3", _WEIGHTS + step.slot)
        self._stages.clear()

    def softmax(self, step: _Step, lane: _Lane) -> None:
        task, number, count = step.share.task, lane.number, lane.rows
        position, head = divmod(lane.first, task.head_count)
        seen = self.problem.keys_seen(task.span, task.positions.start + position)
        width, before = step.keys.stop - step.keys.start, step.running.figures.get(number)
        after = _Figures(_vector(count), _vector(count), _vector(count) if before else None)
        self.weigh_rows(
            lane.scores,
            lane.weights,
            self.edge(number, seen - step.keys.start, width, head, task.head_count),
            before and before[:2],
            after,
        )
        step.figures[number] = step.running.figures[number] = after

    @Target.repeatable
    def weigh_rows(
        self,
        scores: Tensor,
        weights: Tensor,
        edge: Edge | None,
        before: tuple[Tensor, Tensor] | None,
        after: _Figures,
    ) -> None:
        (count, width), (peaks, totals, decays) = shape_of(scores), after
        for part in cuts(count, self.ub_rows(width)):
            mask = functools.partial(self.mask, edge=edge, first_row=part.start) if edge else None
            old_peak = _column(before[0])[part] if before else None
            tile = self.fetch(scores[part])
            weights[part].load(self.weigh(tile, mask, old_peak, peaks[part], totals[part]))
        if before and decays is not None:
            peak, total, decay = map(_column, (peaks, totals, decays))
            vsub(_column(before[0]), peak, decay)()
            vexp(decay, decay)()
            vadd(total, vmul(_column(before[1]), decay, Tensor("UB"))()[0], total)()

    def weigh(
        self, scores: Tensor, mask: _Mask, old_peak: Tensor | None, peaks: Tensor, totals: Tensor
    ) -> Tensor:
        """exp(scores - peak) for the cube. It writes each row's peak so far, and its sum."""
        rows, width = shape_of(scores)
        peak = peaks.reshape([rows, 1])
        vmuls(scores, self.problem.scale, scores)()
        if mask:
            mask(scores)
        self.reduce(scores, width, _MAX, peaks)
        if old_peak is not None:
            vmax(peak, old_peak, peak)()
        vsub(scores, peak, scores)()
        vexp(scores, scores)()
        self.reduce(scores, width, _SUM, totals)
        return narrowed(scores, self.dtype)

    def accumulate(self, kept: Tensor, decay: Tensor, product: Tensor) -> None:
        vmul(kept, decay, kept)()
        vadd(kept, product, kept)()

    @Target.repeatable
    def add_products(self, kept: Tensor, decay: Tensor, products: Tensor) -> None:
        self.accumulate(kept, _column(decay), self.fetch(products))

    def update(self, step: _Step, lane: _Lane) -> None:
        (task, keys, partial), results = step.share, step.running.results
        (peak, total, decay), is_last = step.figures[lane.number], step.keys.stop == keys.stop
        first, products = lane.first, lane.products
        only_adds = not is_last and self.results is None
        if only_adds and decay is not None and lane.rows <= self.result_rows:  # most steps
            self.add_products(results[first], decay, products)
            return
        peak, total = _column(peak), _column(total)
        for part in cuts(lane.rows, self.result_rows):
            rows = slice(first + part.start, first + part.stop)
            result = self.fetch(products[part], is_kept=decay is None and not is_last)
            if decay is not None:
                kept = results[rows.start] if self.results is None else in_ub(self.results[rows])
                self.accumulate(kept, _column(decay)[part], result)
                result = kept
            if is_last and partial:
                for target, source in zip(partial, (peak[part], total[part], result), strict=True):
                    target[rows].load(source)
            elif is_last:
                _write_out(self.problem, task, rows, peak[part], total[part], result)
            elif self.results is None:
                results[rows.start] = result
            else:
                self.results[rows].load(result)


class OnChip(ThroughGm):
    """The FixPipe writes half of the rows to each vector core's UB, and these write to L1."""

    vector_reader, cube_reader = "PIPE-V", "PIPE-MTE1"

    def allocate(self, rows: int) -> None:
        problem = self.problem
        self.scores = _slots("UB", "FP32", rows // 2, self.key_rows)
        self.weights = _slots("L1", self.dtype, rows, self.key_rows)
        self.products = _slots("UB", "FP32", rows // 2, problem.value_depth)
        self.keeps_latent = problem.v is problem.k and self.key_rows <= self.l1_keys

    def target(self, workspace: list[Tensor], slot: int, rows: int) -> Tensor:
        return workspace[slot][: rows // 2]

    def source(self, workspace: list[Tensor], slot: int, rows: slice) -> Tensor:
        return workspace[slot][: rows.stop - rows.start]

    def fetch(self, source: Tensor, is_kept: bool = False) -> Tensor:
        return vcopy(source, Tensor("UB"))()[0] if is_kept else source

    def fetch_weights(self, source: Tensor) -> Tensor:
        return source

    def weigh(
        self, scores: Tensor, mask: _Mask, old_peak: Tensor | None, peaks: Tensor, totals: Tensor
    ) -> Tensor:
        """A tile in VEC stands for a loop that takes it through the registers row by row."""
        if mask:
            return super().weigh(scores, mask, old_peak, peaks, totals)
        rows, width = shape_of(scores)
        weights = Tensor("UB")
        with VecScope("softmax"):
            tile = _in_registers(scores)
            vmuls(tile, self.problem.scale, tile)()
            peak = vcmax(tile, Tensor("VEC"), width)()[0].reshape([rows, 1])
            if old_peak is not None:
                vmax(peak, _in_registers(old_peak), peak)()
            peaks.load(peak.reshape([rows]))
            rv_vexpdif(tile, peak, tile)()
            totals.load(vcadd(tile, Tensor("VEC"), width)()[0])
            weights.load(narrowed(tile, self.dtype))
        return weights

    def accumulate(self, kept: Tensor, decay: Tensor, product: Tensor) -> None:
        with VecScope("update"):
            tile = _in_registers(kept)
            vmul(tile, _in_registers(decay), tile)()
            kept.load(vadd(tile, _in_registers(product), tile)()[0])


def _slots(memory: str, dtype: str | None, rows: int, width: int) -> list[Tensor]:
    """Each row starts on a block."""
    size = [rows, round_up(width, 16)]
    return [Tensor(memory, dtype, size, "ND")[:, :width] for _ in range(SLOTS)]


def _vector(length: int) -> Tensor:
    return Tensor("UB", "FP32", [length], "ND")


def _column(vector: Tensor) -> Tensor:
    return vector.reshape([shape_of(vector)[0], 1])


def _in_registers(source: Tensor) -> Tensor:
    tile = Tensor("VEC")
    tile.load(source)
    return tile


def _write_out(
    problem: Problem, task: Task, rows: slice, peak: Tensor, total: Tensor, result: Tensor
) -> None:
    vdiv(result, total, result)()
    result = converted(result, problem.out.dtype)
    pieces, depth = list(task.pieces(rows)), problem.value_depth
    if len(pieces) > 1 and depth % 16:  # each piece must start on a block
        padded = Tensor("UB", result.dtype, [rows.stop - rows.start, round_up(depth, 16)], "ND")
        (result,) = vcopy(result, padded[:, :depth])()
    for part, positions, heads in pieces:
        problem.query_rows(problem.out, task.span, positions, heads).load(result[part])
        if problem.logsumexp is not None:
            (logs,) = vln(total, Tensor("UB"))()
            vadd(logs, peak, logs)()
            target = problem.row_values(problem.logsumexp, task.span, positions, heads.start)
            target.reshape(shape_of(logs)).load(logs)


def merge(problem: Problem, split_tasks: list[list[Share]]) -> None:
    """Brings the shares of each task to their common peak, and adds them."""
    chip = Chip.current()
    cores = chip.core_count("aiv")
    most_rows = min(
        max(RULES["attention_ub_tile_elements"] // problem.value_depth, 1),
        ceil_div(sum(shares[0].task.rows for shares in split_tasks), cores),
    )
    pieces = [
        (shares[0].task, rows, [share.partial for share in shares if share.partial])
        for shares in split_tasks
        for rows in cut(shares[0].task.rows, most_rows)
    ]
    for core in chip.blocks(min(cores, len(pieces)), "aiv"):
        for task, rows, partials in pieces[core::cores]:
            peaks = [in_ub(partial.peak[rows]) for partial in partials]
            (peak,) = vmax(peaks[0], peaks[1], Tensor("UB"))()
            for other in peaks[2:]:
                vmax(peak, other, peak)()
            sums: list[Tensor] = []
            for partial, decay in zip(partials, peaks, strict=True):
                vsub(decay, peak, decay)()
                vexp(decay, decay)()
                terms = [in_ub(partial.total[rows]), in_ub(partial.result[rows])]
                for term in terms:
                    vmul(term, decay, term)()
                for kept, term in zip(sums, terms, strict=False):
                    vadd(kept, term, kept)()
                sums = sums or terms
            _write_out(problem, task, rows, peak, *sums)
