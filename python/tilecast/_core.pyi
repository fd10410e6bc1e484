from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, SupportsIndex

import numpy.typing as npt

from tilecast import _core_ascendc
from tilecast._results.run import Run

_Finding = tuple[str, str, int, str]  # kind, file, line, message

MAX_INSTRUCTIONS: int
instructions: dict[str, Any]
open_place: ContextVar[Any]
ascendc = _core_ascendc

class Tensor:
    mem_type: str
    dtype: str | None
    size: list[int] | None
    format: str | None
    is_inited: bool
    valid: bool
    tensor_value: int
    _values: Any
    def __init__(
        self,
        mem_type: str,
        dtype: object = None,
        size: Sequence[SupportsIndex] | None = None,
        format: str | None = None,
        is_inited: bool = False,
        *,
        address: SupportsIndex | None = None,
        l2: str | None = None,
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, ...] | None: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def father_tensor(self) -> Tensor | None: ...
    @property
    def T(self) -> Tensor: ...
    @property
    def _l2(self) -> int: ...
    @property
    def _layout(self) -> tuple[Tensor, int, tuple[int, ...]]: ...
    def __getitem__(
        self, index: SupportsIndex | slice | tuple[SupportsIndex | slice, ...]
    ) -> Tensor: ...
    def load(
        self,
        tensor: Tensor,
        repeat: SupportsIndex = 1,
        set_value: SupportsIndex = -1,
        expect_value: SupportsIndex = -1,
        *,
        atomic_add: bool = False,
        scale: Tensor | float | None = None,
        relu: bool = False,
        atomic: str | None = None,
        pad: float | None = None,
        compact: bool = False,
        split: str | None = None,
    ) -> None: ...
    def view(self, dtype: object) -> Tensor: ...
    def get_value(self, index: SupportsIndex | tuple[SupportsIndex, ...]) -> Tensor: ...
    def set_value(
        self, index: SupportsIndex | tuple[SupportsIndex, ...], value: Tensor | float
    ) -> None: ...
    def is_valid(self) -> bool: ...
    def set_valid(self) -> None: ...
    def set_invalid(self) -> None: ...
    def is_complete(self) -> bool: ...
    def reshape(self, size: Sequence[SupportsIndex], /) -> Tensor: ...
    def numpy(self) -> npt.NDArray[Any]: ...
    @staticmethod
    def from_numpy(array: npt.ArrayLike, /) -> Tensor: ...

def set_flag(pipe_src: str, pipe_dst: str, event_id: SupportsIndex) -> None: ...
def wait_flag(pipe_src: str, pipe_dst: str, event_id: SupportsIndex) -> None: ...
def cross_core_set_flag(mode: SupportsIndex, pipe: str, flag_id: SupportsIndex) -> None: ...
def cross_core_wait_flag(
    flag_id: SupportsIndex, mode: SupportsIndex = 0, pipe: str = "PIPE-S"
) -> None: ...
def pipe_barrier(pipe: str = "PIPE-ALL") -> None: ...
def scalar(cycles: SupportsIndex) -> None: ...
def sync_all() -> None: ...
def event_id_count() -> int: ...
def place_in_buffer(tensor: Tensor, buffer: Tensor, /) -> None: ...
def join_queue(buffer: Tensor, queue: int, site: int, /) -> None: ...
def opcode_table() -> list[dict[str, Any]]: ...
def dtype_bits(dtype: object, /) -> int: ...

class ChipSpec:
    json: str

def launch_cycles(chip: ChipSpec, cube_cores: int, vector_cores: int, is_cold: bool, /) -> int: ...
def load_chip(
    file: bytes, shipped_dir: bytes, cost_file: bytes, patch_json: str, /
) -> ChipSpec: ...

class CoreInfo:
    name: str
    number: int
    kind: str
    is_used: bool
    does_cube_work: bool
    does_vector_work: bool

class Program:
    size: int
    sites: list[tuple[str, int]]
    cores: list[CoreInfo]

class Recording:
    size: int
    core: int
    has_values: bool
    value_sources: list[tuple[int, Any]]
    is_finished: bool
    cores: list[CoreInfo]
    value_job: tuple[Run, dict[int, Any], bool]  # with the custom instructions, and `quiet`
    def __init__(self, chip: ChipSpec, max_instructions: int, is_isolated: bool, /) -> None: ...
    def uncalled_sites(self) -> list[int]: ...
    def site_at(self, file: str, line: int, /) -> int: ...
    def find_core(self, name: str, /) -> int: ...
    def set_hit_ratio(self, ratio: float, /) -> None: ...
    def begin_vector_scope(self, name: str, /) -> None: ...
    def end_vector_scope(self) -> None: ...
    def record_next_block(self, site: int, /) -> None: ...
    def record_dump(self, tensor: Tensor, site: int, /) -> None: ...
    def storage_of(self, tensor: Tensor, /) -> int | None: ...
    def end_op(self, keep_empty: bool, /) -> int: ...
    def close(self) -> Program: ...

