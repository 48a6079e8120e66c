"""What the person reads before they approve a proposal."""

from __future__ import annotations

from collections.abc import Sequence

from openlab import files, formats, harness_names
from openlab.agents.harness import Harness
from openlab.budgets.accounts import microusd, usd
from openlab.harness_names import has_model
from openlab.sandbox import sandboxes
from openlab.settings import OPEN_NETWORK
from openlab.studies.notes.rejections import Objection
from openlab.studies.plans.plan import Plan
from openlab.studies.proposals import searches
from openlab.studies.proposals.proposal import Branch, Proposal
from openlab.studies.statistics.metrics import named
from openlab.studies.trials.outlook import NIGHT_SHARE, to_keep_back
from openlab.supervisor.research.checks import Checked
from openlab.supervisor.research.proposals import Pending
from openlab.supervisor.tree.config import TreeConfig

_OBJECTIONS_MAX = 20
_FILE_LINES_MAX = 200


def of_proposal(pending: Pending, config: TreeConfig, objections: Sequence[Objection]) -> list[str]:
    name, data = pending.entry.topic, pending.entry.data
    proposal, plan = pending.proposal, pending.plan
    terms = proposal.proposal
    tokens = f", {terms.tokens:,} tokens" if terms.tokens else ""
    lines = [
        f"Approve the proposal {name}: {terms.question}",
        f"Limits: {usd(microusd(terms.budget_usd))}{tokens}, {terms.minutes:g} minutes, "
        f"with a {terms.harness} lead",
        *plan.kind.subject(data["study"], plan, pending.dataset),
    ]
    for hypothesis in proposal.hypothesis:
        test = hypothesis.falsifier
        margin = f" by over {test.better_by:g}" if test.better_by else ""
        lines.append(f"Hypothesis {hypothesis.id}: {hypothesis.statement}")
        better = formats.better(named(test.metric, plan.evaluation.direction).direction)
        lines.append(f"  holds if {test.metric} beats {test.against}{margin} ({better})")
        for branch in (b for b in proposal.branch if b.hypothesis == hypothesis.id):
            lines.append(
                f"  branch {branch.id} ({proposal.harness_of(branch)}, "
                f"{usd(microusd(branch.budget_usd))}, {branch.trials} trials"
                f"{f' on {branch.compute}' if branch.compute else ''}): {branch.task}"
            )
            if proposal.harness_of(branch) == harness_names.SWEEP:
                lines.append(f"    {_of_sweep(branch)}")
    lines += _of_a_climb(proposal) if proposal.climbs and has_model(terms.harness) else []
    if (terms.allowance or 0) > pending.trials["budget"]:
        lines.append(
            f"MORE TRIALS: the data may have {terms.allowance:,} in all, where it had "
            f"{pending.trials['budget']:,}. {pending.trials['used']:,} are used."
        )
    lines += [] if proposal.submission else _of_verdicts(pending)
    if more := proposal.followups:
        lines.append(
            f"Follow-ups: the lead may open {more.branches} more branches for these hypotheses, "
            f"with {usd(microusd(more.budget_usd))} in all and {more.trials} more trials"
        )
    if asked := proposal.submission:
        of_class = f", as the probability of {asked.positive}" if asked.positive else ""
        lines += [
            f"Submission to {asked.competition}, within {asked.minutes:g} minutes in all: "
            f"it predicts {asked.test}{of_class}",
            f"  by the best {plan.evaluation.metric} on the scored rows, "
            "among start and this run's trials",
        ]
    lines += [f"Starts from {terms.start_from}"] if terms.start_from else []
    lines += _of_objections(objections, terms.start_from)
    lines += [line for name in data["payers"] for line in payment(config, name)]
    lines += [] if data["payers"] else ["Pays: nobody, since no agent has a model"]
    lines += [*exposure(config, bool(proposal.submission)), *_of_script(plan, pending.checked)]
    lines += [*plan.kind.terms(plan), *plan.kind.cautions(plan)]
    lines += [line for each in pending.to_read.items() for line in _of_a_file(*each)]
    return [*lines, f"Reason: {data['reason']}"]


def _of_a_climb(proposal: Proposal) -> list[str]:
    return [
        "It climbs until its money, time or trials are used. What one branch leaves, others get.",
        f"  Near the end the lead has {proposal.climb.lead_trials} more trials to combine their "
        "gains, and a reviewer reads the winner.",
    ]


