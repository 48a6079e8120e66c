"""The metrics, by name. Each is a function of the mean of a per-row loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Metric(NamedTuple):
    loss: Callable[[Any, Any], Any]  # Of arrays of targets and predictions. Lower is better.
    value: Callable[[float], float] = float  # From the mean loss.
    mean_loss: Callable[[float], float] = float  # The inverse of `value`.
    for_classes: bool = False
    higher_is_better: bool = False
    loss_max: float = math.inf

    def is_better(self, one: float, other: float) -> bool:
        return one > other if self.higher_is_better else one < other


METRICS = {
    "mae": Metric(lambda y, guess: abs(y - guess)),
    "rmse": Metric(lambda y, guess: (y - guess) ** 2, math.sqrt, lambda v: max(v, 0) ** 2),
    "accuracy": Metric(
        lambda y, guess: (y != guess).astype(float),
        lambda loss: 1 - loss,
        lambda value: 1 - value,
        for_classes=True,
        higher_is_better=True,
        loss_max=1,
    ),
}


def alongside(primary: str) -> list[str]:
    """The metrics that a study computes, with its primary one first."""
    kin = [name for name, m in METRICS.items() if m.for_classes == METRICS[primary].for_classes]
    return sorted(kin, key=lambda name: name != primary)
