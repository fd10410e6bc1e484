"""Readers of the profiler's files."""
