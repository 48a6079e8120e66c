"""Makes a study and a proposal of a competition's folder, and writes its submission."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio
from typing_extensions import TypedDict

from openlab import files
from openlab.agents.harnesses import HARNESSES
from openlab.deferred import Deferred
from openlab.errors import Refusal, unknown, usage
from openlab.harness_names import SWEEP
from openlab.json_types import Json, Params
from openlab.ledger.record import Record
from openlab.operations.call import Served
from openlab.operations.study import studies
from openlab.studies.competition import terms
from openlab.studies.competition.nodes import PassedOver
from openlab.studies.competition.selection import Candidate
from openlab.studies.competition.terms import Layout
from openlab.studies.kinds import catalog
from openlab.studies.nodes import RESULT, START_RUN, Estimate
from openlab.studies.plans import plan as plans
from openlab.studies.proposals import approval as approvals
from openlab.studies.proposals import proposal as proposals
from openlab.studies.proposals.nodes import APPROVAL
from openlab.studies.proposals.proposal import Proposal, Submission
from openlab.studies.statistics.metrics import METRICS
from openlab.studies.trials import results
from openlab.studies.trials.references import Side
from openlab.supervisor.research import applying, submissions

if TYPE_CHECKING:
    from openlab.studies.competition import layout as layouts
    from openlab.studies.competition import submission as filling
else:
    layouts = Deferred("openlab.studies.competition.layout")
    filling = Deferred("openlab.studies.competition.submission")

_DAY_MINUTES = 24 * 60


class Competition(TypedDict):
    competition: str
    proposal: str
    target: str
    metric: str
    notes: list[str]


class Prepared(Competition):
    is_approved: bool
    is_started: bool
    minutes: float
    agent_minutes: float


class StartBrief(Estimate):
    """`start`, with those keys of a result's brief that it can have."""

    result: str
    trial: None
    params: Params
    metric: str
    reported: bool
    seeds: int


class Submitted(TypedDict):
    submission: str
    jsonl: str
    rows: int
    selected: results.Brief | StartBrief
    passed_over: list[PassedOver]
    out_of_time: bool


async def prepare(call: Served, name: str, **flags: Any) -> Prepared:
    async with call.supervisor.runtime.lock(f"prepare {name}"):
        is_new = not (call.root / name / proposals.FILE).exists()
        notes = await _write(call, name, flags) if is_new else []
    proposal, plan = proposals.file(call.root, name).parse(Proposal), plans.read(call.root, name)
    submission = terms.require_as_given(name, plan, proposal, **flags)
    signed = call.record.last(APPROVAL, name)
    return {
        "competition": submission.competition,
        "proposal": name,
        "target": plan.data.target,
        "metric": plan.evaluation.metric,
        "notes": notes,
        "is_approved": signed is not None,
        "is_started": bool(signed and call.tree.lead_of(signed.id)),
        "minutes": submission.minutes,
        "agent_minutes": proposal.proposal.minutes,
    }


async def _write(call: Served, name: str, flags: Json) -> list[str]:
    harness, metric = flags["harness"] or SWEEP, flags["metric"]
    usable = [n for n, each in METRICS.items() if each.form != "own" and not each.needs_time]
    for what, given, known in (("harness", harness, HARNESSES), ("metric", metric, usable)):
        if given and given not in known:
            raise unknown(what, given, known)
    if flags["minutes"] == 0:
        raise usage("there is no time to run in", "Give --minutes a number above 0.")
    hints = flags["target"], metric, flags["positive"], flags["encoding"]
    layout = await call.supervisor.workers.call(layouts.read, flags["data"], *hints)
    await _write_study(call, name, layout, flags)
    submission = Submission(
        competition=flags["competition"],
        minutes=flags["minutes"] or _DAY_MINUTES,
        test=str(layout.test),
        sample=str(layout.sample),
        id=layout.id,
        positive=layout.positive,
        select="best",
    )
    budget_usd = 5.0 if flags["budget_usd"] is None else flags["budget_usd"]
    text = terms.proposal(name, plans.read(call.root, name), submission, harness, budget_usd)
    files.write(call.root / name / terms.DESCRIPTION, layout.description.encode())
    files.write(call.root / name / proposals.FILE, text.encode())
    left_out = ", ".join(layout.unusable)
    notes = [f"Left out, since the test rows lack them: {left_out}."] if left_out else []
    if by_time := layout.by_time:
        notes.append(
            f"The test rows have a later {by_time.time}, so trials are scored on the rows from "
            f"{by_time.validation_from}, and those from {by_time.holdout_from} are held out."
        )
    return notes


