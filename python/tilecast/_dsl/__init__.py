"""`Chip`, `Core`, `Queue` and custom instructions."""
