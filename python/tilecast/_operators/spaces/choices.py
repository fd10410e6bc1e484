"""The sizes and core counts that the spaces of vector kernels try."""

from __future__ import annotations

from tilecast._base.rounding import ceil_div

# Past this share for each core, launching fewer cores cannot win back the work they take over.
_MOST_ELEMENTS_A_SPARED_CORE = 1 << 16


def ladder(least: int, most: int, step: int = 1) -> list[int]:
    """Powers of two and the values half-way between, from `most` down."""
    rungs = {size << power for size in (2, 3) for power in range(most.bit_length())} | {1}
    return sorted({most, *(each for each in rungs if least <= each < most and each % step == 0)})[
        ::-1
    ]


def core_counts(available: int, elements: int) -> list[int]:
    counts = {available, ceil_div(available * 2, 3), ceil_div(available, 2)}
    fewer = (ceil_div(available, 2**power) for power in range(available.bit_length() + 1))
    counts.update(each for each in fewer if elements <= each * _MOST_ELEMENTS_A_SPARED_CORE)
    return sorted(counts, reverse=True)
