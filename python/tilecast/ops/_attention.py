"""Flash attention. A cube core multiplies; its vector cores take the softmax, through GM."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilecast import (
    Chip,
    Core,
    Tensor,
    cross_core_set_flag,
    cross_core_wait_flag,
    mmad,
    pipe_barrier,
    scalar,
    set_flag,
    sync_all,
    vadd,
    vdiv,
    vector_dup,
    vexp,
    vmax,
    vmin,
    vmul,
    vmuls,
    vsub,
    wait_flag,
)
from tilecast.ops import Target

from ._checks import (
    as_choice,
    check_counts,
    check_length,
    check_shape,
    check_tensors,
    refuse,
)
from ._common import (
    block_bytes,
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
from ._rowwise import MAX, SUM, reduce_rows

_MASKED = -1e30
_FP32_BYTES = 4
_MOST_MERGED_HEADS = 32  # UB takes the heads of one position together
_LEAST_PREFILL_QUERIES = 16
_CUBE_AND_ITS_VECTORS = 2  # the mode of the flags
_SLOTS = 2  # of the workspace; each hand-over has one flag id for each
_SCORES, _WEIGHTS, _PRODUCT = 0, _SLOTS, 2 * _SLOTS


@dataclass(frozen=True)
class AttentionTiling:
    query_rows: int = 128
    key_rows: int = 512
    cores: int | None = None  # None: all cube cores, each with its vector cores
    key_splits: int = 1  # cores that share the keys of one tile of queries

    def __post_init__(self) -> None:
        check_counts(self, "query_rows", "key_rows", "cores", "key_splits")


@dataclass(frozen=True)
class _Task:
    """Query rows that share their keys. Rows run through positions, then heads."""

    batch: int
    positions: slice
    heads: slice
    kv_head: int

    @property
    def head_count(self) -> int:
        return int(self.heads.stop - self.heads.start)

    @property
    def rows(self) -> int:
        return int(self.positions.stop - self.positions.start) * self.head_count

    @property
    def row_unit(self) -> int:
        """What `part` may cut at."""
        return self.head_count if self.rows > self.head_count else 1

    def part(self, rows: slice) -> _Task:
        """`rows` holds whole positions, or lies within one."""
        position, head = divmod(rows.start, self.head_count)
        count = rows.stop - rows.start
        position += self.positions.start
        head += self.heads.start
        positions = slice(position, position + ceil_div(count, self.head_count))
        return _Task(
            self.batch, positions, slice(head, head + min(count, self.head_count)), self.kv_head
        )


@dataclass(frozen=True)
class _Share:
    """The keys of a task that one core takes."""

    task: _Task
    keys: slice
    # Where the task has other shares: the running figures at the end, in GM, for `_merge`.
    partial: dict[str, Tensor] | None


@dataclass
class _Step:
    """One task against one tile of keys. `rows` holds each stretch of rows' running figures."""

    task: _Task
    keys: slice
    is_last: bool
    running: dict[int, dict[str, Tensor]]
    partial: dict[str, Tensor] | None
    slot: int = 0
    for_update: dict[int, tuple[Tensor | None, Tensor]] = field(default_factory=dict)


