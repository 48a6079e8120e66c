"""The kinds of node of a study that runs trials, from its rows to its looks.

A key that is `NotRequired` is absent from some nodes, such as those that the first release wrote.
A string that names another node is its id, and one that names a stored file is `sha256:HEX`.
"""

from __future__ import annotations

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

from openlab.json_types import ErrorData, Json, Params
from openlab.ledger.nodes import Kind
from openlab.sandbox.nodes import Sandboxing

# Two columns that Openlab adds to the rows that it stores.
UNIT = "__unit__"  # Rows that stay together: a time, a group, or one row. Numbered in order.
FOLD = "__fold__"

Direction = Literal["minimize", "maximize"]
Changes = dict[str, list[Any]]  # The old and the new value of each `table.key` of a plan.


class Held(TypedDict):
    pool: str  # Names the data, whichever study uses it. Trials and looks are counted against it.
    holdout: str  # The name in the vault of what is held out, or "" if nothing is.


class EvaluationSetData(Held):
    """What a study is scored on. A `dataset` and an `objective` both say this much."""

    definition: str  # A hash of all in the plan that decides it.
    research: str  # A hash of what trials are scored on.


class ObjectiveData(EvaluationSetData):
    """Each table names a sealed file or folder, by the private path at which a judge finds it."""

    private: dict[str, str]
    reserve: dict[str, str]
    held: dict[str, str]
    sources: list[str]  # Where they all were, in that order, from the top of the project.


class Staged(TypedDict):
    """A folder of staged files."""

    home: str
    manifest: str


class StepData(TypedDict):
    inputs: dict[str, str]  # Stored tables, by name.
    owes: int  # How many predictions it must give.
    starts: NotRequired[list[int]]


class ColumnsData(TypedDict):
    columns: list[str]
    kinds: dict[str, str]  # Each column's type.
    target: str
    time: str | None
    group: str | None
    files: NotRequired[dict[str, Staged]]  # By part, if the data is a folder.


class HeldRows(ColumnsData):
    until: str | None
    holdout: str  # The held-out rows' name in the vault.
    holdout_rows: int
    index: str  # The rows' hashes, by which they are known again.
    notes: list[str]


class PlacedRows(HeldRows):
    pool: str  # Names the data, whichever study uses it. Trials and looks are counted against it.
    heeds: list[str]  # The earlier datasets that it was made to agree with.


class RowsData(PlacedRows):
    """What a dataset and an extension both say of their rows."""

    sources: dict[str, str]  # Each file that was read, with its hash.


class SplitRows(PlacedRows):
    research: str
    rows: int
    research_rows: int
    exploration_rows: int
    exposed_rows: int
    steps: list[StepData]
    # Scored rows that are kept out of trials. `research` lacks them; `research_rows` counts them.
    reserve: NotRequired[str]
    reserved_rows: NotRequired[int]
    reserved_units: NotRequired[int]
    origins: NotRequired[str]
    split: NotRequired[str]
    has_gaps: NotRequired[bool]
    season: NotRequired[int]


class Origin(TypedDict):
    """While all of this is the same, so is the dataset."""

    definition: str
    sources: dict[str, str]
    method: NotRequired[int]
    season_is_open: NotRequired[bool]


class DatasetData(RowsData, SplitRows, Origin):
    recipe: NotRequired[str]


class ExtensionData(RowsData):
    study: str
    dataset: str


class ReasonData(TypedDict):
    reason: str


class CopiedData(TypedDict):
    study: str


class _Code(TypedDict):
    plan: Json  # `Plan.model_validate` reads it.
    snapshot: str
    start_params: NotRequired[Params]


class SealData(_Code):
    dataset: str  # Or the `objective`.
    pool: str


class AmendmentTerms(_Code):
    changes: Changes
    reason: str
    amends: str


class AmendmentData(SealData, AmendmentTerms):
    signed: str | None


class Used(TypedDict):
    used: int
    budget: int


