"""Writes a new study's folder. It may look at the data, so it runs in a worker."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import tomlkit

from openlab import formats
from openlab.errors import Refusal, unknown, usage
from openlab.sandbox import gpus
from openlab.studies import kinds
from openlab.studies.kinds.trial_kind import TrialKind
from openlab.studies.plans.plan import (
    Data,
    direction_needed,
)
from openlab.studies.statistics import metrics
from openlab.studies.statistics.metrics import METRICS, Direction, implied_direction

_CORES_MAX = 8


@dataclass(frozen=True)
class Order:
    """What the person asked for, in the names of `study new`'s flags."""

    template: str
    question: str = ""
    data: str | None = None
    labels: str | None = None
    target: str | None = None
    time: str | None = None
    group: str | None = None
    horizon: int | None = None
    known: list[str] = field(default_factory=list)
    metric: str | None = None
    minimize: bool = False
    maximize: bool = False
    trials: int | None = None
    sheet: str | None = None
    dates: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    season: int | None = None  # No flag: it is the data's natural one.
    reserved_share: float = 0.5  # No flag: a competition, which has no verdict, keeps none.
    source: str = ""  # No flag: the line of [data] that names the file or the recipe.
    command: str | None = None
    python: str | None = None
    evaluator: str | None = None
    metrics_from: str | None = None
    edit: list[str] = field(default_factory=list)
    judge: str | None = None
    must_pass: str | None = None
    private: list[str] = field(default_factory=list)
    reserve: list[str] = field(default_factory=list)
    holdout: list[str] = field(default_factory=list)
    exact: bool = False
    timed: bool = False
    shell: Mapping[str, str] = field(default_factory=dict)  # The person's variables.

    @property
    def kind(self) -> TrialKind:
        return kinds.with_trials(self.template)

    @property
    def direction(self) -> Direction | None:
        said: Direction | None = (
            "minimize" if self.minimize else "maximize" if self.maximize else None
        )
        return said or implied_direction(self.metric or "")

    def about_data(self) -> dict[str, Any]:
        """The flags that are keys of the plan's [data]."""
        return {k: v for k, v in vars(self).items() if v and k in Data.model_fields}

    def for_a_plan(self) -> dict[str, object]:
        """What every template of a plan takes."""
        data = "\n".join([self.source, tomlkit.dumps(self.about_data()).strip()])
        return {
            "question": toml(self.question),
            "data": data,
            "trials": self.trials or 20,
            "reserve": self.reserved_share,
        }


def create(root: Path, name: str, **flags: object) -> list[str]:
    """Write the study, or nothing. Returns the files' paths from `root`."""
    order = Order(**flags)  # type: ignore[arg-type]
    folder = root / name
    is_own = order.evaluator or order.metrics_from or not order.kind.has_rows
    if order.metric and order.metric not in METRICS and not is_own:
        raise unknown("metric", order.metric, METRICS)
    _require_own_flags(order)
    texts = order.kind.scaffold(root, name, order)
    if taken := [path for path in texts if os.path.lexists(folder / path)]:
        raise Refusal(
            "already-exists",
            f"{name}/{taken[0]} already exists",
            "Nothing was written over.",
            "Choose another name for the study.",
        )
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return sorted(f"{name}/{path}" for path in texts)


def require_direction(order: Order) -> None:
    if order.minimize and order.maximize:
        raise usage("a metric cannot be both minimized and maximized", "Give one of the two.")
    if order.metric and not order.direction:
        raise direction_needed(order.metric, "Add --minimize or --maximize.")
    if (built_in := METRICS.get(order.metric or "")) and built_in.direction != order.direction:
        raise usage(
            f"for {order.metric}, {formats.better(built_in.direction)}",
            f"Leave out --{order.direction}, or give your own metric another name with --metric.",
        )


def _require_own_flags(order: Order) -> None:
    for key, owners in kinds.foreign_keys(order.kind).items():
        if getattr(order, flag := key.partition(".")[2], None):
            message = f"--{flag.replace('_', '-')} is only for a {owners} study"
            raise usage(message, "Leave it out.")
    if order.metric and not order.kind.has_metric(metric := metrics.named(order.metric, None)):
        message = f"--metric {order.metric} is only for a {kinds.having(metric)} study"
        raise usage(message, "Leave it out.")


def cores_and_gpus(shell: Mapping[str, str]) -> dict[str, int]:
    cores = min(max((os.cpu_count() or 1) // 2, 1), _CORES_MAX)
    return {"cores": cores, "gpus": min(len(gpus.visible(shell)), 1)}


def toml(text: str) -> str:
    return tomlkit.string(text).as_string()


def fill(package: str | None, template: str, /, **values: object) -> str:
    file = resources.files(str(package)) / f"{template}.tmpl"
    return Template(file.read_text(encoding="utf-8")).substitute(values)
