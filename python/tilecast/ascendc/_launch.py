"""One launch from Python: from its arguments to its operator and its tensors' values."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tilecast._errors import ArgumentTypeError, OutputError, UsageError, located, script_line
from tilecast._record.block import Block
from tilecast._record.program import OpInfo
from tilecast._values.arrays import Bytes
from tilecast._values.tensor_copies import ON_REQUEST
from tilecast.ascendc._arguments import Packer
from tilecast.ascendc._block_state import BlockState
from tilecast.ascendc._events import Use
from tilecast.ascendc._outline import KernelName
from tilecast.ascendc._request import Request, TensorMemory
from tilecast.ascendc._source import Compiled
from tilecast.ascendc._types import SourceTypes
from tilecast.ascendc._wrapper import LAUNCH_ENTRY

_UNUSED = Use(0, is_read=False, is_written=False)


def launch(
    block: Block,
    compiled: Compiled,
    number: int,
    kernel: KernelName,
    blocks: int,
    arguments: Sequence[object],
    *,
    values: bool,
) -> None:
    """`number` is the kernel's place in `compiled`."""
    state = BlockState.for_launch(block)
    request = _request_for(compiled.types(block), number, kernel, arguments)
    session = compiled.session(block)
    for key, memory in request.tensors.items():
        if memory.owner._l2:
            session.l2_policies[memory.number] = memory.owner._l2
        if key in state.storages:
            session.storages[memory.number] = state.storages[key][1]

    with tempfile.TemporaryDirectory(prefix="tilecast-") as name:
        folder = Path(name)
        try:
            request.save(folder, number, blocks, wants_values=values)
        except OSError as error:
            raise OutputError(located(f"cannot write the launch's tensors: {error}")) from None
        status = session.run(LAUNCH_ENTRY, [name], values=values)
        if status != 0 or session.uses is None:
            raise UsageError(located(f"{kernel.name} ended its process, with the status {status}"))
        uses = {
            key: session.uses.get(each.number, _UNUSED) for key, each in request.tensors.items()
        }
        # What was made from a tensor without values has none either.
        has_values = values and not any(
            memory.before is None
            and uses[key].is_read
            and (key in state.uncomputed or not uses[key].is_written)
            for key, memory in request.tensors.items()
        )
        written = set()
        for key, memory in request.tensors.items():
            if memory.number in session.storages:
                state.storages[key] = memory.owner, session.storages[memory.number]
            after = request.bytes_after(folder, memory) if values else None
            if uses[key].is_written or (after is not None and _differs(memory, after)):
                written.add(key)
                if not has_values:
                    state.uncomputed.add(key)
                contents = memory.contents_of(after) if has_values and after is not None else None
                _set_values(block, state, memory, contents)
    if session.op:
        _describe(session.op, request, uses, written)


def _request_for(
    types: SourceTypes, number: int, kernel: KernelName, arguments: Sequence[object]
) -> Request:
    parameters = types.parameters[number]
    spelt = kernel.parameters if len(kernel.parameters) == len(parameters) else ()
    names = [(spelt and spelt[i]) or f"argument {i + 1}" for i in range(len(parameters))]
    if len(arguments) != len(parameters):
        raise ArgumentTypeError(
            located(
                f"{kernel.name}({', '.join(names)}) takes {len(parameters)} arguments, "
                f"but got {len(arguments)}"
            )
        )
    request = Request()
    packer = Packer(request, types)
    for cpp, argument, name in zip(parameters, arguments, names, strict=True):
        packer.add_parameter(cpp, argument, f"{kernel.name}: {name}")
    return request


def _differs(memory: TensorMemory, after: Bytes) -> bool:
    """A plain pointer writes without an instruction."""
    return bool(after.any()) if memory.before is None else not np.array_equal(memory.before, after)


def _set_values(block: Block, state: BlockState, memory: TensorMemory, contents: object) -> None:
    owner = memory.owner
    for name, value in ("_values", contents), (ON_REQUEST, None):
        before = getattr(owner, name, None)
        if before is value:
            continue
        if block._is_isolated:
            state.undo.append(functools.partial(setattr, owner, name, before))
        setattr(owner, name, value)


def _describe(op: OpInfo, request: Request, uses: dict[int, Use], written: set[int]) -> None:
    op.place, op.inputs, op.outputs = script_line(), [], []
    for key, memory in request.tensors.items():
        described = [(t.shape or (), t.dtype or "", t.format or "ND") for t in memory.given]
        if key in written:  # of a tensor that is given twice, the later one is the output
            op.outputs.append(described.pop() if len(described) > 1 else described[0])
        if uses[key].is_read or (key not in written and memory.before is not None):
            op.inputs += described
