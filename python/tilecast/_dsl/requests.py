"""What a script has asked to be written and printed."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os

    from tilecast._outputs.trace import TraceRequest


class Requests:
    output_dir: str | os.PathLike[str] | None = None  # None: a new folder, as msKPP names it
    quiet = False
    debug_mode = False
    is_placeholder = False  # the chip was named as in msKPP's documentation
    trace: TraceRequest | None = None
    aic_metrics: str | None = None
    report = False
    writes_marks = True
    advise = False  # print the advice
    is_candidate = False  # of a sweep: its result is kept, so it must not hold the program
