"""From a profile's attention row to the arguments of the forward or the backward pass.

Profiles record neither the layout nor the values in masks, length lists and block tables, so
each guess is noted.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from tilecast import Tensor
from tilecast._operators.profiled import NotModelledError, Operand, Tensors
from tilecast._operators.record import Arguments

Shape = tuple[int, ...]

_LAYOUTS = ("BSND", "BNSD", "BSH", "SBH", "TND")
_MOST_HEADS = 256
_MOST_DEPTH = 576  # MLA's, with its rotary part
_LEAST_DEPTH = 32
_LEAST_LATENT_DEPTH = 256
_MOST_BLOCKS = 1 << 20  # that all sequences use together, and so the most sequences
_FEW_KEYS = 64
_MANY_HEADS_IN_ALL = 512  # of all sequences
_COMPRESSED_MASK = (2048, 2048)  # the library's causal mask for any length
_KEY_LENGTHS = ("actual_seq_lengths_kv", "actual_seq_kvlen")
_QUERY_LENGTHS = ("actual_seq_lengths", "actual_seq_qlen")


@dataclass
class _Call:
    shapes: list[Shape]  # of q, k and v, as the kernel takes them
    queries: list[int]  # of each sequence
    keys: list[int]
    block_table: list[list[int]] | None = None


def attention(tensors: Tensors) -> Arguments:
    arguments = _shared_arguments(tensors)
    q, k, v = (arguments[name] for name in "qkv")
    arguments["out"] = tensors.output(
        [*q.shape[:-1], v.shape[-1]], q.dtype, index=_index_of_out(tensors)
    )
    if ropes := _ropes(tensors, q.shape, k.shape):
        arguments["q_rope"], arguments["k_rope"] = ropes
        if k.shape == v.shape and k.shape[-1] >= _LEAST_LATENT_DEPTH:  # MLA: the latent is both
            arguments["v"] = k
    return arguments


def attention_grad(tensors: Tensors) -> Arguments:
    arguments = _shared_arguments(tensors)
    if "block_table" in arguments:
        raise NotModelledError("the backward pass with a paged cache is not modelled")
    q, v, inputs = arguments["q"], arguments["v"], tensors.operator.inputs
    shape, gradient = [*q.shape[:-1], v.shape[-1]], tensors.operand(3)
    if gradient.elements != math.prod(shape):
        raise NotModelledError(
            f"the gradient of the output is {gradient.shape}, but must have the "
            f"{math.prod(shape)} elements of {tuple(shape)}"
        )
    saved = [index for index in range(4, len(inputs)) if inputs[index] == gradient]
    *batch, second, third = shape[:-1]
    rows = [second, third] if arguments["layout"] == "BNSD" else [third, second]
    return arguments | {
        "grad_out": tensors.input(3, shape, is_activation=True),
        "out": (
            tensors.input(saved[-1], shape, is_activation=False)
            if saved
            else Tensor("GM", q.dtype, shape, "ND")
        ),
        # The library keeps a peak and a sum, in another shape.
        "logsumexp": Tensor("GM", "FP32", [*batch, *rows], "ND"),
        **{
            f"grad_{name}": tensors.output(arguments[name].shape, q.dtype, index=index)
            for index, name in enumerate("qkv")
        },
    }


def _shared_arguments(tensors: Tensors) -> Arguments:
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
        call = _paged(tensors, shapes, layout, heads, table)
    elif layout == "TND":
        call = _packed(tensors, shapes)
    else:
        call = _padded(tensors, _as_bsnd(shapes, layout, heads))
    _note_short_sequences(tensors, call)
    arguments: Arguments = {
        "layout": layout if layout in ("BNSD", "TND") else "BSND",
        "causal": _is_causal(tensors, call, layout),
        "key_lengths": call.keys,
    }
    if layout == "TND":
        arguments["query_lengths"] = call.queries
    if table:
        arguments["block_table"] = call.block_table
    for index, (name, shape) in enumerate(zip("qkv", call.shapes, strict=True)):
        arguments[name] = tensors.input(
            index,
            _turned(shape) if layout == "BNSD" else shape,
            is_activation=index == 0 or not table,
        )
    return arguments


def _index_of_out(tensors: Tensors) -> int:
    """FlashAttentionScore lists the softmax's statistics first."""
    outputs = tensors.operator.outputs
    return 3 if len(outputs) > 3 or _statistics(tensors) else 0


def _statistics(tensors: Tensors) -> Shape | None:
    """Training keeps [batch, heads, positions, 8] or [tokens, heads, 8] for the backward pass."""
    operator = tensors.operator
    kept = (*operator.outputs[:2], *operator.inputs[4:])
    shapes = [each.shape for each in kept if len(each.shape) in (3, 4) and each.shape[-1] == 8]
    return shapes[0] if shapes and shapes[0] != operator.inputs[0].shape else None


