"""msKPP's on-board names, which a simulator cannot offer."""

from __future__ import annotations

from typing import NoReturn

from tilecast._errors import BoardRequiredError, located


def _refuse(name: str) -> NoReturn:
    raise BoardRequiredError(
        located(
            f"{name} compiles or runs kernels on an Ascend board, and tilecast only simulates. To "
            "search tilings without a board, use tilecast.sweep(kernel, space, chip=...)"
        )
    )


def autotune(*arguments: object, **keywords: object) -> NoReturn:
    _refuse("autotune")


def compile(*arguments: object, **keywords: object) -> NoReturn:
    _refuse("compile")


class Launcher:
    def __init__(self, *arguments: object, **keywords: object) -> None:
        _refuse("Launcher")
