"""`Core`, `VecScope` and `Queue`."""

from __future__ import annotations

import itertools

from tilecast import _core
from tilecast._base import checks
from tilecast._errors import UsageError, located, script_line
from tilecast._record.block import current_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import SupportsIndex

    from tilecast._record.program import FindingFields

_MOST_NAME_CHARS = 128
_MOST_QUEUE_DEPTH = 1024
_queue_ids = itertools.count(1)


class Core:
    """Records the instructions inside its `with` block on one core.

    Args:
        core_type_name: "aicN" for cube core N, or "aivN" for vector core N. On chips that do not
            separate the two kinds, both mean the same core. Any other name of ASCII letters and
            digits gives a core that does both kinds of work.

    Example:
        with Chip("Ascend910B1"), Core("aiv3"):
            Tensor("UB").load(Tensor("GM", "FP16", [4096], "ND"))
    """

    def __init__(self, core_type_name: str) -> None:
        name = checks.text(core_type_name, "core_type_name")
        if not (name.isascii() and name.isalnum() and len(name) <= _MOST_NAME_CHARS):
            raise UsageError(
                located(
                    f"Core: the name {name!r} must be 1 to {_MOST_NAME_CHARS} ASCII letters "
                    "or digits, such as aic0 or aiv3"
                )
            )
        self.core_type_name = name

    def __enter__(self) -> Core:
        if block := current_block():
            block.enter_core(self, self.core_type_name)
        return self

    def __exit__(self, *error: object) -> None:
        if block := current_block():
            block.leave_core(self)

    @staticmethod
    def get_aicore_pipe_name(pipe_name: str) -> str:
        """Return a pipe's name on the core that is being recorded, such as "aiv3-PIPE-V".

        Args:
            pipe_name: The pipe, such as "PIPE-V". Outside any core it is returned unchanged.
        """
        block = current_block()
        core = block.recording.cores[block.recording.core].name if block else ""
        return f"{core}-{pipe_name}" if core else pipe_name


class VecScope:
    """A `with` block for the 950's register instructions. See docs/instructions.md#registers.

    Args:
        vec_scope_name: The name of the scope.

    Example:
        with Chip("Ascend950PR_9599"), Core("aiv0"):
            tile, register = Tensor("UB"), Tensor("VEC")
            tile.load(Tensor("GM", "FP32", [64], "ND"))
            with VecScope("double"):
                register.load(tile)
                tile.load(rv_vadd(register, register, Tensor("VEC"))()[0])
    """

    def __init__(self, vec_scope_name: str) -> None:
        self.vec_scope_name = checks.text(vec_scope_name, "vec_scope_name")

    def __enter__(self) -> VecScope:
        if block := current_block():
            block.recording.begin_vector_scope(self.vec_scope_name)
        return self

    def __exit__(self, *error: object) -> None:
        if block := current_block():
            block.recording.end_vector_scope()


class Queue:
    """A fixed number of buffers that are used in turn, as in Ascend C's TQue and InitBuffer.

    Each buffer that is used stays reserved until the queue's last use. There is no EnQue, DeQue or
    FreeTensor: with `sync="auto"`, tilecast finds the dependencies.

    Args:
        mem_type: An on-chip memory, such as "UB" or "L1".
        depth: The number of buffers; 2 gives double buffering. More buffers than the chip has event
            ids give a `queue-events` finding.

    Example:
        x = Tensor("GM", "FP16", [8, 4096], "ND")
        with Chip("Ascend910B1"):
            queue = Queue("UB", 2)
            for row in range(8):
                tile = queue.next()
                tile.load(x[row])
                x[row].load(vexp(tile, tile)()[0])
    """

    def __init__(self, mem_type: str, depth: int) -> None:
        self.depth = checks.integer(depth, "depth", 1, _MOST_QUEUE_DEPTH)
        self._buffers = buffers = tuple(_core.Tensor(mem_type) for _ in range(self.depth))
        self.mem_type = buffers[0].mem_type
        if self.mem_type == "GM":
            raise UsageError(located("Queue: mem_type must be an on-chip buffer, not GM"))
        block = current_block()
        site = block.recording.site_at(*script_line()) if block else 0
        queue_id = next(_queue_ids)
        for buffer in buffers:
            _core.join_queue(buffer, queue_id, site)
        self._turns: Iterator[_core.Tensor] = itertools.cycle(buffers)
        if block and 0 < (ids := _core.event_id_count()) < self.depth:
            message = (
                f"this Queue has {self.depth} buffers, but each takes an event id, and "
                f"{block.chip.name} has {ids}. Use fewer buffers, and make them larger"
            )
            finding = ("queue-events", *script_line(), message)
            self._turns = _warn_until_used(self._turns, ids, block.findings, finding)

    def next(
        self,
        dtype: object = None,
        size: Sequence[SupportsIndex] | None = None,
        format: str | None = None,
    ) -> _core.Tensor:
        """Take the next buffer, as Ascend C's AllocTensor does.

        Args:
            dtype: The tensor's dtype. By default it comes from the first write.
            size: Its shape, with the same default.
            format: Its format, with the same default.

        Returns:
            A tensor in that buffer. A write to it waits until the buffer's previous use has ended.
            The tensor is valid until the queue gives out its buffer again.
        """
        tensor = _core.Tensor(self.mem_type, dtype, size, format)
        _core.place_in_buffer(tensor, next(self._turns))
        return tensor


def _warn_until_used(
    turns: Iterator[_core.Tensor], ids: int, findings: list[FindingFields], finding: FindingFields
) -> Iterator[_core.Tensor]:
    """The core sees only the buffers that are used. Once those are too many, it reports them."""

    def hand_out() -> Iterator[_core.Tensor]:
        yield from itertools.islice(turns, ids)
        if finding in findings:
            findings.remove(finding)
        yield from turns

    if finding not in findings:
        findings.append(finding)
    return hand_out()
