"""Every example and every Python block of the documents runs, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsl_support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.name


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("script", sorted((REPOSITORY / "examples").glob("*.py")), ids=name_of)
def test_an_example_runs_and_prints(script):
    assert run(script).strip()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON_BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_a_page_s_blocks_run_in_order(page):
    text = page.read_text("utf-8")
    code = ""
    for block in PYTHON_BLOCK.finditer(text):  # padded, so that errors give the page's lines
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    script = Path(f"{page.stem}_page.py")
    script.write_text(code, "utf-8")
    run(script)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_files_are_current():
    run(REPOSITORY / "tools" / "generate.py", "--check")
