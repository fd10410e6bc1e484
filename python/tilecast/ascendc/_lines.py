"""From addresses in the compiled images to the lines of the user's source."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilecast.ascendc._text import is_ours

Line = tuple[str, int]
_SYSTEMS = re.compile(r"^\?\?|/usr/include/|/lib/gcc/|/include/c\+\+/")


class Lines:
    def __init__(self, images: Sequence[Path]) -> None:
        self._images = images
        self._known: dict[str, Line | None] = {}  # by IMAGE:OFFSET

    def of(self, all_frames: Iterable[str]) -> list[Line]:
        """For each text of frames, the innermost line that is not tilecast's."""
        chains = [frames.split() for frames in all_frames]
        unknown = {frame for chain in chains for frame in chain} - self._known.keys()
        for number in range(len(self._images)):
            self._look_up(number, sorted(each for each in unknown if each[0] == str(number)))
        found = (filter(None, map(self._known.get, chain)) for chain in chains)
        return [next(lines, ("", 0)) for lines in found]

    def _look_up(self, number: int, frames: Sequence[str]) -> None:
        program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
        if not frames or not program:
            return
        answer = subprocess.run(
            [program, "-a", "-i", "-e", self._images[number]],
            input="\n".join(f"0x{frame[2:]}" for frame in frames),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        ).stdout
        for frame, inlined in zip(frames, re.split(r"(?m)^0x\w+\n", answer)[1:], strict=False):
            lines = re.findall(r"(?m)^(.+):([1-9]\d*)(?: \(.*\))?$", inlined)
            places = ((os.path.normpath(file), int(line)) for file, line in lines)
            own = (each for each in places if not (is_ours(each[0]) or _SYSTEMS.search(each[0])))
            self._known[frame] = next(own, None)
