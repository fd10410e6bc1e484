"""The shared measurements, each with a way to record its kernel."""

from __future__ import annotations

import csv
import functools
import importlib.util
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilecast import Chip
from tilecast._base.catalog import ChipFile, load_chip
from tilecast._dsl.chip import record
from tilecast._measure.replay.l2_history import L2State
from tilecast._measure.replay.operators import read_operator
from tilecast._measure.replay.predict import (
    Setup,
    l2_states,
    measured_us,
    operator_or_reason,
    record_operator,
)
from tilecast._operators.profiled import Operator
from tilecast._operators.registry import has_kernel
from tilecast._profiles.reader import Row, read_table
from tilecast._results.run import Run, simulate
from tools.accuracy.known_kernels import KnownKernel

ROOT = Path(__file__).resolve().parents[2]
MEASUREMENTS_DIR = ROOT.parent / "shared" / "measurements"
FAMILIES = {"A2": "A2 and A3", "950": "950"}
KERNELS, REBUILT = "kernels.csv", "rebuilt"  # the kinds whose tiling is known
STEP = "step"  # the kind of a whole capture's rows
TRUSTED, ORDER_ONLY, COMPILER_SYNC = "trusted", "order only", "compiler's flags"
# As the files' columns name them.
PIPES = {
    "aic_mac": "PIPE-M",
    "aic_scalar": "PIPE-S",
    "aic_mte1": "PIPE-MTE1",
    "aic_mte2": "PIPE-MTE2",
    "aic_fixpipe": "PIPE-FIX",
    "aiv_vec": "PIPE-V",
    "aiv_mte2": "PIPE-MTE2",
    "aiv_mte3": "PIPE-MTE3",
}

_CAPTURES = {
    "910B1_in_model": ("Ascend/msprof-analyze", Setup("Ascend910B1", None, None)),
    "910B2_in_model": ("Ascend/msinsight, 910B2", Setup("Ascend910B2", None, None)),
    "910B4_in_model": ("Ascend/msinsight, 910B4", Setup("Ascend910B4", None, 1650)),
    "910B2_standalone": ("hicann/cann-bench", Setup("Ascend910B2", "cold", None)),
    "910B2_standalone_llm": ("hicann/cann-bench", Setup("Ascend910B2", "cold", None)),
    "910B2_serving": ("hudingyi688/aiconfigurator-npu", Setup("Ascend910B2", None, None)),
    "950PR_standalone": ("hicann/cann-bench", Setup("Ascend950PR_9579", "cold", None)),
}
_STEPS = {
    "kernel_details_910B4_llm_step": _CAPTURES["910B4_in_model"],
    "kernel_details_910B1_gpt_step": _CAPTURES["910B1_in_model"],
    "kernel_details_910B2_alexnet_step": _CAPTURES["910B2_in_model"],
}
_HOST_US = 120  # in times taken on the host; the measurements' README gives it
# The rebuilt kernels never read these fields of a tiling.
_LABELS = ("sync", "early_a", "const_tiling", "template")

# Takes a limit on instructions. Gives a way to simulate, and the whole kernel's size over that
# of the recorded part.
Recorder = Callable[[int], tuple[Callable[..., Run], float]]


@dataclass(frozen=True, eq=False)
class Measurement:
    kind: str  # an operator class, STEP, KERNELS or REBUILT
    source: str  # what cross-validation leaves out together
    group: str
    name: str
    shape: str
    chip: ChipFile
    measured_us: float
    pipes_us: Mapping[str, float]
    record: Recorder
    program_key: Hashable  # equal where the recorded programs are
    metric: str = "task_duration"
    trust: str = TRUSTED
    sweep: str = ""  # shared by the tilings of one problem
    host_us: float = 0
    calls: int = 1  # rows of a capture that it stands for
    is_in_model: bool = False

    @property
    def family(self) -> str:
        return "950" if self.chip.family == "950" else "A2"


@functools.cache
def rebuild() -> Any:
    """The script that comes with the measurements."""
    spec = importlib.util.spec_from_file_location("rebuild", MEASUREMENTS_DIR / "rebuild.py")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _pipes_us(cell: Callable[[str], str | None], column: str) -> dict[str, float]:
    times = {pipe: float(cell(column.format(pipe)) or 0) for pipe in PIPES}
    return {pipe: time for pipe, time in times.items() if time > 0}


def _record_operator(
    operator: Operator, setup: Setup, state: L2State | None, most: int
) -> tuple[Callable[..., Run], float]:
    return record_operator(operator, setup, most, state), 1


