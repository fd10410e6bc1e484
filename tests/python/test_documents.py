"""Every example and every Python block of the documents runs, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dsl_support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
TRANSLATIONS = {
    REPOSITORY / "README.zh-CN.md": REPOSITORY / "README.md",
    REPOSITORY / "docs/zh/tutorial.md": REPOSITORY / "docs/tutorial.md",
    REPOSITORY / "docs/zh/ascend-c.md": REPOSITORY / "docs/ascend-c.md",
}
ENGLISH_PAGES = [page for page in PAGES if page not in TRANSLATIONS]
ANY_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(path):
    return str(path.relative_to(REPOSITORY))


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("script", sorted((REPOSITORY / "examples").glob("*.py")), ids=name_of)
def test_an_example_runs_and_prints(script):
    assert run(script).strip()


@pytest.mark.parametrize(
    "page",
    [page for page in ENGLISH_PAGES if PYTHON_BLOCK.search(page.read_text("utf-8"))],
    ids=name_of,
)
def test_a_page_s_blocks_run_in_order(page):
    text = page.read_text("utf-8")
    code = ""
    for block in PYTHON_BLOCK.finditer(text):  # padded, so that errors give the page's lines
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    script = Path(f"{page.stem}_page.py")
    script.write_text(code, "utf-8")
    run(script)


@pytest.mark.parametrize("page", [*ENGLISH_PAGES, *TRANSLATIONS], ids=name_of)
def test_relative_links_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def first_commands():
    """Those of the README and the tutorial. One with a name in capitals needs the user's file."""
    readme, tutorial = (
        (REPOSITORY / name).read_text("utf-8") for name in ("README.md", "docs/tutorial.md")
    )
    commands = re.findall(r"`tilecast ([^`]+)`", readme)
    commands += re.findall(r"(?m)^tilecast (.+)", "\n".join(ANY_BLOCK.findall(tutorial)))
    return sorted({each for each in commands if not re.search(r"\b[A-Z]+\.\w+", each)})


@pytest.mark.parametrize("command", first_commands())
def test_a_first_command_runs(command):
    shutil.copytree(REPOSITORY / "examples", "examples")
    assert run("-m", "tilecast", *shlex.split(command)).strip()


@pytest.mark.parametrize("page", TRANSLATIONS, ids=name_of)
def test_a_translation_has_the_same_code_blocks(page):
    chinese, english = (each.read_text("utf-8") for each in (page, TRANSLATIONS[page]))
    assert ANY_BLOCK.findall(english)
    assert ANY_BLOCK.findall(chinese) == ANY_BLOCK.findall(english)


def facts_of(page):
    prose = ANY_BLOCK.sub("", page.read_text("utf-8"))
    paths = ((page.parent / each).resolve() for each in re.findall(r"\]\((?!\w+:)([^)#]+)", prose))
    return {
        "code": set(re.findall(r"`([^`]+)`", prose)),
        "links": {TRANSLATIONS.get(path, path) for path in paths},
        "figures": sorted(re.findall(r"[\d.]+%", prose)),
        "headings": re.findall(r"(?m)^#+ ", prose),
    }


@pytest.mark.parametrize("page", TRANSLATIONS, ids=name_of)
def test_a_translation_keeps_up_with_the_prose(page):
    assert facts_of(page) == facts_of(TRANSLATIONS[page])


def test_generated_files_are_current():
    run(REPOSITORY / "tools" / "generate.py", "--check")
