"""Scores predictions, outside the sandbox that made them. It runs in a worker."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from openlab.errors import Refusal
from openlab.ledger.objects import Objects
from openlab.studies.data.materialise import load, to_bytes
from openlab.studies.data.split import FOLD, HOLDOUT, UNIT
from openlab.studies.nodes import Estimate, Evidence, HoldoutScores, Scores, Totals
from openlab.studies.plans.plan import START, Plan
from openlab.studies.plans.seal import Sealed
from openlab.studies.running.run import Planned
from openlab.studies.statistics import batches, evidence, metrics, paired
from openlab.studies.statistics.losses import LOSSES, Guess, Truth
from openlab.studies.statistics.metrics import Direction
from openlab.studies.trials import predictions

BySeed = Sequence[
    Sequence[Any]
]  # Some code's predictions. It has one list if no seed changes them.
_HOLDOUT_ROWS_MIN = 2 * batches.TEST_BATCHES  # Or batch totals would be single rows' losses.


class _Scored:
    """The rows that are scored, among all that the baselines may use."""

    def __init__(
        self, study: Planned, season: int, rows: pd.DataFrame, is_scored: np.ndarray
    ) -> None:
        self.study, plan = study, study.plan
        self.units, self.classes = rows[UNIT].to_numpy()[is_scored], []
        y, scale = rows[plan.data.target], None
        if plan.has_classes:
            numbers, classes = pd.factorize(y, sort=True)
            y, self.classes = pd.Series(numbers, y.index, name=y.name), classes.tolist()
        else:
            y = y.astype(float)
            scale = plan.kind.scale(plan, y, rows, is_scored)
        levels, folds = np.array(plan.evaluation.quantiles), rows[FOLD].to_numpy()[is_scored]
        scale = np.ones(1) if scale is None else scale
        self.truth = Truth(y.to_numpy()[is_scored], scale, levels, folds, len(self.classes))
        self.metrics = [m for m in plan.metrics if m != "auc" or self.truth.ranked_folds()]
        if plan.evaluation.metric not in self.metrics:
            raise Refusal(
                "bad-plan",
                f"auc cannot be computed: no fold of these rows has two classes of {y.name}",
                "There is no score.",
                "Use log_loss, or a study with more rows of the rare class.",
            )
        self.baselines = {
            name: self.losses(plan.kind.baseline(name, plan, season, y, rows, is_scored))
            for name in plan.evaluation.baselines
            if name != START
        }

    def guess(self, values: Sequence[Any]) -> Guess:
        values = predictions.counted(self.study, values, len(self.units))
        return predictions.as_guess(self.study, values, self.classes)

    def errors(self, guess: Guess) -> np.ndarray | None:
        """With their signs, where the target is a number."""
        plan = self.study.plan
        return None if plan.has_classes or plan.form == "own" else guess.point - self.truth.y

    def losses(self, guess: Guess) -> pd.DataFrame:
        if (plan := self.study.plan).form == "own":  # The evaluator has given each row's value.
            losses = {plan.evaluation.metric: guess.point * plan.primary.mean_loss(1)}
        else:
            losses = {name: LOSSES[name](self.truth, guess) for name in self.metrics}
        return pd.DataFrame({UNIT: self.units, **losses})

    def summary(self, losses: pd.DataFrame) -> Scores:
        plan = self.study.plan
        primary, direction = losses[plan.evaluation.metric].to_numpy(), plan.primary.direction
        return {
            "metric": plan.evaluation.metric,
            "direction": direction,
            "metrics": intervals(losses, direction),
            "baselines": {
                name: intervals(each, direction) for name, each in self.baselines.items()
            },
            "too_few_rows": batches.are_too_few(primary, self.units, plan.in_time),
        }


def on_research_rows(objects: Objects, study: Sealed, values: Sequence[Any]) -> Scores:
    return trial(objects, study, load(objects, study.dataset.data["research"]), values)


def trial(objects: Objects, study: Sealed, rows: pd.DataFrame, values: Sequence[Any]) -> Scores:
    """The scores for a `result` node. Per-row losses are stored, for later tests."""
    scored = _Scored(study, study.season, rows, (rows[FOLD] >= 0).to_numpy())
    guess = scored.guess(values)
    losses, errors = scored.losses(guess), scored.errors(guess)
    return {
        **scored.summary(losses),
        "losses": objects.put(to_bytes(losses)),
        "baseline_losses": {n: objects.put(to_bytes(b)) for n, b in scored.baselines.items()},
        "scored": study.scored(),
        "revisions": study.revisions,
        "in_time": study.plan.in_time,
        "spread": {
            name: batches.spread(losses[name].to_numpy(), scored.units, study.plan.in_time, errors)
            for name in losses.columns.drop(UNIT)
        },
    }


def explored(study: Planned, season: int, rows: pd.DataFrame, values: Sequence[Any]) -> Scores:
    """The scores of a check. Nothing of them is stored here."""
    scored = _Scored(study, season, rows, (rows[FOLD] >= 0).to_numpy())
    return scored.summary(scored.losses(scored.guess(values)))


def unseen(
    study: Sealed, rows: pd.DataFrame, mine: BySeed, rivals: Mapping[str, BySeed]
) -> HoldoutScores:
    """The scores of a look or a retest. No row's loss is kept."""
    scored, plan = (
        _Scored(study, study.season, rows, (rows[FOLD] == HOLDOUT).to_numpy()),
        study.plan,
    )
    runs = [scored.losses(scored.guess(values)) for values in mine]
    others = {name: [losses] for name, losses in scored.baselines.items()}
    for name, each in rivals.items():
        others[name] = [scored.losses(scored.guess(values)) for values in each]
    losses = _mean(runs)
    scored.baselines = {name: _mean(each) for name, each in others.items()}
    summary: HoldoutScores = {**scored.summary(losses), "scored": study.scored("holdout")}
    summary["revisions"] = study.revisions
    summary["too_few_rows"] |= len(losses) < _HOLDOUT_ROWS_MIN
    summary["totals"] = None if summary["too_few_rows"] else _totals(losses, scored.baselines, plan)
    summary["by_seed"] = _by_seed(runs, plan)
    summary["baselines_by_seed"] = {name: _by_seed(others[name], plan) for name in rivals}
    summary["evidence"] = {
        name: dict(_evidence(runs, each, plan, name in rivals)) for name, each in others.items()
    }
    return summary


