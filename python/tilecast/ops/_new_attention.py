"""Public names of this family."""

__all__: list[str] = []
