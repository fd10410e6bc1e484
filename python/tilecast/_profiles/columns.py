"""Columns of our own, beside the profiler's."""

CLOCK = "AI Core Freq(MHz)"
SIMULATED_DURATION = "Simulated Duration(us)"
