"""Keeps tilecast's own temporary files out of what a sweep takes for the kernel's inputs."""

from __future__ import annotations

import contextlib
import sys


def unnoticed() -> contextlib.AbstractContextManager[None]:
    # Sweeps lie in a later layer, and nothing listens until one has started.
    listener = sys.modules.get("tilecast._search.sweep.files_read")
    return listener.noting_reads({}) if listener else contextlib.nullcontext()
