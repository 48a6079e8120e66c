"""The way of a trial: checked and counted, run as a job, scored in a worker, recorded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from typing_extensions import TypedDict

from openlab.deferred import Deferred
from openlab.errors import Refusal
from openlab.json_types import Params
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.sandbox import sandboxes, snapshots
from openlab.sandbox.compute import remote
from openlab.sandbox.compute.backend import Wants
from openlab.sandbox.compute.local import Local
from openlab.sandbox.compute.remote import Compute, Remote
from openlab.sandbox.environments import Environment
from openlab.settings import LOCAL
from openlab.studies.nodes import (
    FAILURE,
    RESULT,
    REUSE,
    SEAL,
    START_RUN,
    TRIAL,
    Against,
    EvaluationSetData,
    Gain,
    OutcomeData,
    ResultData,
    Scores,
    TrialData,
    Whose,
)
from openlab.studies.plans import plan as plans
from openlab.studies.plans import seal
from openlab.studies.plans.plan import Plan
from openlab.studies.plans.seal import Code, Sealed
from openlab.studies.proposals.approval import Approval
from openlab.studies.running import environments
from openlab.studies.running import packages as installed
from openlab.studies.running.failures import Purpose, RunFailure
from openlab.studies.screening.withheld import HOLDS_ROWS
from openlab.studies.trials import (
    changes,
    code,
    count,
    edits,
    lineage,
    results,
    start,
    written_seeds,
)
from openlab.studies.trials.params import parse, require_known
from openlab.studies.trials.references import Side
from openlab.supervisor.agent import prompts
from openlab.supervisor.jobs import reads
from openlab.supervisor.jobs.execute import as_failure, cleaned, copies_in_reach
from openlab.supervisor.jobs.placing import Placer
from openlab.supervisor.research import evaluation_sets, news, starts, stopping
from openlab.supervisor.research.attempts import Attempt
from openlab.supervisor.research.context import Research
from openlab.supervisor.tree.model import Agent

if TYPE_CHECKING:
    from openlab.studies.trials import seeds as side_by_side
else:
    side_by_side = Deferred("openlab.studies.trials.seeds")


class Ran(results.Report):
    """What `study run` answers, once the trial has ended."""

    compute: str
    left_out: dict[str, str]
    branch_ended: str | None
    is_best: bool
    trials_left: int
    left: news.Left
    news: list[str]
    against: Against


class UnderWay(TypedDict):
    """What `study run --detach` answers."""

    result: None
    job: str
    trial: int
    cached: bool
    study: str
    params: Params
    compute: str
    left_out: dict[str, str]


@dataclass(frozen=True)
class Asker:
    agent: Agent | None
    actor: str
    session: str | None
    root: Path  # Where their files are.
    compute: Local  # This machine. Only what asks the `placer` runs on another.
    placer: Placer


async def snapshot(
    research: Research,
    root: Path,
    name: str,
    plan: Plan,
    shell: Mapping[str, str] | None = None,
) -> code.Taken:
    """With the `shell` of a run, it also names the copies that are hidden from that."""
    objects, withheld = research.objects, research.jobs.withheld()
    taken = await trio.to_thread.run_sync(code.take, objects, withheld, root, name, plan)
    left_out = code.with_lines(taken.left_out, name, plan)
    top = research.workspace.root
    if shell is not None and (environment := environments.of(plan, top, shell.get("HOME"))):
        for path, study in (await copies_in_reach(withheld, environment, shell)).items():
            left_out[str(path).removeprefix(f"{top}/")] = f"{HOLDS_ROWS} {study}"
    return taken._replace(left_out=left_out)


async def code_of(
    research: Research, asker: Asker, name: str, plan: Plan
) -> tuple[code.Taken, str]:
    """What the asker would run, and the code that is sealed or would be.

    Under an edit list, an agent's copy never decides the rest, even before the seal.
    """
    taken = await snapshot(research, asker.root, name, plan, asker.compute.shell)
    sealed = None
    if study := seal.sealed(research.ledger, name):
        sealed = study.seal.data["snapshot"]
    elif plan.run.edit and asker.agent:
        sealed = (await snapshot(research, research.workspace.root, name, plan)).snapshot
    if sealed and plan.run.edit:
        rest = await cleaned(research.jobs, sealed)
        taken = await trio.to_thread.run_sync(edits.applied, research.objects, plan, rest, taken)
    taken = await with_packages(research, asker.root, name, taken)
    return taken, sealed or taken.snapshot


async def with_packages(research: Research, root: Path, name: str, taken: code.Taken) -> code.Taken:
    listed = installed.on_disk(root, name)
    installed.listed(research.ledger, name, listed)
    left_out = {
        path: why for path, why in taken.left_out.items() if path != installed.path_of(name)
    }
    given = research.objects, taken.snapshot, name, listed
    return code.Taken(await trio.to_thread.run_sync(installed.put_into, *given), left_out)


async def ready(
    research: Research, name: str, plan: Plan, sealed: str, compute: Compute
) -> list[str]:
    """Refuse what cannot run, before anything is spent. Returns the packages that it would run
    with, unless those are Openlab's own."""
    environment = environment_of(research, name, plan, compute)
    paths = await trio.to_thread.run_sync(snapshots.paths, research.objects, sealed)
    await trio.to_thread.run_sync(plan.kind.require_sealed, name, plan, paths)
    if isinstance(compute, Remote):
        return compute.environment
    if environment is None:
        return []
    wants = Wants(environment, gpus=plan.run.gpus)
    return list((await trio.to_thread.run_sync(compute.preflight, wants)).packages)


