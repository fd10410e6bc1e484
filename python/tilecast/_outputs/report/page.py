"""The frame that all reports share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

_ASSETS = Path(__file__).parent / "assets"
# The browser itself then refuses every request, so the page behaves the same offline.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)


def page(title: str, body: Sequence[str], data: dict[str, Any], scripts: Sequence[str]) -> str:
    """`body` is HTML. The scripts find `data` under that name."""
    from plotly.offline import get_plotlyjs

    # No text of the user's can then close the script element.
    data_json = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    code = "\n".join(_asset(name) for name in ("common.js", *scripts))
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{_asset('style.css')}</style></head><body>",
            f"<h1>{escape(title)}</h1>",
            *body,
            f'<script id="data" type="application/json">{data_json}</script>',
            f"<script>{get_plotlyjs()}</script>",
            f"<script>{code}</script></body></html>\n",
        ]
    )


def section(heading: str, guide: str, content: str) -> str:
    """`guide` tells a newcomer how to read the section; `content` is HTML."""
    return (
        f'<section><h2>{escape(heading)}</h2><p class="guide">{escape(guide)}</p>'
        f"{content}</section>"
    )


def paragraph(text: str, style: str) -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
