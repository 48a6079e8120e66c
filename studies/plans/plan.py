"""`study.toml`."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from openlab import formats
from openlab.errors import Refusal, unknown
from openlab.json_types import Json
from openlab.ledger.nodes import canonical, digest
from openlab.studies import kinds
from openlab.studies.nodes import BoundData, Changes
from openlab.studies.statistics.metrics import (
    METRICS,
    Direction,
    Form,
    Metric,
    alongside,
    implied_direction,
    named,
)
from openlab.tomlfile import Problem, Table, TomlFile
from openlab.workspace import checked_name

if TYPE_CHECKING:
    from openlab.studies.kinds.trial_kind import TrialKind

FILE = "study.toml"
UNSET_SEASON = 7  # What a stored plan has, if its file left the season to the data.
START = "start"  # The code as it was sealed: a baseline of every study.
SEEDS_MAX = 10
# Compiled, so that pydantic uses `re`. Its own engine takes 35 ms over a counted `\w`.
METRIC_NAME = re.compile(r"^[A-Za-z][\w./-]{0,99}\Z")
WALL_SECONDS = "wall_seconds"  # The metric that is Openlab's own timing of a command.
ABOUT_ROWS = "command that is about rows"
# Keys that a stored plan has only if they are set, by their table.
_STORED_IF_SET = {
    "data": ("mixed_formats",),
    "evaluation": ("judge", "judge_gpus", "private", "reserve", "holdout", "exact", "bounds"),
    "run": ("edit", "must_pass", "timed", "stop_early", "install"),
}
_KEPT = "pt pth ckpt safetensors keras h5 onnx joblib pkl png svg pdf"  # Checkpoints and figures.


def as_json(value: Any) -> Any:
    try:
        canonical(value)
    except (TypeError, ValueError):
        raise ValueError("use finite numbers, text, booleans and lists, and quote dates") from None
    return value


def _spelt(time: object) -> object:
    return str(time) if isinstance(time, datetime.date) or type(time) in (int, float) else time


def _as_a_rule(rule: object) -> object:
    is_list = isinstance(rule, list) and all(isinstance(name, str) for name in rule)
    if not (is_list or rule in ("any", "ask", "none")):
        raise ValueError('use "any", "ask", "none", or a list of packages\' names')
    return rule


def known_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name)
    except (LookupError, ValueError):
        raise ValueError("use the name of an encoding, such as shift_jis, gbk or cp1251") from None
    return name


Encoding = Annotated[str, AfterValidator(known_encoding)]
Param = Annotated[Any, AfterValidator(as_json)]
Time = Annotated[str, BeforeValidator(_spelt)]  # With quotes or without.


class About(Table):
    template: Literal["temporal", "tabular", "script", "objective"]
    question: str = ""


class Data(Table):
    file: str | None = None  # Relative to the study's folder, as is the recipe.
    recipe: str | None = None
    labels: str | None = None  # For a folder: a table of its files.
    mixed_formats: bool = False  # Its files' extensions may tell their classes.
    sheet: str | None = None
    encoding: Encoding | None = None  # Of a table that is not UTF-8, UTF-16 or cp1252.
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    target: str
    time: str | None = None
    group: str | None = None
    known: list[str] = Field(default_factory=list)  # Columns that are known in advance.


class Split(Table):
    holdout: float = Field(default=0.2, gt=0, lt=1)
    exploration: float = Field(default=0.4, gt=0, lt=1)  # Of the research rows.
    reserve: float = Field(default=0.5, ge=0, lt=1)  # Of the scored rows.
    folds: int = Field(default=5, ge=1, le=50)
    seed: NonNegativeInt = 0
    # The person's own split, given in one of three ways. The fractions decide what it leaves open.
    column: str | None = None
    validation_from: Time | None = None
    holdout_from: Time | None = None
    validation_file: str | None = None
    holdout_file: str | None = None


class Bound(Table):
    at_least: float | None = None
    at_most: float | None = None

    def to_data(self) -> BoundData:
        return cast("BoundData", self.model_dump(exclude_none=True))


class Evaluation(Table):
    metric: Annotated[str, Field(pattern=METRIC_NAME)] = "mae"
    direction: Direction | None = None  # Needed for a metric that is not built in.
    baselines: list[str] = Field(min_length=1)
    evaluator: str | None = None  # FILE.py:FUNCTION, for a script.
    metrics_from: str | None = None  # GLOB#KEY, for a script that only reports.
    season: PositiveInt = UNSET_SEASON  # In steps. `Sealed.season` is the one to use.
    horizon: PositiveInt = 1  # How many steps ahead of the last known row a forecast is.
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], min_length=1
    )
    # The rest is an objective's. Its paths are from the top of the project.
    judge: str | None = None
    judge_gpus: NonNegativeInt = 0
    private: list[str] = Field(default_factory=list)
    reserve: dict[str, str] = Field(default_factory=dict)  # What a retest has at a private path.
    holdout: dict[str, str] = Field(default_factory=dict)  # Likewise, for a look.
    exact: bool = False
    bounds: dict[Annotated[str, Field(pattern=METRIC_NAME)], Bound] = Field(default_factory=dict)


class Budget(Table):
    trials: PositiveInt = 20
    retests: NonNegativeInt = 10
    holdout_looks: NonNegativeInt = 1


class StopEarly(Table):
    """When a trial is ended by one of the curves that its command prints."""

    metric: Annotated[str, Field(pattern=METRIC_NAME)] | None = None  # Otherwise the study's.
    direction: Direction | None = None
    nan: bool = True
    behind_by: NonNegativeFloat | None = None  # The best trial's value at the same step.


class Run(Table):
    seconds: PositiveFloat = 600
    memory_mb: PositiveInt = 4096
    seeds: int = Field(default=1, ge=1, le=SEEDS_MAX)  # How many each trial is run with.
    confirm_seeds: int = Field(default=5, ge=2, le=100)  # The fresh ones that a verdict needs.
    check_seconds: PositiveFloat = 120
    check_params: dict[str, Param] = Field(default_factory=dict)
    # The rest is a script's, but for `python` and `read`. Paths are from the top of the project.
    command: str = ""
    predict_command: str | None = None
    python: str | None = None
    read: list[str] = Field(default_factory=list)
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    cores: PositiveInt = 1
    gpus: NonNegativeInt = 0
    keep: list[str] = Field(default_factory=lambda: [f"*.{kind}" for kind in _KEPT.split()])
    edit: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    must_pass: str | None = None
    timed: bool = False
    stop_early: StopEarly | None = None
    # What agents may add with `study install`. For what a list lacks, they ask.
    install: Annotated[str | list[str], BeforeValidator(_as_a_rule)] = "ask"


class Plan(Table):
    study: About
    data: Data = Data(target="")  # A kind that has no rows leaves it so.
    split: Split = Field(default_factory=Split)
    evaluation: Evaluation
    budget: Budget = Field(default_factory=Budget)
    run: Run = Field(default_factory=Run)
    params: dict[str, Param] = Field(default_factory=dict)

    @property
    def kind(self) -> TrialKind:
        return kinds.with_trials(self.study.template)

    @property
    def in_time(self) -> bool:
        return self.kind.in_time

    @property
    def is_scored_here(self) -> bool:
        """Whether the person's own code may score it on this machine, wherever its command runs."""
        return bool(self.evaluation.evaluator or (self.evaluation.judge and self.run.command))

    @property
    def is_timed(self) -> bool:
        return self.run.timed or (not self.kind.has_rows and self.evaluation.metric == WALL_SECONDS)

    @property
    def leaves_season_open(self) -> bool:
        """Only a plan that was read from its file can say: a stored one has every key."""
        return self.in_time and "season" not in self.evaluation.model_fields_set

    @property
    def primary(self) -> Metric:
        return named(self.evaluation.metric, self.evaluation.direction)

    @property
    def curve(self) -> tuple[str, Direction | None]:
        """The one by which a trial is ended early, and which way is better if that is known."""
        rule, own = self.run.stop_early or StopEarly(), self.evaluation.metric
        if rule.metric is None or rule.metric == own:
            return own, self.primary.direction
        return rule.metric, rule.direction or implied_direction(rule.metric)

    @property
    def has_classes(self) -> bool:
        return self.primary.for_classes

    @property
    def form(self) -> Form:
        return self.primary.form

    @property
    def metrics(self) -> list[str]:
        """All that are computed, with the primary one first."""
        if self.evaluation.metrics_from or not self.kind.has_rows:
            return [self.evaluation.metric]
        return alongside(self.evaluation.metric, self.in_time)

    @property
    def baselines(self) -> list[str]:
        return list(dict.fromkeys([*self.evaluation.baselines, START]))

    def with_run(self, **changed: object) -> Plan:
        return self.model_copy(update={"run": self.run.model_copy(update=changed)})

    def to_json(self) -> Json:
        given = self.model_dump(include=set(_STORED_IF_SET), exclude_defaults=True)
        unset = {table: {*keys} - {*given.get(table, ())} for table, keys in _STORED_IF_SET.items()}
        return self.model_dump(mode="json", exclude=unset)

    def digest(self, *tables: str) -> str:
        """A hash of these tables, or of all. Defaults are left out, so a new key changes none."""
        kept = self.model_dump(mode="json", exclude_defaults=True, include=set(tables) or None)
        return digest("plan", kept)


