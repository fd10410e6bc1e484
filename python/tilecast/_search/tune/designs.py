"""Which tilings are one design, for kernels that have no guide to say so."""

from __future__ import annotations

from tilecast._search.sweep.row import Params

_DETAILS = ("l0", "l1_ka", "order", "band")  # and the numbers of buffers


def are_alike(one: Params, other: Params) -> bool:
    """Whether their tile sizes, splits and cores are all less than a factor of two apart."""
    return all(
        _are_close(one[name], other[name])
        for name in one
        if name not in _DETAILS and not name.endswith("buffers")
    )


def _are_close(one: object, other: object) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):  # (m, n, k), whose depth is a detail
        return all(map(_are_close, one[:2], other[:2]))
    if isinstance(one, int) and isinstance(other, int):
        return max(one, other) < 2 * min(one, other)
    return one == other