async def _write_study(call: Served, name: str, layout: Layout, flags: Json) -> None:
    if layout.labels and not flags["command"]:
        raise usage(
            f"the competition's data is a folder of files, {layout.train.name}/",
            "Give --command: a script that reads them, for the agents to start from.",
        )
    catalog.require_unused(call.record, name)
    table = layout.labels or layout.train
    if layout.unusable:
        table = call.root / name / "data" / "train.csv"
        await call.supervisor.workers.call(layouts.write_usable, layout, table)
    await studies.new(
        call,
        name,
        template="script" if flags["command"] else "tabular",
        question=f"What gives the best {layout.metric} in the competition {flags['competition']}?",
        data=layout.train if layout.labels else table,
        labels=table if layout.labels else None,
        target=layout.target,
        group=layout.group,
        metric=layout.metric,
        reserved_share=0,
        **{flag: flags[flag] for flag in ("trials", "command", "python", "encoding")},
    )
    if layout.by_time:
        plan = call.root / name / plans.FILE
        files.write(plan, terms.split_by_time(plan.read_text("utf-8"), layout.by_time).encode())


async def submit(call: Served, name: str, out: Path, seconds: float) -> Submitted:
    """Also writes the line that the grader reads."""
    approval, path = approvals.latest(call.record, name), out / "submission.csv"
    if (asked := approval.proposal.submission) is None:
        raise approvals.not_approved(name, f"{name} was approved without its [submission]")
    approval.require_same_plan(call.record)
    study, research = approval.sealed(call.record), call.supervisor.research

    async def predict(scored: Candidate) -> tuple[bytes, int]:
        async with applying.predicted(
            call.supervisor.research, call.asker(), study, scored, Path(asked.test)
        ) as (_, values, _):
            return await research.workers.call(filling.text, call.objects, study, asked, values)

    with trio.move_on_after(seconds) as limit:
        async with call.supervisor.runtime.lock(f"submit {name}"):
            await submissions.submit(research, call.asker(), approval, predict, path)
    if (node := submissions.standing(call.record, approval, path)) is None:
        raise Refusal(
            "timed-out",
            "the time was up before the code as it was sealed had predicted the test rows",
            "There is no submission.",
            f"Raise `minutes` under [submission] in {name}/proposal.toml, and approve it again.",
        )
    line = {"competition_id": asked.competition, "submission_path": str(path)}
    files.write(jsonl := out / "submission.jsonl", f"{json.dumps(line)}\n".encode())
    return {
        "submission": str(path),
        "jsonl": str(jsonl),
        "rows": node.data["rows"],
        "selected": _brief(call.record, node.data["of"]),
        "passed_over": node.data["passed_over"],
        "out_of_time": limit.cancelled_caught,
    }


def _brief(record: Record, id_: str) -> results.Brief | StartBrief:
    result = record.get(id_)
    if brief := results.brief(record, result if RESULT.holds(result) else None):
        return brief
    start = record.get(id_, START_RUN)
    metric, side = start.data["metric"], Side.of(record, start)
    score: Estimate = side.scores["metrics"][metric]
    return {
        "result": plans.START,
        "trial": None,
        "params": start.data["params"],
        "metric": metric,
        "reported": False,
        **score,
        "seeds": side.seeds,
    }
