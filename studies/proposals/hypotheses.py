"""Each hypothesis's verdict: its falsifier, tested on its best trial. Slow to import."""

from __future__ import annotations

from typing import Any

from openlab.ledger.objects import Objects
from openlab.ledger.record import Record
from openlab.studies.proposals.approval import Approval
from openlab.studies.statistics import verdicts
from openlab.studies.trials import count, results


def judge(record: Record, objects: Objects, approval: Approval) -> list[dict[str, Any]]:
    rows = []
    for hypothesis in approval.proposal.hypothesis:
        test = hypothesis.falsifier
        branches = [b.id for b in approval.proposal.branch if b.hypothesis == hypothesis.id]
        outcomes = (node for b in branches for node in approval.progress(record, b).outcomes)
        best = results.best(outcomes, test.metric)
        row = hypothesis.model_dump() | {
            "verdict": "inconclusive",
            "level": "exploratory",
            "p": None,
            "selected_from": count.used(record, approval.node.data["pool"]),
            "best": results.brief(best, test.metric),
            "baseline": best.data["baselines"][test.against][test.metric] if best else None,
        }
        if best:
            row |= verdicts.judge(record, objects, best, test.metric, test.against, test.better_by)
        rows.append(row)
    return rows
