"""The proposal that enters a competition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import tomlkit

from openlab.errors import Refusal
from openlab.studies.data.labels import Spellings
from openlab.studies.plans.plan import Plan
from openlab.studies.proposals import scaffold
from openlab.studies.proposals.proposal import FILE, Proposal, Submission

T = TypeVar("T")
DESCRIPTION = "description.md"
_KEPT_SHARE = 0.25  # Of the time, at most, for predicting the test rows.


class ByTime(NamedTuple):
    """Keys of a plan."""

    time: str
    validation_from: str
    holdout_from: str


@dataclass(frozen=True)
class Layout:
    """What a competition's folder holds."""

    description: str
    train: Path  # A table, or a folder of files,
    labels: Path | None  # which has this table.
    test: Path
    sample: Path
    id: str
    target: str
    metric: str
    group: str | None  # The ids, if the rows have them. As the group, they are no feature.
    positive: str | None
    unusable: list[str]  # Columns that only the training rows have.
    encoding: str | None
    by_time: ByTime | None  # If the test rows come after the training rows.


def label(value: object) -> str:
    """A class, spelt so that `TRUE` is `True` and `1.0` is `1`."""
    return str(value).casefold().removesuffix(".0")


def class_named(name: str, classes: Sequence[T]) -> T | None:
    """The class that a column or a flag names: as it is spelt, or else in any letter case."""
    meant: T = Spellings(classes).meant(name)
    if meant in classes:
        return meant
    alike = [each for each in classes if label(each) == label(name)]
    return alike[0] if len(alike) == 1 else None


def split_by_time(plan: str, by_time: ByTime) -> str:
    """The plan's text, with trials scored on later rows than they train on, as the test is."""
    document, split = tomlkit.parse(plan), by_time._asdict()
    document["data"]["time"] = split.pop("time")
    document["split"] = {**split, "reserve": 0, "folds": 1, "seed": 0}
    return document.as_string()


def proposal(name: str, plan: Plan, submission: Submission, harness: str, budget_usd: float) -> str:
    """A new proposal's text, with one branch that has all the trials."""
    kept = min(submission.minutes * _KEPT_SHARE, 2 * plan.run.seconds / 60)
    trials, minutes = plan.budget.trials, submission.minutes - kept
    night = scaffold.Night("test", harness, budget_usd, minutes, trials, None)
    text = scaffold.text(
        name, name, plan, plan.study.question, night, {"used": 0, "budget": trials}
    )
    document = tomlkit.parse(text)
    branch, patience = document.item("branch")[0], max(3, trials // 3)  # type: ignore[index]
    branch["task"] = f"Read {name}/{DESCRIPTION}. {branch['task']}"
    branch["stop"]["trials_without_gain"] = branch["kill"]["after_trials"] = patience
    sealed = tomlkit.dumps({"submission": submission.model_dump(exclude_none=True)})
    return f"{document.as_string()}\n{sealed}"


def require_as_given(name: str, plan: Plan, proposal: Proposal, **flags: object) -> Submission:
    """The same command goes on with the same run. Another cap must not be dropped in silence."""
    if (submission := proposal.submission) is None:
        message = f"{name}/{FILE} has no [submission]"
        raise Refusal("already-exists", message, "Nothing ran.", "Use another workspace.")
    written = {
        "data": Path(submission.sample).parent,
        "competition": submission.competition,
        "minutes": submission.minutes,
        "budget_usd": proposal.proposal.budget_usd,
        "harness": proposal.proposal.harness,
        "trials": plan.budget.trials,
        "metric": plan.evaluation.metric,
        "target": plan.data.target,
        "command": plan.run.command,
        "python": plan.run.python,
        "positive": submission.positive and label(submission.positive),
        "encoding": plan.data.encoding,
    }
    given = {**flags, "positive": flags["positive"] and label(flags["positive"])}
    for flag, value in written.items():
        if given[flag] is not None and given[flag] != value:
            raise Refusal(
                "already-exists",
                f"{name} was prepared with --{flag.replace('_', '-')} {value or 'unset'}, "
                f"not {given[flag]}",
                "Nothing ran, and nothing was written over.",
                f"Give the same, edit the files in {name}/, or use another workspace.",
            )
    return submission
