"""`proposal.toml`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from openlab.errors import unknown
from openlab.harness_names import SWEEP
from openlab.studies.plans.plan import START
from openlab.studies.proposals.searches import Values
from openlab.tomlfile import Table, TomlFile
from openlab.workspace import NAME, checked_name

FILE = "proposal.toml"
Id = Annotated[str, Field(pattern=f"^{NAME.pattern}$")]
Text = Annotated[str, Field(min_length=1)]
Style = Literal["test", "climb"]


class Terms(Table):
    question: Text
    study: Id | None = None  # By default, the one of the same name.
    style: Style = "test"
    harness: str = SWEEP
    budget_usd: NonNegativeFloat
    tokens: PositiveInt | None = None
    minutes: PositiveFloat
    allowance: PositiveInt | None = None  # The trials that the data may have in all, once signed.
    start_from: str | None = None  # A result, whose code and parameters the agents begin with.
    findings: str = ""  # What is known from earlier nights. Every agent is told it.


class Falsifier(Table):
    metric: str
    against: str = START  # A baseline, or a result's id.
    better_by: NonNegativeFloat = 0.0


class Hypothesis(Table):
    id: Id
    statement: Text
    falsifier: Falsifier


class StopRule(Table):
    trials_without_gain: PositiveInt


class KillCriterion(Table):
    worse_than: str = START
    after_trials: PositiveInt


class Branch(Table):
    id: Id
    hypothesis: str
    task: Text
    harness: str | None = None
    role: str = "researcher"
    compute: str | None = None
    search: dict[str, Values] = Field(default_factory=dict)
    budget_usd: NonNegativeFloat
    tokens: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    trials: PositiveInt
    stop: StopRule | None = None  # Only a climb may go without these two.
    kill: KillCriterion | None = None


class Climb(Table):
    plateau_trials: PositiveInt = 15  # So many with no new best end a round.
    context_tokens: PositiveInt = 80_000  # So does a context of this size.
    lead_trials: NonNegativeInt = 0  # For combining the branches' gains, near the end.


class Followups(Table):
    """What the lead may open beyond the branches, for the same hypotheses."""

    branches: PositiveInt
    budget_usd: NonNegativeFloat  # For them all, out of what is left of the proposal's.
    trials: NonNegativeInt = 0  # Beyond those that the branches leave.


class Submission(Table):
    """What `benchmark mle` hands in, and the rule that selects it."""

    competition: Text
    minutes: PositiveFloat  # In all. What the agents do not have is for predicting the test rows.
    test: Text
    sample: Text
    id: Text  # The sample's column of ids.
    positive: str | None = None  # The class whose probability a single column holds.
    select: Literal["best"]


class Proposal(Table):
    proposal: Terms
    hypothesis: list[Hypothesis]
    branch: list[Branch]
    climb: Climb = Field(default_factory=Climb)
    followups: Followups | None = None
    submission: Submission | None = None

    @property
    def climbs(self) -> bool:
        return self.proposal.style == "climb"

    @property
    def trials(self) -> int:
        extra = self.followups.trials if self.followups else 0
        return extra + self.climb.lead_trials + sum(branch.trials for branch in self.branch)

    def harness_of(self, branch: Branch) -> str:
        return branch.harness or self.proposal.harness

    def harnesses(self) -> list[str]:
        return sorted({self.proposal.harness, *map(self.harness_of, self.branch)})

    def references(self) -> set[str]:
        """All that it compares trials with."""
        kills = {branch.kill.worse_than for branch in self.branch if branch.kill}
        return kills | {hypothesis.falsifier.against for hypothesis in self.hypothesis}

    def branch_named(self, name: str) -> Branch:
        for branch in self.branch:
            if branch.id == name:
                return branch
        raise unknown("branch", name, [branch.id for branch in self.branch])


def names(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob(f"*/{FILE}"))


def file(root: Path, name: str) -> TomlFile:
    if not (root / checked_name(name, "proposal") / FILE).exists():
        raise unknown("proposal", name, names(root), f"Make it with `openlab propose new {name}`.")
    return TomlFile.read(root, f"{name}/{FILE}", "bad-proposal")
