"""What the benchmark found: figures, each in a cell of a table, and their form in JSON."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path


class Failure(Exception):
    """A case that should have given a figure and did not."""


@dataclass
class Figure:
    table: str
    row: str
    column: str
    samples: list[float] = field(default_factory=list)
    at_most: float | None = None
    at_least: float | None = None
    error: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def has_target(self) -> bool:
        return self.at_most is not None or self.at_least is not None

    @property
    def meets_target(self) -> bool:
        return (
            bool(self.samples)
            and (self.at_most is None or self.median <= self.at_most)
            and (self.at_least is None or self.median >= self.at_least)
        )


@dataclass
class Results:
    about: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    section_seconds: dict[str, float] = field(default_factory=dict)

    def add(
        self,
        table: str,
        row: str,
        column: str,
        measure: Callable[[], Sequence[float]],
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        """Calls `measure` at once. Whatever goes wrong in it fails this figure and no other."""
        figure = Figure(table, row, column, at_most=at_most, at_least=at_least)
        try:
            figure.samples = [float(f"{sample:.6g}") for sample in measure()]
        except Exception as error:
            figure.error = str(error) if isinstance(error, Failure) else repr(error)
        self.figures.append(figure)

    def find(self, table: str, row: str, column: str) -> Figure | None:
        """The figure in that cell, if it has a value."""
        for figure in self.figures:
            if (figure.table, figure.row, figure.column) == (table, row, column) and figure.samples:
                return figure
        return None

    @property
    def failures(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.error]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        stored = json.loads(path.read_text())
        return Results(**{**stored, "figures": [Figure(**item) for item in stored["figures"]]})
