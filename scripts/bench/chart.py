"""Draws the rows that have a peer as groups of bars, each group scaled to its fastest sample."""

from html import escape
from statistics import median
from typing import Any

from scripts.bench.engine import COILD, CTRANSLATE, LLAMA

COLOURS = {COILD: "#0b6fb8", LLAMA: "#e69f00", CTRANSLATE: "#8c8c8c"}
WIDTH, LEFT, LONGEST_BAR, BAR_HEIGHT, GROUP_GAP = 760, 250, 440, 15, 12


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, engine: str) -> str:
    size = f'width="{width:.0f}" height="{BAR_HEIGHT - 2}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{COLOURS[engine]}"/>'


def bar(y: float, column: Any, scale: float) -> list[str]:
    samples = column["samples"]
    low, high = LEFT + min(samples) * scale, LEFT + max(samples) * scale
    return [
        box(LEFT, y, median(samples) * scale, column["engine"]),
        f'<path d="M{low:.0f} {y + BAR_HEIGHT / 2 - 1}H{high:.0f}" stroke="#222"/>',
        text(high + 6, y + 11, f"{median(samples):,.0f}"),
    ]


def svg(rows: list[Any]) -> str:
    shapes = [text(12, 20, "Tokens a second: medians, with a line from the lowest to the highest")]
    for place, engine in enumerate(COLOURS):
        x = LEFT + 110 * place
        shapes += [box(x, 32, 13, engine), text(x + 18, 43, engine)]
    y = 60
    for row in rows:
        peers = [rival for rival in row["rivals"] if rival["engine"] in (LLAMA, CTRANSLATE)]
        columns = [row["coild"], *peers]
        if len(columns) == 1:
            continue
        scale = LONGEST_BAR / max(max(column["samples"]) for column in columns)
        shapes.append(text(LEFT - 10, y + len(columns) * BAR_HEIGHT / 2 + 3, row["title"], "end"))
        for column in columns:
            shapes += bar(y, column, scale)
            y += BAR_HEIGHT
        y += GROUP_GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
            f'viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12" fill="#222">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
