"""What tilecast has to say against a program."""

from __future__ import annotations

from dataclasses import dataclass

from tilecast._errors import Located, warn


@dataclass(frozen=True)
class Finding:
    """One probable mistake. `str()` gives its place and message, as in `result.warnings`."""

    kind: str  # such as "overflow" or "race"
    file: str  # empty where no one line is the cause
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.file else self.message


def show(finding: Finding) -> None:
    warn(Located(finding.file, finding.line, finding.message))
