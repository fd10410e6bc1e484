"""The instruction classes, made by the extension from the opcode table."""

from tilecast import _core

globals().update(_core.instructions)
__all__ = list(_core.instructions)
