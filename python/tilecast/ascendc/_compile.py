"""Compiles a source with the host's compiler, once for each kind of core that it needs."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tilecast._errors import UsageError
from tilecast.ascendc._cache import cached
from tilecast.ascendc._diagnostics import compile_error
from tilecast.ascendc._kinds import MAY_NEED_CUBE, Kinds, find_kernels, kinds_by_key
from tilecast.ascendc._launch_headers import launch_header_options, launched_by_name
from tilecast.ascendc._options import Options, existing, sort_options
from tilecast.ascendc._rewrite import has_main, rewrite
from tilecast.ascendc._text import INCLUDE_DIR, Unit

_LANGUAGE = ("-std=gnu++17", "-fPIC", "-O1", "-w", "-fmax-errors=20")
# Frame pointers and line tables tell which line an instruction comes from. addr2line misreads
# the files of DWARF 5.
_CODE = (
    *("-gdwarf-4", "-g1", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"),
    *("-fno-strict-aliasing", "-fno-finite-loops"),
    *("-fwrapv", "-fpermissive", "-Wno-narrowing", "-fvisibility=hidden", "-ffp-contract=off"),
    *("-shared", "-Wl,-z,defs", "-Wl,-Bsymbolic", "-pthread"),
)
_CHIP_MACROS = ("-D__NPU_ARCH__=2201", "-D__CCE_AICORE__=220", "-D__CCE__")
_CORE_MACROS = {
    "vector": ("-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    "cube": ("-D__DAV_C220_CUBE__", "-D__DAV_CUBE__"),
}


@dataclass(frozen=True)
class Build:
    images: tuple[Path, ...]  # for the host and the vector cores; then, if needed, for the cube
    code: str  # of the first source: preprocessed, with no literals
    has_main: bool = False


def find_compiler() -> list[str]:
    try:
        given = shlex.split(os.environ.get("CXX", ""))
    except ValueError:
        given = [os.environ["CXX"]]
    for command in [given] if given else [["g++"], ["clang++"], ["c++"]]:
        if shutil.which(command[0]):
            return command
    lack = f"CXX is {given[0]!r}, which was not found" if given else "none was found"
    raise UsageError(
        f"Ascend C needs a C++17 compiler for this machine, but {lack}. Install g++ (on Debian "
        "or Ubuntu: apt install g++), or name one in the environment variable CXX"
    )


class _Compiler:
    def __init__(self, sources: Sequence[Path], options: Options) -> None:
        self._sources = sources
        self._options = options
        self._generated = launch_header_options(sources, options.for_preprocessor)
        self._command = [*find_compiler(), *_LANGUAGE, *options.flags]

    def _run(self, *words: str) -> str:
        try:
            done = subprocess.run(
                [*self._command, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env={**os.environ, "LC_ALL": "C"},
                check=False,
            )
        except OSError as error:
            raise UsageError(f"{self._command[0]} cannot be run: {error.strerror}") from None
        if done.returncode != 0:
            raise compile_error(done.stderr.decode("utf-8", "replace"), str(self._sources[0]))
        return done.stdout.decode("utf-8", "surrogateescape")

    def preprocess(self, core: str) -> list[str]:
        words = [
            *(*_CHIP_MACROS, *_CORE_MACROS[core]),
            *("-include", str(INCLUDE_DIR / "tilecast" / "launch.h"), f"-I{INCLUDE_DIR}"),
            *(*self._options.for_preprocessor, *self._generated, "-E", "-xc++"),
        ]
        return [self._run(*words, str(source)) for source in self._sources]

    def image(self, kinds: Kinds, units: Sequence[Unit]) -> Path:
        launched = launched_by_name(units)
        texts = [
            rewrite(unit, kinds, str(source), launched).encode("utf-8", "surrogateescape")
            for unit, source in zip(units, self._sources, strict=True)
        ]
        binaries, for_linker = self._options.binaries, self._options.for_linker
        # The line tables hold the working folder, which matters for relative names.
        is_relative = any(not os.path.isabs(file) for unit in units for file in unit.files)
        setting = self._command, _CODE, for_linker, is_relative and os.getcwd()
        digest = hashlib.sha256(ascii((setting, self._run("--version"))).encode())
        for content in [*texts, *map(Path.read_bytes, binaries)]:
            digest.update(hashlib.sha256(content).digest())

        def make(image: Path) -> None:
            files = [image.with_name(f"{number}.ii") for number in range(len(texts))]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(text)
            self._run(*_CODE, *map(str, [*files, *binaries]), *for_linker, "-o", str(image))

        return cached(f"{digest.hexdigest()[:32]}.so", make)


def _needs_cube(units: Sequence[Unit], kinds: Kinds) -> bool:
    return any(
        {kinds.of(kernel), *(kind for _, kind in kinds_by_key(unit.own, kernel))} != {"Vector"}
        for unit in units
        for kernel in find_kernels(unit.own)
    )


def compile_source(source: Path, options: Sequence[str]) -> Build:
    """`options` are the compiler's, and may name further source files."""
    sorted_options = sort_options(options)
    sources = dict.fromkeys([existing(source), *sorted_options.sources])
    compiler = _Compiler(list(sources), sorted_options)
    for_vector = [*map(Unit, compiler.preprocess("vector"))]
    may_need_cube = any(MAY_NEED_CUBE.search(unit.written_code()) for unit in for_vector) or any(
        map(MAY_NEED_CUBE.search, options)
    )
    for_cube = [*map(Unit, compiler.preprocess("cube"))] if may_need_cube else []
    kinds = Kinds([unit.own for unit in (*for_vector, *for_cube)])
    if for_cube and _needs_cube(for_vector, kinds):
        with ThreadPoolExecutor(2) as threads:
            images = tuple(threads.map(partial(compiler.image, kinds), [for_vector, for_cube]))
    else:
        images = (compiler.image(kinds, for_vector),)
    return Build(images, for_vector[0].code, any(map(has_main, for_vector)))


def stored_source(text: str) -> Path:
    """A file of generated code. The same text gets the same name, so its builds are cached."""
    data = text.encode("utf-8", "surrogateescape")
    name = f"{hashlib.sha256(data).hexdigest()[:32]}.cpp"
    return cached(name, lambda file: file.write_bytes(data))


def preprocess(source: Path, options: Sequence[str], core: str) -> str:
    """`core` is "vector" or "cube"."""
    return _Compiler([existing(source)], sort_options(options)).preprocess(core)[0]
