"""Progress bars. They show only on a terminal, and only once the work has proved slow."""

from __future__ import annotations

import sys
import time
from typing import Any

_DELAY_SECONDS = 1.0


class ProgressBar:
    """Counts finished items. tqdm is imported only if the bar comes to be shown."""

    def __init__(
        self,
        label: str,
        total: float,
        *,
        enabled: bool = True,
        in_notebooks: bool = False,
        **tqdm_options: Any,
    ) -> None:
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._enabled = enabled and (on_terminal or (in_notebooks and "ipykernel" in sys.modules))
        self._options = {"desc": label, "total": total, "leave": False, **tqdm_options}
        self._shows_at = time.monotonic() + _DELAY_SECONDS
        self._done: float = 0  # an int, so that whole counts do not show as "415.0"
        self._bar: Any = None

    def advance(self, count: float = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self._enabled and time.monotonic() >= self._shows_at:
            from tqdm import tqdm

            self._bar = tqdm(initial=self._done, **self._options)

    def move_to(self, done: float, total: float) -> None:
        """For work whose total changes on the way."""
        self._options["total"] = total
        if self._bar is not None:
            self._bar.total = total
        self.advance(done - self._done)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()


class FractionBar(ProgressBar):
    def __init__(self, label: str, *, enabled: bool = True) -> None:
        super().__init__(label, 1.0, enabled=enabled, bar_format="{l_bar}{bar}|")

    def show(self, fraction: float) -> None:
        self.advance(fraction - self._done)

    def __enter__(self) -> FractionBar:
        return self
