"""The metrics, by name. Each is a function of the mean of a per-row loss, from `losses.py`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Literal, NamedTuple

# Of one prediction. With `own`, it is whatever the person's evaluator takes.
Form = Literal["number", "quantiles", "class", "probabilities", "own"]
_POINT_OF: dict[Form, Form] = {"quantiles": "number", "probabilities": "class"}


class Metric(NamedTuple):
    form: Form
    value: Callable[[float], float] = float  # From the mean loss.
    mean_loss: Callable[[float], float] = float  # The inverse of `value`.
    higher_is_better: bool = False
    loss_max: float = math.inf
    needs_time: bool = False
    loss_min: float = 0

    @property
    def for_classes(self) -> bool:
        return self.form in ("class", "probabilities", "own")

    def is_better(self, one: float, other: float) -> bool:
        return one > other if self.higher_is_better else one < other


def _share(form: Form, loss_max: float = 1) -> Metric:
    """A metric whose best is 1."""
    return Metric(form, lambda loss: 1 - loss, lambda value: 1 - value, True, loss_max)


METRICS = {
    "mae": Metric("number"),
    "rmse": Metric("number", lambda loss: math.sqrt(max(loss, 0)), lambda v: max(v, 0) ** 2),
    "r2": _share("number", math.inf),
    "mase": Metric("number", needs_time=True),
    "pinball": Metric("quantiles"),
    "crps": Metric("quantiles"),
    "accuracy": _share("class"),
    "balanced_accuracy": _share("class"),
    "f1": _share("class"),
    "log_loss": Metric("probabilities"),
    "brier": Metric("probabilities", loss_max=1),
    "auc": _share("probabilities"),
    "loss": Metric("own", loss_min=-math.inf),
    "score": Metric("own", operator.neg, operator.neg, True, loss_min=-math.inf),
}


def alongside(primary: str, is_temporal: bool = True) -> list[str]:
    """The metrics that a study computes, with its primary one first."""
    form = METRICS[primary].form
    if form == "own":
        return [primary]
    kin = [
        name
        for each in (form, _POINT_OF.get(form))
        for name, metric in METRICS.items()
        if metric.form == each and (is_temporal or not metric.needs_time)
    ]
    return sorted(kin, key=lambda name: name != primary)