class Estimate(TypedDict):
    value: float
    low: float | None
    high: float | None
    judged: NotRequired[bool]  # With no interval, it is a sealed judge's and not the code's own.


class BoundData(TypedDict, total=False):
    at_least: float
    at_most: float


class Seeds(TypedDict, total=False):
    """What further seeds change."""

    metrics: dict[str, Estimate]
    by_seed: dict[str, list[float]]
    losses: str  # A table of each row's losses. A reported score has none.


class Scores(Seeds, total=False):
    metric: str
    direction: Direction
    scored: str  # Two scores with one such hash were taken on the same rows in the same way.
    revisions: list[str]
    baselines: dict[str, dict[str, Estimate]]
    baseline_losses: dict[str, str]
    too_few_rows: bool
    spread: dict[str, float]  # By metric: as `batches.spread` gives it.
    in_time: bool
    reported: bool
    audit: str
    seconds: float
    model: str | None
    artifacts: dict[str, str]
    bounds: dict[str, BoundData]  # The plan's, by metric.
    reseeded: str  # Which seed it has changed, of those that are written into its code.
    curves: str  # A stored `{metric: [[step, value], ...]}`. A value that was not finite is null.
    feedback: str  # The end of what its judge printed.
    notes: list[str]


class Failed(TypedDict, total=False):
    error: ErrorData
    final: bool  # It would happen again, so it is cached like a result.
    refunded: bool


class Whose(TypedDict):
    study: str
    agent: str | None
    approval: str | None
    branch: str | None


class RunData(TypedDict):
    """What was run: a `trial` or a `start` says so."""

    key: str
    seal: str
    snapshot: str
    params: Params
    read_version: NotRequired[int]
    compute: NotRequired[str]


class OfATrial(Whose, Sandboxing):
    number: int
    params: Params


class TrialData(OfATrial, RunData):
    plan: str
    parent: str | None
    about: str
    detached: bool
    environment: NotRequired[str]


class OutcomeData(OfATrial):
    trial: str
    commit: str | None
    requeued: NotRequired[int]


class Gain(TypedDict):
    """Over another result, row by row. A positive gain is better, in either direction."""

    result: str
    value: float  # The other's score.
    gain: Estimate


class Against(TypedDict):
    start: Gain | None
    parent: Gain | None
    best: Gain | None  # The best before this trial.


class ResultData(OutcomeData, Scores):
    against: NotRequired[Against]


class FailureData(OutcomeData, Failed):
    pass


class ReuseData(Whose):
    result: str


class StartData(RunData, Scores, Failed):
    """It has either scores or an `error`."""


class RepeatData(Seeds):
    of: str


class ReadData(TypedDict):
    version: int
    hashes: dict[str, str]
    changed: list[str]
    written_at: dict[str, float]


class ReproductionData(TypedDict):
    result: str
    matches: bool


class CheckoutData(TypedDict):
    study: str
    trial: str | None  # None is `start`.
    agent: str | None
    approval: NotRequired[str]  # These two, if the supervisor began a round of that branch with it.
    round_of: NotRequired[str]


class WheelData(TypedDict):
    name: str
    version: str
    file: str
    content: str


class InstallData(TypedDict):
    asked: list[str]
    wheels: list[WheelData]  # All that its author's list then had.


class CheckScores(TypedDict):
    """On exploration rows, which the code's author can read. No verdict rests on them."""

    metric: str
    direction: Direction
    metrics: dict[str, Estimate]  # Empty if there is no score.
    baselines: dict[str, dict[str, Estimate]]
    reported: bool


class CheckData(CheckScores):
    snapshot: str
    params: Params
    dataset: str
    predicted: int
    folds: int
    group: str | None  # The column whose values were each kept in one fold.


class AdoptedStep(TypedDict):
    result: str
    commit: str
    gain: Estimate | None  # In the search, over the step before it.


class AdoptionData(TypedDict):
    result: str
    branch: str
    commit: str
    base: str
    on_head: bool
    files: list[str]
    params: Params
    taken_whole: list[str]
    not_as_scored: NotRequired[list[str]]
    submodules: NotRequired[dict[str, str]]
    command: NotRequired[str]
    steps: NotRequired[list[AdoptedStep]]


