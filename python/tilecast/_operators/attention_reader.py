"""From a profile's attention row to flash_attention's arguments.

Profiles record neither the layout nor the values in masks and length lists. Packed tokens (TND)
and paged caches become a batch of equal sequences, and each guess is noted.
"""

from __future__ import annotations

import math

from tilecast import Tensor
from tilecast._operators.profiled import NotModelledError, Operand, Tensors
from tilecast._operators.record import Arguments

Shape = tuple[int, ...]

_LAYOUTS = ("BSND", "BNSD", "BSH", "SBH", "TND")
_MOST_HEADS = 256
_MOST_DEPTH = 576  # MLA's, with its rotary part
_LEAST_DEPTH = 32
_COMPRESSED_MASK = (2048, 2048)  # the library's causal mask for any length
_LENGTHS = "actual_seq_lengths_kv"


def attention(tensors: Tensors) -> Arguments:
    operands = [tensors.operand(index) for index in range(3)]
    shapes = [each.shape for each in operands]
    if any(len(shape) < 3 or 0 in shape for shape in shapes):
        raise NotModelledError(f"attention with shapes {shapes} is not modelled")
    if len({each.dtype for each in operands}) > 1 or "INT" in operands[0].dtype:
        raise NotModelledError(
            f"quantised attention is not modelled: q, k and v are {[o.dtype for o in operands]}"
        )
    table = next((each.shape for each in _optional(tensors, "INT32") if len(each.shape) == 2), None)
    heads = _heads(tensors)
    layout = _layout(tensors, heads, is_paged=table is not None)
    ranked = shapes[:1] if table else shapes
    if layout not in _LAYOUTS or any(len(shape) != len(layout) for shape in ranked):
        raise NotModelledError(f"attention in layout {layout} with shapes {shapes} is not modelled")

    if table:
        shapes = _paged(tensors, shapes, layout, heads, table)
    elif layout == "TND":
        shapes = _packed(tensors, shapes)
    else:
        shapes = _padded(tensors, _as_bsnd(shapes, layout, heads))
    causal = _is_causal(tensors, shapes[0][1], shapes[1][1], layout)
    if layout == "BNSD":
        shapes = [_turned(shape) for shape in shapes]
    attributes = tensors.operator.attributes
    if any((attributes.get("query_rope"), attributes.get("key_rope"))):
        tensors.assume("the rotary part of the queries and keys is left out")
    q, k, v = (
        tensors.input(index, shape, is_activation=index == 0 or not table)
        for index, shape in enumerate(shapes)
    )
    return {
        "q": q,
        "k": k,
        "v": v,
        "out": Tensor("GM", q.dtype, [*shapes[0][:3], shapes[2][3]], "ND"),
        "causal": causal,
        "layout": "BNSD" if layout == "BNSD" else "BSND",
    }


def _optional(tensors: Tensors, *dtypes: str) -> list[Operand]:
    """Each operator type orders its optional inputs differently, so they are found by dtype."""
    return [
        each
        for each in tensors.operator.inputs[3:]
        if each.shape and each.elements and each.dtype.removeprefix("DT_") in dtypes
    ]


def _length_lists(tensors: Tensors) -> list[int]:
    """How many entries each has."""
    return [each.elements for each in _optional(tensors, "INT64") if len(each.shape) == 1]


def _heads(tensors: Tensors) -> int | None:
    """FlashAttentionScore's first output is [batch, heads, positions, 8]."""
    attributes, statistics = tensors.operator.attributes, tensors.output_shape() or ()
    shown = statistics[1] if len(statistics) == 4 and statistics[3] == 8 else None
    heads = attributes.get("num_heads", attributes.get("head_num", shown))
    if heads is not None and (type(heads) is not int or heads < 1):
        raise NotModelledError(f"num_heads is {str(heads)[:60]} but must be a count such as 32")
    return heads


