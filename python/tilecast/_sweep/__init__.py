"""Runs a kernel for many sets of parameters, and ranks them."""

from tilecast._sweep.comparison import compare
from tilecast._sweep.search import sweep

__all__ = ["compare", "sweep"]
