"""Small calls of each kernel, as (tensors, keywords), for the tests that cover every kernel.

The first call of a kernel is tuned on the toy chip, or on the chip that its keyword `chip` names.
"""

from . import attention, cube, elementwise, layout, rows

SAMPLE_CALLS = {
    name: calls
    for family in (attention, cube, elementwise, layout, rows)
    for name, calls in family.CALLS.items()
}
