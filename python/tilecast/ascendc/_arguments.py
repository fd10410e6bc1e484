"""Turns Python's values into the bytes of a kernel's parameters."""

from __future__ import annotations

import ctypes
import difflib
import enum
import math
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import ml_dtypes
import numpy as np

from tilecast import _core
from tilecast._errors import ArgumentTypeError, UsageError, located
from tilecast.ascendc._request import Memory, Request, TensorMemory
from tilecast.ascendc._types import CppType, Field, SourceTypes

# Keywords of C++, which no field can have as its name.
_STRUCT_KEY, _DEFAULT_KEY = "struct", "default"
_BYTES = (bytes, bytearray, memoryview, ctypes.Structure)
_FLOATS: dict[tuple[str, int], tuple[str, Any]] = {
    ("half", 2): ("FP16", np.float16),
    ("bfloat16", 2): ("BF16", ml_dtypes.bfloat16),
    ("float", 4): ("FP32", np.float32),
    ("float", 8): ("FP64", np.float64),
}
_INTEGERS = ("signed", "unsigned", "bool")
_SLOT_BYTES = 256  # more than any parameter's alignment
_WORD_BYTES = 8
_MOST_LISTED = 12


class Packer:
    """`where` is the path to a value, such as "add: tiling.shape[2]"."""

    def __init__(self, request: Request, types: SourceTypes) -> None:
        self._request = request
        self._types = types

    def add_parameter(self, cpp: CppType, value: object, where: str) -> None:
        memory = self._request.parameters
        offset = len(memory.data)
        memory.data += bytes(math.ceil(cpp.size_bytes / _SLOT_BYTES) * _SLOT_BYTES)
        self._request.offsets.append(offset)
        self._put(memory, offset, cpp, value, where)

    def _put(self, memory: Memory, offset: int, cpp: CppType, value: Any, where: str) -> None:
        if cpp.kind == "pointer":
            self._put_pointer(memory, offset, cpp.element, value, where)
        elif cpp.kind in _INTEGERS:
            memory.write(offset, _integer_bytes(cpp, value, where))
        elif (cpp.kind, cpp.size_bytes) in _FLOATS:
            memory.write(offset, _float_bytes(cpp, value, where))
        elif isinstance(value, _BYTES):
            memory.write(offset, _whole_bytes(cpp, bytes(value), where))
        elif cpp.kind == "array" and cpp.element:
            size = cpp.element.size_bytes
            for index, item in enumerate(_items(value, cpp.size_bytes // size, where)):
                self._put(memory, offset + index * size, cpp.element, item, f"{where}[{index}]")
        elif cpp.kind == "struct":
            self._put_fields(memory, offset, cpp, value, where)
        else:
            _refuse(where, f"bytes, since {cpp.name} has bit fields or private fields", value)

    def _put_fields(
        self, memory: Memory, offset: int, cpp: CppType, value: Any, where: str
    ) -> None:
        if not isinstance(value, Mapping):
            _refuse(where, f"a dict of the fields of {cpp.name}, or bytes", value)
        unknown, missing = _mismatch(cpp, value)
        if unknown:
            names = [field.name for field in cpp.fields]
            near = difflib.get_close_matches(str(unknown[0]), names, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"it has {_listed(names)}"
            raise UsageError(located(f"{where}: {cpp.name} has no field {unknown[0]!r}; {hint}"))
        if missing:
            raise UsageError(
                located(
                    f"{where} lacks {_listed(missing)} of {cpp.name}. To set all other fields to "
                    f'0, add "{_DEFAULT_KEY}": 0'
                )
            )
        if value.get(_DEFAULT_KEY, 0) != 0:
            raise UsageError(located(f'{where}: "{_DEFAULT_KEY}" can only be 0'))
        for field in cpp.fields:
            if field.name in value:
                place, path = offset + field.offset_bytes, f"{where}.{field.name}"
                self._put(memory, place, field.type, value[field.name], path)

    def _put_pointer(
        self, memory: Memory, offset: int, element: CppType | None, value: Any, where: str
    ) -> None:
        if value is None:
            return
        target: Memory | TensorMemory
        start = 0
        if isinstance(value, _core.Tensor):
            target, start = self._request.add_tensor(value, where)
            _check_elements(value, element, where)
        elif isinstance(value, _BYTES):
            data = bytes(value)
            if element and element.fields:
                data = _whole_bytes(element, data, where)
            target = self._request.add_bytes(data)
        elif isinstance(value, Mapping):
            cpp = element if element and element.fields else self._tiling_for(value, where)
            target = self._request.add_bytes(bytes(cpp.size_bytes))
            self._put(target, 0, cpp, value, where)
        elif isinstance(value, list | tuple) and value:
            target = self._tensor_list(value, where)
        elif isinstance(value, np.ndarray):
            raise ArgumentTypeError(located(f"{where} is an array; give Tensor.from_numpy(array)"))
        else:
            _refuse(
                where, "a GM Tensor, a list of them, None, or a tiling as a dict or bytes", value
            )
        self._request.pointers.append((memory.number, offset, target.number, start))

    def _tensor_list(self, tensors: Sequence[Any], where: str) -> Memory:
        """As ListTensorDesc reads it: where the pointers start, each shape, and the pointers."""
        words, starts = [0], []
        for index, tensor in enumerate(tensors):
            if not isinstance(tensor, _core.Tensor):
                _refuse(f"{where}[{index}]", "a GM Tensor", tensor)
            starts.append(self._request.add_tensor(tensor, f"{where}[{index}]"))
            shape = tensor.shape or ()
            if len(shape) != len(tensors[0].shape):
                raise UsageError(located(f"{where}: a list's tensors need the same number of axes"))
            words += len(shape) | index << 32, *shape
        words[0] = _WORD_BYTES * len(words)
        memory = self._request.add_bytes(np.array(words + [0] * len(starts), np.uint64).tobytes())
        for index, (target, start) in enumerate(starts):
            place = words[0] + _WORD_BYTES * index
            self._request.pointers.append((memory.number, place, target.number, start))
        return memory

    def _tiling_for(self, value: Mapping[Any, Any], where: str) -> CppType:
        """A pointer to bytes does not tell its struct, so the dict's keys do."""
        read = self._types.read_tilings
        known = [*read, *(each for each in self._types.other_tilings if each not in read)]
        if not known:
            _refuse(where, 'bytes, since the source has no struct with "tiling" in its name', value)
        if (name := value.get(_STRUCT_KEY)) is not None:
            choices = [each for each in known if f"::{each.name}".endswith(f"::{name}")]
            if not choices:
                names = _listed([each.name for each in known])
                raise UsageError(located(f"{where}: there is no struct {name!r}, only {names}"))
        else:
            choices = read or known
        misfits = [tuple(map(len, _mismatch(each, value))) for each in choices]
        best = [each for each, fit in zip(choices, misfits, strict=True) if fit == min(misfits)]
        if not any(min(misfits)) and len({(each.size_bytes, each.fields) for each in best}) > 1:
            names = _listed([each.name for each in best])
            raise UsageError(
                located(f'{where} fits each of {names}; name one, as in "{_STRUCT_KEY}": "Name"')
            )
        return best[0]


def _mismatch(cpp: CppType, value: Mapping[Any, Any]) -> tuple[list[Any], list[str]]:
    """The unknown keys and the missing fields. One member of a union stands for all."""
    names = {field.name for field in cpp.fields} | {_STRUCT_KEY, _DEFAULT_KEY}
    given = [field for field in cpp.fields if field.name in value]
    absent = [] if _DEFAULT_KEY in value else [f for f in cpp.fields if f.name not in value]
    missing = [field.name for field in absent if not any(_overlap(field, each) for each in given)]
    return [key for key in value if key not in names], missing


def _overlap(one: Field, other: Field) -> bool:
    return -other.type.size_bytes < other.offset_bytes - one.offset_bytes < one.type.size_bytes


def _integer_bytes(cpp: CppType, value: Any, where: str) -> bytes:
    if isinstance(value, enum.Enum):
        value = value.value
    try:
        number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    except TypeError:
        _refuse(where, "an integer", value)
    is_signed, bits = cpp.kind == "signed", 1 if cpp.kind == "bool" else 8 * cpp.size_bytes
    least = -(2 ** (bits - 1)) if is_signed else 0
    most = least + 2**bits - 1
    if not least <= number <= most:
        raise UsageError(located(f"{where} is {number}, but its type holds {least} to {most}"))
    return number.to_bytes(cpp.size_bytes, "little", signed=is_signed)


def _float_bytes(cpp: CppType, value: Any, where: str) -> bytes:
    if not isinstance(value, numbers.Real | ml_dtypes.bfloat16):
        _refuse(where, "a number", value)
    name, dtype = _FLOATS[cpp.kind, cpp.size_bytes]
    most = float(np.nextafter(dtype(np.inf), dtype(0)))
    size = abs(value if isinstance(value, int) else float(value))
    with np.errstate(over="ignore"):
        if most < size < math.inf and (size > 2 * most or np.isinf(np.array(float(size), dtype))):
            raise UsageError(located(f"{where} is {value}, but {name} holds at most {most:g}"))
    return np.array(float(value), dtype).tobytes()


def _whole_bytes(cpp: CppType, data: bytes, where: str) -> bytes:
    """The padding at a struct's end may be missing, or go on to a multiple of 8 bytes."""
    ends = (field.offset_bytes + field.type.size_bytes for field in cpp.fields)
    least = max(ends) if cpp.kind == "struct" and cpp.fields else cpp.size_bytes
    if not least <= len(data) <= math.ceil(cpp.size_bytes / 8) * 8:
        raise UsageError(
            located(f"{where} has {len(data)} bytes, but {cpp.name} has {cpp.size_bytes}")
        )
    return data[: cpp.size_bytes].ljust(cpp.size_bytes, b"\0")


def _items(value: Any, most: int, where: str) -> Sequence[Any]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(items, str) or not isinstance(items, Sequence):
        _refuse(where, f"a list of up to {most} items", value)
    if len(items) > most:
        raise UsageError(located(f"{where} has {len(items)} items, but the array holds {most}"))
    return items


def _check_elements(tensor: _core.Tensor, element: CppType | None, where: str) -> None:
    """Bytes, on either side, may stand for anything."""
    dtype = tensor.dtype or ""
    if element is None or element.size_bytes <= 1 or dtype in ("UINT8", "INT8"):
        return
    if element.kind in _INTEGERS:
        fits = dtype.removeprefix("U") == f"INT{8 * element.size_bytes}"
    else:
        fits = dtype == _FLOATS.get((element.kind, element.size_bytes), [dtype])[0]
    if not fits:
        name = _FLOATS.get((element.kind, element.size_bytes), [element.name])[0]
        reason = f"{where} points to {name}, but the tensor is {dtype}"
        raise UsageError(located(f"{reason}; if that is meant, give tensor.view(dtype)"))


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def _refuse(where: str, wanted: str, value: object) -> NoReturn:
    shown = repr(value)
    shown = shown if len(shown) <= 60 else f"a {type(value).__name__}"
    raise ArgumentTypeError(located(f"{where} must be {wanted}, not {shown}"))
