"""What an attention call asks for: its sequences, and where their rows lie in GM."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tilecast import Chip, Tensor

from ._checks import as_choice, check_shape, check_tensors, refuse
from ._common import ceil_div, fractal_rows, shape_of

_MOST_SEQUENCES = 1 << 20


class Span(NamedTuple):
    """One sequence. Its first rows are 0, except among packed tokens."""

    number: int
    queries: int
    keys: int
    first_query: int
    first_key: int


class Problem:
    """Making one checks the arguments that the forward and the backward pass share."""

    def __init__(
        self,
        name: str,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        out: Tensor,
        *,
        layout: str,
        causal: bool,
        scale: float | None,
        query_lengths: Sequence[int] | None,
        key_lengths: Sequence[int] | None,
        logsumexp: Tensor | None,
        block_table: Sequence[Sequence[int]] | None = None,
        q_rope: Tensor | None = None,
        k_rope: Tensor | None = None,
    ) -> None:
        self.name, self.q, self.k, self.v, self.out = name, q, k, v, out
        self.q_rope, self.k_rope, self.logsumexp = q_rope, k_rope, logsumexp
        self.layout = as_choice(layout, "layout", ("bsnd", "bnsd", "tnd"))
        self.causal, self.is_paged = causal, block_table is not None
        self._check_tensors()
        self.rope_depth = 0 if q_rope is None else shape_of(q_rope)[-1]
        self.scale = 1 / math.sqrt(self.depth + self.rope_depth) if scale is None else scale
        self.block_keys = self._dims(k)[1]
        self.table = [] if block_table is None else self._checked_table(block_table)
        self.spans = self._spans(query_lengths, key_lengths)
        self.batch = len(self.spans)
        # Of the longest sequences.
        self.queries = max((span.queries for span in self.spans), default=0)
        self.keys = max((span.keys for span in self.spans), default=1)

    def _dims(self, tensor: Tensor) -> tuple[int, int, int]:
        """Batch, positions and heads."""
        *batch, second, third, _ = shape_of(tensor)
        count = batch[0] if batch else 1
        return (count, third, second) if self.layout == "bnsd" else (count, second, third)

    def _check_tensors(self) -> None:
        name, q, k, v = self.name, self.q, self.k, self.v
        check_tensors(name, q=q, k=k, v=v, out=self.out)
        ranks = len(self.layout), 4 if self.is_paged else len(self.layout)
        if (len(shape_of(q)), len(shape_of(k))) != ranks:
            wanted = "each needs four" if ranks == (4, 4) else "they need {} and {}".format(*ranks)
            refuse(
                f"{name}: q is {list(shape_of(q))} and k is {list(shape_of(k))}, but {wanted} "
                "dimensions"
            )
        self.depth = shape_of(q)[-1]
        has_values = shape_of(v) and 0 not in shape_of(v)
        self.value_depth = shape_of(v if has_values else k)[-1]
        check_shape(name, "v", v, (*shape_of(k)[:-1], self.value_depth))
        check_shape(name, "out", self.out, (*shape_of(q)[:-1], self.value_depth))
        (batch, positions, self.heads), (kv_batch, _, self.kv_heads) = map(self._dims, (q, k))
        if (
            0 in shape_of(k)
            or shape_of(k)[-1] != self.depth
            or (kv_batch != batch and not self.is_paged)
            or self.heads % self.kv_heads
        ):
            refuse(
                f"{name}: k is {list(shape_of(k))}, but needs q's batch and D, some keys, and "
                f"heads that divide q's {self.heads}"
            )
        self.group = self.heads // self.kv_heads
        if self.q_rope is not None or self.k_rope is not None:
            check_tensors(name, q_rope=self.q_rope, k_rope=self.k_rope)
            assert self.q_rope is not None and self.k_rope is not None
            depth = max((1, *shape_of(self.q_rope)[-1:]))
            check_shape(name, "q_rope", self.q_rope, (*shape_of(q)[:-1], depth))
            check_shape(name, "k_rope", self.k_rope, (*shape_of(k)[:-1], depth))
        if self.logsumexp is not None:
            check_tensors(name, logsumexp=self.logsumexp)
            shape = (batch, self.heads, positions)[4 - len(self.layout) :]
            check_shape(name, "logsumexp", self.logsumexp, shape)
            if self.logsumexp.dtype != "FP32":
                refuse(f"{name}: logsumexp is {self.logsumexp.dtype} but must be FP32")
        if not Chip.current().has_path("L0C", "GM"):
            refuse(f"{name} needs a FixPipe, which {Chip.current().chip_name} lacks")

    def _integers(self, values: Any, what: str) -> list[int]:
        try:
            if not isinstance(values, Tensor):
                return [operator.index(each) for each in values]
        except TypeError:
            pass
        refuse(
            f"{self.name}: {what} must be a list or array of integers, not {repr(values)[:60]}",
            wrong_type=True,
        )

    def _checked_table(self, table: Any) -> list[list[int]]:
        if self.block_keys % fractal_rows():
            refuse(
                f"{self.name}: a block of the cache has {self.block_keys} keys, but needs a "
                f"multiple of {fractal_rows()}"
            )
        rows = table if isinstance(table, Iterable) else [table]
        return [self._integers(row, "each row of block_table") for row in rows]

    def _spans(self, query_lengths: Any, key_lengths: Any) -> list[Span]:
        name, is_packed = self.name, self.layout == "tnd"
        batch, positions, _ = self._dims(self.q)
        if batch > _MOST_SEQUENCES:
            refuse(f"{name}: {batch} sequences are over the limit of {_MOST_SEQUENCES}")
        queries = [positions] * batch
        if query_lengths is not None:
            if not is_packed:
                refuse(f'{name}: query_lengths needs layout="TND"')
            queries = self._integers(query_lengths, "query_lengths")
            self._check_packing("query_lengths", queries, "q", positions)
        if key_lengths is not None:
            keys = self._integers(key_lengths, "key_lengths")
        elif self.is_paged:
            refuse(f"{name}: block_table needs key_lengths")
        else:
            keys = queries if query_lengths is not None else [self.block_keys] * batch
        counts = {"key_lengths": len(keys), "block_table": len(self.table)}
        for what, count in counts.items():
            if count != len(queries) and (what == "key_lengths" or self.is_paged):
                refuse(f"{name}: {what} has {count} entries, but q has {len(queries)} sequences")
        packs_keys = is_packed and not self.is_paged
        if packs_keys:
            self._check_packing("key_lengths", keys, "k", self.block_keys)
        starts = (
            itertools.accumulate(lengths, initial=0) if packed else itertools.repeat(0)
            for lengths, packed in ((queries, is_packed), (keys, packs_keys))
        )
        spans = [Span(*each) for each in zip(itertools.count(), queries, keys, *starts)]
        return [self._checked(span) for span in spans if span.queries]

    def _check_packing(self, what: str, lengths: list[int], tensor: str, tokens: int) -> None:
        if min(lengths, default=0) < 0:
            refuse(f"{self.name}: {what} holds {min(lengths)}, but no length can be negative")
        if sum(lengths) != tokens:
            refuse(
                f"{self.name}: {what} adds up to {sum(lengths)}, but {tensor} has {tokens} tokens; "
                "give each sequence's own length"
            )

    def _checked(self, span: Span) -> Span:
        room = self.block_keys * (len(self.table[span.number]) if self.is_paged else 1)
        if not 1 <= span.keys <= room:
            refuse(
                f"{self.name}: key_lengths[{span.number}] is {span.keys} but must be from 1 to "
                f"{room}"
            )
        if self.causal and span.keys < span.queries:
            refuse(
                f"{self.name}: causal attention needs at least as many keys as the "
                f"{span.queries} queries, not {span.keys}"
            )
        if self.is_paged:
            blocks = shape_of(self.k)[0]
            for block in self.table[span.number][: ceil_div(span.keys, self.block_keys)]:
                if not 0 <= block < blocks:
                    refuse(
                        f"{self.name}: block_table[{span.number}] names block {block}, but the "
                        f"cache has blocks 0 to {blocks - 1}"
                    )
        return span

    def keys_seen(self, span: Span, position: int) -> int:
        return position + 1 + span.keys - span.queries if self.causal else span.keys

    def score_count(self) -> int:
        """Without those that the mask hides."""
        return self.heads * sum(
            span.queries * (self.keys_seen(span, 0) + span.keys) // 2 for span in self.spans
        )

    def _rows(self, tensor: Tensor, batch: int, rows: slice, heads: slice | int) -> Tensor:
        if self.layout == "bnsd":
            return tensor[batch, heads, rows]
        return tensor[rows, heads] if len(shape_of(tensor)) == 3 else tensor[batch, rows, heads]

    def query_rows(self, tensor: Tensor, span: Span, rows: slice, heads: slice | int) -> Tensor:
        return self._rows(tensor, span.number, _shifted(rows, span.first_query), heads)

    def key_rows(self, tensor: Tensor, span: Span, rows: slice, head: int) -> Tensor:
        """Of a tensor that is not paged."""
        return self._rows(tensor, span.number, _shifted(rows, span.first_key), head)

    def row_values(self, tensor: Tensor, span: Span, rows: slice, head: int) -> Tensor:
        """Of a tensor with one value for each query, as logsumexp."""
        if self.layout == "tnd":
            return tensor[head, _shifted(rows, span.first_query)]
        return tensor[span.number, head, rows]

    def keys_in_l1(
        self, tensor: Tensor, span: Span, keys: slice, head: int, columns: slice = slice(None)
    ) -> Tensor:
        """A paged cache takes one transfer for each block."""
        if not self.is_paged:
            return load_keys(self.key_rows(tensor, span, keys, head)[:, columns])
        width = len(range(shape_of(tensor)[-1])[columns])
        tile = Tensor("L1", tensor.dtype, [keys.stop - keys.start, width], "NZ")
        size, blocks = self.block_keys, self.table[span.number]
        for base in range(keys.start // size * size, keys.stop, size):
            part = slice(max(base, keys.start), min(base + size, keys.stop))
            source = self._rows(tensor, blocks[base // size], _shifted(part, -base), head)
            tile[_shifted(part, -keys.start)].load(source[:, columns])
        return tile


def load_keys(source: Tensor) -> Tensor:
    """Or values. Results go by line, so these do not share one with the other loads into L1."""
    tile = Tensor("L1", format="NZ")
    tile.load(source)
    return tile


def _shifted(rows: slice, by: int) -> slice:
    return slice(rows.start + by, rows.stop + by)
