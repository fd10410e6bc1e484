"""The rules on dependencies that import-linter cannot check."""

import ast
import re
from pathlib import Path

import pytest

import tilecast

REPOSITORY = Path(__file__).resolve().parents[2]

# Lowest first. The parts of one layer may not include each other.
CPP_LAYERS = [
    ["isa"],
    ["core/options"],
    ["core/chip"],
    ["core/record", "core/cost", "core/link"],
    ["core/memory"],
    ["core/timing"],
    ["core/check"],
    ["core/simulate"],
    ["core/analysis", "core/values", "core/advice"],
    ["core/trace"],
    ["ascendc/include"],
    ["ascendc/runtime"],
    ["python/bindings"],
]
HEIGHTS = {part: height for height, layer in enumerate(CPP_LAYERS) for part in layer}
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def part_of(path):
    parts = [part for part in HEIGHTS if path.startswith((f"{part}/", f"{part}."))]
    assert parts, f"{path} is in none of CPP_LAYERS"
    return parts[0]


def may_include(source, header):
    user, used = part_of(source), part_of(header)
    return user == used or HEIGHTS[used] < HEIGHTS[user]


@pytest.mark.parametrize("folder", ["isa", "core", "ascendc/runtime", "python/bindings"])
def test_cpp_includes_point_one_way(folder):
    includes = [
        (file.relative_to(REPOSITORY).as_posix(), header)
        for file in sorted((REPOSITORY / folder).rglob("*"))
        if file.suffix in (".h", ".cpp")
        for header in INCLUDE.findall(file.read_text("utf-8"))
    ]
    assert includes
    assert [pair for pair in includes if not may_include(*pair)] == []


def test_an_include_may_point_neither_up_nor_sideways():
    assert may_include("core/simulate.cpp", "core/check/races.h")
    assert not may_include("core/check/races.h", "core/simulate.h")
    assert not may_include("core/link/link.h", "core/cost/costs.h")


def test_kernels_do_not_import_the_extension():
    """import-linter sees Python files only."""
    imported = set()
    for file in (Path(tilecast.__file__).parent / "ops").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {(file.name, module + alias.name) for alias in node.names}
    assert imported
    assert [pair for pair in sorted(imported) if re.match(r"tilecast\._core\b", pair[1])] == []
