"""Measures the model against real chips. Run it as `python -m tools.accuracy`."""
