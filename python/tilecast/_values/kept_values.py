"""The values that a copied or pickled tensor takes along."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np

from tilecast import _core
from tilecast._errors import ValuesError
from tilecast._values.tensor_copies import without_values
from tilecast._values.tensors import computed_outputs, evaluate

if TYPE_CHECKING:
    from tilecast import _core_values as native
else:
    native = _core.values


class KeptValues:
    """Values never change in place, so copies in one process share them."""

    def __init__(self, tensor: _core.Tensor, source: Any) -> None:
        self._whole = without_values({"": tensor})[""]
        self.source = source  # as Tensor._values holds it

    @property
    def is_partly_written(self) -> bool:
        """A pickle keeps the values then, but not which of them were never written."""
        return isinstance(self.source, native.Contents) and not self.source.is_written(self._whole)

    def __deepcopy__(self, memo: object) -> KeptValues:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        contents = self.source
        if isinstance(contents, tuple):
            recording, storage = contents
            contents = None
            with contextlib.suppress(ValuesError):  # it was made from tensors without values
                contents = (computed_outputs(recording) or evaluate(recording)[0]).contents[storage]
        if contents is None:
            return type(None), ()
        return _unpickle, (self._whole, contents.read(self._whole).tobytes())


def _unpickle(whole: _core.Tensor, data: bytes) -> KeptValues:
    return KeptValues(whole, native.Contents(whole, np.frombuffer(data, np.uint8)))


def kept_values(tensor: _core.Tensor) -> tuple[KeptValues | None, bool]:
    """And whether they are computed only on request. An open block has no values to give yet."""
    source = tensor._values
    if not isinstance(source, tuple):
        return KeptValues(tensor, source), False
    recording, storage = source
    if outputs := computed_outputs(recording):
        return KeptValues(tensor, outputs.contents[storage]), False
    if hasattr(recording, "value_job") and hasattr(recording.value_job[0], "result"):
        return KeptValues(tensor, source), True
    return None, False
