"""Runs a kernel for many sets of parameters, and ranks them."""

from tilecast._search.sweep.comparison import compare
from tilecast._search.sweep.saved import load_sweep
from tilecast._search.sweep.search import sweep

__all__ = ["compare", "load_sweep", "sweep"]
