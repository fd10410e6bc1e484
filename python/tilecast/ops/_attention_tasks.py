"""How the forward pass of attention is cut into tasks for the cores."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ._attention_problem import Problem, Span
from ._checks import check_counts
from ._common import ceil_div, cut, round_up

LEAST_PREFILL_QUERIES = 16
_KEY_STEP = 128  # the library's causal tasks end at a multiple of this
_MOST_UNPACKED_GROUP = 32  # a larger group fills a tile with its heads also in prefill


@dataclass(frozen=True)
class AttentionTiling:
    """The tiling of `flash_attention`.

    Args:
        query_rows: The queries in one tile.
        key_rows: The keys in one step.
        cores: The number of cube cores, each with its vector cores. None uses all.
        key_splits: The number of cores that share the keys of one tile of queries.
    """

    query_rows: int = 128
    key_rows: int = 512
    cores: int | None = None
    key_splits: int = 1

    def __post_init__(self) -> None:
        check_counts(self, "query_rows", "key_rows", "cores", "key_splits")


class Task(NamedTuple):
    """Query rows that share their keys. Rows run through positions, then heads."""

    span: Span
    positions: slice
    heads: slice
    kv_head: int
    head_count: int
    rows: int

    def pieces(self, rows: slice) -> Iterator[tuple[slice, slice, slice]]:
        """Cuts `rows` into rectangles: their rows from rows.start on, positions and heads."""
        row = rows.start
        while row < rows.stop:
            position, head = divmod(row, self.head_count)
            heads = min(self.head_count - head, rows.stop - row)
            positions = (rows.stop - row) // heads if heads == self.head_count else 1
            position += self.positions.start
            head += self.heads.start
            yield (
                slice(row - rows.start, row - rows.start + positions * heads),
                slice(position, position + positions),
                slice(head, head + heads),
            )
            row += positions * heads


def _task_size(problem: Problem, queries: int, query_rows: int) -> tuple[int, int]:
    """Positions and heads. In decode, a group's heads share a task, and so read keys once."""
    group = problem.group
    heads = min(group, query_rows)
    positions = 1 if problem.layout == "bnsd" else query_rows // heads
    packed_tasks = ceil_div(queries, positions) * ceil_div(group, heads)
    unpacked_tasks = ceil_div(queries, query_rows) * group
    if problem.logsumexp is None:  # which is written one head at a time
        is_decode = queries < LEAST_PREFILL_QUERIES or group > _MOST_UNPACKED_GROUP
        if is_decode and packed_tasks < unpacked_tasks:
            return positions, heads
    return query_rows, 1


def tasks_of(problem: Problem, query_rows: int) -> Iterator[Task]:
    group = problem.group
    for span in problem.spans if group else ():
        most_positions, most_heads = _task_size(problem, span.queries, query_rows)
        for kv_head in range(problem.kv_heads):
            for heads in cut((kv_head + 1) * group, most_heads, kv_head * group):
                for positions in cut(span.queries, most_positions):
                    count = heads.stop - heads.start
                    rows = (positions.stop - positions.start) * count
                    yield Task(span, positions, heads, kv_head, count, rows)


def useful_splits(problem: Problem, query_rows: int, key_rows: int, cores: int) -> int:
    """Decode may have too few tasks to load the cores evenly, which then share the keys."""
    if not 0 < problem.queries < LEAST_PREFILL_QUERIES:
        return 1
    tasks = sum(1 for _ in itertools.islice(tasks_of(problem, query_rows), 2 * cores))
    tiles = problem.keys // key_rows
    if not 0 < tasks < 2 * cores or tiles < 2:
        return 1

    def steps(splits: int) -> int:
        """Of the busiest core. Merging costs about one more."""
        return ceil_div(tasks * splits, cores) * ceil_div(tiles, splits) + (splits > 1)

    return min(range(1, min(tiles, cores) + 1), key=steps)


def key_stretches(problem: Problem, task: Task, tiling: AttentionTiling) -> list[slice]:
    """One for each core that shares the task."""
    seen = problem.keys_seen(task.span, task.positions.stop - 1)
    keys = min(round_up(seen, min(_KEY_STEP, tiling.key_rows)), task.span.keys)
    tiles = ceil_div(keys, tiling.key_rows)
    return list(cut(keys, ceil_div(tiles, tiling.key_splits) * tiling.key_rows))
