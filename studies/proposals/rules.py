"""Stop rules and kill criteria, as pure functions of the record."""

from __future__ import annotations

from dataclasses import dataclass

from openlab.errors import Refusal
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.proposals.proposal import Branch
from openlab.studies.statistics.metrics import METRICS
from openlab.studies.trials import references, results


@dataclass(frozen=True)
class Progress:
    """What a branch has done."""

    branch: Branch
    trials: int  # Counted against it, running ones included.
    outcomes: list[Node]  # In the order that it learnt of them, cached ones included.
    bar: float | None = None  # The score that the kill criterion holds its best trial to.

    @classmethod
    def of(cls, record: Record, approval: Node, branch: Branch) -> Progress:
        def its(kind: str) -> list[Node]:
            return record.nodes(kind, approval.data["pool"], approval=approval.id, branch=branch.id)

        failures = its("failure")
        learnt = [*its("result"), *(f for f in failures if not f.data["refunded"]), *its("reuse")]
        outcomes = [
            record.get(node.data["result"]) if node.kind == "reuse" else node
            for node in sorted(learnt, key=lambda node: node.seq)
        ]
        refunded = sum(failure.data["refunded"] for failure in failures)
        return cls(branch, len(its("trial")) - refunded, outcomes, _bar(record, branch, outcomes))

    @property
    def is_spent(self) -> bool:
        return self.trials >= self.branch.trials

    def ending(self) -> str | None:
        """Why the branch may run no further trial, or None if it may."""
        best, kill = results.best(self.outcomes), self.branch.kill
        is_due = len(self.outcomes) >= kill.after_trials
        if (
            best
            and is_due
            and self.bar is not None
            and METRICS[best.data["metric"]].is_better(self.bar, results.value(best))
        ):
            return f"kill criterion: still worse than {kill.worse_than}"
        since_gain = len(self.outcomes) - (self.outcomes.index(best) + 1 if best else 0)
        if since_gain >= self.branch.stop.trials_without_gain:
            return f"stop rule: no gain in {since_gain} trial{'s' * (since_gain > 1)}"
        return "its trials are used" if self.is_spent else None


def _bar(record: Record, branch: Branch, outcomes: list[Node]) -> float | None:
    if (best := results.best(outcomes)) is None:
        return None
    try:
        return references.find(record, best, branch.kill.worse_than).value(best.data["metric"])
    except Refusal:  # `start` has no score. The branch's other limits still hold.
        return None