def names(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob(f"*/{FILE}"))


def file_of(root: Path, name: str) -> TomlFile:
    if not (root / checked_name(name, "study") / FILE).exists():
        raise unknown("study", name, names(root), f"Make it with `openlab study new {name}`.")
    return TomlFile.read(root, f"{name}/{FILE}", "bad-plan")


def template(root: Path, name: str) -> str | None:
    about = file_of(root, name).values().get("study")
    named = about.get("template") if isinstance(about, dict) else None
    return named if isinstance(named, str) else None


def not_for(template: str | None, what: str) -> Refusal:
    fix = "`openlab study status NAME` says what comes next for it."
    return Refusal("not-allowed", f"a {template} study takes no {what}", "Nothing was done.", fix)


def read(root: Path, name: str) -> Plan:
    """The plan as it stands in the workspace or the agent's copy at `root`."""
    kind = template(root, name) or ""
    if kind in kinds.NAMES and not kinds.get(kind).has_trials:  # Its plan has a shape of its own.
        raise not_for(kind, "command that is about trials")
    return parse(file_of(root, name))


def parse(file: TomlFile) -> Plan:
    plan = file.parse(Plan)
    if problems := [*_problems(file, plan), *_split_problems(file, plan)]:
        raise file.refusal(problems)
    if plan.evaluation.metric not in METRICS and not plan.evaluation.direction:
        fix = f'Add direction = "minimize" or "maximize" under [evaluation] in {file.name}.'
        raise direction_needed(plan.evaluation.metric, fix)
    return plan


