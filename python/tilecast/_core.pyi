# The docstrings here are also the extension's own. After an edit, run tools/generate.py.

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
    """One piece of storage, in GM or in an on-chip buffer.

    A dtype, size or format that you leave out comes from the first write. `t[a:b, c]` gives a
    view, with NumPy's slices and integers. A view shares the storage and takes no time.

    Args:
        mem_type: "GM", "UB", "L1", "L0A", "L0B", "L0C", "BT" (bias table), "FB" (FixPipe buffer),
            or "VEC" (the 950's vector registers).
        dtype: "FP16", "BF16", "FP32", "BOOL", "INT4", "INT8" to "INT64", "UINT8" to "UINT64",
            "UINT1", "UINT2", "FP8_E4M3", "FP8_E5M2", "FP8_E8M0", "HIF8", "FP4_E2M1", "FP4_E1M2",
            or a NumPy dtype.
        size: The shape: a list of 1 to 8 integers.
        format: "ND", "NZ", "NCHW", "NHWC", "NC1HWC0", "FRACTAL" or "FRACTAL_NZ".
        is_inited: True says that an on-chip tensor holds data from the start, so a read needs no
            earlier write. Its values are zeros.
        address: The first byte of an on-chip tensor in its buffer. By default tilecast chooses it.
        l2: For a tensor in GM: "warm" starts in L2, "cold" starts outside L2, and "bypass" does
            not use L2. The default is the `l2` of the `Chip`.

    Example:
        x = Tensor("GM", "FP16", [64, 256], "ND")
        assert x[:8, 128:].shape == (8, 128)
    """

    mem_type: str
    """The memory, such as "UB". You can set it only before the tensor is used."""
    dtype: str | None
    """The dtype's name, such as "FP16", or None while it is unknown. You can set it."""
    size: list[int] | None
    """The shape as a list, or None while it is unknown. You can set it, or edit it in place."""
    format: str | None
    """The format, such as "ND", or None while it is unknown. You can set it."""
    is_inited: bool
    """Whether the tensor holds data from the start. Setting it to True also sets `valid`."""
    valid: bool
    """The same as `is_valid()`. Setting it acts as `set_valid()` or `set_invalid()`."""
    tensor_value: int
    """The tag that the last `load(..., set_value=n)` gave this tensor. You can set it."""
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
    def shape(self) -> tuple[int, ...] | None:
        """The shape as a tuple, or None while it is unknown."""
    @property
    def strides(self) -> tuple[int, ...]:
        """The step of each axis, in elements."""
    @property
    def father_tensor(self) -> Tensor | None:
        """The tensor that this one is a view of, or None."""
    @property
    def T(self) -> Tensor:
        """A view with the last two axes swapped."""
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
    ) -> None:
        """Record a transfer from `tensor` into this tensor.

        The two memories decide the pipe. A store to GM is also a `load`, on the GM tensor. Into L1
        and out of L0C, the transfer converts between the formats of the two tensors. Out of L0C it
        also casts to this tensor's dtype. See docs/transfers.md.

        Args:
            tensor: The source.
            repeat: msKPP's repeat count. It has an effect only under `model="mskpp"`.
            set_value: A tag to give this tensor, or -1 for none.
            expect_value: Wait for the load that gives the source this tag, also if that load is on
                another core. -1 waits for no tag.
            atomic_add: True is the same as `atomic="add"`.
            scale: Out of L0C: a number, or a tensor of scales, for quantisation. From L1 to L0A or
                L0B on the 950: the scales of MXFP8 or MXFP4.
            relu: Out of L0C: apply ReLU before the scale.
            atomic: To GM: "add", "max" or "min" combines the data with what is there.
            pad: From GM to UB: the number that fills each row up to a whole block of 32 bytes.
            compact: Between GM and UB on the 950: leave no gaps between the rows in UB.
            split: From L0C to UB on the 950: "rows" or "columns" gives one half to each of the two
                vector cores.

        Raises:
            Error: The chip has no such path, or the shapes or dtypes do not match.

        Example:
            x, y = (Tensor("GM", "FP16", [4096], "ND") for _ in range(2))
            with Chip("Ascend910B1"):
                tile = Tensor("UB")
                tile.load(x[:2048])
                y[:2048].load(tile)
        """
    def view(self, dtype: object) -> Tensor:
        """Read the same bytes as another dtype, as Ascend C's ReinterpretCast does.

        Args:
            dtype: The new dtype.

        Returns:
            A view. Its last dimension grows or shrinks, as in NumPy.

        Example:
            assert Tensor("UB", "FP32", [4, 8], "ND").view("UINT16").shape == (4, 16)
        """
    def get_value(self, index: SupportsIndex | tuple[SupportsIndex, ...]) -> Tensor:
        """Record the scalar unit's read of one element, in UB or GM.

        Args:
            index: The element's position in row-major order, or a tuple with one index per axis.

        Returns:
            A tensor of one element in SCALAR. Give it to an instruction as a scalar, or to
            `set_value`. Values are computed when the block ends, so using it as a Python number
            raises an error.
        """
    def set_value(
        self, index: SupportsIndex | tuple[SupportsIndex, ...], value: Tensor | float
    ) -> None:
        """Record the scalar unit's write of one element, in UB or GM.

        Args:
            index: The element's position in row-major order, or a tuple with one index per axis.
            value: A number, or a result of `get_value`.
        """
    def is_valid(self) -> bool:
        """Return whether the tensor holds data from before the block's instructions.

        It is True in GM, with `is_inited=True`, after `set_valid()`, and if an earlier block wrote
        the tensor.
        """
    def set_valid(self) -> None:
        """Say that the tensor holds data from the start, so a read needs no earlier write."""
    def set_invalid(self) -> None:
        """Say that the tensor holds no data yet, so a read waits for a write."""
    def is_complete(self) -> bool:
        """Return whether the dtype, size and format are all known."""
    def reshape(self, size: Sequence[SupportsIndex], /) -> Tensor:
        """Give the same elements another shape.

        Args:
            size: The new shape. It must have the same number of elements.

        Returns:
            A view.

        Raises:
            Error: The element counts differ, or the tensor is a view with gaps.
        """
    def numpy(self) -> npt.NDArray[Any]:
        """Return the values of a GM tensor, or of a view of one, as a NumPy array.

        Call it after the `with Chip(...)` block that wrote the tensor. Elements that nothing wrote
        read as NaN, or with every bit set, and give a warning. See docs/values.md.

        Raises:
            Error: The tensor is not in GM, has no values, or its block is still open.
        """
    @staticmethod
    def from_numpy(array: npt.ArrayLike, /) -> Tensor:
        """Make a GM tensor that has values.

        Args:
            array: An array of float16, float32, bool, an integer type, or one of the ml_dtypes
                types that the chip has, such as bfloat16. It is copied.

        Returns:
            A tensor with the array's shape and dtype, in format ND.

        Raises:
            Error: No chip has the array's dtype, for example float64.

        Example:
            x, y = Tensor.from_numpy(np.full(8, -2, np.float32)), Tensor("GM")
            with Chip("Ascend910B1"):
                tile = Tensor("UB")
                tile.load(x)
                y.load(vabs(tile, tile)()[0])
            assert y.numpy().tolist() == [2] * 8
        """