class ClaimData(TypedDict):
    text: str
    result: str
    against: str
    metric: str


class OfALook(TypedDict):
    study: str
    result: str
    number: int


class LookData(OfALook):
    dataset: str
    extension: str | None
    holdout: str
    plan: str
    snapshot: str
    again: str | None  # The look that was cut off, if this one takes its place.
    compute: NotRequired[str]  # The other machine that it runs on.


class Totals(TypedDict):
    """Losses summed over batches of rows, by metric. They are enough for a paired test."""

    rows: list[float]
    model: dict[str, list[float]]
    baselines: dict[str, dict[str, list[float]]]


class Evidence(TypedDict):
    """A paired gain in mean loss, with all that a test of it needs."""

    gain: float
    error: float  # Its standard error, over rows and seeds together.
    freedom: float
    skew: float


class HoldoutScores(Scores, total=False):
    """On the rows of a look or a retest. `baselines` has its rival too."""

    # By baseline and metric. One is missing where the rows are too few for how they correlate.
    evidence: dict[str, dict[str, Evidence]]
    doubt: str  # Why a comparison has no evidence, if not for that reason.
    baselines_by_seed: dict[str, dict[str, list[float]]]
    seeds: list[int]
    steady: list[str]  # The results and `start`s whose seed is shown to change nothing.
    totals: Totals | None
    rows: int
    sandboxed: bool


class LookedData(OfALook, HoldoutScores):
    look: str


class LookFailureData(OfALook, Failed):
    look: str


class RetestData(TypedDict):
    study: str
    result: str
    rival: str | None  # The `start` or the result that runs beside it.
    number: int
    seen: int  # How many earlier retests' scores could have swayed the choice of this result.
    chosen_at: int | None  # If a night chose it: the node by which its search had ended.
    again: str | None  # The retest that was cut off, if this one takes its place.


class OfARetest(TypedDict):
    retest: str
    study: str
    result: str


class RetestedData(OfARetest, HoldoutScores):
    pass


class RetestFailureData(OfARetest, Failed):
    pass


# Their topic is the study's name.
DATASET = Kind("dataset", DatasetData)
OBJECTIVE = Kind("objective", ObjectiveData)
LINKS_ALLOWED = Kind("links-allowed", ReasonData, signed=True)
SEAL = Kind("seal", SealData)
PROTECTED_AMENDMENT = Kind("protected-amendment", AmendmentTerms, signed=True)
AMENDMENT = Kind("amendment", AmendmentData)
START_RUN = Kind("start", StartData)
READ = Kind("read", ReadData)
REPEAT = Kind("repeat", RepeatData)
REPRODUCTION = Kind("reproduction", ReproductionData)
CHECKOUT = Kind("checkout", CheckoutData, indexed=("agent", "round_of"))
INSTALL = Kind("install", InstallData)
CHECK = Kind("check", CheckData)
ADOPTION = Kind("adoption", AdoptionData)
CLAIM = Kind("claim", ClaimData)
# Their topic is the data's `pool`.
TRIAL = Kind("trial", TrialData, indexed=("key", "agent"))
RESULT = Kind("result", ResultData, indexed=("trial",))
FAILURE = Kind("failure", FailureData, indexed=("trial", "refunded"))
REUSE = Kind("reuse", ReuseData)
EXTENSION = Kind("extension", ExtensionData, signed=True)
LOOK = Kind("look", LookData, signed=True)
LOOKED = Kind("looked", LookedData)
LOOK_FAILURE = Kind("look-failure", LookFailureData)
RETEST = Kind("retest", RetestData)
RETESTED = Kind("retested", RetestedData)
RETEST_FAILURE = Kind("retest-failure", RetestFailureData)
# Its topic is the dataset or the extension whose links were replaced by copies.
FILES_COPIED = Kind("files-copied", CopiedData)
