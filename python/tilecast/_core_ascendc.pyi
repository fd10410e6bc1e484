from collections.abc import Sequence
from typing import NoReturn

from tilecast._core import ChipSpec, Program, Recording

def run_job(
    chip: ChipSpec,
    images: Sequence[str],
    entry: str,
    arguments: Sequence[str],
    folder: str,
    computes_values: bool,
    max_instructions: int,
    most_idle_seconds: int,
    /,
) -> NoReturn: ...
def read_program(data: bytes, /) -> Program: ...
def append(
    recording: Recording,
    launch: Program,
    sites: Sequence[int],
    known_storages: dict[int, int],
    l2_policies: dict[int, int],
    /,
) -> list[int]: ...
