"""What a study can hope to show, known once `start` has been scored: before any trial is spent."""

from __future__ import annotations

import math
import statistics

from typing_extensions import TypedDict

from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.looks import retests
from openlab.studies.nodes import RETESTED, Scores
from openlab.studies.plans.seal import Sealed
from openlab.studies.statistics import power
from openlab.studies.statistics.metrics import named
from openlab.studies.trials import start
from openlab.studies.trials.references import Side

RACERS, RACE_SEEDS = 3, 2  # A night runs its few best results on this many further seeds.
NIGHT_SHARE = 0.25  # The most of a night that is kept back for confirming.
_MARGIN = 1.25  # No two runs take the same time.
_SPARE_S = 60  # For what a run's own time leaves out, such as laying out its files and scoring it.
_ENDING_S = 60  # For the agents and their trials to end.
_ON_ALL_ROWS = 0.025  # The level of the test where there is no reserve.
_T_OF_AN_INTERVAL = 2.262  # Of the ten batches that a score's interval is made from.


class Noise(TypedDict):
    """How far `start`'s score moves by chance, as standard deviations. None is not measured."""

    rows: float | None
    seeds: float | None


class Outlook(TypedDict):
    noise: Noise | None
    detectable_gain: float | None  # The smallest that the next verdict finds four times in five.
    confirm_seconds: float | None  # To race a hypothesis's best results, and retest the winner.


def of(record: Record, study: Sealed | None, metric: str | None = None) -> Outlook:
    node = start.of(record, study) if study else None
    name = metric or (study.plan.evaluation.metric if study else "")
    if study is None or node is None or name not in node.data.get("metrics", ()):
        return {"noise": None, "detectable_gain": None, "confirm_seconds": None}
    side, plan = Side.of(record, node), study.plan
    scale, score = named(name, plan.evaluation.direction), side.scores["metrics"][name]
    by_seed, low, high = side.by_seed(name), score["low"], score["high"]
    noise: Noise = {"rows": None, "seeds": statistics.stdev(by_seed) if by_seed[1:] else None}
    searched, tested = plan.kind.tested_rows(study)
    spread = 0.0
    if low is not None and high is not None:
        noise["rows"] = (high - low) / 2 / _T_OF_AN_INTERVAL
        rough = (scale.mean_loss(high) - scale.mean_loss(low)) / 2 / _T_OF_AN_INTERVAL
        spread = node.data.get("spread", {}).get(name, rough**2 * searched)
    of_seeds = statistics.variance(map(scale.mean_loss, by_seed)) if by_seed[1:] else 0.0
    needed, seen = _ON_ALL_ROWS, 0
    if study.can_retest:
        needed = power.level(retests.allowance(record, study.data_id)["used"] + 1)
        seen = record.count(RETESTED, study.data_id)
    loss, seeds = scale.mean_loss(score["value"]), plan.run.confirm_seeds
    floor = loss if math.isfinite(scale.loss_min) else None
    fall = power.detectable(
        name, floor, spread, tested, plan.in_time, of_seeds, seeds, needed, seen
    )
    is_known = noise["rows"] is not None or noise["seeds"] is not None or plan.evaluation.exact
    return {
        "noise": noise,
        "detectable_gain": abs(scale.value(loss - fall) - score["value"]) if is_known else None,
        "confirm_seconds": confirm_seconds(record, study),
    }


def confirm_seconds(record: Record, study: Sealed, each_s: float = 0) -> float:
    """For results that take `each_s` a run, or else as long as `start`."""
    each_s, racers = each_s or _start_s(record, study), 1 if _is_steady(record, study) else RACERS
    return racers * RACE_SEEDS * each_s + retest_seconds(record, study, each_s)


def retest_seconds(record: Record, study: Sealed, each_s: float) -> float:
    """The result may use its seed, even where `start` is known to ignore its own."""
    seeds, kind = study.plan.run.confirm_seeds, study.plan.kind
    of_start = 1 if kind.has_rows and _is_steady(record, study) else seeds
    return (seeds * each_s + of_start * _start_s(record, study)) * kind.retest_length(study)


def to_allow(seconds: float) -> float:
    """The time to leave for runs that should take this long."""
    return _SPARE_S + _MARGIN * seconds


def to_keep_back(seconds: float) -> float:
    """The same, if a search must end first."""
    return _ENDING_S + to_allow(seconds)


def seconds_a_run(scored: Node[Scores]) -> float:
    return scored.data["seconds"] / Side("", scored.data).seeds


def _start_s(record: Record, study: Sealed) -> float:
    node = start.of(record, study)
    return seconds_a_run(node) if node and "metrics" in node.data else 0


def _is_steady(record: Record, study: Sealed) -> bool:
    node = start.of(record, study)
    return bool(
        node and "metrics" in node.data and retests.is_steady(record, Side.of(record, node))
    )
