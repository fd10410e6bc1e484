"""Runs Ascend C kernels as they stand. See docs/ascend-c.md."""
