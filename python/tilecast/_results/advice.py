"""Simulates a program again with one thing changed, and keeps the changes that gain."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tilecast import _core
from tilecast._errors import Error, is_library_file

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tilecast._record.program import FindingFields, Program

_LEAST_GAIN = 0.03
_MOST_SIMULATIONS = 32
_LEAST_SIMULATIONS = 4
_MOST_INSTRUCTIONS = 10_000_000  # in all simulations together
# With one of these the kernel is broken, and a change could break it more without a new finding.
_FAULTS = frozenset({"race", "overflow", "overwritten", "pipe-barrier", "queue-depth"})


@dataclass(frozen=True)
class Advice:
    """One change that makes a script faster. See docs/advice.md.

    Attributes:
        file: The script.
        line: The line to change.
        text: What to change.
        duration_us: The simulated `task_duration_us` with only this change.
    """

    file: str
    line: int
    text: str
    duration_us: float
    _kind: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text} ({self.duration_us:,.2f} us)"


def find_advice(
    program: Program, duration_us: float, findings: list[FindingFields]
) -> list[Advice]:
    """`duration_us` and `findings` are those of the program as it is."""
    if program.chip.model == "mskpp" or any(each[0] in _FAULTS for each in findings):
        return []
    in_library = [is_library_file(file) for file, _ in program.sites]
    changes = _core.propose_changes(
        program.native, program.chip.spec, in_library, program.options.get("manual_sync", False)
    )
    affordable = _MOST_INSTRUCTIONS // max(program.native.size, 1)
    count = min(max(affordable, _LEAST_SIMULATIONS), _MOST_SIMULATIONS)
    gains: list[tuple[_core.Change, Advice]] = []
    for change in _most_promising(changes, count):
        changed_us = _duration_with(change, program, findings)
        if changed_us is not None and _clearly_beats(changed_us, duration_us):
            place = (in_library[change.site] and program.ops[change.op].place) or (
                program.sites[change.site]
            )
            gains.append((change, Advice(*place, change.text, changed_us, change.kind)))
    return sorted(
        _without_needless_steps(gains), key=lambda each: (each.duration_us, each.line, each.text)
    )


def advice_lines(advice: list[Advice], duration_us: float) -> list[str]:
    return [
        f"{each.duration_us:,.2f} us ({each.duration_us / duration_us - 1:.0%}) at "
        f"{os.path.basename(each.file)}:{each.line}: {each.text}."
        for each in advice
    ]


def advice_text(advice: list[Advice], duration_us: float) -> str:
    if not advice:
        return "Advice: found no change that is safe and gains clearly."
    title = f"Advice: the task takes {duration_us:,.2f} us. With one change it takes"
    return "\n  ".join([title, *advice_lines(advice, duration_us)])


def _clearly_beats(duration_us: float, other_us: float) -> bool:
    return duration_us <= other_us * (1 - _LEAST_GAIN)


def _most_promising(changes: list[_core.Change], count: int) -> list[_core.Change]:
    """The kinds take turns, so that a kind with many changes crowds out no other."""
    by_kind: dict[str, list[_core.Change]] = defaultdict(list)
    for change in sorted(changes, key=lambda each: (-each.weight, each.text)):
        by_kind[change.kind].append(change)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*by_kind.values()))
    return [change for change in turns if change is not None][:count]


def _duration_with(
    change: _core.Change, program: Program, findings: list[FindingFields]
) -> float | None:
    """None if the change does not suit the program, or brings a new finding."""
    try:
        simulation = _core.simulate(change.apply(), program.chip.spec, **program.options)
    except Error:
        return None
    if {each[:3] for each in simulation.findings} - {each[:3] for each in findings}:
        return None
    return (simulation.elapsed_cycles + simulation.ops[0].launch_cycles) / program.chip.freq_mhz


def _without_needless_steps(gains: Iterable[tuple[_core.Change, Advice]]) -> list[Advice]:
    """Of the steps of one kind at one line, keeps the smallest that no other clearly beats."""
    kept: dict[object, Advice] = {}
    for change, advice in sorted(gains, key=lambda pair: pair[0].extent):
        # Several tensors may share a line, and each has its own layout.
        key = (
            change.kind,
            advice.file,
            advice.line,
            change.kind in ("nz", "align") and change.text,
        )
        rivals = [each for each in kept.values() if each._kind == change.kind]
        if (change.extent == 1 and key not in kept) or all(
            _clearly_beats(advice.duration_us, each.duration_us) for each in rivals
        ):
            kept[key] = advice
    return list(kept.values())
