"""The one private corner of msKPP that its scripts use."""

from tilecast._C import task_schedule

__all__ = ["task_schedule"]
