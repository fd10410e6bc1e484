"""A source with its options: what it declares, and its compiled forms."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilecast._base.files_read import unnoticed
from tilecast._errors import UsageError
from tilecast._record.block import Block
from tilecast.ascendc import _compile, _wrapper
from tilecast.ascendc._definitions import format_definitions, implied_definitions
from tilecast.ascendc._host_tilings import HostTilings
from tilecast.ascendc._lines import Lines
from tilecast.ascendc._operator_tree import OperatorTree
from tilecast.ascendc._outline import KernelName, Outline
from tilecast.ascendc._session import Session
from tilecast.ascendc._text import INCLUDE_DIR
from tilecast.ascendc._types import SourceTypes

_MOST_KEPT_SOURCES = 256


@dataclass(frozen=True)
class Recipe:
    path: str
    include_dirs: tuple[str, ...]
    definitions: tuple[tuple[str, str], ...]

    @property
    def options(self) -> list[str]:
        folders = (f"-I{folder}" for folder in self.include_dirs)
        return [*folders, *(f"-D{name}={value}" for name, value in self.definitions)]


class Compiled:
    """The images that launch some of a source's kernels."""

    def __init__(self, wrapper: str, options: Sequence[str]) -> None:
        self._file = _compile.stored_source(wrapper)
        self._build = _compile.compile_source(self._file, options)
        self._lines = Lines(self._build.images)
        self._types: SourceTypes | None = None

    @property
    def is_on_disk(self) -> bool:
        return all(image.exists() for image in self._build.images)

    def session(self, block: Block) -> Session:
        return Session(block, self._build, self._lines, str(self._file))

    def types(self, block: Block) -> SourceTypes:
        if self._types is None:
            with tempfile.TemporaryDirectory(prefix="tilecast-") as folder:
                answer = Path(folder, "types.json")
                status = self.session(block).run(
                    _wrapper.DESCRIBE_ENTRY, [str(answer)], values=False
                )
                if status != 0 or not answer.exists():
                    raise UsageError(f"the source's own code called exit({status}) as it started")
                text = answer.read_text("utf-8", "replace")
            self._types = SourceTypes(json.loads(text))
        return self._types


class Source:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        path, given = Path(recipe.path), dict(recipe.definitions)
        tree = OperatorTree(path, recipe.include_dirs)
        self._options = [*recipe.options, *tree.options()]
        formats = format_definitions(_text_of(tree.files), given)
        outline = self._outline(formats, "vector")
        text = _text_of(_plain(outline.files))
        if (implied := formats + implied_definitions(text, given)) != formats:
            outline = self._outline(implied, "vector")
        files = set(outline.files)
        if "__DAV_" in text:  # the cube cores may include other files
            files |= self._outline(implied, "cube").files
        host = HostTilings(tree.host_headers(), tree.name)
        self._structs = host.code(outline, given.get("TILING_KEY_VAR", ""))
        self._files = _plain(files | (host.files if self._structs else set()))
        self._opening = _wrapper.opening(path, implied, self._structs)
        self._outline_of_source = outline
        self.kernels = outline.kernels
        self.digest = self._digest_now()
        self._compiled: dict[tuple[str, ...], Compiled] = {}

    def _outline(self, definitions: str, core: str) -> Outline:
        text = _wrapper.opening(Path(self.recipe.path), definitions)
        return Outline(_compile.preprocess(_compile.stored_source(text), self._options, core))

    def _digest_now(self) -> str:
        """Reading the files also tells a sweep that its rows depend on them."""
        digest = hashlib.sha256(_headers_digest())
        for file in self._files:
            try:
                digest.update(hashlib.sha256(Path(file).read_bytes()).digest())
            except OSError:
                return ""
        return digest.hexdigest()

    @property
    def is_current(self) -> bool:
        return self._digest_now() == self.digest

    def compiled(self, kernels: Sequence[KernelName], template_arguments: str = "") -> Compiled:
        names = tuple(kernel.qualified + template_arguments for kernel in kernels)
        if names not in self._compiled or not self._compiled[names].is_on_disk:
            if not self.is_current:
                raise changed_error(self.recipe)
            heads = [kernel.head for kernel in kernels]
            closing = _wrapper.closing(self._outline_of_source, names, heads, self._structs)
            with unnoticed():
                compiled = Compiled(self._opening + closing, self._options)
            self._compiled[names] = compiled
        return self._compiled[names]


_sources: dict[Recipe, Source] = {}  # oldest first


def load_source(recipe: Recipe) -> Source:
    """A source that has not changed is neither preprocessed nor compiled again."""
    source = _sources.pop(recipe, None)
    if source is None or not source.is_current:
        with unnoticed():
            source = Source(recipe)
        if not source.is_current:
            raise changed_error(recipe)
    _sources[recipe] = source
    if len(_sources) > _MOST_KEPT_SOURCES:
        _sources.pop(next(iter(_sources)), None)
    return source


def changed_error(recipe: Recipe) -> UsageError:
    return UsageError(f"{recipe.path} or a file that it includes has changed; call build again")


def _text_of(files: Iterable[str | Path]) -> str:
    return "\n".join(Path(file).read_text("utf-8", "replace") for file in files)


def _plain(files: Iterable[str]) -> list[str]:
    return sorted(file for file in files if os.path.isfile(file))


@functools.cache
def _headers_digest() -> bytes:
    headers = sorted(path for path in INCLUDE_DIR.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in headers)).digest()
