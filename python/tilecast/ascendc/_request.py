"""The memory that one launch gets, and the files that carry it to the kernel's process and back.

"0.request" holds 64-bit integers: the kernel and the blocks, then four lists, each behind its
length. They are the memories (size, and whether N.before holds the bytes), the pointers (memory
and offset of the pointer, then of its target), the parameters' offsets in memory 0, and the
memories to save as N.after.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tilecast import _core
from tilecast._errors import UsageError, located
from tilecast._values.arrays import Bytes
from tilecast._values.tensors import computed_outputs

if TYPE_CHECKING:
    from tilecast import _core_values as native
else:
    native = _core.values


@dataclass
class Memory:
    number: int
    data: bytearray

    def write(self, offset: int, data: bytes) -> None:
        self.data[offset : offset + len(data)] = data


@dataclass
class TensorMemory:
    """The whole storage of the tensors that share an owner."""

    number: int
    owner: _core.Tensor
    size_bytes: int
    before: Bytes | None  # None: it has no values, and starts as zeros
    given: list[_core.Tensor] = field(default_factory=list)

    def contents_of(self, data: Bytes) -> native.Contents:
        return native.Contents(_flat(self.size_bytes), data)


class Request:
    def __init__(self) -> None:
        self.parameters = Memory(0, bytearray())
        self.offsets: list[int] = []
        self.pointers: list[tuple[int, int, int, int]] = []
        self.tensors: dict[int, TensorMemory] = {}  # by the owner's id
        self._memories: list[Memory | TensorMemory] = [self.parameters]

    def add_bytes(self, data: bytes) -> Memory:
        self._memories.append(memory := Memory(len(self._memories), bytearray(data)))
        return memory

    def add_tensor(self, tensor: _core.Tensor, where: str) -> tuple[TensorMemory, int]:
        """Also returns the byte at which the tensor starts."""
        if tensor.mem_type != "GM" or tensor.dtype is None or tensor.shape is None:
            raise UsageError(located(f"{where} must be in GM, with a dtype and a size: {tensor!r}"))
        owner, offset, strides = tensor._layout
        steps = [step for step, count in zip(strides, tensor.shape, strict=True) if count > 1]
        if steps != sorted(steps, reverse=True):
            reason = "is a transposed view, but the kernel gets only the address of its start"
            raise UsageError(located(f"{where} {reason}"))
        start_bytes, odd_bits = divmod(offset * _core.dtype_bits(tensor.dtype), 8)
        if odd_bits:
            raise UsageError(located(f"{where} starts in the middle of a byte"))
        if id(owner) not in self.tensors:
            size = math.ceil(math.prod(owner.shape or ()) * _core.dtype_bits(owner.dtype) / 8)
            memory = TensorMemory(len(self._memories), owner, size, _bytes_of(owner, size))
            self._memories.append(memory)
            self.tensors[id(owner)] = memory
        self.tensors[id(owner)].given.append(tensor)
        return self.tensors[id(owner)], start_bytes

    def save(self, folder: Path, kernel: int, blocks: int, *, wants_values: bool) -> None:
        memories: list[int] = []
        for memory in self._memories:
            data = memory.data if isinstance(memory, Memory) else memory.before
            size = len(memory.data) if isinstance(memory, Memory) else memory.size_bytes
            memories += size, data is not None
            if data is not None:
                (folder / f"{memory.number}.before").write_bytes(np.asarray(data).data)
        wanted = [memory.number for memory in self.tensors.values() if wants_values]
        numbers = [
            *(kernel, blocks),
            *(len(self._memories), *memories),
            *(len(self.pointers), *(number for pointer in self.pointers for number in pointer)),
            *(len(self.offsets), *self.offsets),
            *(len(wanted), *wanted),
        ]
        (folder / "0.request").write_bytes(np.array(numbers, np.int64).tobytes())

    @staticmethod
    def bytes_after(folder: Path, memory: TensorMemory) -> Bytes:
        return np.fromfile(folder / f"{memory.number}.after", np.uint8)


def _flat(size_bytes: int) -> _core.Tensor:
    return _core.Tensor("GM", "UINT8", [size_bytes], "ND")


def _bytes_of(owner: _core.Tensor, size_bytes: int) -> Bytes | None:
    """As for an instruction, values that only `numpy()` would compute count as none."""
    contents = owner._values
    if isinstance(contents, tuple):
        outputs = computed_outputs(contents[0])
        contents = outputs and outputs.contents[contents[1]]
    return None if contents is None else contents.read(_flat(size_bytes))