def environment_of(
    research: Research, name: str, plan: Plan, compute: Compute
) -> Environment | None:
    """Refuses one that is not there, or that would let in what is withheld."""
    workspace = research.workspace
    environment = environments.of(plan, workspace.root, compute.shell.get("HOME"))
    if environment:
        secret = [*research.jobs.withheld().sources, workspace.state]
        is_needed_here = plan.is_scored_here or not isinstance(compute, Remote)
        check = environments.require if is_needed_here else environments.require_apart
        check(name, environment, secret)
        if is_needed_here and not plan.kind.runs_a_command:
            environments.require_pandas(name, environment, compute.shell)
    return environment


async def overrides(
    research: Research, name: str, plan: Plan, snapshot: str, words: Sequence[str]
) -> Params:
    """What `--set` gives. A key is known from the plan, or from the study's last result."""
    planned, last = (
        plan.run.check_params | plan.params,
        research.ledger.last(RESULT, study=name),
    )
    given, known = parse(words, planned), [*planned, *(last.data["params"] if last else ())]
    await trio.to_thread.run_sync(require_known, given, known, research.objects, snapshot)
    return given


async def agreed_plan(
    research: Research, asker: Asker, name: str
) -> tuple[Plan, Node[EvaluationSetData]]:
    """The plan and its rows. An agent's copy of a plan never decides which rows it gets."""
    plan = plans.read(asker.root, name)
    if asker.agent:
        plan = seal.brought_up_to_date(research.ledger, name, plan)
    if asker.agent and seal.sealed(research.ledger, name) is None:
        theirs = plans.read(research.workspace.root, name)
        seal.require_same(name, theirs, plan, "it was copied from the person's")
    return plan, await evaluation_sets.ensure(research, name, plan, asker.compute, asker.actor)


def ensure_sealed(
    research: Research,
    name: str,
    plan: Plan,
    dataset: Node[EvaluationSetData],
    code: str,
    actor: str,
) -> Sealed:
    ledger = research.ledger
    if seal.sealed(ledger, name) is None:
        ledger.append(SEAL.entry(name, seal.entry_data(plan, dataset, code), actor))
    study = seal.sealed(ledger, name)
    assert study
    seal.require_same(name, study.plan, plan)
    return study


async def run(
    research: Research,
    asker: Asker,
    name: str,
    words: Sequence[str],
    about: str | None = None,
    on: str | None = None,
    detach: bool = False,
) -> Ran | UnderWay:
    ledger, agent = research.ledger, asker.agent
    ledger.last_head.check()  # Or this could wait for ever on a trial whose outcome was lost.
    plan, dataset = await agreed_plan(research, asker, name)
    (taken, left_out), sealed = await code_of(research, asker, name, plan)
    parent, inherited = _lineage(ledger, name, agent)
    defaults = {**plan.params, **inherited}
    params = defaults | await overrides(research, name, plan, taken, words)
    compute = await asker.placer.place(plan, on)
    packages = await ready(research, name, plan, sealed, compute)
    found = await reads.find(research.jobs, plan, compute)
    changed = await trio.to_thread.run_sync(changes.paths, research.objects, sealed, taken)
    whose = _whose(name, agent)
    with ledger.transaction():  # A first run that is refused seals nothing.
        study = ensure_sealed(research, name, plan, dataset, sealed, asker.actor)
        study = reads.note(research.jobs, study, found)
        key = count.key(study, taken, params, packages)
        if (trial := (cached := count.standing(ledger, study.data_id, key))) is None:
            data: TrialData = {
                **whose,
                "key": key,
                "snapshot": taken,
                "params": params,
                "plan": plan.digest(),
                "number": ledger.count(TRIAL, study.data_id) + 1,
                "about": changes.about(study, changed, params, about),
                "seal": study.seal.id,
                "parent": parent,
                "read_version": study.read_version,
                **remote.sandboxing(compute),
                "compute": remote.name_of(compute),
                "detached": detach,
            }
            if isinstance(compute, Remote):
                research.spending.require_job(compute, plan.run.seconds * plan.run.seeds)
                data["environment"] = research.objects.put_json(packages)
            trial = ledger.append(TRIAL.entry(study.data_id, data, asker.actor, asker.session))
    if not cached:
        own(research, trial, compute)
    # An agent is woken only by a trial that it detached itself. For any other, it waits here.
    wakes = not agent or (trial.data["agent"] == agent.id and trial.data.get("detached"))
    where = trial.data.get("compute", LOCAL)
    if detach and wakes and not count.outcome(ledger, trial):
        return {
            "result": None,
            "job": trial.id,
            "trial": trial.data["number"],
            "cached": cached is not None,
            "study": trial.data["study"],
            "params": trial.data["params"],
            "compute": where,
            "left_out": left_out,
        }
    await research.runtime.until(lambda: count.outcome(ledger, trial))
    outcome = count.outcome(ledger, trial)
    assert outcome
    if cached and agent and RESULT.holds(outcome):
        _credit(research, agent, outcome, whose)
    with code.explained(left_out), _with_news(research, study, agent):
        report = results.report(ledger, outcome, cached is not None)
    ended = _rule(research, agent)
    assert RESULT.holds(outcome)
    best, left = results.best_of(ledger, name, outcome.data), news.left(research, study, agent)
    return {
        **report,
        "compute": where,
        "left_out": left_out,
        "branch_ended": ended,
        "is_best": best == outcome,
        "trials_left": left["trials"],
        "left": left,
        "news": news.take(research, name, agent),
        "against": outcome.data.get("against")
        or await _against(research, trial, outcome.data, before=outcome.seq),
    }


