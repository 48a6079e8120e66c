"""What a report is made of. Every string is plain text, which each writer escapes its own way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Heading(NamedTuple):
    text: str
    level: int = 2


class Words(NamedTuple):
    text: str
    label: str = ""  # Stands out in front, as a verdict does.


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]  # The first names the columns.


class Quote(NamedTuple):
    """An agent's own words."""

    text: str


class Code(NamedTuple):
    lines: Sequence[str]
    language: str = "sh"


class Point(NamedTuple):
    trial: int
    branch: str
    value: float | None  # None for a trial that failed.
    low: float | None
    high: float | None


class Plot(NamedTuple):
    metric: str
    higher_is_better: bool
    points: Sequence[Point]
    baselines: dict[str, float]

    @property
    def caption(self) -> str:
        return f"{self.metric} by trial; {'higher' if self.higher_is_better else 'lower'} is better"

    @property
    def branches(self) -> list[str]:
        return list(dict.fromkeys(point.branch for point in self.points))

    @property
    def scores(self) -> list[float]:
        return [point.value for point in self.points if point.value is not None]

    def span(self) -> tuple[float, float]:
        """The values to show. One wild trial must not flatten all the others into a line."""
        values = sorted([*self.scores, *self.baselines.values()], reverse=self.higher_is_better)
        best, middle = values[0], values[len(values) // 2]
        reach = max(10 * abs(middle - best), abs(best) / 2)
        worst = [value for value in values if abs(value - best) <= reach][-1]
        low, high = sorted((best, worst))
        return (
            (low, high)
            if low < high
            else (low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20)
        )


Block = Heading | Words | Table | Quote | Code | Plot
