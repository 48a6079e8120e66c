"""Scores a trial's predictions, outside its sandbox. It runs in a worker."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.nodes import digest
from openlab.ledger.objects import Objects
from openlab.sandbox.compute.job import output_of
from openlab.studies.data.materialise import load, to_bytes
from openlab.studies.data.split import FOLD, UNIT
from openlab.studies.plans.plan import Plan
from openlab.studies.plans.seal import Sealed
from openlab.studies.statistics import batches
from openlab.studies.statistics.metrics import METRICS, alongside

_BYTES_A_PREDICTION = 1024
_NUMBER_MAX = 1e100  # Its square must still be finite.


def score(objects: Objects, study: Sealed, folder: Path) -> dict[str, Any]:
    """Returns the scores for the `result` node. Per-row losses are stored, for later tests."""
    plan = study.plan
    rows = load(objects, study.dataset.data["research"])
    is_scored = (rows[FOLD] >= 0).to_numpy()
    scored = rows[is_scored]
    losses = _losses(scored, _predictions(study, folder), plan)
    baselines = {
        name: _losses(scored, _baseline(name, rows, plan)[is_scored], plan)
        for name in plan.evaluation.baselines
    }
    return {
        "metric": plan.evaluation.metric,
        "metrics": _summary(losses),
        "baselines": {name: _summary(each) for name, each in baselines.items()},
        "losses": objects.put(to_bytes(losses)),
        "baseline_losses": {name: objects.put(to_bytes(each)) for name, each in baselines.items()},
        "scored": digest("scored", [study.dataset.data["research"], plan.data.target]),
    }


def _predictions(study: Sealed, folder: Path) -> pd.Series:
    values: list[Any] = []
    for index, step in enumerate(study.dataset.data["steps"]):
        try:
            limit = _BYTES_A_PREDICTION * step["owes"]
            given = json.loads(
                files.read_inside(output_of(folder, str(index)), "predictions.json", limit)
            )
        except (OSError, ValueError, RecursionError):
            raise _unusable(study, "ended without its predictions") from None
        if not isinstance(given, list) or len(given) != step["owes"]:
            raise _unusable(study, f"did not give one prediction for each of {step['owes']} rows")
        values += given
    if not all(isinstance(value, str | int | float) for value in values):
        raise _unusable(study, "predicted something that is neither a number nor a class")
    predictions = pd.Series(values, dtype=object)
    if not study.plan.has_classes:
        predictions = pd.to_numeric(predictions, errors="coerce").astype(float)
        predictions = predictions.where(predictions.abs() < _NUMBER_MAX)
    if bad := int(predictions.isna().sum()):
        raise _unusable(study, f"predicted NaN, infinity or text for {bad} of {len(values)} rows")
    return predictions


def _unusable(study: Sealed, what: str) -> Refusal:
    return Refusal(
        "study-code-failed",
        f"{study.name}/model.py {what}",
        "There is no score, and the trial is spent.",
        "Have predict(X) return one finite value for each row of X.",
    )


def _baseline(name: str, rows: pd.DataFrame, plan: Plan) -> pd.Series:
    y, folds = rows[plan.data.target], rows[FOLD]
    if name == "constant":
        return folds.map({fold: _typical(y[folds != fold], plan) for fold in folds.unique()})
    series = y.groupby(rows[plan.data.group]) if plan.data.group else y
    back = plan.evaluation.season if name == "seasonal" else 1
    # A series that is too young to look that far back falls back on what there is.
    return series.shift(back).fillna(series.shift(1)).fillna(_typical(y[folds < 0], plan))


def _typical(y: pd.Series, plan: Plan) -> Any:
    """The constant that does best on the primary metric."""
    if plan.has_classes:
        return y.mode().iloc[0]
    return y.median() if plan.evaluation.metric == "mae" else y.mean()


def _losses(scored: pd.DataFrame, predictions: pd.Series, plan: Plan) -> pd.DataFrame:
    kind = object if plan.has_classes else float
    y, guess = scored[plan.data.target].to_numpy(kind), predictions.to_numpy(kind)
    losses = {name: METRICS[name].loss(y, guess) for name in alongside(plan.evaluation.metric)}
    return pd.DataFrame({UNIT: scored[UNIT].to_numpy(), **losses})


def _summary(losses: pd.DataFrame) -> dict[str, dict[str, float]]:
    summary = {}
    for name in losses.columns.drop(UNIT):
        metric = METRICS[name]
        mean = batches.interval(losses[name].to_numpy(), losses[UNIT].to_numpy())
        value, *ends = (metric.value(float(np.clip(end, 0, metric.loss_max))) for end in mean)
        summary[name] = {"value": value, "low": min(ends), "high": max(ends)}
    return summary