async def _against(
    research: Research, trial: Node[TrialData], scores: Scores, before: int | None = None
) -> Against:
    """Its paired gains. A parent that failed gives way to its own, and at last to `start`."""
    ledger, name, metric = research.ledger, trial.data["study"], scores["metric"]
    first = ledger.last(START_RUN, name, scored=scores["scored"])
    forebears = islice(lineage.ancestry(ledger, trial), 1, None)
    grew_from = next((n.id for n in forebears if not ledger.last(FAILURE, trial=n.id)), None)
    parent: Node[Scores] | None = first
    if grew_from:
        parent = ledger.last(RESULT, trial=grew_from, scored=scores["scored"])
    direction = seal.as_run(ledger, trial).plan.primary.direction
    best = results.best_of(ledger, name, scores, before)
    nodes = [node for node in (first, parent, best) if node and metric in node.data["metrics"]]
    sides = {node.id: Side.of(ledger, node).scores for node in nodes}
    given = research.objects, scores, sides, metric, direction
    gains = await research.workers.call(side_by_side.gains, *given)

    def gain(node: Node[Scores] | None) -> Gain | None:
        if node is None or node.id not in sides:
            return None
        value = sides[node.id]["metrics"][metric]["value"]
        return {"result": node.id, "value": value, "gain": gains[node.id]}

    return {"start": gain(first), "parent": gain(parent), "best": gain(best)}


def _whose(study: str, agent: Agent | None) -> Whose:
    return {
        "study": study,
        "agent": agent.id if agent else None,
        "approval": agent.data["approval"] if agent else None,
        "branch": agent.data["branch"] if agent else None,
    }


def _lineage(record: Record, name: str, agent: Agent | None) -> tuple[str | None, Params]:
    """The trial that the next one grows from, and the parameters that it inherits: in a climb its
    parent's, and otherwise those of the result that the proposal starts from."""
    id_ = agent.data["approval"] if agent else None
    approval = Approval.of(record.get(id_)) if id_ else None
    began = approval.start_from(record) if approval else None
    climbs = approval is not None and approval.proposal.climbs
    authors: list[Node | None] = [each.node for each in agent.upwards()] if agent else []
    authors += [] if began or climbs else [None]
    parent = lineage.parent(record, name, authors, began.data["trial"] if began else None)
    if climbs:
        return parent, record.get(parent, TRIAL).data["params"] if parent else {}
    return parent, began.data["params"] if began else {}


def _credit(research: Research, agent: Agent, result: Node[ResultData], whose: Whose) -> None:
    """A result that someone else paid for is evidence for this agent's branch too, once."""
    scope = {"approval": whose["approval"], "branch": whose["branch"]}
    scope = scope if whose["branch"] else {"agent": whose["agent"]}
    is_own = all(result.data.get(key) == value for key, value in scope.items())
    if not is_own and not research.ledger.last(REUSE, result.topic, result=result.id, **scope):
        research.ledger.append(REUSE.entry(result.topic, {**whose, "result": result.id}, agent.id))


@contextmanager
def _with_news(research: Research, study: Sealed, agent: Agent | None) -> Iterator[None]:
    """A failed trial's reply is its error."""
    try:
        yield
    except Refusal as refusal:
        refusal.meaning = " ".join([refusal.meaning, *news.take(research, study.name, agent)])
        refusal.details |= {"left": news.left(research, study, agent)} if agent else {}
        raise


