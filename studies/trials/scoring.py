"""Scores predictions, outside the sandbox that made them. It runs in a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from openlab.ledger.objects import Objects
from openlab.studies.data.materialise import to_bytes
from openlab.studies.data.split import FOLD, HOLDOUT, UNIT
from openlab.studies.plans.plan import START, Plan
from openlab.studies.plans.seal import Sealed
from openlab.studies.statistics import batches, paired
from openlab.studies.statistics.losses import LOSSES, Guess, Truth
from openlab.studies.statistics.metrics import METRICS
from openlab.studies.trials import baselines, predictions

Json = dict[str, Any]
_HOLDOUT_ROWS_MIN = 2 * batches.TEST_BATCHES  # Or batch totals would be single rows' losses.


class _Scored:
    """The rows that are scored, among all that the baselines may use."""

    def __init__(self, study: Sealed, rows: pd.DataFrame, is_scored: np.ndarray) -> None:
        self.study, plan = study, study.plan
        self.units, self.classes = rows[UNIT].to_numpy()[is_scored], []
        y, scale = rows[plan.data.target], np.ones(1)
        if plan.has_classes:
            numbers, classes = pd.factorize(y, sort=True)
            y, self.classes = pd.Series(numbers, y.index), classes.tolist()
        else:
            y = y.astype(float)
            scale = baselines.scale(y, rows, is_scored, plan) if plan.is_temporal else scale
        self.truth = Truth(y.to_numpy()[is_scored], scale, np.array(plan.evaluation.quantiles))
        self.baselines = {
            name: self._losses(baselines.guess(name, y, rows, is_scored, plan))
            for name in plan.evaluation.baselines
            if name != START
        }

    def losses(self, values: Sequence[Any]) -> pd.DataFrame:
        values = predictions.counted(self.study, values, len(self.units))
        return self._losses(predictions.as_guess(self.study, values, self.classes))

    def _losses(self, guess: Guess) -> pd.DataFrame:
        losses = {name: LOSSES[name](self.truth, guess) for name in self.study.plan.metrics}
        return pd.DataFrame({UNIT: self.units, **losses})

    def summary(self, losses: pd.DataFrame) -> Json:
        plan = self.study.plan
        primary = losses[plan.evaluation.metric].to_numpy()
        return {
            "metric": plan.evaluation.metric,
            "metrics": intervals(losses),
            "baselines": {name: intervals(each) for name, each in self.baselines.items()},
            "too_few_rows": batches.are_too_few(primary, self.units, plan.is_temporal),
        }


def trial(objects: Objects, study: Sealed, rows: pd.DataFrame, values: Sequence[Any]) -> Json:
    """The scores for a `result` node. Per-row losses are stored, for later tests."""
    scored = _Scored(study, rows, (rows[FOLD] >= 0).to_numpy())
    losses = scored.losses(values)
    return {
        **scored.summary(losses),
        "losses": objects.put(to_bytes(losses)),
        "baseline_losses": {n: objects.put(to_bytes(b)) for n, b in scored.baselines.items()},
        "scored": study.scored(),
        "in_time": study.plan.is_temporal,
    }


def holdout(
    study: Sealed,
    rows: pd.DataFrame,
    values: Sequence[Any],
    start_values: Sequence[Any] | None = None,
) -> Json:
    """The scores of a look. No row's loss is kept: batch totals are enough for a paired test."""
    scored = _Scored(study, rows, (rows[FOLD] == HOLDOUT).to_numpy())
    losses = scored.losses(values)
    if start_values is not None:
        scored.baselines[START] = scored.losses(start_values)
    summary = scored.summary(losses)
    summary["too_few_rows"] |= len(losses) < _HOLDOUT_ROWS_MIN
    totals = None if summary["too_few_rows"] else _totals(losses, scored.baselines, study.plan)
    return {**summary, "totals": totals, "scored": study.scored("holdout")}


def _totals(losses: pd.DataFrame, others: Mapping[str, pd.DataFrame], plan: Plan) -> Json:
    units = losses[UNIT].to_numpy()

    def of(values: np.ndarray) -> list[float]:
        return list(paired.totals(values, units).tolist())

    def are_too_few(other: pd.DataFrame, metric: str) -> bool:
        gains = (other[metric] - losses[metric]).to_numpy()
        return batches.are_too_few(gains, units, plan.is_temporal)

    return {
        "rows": of(np.ones(len(units))),
        "model": {metric: of(losses[metric].to_numpy()) for metric in plan.metrics},
        # A baseline is left out where the rows are too few for the correlation of the gains on it.
        "baselines": {
            name: {m: of(other[m].to_numpy()) for m in plan.metrics if not are_too_few(other, m)}
            for name, other in others.items()
        },
    }


def intervals(losses: pd.DataFrame) -> dict[str, dict[str, float]]:
    summary = {}
    for name in losses.columns.drop(UNIT):
        metric = METRICS[name]
        mean = batches.interval(losses[name].to_numpy(), losses[UNIT].to_numpy())
        value, *ends = map(metric.value, np.clip(mean, metric.loss_min, metric.loss_max).tolist())
        summary[name] = {"value": value, "low": min(ends), "high": max(ends)}
    return summary
