"""Values of GM tensors: given by `Tensor.from_numpy`, computed by a block, read by `numpy`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tilecast import _core
from tilecast._base.finding import Finding, show
from tilecast._base.progress import FractionBar
from tilecast._errors import ArgumentTypeError, Located, UsageError, ValuesError, located, warn
from tilecast._values import arrays, dump, dump_text
from tilecast._values.tensor_copies import ON_REQUEST

if TYPE_CHECKING:
    from tilecast import _core_values as native
    from tilecast._results.run import Run
else:
    native = _core.values


def instruction_set() -> str:
    """The vector instructions that values are computed with on this processor."""
    return native.instruction_set()


@dataclass
class _Outputs:
    """What one block left in GM, by storage."""

    contents: dict[int, native.Contents]
    partly_written: set[int]  # and already warned about


def from_numpy(array: Any) -> _core.Tensor:
    if np.ma.is_masked(array):
        raise UsageError(located("from_numpy: the array has masked elements; call filled() first"))
    try:
        values = np.atleast_1d(np.asarray(array))
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(located(f"from_numpy: this is no array: {error}")) from None
    dtype = arrays.dtype_name(values.dtype)
    if dtype is None:
        raise ArgumentTypeError(
            located(
                f"from_numpy: the array is {values.dtype}, which the chip lacks; convert it with "
                "astype to float16, float32, ml_dtypes.bfloat16, an integer type or bool"
            )
        )
    tensor = _core.Tensor("GM", dtype, values.shape, "ND")
    tensor._values = native.Contents(tensor, arrays.to_bytes(values, dtype))
    return tensor


def to_numpy(tensor: _core.Tensor) -> arrays.Array:
    if tensor.mem_type != "GM":
        raise UsageError(
            located(
                f"numpy: the tensor is in {tensor.mem_type}, but only GM outlasts the block; "
                "load it into a GM tensor, or show it with dump_tensor"
            )
        )
    if tensor.dtype and tensor.shape and 0 in tensor.shape:  # nothing ever writes it
        return np.empty(tensor.shape, arrays.NUMPY_DTYPES[tensor.dtype])
    owner = tensor._layout[0]
    contents = source = owner._values
    if source is None and (kept := getattr(owner, ON_REQUEST, None)):
        contents = source = kept.source
    if source is None or tensor.dtype is None or tensor.shape is None:
        raise ValuesError(
            located(
                "numpy: the tensor has no values, since no block wrote it and it does not come "
                "from Tensor.from_numpy"
            )
        )
    is_reported = False
    if isinstance(source, tuple):
        recording, storage = source
        outputs = _outputs_of(recording)
        contents, is_reported = outputs.contents[storage], storage in outputs.partly_written
    if not is_reported and not contents.is_written(tensor):
        warn(
            located(
                "numpy: the tensor is only partly written; the rest reads as NaN, or with "
                "every bit set"
            )
        )
    return arrays.from_bytes(contents.read(tensor), tensor.dtype).reshape(tensor.shape)


def evaluate(recording: _core.Recording) -> tuple[_Outputs, str, list[Finding]]:
    """The block's values, the text of its dumps and its findings. It changes nothing."""
    run, custom_instructions, quiet = recording.value_job
    log = dump.log_of(recording)
    inputs = {}
    for storage, source in recording.value_sources:
        if not isinstance(source, tuple):
            inputs[storage] = source
        elif earlier := computed_outputs(source[0]):
            inputs[storage] = earlier.contents[source[1]]
    with FractionBar("Computing values", enabled=not quiet) as bar:
        contents, partly_written, dumped, findings = native.evaluate(
            run.simulation,
            inputs,
            [record.offsets for record in log.records],
            functools.partial(_compute_custom, run, custom_instructions),
            bar.show,
        )
    outputs = _Outputs(contents, set(partly_written))
    return outputs, dump_text.text_of(run, log, dumped), [Finding(*each) for each in findings]


def compute_values(recording: _core.Recording) -> list[Finding]:
    """Compute the block's values and print its dumps."""
    vars(recording)["outputs"], dumps, findings = evaluate(recording)
    recording.has_values = True
    recording.value_sources = []  # they would keep every earlier block alive
    print(dumps, end="")
    return findings


def computed_outputs(recording: _core.Recording) -> _Outputs | None:
    return vars(recording).get("outputs")


def _outputs_of(recording: _core.Recording) -> _Outputs:
    if (outputs := computed_outputs(recording)) is not None:
        return outputs
    if not recording.is_finished:
        raise ValuesError(
            located(
                "numpy: values are computed when the block ends; call it after the `with Chip` "
                "block, or use dump_tensor here"
            )
        )
    if not hasattr(recording, "value_job") or not hasattr(recording.value_job[0], "result"):
        raise ValuesError(located("numpy: the block that wrote this tensor ended with an error"))
    for finding in compute_values(recording):
        show(finding)
    return _outputs_of(recording)


def _compute_custom(
    run: Run,
    instructions: dict[int, Any],
    index: int,
    site: int,
    form: _core.Form,
    inputs: list[arrays.Bytes],
) -> list[arrays.Bytes]:
    instruction = instructions[index]
    owner = (instruction if isinstance(instruction, type) else type(instruction)).__name__
    if not hasattr(instruction, "compute_values"):
        raise ValuesError(
            Located(
                *run.sites[site],
                f"to compute values, {owner} needs a method compute_values(self, *inputs) "
                "that returns an array for each output",
            )
        )
    types = [operand.type for operand in form.operands]
    given_arrays = [
        arrays.from_bytes(data, each.dtype).reshape(each.shape)
        for data, each in zip(inputs, types, strict=False)
    ]
    returned = instruction.compute_values(*given_arrays)
    results = [
        np.asarray(each) for each in (returned if isinstance(returned, tuple) else [returned])
    ]
    outputs = types[len(inputs) :]
    shapes = [list(np.atleast_1d(result).shape) for result in results]
    wanted = [list(output.shape) for output in outputs]
    if returned is None or shapes != wanted:
        given = "None" if returned is None else f"the shapes {shapes}"
        raise ValuesError(
            Located(
                *run.sites[site],
                f"{owner}.compute_values returned {given}, but its outputs are {wanted}",
            )
        )
    with np.errstate(over="ignore"):  # the core reports it, with the script line
        return [
            arrays.to_bytes(result, output.dtype)
            for result, output in zip(results, outputs, strict=True)
        ]