def _of_verdicts(pending: Pending) -> list[str]:
    plan, proposal, found, left = (
        pending.plan,
        pending.proposal,
        pending.outlook,
        pending.retests_left,
    )
    tests, most_s = len(proposal.hypothesis), proposal.proposal.minutes * 60 * NIGHT_SHARE
    lines = formats.outlook(found, plan.evaluation.metric)
    if left is not None:
        lines.insert(
            0,
            f"Verdicts: when the search has ended, each hypothesis's best result is retested, on "
            f"up to {plan.run.confirm_seeds} fresh seeds. Retests left: {left}.",
        )
        lines += ["THE RESERVE IS WORN: not every hypothesis can be retested."] * (left < tests)
    wanted_s, rest = (found["confirm_seconds"] or 0) * tests, "waits for `openlab study repeat`"
    if not wanted_s:
        kept = (
            f"Up to {formats.duration(most_s)} is kept back to confirm. What does not fit {rest}."
        )
        return [*lines, f"{kept} The noise is known once start has been run."]
    if (kept_s := to_keep_back(wanted_s)) > most_s:
        kept = f"Only {formats.duration(most_s)}, a quarter of the night, is kept back for that."
        return [*lines, f"{kept} What does not fit {rest}."]
    kept = f"{formats.duration(kept_s)} of the night is kept back for that"
    return [*lines, f"{kept}, and up to {formats.duration(most_s)} if the best trials are slower."]


def _of_objections(objections: Sequence[Objection], start_from: str | None) -> list[str]:
    """Those to the starting point come first, so that no number of others can push them out."""
    ordered = sorted(objections, key=lambda row: not start_from or row["result"] != start_from)
    lines = []
    for row in ordered[:_OBJECTIONS_MAX]:
        words = f": {formats.quoted(row['text'])}" if row["text"].strip() else ""
        lines.append(formats.objection(row) + words)
    if more := len(ordered[_OBJECTIONS_MAX:]):
        lines.append(f"and {more:,} more, which `openlab status` and `openlab raid` show")
    return lines


def _of_a_file(path: str, content: bytes) -> list[str]:
    lines = files.escaped(content).splitlines()
    shown = [f"  | {line[:300]}{'…' * (len(line) > 300)}" for line in lines[:_FILE_LINES_MAX]]
    more = [f"  and {len(lines) - len(shown):,} more lines: read them there"]
    return [f"{path}, as it is sealed:", *shown, *more * (len(lines) > len(shown))]


def _of_sweep(branch: Branch) -> str:
    if not branch.search:
        return "it has NO `search`, so it only runs the code as it is"
    return f"it tries {searches.worded(branch.search)}"


def _of_script(plan: Plan, checked: Checked | None) -> list[str]:
    if checked is None:
        return []
    run, left_out = plan.run, list(checked["left_out"])
    more = f" and {len(left_out) - 8:,} more" if left_out[8:] else ""
    cut = f"ran for {checked['limit_seconds']:g} seconds, and its output is UNCHECKED"
    return [
        f"Each trial runs: {run.command or 'the code that its judge calls'}",
        f"  with {run.python or 'the Python of Openlab'}, gpus = {run.gpus}, and no network",
        *([f"  it may also read {', '.join(run.read)}"] if run.read else []),
        *([f"  left out of its snapshot: {', '.join(left_out[:8])}{more}"] if left_out else []),
        *(
            ["  its scores are its own, and marked reported"]
            if plan.evaluation.metrics_from
            else []
        ),
        f"  checked just now: it {'passed' if checked['complete'] else cut}",
        *(f"  {note}" for note in checked["notes"]),
    ]


def payment(config: TreeConfig, name: str) -> list[str]:
    harness = config.harness(name)
    return [f"Pays for {name}: {harness.payer}", *cautions(config, harness)]


def cautions(config: TreeConfig, harness: Harness) -> list[str]:
    lines = []
    if harness.upstream and not harness.upstream.takes_limit:
        lines.append("  it takes no limit on a reply, so the cap CAN BE PASSED by one reply")
    if harness.is_subscription:
        lines.append(
            "  once the plan is used up, agents go on at PAID OVERAGE, in real money"
            if config.settings.limits.paid_overage
            else "  once the plan is used up, agents wait for its reset"
        )
    return lines


def exposure(config: TreeConfig, is_competing: bool = False) -> list[str]:
    if config.sandbox is None:
        return [
            f"NOT SANDBOXED: {sandboxes.why_none(config.env)}. Agents and study code run "
            "as you: they can read the holdout and all your files, and can change them.",
            "  their CLIs are held to the budget, but their shells can read your keys, reach any "
            "host, and ask a model unmetered",
        ]
    extra, hosts = config.settings.sandbox, _of_hosts(config.hosts(is_competing))
    return [
        f"Sandbox: {config.sandbox.name}. Agents may reach {hosts}.",
        *(f"  NOT PROTECTED: {name}" for name, it in config.sandbox.protections.items() if not it),
        *([f"  agents may also read {', '.join(extra.read)}"] if extra.read else []),
        *([f"  agents may also write {', '.join(extra.write)}"] if extra.write else []),
    ]


def _of_hosts(listed: Sequence[str] | None) -> str:
    if listed is None:
        return "the default list of code hosts, model hubs and paper archives"
    named = ("ANY PUBLIC HOST" if each == OPEN_NETWORK else each for each in listed)
    return ", ".join(named) or "no host"
