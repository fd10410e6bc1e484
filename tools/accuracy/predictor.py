"""Predicts measurements for any parameter values, with as little recording as it can.

Recording holds the GIL and costs more than simulating. So each processor gets one process, which
records its own share of the kernels and keeps them.
"""

from __future__ import annotations

import functools
import multiprocessing
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilecast import LimitError, _core
from tilecast._base.catalog import ChipFile
from tilecast._dsl.chip import DEFAULT_MAX_INSTRUCTIONS
from tilecast._measure.replay import tensors
from tilecast._operators.profiled import NotModelledError
from tilecast._results.run import Run
from tilecast.ops import _library
from tools.accuracy import known_kernels
from tools.accuracy.measurements import PIPES, Measurement
from tools.accuracy.parameters import Parameter, chip_figures, variant

Values = tuple[float, ...]  # by parameter
Job = tuple[Values, Sequence[Measurement]]


@dataclass(frozen=True)
class Prediction:
    duration_us: float
    pipes_us: Mapping[str, float]
    instructions: int
    uses: frozenset[str]  # paths, units and software constants


def matters(parameter: Parameter, uses: frozenset[str]) -> bool:
    """Whether a kernel that has these `uses` can feel the parameter."""
    if parameter.needs:
        return parameter.needs in uses
    if parameter.file.endswith(".py"):
        return "in_model" in uses
    if not parameter.is_hardware:
        return _constant(parameter) in uses
    return any(_needs(key) <= uses for key in parameter.keys)


def _needs(key: str) -> set[str]:
    section, *rest = key.split(".")
    needs = {"miss"} if "miss_" in key else set()
    if section == "paths":
        needs.add(f"{rest[0]}.converting" if "converting" in rest else rest[0])
    elif section in ("cube", "vector"):
        needs.add(section)
    elif "write" in key:
        needs.add("write")
    return needs


def _needs_simulation(key: str) -> bool:
    return not key.startswith("launch.") or key == "launch.next_block_us"


def _constant(parameter: Parameter) -> str:
    return parameter.keys[0].rpartition(".")[2]


def _uses(run: Run) -> set[str]:
    simulation, op = run.simulation, run.simulation.ops[0]
    pipes = {lane.pipe for lane in simulation.lanes}
    flags = {
        "cube": "PIPE-M" in pipes,
        "vector": "PIPE-V" in pipes,
        "mixed": op.cube_cores and op.vector_cores,
        "miss": any(lane.gm.read_miss_bytes for lane in simulation.lanes),
    }
    uses = {name for name, is_used in flags.items() if is_used}
    for form in map(simulation.form, {tally.form for tally in run.tallies}):
        read = [each.type for each in form.operands if each.is_read and not each.is_written]
        written = [each.type for each in form.operands if each.is_written]
        if form.is_transfer and read and written:
            path = f"{read[0].memory}_to_{written[0].memory}".lower()
            uses.add(path)
            if read[0].format != written[0].format:
                uses.add(f"{path}.converting")
            if path.endswith("_gm"):
                uses.add("write")
    return uses


def _pipes_us(run: Run, scale: float) -> dict[str, float]:
    """As the profiler gives them: the mean over the cores of a kind."""
    busy: dict[tuple[str, str], float] = defaultdict(float)
    cores = defaultdict(set)
    for lane in run.simulation.lanes:
        kind = run.cores[lane.core].kind
        busy[kind, lane.pipe] += lane.busy_cycles
        cores[kind].add(lane.core)
    return {
        name: run.microseconds(scale * busy[name[:3], pipe] / len(cores[name[:3]]))
        for name, pipe in PIPES.items()
        if busy[name[:3], pipe]
    }


class _Watched(dict[str, Any]):
    """Software constants that note which of them a recording reads."""

    def __init__(self, constants: Mapping[str, Any], read: set[str]) -> None:
        super().__init__(constants)
        self._read = read

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self._read.add(name)
        return super().get(name, default)


@dataclass(frozen=True)
class _Simulated:
    cycles: float
    launch: tuple[int, int, bool]  # the cores of each kind, and whether it is cold
    pipes_us: Mapping[str, float]


class _Kernel:
    def __init__(self) -> None:
        self.uses: frozenset[str] = frozenset()
        self.instructions = 0
        self.software: Values | None = None  # what `run` was recorded with
        self.run: Callable[..., Run] | None = None
        self.scale = 1.0
        self.simulated: dict[Hashable, _Simulated] = {}


