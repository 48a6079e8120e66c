"""Puts runs side by side, row by row: a trial's seeds, or two results. It runs in a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from openlab.deferred import Deferred
from openlab.ledger.objects import Objects
from openlab.studies.nodes import UNIT, Direction, Estimate, Seeds
from openlab.studies.statistics import metrics
from openlab.studies.trials.references import Side

if TYPE_CHECKING:
    from openlab.studies.data import materialise
    from openlab.studies.statistics import batches
    from openlab.studies.trials import scoring
else:  # Scores without rows, as an objective's are, need none of their libraries.
    materialise = Deferred("openlab.studies.data.materialise")
    batches = Deferred("openlab.studies.statistics.batches")
    scoring = Deferred("openlab.studies.trials.scoring")

_ROUNDING = 1e-6  # Of the mean loss.


def merged(objects: Objects, runs: Sequence[Seeds], direction: Direction) -> Seeds:
    """The scores over all their seeds. A row's loss is its mean over them."""
    sides = [Side("", run) for run in runs]
    shared = [m for m in runs[0]["metrics"] if all(m in run["metrics"] for run in runs)]
    by_seed = {m: [v for side in sides for v in side.by_seed(m)] for m in shared}
    if not runs[0].get("losses"):
        means: dict[str, Estimate] = {
            m: {**runs[0]["metrics"][m], "value": fmean(by_seed[m])} for m in by_seed
        }
        return {"by_seed": by_seed, "metrics": means}
    names, losses = list(by_seed), materialise.load(objects, runs[0]["losses"])
    total = sum(
        materialise.load(objects, side.scores["losses"])[names] * side.seeds for side in sides
    )
    losses[names] = total / sum(side.seeds for side in sides)
    stored = objects.put(materialise.to_bytes(losses))
    return {
        "by_seed": by_seed,
        "metrics": scoring.intervals(losses, direction),
        "losses": stored,
    }


def gains(
    objects: Objects, mine: Seeds, others: Mapping[str, Seeds], name: str, direction: Direction
) -> dict[str, Estimate]:
    """On each of the others, in the metric's own units. Without rows, a gain has no interval."""
    metric, found = metrics.named(name, direction), dict[str, Estimate]()
    sign = 1 if metric.higher_is_better else -1
    ours = materialise.load(objects, mine["losses"]) if "losses" in mine else None
    for key, other in others.items():
        theirs = other["metrics"][name]["value"]
        gain = sign * (mine["metrics"][name]["value"] - theirs) + 0.0  # Never minus zero.
        found[key] = {"value": gain, "low": None, "high": None}
        if ours is not None and "losses" in other:
            fall = (materialise.load(objects, other["losses"])[name] - ours[name]).to_numpy()
            _, *ends = batches.interval(fall, ours[UNIT].to_numpy())
            low, high = (sign * (metric.value(metric.mean_loss(theirs) - e) - theirs) for e in ends)
            found[key] = {"value": gain, "low": min(gain, low), "high": max(gain, high)}
    return found


def match(objects: Objects, one: Seeds, other: Seeds, metric: str) -> bool:
    """Row by row, up to rounding. A score that has no rows is compared itself."""
    if not one.get("losses"):
        first, second = (run["metrics"][metric]["value"] for run in (one, other))
        return abs(first - second) <= _ROUNDING * abs(first)
    tables = (materialise.load(objects, run["losses"]) for run in (one, other))
    a, b = (table.drop(columns=UNIT).to_numpy() for table in tables)
    return bool((abs(a - b) <= _ROUNDING * abs(a).mean(axis=0)).all())