def _mean(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(runs).groupby(level=0).mean().assign(**{UNIT: runs[0][UNIT]})


def _by_seed(runs: Sequence[pd.DataFrame], plan: Plan) -> dict[str, list[float]]:
    scales = {n: metrics.named(n, plan.primary.direction) for n in runs[0].columns.drop(UNIT)}
    return {n: [scale.value(float(run[n].mean())) for run in runs] for n, scale in scales.items()}


def _evidence(
    mine: Sequence[pd.DataFrame], theirs: Sequence[pd.DataFrame], plan: Plan, has_code: bool
) -> Iterator[tuple[str, Evidence]]:
    units = mine[0][UNIT].to_numpy()
    for metric in mine[0].columns.drop(UNIT):
        ours, other = (np.array([run[metric] for run in side]) for side in (mine, theirs))
        if found := evidence.of_rows(ours, other, units, plan.in_time, has_code):
            yield metric, found


def _totals(losses: pd.DataFrame, others: Mapping[str, pd.DataFrame], plan: Plan) -> Totals:
    units, names = losses[UNIT].to_numpy(), losses.columns.drop(UNIT)

    def of(values: np.ndarray) -> list[float]:
        return list(paired.totals(values, units).tolist())

    def are_too_few(other: pd.DataFrame, metric: str) -> bool:
        gains = (other[metric] - losses[metric]).to_numpy()
        return batches.are_too_few(gains, units, plan.in_time)

    return {
        "rows": of(np.ones(len(units))),
        "model": {metric: of(losses[metric].to_numpy()) for metric in names},
        # A baseline is left out where the rows are too few for the correlation of the gains on it.
        "baselines": {
            name: {m: of(other[m].to_numpy()) for m in names if not are_too_few(other, m)}
            for name, other in others.items()
        },
    }


def intervals(losses: pd.DataFrame, direction: Direction | None) -> dict[str, Estimate]:
    summary: dict[str, Estimate] = {}
    for name in losses.columns.drop(UNIT):
        metric = metrics.named(name, direction)
        mean = batches.interval(losses[name].to_numpy(), losses[UNIT].to_numpy())
        value, *ends = map(metric.value, np.clip(mean, metric.loss_min, metric.loss_max).tolist())
        summary[name] = {"value": value, "low": min(ends), "high": max(ends)}
    return summary
