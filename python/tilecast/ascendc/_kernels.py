"""`build`, and the kernels that it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, SupportsIndex

from tilecast._base import checks
from tilecast._base.files_read import unnoticed
from tilecast._errors import ArgumentTypeError, UsageError, located
from tilecast._record.block import require_block
from tilecast.ascendc._definitions import checked_definitions, cpp_text
from tilecast.ascendc._launch import launch
from tilecast.ascendc._outline import KernelName
from tilecast.ascendc._source import Compiled, Recipe, Source, changed_error, load_source

_MOST_BLOCKS = 65535


def build(
    source: str | os.PathLike[str],
    *,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
) -> Kernels:
    """Compile an Ascend C source file, to launch its kernels from Python. Builds are cached.

    The source runs on this machine with your rights, so build only code that you trust. See
    docs/ascend-c-python.md.

    Args:
        source: The path of the file.
        include_dirs: Folders to search for `#include`.
        defines: Macros, as a dict from names to values.

    Returns:
        The `Kernels` of the source. Launch one as `kernels.name[blocks](*arguments)`.

    Raises:
        Error: There is no C++ compiler, the source does not compile, or it has no kernel.
    """
    if isinstance(include_dirs, str | os.PathLike) or not isinstance(include_dirs, Iterable):
        include_dirs = [include_dirs]
    recipe = Recipe(
        _path(source, "source", os.path.isfile, "file"),
        tuple(_path(folder, "include_dirs", os.path.isdir, "folder") for folder in include_dirs),
        tuple(checked_definitions(defines).items()),
    )
    loaded = load_source(recipe)
    if not loaded.kernels:
        raise UsageError(located(f"{recipe.path} defines no function that is marked __global__"))
    if plain := _plain_kernels(loaded):
        loaded.compiled(plain)
    return Kernels(loaded)


class Kernels:
    """What `build` returns. Each `Kernel` of the source is an attribute.

    Write `kernels["space::name"]` if two namespaces have a kernel of the same name.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    def __getitem__(self, name: str) -> Kernel:
        kernels, ending = self._source.kernels, "::" + checks.text(name, "name").removeprefix("::")
        found = [each for each in kernels if each.qualified == ending]
        found = found or [each for each in kernels if each.qualified.endswith(ending)]
        if len(found) > 1:
            names = " or ".join(f'kernels["{each.qualified[2:]}"]' for each in found)
            raise UsageError(located(f"several kernels are named {name}; write {names}"))
        if not found:
            reason = (
                f"{self._source.recipe.path} has no kernel {name!r}, only {', '.join(dir(self))}"
            )
            raise _NoSuchKernelError(located(reason))
        if found[0].is_overloaded:
            raise UsageError(
                located(f"the kernel {name} is overloaded; give each form its own name")
            )
        return Kernel(self._source, found[0])

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or name == "_source":
            raise AttributeError(name)
        return self[name]

    def __dir__(self) -> list[str]:
        return sorted({kernel.name for kernel in self._source.kernels})

    def __repr__(self) -> str:
        return f"<kernels of {self._source.recipe.path}: {', '.join(dir(self))}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The digest makes a sweep's saved rows go stale with the source.
        return _restore, (self._source.recipe, self._source.digest)


class Kernel:
    """One Ascend C kernel. `kernel[blocks](*arguments, values=True)` launches it.

    Launch it inside `with Chip(...)`, on 1 to 65,535 blocks. Give a GM `Tensor` for a GM pointer, a
    number for a number, and a dict or bytes for a struct. `values=False` computes no values, which
    is faster.
    """

    def __init__(self, source: Source, name: KernelName, template_arguments: str = "") -> None:
        self._source = source
        self._name = name
        self._template_arguments = template_arguments

    def specialize(self, *arguments: object) -> Kernel:
        """Compile a template kernel for one set of template arguments.

        Args:
            *arguments: Numbers, dtypes, or C++ text such as "half".

        Returns:
            A `Kernel` that can be launched.
        """
        if not self._name.is_template or self._template_arguments:
            raise UsageError(located(f"{self._name.name}{self._template_arguments} is no template"))
        texts = (cpp_text(each, "a template argument", may_be_dtype=True) for each in arguments)
        kernel = Kernel(self._source, self._name, f"<{', '.join(texts)}>")
        kernel._compiled()
        return kernel

    def __getitem__(self, blocks: SupportsIndex) -> Callable[..., None]:
        count = checks.integer(blocks, "the number of blocks", 1, _MOST_BLOCKS)

        def launcher(*arguments: object, values: bool = True) -> None:
            block = require_block("a launch")
            compiled, number = self._compiled()
            wants_values = checks.switch(values, "values")
            with unnoticed():
                launch(block, compiled, number, self._name, count, arguments, values=wants_values)

        return launcher

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        reason = f"a launch needs its number of blocks, as in kernels.{self._name.name}[8](...)"
        raise ArgumentTypeError(located(reason))

    def _compiled(self) -> tuple[Compiled, int]:
        """And this kernel's place in it."""
        if not self._name.is_template:
            plain = _plain_kernels(self._source)
            return self._source.compiled(plain), plain.index(self._name)
        if not self._template_arguments:
            example = f'kernels.{self._name.name}.specialize("half", 2)[8](...)'
            raise UsageError(located(f"a template kernel needs its arguments, as in {example}"))
        return self._source.compiled([self._name], self._template_arguments), 0

    def __repr__(self) -> str:
        return f"<kernel {self._name.qualified[2:]}{self._template_arguments}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_kernel, (Kernels(self._source), self._name, self._template_arguments)


class _NoSuchKernelError(UsageError, AttributeError):
    pass


def _plain_kernels(source: Source) -> list[KernelName]:
    return [each for each in source.kernels if not each.is_template and not each.is_overloaded]


def _path(given: object, name: str, exists: Callable[[str], bool], kind: str) -> str:
    if not isinstance(given, str | os.PathLike):
        raise ArgumentTypeError(located(f"{name} must be the path of a {kind}, not {given!r}"))
    path = os.path.abspath(given)
    if not exists(path):
        raise UsageError(located(f"{name}: there is no {kind} {os.fspath(given)[:200]!r}"))
    if '"' in path or "\n" in path:
        raise UsageError(located(f"{name}: C++ cannot include a path with a quote or a line end"))
    return path


def _restore(recipe: Recipe, digest: str) -> Kernels:
    source = load_source(recipe)
    if source.digest != digest:
        raise changed_error(recipe)
    return Kernels(source)


def _restore_kernel(kernels: Kernels, name: KernelName, template_arguments: str) -> Kernel:
    return Kernel(kernels._source, name, template_arguments)