def direction_needed(metric: str, fix: str) -> Refusal:
    return Refusal(
        "direction-needed",
        f"nothing says whether a lower or a higher {metric} is better",
        "A wrong guess would make the worst trial the best. Nothing was done.",
        fix,
    )


def _problems(file: TomlFile, plan: Plan) -> Iterator[Problem]:
    if plan.kind.has_rows and (plan.data.file is None) == (plan.data.recipe is None):
        yield file.problem(["data"], "[data] needs a file or a recipe", "Give just one of them.")
    given, kind = plan.model_dump(exclude_defaults=True), plan.kind
    for place, owners in kinds.foreign_keys(kind).items():
        table, key = at = place.split(".")
        if key in given.get(table, ()):
            yield file.problem(at, f"only a {owners} study has {key}", "Remove it.")
    is_own = plan.evaluation.evaluator or plan.evaluation.metrics_from or not kind.has_rows
    if plan.evaluation.metric not in METRICS and not is_own:
        message = f"there is no metric named {plan.evaluation.metric!r}"
        yield file.problem(["evaluation", "metric"], message, f"Use one of: {', '.join(METRICS)}.")
    elif plan.evaluation.direction not in (None, plan.primary.direction):
        message = f"for {plan.evaluation.metric}, {formats.better(plan.primary.direction)}"
        fix = "Remove the direction, or give your metric a name of its own."
        yield file.problem(["evaluation", "direction"], message, fix)
    elif plan.evaluation.metric in METRICS and not kind.has_metric(plan.primary):
        message = f"only a {kinds.having(plan.primary)} study has {plan.evaluation.metric}"
        yield file.problem(["evaluation", "metric"], message, "Use another, such as mae.")
    if plan.evaluation.quantiles != sorted(set(plan.evaluation.quantiles)):
        message = "the quantiles do not ascend"
        yield file.problem(["evaluation", "quantiles"], message, "Sort them, and list each once.")
    if (rule := plan.run.stop_early) and rule.behind_by is not None and not plan.curve[1]:
        message = f"nothing says whether a lower or a higher {rule.metric} is better"
        fix = 'Add direction = "minimize" or "maximize" to it.'
        yield file.problem(["run", "stop_early"], message, fix)
    yield from kind.problems(file, plan)
    known = [*([] if is_own else kind.baselines), START]
    for name in set(plan.evaluation.baselines) - set(known):
        message = f"a {plan.study.template} study has no baseline named {name!r}"
        yield file.problem(["evaluation", "baselines"], message, f"Use: {', '.join(known)}.")


def _split_problems(file: TomlFile, plan: Plan) -> Iterator[Problem]:
    split = plan.split
    by_date = split.validation_from or split.holdout_from
    if sum(map(bool, (split.column, by_date, split.validation_file or split.holdout_file))) > 1:
        message = "[split] goes by more than one of a column, dates and files"
        yield file.problem(["split"], message, "Keep one of them.")
    if by_date and not split.holdout_from:
        message = "validation_from needs holdout_from"
        yield file.problem(["split", "validation_from"], message, "Add it.")
    if by_date and not plan.data.time:
        message = "a split by date needs the time column"
        yield file.problem(["split", "holdout_from"], message, 'Add time = "NAME" under [data].')
    if split.column and split.column in (plan.data.target, plan.data.time, plan.data.group):
        message = "the split's column is also the target, the time or the group"
        yield file.problem(["split", "column"], message, "Name one of train, validation and test.")


def changes(old: Json, new: Json) -> Changes:
    """The old and the new value of each `table.key` that differs."""
    before, after = (
        {f"{table}.{key}": value for table, keys in side.items() for key, value in keys.items()}
        for side in (old, new)
    )
    pairs = {key: [before.get(key), after.get(key)] for key in sorted({*before, *after})}
    return {key: pair for key, pair in pairs.items() if canonical(pair[0]) != canonical(pair[1])}