def _of_rows(
    rows: Sequence[Row], kind: str, group: str, origin: tuple[str, Setup], state: L2State | None
) -> Measurement:
    """Rows of one operator."""
    (source, setup), first = origin, rows[0]
    operator = read_operator(first)
    return Measurement(
        kind=kind,
        source=source,
        group=group,
        name=(operator.op_type if kind == STEP else first.text("Op Name")) or "",
        shape=(first.text("Input Shapes") or "").strip('"'),
        chip=load_chip(setup.chip, freq_mhz=setup.freq_mhz),
        measured_us=statistics.median(measured_us(row) or 0 for row in rows),
        pipes_us={} if kind == STEP else _pipes_us(first.text, "{}_time(us)"),
        record=functools.partial(_record_operator, operator, setup, state),
        program_key=(operator, setup, state),
        calls=len(rows),
        is_in_model=setup.l2 is None,
    )


def _operators() -> Iterator[Measurement]:
    for capture, origin in _CAPTURES.items():
        for row in read_table(MEASUREMENTS_DIR / "ops" / f"{capture}.csv").rows:
            yield _of_rows([row], row.text("Class") or "", capture, origin, None)


def _step_rows() -> Iterator[Measurement]:
    for capture, origin in _STEPS.items():
        rows = read_table(MEASUREMENTS_DIR.parent / "profiles" / f"{capture}.csv").rows
        operators = [operator_or_reason(row) for row in rows]
        states = l2_states(rows, operators, origin[1])
        alike = defaultdict(list)
        for row, operator, state in zip(rows, operators, states, strict=True):
            if isinstance(operator, Operator) and has_kernel(operator.op_type) and measured_us(row):
                alike[operator, state].append(row)
        for (_, state), members in alike.items():
            yield _of_rows(members, STEP, capture.removeprefix("kernel_details_"), origin, state)


def _recorder(
    kernel: Callable[[], object], scale: Callable[[], float], chip: ChipFile, is_warm: bool
) -> Recorder:
    def record_kernel(most: int) -> tuple[Callable[..., Run], float]:
        l2 = "warm" if is_warm else "cold"
        with record(Chip(chip.name, l2=l2, freq_mhz=chip.freq_mhz, max_instructions=most)) as block:
            kernel()
        return functools.partial(simulate, block.program), scale()

    return record_kernel


def _from_cells(cells: Mapping[str, str], **fields: Any) -> Measurement:
    return Measurement(
        source=cells["source"].partition("@")[0],
        group=cells["group"],
        name=f"{cells['tiling']} x{float(cells['block_dim'] or 0):g}".removesuffix(" x0"),
        shape=cells["shape"],
        measured_us=float(cells["measured_us"]),
        pipes_us=_pipes_us(cells.get, "{}_us"),
        metric=cells["metric"],
        **fields,
    )


def _known_kernels() -> Iterator[Measurement]:
    with open(MEASUREMENTS_DIR / "kernels.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    tilings = Counter((row["group"], row["shape"]) for row in rows)
    for row in rows:
        if "baseM" in row["tiling"]:  # these two leave the depth to the library, which takes 64
            row["tiling"] += ";base=128x256x64"
        kernel = KnownKernel(row)
        if kernel.is_described:
            chip = load_chip(kernel.chip, freq_mhz=kernel.freq_mhz)
            scale = functools.partial(getattr, kernel, "time_scale")
            problem = (row["group"], row["shape"])
            yield _from_cells(
                row,
                kind=KERNELS,
                chip=chip,
                record=_recorder(kernel.record, scale, chip, kernel.is_looped),
                program_key=(*problem, row["tiling"], kernel.cores),
                sweep=" ".join(problem) if tilings[problem] > 1 else "",
            )


def _rebuilt_kernels() -> Iterator[Measurement]:
    script = rebuild()
    for group, rows in script.load().items():
        is_host_timed = group.startswith("vtriton_copy")
        for row in rows:
            kernel, name, is_warm = script.plan(row)
            chip = load_chip(name, freq_mhz=1650 if name == script.B4 else None)
            tiling = frozenset(item for item in row.fields.items() if item[0] not in _LABELS)
            trust = COMPILER_SYNC if row["sync"] == "compiler" else TRUSTED
            scale = functools.partial(getattr, row, "scale")
            yield _from_cells(
                row.cells,
                kind=REBUILT,
                chip=chip,
                record=_recorder(functools.partial(kernel, row), scale, chip, is_warm),
                program_key=(group, row.cells["op"], row.cells["shape"], row.blocks, tiling),
                trust=ORDER_ONLY if is_host_timed or group.startswith("akg") else trust,
                sweep=group if script.is_sweep(rows) else "",
                host_us=_HOST_US if is_host_timed else 0,
            )


def all_measurements() -> list[Measurement]:
    return [*_operators(), *_step_rows(), *_known_kernels(), *_rebuilt_kernels()]
