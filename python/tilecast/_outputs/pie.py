"""A pie chart as one small page of SVG. Plotly's bundle would cost more than the simulation."""

from __future__ import annotations

import math
from html import escape

_COLOURS = (
    "#4269d0",
    "#efb118",
    "#ff725c",
    "#6cc5b0",
    "#3ca951",
    "#ff8ab7",
    "#a463f2",
    "#97bbf5",
    "#9c6b4e",
    "#9498a0",
)
_SIZE_PX = 500
_RADIUS_PX = 230
_LEAST_SHARE_LABELLED = 0.04


def _point(turns: float, radius_px: float) -> tuple[float, float]:
    angle = 2 * math.pi * turns
    return round(_SIZE_PX / 2 + radius_px * math.sin(angle), 2), round(
        _SIZE_PX / 2 - radius_px * math.cos(angle), 2
    )


def _wedge(start: float, share: float) -> str:
    """Two arcs, since one cannot draw a full circle."""
    first, middle, last = (
        "{} {}".format(*_point(start + share * part, _RADIUS_PX)) for part in (0, 0.5, 1)
    )
    arc = f"A{_RADIUS_PX} {_RADIUS_PX} 0 0 1"
    return f"M{_SIZE_PX / 2} {_SIZE_PX / 2} L{first} {arc} {middle} {arc} {last} Z"


def pie_page(title: str, cycles_by_name: dict[str, int]) -> str:
    total = sum(cycles_by_name.values()) or 1
    shapes, legend = [], []
    start = 0.0
    for place, (name, cycles) in enumerate(
        sorted(cycles_by_name.items(), key=lambda item: -item[1])
    ):
        share, colour = cycles / total, _COLOURS[place % len(_COLOURS)]
        label = f"{escape(name)}: {cycles:,} cycles, {share:.1%}"
        shapes.append(
            f'<path d="{_wedge(start, share)}" fill="{colour}" '
            f'stroke="white"><title>{label}</title></path>'
        )
        if share >= _LEAST_SHARE_LABELLED:
            x, y = _point(start + share / 2, _RADIUS_PX * 0.7)
            shapes.append(f'<text x="{x}" y="{y}" text-anchor="middle">{share:.0%}</text>')
        legend.append(f'<li><span style="color:{colour}">&#9632;</span> {label}</li>')
        start += share
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta '
        f'charset="utf-8"><title>{escape(title)}</title></head>\n'
        f'<body style="font-family:sans-serif"><h2>{escape(title)}</h2>\n'
        '<div style="display:flex;flex-wrap:wrap;align-items:center">\n'
        f'<svg width="{_SIZE_PX}" height="{_SIZE_PX}" role="img">{"".join(shapes)}</svg>\n'
        f'<ul style="list-style:none;line-height:1.6">{"".join(legend)}</ul></div></body></html>\n'
    )
