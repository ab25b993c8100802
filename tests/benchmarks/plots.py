"""Results as small SVG line plots."""

import math
from collections.abc import Callable
from html import escape
from pathlib import Path

from results import Results
from scaler import our_table
from sections import STREAMS

Curves = dict[str, list[tuple[float, float]]]
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888"]
LEFT, RIGHT, TOP, BOTTOM = 60, 470, 40, 290


def _axis(
    values: list[float], start: int, end: int
) -> tuple[Callable[[float], float], list[float]]:
    """A logarithmic axis: where a value lies, and the ticks."""
    ticks = [step * 10.0**power for power in range(-4, 9) for step in (1, 2, 5)]
    low = max(tick for tick in ticks if tick <= min(values))
    high = min(tick for tick in ticks if tick > max(values))
    return (
        lambda value: round(start + (end - start) * math.log(value / low, high / low), 1),
        [tick for tick in ticks if low <= tick <= high],
    )


def _text(x: float, y: float, words: str, anchor: str = "middle", color: str = "black") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{color}">{escape(words)}</text>'


def _svg(title: str, x_name: str, curves: Curves) -> str:
    points = [point for curve in curves.values() for point in curve]
    x_at, x_ticks = _axis([x for x, _ in points], LEFT, RIGHT)
    y_at, y_ticks = _axis([y for _, y in points], BOTTOM, TOP)
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="335" font-size="12" '
        + 'font-family="sans-serif"><rect width="620" height="335" fill="white"/>',
        _text(LEFT, TOP - 16, title, "start"),
        _text((LEFT + RIGHT) / 2, BOTTOM + 36, x_name),
    ]
    for tick in x_ticks:
        parts.append(f'<path d="M{x_at(tick)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        parts.append(_text(x_at(tick), BOTTOM + 16, f"{tick:g}"))
    for tick in y_ticks:
        parts.append(f'<path d="M{LEFT} {y_at(tick)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(_text(LEFT - 6, y_at(tick) + 4, f"{tick:g}", "end"))
    for index, (name, curve) in enumerate(curves.items()):
        color = COLORS[index % len(COLORS)]
        line = " ".join(f"{x_at(x)},{y_at(y)}" for x, y in sorted(curve))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>')
        parts.append(_text(RIGHT + 12, TOP + 12 + 18 * index, name, "start", color))
    return "\n".join([*parts, "</svg>\n"])


def write(results: Results, folder: Path) -> None:
    streams: Curves = {}
    scaling: Curves = {}
    for figure in results.figures:
        if not figure.samples or figure.median <= 0:
            continue
        if figure.table == STREAMS and figure.column.endswith(", fps"):
            name = figure.column.removesuffix(", fps")
            streams.setdefault(name, []).append((int(figure.row), figure.median))
        elif figure.table == our_table(8):
            megapixels = math.prod(map(int, figure.row.split("x"))) / 1e6
            scaling.setdefault(figure.column, []).append((megapixels, figure.median))
    card = results.about.get("GPU", "")
    if streams:
        (folder / "streams.svg").write_text(_svg(f"Frames a second, {card}", "streams", streams))
    if scaling:
        title = f"{our_table(8)}, {card}"
        (folder / "scaler.svg").write_text(_svg(title, "megapixels of input", scaling))
