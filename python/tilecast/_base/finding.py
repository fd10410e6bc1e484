"""What tilecast has to say against a program."""

from __future__ import annotations

from dataclasses import dataclass

from tilecast._errors import Located, warn


@dataclass(frozen=True)
class Finding:
    """A probable mistake in a kernel, or a note on its result. `str()` gives the place and text.

    Attributes:
        kind: A short name, such as "overflow" or "race". All kinds are in docs/rules.md.
        file: The script or source file. It is empty if no single line is the cause.
        line: The line in that file.
        message: What is wrong, and how to fix it.
    """

    kind: str
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.file else self.message


def show(finding: Finding) -> None:
    warn(Located(finding.file, finding.line, finding.message))