def set_flag(pipe_src: str, pipe_dst: str, event_id: SupportsIndex) -> None:
    """Signal `pipe_dst` when the earlier work of `pipe_src` has ended, as Ascend C's SetFlag does.

    Each set needs one `wait_flag` with the same arguments. If it has none, or the flag is set
    again before the wait, the block ends with a `FlagError`. Within a core you need flags only with
    `Chip(..., sync="manual")`.

    Args:
        pipe_src: The pipe that signals: "PIPE-S", "PIPE-V", "PIPE-M", "PIPE-MTE1", "PIPE-MTE2",
            "PIPE-MTE3" or "PIPE-FIX". For a flag between two cores, put a core before both pipes,
            as in "aic0_PIPE-FIX".
        pipe_dst: The pipe that waits.
        event_id: The flag's number. The chip has 0 to 7, and the 910A has 0 to 3.

    Example:
        with Chip("Ascend910B1", sync="manual"):
            tile = Tensor("UB")
            tile.load(Tensor("GM", "FP16", [128], "ND"))
            set_flag("PIPE-MTE2", "PIPE-V", 0)
            wait_flag("PIPE-MTE2", "PIPE-V", 0)
            vabs(tile, tile)()
    """

def wait_flag(pipe_src: str, pipe_dst: str, event_id: SupportsIndex) -> None:
    """Stop `pipe_dst` until the matching `set_flag`, as Ascend C's WaitFlag does.

    If nothing sets the flag, the block ends with a `DeadlockError`.

    Args:
        pipe_src: The pipe that signals, as in `set_flag`.
        pipe_dst: The pipe that waits. A wait on "PIPE-S" stops the core from issuing instructions.
        event_id: The flag's number.
    """

def cross_core_set_flag(mode: SupportsIndex, pipe: str, flag_id: SupportsIndex) -> None:
    """Signal a group of cores when a pipe's earlier work has ended, as CrossCoreSetFlag does.

    Call it inside a `Core` or `chip.blocks`. See docs/rules.md#cross-core-flags-by-mode.

    Args:
        mode: The group. 0: all cores of this kind. 1: the two vector cores of one AI Core. 2: a
            cube core and both of its vector cores. 4, on the 950: a cube core and one vector core.
        pipe: The pipe that wrote the data, such as "PIPE-FIX" or "PIPE-MTE3".
        flag_id: The flag's number, 0 to 15. In mode 4, a cube core adds 16 for its second vector
            core.

    Example:
        with Chip("Ascend910B1"):
            with Core("aic0"):
                cross_core_set_flag(2, "PIPE-FIX", 0)
            for name in ("aiv0", "aiv1"):
                with Core(name):
                    cross_core_wait_flag(0)
    """

def cross_core_wait_flag(
    flag_id: SupportsIndex, mode: SupportsIndex = 0, pipe: str = "PIPE-S"
) -> None:
    """Wait until the group has called `cross_core_set_flag`, as CrossCoreWaitFlag does.

    If a set is missing, the block ends with a `DeadlockError`.

    Args:
        flag_id: The flag's number.
        mode: The mode of the set. You need it only for mode 4.
        pipe: On the 950, the pipe that waits; "PIPE-S" stops the whole core. On A2 and A3 the
            whole core always waits.
    """

def pipe_barrier(pipe: str = "PIPE-ALL") -> None:
    """Start a pipe's later work only when its earlier work has ended, as PipeBarrier does.

    Args:
        pipe: One pipe, such as "PIPE-V", or "PIPE-ALL" for all pipes of this core.
    """

def scalar(cycles: SupportsIndex) -> None:
    """Record scalar code, such as address arithmetic. The core issues nothing during that time.

    Args:
        cycles: The time that the code takes, in cycles.
    """

def sync_all() -> None:
    """Record a barrier between cores, as Ascend C's SyncAll does.

    Inside a core, it waits for all running cores of the kinds (cube, vector) that call it. Each
    of those cores must call it. Outside any core, it is a barrier for the whole chip.
    """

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
