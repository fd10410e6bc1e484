"""Tiles that pass between a cube core and its vector cores."""

from __future__ import annotations

from collections.abc import Sequence

from tilecast import Chip, Tensor, cross_core_set_flag, cross_core_wait_flag, set_flag, wait_flag
from tilecast.ops import Target

MOST_SLOTS = 3  # every chip has the flags for the rings that it needs
_CUBE_AND_ITS_VECTORS = 2  # the mode of the flags


def vector_cores_of(cube_core: int) -> list[str]:
    chip = Chip.current()
    share = min(chip.core_count("aiv") // chip.core_count("aic"), 2)
    return [f"aiv{cube_core * share + lane}" for lane in range(share)]


class Handover:
    """A ring of slots with a flag each. Every core of a side makes that side's calls."""

    def __init__(self, slots: Sequence[Tensor], writer_pipe: str, first_flag: int) -> None:
        self._slots, self._first_flag = slots, first_flag
        self._writer_pipe = writer_pipe
        self._reader_pipe = "PIPE-MTE2" if slots[0].mem_type == "GM" else "PIPE-MTE1"
        # On other chips the two units are one core, and flags between its pipes do.
        self._is_split = Target.has("cross_core_flags")
        self._turn = 0

    def next(self) -> Tensor:
        self._turn += 1
        return self._slots[self._turn % len(self._slots)]

    def before_writing(self) -> None:
        if self._turn > len(self._slots):
            self._wait(self._reader_pipe, self._writer_pipe, self._turn)

    def after_writing(self) -> None:
        self._signal(self._writer_pipe, self._reader_pipe)

    def before_reading(self) -> None:
        self._wait(self._writer_pipe, self._reader_pipe, self._turn)

    def after_reading(self) -> None:
        self._signal(self._reader_pipe, self._writer_pipe)

    def close(self) -> None:
        """The writers take the last signals, so that no flag stays set."""
        for turn in range(max(self._turn - len(self._slots), 0), self._turn):
            self._wait(self._reader_pipe, self._writer_pipe, turn + 1)

    def _signal(self, source: str, target: str) -> None:
        flag = self._first_flag + self._turn % len(self._slots)
        if self._is_split:
            cross_core_set_flag(_CUBE_AND_ITS_VECTORS, source, flag)
        else:
            set_flag(source, target, flag)

    def _wait(self, source: str, target: str, turn: int) -> None:
        flag = self._first_flag + turn % len(self._slots)
        if self._is_split:
            cross_core_wait_flag(flag, _CUBE_AND_ITS_VECTORS, target)
        else:
            wait_flag(source, target, flag)