def _ropes(tensors: Tensors, q: Shape, k: Shape) -> list[Tensor]:
    """The rotary parts are two inputs with the rows of q and of k, or shapes in the attributes."""
    inputs, attributes = tensors.operator.inputs, tensors.operator.attributes
    dtype = inputs[0].dtype
    for index in range(3, len(inputs) - 1):
        first, second = inputs[index : index + 2]
        depth, rest = divmod(first.elements, math.prod(q[:-1]))
        is_pair = first.dtype == second.dtype == dtype and len(first.shape) > 2
        if is_pair and depth and not rest and second.elements == math.prod(k[:-1]) * depth:
            return [
                tensors.input(index, (*q[:-1], depth), is_activation=True),
                tensors.input(index + 1, (*k[:-1], depth), is_activation=False),
            ]
    given = [attributes.get("query_rope"), attributes.get("key_rope")]
    if not any(given):
        return []
    shape = given[0]
    if isinstance(shape, list) and all(type(each) is int and each > 0 for each in shape):
        depth, rest = divmod(math.prod(shape), math.prod(q[:-1]))
        if 0 < depth <= _MOST_DEPTH and not rest:
            return [Tensor("GM", dtype, [*each[:-1], depth], "ND") for each in (q, k)]
    raise NotModelledError(
        f"query_rope is {str(shape)[:60]} but must be a shape such as {[*q[:-1], 64]}"
    )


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
    attributes, statistics = tensors.operator.attributes, _statistics(tensors)
    shown = statistics[1] if statistics else None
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
        if statistics := _statistics(tensors):
            if len(statistics) == 3:
                return "TND"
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
    if not depth or shapes[0][2] % heads or any(shape[2] % depth for shape in shapes):
        raise NotModelledError(
            f"with {heads} query heads, the widths {[shape[2] for shape in shapes]} do not "
            "hold whole heads"
        )
    return [
        (shape[layout.index("B")], shape[layout.index("S")], shape[2] // depth, depth)
        for shape in shapes
    ]


def _evenly(tokens: int, sequences: int) -> list[int]:
    _check_count(sequences, "sequences")
    return [(tokens + index) // sequences for index in range(sequences)]


def _check_count(count: int, what: str) -> None:
    if count > _MOST_BLOCKS:
        raise NotModelledError(f"{count} {what} are over the limit of {_MOST_BLOCKS}")


def _given(
    tensors: Tensors, names: tuple[str, ...], most: int, sequences: int | None
) -> list[int] | None:
    """A length for each sequence, if the attributes say. One number stands for all."""
    attributes = tensors.operator.attributes
    found = [(name, value) for name in names if (value := attributes.get(name)) is not None]
    if not found:
        return None
    name, given = found[0]
    lengths = given if isinstance(given, list) and given else [given]
    if not all(type(each) is int and 0 <= each <= most for each in lengths) or not any(lengths):
        raise NotModelledError(f"{name} is {str(given)[:60]} but must hold counts, up to {most}")
    if sequences is None or len(lengths) == sequences:
        return lengths
    if len(lengths) > 1:
        raise NotModelledError(
            f"{name} has {len(lengths)} entries, but the row has {sequences} sequences"
        )
    return lengths * sequences


def _given_tokens(
    tensors: Tensors, names: tuple[str, ...], tokens: int, sequences: int | None
) -> list[int] | None:
    """For packed tokens, the library takes running sums. Plain lengths are read too."""
    lengths = _given(tensors, names, tokens, sequences)
    if lengths is None or sum(lengths) == tokens:
        return lengths
    if lengths[-1] == tokens and lengths == sorted(lengths):
        return [high - low for low, high in itertools.pairwise([0, *lengths])]
    if len(lengths) == 1 and tokens % lengths[0] == 0:
        return _evenly(tokens, tokens // lengths[0])
    raise NotModelledError(
        f"{names[0]} is {str(lengths)[:60]}, but must add up to the {tokens} tokens, or end there"
    )


def _packed(tensors: Tensors, shapes: list[Shape]) -> _Call:
    tokens, key_tokens = shapes[0][0], shapes[1][0]
    listed = max(_length_lists(tensors), default=None)
    queries = _given_tokens(tensors, _QUERY_LENGTHS, tokens, listed)
    keys = _given_tokens(tensors, _KEY_LENGTHS, key_tokens, len(queries) if queries else listed)
    if tokens == key_tokens and (known := queries or keys):
        return _Call(shapes, queries or known, keys or known)
    sequences = len(queries or keys or ()) or min(listed or 1, tokens, key_tokens)
    if not (queries and keys) and listed != 1:
        taken = f"{sequences} sequences of equal length" if sequences > 1 else "one sequence"
        tensors.assume(
            f"sequence lengths are not recorded: {key_tokens if queries else tokens} TND tokens "
            f"are taken as {taken}; give {_QUERY_LENGTHS[0]} and {_KEY_LENGTHS[0]} in Attributes"
        )
    return _Call(
        shapes, queries or _evenly(tokens, sequences), keys or _evenly(key_tokens, sequences)
    )


def _given_keys(tensors: Tensors, most: int, sequences: int) -> list[int] | None:
    """A server pads its batch with empty sequences, whose rows are still written."""
    lengths = _given(tensors, _KEY_LENGTHS, most, sequences)
    return lengths and [max(each, 1) for each in lengths]


def _padded(tensors: Tensors, shapes: list[Shape]) -> _Call:
    (sequences, queries, *_), room = shapes[0], shapes[1][1]
    _check_count(sequences, "sequences")
    keys = _given_keys(tensors, room, sequences)
    if keys is None and _length_lists(tensors):
        tensors.assume(
            f"sequence lengths are not recorded: all {room} keys are taken as used, which is the "
            f"most; give {_KEY_LENGTHS[0]} in Attributes"
        )
    return _Call(shapes, [queries] * sequences, keys or [room] * sequences)


def _paged(
    tensors: Tensors, shapes: list[Shape], layout: str, heads: int | None, table: Shape
) -> _Call:
    """A cache is [blocks, keys, H], [blocks, N, keys, D] or [blocks, N, D / 16, keys, 16]."""
    (q, k, v), (sequences, most_blocks) = shapes, table
    if layout != "TND":
        (q,) = _as_bsnd([q], layout, heads)
        queries = _evenly(q[0] * q[1], q[0])
    elif not (queries := _given_tokens(tensors, _QUERY_LENGTHS, q[0], sequences) or []):
        queries = _evenly(q[0], min(sequences, q[0]))
        if 1 < sequences < q[0]:
            tensors.assume(f"{q[0]} queries are taken as shared evenly by {sequences} sequences")
    block = k[1] if len(k) == 3 else max(k[1:3]) if len(k) == 4 else k[3]
    kv_heads, rest = divmod(math.prod(k[1:]), block * q[-1])
    if rest or math.prod(v[1:]) % (block * kv_heads):
        raise NotModelledError(f"the paged caches {k} and {v} do not hold whole heads of {q[-1]}")
    keys = _given_keys(tensors, most_blocks * block, len(queries))
    if keys is None:
        # The table and the pool are sized for the longest request that the server allows. The
        # geometric mean is the guess that is wrong by the least factor at either end.
        least = -(-max(queries) // block)
        most = max(min(most_blocks, k[0] // len(queries)), least)
        keys = [round(math.sqrt(least * most)) * block] * len(queries)
        tensors.assume(
            f"sequence lengths are not recorded: the paged cache allows up to {most * block} keys "
            f"for each, and {keys[0]} are taken; give {_KEY_LENGTHS[0]} in Attributes"
        )
    counts = [-(-each // block) for each in keys]
    _check_count(sum(counts), "blocks of keys")
    numbers = itertools.count()
    depths = q[-1], math.prod(v[1:]) // (block * kv_heads)
    return _Call(
        [q, *((k[0], block, kv_heads, depth) for depth in depths)],
        queries,
        keys,
        [[next(numbers) % k[0] for _ in range(count)] for count in counts],
    )


def _note_short_sequences(tensors: Tensors, call: _Call) -> None:
    kv_heads = call.shapes[1][-2]
    if max(call.keys) < _FEW_KEYS and len(call.keys) * kv_heads >= _MANY_HEADS_IN_ALL:
        tensors.assume(
            f"the library's costs are not fitted for under {_FEW_KEYS} keys, so the time may be "
            "far too long"
        )


def _is_causal(tensors: Tensors, call: _Call, layout: str) -> bool:
    queries, keys = max(call.queries), max(call.keys)
    given = tensors.operator.flag("is_causal", "causal")
    mode = tensors.operator.attributes.get("sparse_mode", 0)
    if mode not in (0, 1, 2, 3):  # 0 and 1 apply the mask as it is; 2 and 3 are causal
        raise NotModelledError(f"sparse_mode {str(mode)[:60]} is not modelled, only 0 to 3")
    if any(seen < asking for asking, seen in zip(call.queries, call.keys, strict=True)):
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