def _rule(research: Research, agent: Agent | None) -> str | None:
    """Evaluate the rules of the agent's branch, or its own. Returns why the branch has ended."""
    owner = next((each for each in agent.upwards() if each.owns_branch), agent) if agent else None
    if (runner := research.agents.runners.get(owner.id) if owner else None) is None:
        return None
    runner.rules.after_trial()
    return runner.rules.met or runner.rules.ending()


def own(research: Research, trial: Node[TrialData], compute: Compute | None) -> None:
    """See the trial to its outcome, whatever becomes of who asked. With no `compute`, adopt it."""
    folder = research.workspace.job_folder(trial.id)
    compute = compute or research.jobs.dispatch.remote_of(folder)

    async def see_through() -> None:
        async with research.jobs.owning(folder):
            commit = None
            outcome: tuple[Scores, Against] | RunFailure
            try:
                taken = research.objects, trial.data["snapshot"], research.workspace.git_store
                commit = await trio.to_thread.run_sync(snapshots.commit, *taken)
                scores = await _scores(research, trial, folder, compute)
                outcome = scores, await _against(research, trial, scores)
            except Exception as error:
                outcome = as_failure(error, Purpose.TRIAL, trial)
            _record(research, trial, outcome, commit)

    research.jobs.expect(folder)
    research.runtime.start(see_through)


async def _scores(
    research: Research, trial: Node[TrialData], folder: Path, compute: Compute | None
) -> Scores:
    study = seal.as_run(research.ledger, trial)
    is_start = start.is_run_by(study, trial)
    if not is_start:
        starts.begin(research, study, compute)
    code = Code(trial.data["snapshot"], trial.data["params"])
    attempt = Attempt(research, Purpose.TRIAL, study, code, compute, trial)
    try:
        async with stopping.watching(research, study, trial, folder):
            scores = await attempt.scores(folder)
    except RunFailure as failure:
        if is_start and failure.is_the_codes:
            starts.record(research, study, failure)
        raise
    if is_start:
        starts.record(research, study, scores)
    with research.jobs.until_cancelled(folder):
        await starts.ended(research, study)
    scores = start.beside(scores, start.of(research.ledger, study))
    reseeded = None if study.plan.evaluation.exact else await _reseeded(research, study, trial)
    return {**scores, "reseeded": reseeded} if reseeded else scores


async def _reseeded(research: Research, study: Sealed, trial: Node[TrialData]) -> str | None:
    """Beside `start`, and beside the nearest forebear that kept to its seeds."""
    ledger, earlier = research.ledger, [start.code(study)]
    for each in islice(lineage.ancestry(ledger, trial), 1, None):
        result = ledger.last(RESULT, trial=each.id)
        if result and "reseeded" not in result.data and each.data["seal"] == study.seal.id:
            earlier.append(Code(each.data["snapshot"], each.data["params"]))
            break
    own = Code(trial.data["snapshot"], trial.data["params"])
    for old in earlier:
        if found := await trio.to_thread.run_sync(
            written_seeds.changed, research.objects, old, own
        ):
            return found
    return None


def _record(
    research: Research,
    trial: Node[TrialData],
    ended: tuple[Scores, Against] | RunFailure,
    commit: str | None,
) -> None:
    data = trial.data
    about: OutcomeData = {
        "trial": trial.id,
        "study": data["study"],
        "number": data["number"],
        "params": data["params"],
        "agent": data["agent"],
        "approval": data["approval"],
        "branch": data["branch"],
        **sandboxes.of(data),
        "commit": commit,
    }
    if there := remote.ran(research.objects, research.workspace.job_folder(trial.id)):
        about = {**about, **there[0], "requeued": there[1]}
    agent = research.runtime.tree.agents.get(trial.data["agent"] or "")
    runner = research.agents.runners.get(trial.data["agent"] or "")
    with research.ledger.transaction():
        outcome: Node[OutcomeData]
        if isinstance(ended, RunFailure):
            outcome = research.ledger.append(
                FAILURE.entry(trial.topic, {**about, **ended.to_data()})
            )
        else:
            scored: ResultData = {**about, **ended[0], "against": ended[1]}
            outcome = research.ledger.append(RESULT.entry(trial.topic, scored))
        is_unaware = agent and (agent.is_resting or trial.data.get("detached"))
        if agent and agent.is_live and is_unaware and not (runner and runner.ending):
            lines = [
                prompts.trial_ended(research.ledger, outcome),
                *news.take(research, data["study"], agent),
            ]
            research.runtime.tell(agent, "trial", "\n".join(lines))
    if agent:
        research.agents.keep_back(agent.lead)
    _rule(research, runner.agent if runner else None)
