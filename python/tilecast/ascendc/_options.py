"""Sorts the words of a compiler's command line, which may have been written for Huawei's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilecast._errors import UsageError

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
_BINARY_SUFFIXES = (".o", ".a", ".so")
_WITH_A_VALUE = ("-I", "-D", "-U", "-L", "-l", "-x", "-o", "-isystem", "-iquote", "-mllvm")
_WITH_A_FILE = ("-include", "-imacros")
_CHIP = re.compile(r"--(?:npu-arch|cce-aicore-arch)=(?!dav-(?:2201|c220))")
_NOT_FOR_US = re.compile(r"-(?:[cES]|o.*|M\w*|fsanitize=.*)")
# Huawei's compiler and libraries, and standards that are older than our headers.
_NEEDLESS = re.compile(
    r"--(?:npu-|cce-|asc-|sanitizer).*|-dc|-x.*|-mllvm.*|-std=(?:c|gnu)\+\+(?:98|03|11|14)|-g\d?|-s"
    r"|-l(?:ascendcl|acl\w*|ascendc_runtime|ascendalog|runtime|tiling_api|platform|register"
    r"|graph_base|nnopbase|c_sec|unified_dlog|ms_tools_ext)"
)


@dataclass
class Options:
    sources: list[Path] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # for each step
    for_preprocessor: list[str] = field(default_factory=list)
    for_linker: list[str] = field(default_factory=list)
    binaries: list[Path] = field(default_factory=list)


def sort_options(words: Sequence[str]) -> Options:
    options = Options()
    rest = iter(words)
    for given in rest:
        value = next(rest, None) if given in (*_WITH_A_VALUE, *_WITH_A_FILE) else ""
        if value is None or given + value in (*_WITH_A_VALUE, *_WITH_A_FILE):
            raise UsageError(f"the compiler option {given} needs a value")
        # Kernels in a system header would be passed over.
        word = re.sub("^-isystem", "-I", given + value)
        if _CHIP.match(word):
            raise UsageError(f"{word}: tilecast runs Ascend C only for A2 and A3 (dav-2201)")
        if _NOT_FOR_US.fullmatch(word):
            raise UsageError(
                f"{given}: tilecast builds and runs the program itself; leave this out"
            )
        if _NEEDLESS.fullmatch(word):
            continue
        if given in _WITH_A_FILE:
            options.for_preprocessor += [given, value]
        elif word.startswith("-I"):
            options.for_preprocessor.append(f"-I{os.path.abspath(word[2:])}")
        elif word.startswith(("-D", "-U", "-iquote")):
            options.for_preprocessor.append(word)
        elif word.startswith(("-l", "-L", "-Wl,")):
            options.for_linker.append(word)
        elif word.startswith("-"):
            options.flags.append(word)
        elif word.lower().endswith(SOURCE_SUFFIXES):
            options.sources.append(existing(word))
        elif word.endswith(_BINARY_SUFFIXES):
            options.binaries.append(existing(word))
        else:
            raise UsageError(
                f"{word} is neither a source file nor a compiler option; the program's own "
                "arguments stand after --"
            )
    return options


def existing(file: str | Path) -> Path:
    try:
        with open(file, "rb") as stream:
            start = stream.read(2)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    if start in (b"\xff\xfe", b"\xfe\xff"):
        raise UsageError(f"{file}: compilers cannot read UTF-16; save it as UTF-8")
    return Path(os.path.abspath(file))
