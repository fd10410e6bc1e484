"""`Chip`, the block that a script records in."""

from __future__ import annotations

import os

from tilecast import _core
from tilecast._base import catalog, checks, files
from tilecast._dsl.requests import Requests
from tilecast._errors import ArgumentTypeError, ChipError, UsageError, located, script_line
from tilecast._record.block import (
    Block,
    current_block,
    keep_for_next_block,
    require_block,
    take_pending,
)
from tilecast._record.program import OpInfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from types import TracebackType
    from typing import Any

    from tilecast._record.program import TensorInfo
    from tilecast._results.result import Result

DEFAULT_MAX_INSTRUCTIONS = 50_000_000
_MOST_BLOCKS = 65535

# Set by `tilecast run`, whose options take the place of the script's.
command_line_overrides: dict[str, Any] = {}


class Chip:
    """Records the instructions inside its `with` block, and simulates them when the block ends.

    It then prints a summary, writes the files that you enabled, and sets `result`.

    Args:
        name: A chip's name, such as "Ascend910B1" or "910B1", or the path of a chip file.
        debug_mode: As in msKPP: True writes no files, and also prints the text of a deadlock.
        model: "silicon" predicts the real chip. "mskpp" uses msKPP's assumptions.
        strict: True raises an error for a finding that is certain to fail on a board.
        sync: With "auto", data dependencies order the pipes of a core. With "manual", only your
            flags and barriers do.
        vector_barriers: "manual" says that the compiler adds no barriers to the vector pipe. It
            needs `sync="manual"`.
        l2: "cold" starts with an empty L2. "warm" starts with the inputs and the code in L2.
        freq_mhz: The clock of the cores. The default is in the chip file.
        output_dir: The folder for output files. The default is a new `MSKPP<timestamp>` folder.
        quiet: True prints no summary, warnings or progress bars.
        max_instructions: The most instructions that the block may record. One more raises
            `LimitError`.

    Attributes:
        support_list: The names of the chips that come with tilecast.
        output_dir: The folder of the block's output files.

    Raises:
        Error: The chip is unknown, or an option is wrong. The end of the block raises the errors of
            the simulation, such as `DeadlockError`.

    Example:
        with Chip("Ascend910B1", quiet=True) as chip:
            Tensor("UB").load(Tensor("GM", "FP16", [4096], "ND"))
        print(chip.result.task_duration_us, chip.result.verdict)
    """

    support_list: list[str] = list(catalog.shipped_names())  # noqa: RUF012

    def __init__(
        self,
        name: str | os.PathLike[str],
        debug_mode: bool = False,
        *,
        model: str = "silicon",
        strict: bool = False,
        sync: str = "auto",
        vector_barriers: str = "auto",
        l2: str = "cold",
        freq_mhz: float | None = None,
        output_dir: str | os.PathLike[str] | None = None,
        quiet: bool = False,
        max_instructions: int = DEFAULT_MAX_INSTRUCTIONS,
    ) -> None:
        name = command_line_overrides.get("chip", name)
        model = checks.choice(command_line_overrides.get("model", model), "model", catalog.MODELS)
        output_dir = command_line_overrides.get("output_dir", output_dir)
        if freq_mhz is not None:
            freq_mhz = checks.number(freq_mhz, "freq_mhz", 1, 1e5)
        if output_dir is not None and not isinstance(output_dir, (str, os.PathLike)):
            raise ArgumentTypeError(located(f"output_dir must be a path, not {output_dir!r}"))
        try:
            self._chip = catalog.load_chip(name, model, freq_mhz)
        except ChipError as error:
            raise ChipError(located(str(error))) from None
        requests = self._requests = Requests()
        requests.is_placeholder = (
            f"ascend{str(name).lower().removeprefix('ascend')}" == catalog.PLACEHOLDER
        )
        requests.debug_mode = checks.switch(debug_mode, "debug_mode")
        requests.quiet = checks.switch(quiet, "quiet")
        self._options = {
            "strict": checks.switch(strict, "strict"),
            "manual_sync": checks.choice(sync, "sync", ("auto", "manual")) == "manual",
            "warm_l2": checks.choice(l2, "l2", ("cold", "warm")) == "warm",
        }
        if checks.choice(vector_barriers, "vector_barriers", ("auto", "manual")) == "manual":
            if not self._options["manual_sync"]:
                raise UsageError(located('vector_barriers="manual" needs sync="manual"'))
            self._options["manual_vector_barriers"] = True
        self._is_candidate = False  # of a sweep: it affects no other block
        self._max_instructions = checks.integer(
            max_instructions, "max_instructions", 1, _core.MAX_INSTRUCTIONS
        )
        requests.output_dir = output_dir
        requests.advise = command_line_overrides.get("advise", False)
        self._block: Block | None = None
        self._result: Result | None = None
        self.output_dir: str | None = None

    @property
    def chip_name(self) -> str:
        """The chip's full name, such as "Ascend910B1"."""
        return self._chip.name

    @staticmethod
    def current() -> Chip:
        """Return the chip whose `with` block this thread or asyncio task is in.

        Raises:
            Error: No block is open.
        """
        chip: Chip = require_block("this call").owner
        return chip

    def core_count(self, kind: str) -> int:
        """Return the number of cores of one kind.

        Args:
            kind: "aic" for cube cores, or "aiv" for vector cores.
        """
        return self._chip.core_counts[checks.choice(kind, "kind", ("aic", "aiv"))]

    def capacity_bytes(self, mem_type: str) -> int:
        """Return the size of a memory in bytes, or 0 if the chip does not have it.

        Args:
            mem_type: A buffer of one core ("UB", "L1", "L0A", "L0B", "L0C", "FB", "BT"), or "L2".
        """
        name = checks.choice(
            mem_type, "mem_type", ("ub", "l1", "l0a", "l0b", "l0c", "fb", "bt", "l2")
        )
        return (
            int(self._chip.figure("memory.l2_bytes"))
            if name == "l2"
            else self._chip.buffer_bytes(name)
        )

    def has_path(self, source: str, target: str) -> bool:
        """Return whether the chip can transfer data directly from one memory to another.

        Args:
            source: The memory to read, such as "L0C".
            target: The memory to write, such as "UB".
        """
        return self._chip.has_path(source, target)

    @property
    def result(self) -> Result:
        """The `Result` of this chip's last block.

        Raises:
            Error: The block has not ended, or it ended with an error.
        """
        if self._result is None:
            raise UsageError(
                located(
                    "chip.result exists once the `with Chip(...)` block has ended without an error"
                )
            )
        return self._result

    def enable_trace(
        self,
        *,
        gzip: bool = False,
        cores: Iterable[str] | None = None,
        window_us: tuple[float, float] | None = None,
    ) -> None:
        """Write trace.json, a timeline for Perfetto, when the block ends. See docs/outputs.md.

        Args:
            gzip: True writes trace.json.gz.
            cores: The cores to include, such as `["aic0", "aiv0"]`. The default is all.
            window_us: The start and end of the time to include, in microseconds. The default is the
                whole run.
        """
        from tilecast._outputs.trace import make_request

        self._requests.trace = make_request(gzip, cores, window_us)

    def enable_metrics(self, aic_metrics: str = "PipeUtilization") -> None:
        """Write the statistics CSVs, the pie chart and the profiler's files when the block ends.

        Args:
            aic_metrics: The group of metric columns in op_summary, such as "Memory", or "all". The
                groups are in docs/outputs.md.
        """
        from tilecast._outputs.profiler import check_metric_group

        check_metric_group(aic_metrics, self._chip.family)
        self._requests.aic_metrics = aic_metrics

    def enable_report(self) -> None:
        """Write report.html, which shows the results on one page, when the block ends."""
        self._requests.report = True

    @staticmethod
    def set_cache_hit_ratio(config: Mapping[str, float]) -> None:
        """Use a fixed L2 hit ratio for the block's later GM transfers, in place of the L2 model.

        Outside a block, it applies to the next block.

        Args:
            config: `{"cache_hit_ratio": r}`, with `r` from 0 to 1.
        """
        if not hasattr(config, "keys") or list(config) != ["cache_hit_ratio"]:
            raise ArgumentTypeError(
                located(f'config must be {{"cache_hit_ratio": r}}, not {config!r}')
            )
        ratio = checks.number(config["cache_hit_ratio"], "cache_hit_ratio", 0, 1)
        if block := current_block():
            block.set_hit_ratio(ratio)
        else:
            keep_for_next_block("hit_ratio", ratio)

    @staticmethod
    def set_prof_summary_path(file_path: str | os.PathLike[str]) -> None:
        """Put the times of a real run beside the simulated times in Pipe_statistic.csv.

        Outside a block, it applies to the next block.

        Args:
            file_path: A CSV file from the profiler. See docs/outputs.md.

        Raises:
            Error: The file cannot be read as a profile.
        """
        from tilecast._outputs.profile_compare import read_profile

        if not isinstance(file_path, (str, os.PathLike)):
            raise ArgumentTypeError(located(f"file_path must be a path, not {file_path!r}"))
        profile = read_profile(file_path)
        if block := current_block():
            block.profile = profile
        else:
            keep_for_next_block("profile", profile)

    @staticmethod
    def disable_instr_log() -> None:
        """Do nothing. It exists so that msKPP's scripts run."""

    def blocks(self, n: int, kind: str) -> Iterator[int]:
        """Loop over the blocks of a launch, and record each pass of the loop on one core.

        Block `i` runs on core `i % cores`. A core finishes one block before it starts its next.

        Args:
            n: The number of blocks (Ascend C's blockDim), at most 65,535.
            kind: "aic" for cube cores, or "aiv" for vector cores.

        Returns:
            An iterator over 0 to n - 1, the values of Ascend C's GetBlockIdx.

        Example:
            x = Tensor("GM", "FP16", [8, 4096], "ND")
            with Chip("Ascend910B1") as chip:
                for block in chip.blocks(8, "aiv"):
                    Tensor("UB").load(x[block])
        """
        return self._open_block("chip.blocks").blocks(
            checks.integer(n, "the number of blocks", 0, _MOST_BLOCKS),
            checks.choice(kind, "kind", ("aic", "aiv")),
        )

    def op(
        self,
        name: str,
        op_type: str | None = None,
        inputs: Iterable[_core.Tensor] | None = None,
        outputs: Iterable[_core.Tensor] | None = None,
    ) -> _OpScope:
        """Record the instructions inside a `with` block as one operator.

        An operator is launched when the one before it has ended. It has its own entry in
        `result.ops` and its own row in op_summary. Operators cannot be nested.

        Args:
            name: The operator's name.
            op_type: Its type in the profiler's files, such as "MatMulV3".
            inputs: The tensors that op_summary lists as inputs. By default, the GM tensors that it
                reads.
            outputs: The tensors that op_summary lists as outputs. By default, the GM tensors that
                it writes.

        Returns:
            A context manager.

        Example:
            with Chip("Ascend910B1") as chip, chip.op("first"):
                Tensor("UB").load(Tensor("GM", "FP16", [4096], "ND"))
            assert chip.result.ops[0].name == "first"
        """
        info = OpInfo(
            checks.text(name, "name"),
            None if op_type is None else checks.text(op_type, "op_type"),
        )
        info.place = script_line()
        info.inputs = _describe_tensors(inputs, "inputs")
        info.outputs = _describe_tensors(outputs, "outputs")
        return _OpScope(self._open_block("chip.op"), info)

    def _open_block(self, what: str) -> Block:
        if self._block is None or self._block is not current_block():
            raise UsageError(located(f"{what} must stand inside this chip's `with` block"))
        return self._block

    def _open(self, is_isolated: bool, most_blocks: int | None = None) -> Block:
        if self._block is not None:
            raise UsageError(located("this Chip is already open; make another Chip"))
        self._block = Block(
            self,
            self._chip,
            self._options,
            self._max_instructions,
            is_isolated=is_isolated,
            most_blocks=most_blocks,
        )
        self._block.open()
        return self._block

    def _close(self) -> Block:
        block, self._block = self._block, None
        assert block is not None
        block.close()
        return block

    def __enter__(self) -> Chip:
        block = self._open(self._is_candidate)
        self._result = None
        self._requests.writes_marks = not self._is_candidate
        self._requests.is_candidate = self._is_candidate
        given = self._requests.output_dir
        self.output_dir = files.claim_default_folder() if given is None else os.path.abspath(given)
        if not self._is_candidate:
            block.set_hit_ratio(take_pending("hit_ratio", -1))
            block.profile = take_pending("profile", None)
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        block, claimed = self._close(), self.output_dir or ""
        try:
            if error_type is None:
                from tilecast._dsl.finish import finish_block

                self._result, self.output_dir = finish_block(block, self._requests, claimed)
        finally:
            files.release_default_folder(claimed)


