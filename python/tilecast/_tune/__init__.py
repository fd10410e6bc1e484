"""Finds the best tiling of a kernel in tilecast.ops."""

from tilecast._tune.tuner import tune

__all__ = ["tune"]
