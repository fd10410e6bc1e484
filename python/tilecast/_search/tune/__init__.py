"""Finds the best tiling of a kernel in tilecast.ops."""

from tilecast._search.tune.tuner import tune

__all__ = ["tune"]