class _Attention:
    def __init__(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        out: Tensor,
        layout: str,
        causal: bool,
        scale: float | None,
    ) -> None:
        self.q, self.k, self.v, self.out = q, k, v, out
        self.heads_first = layout == "bnsd"
        self.batch, self.queries, self.heads, self.depth = self.dims(q)
        _, self.keys, self.kv_heads, _ = self.dims(k)
        self.value_depth = shape_of(v)[3]
        self.causal = causal
        self.scale = 1 / math.sqrt(self.depth or 1) if scale is None else scale

    def dims(self, tensor: Tensor) -> tuple[int, int, int, int]:
        batch, second, third, depth = shape_of(tensor)
        return (batch, third, second, depth) if self.heads_first else (batch, second, third, depth)

    def view(self, tensor: Tensor, batch: int, positions: slice, heads: slice | int) -> Tensor:
        return (
            tensor[batch, heads, positions] if self.heads_first else tensor[batch, positions, heads]
        )

    def keys_seen(self, position: int) -> int:
        return position + 1 + self.keys - self.queries if self.causal else self.keys

    def least_instructions(self, tiling: AttentionTiling) -> int:
        rows = self.batch * self.heads * self.queries
        keys = (self.keys_seen(0) + self.keys) // 2  # for the average row
        tasks = max(rows // tiling.query_rows, self.batch * self.kv_heads * bool(rows))
        ub_tiles = (
            rows
            * keys
            // max(RULES["attention_ub_tile_elements"], _MOST_MERGED_HEADS * tiling.key_rows)
        )
        return 10 * (tasks * max(keys // tiling.key_rows, 1) + ub_tiles)

    def task_size(self, query_rows: int) -> tuple[int, int]:
        """Positions and heads. In decode, a group's heads share a task, and so read keys once."""
        group = self.heads // self.kv_heads
        heads = min(group, query_rows)
        takes_many_positions = not self.heads_first and group <= _MOST_MERGED_HEADS
        positions = query_rows // heads if takes_many_positions else 1
        packed_tasks = ceil_div(self.queries, positions) * ceil_div(group, heads)
        is_decode = self.queries < _LEAST_PREFILL_QUERIES or group > _MOST_MERGED_HEADS
        if is_decode and packed_tasks < ceil_div(self.queries, query_rows) * group:
            return positions, heads
        return query_rows, 1

    def tasks(self, query_rows: int) -> Iterator[_Task]:
        group = self.heads // self.kv_heads
        most_positions, most_heads = self.task_size(query_rows)
        for batch in range(self.batch):
            for positions in cut(self.queries, most_positions):
                for kv_head in range(self.kv_heads):
                    for heads in cut((kv_head + 1) * group, most_heads, kv_head * group):
                        yield _Task(batch, positions, heads, kv_head)

    def useful_splits(self, query_rows: int, key_rows: int, cores: int) -> int:
        """Decode may have too few tasks for the cores, which then share the keys."""
        if not 0 < self.queries < _LEAST_PREFILL_QUERIES:
            return 1
        tasks = sum(1 for _ in itertools.islice(self.tasks(query_rows), cores))
        return max(min(cores // max(tasks, 1), self.keys // key_rows), 1)

    def shares(self, task: _Task, tiling: AttentionTiling) -> list[_Share]:
        tiles = ceil_div(self.keys_seen(task.positions.stop - 1), tiling.key_rows)
        stretches = list(
            cut(
                min(tiles * tiling.key_rows, self.keys),
                ceil_div(tiles, tiling.key_splits) * tiling.key_rows,
            )
        )
        if len(stretches) == 1:
            return [_Share(task, stretches[0], None)]
        return [_Share(task, keys, self.new_partial(task.rows)) for keys in stretches]

    def new_partial(self, rows: int) -> dict[str, Tensor]:
        """Each row starts on a block, since two vector cores write them."""
        block = block_bytes() // _FP32_BYTES
        return {
            name: Tensor("GM", "FP32", [rows, round_up(width, block)], "ND")[:, :width]
            for name, width in (("peak", 1), ("total", 1), ("result", self.value_depth))
        }

    def write_out(self, part: _Task, result: Tensor, total: Tensor) -> None:
        vdiv(result, total, result)()
        self.view(self.out, part.batch, part.positions, part.heads).load(
            converted(result, self.out.dtype)
        )


class _CoreGroup:
    """The cube works one step ahead, so that it and the vector cores are busy together."""

    def __init__(self, attention: _Attention, tiling: AttentionTiling, number: int) -> None:
        chip = Chip.current()
        self.attention = attention
        share = min(chip.core_count("aiv") // chip.core_count("aic"), 2)
        self.vectors = [f"aiv{number * share + lane}" for lane in range(share)]
        # On other chips the two units are one core, and flags between its pipes do.
        self.is_split = Target.has("cross_core_flags")
        rows, keys = tiling.query_rows, min(tiling.key_rows, attention.keys)
        self.key_rows = keys
        widest = max(keys, attention.value_depth)
        self.ub_rows = max(RULES["attention_ub_tile_elements"] // widest, 1)
        self.scores = Tensor("GM", "FP32", [_SLOTS, rows, round_up(keys, 128)], "ND")
        self.weights = Tensor("GM", attention.q.dtype, [_SLOTS, rows, round_up(keys, 128)], "ND")
        self.products = Tensor("GM", "FP32", [_SLOTS, rows, attention.value_depth], "ND")
        self.caps: dict[str, Tensor] = {}  # by vector core

    def run(self, shares: list[_Share]) -> None:
        steps: list[_Step] = []
        for share in shares:
            running: dict[int, dict[str, Tensor]] = {}
            for keys in cut(share.keys.stop, self.key_rows, share.keys.start):
                is_last, slot = keys.stop == share.keys.stop, len(steps) % _SLOTS
                steps.append(_Step(share.task, keys, is_last, running, share.partial, slot))
        scalar(scalar_cycles("attention_setup"))
        for step, earlier in zip([*steps, None], [None, *steps], strict=True):
            if step:
                self.multiply_keys(step)
                self.on_vectors(step, _SCORES)
            if earlier:
                self.multiply_values(earlier)
                self.on_vectors(earlier, _PRODUCT)

    def multiply_keys(self, step: _Step) -> None:
        attention, task = self.attention, step.task
        scalar(scalar_cycles("attention_step"))
        queries = Tensor("L1", size=[task.rows, attention.depth], format="NZ")
        queries.load(attention.view(attention.q, task.batch, task.positions, task.heads))
        keys = Tensor("L1", format="NZ")
        keys.load(attention.view(attention.k, task.batch, step.keys, task.kv_head))
        for columns in cut(shape_of(keys)[0], 128):
            total = _product(queries, keys[columns].T)
            self.scores[step.slot, : task.rows, columns].load(total)
        self.signal("PIPE-FIX", _SCORES + step.slot)

    def multiply_values(self, step: _Step) -> None:
        attention, task = self.attention, step.task
        values = Tensor("L1", format="NZ")
        values.load(attention.view(attention.v, task.batch, step.keys, task.kv_head))
        self.wait("PIPE-MTE3", _WEIGHTS + step.slot)
        weights = Tensor("L1", format="NZ")
        weights.load(self.weights[step.slot, : task.rows, : shape_of(values)[0]])
        self.products[step.slot, : task.rows].load(_product(weights, values))
        self.signal("PIPE-FIX", _PRODUCT + step.slot)

    def signal(self, pipe: str, flag: int) -> None:
        """Tells the other side that `pipe` has written the workspace."""
        if self.is_split:
            cross_core_set_flag(_CUBE_AND_ITS_VECTORS, pipe, flag)
        else:
            set_flag(pipe, "PIPE-MTE2", flag)

    def wait(self, pipe: str, flag: int) -> None:
        if self.is_split:
            cross_core_wait_flag(flag, _CUBE_AND_ITS_VECTORS, "PIPE-MTE2")
        else:
            wait_flag(pipe, "PIPE-MTE2", flag)

    def on_vectors(self, step: _Step, stage: int) -> None:
        task = step.task
        unit = task.row_unit
        share = round_up(ceil_div(task.rows, len(self.vectors)), unit)
        for lane, vector in enumerate(self.vectors):
            with Core(vector):
                self.wait("PIPE-FIX", stage + step.slot)
                for rows in cut(
                    min((lane + 1) * share, task.rows),
                    max(self.ub_rows // unit, 1) * unit,
                    lane * share,
                ):
                    if stage == _SCORES:
                        self.softmax(step, rows, vector)
                    else:
                        self.update(step, rows)
                if lane * share >= task.rows:
                    pipe_barrier()  # with no rows, nothing else orders the flag after earlier reads
                if stage == _SCORES:
                    self.signal("PIPE-MTE3", _WEIGHTS + step.slot)

    def softmax(self, step: _Step, rows: slice, vector: str) -> None:
        width = step.keys.stop - step.keys.start
        scores = Tensor("UB")
        scores.load(self.scores[step.slot, rows, :width])
        vmuls(scores, self.attention.scale, scores)()
        self.mask(scores, step.task.part(rows), step.keys, vector)
        running = step.running.setdefault(rows.start, {})
        peak = reduce_rows(scores, MAX, by_blocks=True)
        decay = None
        if "peak" in running:
            vmax(peak, running["peak"], peak)()
            (decay,) = vsub(running["peak"], peak, Tensor("UB"))()
            vexp(decay, decay)()
        vsub(scores, peak, scores)()
        vexp(scores, scores)()
        total = reduce_rows(scores, SUM, by_blocks=True)
        if decay is not None:
            vadd(total, vmul(running["total"], decay, Tensor("UB"))()[0], total)()
        running.update(peak=peak, total=total)
        step.for_update[rows.start] = decay, total
        self.weights[step.slot, rows, :width].load(converted(scores, self.weights.dtype))

    def mask(self, scores: Tensor, part: _Task, keys: slice, vector: str) -> None:
        """An operand starts on a block, so the block in which the mask begins is capped."""
        block, width = block_bytes() // _FP32_BYTES, keys.stop - keys.start
        for row in range(0, part.rows, part.head_count):
            seen = self.attention.keys_seen(part.positions.start + row // part.head_count)
            if seen >= keys.stop:
                break
            scalar(scalar_cycles("attention_mask_row") * part.head_count)
            rows, visible = slice(row, row + part.head_count), max(seen - keys.start, 0)
            whole = round_up(visible, block)
            if kept := visible % block:
                if vector not in self.caps:
                    self.caps[vector] = _caps(block)
                edge = scores[rows, whole - block : whole]
                vmin(edge, self.caps[vector][kept : kept + 1, : shape_of(edge)[1]], edge)()
            if whole < width:
                hidden = scores[rows, whole:]
                vector_dup(_MASKED, hidden, shape_of(hidden))()

    def update(self, step: _Step, rows: slice) -> None:
        running = step.running[rows.start]
        decay, total = step.for_update[rows.start]
        result = Tensor("UB")
        result.load(self.products[step.slot, rows])
        if decay is not None:
            vmul(running["result"], decay, running["result"])()
            vadd(result, running["result"], result)()
        running["result"] = result
        if step.is_last and step.partial:
            for name, tensor in step.partial.items():
                tensor[rows].load(running[name])
        elif step.is_last:
            self.attention.write_out(step.task.part(rows), result, total)


def _merge(attention: _Attention, split_tasks: list[list[_Share]]) -> None:
    """Brings the shares of each task to their common peak, and adds them."""
    chip = Chip.current()
    cores = chip.core_count("aiv")
    most_rows = min(
        RULES["attention_ub_tile_elements"] // attention.value_depth,
        ceil_div(sum(shares[0].task.rows for shares in split_tasks), cores),
    )
    pieces = [
        (task, rows, [share.partial for share in shares if share.partial])
        for shares in split_tasks
        for task in [shares[0].task]
        for rows in cut(task.rows, max(most_rows // task.row_unit, 1) * task.row_unit)
    ]
    for core in chip.blocks(min(cores, len(pieces)), "aiv"):
        for task, rows, partials in pieces[core::cores]:
            peaks = [_in_ub(partial["peak"][rows]) for partial in partials]
            (peak,) = vmax(peaks[0], peaks[1], Tensor("UB"))()
            for other in peaks[2:]:
                vmax(peak, other, peak)()
            sums: dict[str, Tensor] = {}
            for partial, decay in zip(partials, peaks, strict=True):
                vsub(decay, peak, decay)()
                vexp(decay, decay)()
                for name in ("total", "result"):
                    term = _in_ub(partial[name][rows])
                    vmul(term, decay, term)()
                    if sums.setdefault(name, term) is not term:
                        vadd(sums[name], term, sums[name])()
            attention.write_out(task.part(rows), sums["result"], sums["total"])


def _in_ub(source: Tensor) -> Tensor:
    tile = Tensor("UB")
    tile.load(source)
    return tile


def _caps(block: int) -> Tensor:
    """The least of a block of scores and row i keeps its first i scores, and masks the others."""
    (caps,) = vector_dup(_MASKED, Tensor("UB", "FP32"), [block, block])()
    for kept in range(1, block):
        vector_dup(math.inf, caps[kept, :kept], [kept])()
    return caps


def _product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right, from L1 into a new tensor in L0C."""
    (rows, depth), (_, columns) = shape_of(left), shape_of(right)
    total = Tensor("L0C")
    fractal = fractal_rows()
    most_depth = RULES["attention_l0_tile_elements"] // round_up(max(rows, columns), fractal)
    for step in cut(depth, max(most_depth // fractal, 1) * fractal):
        x, y = Tensor("L0A"), Tensor("L0B")
        x.load(left[:, step])
        y.load(right[step])
        mmad(x, y, total)()
    return total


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
) -> Plan[AttentionTiling]:
    """out = softmax(q @ k.T * scale) @ v for each batch and head; scale defaults to 1 / sqrt(D).

    Tensors are [batch, positions, heads, D], or with layout="BNSD" [batch, heads, positions, D].
    k and v may have fewer heads than q, and v and out a D of their own. With `causal`,
    the last query sees all the keys.
    """
    name = "flash_attention"
    check_tensors(name, q=q, k=k, v=v, out=out)
    if len(shape_of(q)) != 4 or len(shape_of(k)) != 4:
        refuse(
            f"{name}: q is {list(shape_of(q))} and k is {list(shape_of(k))}, but each needs four "
            "dimensions"
        )
    value_depth = shape_of(v)[-1] if shape_of(v) and 0 not in shape_of(v) else shape_of(k)[3]
    check_shape(name, "v", v, (*shape_of(k)[:3], value_depth))
    check_shape(name, "out", out, (*shape_of(q)[:3], value_depth))
    attention = _Attention(
        q, k, v, out, as_choice(layout, "layout", ("bsnd", "bnsd")), causal, scale
    )
    if (
        0 in shape_of(k)
        or shape_of(k)[::3] != shape_of(q)[::3]
        or attention.heads % attention.kv_heads
    ):
        refuse(
            f"{name}: k is {list(shape_of(k))}, but needs q's batch and D, some keys, and heads "
            f"that divide q's {attention.heads}"
        )
    if causal and attention.keys < attention.queries:
        refuse(
            f"{name}: causal attention needs at least as many keys as the {attention.queries} "
            f"queries, not {attention.keys}"
        )
    if not Chip.current().has_path("L0C", "GM"):
        refuse(f"{name} needs a FixPipe, which {Chip.current().chip_name} lacks")

    def default() -> AttentionTiling:
        shrink = ceil_div(max(attention.depth, value_depth), 256) * (2 if q.dtype == "FP32" else 1)
        query_rows, key_rows = (max(rows // shrink, fractal_rows()) for rows in (128, 512))
        splits = attention.useful_splits(query_rows, key_rows, Chip.current().core_count("aic"))
        return AttentionTiling(query_rows, key_rows, key_splits=splits)

    def record(chosen: AttentionTiling) -> None:
        check_length(name, attention.least_instructions(chosen))
        by_task = [attention.shares(task, chosen) for task in attention.tasks(chosen.query_rows)]
        shares = list(itertools.chain.from_iterable(by_task))
        cores = min(cores_to_use("aic", chosen.cores), len(shares))
        for core in Chip.current().blocks(cores, "aic"):
            _CoreGroup(attention, chosen, core).run(shares[core::cores])
        if split_tasks := [each for each in by_task if len(each) > 1]:
            sync_all()
            _merge(attention, split_tasks)

    return Plan(
        "FlashAttention", [q, k, v], [out], AttentionTiling, tiling, default, record, attention
    )
