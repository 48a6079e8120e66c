"""Where things go in a chart, in percent, so that it fits any width with no script."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

_TIME_STEPS_S = (1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> Scale:
        known = [value for value in values if value is not None] or [0]
        margin = (max(known) - min(known)) * 0.04 or 1
        return cls(min(known) - margin, max(known) + margin)

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1)
        return round(100 * min(max(share, 0), 1), 2)

    def ticks(self, about: int = 4) -> list[float]:
        """At round values."""
        rough = (self.high - self.low) / about or 1
        power = 10 ** math.floor(math.log10(rough))
        return self._every(next(k * power for k in (1, 2, 5, 10) if k * power >= rough))

    def times(self, about: int = 5) -> list[float]:
        rough = (self.high - self.low) / about
        return self._every(next((step for step in _TIME_STEPS_S if step >= rough), rough))

    def _every(self, step: float) -> list[float]:
        return [k * step for k in range(math.ceil(self.low / step), int(self.high // step) + 1)]


def bands(
    times: Sequence[float], series: Mapping[str, Sequence[float]], x: Scale, y: Scale
) -> dict[str, str]:
    """The outline of each series, stacked on those before it."""
    outlines, floor = {}, [0.0] * len(times)
    for name, values in series.items():
        top = [below + value for below, value in zip(floor, values, strict=True)]
        corners = [*zip(times, top, strict=True), *reversed(list(zip(times, floor, strict=True)))]
        outlines[name] = " ".join(f"{x(at)},{100 - y(value):.2f}" for at, value in corners)
        floor = top
    return outlines
