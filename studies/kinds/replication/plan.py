"""A replication's `study.toml`."""

from __future__ import annotations

from importlib import resources
from string import Template
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from openlab.settings import CliName
from openlab.studies.plans.plan import Encoding
from openlab.studies.statistics.metrics import METRICS
from openlab.tomlfile import Table

Id = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Words = Annotated[str, Field(min_length=1, max_length=2000)]
REPORTED = "reported"  # The "metric" of a number that only the code can give, as a coefficient.
# What papers print beside the usual metrics, with the usual one that each follows from.
DERIVED = {"mse": "rmse", "rss": "rmse", "error_rate": "accuracy"}
SCORED = {
    name: metric
    for name, metric in (METRICS | {name: METRICS[of] for name, of in DERIVED.items()}).items()
    if metric.form not in ("quantiles", "own") and not metric.needs_time
}


class About(Table):
    template: Literal["replication"]
    paper: str  # The id of its source.


class Download(Table):
    name: str = Field(pattern=r"^\w[\w.-]{0,99}$")
    url: str = Field(pattern=r"^https?://\S+$")
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


class Data(Table):
    file: str | None = None
    recipe: str | None = Field(default=None, pattern=r"^recipes/\w[\w.-]*\.py$")
    download: list[Download] = Field(default_factory=list)
    encoding: Encoding | None = None
    target: Words


class Split(Table):
    kind: Literal["none", "column", "last", "random", "folds"]
    why: Words
    column: str | None = None  # Its rows that say "test" are scored.
    rows: PositiveInt | None = None  # How many are scored, for `last` and `random`.
    folds: int | None = Field(default=None, ge=2, le=50)
    seed: NonNegativeInt = 0

    @property
    def hides_targets(self) -> bool:
        """Whether the rows that agents are given leave out every scored row."""
        return self.kind not in ("none", "folds")


class Method(Table):
    id: Id
    description: Words
    baseline: bool = False
    depends_on: list[str] | None = None  # Every baseline, if not given.


class Tolerance(Table):
    value: NonNegativeFloat
    basis: Literal["rounding", "spread", "gap"]
    why: Words
    field: str | None = None  # The paper's spread, or the number at the gap's other end.
    extraction: str | None = None  # The check's own, if not given.


class Check(Table):
    id: Id
    method: str
    where: Words
    extraction: str
    field: str
    metric: str
    units: Words
    tolerance: Tolerance


class LeftOut(Table):
    where: Words
    why: Words
    numbers: NonNegativeInt = 1


class Replicator(Table):
    harness: CliName
    budget_usd: NonNegativeFloat
    tokens: PositiveInt | None = None
    minutes: PositiveFloat


class Run(Table):
    trials: PositiveInt = 12
    seconds: PositiveFloat = 600
    memory_mb: PositiveInt = 4096


class ReplicationPlan(Table):
    study: About
    data: Data
    split: Split
    method: list[Method] = Field(min_length=1)
    check: list[Check] = Field(min_length=1)
    left_out: list[LeftOut] = Field(default_factory=list)
    replicator: Replicator | None = None
    run: Run = Field(default_factory=Run)

    @property
    def has_classes(self) -> bool:
        return any(SCORED[c.metric].for_classes for c in self.check if c.metric in SCORED)

    @property
    def in_order(self) -> list[Method]:
        """Baselines first."""
        return sorted(self.method, key=lambda each: not each.baseline)

    def checks_of(self, method: str) -> list[Check]:
        return [check for check in self.check if check.method == method]

    def baselines_of(self, id_: str) -> list[str]:
        method = next(each for each in self.method if each.id == id_)
        if method.baseline or method.depends_on is not None:
            return method.depends_on or []
        return [each.id for each in self.method if each.baseline]


def new(paper: str, harness: str, budget_usd: float, minutes: float) -> str:
    file = resources.files("openlab.studies.kinds.replication") / "study.toml.tmpl"
    values = {"paper": paper, "harness": harness, "budget_usd": budget_usd, "minutes": minutes}
    return Template(file.read_text(encoding="utf-8")).substitute(values)
