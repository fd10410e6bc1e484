"""Write the reference pages, the instructions' stubs and the extension's docstrings.

Their sources are the opcode table (isa/opcodes.cpp), the texts in tools/reference/, the docstrings
in python/tilecast/_core.pyi, and those of the Python code.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def generated_files() -> dict[str, str]:
    sys.path.insert(0, str(ROOT))
    from tools.reference import api_page, extension, instructions

    stubs = instructions.stubs()
    entries = extension.entries_of((ROOT / "python/tilecast/_core.pyi").read_text("utf-8"), stubs)
    return {
        "python/tilecast/_instructions.pyi": stubs,
        "python/tilecast/_base/docstrings.py": extension.docstrings_module(entries),
        "docs/instructions.md": instructions.page(),
        "docs/api.md": api_page.page(entries),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date")
    only_check = parser.parse_args().check
    for name, text in generated_files().items():
        path = ROOT / name
        if not only_check:
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            sys.exit(f"{name} is out of date; run tools/generate.py")


if __name__ == "__main__":
    main()
