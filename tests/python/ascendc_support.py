"""What the tests of Ascend C share."""

import shutil

import pytest

needs_compiler = pytest.mark.skipif(
    not any(map(shutil.which, ("g++", "clang++", "c++"))), reason="needs a C++ compiler"
)


def marked_line(source, mark):
    """The number of the one line that ends with this comment."""
    lines = source.read_text().splitlines()
    (number,) = (i + 1 for i, line in enumerate(lines) if line.endswith(f"// {mark}"))
    return number
