"""The tilings to try for elementwise kernels.

What a kernel holds in UB depends on its formula, so the space reaches a little past what can fit,
and the first core's run rejects the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from tilecast import Chip
from tilecast._base.catalog import family_rules
from tilecast._base.rounding import ceil_div, round_up
from tilecast._operators.spaces.choices import core_counts, ladder
from tilecast.ops import ElementwiseTiling
from tilecast.ops._common import bits_of, shape_of
from tilecast.ops._map import TILE_STEP_ELEMENTS
from tilecast.ops._plan import Plan

_INPUT_QUEUES = {"SwiGlu": 2, "ApplyAdamW": 1}  # where that is not one for each input


def elementwise_space(
    plan: Plan[Any], default: ElementwiseTiling, chip: Chip
) -> Iterator[ElementwiseTiling]:
    out = plan.outputs[0]
    elements = math.prod(shape_of(out))
    queues = _INPUT_QUEUES.get(plan.op_type, len(plan.inputs))
    event_ids = family_rules("sync", chip._chip.family)["event_ids"]
    for cores in core_counts(chip.core_count("aiv"), elements):
        share = round_up(ceil_div(elements, cores), TILE_STEP_ELEMENTS)
        for buffers in (2, 1, 3):
            if buffers * queues > event_ids:  # each buffer of an input takes one
                continue
            # The default is the largest tile that fits with its own number of buffers.
            room = default.tile_elements * default.buffers // buffers
            most = min(round_up(max(room, default.tile_elements), TILE_STEP_ELEMENTS), share)
            sizes = {min(room // TILE_STEP_ELEMENTS * TILE_STEP_ELEMENTS or 1, share)}
            sizes.update(ladder(most // 8, most, TILE_STEP_ELEMENTS))
            for size in sorted(sizes, reverse=True):
                if size * bits_of(out.dtype) * buffers <= chip.capacity_bytes("UB") * 8:
                    yield ElementwiseTiling(size, buffers, cores)
