"""Makes the two READMEs the manual's front pages, and corrects its search for Chinese."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
FRONT_PAGES = {"index.md": "README.md", "zh/index.md": "README.zh-CN.md"}
_PAGE_OF = {source: page for page, source in FRONT_PAGES.items()}
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^()#\s]+\.(?:md|png)")
_WORD_END_LOOP = re.compile(r"(for\(let (\w)=\w\+1;\2)<(\w\.length;\2\+\+\)\w\.slice\(\w,\2\)in )")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for page, source in FRONT_PAGES.items():
        files.append(File.generated(config, page, content=(ROOT / source).read_text("utf-8")))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written for the repository's folders."""
    name = page.file.src_uri
    source_folder = posixpath.dirname(FRONT_PAGES.get(name, f"docs/{name}"))

    def in_manual(link: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(source_folder, link[0]))
        target = _PAGE_OF.get(path) or posixpath.relpath(path, "docs")
        return posixpath.relpath(target, posixpath.dirname(name) or ".")

    return _RELATIVE_LINK.sub(in_manual, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    """Material's search drops the last word of a Chinese query, and calls the others missing."""
    for worker in Path(config.site_dir).glob("assets/javascripts/workers/search.*.js"):
        code = _WORD_END_LOOP.sub(r"\1<=\3", worker.read_text("utf-8"))
        worker.write_text(code.replace('.join("* ")', '.join(" ")'), "utf-8")
