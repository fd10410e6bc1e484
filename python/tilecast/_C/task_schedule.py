"""`Schedule().clean()`, as in msKPP."""

from tilecast._record.block import current_block


class Schedule:
    def clean(self) -> None:
        """Discard the work that the open Chip block has queued so far."""
        if block := current_block():
            block.restart()
