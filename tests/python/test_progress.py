"""Progress bars."""

import sys

from tilecast._base import progress


def test_whole_counts_show_without_a_fraction(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.ProgressBar("Candidates", 18) as bar:
        bar.advance()
    assert " 1/18 " in capsys.readouterr().err