def _layout(tensors: Tensors, heads: int | None, is_paged: bool) -> str:
    """Without an attribute: k shares q's heads or fewer, and heads are fewer than positions."""
    attributes = tensors.operator.attributes
    if layout := attributes.get("layout", attributes.get("input_layout")):
        return str(layout).upper().split("_")[0][:60]  # the output's layout may follow
    q, k = tensors.operand(0).shape, tensors.operand(1).shape
    if len(q) == 3:
        statistics = tensors.output_shape() or ()
        if len(statistics) == 4:
            return "SBH" if statistics[0] != q[0] else "BSH"
        if heads is None:
            has_heads = 1 < q[1] <= _MOST_HEADS
        else:
            has_heads = q[1] == heads and (q[0] > heads or q[2] // heads < _LEAST_DEPTH)
        keys_match = k[-1] % q[2] == 0 or len(k) > 3 if is_paged else q[1] % k[1] == 0
        return "TND" if has_heads and keys_match and q[2] <= _MOST_DEPTH else "BSH"
    if is_paged:
        if heads is None and min(q[1:3]) > 1:
            tensors.assume("the layout is not recorded: heads are taken to outnumber the queries")
        return "BNSD" if q[1] == (heads or max(q[1:3])) else "BSND"
    if len(q) != 4 or len(k) != 4 or q[1] % k[1]:
        return "BSND"
    return "BNSD" if k[1] < k[2] or q[2] % k[2] else "BSND"


def _turned(shape: Shape) -> Shape:
    return shape[0], shape[2], shape[1], shape[3]


def _as_bsnd(shapes: list[Shape], layout: str, heads: int | None) -> list[Shape]:
    if len(layout) == 4:
        return [_turned(shape) if layout == "BNSD" else shape for shape in shapes]
    if heads is None:
        raise NotModelledError(
            f'layout {layout} hides the heads; give Attributes such as {{"num_heads": 32}}'
        )
    depth = shapes[0][2] // heads
    if shapes[0][2] % heads or any(shape[2] % depth for shape in shapes):
        raise NotModelledError(
            f"with {heads} query heads, the widths {[shape[2] for shape in shapes]} do not "
            "hold whole heads"
        )
    return [
        (shape[layout.index("B")], shape[layout.index("S")], shape[2] // depth, depth)
        for shape in shapes
    ]


def _shared_out(shape: Shape, sequences: int) -> Shape:
    return sequences, -(-shape[0] // sequences), *shape[1:]


def _packed(tensors: Tensors, shapes: list[Shape]) -> list[Shape]:
    tokens = shapes[0][0]
    sequences = min(max(_length_lists(tensors), default=1), tokens)
    if _length_lists(tensors) and sequences == 1:
        return [(1, *shape) for shape in shapes]
    taken = f"{sequences} sequences of equal length" if sequences > 1 else "one sequence"
    tensors.assume(f"sequence lengths are not recorded: {tokens} TND tokens are taken as {taken}")
    return [_shared_out(shape, sequences) for shape in shapes]


def _given_keys(tensors: Tensors, most: int) -> int | None:
    """The keys of an average sequence, if the attributes say."""
    given = tensors.operator.attributes.get(_LENGTHS)
    if given is None:
        return None
    lengths = given if isinstance(given, list) and given else [given]
    if not all(type(each) is int and 0 <= each <= most for each in lengths) or not any(lengths):
        raise NotModelledError(
            f"{_LENGTHS} is {str(given)[:60]} but must hold counts of keys, up to {most}"
        )
    keys: int = -(-sum(lengths) // len(lengths))
    if len(set(lengths)) > 1:
        tensors.assume(f"each sequence is taken to have the mean of {keys} keys")
    return keys


def _padded(tensors: Tensors, shapes: list[Shape]) -> list[Shape]:
    q, *caches = shapes
    room = caches[0][1]
    if keys := _given_keys(tensors, room):
        return [q, *((shape[0], keys, *shape[2:]) for shape in caches)]
    if _length_lists(tensors):
        tensors.assume(
            f"sequence lengths are not recorded: all {room} keys are taken as used, which is the "
            f"most; give {_LENGTHS} in Attributes"
        )
    return shapes


def _paged(
    tensors: Tensors, shapes: list[Shape], layout: str, heads: int | None, table: Shape
) -> list[Shape]:
    """A cache is [blocks, keys, H], [blocks, N, keys, D] or [blocks, N, D / 16, keys, 16]."""
    (q, k, v), (sequences, most_blocks) = shapes, table
    if layout == "TND":
        sequences = min(sequences, q[0])
        if 1 < sequences < q[0]:
            tensors.assume(f"{q[0]} queries are taken as shared evenly by {sequences} sequences")
        q = _shared_out(q, sequences)
    else:
        (q,) = _as_bsnd([q], layout, heads)
    block = k[1] if len(k) == 3 else max(k[1:3]) if len(k) == 4 else k[3]
    kv_heads, rest = divmod(math.prod(k[1:]), block * q[3])
    if rest or math.prod(v[1:]) % (block * kv_heads):
        raise NotModelledError(f"the paged caches {k} and {v} do not hold whole heads of {q[3]}")
    keys = _given_keys(tensors, most_blocks * block)
    if keys is None:
        # The table and the pool are sized for the longest request that the server allows. The
        # geometric mean is the guess that is wrong by the least factor at either end.
        least = -(-q[1] // block)
        most = max(min(most_blocks, k[0] // q[0]), least)
        keys = round(math.sqrt(least * most)) * block
        tensors.assume(
            f"sequence lengths are not recorded: the paged cache allows up to {most * block} keys "
            f"for each, and {keys} are taken; give {_LENGTHS} in Attributes"
        )
    value_depth = math.prod(v[1:]) // (block * kv_heads)
    return [q, (q[0], keys, kv_heads, q[3]), (q[0], keys, kv_heads, value_depth)]


def _is_causal(tensors: Tensors, queries: int, keys: int, layout: str) -> bool:
    given = tensors.operator.flag("is_causal", "causal")
    mode = tensors.operator.attributes.get("sparse_mode", 0)
    if mode not in (0, 1, 2, 3):  # 0 and 1 apply the mask as it is; 2 and 3 are causal
        raise NotModelledError(f"sparse_mode {str(mode)[:60]} is not modelled, only 0 to 3")
    if keys < queries:
        if given or (given is None and mode > 1):
            tensors.assume("with fewer keys than queries, the causal mask is left out")
        return False
    if given is not None or mode > 1 or queries == 1:
        return mode > 1 if given is None else given
    masks = _optional(tensors, "BOOL", "INT8", "UINT8")
    mask = next((each for each in masks if len(each.shape) > 1), None)  # dropout's has one axis
    if mask is None and len(tensors.operator.inputs) > 3:
        return False  # the row lists the optional inputs, and no mask is among them
    if mask is None:
        causal = layout == "TND"  # which language models use
    elif mask.shape == _COMPRESSED_MASK != (queries, keys):
        return True
    else:  # a mask for each sequence is more likely to hide padding
        causal = mask.shape[-2:] == (queries, keys) and mask.elements == queries * keys
    tensors.assume(
        f"the mask is not recorded: it is taken as {'causal' if causal else 'hiding nothing'}; "
        "give is_causal in Attributes"
    )
    return causal
