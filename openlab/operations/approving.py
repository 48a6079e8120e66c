"""Approving a proposal, and running just what was approved."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from openlab.budgets.accounts import Cap, microusd, usd
from openlab.errors import Refusal
from openlab.ledger.acts import Trust
from openlab.ledger.nodes import Node
from openlab.operations.call import Served
from openlab.operations.proposals import linted
from openlab.sandbox import bubblewrap
from openlab.studies.competition import terms as competition
from openlab.studies.plans import plan as plans
from openlab.studies.plans import seal
from openlab.studies.plans.plan import Plan
from openlab.studies.proposals import approval as approvals
from openlab.studies.proposals import proposal as proposals
from openlab.studies.proposals.approval import Approval
from openlab.studies.proposals.proposal import Proposal
from openlab.supervisor import checks, deadlines, recovery, spawning, trials
from openlab.supervisor.charter import Charter

Json = dict[str, Any]


async def approve(call: Served, name: str, reason: str) -> Json:
    supervisor, charter = call.supervisor, call.charter()
    _require_not_running(call, name)
    study = linted(call, name).proposal.study or name
    plan, dataset = await trials.agreed_plan(supervisor, call.asker(), study)
    proposal = linted(call, name)  # Now that it is known how many trials this data has left.
    await _check_budgets(call, charter, proposal)
    # The handler runs again with the signature, and the check is not repeated for that.
    is_unchecked = plan.is_script and "act" not in call.request
    on = next((branch.compute for branch in proposal.branch if branch.compute), None)
    checked = await checks.run(supervisor, call.asker(), study, {}, on) if is_unchecked else None
    code = (await trials.snapshot(supervisor, call.root, study, plan)).snapshot
    data = {
        "proposal": proposal.model_dump(mode="json"),
        "study": study,
        "plan": plan.digest(),
        "dataset": dataset.id,
        "pool": dataset.data["pool"],
        "charter": charter.store(call.workspace),
        "payers": _payers(charter, proposal),
        "sandboxed": charter.sandbox is not None,
        "reason": reason,
    }
    *shown, last = _shown(name, proposal, plan, dataset, charter, data)
    entry = call.signed("approval", name, data, [*shown, *_of_script(plan, checked), last])
    _require_not_running(call, name)
    with supervisor.ledger.transaction():
        trials.ensure_sealed(supervisor, study, plan, dataset, code, call.actor)
        approval = supervisor.ledger.append(entry)
    about = {key: data[key] for key in ("study", "payers", "sandboxed")}
    return {"proposal": name, "approval": approval.id, **about, **Trust.of(call.record).summary()}


async def execute(call: Served, name: str, detach: bool, until: str | None) -> Json:
    deadline = deadlines.parse(until, call.env.get("TZ"), time.time()) if until else None
    async with call.supervisor.lock(f"execute {name}"):
        if call.record.last("approval", name) is None:
            proposals.file(call.root, name)
        approval = approvals.latest(call.record, name)
        lead = call.tree.lead_of(approval.node.id)
        if lead is None:
            _require_same_files(call, approval)
            charter = _approved_charter(call, approval)
            order = spawning.lead_order(approval, deadline)
            lead = await spawning.spawn(call.supervisor, charter, None, order, call.actor)
        elif not lead.is_live:  # An edit since asks for a new run, not for the old one's results.
            _require_same_files(call, approval)
        else:
            if deadline:
                limits = {"limits": {lead.id: {"until": deadline}}}
                call.supervisor.ledger.append(call.entry("deadline", lead.id, limits))
            await recovery.recall(call.supervisor, lead, call.env)
    return {"proposal": name, "lead": lead.id}


def _require_not_running(call: Served, name: str) -> None:
    last = call.record.last("approval", name)
    if last and (lead := call.tree.lead_of(last.id)) and lead.is_live:
        raise Refusal(
            "not-allowed",
            f"the proposal {name} is running",
            "It goes on under its present approval. Nothing was signed.",
            f"Wait for it, or end it with `openlab agent stop {lead.id} --reason TEXT`.",
        )


def _require_same_files(call: Served, approval: Approval) -> None:
    name = approval.name
    study = seal.sealed(call.record, approval.study)
    assert study
    seal.require_same(study.name, study.plan, plans.read(call.root, study.name))
    if study.plan.digest() != approval.node.data["plan"]:
        raise approvals.not_approved(
            name, f"the plan of {study.name} was amended after the approval"
        )
    file = proposals.file(call.root, name)
    if file.check(Proposal, file.values())[0] != Approval.of(approval.node).proposal:
        raise approvals.not_approved(name, f"{file.name} has changed since it was approved")


def _approved_charter(call: Served, approval: Approval) -> Charter:
    charter, signed = call.charter(), approval.node.data
    if charter.digest != signed["charter"]:
        why = "openlab.toml or a role has changed since the approval"
    elif signed["sandboxed"] and charter.sandbox is None:
        why = f"a sandbox was approved, and now {bubblewrap.find(charter.env.get('PATH'))}"
    elif (payers := _payers(charter, approval.proposal)) != signed["payers"]:
        why = f"another login would pay than the approved one: {', '.join(payers.values())}"
    else:
        return charter
    raise approvals.not_approved(approval.name, why)


def _payers(charter: Charter, proposal: Proposal) -> dict[str, str]:
    harnesses = {name: charter.harness(name) for name in proposal.harnesses()}
    return {name: harness.payer for name, harness in harnesses.items() if harness.model}


async def _check_budgets(call: Served, charter: Charter, proposal: Proposal) -> None:
    """Find out now, not at night, that a model has no price or a branch cannot even start."""
    terms = proposal.proposal
    shares = [(terms.harness, terms.budget_usd, terms.tokens)]
    shares += [(proposal.harness_of(b), b.budget_usd, b.tokens) for b in proposal.branch]
    for harness, budget_usd, tokens in shares:
        cap = Cap(microusd(budget_usd), tokens)
        await spawning.first_request(call.supervisor, charter, charter.harness(harness), cap)


def _shown(
    name: str,
    proposal: Proposal,
    plan: Plan,
    dataset: Node,
    charter: Charter,
    data: Mapping[str, Any],
) -> list[str]:
    terms, rows = proposal.proposal, dataset.data
    tokens = f", {terms.tokens:,} tokens" if terms.tokens else ""
    lines = [
        f"Approve the proposal {name}: {terms.question}",
        f"Limits: {usd(microusd(terms.budget_usd))}{tokens}, {terms.minutes:g} minutes, "
        f"with a {terms.harness} lead",
        f"Study: {data['study']} predicts {plan.data.target}, by {plan.evaluation.metric}. "
        "Its plan is sealed by this.",
        f"Rows: {rows['holdout_rows']:,} held out, "
        f"{rows['research_rows'] - rows['exploration_rows']:,} scored, "
        f"{rows['exploration_rows']:,} open to agents",
    ]
    for hypothesis in proposal.hypothesis:
        test = hypothesis.falsifier
        margin = f" by over {test.better_by:g}" if test.better_by else ""
        lines.append(f"Hypothesis {hypothesis.id}: {hypothesis.statement}")
        lines.append(f"  holds if {test.metric} beats {test.against}{margin}")
        for branch in (b for b in proposal.branch if b.hypothesis == hypothesis.id):
            lines.append(
                f"  branch {branch.id} ({proposal.harness_of(branch)}, "
                f"{usd(microusd(branch.budget_usd))}, {branch.trials} trials"
                f"{f' on {branch.compute}' if branch.compute else ''}): {branch.task}"
            )
    if more := proposal.followups:
        lines.append(
            f"Follow-ups: the lead may open {more.branches} more branches for these hypotheses, "
            f"with {usd(microusd(more.budget_usd))} in all and {more.trials} more trials"
        )
    if proposal.submission:
        lines += competition.shown(proposal.submission, plan.evaluation.metric)
    lines += [f"Starts from {terms.start_from}"] if terms.start_from else []
    lines += [f"Pays for {harness}: {payer}" for harness, payer in data["payers"].items()]
    lines += [] if data["payers"] else ["Pays: nobody, since no agent has a model"]
    return [*lines, *exposure(charter), f"Reason: {data['reason']}"]


def _of_script(plan: Plan, checked: Mapping[str, Any] | None) -> list[str]:
    if checked is None:
        return []
    run, left_out = plan.run, list(checked["left_out"])
    more = f" and {len(left_out) - 8:,} more" if left_out[8:] else ""
    cut = f"ran for {checked['limit_seconds']:g} seconds, and its output is UNCHECKED"
    return [
        f"Each trial runs: {run.command}",
        f"  with {run.python or 'the Python of Openlab'}, gpus = {run.gpus}, and no network",
        *([f"  it may also read {', '.join(run.read)}"] if run.read else []),
        *([f"  left out of its snapshot: {', '.join(left_out[:8])}{more}"] if left_out else []),
        *(
            ["  its scores are its own, and marked reported"]
            if plan.evaluation.metrics_from
            else []
        ),
        f"  checked just now: it {'passed' if checked['complete'] else cut}",
    ]


def exposure(charter: Charter) -> list[str]:
    if charter.sandbox is None:
        return [
            f"NOT SANDBOXED: {bubblewrap.find(charter.env.get('PATH'))}. Agents and study code run "
            "as you: they can read the holdout and all your files, and can change them."
        ]
    extra = charter.settings.sandbox
    return [
        "Sandbox: bubblewrap. Left open to agents: the network, and their copy of the login.",
        *([f"  agents may also read {', '.join(extra.read)}"] if extra.read else []),
        *([f"  agents may also write {', '.join(extra.write)}"] if extra.write else []),
    ]
