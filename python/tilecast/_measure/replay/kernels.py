"""Which kernel of tilecast.ops stands for each of Huawei's operator types, and on what tensors."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence

from tilecast import Chip, Tensor, _core, ops
from tilecast._measure.replay.operators import NotModelledError, Operand, Operator

MOST_DIRTY_L2_SHARE = 0.65  # fitted
_SMALL_BYTES = 4 << 20
_L2_SHARE_KEPT = 0.6  # of L2, that one operator's results can still hold when the next starts


class Tensors:
    """Makes an operator's GM tensors. With `in_model`, each starts where a model would leave it.

    Activations were just written by the operator before, so they are in L2 if they fit. Large
    tensors without batch dimensions are parameters or gradients, last touched a step ago.
    """

    def __init__(self, operator: Operator, in_model: bool) -> None:
        self.operator = operator
        self._in_model = in_model
        self._room_bytes = Chip.current().capacity_bytes("L2") * _L2_SHARE_KEPT
        self._input_bytes = sum(
            _size_bytes(each) for each in operator.inputs if each.shape and each.dtype
        )
        self.cold_bytes = 0
        self.written_bytes = 0

    def operand(self, index: int) -> Operand:
        if index >= len(self.operator.inputs):
            raise NotModelledError(
                f"{self.operator.op_type} needs {index + 1} inputs, but the row has "
                f"{len(self.operator.inputs)}"
            )
        if not self.operator.inputs[index].dtype:
            raise NotModelledError(f"Input Data Types has no type for input {index + 1}")
        return self.operator.inputs[index]

    def has(self, index: int) -> bool:
        return index < len(self.operator.inputs) and bool(self.operator.inputs[index].shape)

    def input(
        self, index: int, shape: Sequence[int] | None = None, *, is_activation: bool | None = None
    ) -> Tensor:
        operand = self.operand(index)
        size_bytes = _size_bytes(operand)
        if is_activation is None:
            is_activation = len(operand.shape) > 2 and self._input_bytes <= self._room_bytes
        is_warm = size_bytes <= _SMALL_BYTES or (is_activation and size_bytes <= self._room_bytes)
        self.cold_bytes += 0 if is_warm else size_bytes
        l2 = "warm" if self._in_model and is_warm else None
        return Tensor("GM", _stored(operand.dtype), shape or operand.shape or [1], "ND", l2=l2)

    def output(self, shape: Sequence[int], default_dtype: str | None) -> Tensor:
        outputs = self.operator.outputs
        out = Tensor(
            "GM", _stored(outputs[0].dtype if outputs else "") or default_dtype, shape, "ND"
        )
        self.written_bytes += math.prod(shape) * _core.dtype_bits(out.dtype) // 8
        return out

    def output_shape(self) -> tuple[int, ...] | None:
        outputs = self.operator.outputs
        return outputs[0].shape if outputs and outputs[0].shape != (-1,) else None

    def dirty_l2_fraction(self) -> float:
        """A run of operators like this one would leave this share of L2 waiting to be written."""
        if not self._in_model or self.written_bytes == 0:
            return 0.0
        return min(self.written_bytes / (self.written_bytes + self.cold_bytes), MOST_DIRTY_L2_SHARE)


def _stored(dtype: str) -> str:
    """The vector unit has no BOOL; the library works on its bytes."""
    return "INT8" if dtype in ("BOOL", "DT_BOOL") else dtype


def _size_bytes(operand: Operand) -> int:
    return operand.elements * _core.dtype_bits(operand.dtype) // 8


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tensor.shape or ()


def _broadcast(*shapes: Sequence[int]) -> list[int]:
    axes = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [0 if 0 in dims else max(dims) for dims in axes][::-1]


def _unary(kernel: Callable[..., None], tensors: Tensors) -> None:
    x = tensors.input(0)
    kernel(x, tensors.output(_shape(x), x.dtype))


def _cast(tensors: Tensors) -> None:
    if not tensors.operator.outputs or not tensors.operator.outputs[0].dtype:
        raise NotModelledError("Cast needs Output Data Types")
    _unary(ops.cast, tensors)


def _gelu(tensors: Tensors) -> None:
    approximate = tensors.operator.attributes.get("approximate", "none")
    _unary(functools.partial(ops.gelu, approximate=approximate), tensors)


def _binary(kernel: Callable[..., None], tensors: Tensors) -> None:
    x, y = tensors.input(0), tensors.input(1)
    kernel(x, y, tensors.output(_broadcast(_shape(x), _shape(y)), x.dtype))


def _with_scalar(kernel: Callable[..., None], tensors: Tensors) -> None:
    x = tensors.input(0)
    kernel(x, Tensor("GM", x.dtype, [1], "ND", l2="warm"), tensors.output(_shape(x), x.dtype))


def _require_last_axis(tensors: Tensors, rank: int) -> None:
    for name in ("dim", "axis", "axes"):
        axis = tensors.operator.attributes.get(name, -1)
        if axis not in (-1, rank - 1, [-1], [rank - 1]):
            raise NotModelledError(f"only the last axis is modelled, not {name} = {axis}")


def _swiglu(tensors: Tensors) -> None:
    x = tensors.input(0, is_activation=True)
    *outer, width = _shape(x)
    _require_last_axis(tensors, len(outer) + 1)
    ops.swiglu(x, tensors.output([*outer, width // 2], x.dtype))


def _softmax(tensors: Tensors) -> None:
    x = tensors.input(0, tensors.operand(0).logical_shape)
    _require_last_axis(tensors, len(_shape(x)))
    ops.softmax(x, tensors.output(_shape(x), x.dtype))


def _norm(kernel: Callable[..., None], weight_indices: Sequence[int], tensors: Tensors) -> None:
    elements, width = tensors.operand(0).elements, tensors.operand(weight_indices[0]).elements
    shape = tensors.operand(0).logical_shape or (1,)
    if width == 0 or width not in (math.prod(shape[axis:]) for axis in range(len(shape))):
        raise NotModelledError(
            f"gamma's {width} elements do not match the last axes of {list(shape)}"
        )
    x = tensors.input(0, [elements // width, width])
    kernel(
        x,
        *(tensors.input(index, [width]) for index in weight_indices),
        tensors.output(_shape(x), x.dtype),
    )


def _transposes(tensors: Tensors) -> tuple[bool, bool]:
    """The profile does not record them, so they follow from the shapes."""
    a, b = (tensors.operand(index).logical_shape for index in (0, 1))
    if min(len(a), len(b)) < 2:
        raise NotModelledError("each input of a matmul needs two dimensions")
    given = [
        tensors.operator.flag(*names)
        for names in (
            ("transpose_x1", "transpose_a", "adj_x1"),
            ("transpose_x2", "transpose_b", "adj_x2"),
        )
    ]
    out = tensors.output_shape()
    # Without Output Formats, an output in fractals shows only in its rank.
    outs = [out, Operand(out, "", "FRACTAL_NZ").logical_shape] if out else [None]
    for slack, wanted in itertools.product((0, 31), outs):  # fractal shapes are padded
        for turns in itertools.product((False, True), repeat=2):
            (m, k), (b_k, n) = (
                shape[-2:][:: -1 if turn else 1] for shape, turn in zip((a, b), turns, strict=True)
            )
            pairs = [(k, b_k), *(zip((m, n), wanted[-2:], strict=False) if wanted else ())]
            is_allowed = all(
                choice in (None, turn) for choice, turn in zip(given, turns, strict=True)
            )
            is_padded = "FRACTAL_NZ" in (tensors.operand(0).format, tensors.operand(1).format)
            if is_allowed and all(abs(one - other) <= slack * is_padded for one, other in pairs):
                return turns[0], turns[1]
    raise NotModelledError(
        f"no transposition of {list(a)} and {list(b)} multiplies"
        + (f" to {list(out)}" if out else "")
    )


def _matmul(tensors: Tensors, *, bias_index: int = 2, scale_index: int | None = None) -> None:
    matrices = []
    for index, turn in enumerate(_transposes(tensors)):
        operand = tensors.operand(index)
        is_weight = index == 1 and len(operand.logical_shape) == 2
        matrix = tensors.input(index, operand.logical_shape, is_activation=not is_weight)
        matrix.format = "NZ" if operand.format == "FRACTAL_NZ" else "ND"
        matrices.append(matrix.T if turn else matrix)
    a, b = matrices
    k = min(_shape(a)[-1], _shape(b)[-2])
    a = a[(*(slice(None) for _ in _shape(a)[:-1]), slice(k))]
    b = b[(*(slice(None) for _ in _shape(b)[:-2]), slice(k))]
    m, n = _shape(a)[-2], _shape(b)[-1]
    is_integer = "INT" in str(a.dtype)
    out_dtype = a.dtype if not is_integer else "INT32" if scale_index is None else "FP16"
    out = tensors.output([*_broadcast(_shape(a)[:-2], _shape(b)[:-2]), m, n], out_dtype)
    bias = (
        Tensor("GM", "INT32" if is_integer else "FP32", [n], "ND")
        if tensors.has(bias_index)
        else None
    )
    has_scale = scale_index is not None and out.dtype != "INT32"
    scale = Tensor("GM", "FP32", [n], "ND") if has_scale else None
    ops.matmul(a, b, out, bias=bias, scale=scale, hf32=tensors.operator.hf32 and a.dtype == "FP32")


def _attention_layout(tensors: Tensors) -> str:
    """Without an attribute: k shares q's heads or fewer, and heads are fewer than positions."""
    attributes = tensors.operator.attributes
    if layout := attributes.get("layout", attributes.get("input_layout")):
        return str(layout).upper()
    q, k = tensors.operand(0).shape, tensors.operand(1).shape
    if len(q) == 3:
        statistics = tensors.output_shape() or ()
        return "SBH" if len(statistics) == 4 and statistics[0] != q[0] else "BSH"
    if len(q) != 4 or len(k) != 4 or 0 in k or q[1] % k[1]:
        return "BSND"
    return "BNSD" if k[1] < k[2] or q[2] % k[2] else "BSND"