def record_custom(
    name: str,
    pipe: str,
    inputs: Iterable[Tensor],
    outputs: Iterable[Tensor],
    ops: int,
    cycles: int,
    site: int,
    /,
) -> None: ...

class TensorType:
    memory: str
    dtype: str
    format: str
    shape: list[int]
    size_bytes: int

class Operand:
    type: TensorType
    is_read: bool
    is_written: bool

class Form:
    name: str
    operands: list[Operand]
    size_bytes: int
    ops: int
    is_transfer: bool
    is_computation: bool
    family: str
    hf32: bool
    matmul: tuple[int, int, int]  # m, k, n

class GmTotals:
    read_hit_bytes: float
    read_miss_bytes: float
    write_hit_bytes: float
    write_miss_bytes: float
    l2_link_bytes: float
    hbm_link_bytes: float
    contention_cycles: float

class LaneTotals:
    op: int
    lane: int
    core: int
    pipe: str
    busy_cycles: int
    size_bytes: int
    ops: int
    has_transfers: bool
    has_computation: bool
    first_work_end: int
    last_end: int
    idle_cycles: list[int]
    bank_group_stall_cycles: int
    bank_stall_cycles: int
    gm: GmTotals

class OpTimes:
    launch_cycles: int
    start: int
    end: int
    cube_cores: int
    vector_cores: int

class Tally:
    op: int
    lane: int
    core: int
    pipe: str
    form: int
    count: int
    cycles: int

class PathShare:
    site: int
    form: int
    pipe: str
    cause: str
    cycles: int

class Stall:
    cause: str
    waiting_site: int
    blocking_site: int
    blocking_pipe: str
    memory: str
    size_bytes: int
    cycles: int

class BufferUse:
    core: int
    memory: str
    peak_bytes: int
    depth: int

class SpanTimes:
    start: int
    end: int
    busy_cycles: list[tuple[int, int]]

class OpTensors:
    inputs: list[TensorType]
    outputs: list[TensorType]

class Simulation:
    elapsed_cycles: int
    lanes: list[LaneTotals]
    ops: list[OpTimes]
    findings: list[_Finding]
    def link_cycles(self) -> list[list[float]]: ...
    def form(self, form: int, /) -> Form: ...
    def lane_name(self, lane: int, /) -> str: ...
    def tally(self) -> list[Tally]: ...
    def critical_path(self) -> list[PathShare]: ...
    def stalls_of(self, lane: int, /) -> list[Stall]: ...
    def buffer_uses(self) -> list[BufferUse]: ...
    def span_times(self, begin: int, end: int, /) -> SpanTimes: ...
    def op_tensors(self, most_each: int, /) -> list[OpTensors]: ...

def repeat(
    function: Callable[..., None], arguments: tuple[Any, ...], queue_type: type, /
) -> None: ...

class Change:
    kind: str
    site: int
    op: int
    text: str
    weight: float
    extent: int
    def apply(self) -> Program: ...

def propose_changes(
    program: Program, chip: ChipSpec, is_library_site: list[bool], manual_sync: bool, /
) -> list[Change]: ...
def simulate(
    program: Program,
    chip: ChipSpec,
    *,
    strict: bool = False,
    manual_sync: bool = False,
    manual_vector_barriers: bool = False,
    warm_l2: bool = False,
    l2_ages_bytes: dict[int, tuple[int, int]] = ...,
    dirty_l2_fraction: float = 0.0,
    code_in_l2: bool = False,
    keep_issue_runs: bool = False,
    on_progress: Callable[[float], object] | None = None,
) -> Simulation: ...
def write_trace(
    simulation: Simulation,
    write: Callable[[memoryview], object],
    cores: Sequence[int],
    window_start: int,
    window_end: int,
    spans: Sequence[tuple[int | None, str, str, int, int]],
    verdict: str,
    mskpp_thread_ids: bool,
    /,
) -> int: ...
def completion_times(
    simulation: Simulation, positions: Sequence[tuple[int, int]], /
) -> list[int]: ...
def hf32_ops(simulation: Simulation, /) -> list[int]: ...
