"""Types of the extension's submodule `tilecast._core.values`."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import numpy.typing as npt

from tilecast._core import Form, Simulation, Tensor

_Bytes = npt.NDArray[np.uint8]

class Contents:
    def __init__(self, tensor: Tensor, data: _Bytes, /) -> None: ...
    def read(self, tensor: Tensor, /) -> _Bytes: ...
    def is_written(self, tensor: Tensor, /) -> bool: ...

def evaluate(
    simulation: Simulation,
    inputs: Mapping[int, Contents],
    dumps: Sequence[npt.NDArray[np.int64]],
    compute_custom: Callable[[int, int, Form, list[_Bytes]], list[_Bytes]],
    on_progress: Callable[[float], None],
    /,
) -> tuple[
    dict[int, Contents], list[int], list[tuple[int, _Bytes]], list[tuple[str, str, int, str]]
]: ...
def instruction_set() -> str: ...
