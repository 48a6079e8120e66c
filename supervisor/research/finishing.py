"""The end of a climb: its lead combines and prunes the gains, and a reviewer reads the winner."""

from __future__ import annotations

from collections.abc import Iterator

from openlab import formats
from openlab.budgets.accounts import MONEY, TRIALS, Cap
from openlab.errors import Refusal
from openlab.ledger.nodes import SUPERVISOR, Node
from openlab.ledger.record import Record
from openlab.studies.nodes import ResultData
from openlab.studies.proposals import climbs
from openlab.studies.proposals.approval import Approval
from openlab.studies.trials import results, start
from openlab.supervisor.agent import spawning
from openlab.supervisor.agent.runner import WARNING_S_MAX, Runner
from openlab.supervisor.gateway.gatekeeper import Gatekeeper
from openlab.supervisor.research.branches import BranchRules
from openlab.supervisor.research.context import Research
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import MESSAGE

_NIGHT_SHARE_MAX = 0.2
_THINKING_S = 60  # For each of the lead's trials.
_REVIEW_SHARE = 0.05  # Of the night's money.
_STEPS_MAX = 20
_REVIEWER = "reviewer"
_ENOUGH = "Openlab: what is left is for the reviewer. Run no further trial, and end your turn."


def seconds(record: Record, lead: Runner, approval: Approval) -> float:
    """How long before the search's end the branches stop. A lead with no model needs none."""
    if lead.agent.data["model"] is None:
        return 0
    scored = start.of(record, approval.sealed(record))
    each_s = _THINKING_S + (scored.data.get("seconds", 0) if scored else 0)
    wanted_s = WARNING_S_MAX + approval.proposal.climb.lead_trials * each_s
    return min(wanted_s, _NIGHT_SHARE_MAX * lead.search_time()[1])


def begin(research: Research, lead: Agent, approval: Approval) -> bool:
    """Tell the lead what to do with the rest, once, when all branches have ended. True if so."""
    record, ended = research.ledger, {c.data["branch"] for c in lead.children if not c.is_live}
    is_due = all(branch.id in ended for branch in approval.proposal.branch) and lead.data["model"]
    if not is_due or record.last(MESSAGE, lead.id, about="finish"):
        return False
    left, winner = lead.account.left(TRIALS), climbs.best(record, approval)
    if winner is None or left is None or left[0] <= 0:
        return False
    lines = _orders(record, approval, winner, left[0])
    research.runtime.tell(lead, "finish", "\n".join(lines))
    return True


def _orders(
    record: Record, approval: Approval, winner: Node[ResultData], trials: int
) -> Iterator[str]:
    yield f"All branches have ended. You have {trials} trials of `{approval.study}` to finish with."
    yield f"The winner so far is trial {results.line(record, winner)}. The trials that led to it:"
    steps = climbs.steps_to(record, winner)
    if earlier := len(steps[:-_STEPS_MAX]):
        yield f"- {earlier} earlier ones, which `study_diff` from `start` includes"
    yield from (f"- {results.line(record, step)}" for step in steps[-_STEPS_MAX:])
    for branch in approval.proposal.branch:
        own = climbs.unless_start(record, climbs.found_by(record, approval, branch.id))
        if own and own not in steps:
            yield f"Not in it is the best of `{branch.id}`: trial {results.line(record, own)}."
    yield (
        "1. Call `study_checkout` with `best`. Your files and parameters are then the winner's.\n"
        "2. Combine. `study_diff` from `start` to another branch's best shows what that found. Add "
        "one of its changes, by an edit or with `set`, and call `study_run`.\n"
        "3. Prune. Try the winner without each of its changes, one at a time, and leave out what "
        "brings no gain.\n"
        "After a trial that loses, call `study_checkout` with `best`. Write what each change is "
        "worth with `study_note`. Then give your summary and end your turn: a reviewer reads the "
        "winner."
    )


class LeadRules(BranchRules):
    def __init__(
        self, research: Research, agent: Agent, gates: Gatekeeper, approval: Approval
    ) -> None:
        super().__init__(research, agent, gates)
        self._approval, self._is_spawning = approval, False

    def after_trial(self) -> None:
        account = self._agent.account
        cap, left = account.cap.microusd, account.left(MONEY, with_holds=False)
        kept = max(_REVIEW_SHARE * (cap or 0), 3 * self._gates.meter.reserve.microusd)
        self.notice = _ENOUGH if left and left[0] <= kept else None

    def go_on(self, last_words: str) -> bool:
        research, lead = self._research, self._agent
        if self._is_spawning or (
            self._gates.meter.has_room() and begin(research, lead, self._approval)
        ):
            return True
        winner = climbs.best(research.ledger, self._approval)
        reviews = (child for child in lead.children if child.data["role"] == _REVIEWER)
        if self.met or winner is None or any(each.node.seq > winner.seq for each in reviews):
            return False
        self._is_spawning = True
        research.runtime.start(lambda: self._review(winner))
        return True

    async def _review(self, winner: Node[ResultData]) -> None:
        lead, runner, left = self._agent, self._runner, self._agent.account.left(MONEY)
        money = max(left[0] - self._gates.meter.reserve.microusd, 0) if left else None
        task = _to_review(self._research.ledger, self._approval, winner)
        order = spawning.Order(
            _REVIEWER,
            lead.data["harness"],
            task,
            Cap(money, trials=0),
            None,
            self._approval.node.id,
        )
        try:
            await spawning.spawn(self._research.agents, runner.config, lead, order, SUPERVISOR)
        except Refusal as refusal:
            self.met = f"its winner was NOT REVIEWED: {refusal.message}"
        finally:
            self._is_spawning = False
            runner.poke()


def _to_review(record: Record, approval: Approval, winner: Node[ResultData]) -> str:
    others = [node.id for node in climbs.racers(record, approval, winner) if node != winner]
    task = (
        f"Review {winner.id}, the winner of a climb on `{approval.study}`, for leaks and gaming. "
        f"The question was {formats.quoted(approval.proposal.proposal.question)}. Read "
        "`study_diff` from `start` to it, since your own files may be another trial's."
    )
    also = f" Further seeds may yet put {' or '.join(others)} first: read how each differs from it."
    return task + (also if others else "")
