"""A preprocessed source, and the little of C++'s syntax that rewriting it needs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

INCLUDE_DIR = Path(__file__).with_name("include")
if not INCLUDE_DIR.is_dir():  # running from a checkout
    INCLUDE_DIR = Path(__file__).resolve().parents[3] / "ascendc" / "include"

_SKIPPED = re.compile(
    r'"(?<=R")([^\s()"\\]*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*"'
    r"|'(?:(?<![0-9A-Fa-f]')|(?<=u8'))(?:[^'\\\n]|\\.)+'"  # but no separator of digits
    r"|\#(?<![^\n]\#)[^\n]*"
)
_RAW_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LINE_MARKER = re.compile(r'\n# \d+ "((?:[^"\\\n]|\\.)*)"((?: \d)*)(?=\n)')
_BRACKETS = {
    **dict.fromkeys("()", re.compile(r"[()]")),
    **dict.fromkeys("{}", re.compile(r"[{}]")),
    **dict.fromkeys("<>", re.compile(r"[()<;{}]|(?<!-)>")),
}
_MOST_NAME_LENGTH = 20_000  # with its template arguments

Edit = tuple[int, int, str]  # the text from one place up to another, and what replaces it


class Unit:
    """One source file, preprocessed. Its three texts have the same places."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = masked(text)
        self.files: set[str] = set()  # the user's
        is_own: dict[str, bool] = {}
        parts, done, keeps = [], 0, False
        for marker in [*_LINE_MARKER.finditer(text), None]:
            end = marker.start() if marker else len(text)
            parts.append(self.code[done:end] if keeps else " " * (end - done))
            done = end
            if marker:
                # Only a file's first marker tells: a system macro flags the file that uses it.
                name, is_system = marker[1], "3" in marker[2]
                if name not in is_own:
                    path = _unescaped(name)
                    is_own[name] = not (is_system or is_ours(path) or name.startswith("<"))
                    self.files.update([path] if is_own[name] else [])
                keeps = is_own[name]
        self.own = "".join(parts)  # `code`, with blanks for the system's headers and ours

    def written_code(self) -> str:
        """The user's files as they are saved, with the branches that the preprocessor drops."""
        paths = (Path(name) for name in self.files if os.path.isfile(name))
        return " ".join(_RAW_COMMENTS.sub(" ", path.read_text("latin-1")) for path in paths)


def is_ours(file: str) -> bool:
    return file.startswith(f"{INCLUDE_DIR}{os.sep}")


def _unescaped(name: str) -> str:
    def byte_of(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8)]) if found[1] else found[2]

    return os.fsdecode(re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", byte_of, os.fsencode(name)))


def masked(text: str) -> str:
    """With blanks in place of literals and line markers, so that a search finds only code."""
    return _SKIPPED.sub(
        lambda found: "\n".join(" " * len(line) for line in found[0].split("\n")), text
    )


def partner(code: str, place: int, step: int = 1) -> int:
    """The bracket that matches the one at `place`; or the end of the text."""
    opener, depth, parentheses = code[place], 0, 0
    pattern = _BRACKETS[opener]
    brackets: Iterable[re.Match[str]] = pattern.finditer(code, place)
    if step < 0:
        start = max(place - _MOST_NAME_LENGTH, 0)
        brackets = reversed([*pattern.finditer(code, start, place + 1)])
    for found in brackets:
        if opener in "<>" and found[0] not in "<>":  # in parentheses, < and > compare
            parentheses += (found[0] == "(") - (found[0] == ")")
        elif parentheses == 0:
            depth += 1 if found[0] == opener else -1
            if depth == 0:
                return found.start()
    return len(code) if step > 0 else 0


def end_before(code: str, place: int) -> int:
    """Where the code before `place` ends, without the blanks between them."""
    while place > 0 and code[place - 1].isspace():
        place -= 1
    return place


def split_list(code: str) -> list[str]:
    """The items between commas, where brackets hold an item together."""
    items, depth = [""], 0
    for letter in code:
        depth += (letter in "<([{") - (letter in ">)]}")
        if letter == "," and depth == 0:
            items.append("")
        else:
            items[-1] += letter
    return [" ".join(item.split()) for item in items if item.strip()]


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Lines keep their numbers: what is replaced leaves its line ends and markers behind."""
    parts, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start >= done:
            parts += [text[done:start], replacement, *re.findall(r"\n(?:# .*)?", text[start:end])]
            done = end
    return "".join([*parts, text[done:]])
