"""The files that a run writes: trace, statistics, profiler files and HTML."""