def _attention(tensors: Tensors) -> None:
    attributes, layout = tensors.operator.attributes, _attention_layout(tensors)
    shapes = [tensors.operand(index).shape for index in range(3)]
    if layout not in ("BSND", "BNSD", "BSH", "SBH") or any(
        len(shape) != len(layout) for shape in shapes
    ):
        raise NotModelledError(f"attention in layout {layout} with shapes {shapes} is not modelled")
    if len(layout) == 3:
        # FlashAttentionScore's first output is [batch, heads, positions, 8].
        statistics = tensors.output_shape() or ()
        heads = attributes.get(
            "num_heads", attributes.get("head_num", statistics[1] if len(statistics) == 4 else None)
        )
        if type(heads) is not int or not 0 < heads <= shapes[0][2]:
            raise NotModelledError(
                f'layout {layout} hides the heads; give Attributes such as {{"num_heads": 32}}'
            )
        depth = shapes[0][2] // heads
        if shapes[0][2] % heads or any(shape[2] % depth for shape in shapes):
            raise NotModelledError(
                f"with {heads} query heads, the widths {[shape[2] for shape in shapes]} do not "
                "hold whole heads"
            )
        shapes = [
            (shape[layout.index("B")], shape[layout.index("S")], shape[2] // depth, depth)
            for shape in shapes
        ]
        layout = "BSND"
    q, k, v = (
        tensors.input(index, shape, is_activation=True) for index, shape in enumerate(shapes)
    )
    has_square_mask = any(
        each.dtype == "BOOL" and each.shape == (2048, 2048) for each in tensors.operator.inputs
    )
    causal = tensors.operator.flag("is_causal", "causal")
    if causal is None:
        causal = has_square_mask  # the library's compressed causal mask
    positions = layout.index("S")
    causal &= shapes[1][positions] >= shapes[0][positions]
    ops.flash_attention(
        q, k, v, Tensor("GM", q.dtype, shapes[0], "ND"), causal=causal, layout=layout
    )


_partial = functools.partial
_KERNELS_BY_NAMES: dict[str, Callable[[Tensors], None]] = {
    "MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3": _matmul,
    "QuantBatchMatmul QuantBatchMatmulV3": _partial(_matmul, bias_index=4, scale_index=2),
    "Add AddV2": _partial(_binary, ops.add),
    "Sub": _partial(_binary, ops.sub),
    "Mul": _partial(_binary, ops.mul),
    "RealDiv Div": _partial(_binary, ops.real_div),
    "Maximum Minimum": _partial(_binary, ops.maximum),
    "Adds": _partial(_with_scalar, ops.add),
    "Muls": _partial(_with_scalar, ops.mul),
    "Cast": _cast,
    "Relu": _partial(_unary, ops.relu),
    "Gelu GeluV2": _gelu,
    "Sigmoid": _partial(_unary, ops.sigmoid),
    "Mish": _partial(_unary, ops.mish),
    "Exp": _partial(_unary, ops.exp),
    "Log": _partial(_unary, ops.log),
    "TensorMove": _partial(_unary, ops.tensor_move),
    "SwiGlu": _swiglu,
    "Softmax SoftmaxV2": _softmax,
    "RmsNorm": _partial(_norm, ops.rms_norm, [1]),
    "LayerNorm LayerNormV3": _partial(_norm, ops.layer_norm, [1, 2]),
    "LayerNormV4": _partial(_norm, ops.layer_norm, [2, 3]),
    "FusedInferAttentionScore FlashAttentionScore FlashAttention": _attention,
    "PromptFlashAttention IncreFlashAttention": _attention,
}
_KERNELS = {
    name.lower(): kernel for names, kernel in _KERNELS_BY_NAMES.items() for name in names.split()
}


def record_operator(operator: Operator, in_model: bool) -> float:
    """Records it in the open Chip block. Returns the share of L2 that starts out dirty."""
    kernel = _KERNELS.get(operator.op_type.lower().replace("_", ""))
    if kernel is None:
        raise NotModelledError(f"tilecast.ops has no kernel for {operator.op_type}")
    tensors = Tensors(operator, in_model)
    kernel(tensors)
    return tensors.dirty_l2_fraction()
