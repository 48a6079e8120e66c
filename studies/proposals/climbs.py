"""Where a climb stands: the result that each branch builds on, and how long since it gained."""

from __future__ import annotations

from itertools import islice

from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.nodes import CHECKOUT, FAILURE, RESULT, START_RUN, TRIAL, ResultData
from openlab.studies.proposals.approval import Approval
from openlab.studies.trials import lineage, outlook, results

Result = Node[ResultData]


def found_by(record: Record, approval: Approval, branch: str) -> Result | None:
    """The best of the branch's own trials, whether or not it beats anything."""
    return _best(record, approval, {"approval": approval.node.id, "branch": branch})


def best(record: Record, approval: Approval, branch: str | None = None) -> Result | None:
    """What to build on: the night's best, or the best of a branch and of where its rounds began.

    None stands for `start`, until something beats it.
    """
    field = [approval.start_from(record)]
    if branch is None:
        field.append(_best(record, approval, {"approval": approval.node.id}))
    else:
        began = record.last(CHECKOUT, approval.study, approval=approval.node.id, round_of=branch)
        trial = began.data["trial"] if began else None
        field += [record.last(RESULT, trial=trial) if trial else None]
        field += [found_by(record, approval, branch)]
    return unless_start(record, results.best(record, filter(None, field)))


def racers(record: Record, approval: Approval, like: Result) -> list[Result]:
    """The night's few best, of those that were scored as `like` was."""
    ranked = results.ranked(record, approval.study, like.data, whose={"approval": approval.node.id})
    return list(islice(ranked, outlook.RACERS))


def unless_start(record: Record, result: Result | None) -> Result | None:
    """The result, unless `start` is as good."""
    if result is None:
        return None
    start = record.last(START_RUN, result.data["study"], scored=result.data["scored"])
    if start is None:
        return result
    mine, theirs = results.value(record, result), results.value(record, start)
    return result if results.metric_of(result).is_better(mine, theirs) else None


def trials_since(record: Record, approval: Approval, branch: str, seq: int) -> int:
    """Those that have ended since that node, failed ones too."""
    data_id, its = approval.node.data["pool"], (approval.node.id, branch)
    scored = record.since(seq, RESULT, data_id)
    failed = [node for node in record.since(seq, FAILURE, data_id) if not node.data["refunded"]]
    return sum((n.data["approval"], n.data["branch"]) == its for n in (*scored, *failed))


def steps_to(record: Record, result: Result) -> list[Result]:
    """The trials that it grew from, and itself, oldest first."""
    trial = record.get(result.data["trial"], TRIAL)
    scored = (record.last(RESULT, trial=each.id) for each in lineage.ancestry(record, trial))
    return [*filter(None, scored)][::-1]


def _best(record: Record, approval: Approval, whose: dict[str, str]) -> Result | None:
    latest = record.last(RESULT, approval.node.data["pool"], study=approval.study)
    return results.best_of(record, approval.study, latest.data, whose=whose) if latest else None
