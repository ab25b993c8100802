"""Results as Markdown tables."""

from collections.abc import Iterable, Sequence

from results import Figure, Results

# Cells of a table with more figures than this show their median alone.
MAX_FIGURES_WITH_SPREAD = 40


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _value(figure: Figure, spread: bool = True) -> str:
    if figure.error:
        return "FAILED"
    if not figure.samples:
        return "-"
    low, high = number(min(figure.samples)), number(max(figure.samples))
    return number(figure.median) + (f" ({low} to {high})" if spread and low != high else "")


def _target(figure: Figure) -> str:
    if figure.at_most is not None:
        return f"at most {number(figure.at_most)}"
    return f"at least {number(figure.at_least or 0)}"


def _verdict(figure: Figure) -> str:
    return "met" if figure.meets_target else "missed" if figure.samples else "not measured"


def _grid(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |" for line in lines)


def _table(title: str, figures: list[Figure], note: str) -> str:
    spread = len(figures) <= MAX_FIGURES_WITH_SPREAD
    cells = {
        (f.row, f.column): _value(f, spread) + (f"; {_target(f)}: {_verdict(f)}" * f.has_target)
        for f in figures
    }
    columns = list(dict.fromkeys(figure.column for figure in figures))
    rows = dict.fromkeys(figure.row for figure in figures)
    ranges = [(max(f.samples) - min(f.samples)) / f.median for f in figures if any(f.samples[1:])
              and f.median > 0]  # fmt: skip
    if not spread and ranges:
        note += f" The widest range of a case's repeats is {max(ranges):.0%} of its median."
    grid = _grid(["", *columns], ([r, *(cells.get((r, c), "") for c in columns)] for r in rows))
    return "\n\n".join(filter(None, [f"## {title}", note.strip(), grid]))


def markdown(results: Results) -> str:
    parts = [
        "# Benchmark",
        "\n".join(f"- {name}: {value}" for name, value in results.about.items()),
        "Figures are medians, with the range of the repeats in brackets.",
    ]
    if targets := [figure for figure in results.figures if figure.has_target]:
        rows = (
            [f"{f.table}: {f.row}, {f.column}", _value(f), _target(f), _verdict(f)] for f in targets
        )
        parts += ["## Targets", _grid(["what", "measured", "target", ""], rows)]
    for title in dict.fromkeys(figure.table for figure in results.figures):
        figures = [figure for figure in results.figures if figure.table == title]
        parts.append(_table(title, figures, results.notes.get(title, "")))
    if results.left_out:
        parts += ["## Left out", "\n".join(f"- {line}" for line in results.left_out)]
    if results.failures:
        failed = ([f"{f.table}: {f.row}, {f.column}", f.error] for f in results.failures)
        parts += ["## Failed", _grid(["what", "why"], failed)]
    return "\n\n".join(parts) + "\n"
