"""Every operator. A new kernel of tilecast.ops needs one row in a file of records/."""

from __future__ import annotations

from tilecast._operators.profiled import NotModelledError, Tensors, plain_type
from tilecast._operators.record import Arguments, OperatorRecord, Reader
from tilecast._operators.records import attention, cube, elementwise, layout, rows

RECORDS = (*cube.RECORDS, *elementwise.RECORDS, *rows.RECORDS, *layout.RECORDS, *attention.RECORDS)

_BY_OP_TYPE = {
    plain_type(name): (record, reader)
    for record in RECORDS
    for names, reader in record.profile_names.items()
    for name in names.split()
}


def find_kernel(kernel: object) -> OperatorRecord | None:
    return next((record for record in RECORDS if record.kernel is kernel), None)


def has_kernel(op_type: str) -> bool:
    return plain_type(op_type) in _BY_OP_TYPE


def find_op_type(op_type: str) -> tuple[OperatorRecord, Reader]:
    found = _BY_OP_TYPE.get(plain_type(op_type))
    if found is None:
        raise NotModelledError(f"tilecast.ops has no kernel for {op_type}")
    record, reader = found

    def read_whole_row(tensors: Tensors) -> Arguments:
        arguments = reader(tensors)
        tensors.note_unknown_attributes()
        if not record.is_fitted:
            tensors.assume("the library's costs are not fitted for this type, so the time is rough")
        return arguments

    return record, read_whole_row