class record:
    """`with record(chip) as block:` records without simulating; `block.program` is the outcome.

    It leaves the tensors that were made before it as it found them. With `most_blocks`,
    `chip.blocks` stops after that many. The chip may be open already.
    """

    def __init__(self, chip: Chip, most_blocks: int | None = None) -> None:
        self._chip = chip
        self._most_blocks = most_blocks

    def __enter__(self) -> Block:
        self._outer, self._chip._block = self._chip._block, None
        return self._chip._open(True, self._most_blocks)

    def __exit__(self, *error: object) -> None:
        self._chip._close()
        self._chip._block = self._outer


class _OpScope:
    def __init__(self, block: Block, info: OpInfo) -> None:
        self._block = block
        self._info = info

    def __enter__(self) -> None:
        block = self._block
        if block.in_op:
            raise UsageError(located("operators do not nest; close the open chip.op first"))
        block.in_op = True
        block.op_index = block.recording.end_op(False)
        block.ops[block.op_index] = self._info

    def __exit__(self, *error: object) -> None:
        self._block.in_op = False
        self._block.op_index = self._block.recording.end_op(True)


def _describe_tensors(tensors: Iterable[_core.Tensor] | None, name: str) -> list[TensorInfo] | None:
    if tensors is None:
        return None
    described = []
    for tensor in tensors if hasattr(tensors, "__iter__") else [tensors]:
        if not isinstance(tensor, _core.Tensor) or tensor.shape is None or tensor.dtype is None:
            raise ArgumentTypeError(
                located(f"{name} must hold tensors with a size and dtype, not {tensor!r}")
            )
        described.append((tensor.shape, tensor.dtype, tensor.format or "ND"))
    return described