class _Worker:
    """Lives in a process of its own, since it changes the software's constants."""

    def __init__(self, measurements: Sequence[Measurement], parameters: Sequence[Parameter]):
        self._measurements, self._parameters = measurements, parameters
        self._kernels: dict[Hashable, _Kernel] = defaultdict(_Kernel)
        self._read: set[str] = set()
        self._constants = {
            "library.json": self._watch(_library.CYCLES),
            known_kernels.COSTS_FILE.name: self._watch(known_kernels.COSTS),
            "tensors.py": vars(tensors),
        }
        self._chip = functools.lru_cache(maxsize=16)(self._chip_for)

    def _watch(self, constants: Mapping[str, Any]) -> dict[str, Any]:
        watched = _Watched(constants, self._read)
        for name, module in list(sys.modules.items()):
            if name.startswith(("tilecast.", "tools.")):
                names = [key for key, value in vars(module).items() if value is constants]
                vars(module).update(dict.fromkeys(names, watched))
        return watched

    def _chip_for(self, chip: ChipFile, values: Values) -> tuple[ChipFile, Hashable]:
        """With the figures that a simulation depends on."""
        figures = chip_figures(chip, self._parameters, values)
        timing = frozenset(item for item in figures.items() if _needs_simulation(item[0]))
        return variant(chip, figures), timing

    def _software(self, kernel: _Kernel, values: Values) -> Values:
        return tuple(
            value
            for parameter, value in zip(self._parameters, values, strict=True)
            if not parameter.is_hardware and matters(parameter, kernel.uses)
        )

    def _simulate(self, row: Measurement, values: Values, most: int) -> _Simulated:
        kernel, (chip, timing) = self._kernels[row.program_key], self._chip(row.chip, values)
        software = self._software(kernel, values)
        if known := kernel.simulated.get((timing, software)):
            return known
        if kernel.run is None or software != kernel.software:
            for parameter, value in zip(self._parameters, values, strict=True):
                if not parameter.is_hardware:
                    self._constants[Path(parameter.file).name][_constant(parameter)] = value
            self._read.clear()
            kernel.run, kernel.scale = row.record(most)
            kernel.uses |= self._read | ({"in_model"} if row.is_in_model else set())
            software = kernel.software = self._software(kernel, values)
        run = kernel.run(chip, strict=False)
        if not kernel.simulated:
            kernel.uses |= _uses(run)
            kernel.instructions = run.program.native.size
        op = run.simulation.ops[0]
        cores = op.cube_cores, op.vector_cores
        is_cold = not (run.options["warm_l2"] or run.options.get("code_in_l2"))
        kernel.simulated[timing, software] = simulated = _Simulated(
            run.simulation.elapsed_cycles * kernel.scale,
            (*cores, is_cold),
            _pipes_us(run, kernel.scale),
        )
        return simulated

    def predict(self, index: int, values: Values, most: int | None) -> Prediction | None:
        row = self._measurements[index]
        kernel, (chip, _) = self._kernels[row.program_key], self._chip(row.chip, values)
        try:
            simulated = self._simulate(row, values, most or DEFAULT_MAX_INSTRUCTIONS)
        except NotModelledError:
            return None
        except LimitError:
            if most is None:
                raise
            return None
        if kernel.instructions > _MOST_KEPT:
            kernel.run = None
        if row.metric == "aic_mte2_time":
            duration_us = simulated.pipes_us["aic_mte2"]
        elif row.metric == "max aic_time":
            duration_us = simulated.cycles / chip.freq_mhz + chip.figure("launch.core_start_us")
        else:
            cycles = simulated.cycles + _core.launch_cycles(chip.spec, *simulated.launch)
            duration_us = cycles / chip.freq_mhz + row.host_us
        return Prediction(duration_us, simulated.pipes_us, kernel.instructions, kernel.uses)


_MOST_KEPT = 1_200_000  # instructions; larger programs would fill the memory
_worker: _Worker


def _start(measurements: Sequence[Measurement], parameters: Sequence[Parameter]) -> None:
    global _worker
    _worker = _Worker(measurements, parameters)


def _predict(tasks: list[tuple[int, Values, int | None]]) -> list[Prediction | None]:
    return [_worker.predict(*task) for task in tasks]


class Predictor:
    """Whatever is not among `parameters` stays as its file has it."""

    def __init__(self, measurements: Sequence[Measurement], parameters: Sequence[Parameter] = ()):
        context = multiprocessing.get_context("fork")
        self._pools = [
            ProcessPoolExecutor(1, context, _start, (measurements, parameters))
            for _ in range(min(os.cpu_count() or 1, 8))
        ]
        self._indexes = {row: index for index, row in enumerate(measurements)}
        keys = dict.fromkeys(row.program_key for row in measurements)
        self._owners = {key: number % len(self._pools) for number, key in enumerate(keys)}

    def __enter__(self) -> Predictor:
        return self

    def __exit__(self, *error: object) -> None:
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)

    def predict_all(
        self, jobs: Sequence[Job], limit: Callable[[Measurement], int] | None = None
    ) -> list[dict[Measurement, Prediction]]:
        """Rows that no kernel can take, or with more instructions than `limit`, are left out."""
        pending = []
        for number, (values, rows) in enumerate(jobs):
            for owner, pool in enumerate(self._pools):
                own = [row for row in rows if self._owners[row.program_key] == owner]
                tasks = [(self._indexes[row], values, limit(row) if limit else None) for row in own]
                pending.append((number, own, pool.submit(_predict, tasks)))
        found: list[dict[Measurement, Prediction | None]] = [{} for _ in jobs]
        for number, own, future in pending:
            found[number].update(zip(own, future.result(), strict=True))
        return [
            {row: prediction for row in rows if (prediction := each[row])}
            for (_, rows), each in zip(jobs, found, strict=True)
        ]

    def predict(
        self,
        values: Values,
        rows: Sequence[Measurement],
        limit: Callable[[Measurement], int] | None = None,
    ) -> dict[Measurement, Prediction]:
        return self.predict_all([(values, rows)], limit)[0]
