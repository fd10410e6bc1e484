"""Runs Ascend C kernels unchanged. See docs/ascend-c.md and docs/ascend-c-python.md."""

__all__ = ["build"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tilecast.ascendc._kernels import build
else:

    def __getattr__(name: str) -> object:
        # The process of each launch imports this package too, and must start quickly.
        if name != "build":
            raise AttributeError(f"module 'tilecast.ascendc' has no attribute {name!r}")
        from tilecast.ascendc._kernels import build

        return build

    def __dir__() -> list[str]:
        return __all__


del TYPE_CHECKING
