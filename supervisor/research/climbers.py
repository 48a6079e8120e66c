"""A climbing branch goes on in rounds, until its money, time or trials are used.

A round is one session of its agent. It ends on a plateau, when its context has grown dear, or when
the model will not go on. The next begins with nothing but the best result and the notebook. A
round's task is its mark on the record, so a supervisor that dies in between loses nothing.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from openlab import formats
from openlab.budgets.accounts import TRIALS, Cap
from openlab.errors import Refusal
from openlab.ledger.nodes import SUPERVISOR, Node
from openlab.studies.nodes import CHECKOUT, TRIAL, CheckoutData, ResultData
from openlab.studies.proposals import climbs
from openlab.studies.proposals.approval import Approval
from openlab.studies.proposals.rules import USED_UP
from openlab.studies.trials import results, start
from openlab.supervisor.agent import briefs, prompts
from openlab.supervisor.agent.steps import End
from openlab.supervisor.gateway.gatekeeper import Gatekeeper
from openlab.supervisor.research import checkouts, finishing
from openlab.supervisor.research.branches import LAST_REQUESTS, BranchRules
from openlab.supervisor.research.context import Research
from openlab.supervisor.tree import transcript
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import MESSAGE, TRANSFER, Limits, cap_data

_WAKES = 2  # With no trial between them.
_ROUND_TRIALS_MIN = 3  # Or a context that is dear from the first would end every round at once.
_TOLD_MAX = 3
_WAKE = (
    "You have stopped, and there is budget left. In a climb that is no end. Read the notebook and "
    "the code again, choose the most promising idea that nobody has tried, and run it."
)


class _RoundEnd(NamedTuple):
    why: str
    has_stalled: bool = True


class ClimberRules(BranchRules):
    def __init__(
        self, research: Research, agent: Agent, gates: Gatekeeper, approval: Approval
    ) -> None:
        super().__init__(research, agent, gates)
        self._approval, self._record = approval, research.ledger
        self._round_ends: _RoundEnd | None = None
        self._leads_s: float | None = None

    def end(self, why: str) -> None:
        self._round_ends = self.notice = None
        super().end(why)

    def ending(self) -> str | None:
        left = self._agent.account.left(TRIALS)
        has_none = left is not None and left[0] <= 0 and not self._agent.live_children()
        return super().ending() or (USED_UP if has_none else None)

    def after_trial(self) -> None:
        super().after_trial()
        is_free = not (self.met or self._round_ends or self._agent.live_children())
        if is_free and self._can_go_on() and (end := self._why_afresh()):
            self._round_ends = end
            self._gates.answers_max = self._gates.answered + LAST_REQUESTS
            self.notice = (
                f"Openlab: this round ends ({end.why}), and a fresh agent takes over. Write with "
                "study_note what it should know, run no further trial, and end your turn."
            )
            if self._agent.is_resting:
                self._research.runtime.tell(self._agent, "round", self.notice)

    def _why_afresh(self) -> _RoundEnd | None:
        record, rules, name = self._record, self._approval.proposal.climb, self._agent.name
        best, began = climbs.best(record, self._approval, name), self._began()
        idle = climbs.trials_since(
            record, self._approval, name, max(began, best.seq if best else 0)
        )
        if idle >= rules.plateau_trials:
            return _RoundEnd(f"{idle} trials brought no new best")
        if self._gates.meter.context_tokens < rules.context_tokens:
            return None
        has_worked = climbs.trials_since(record, self._approval, name, began) >= _ROUND_TRIALS_MIN
        return _RoundEnd("its context had grown dear", has_stalled=False) if has_worked else None

    def _began(self) -> int:
        task = self._record.last(MESSAGE, self._agent.id, about="task")
        return task.seq if task else self._agent.node.seq

    def _can_go_on(self) -> bool:
        return self._gates.meter.has_room() and not self._gates.has_warned(prompts.LOW_TIME)

    def look(self) -> None:
        minutes = self.minutes_left()
        if (
            minutes is not None
            and minutes <= 0
            and self._leads_s
            and self._is_quiet
            and not self.met
        ):
            self.end("the rest of the night is for combining the branches' gains")

    def minutes_left(self) -> float | None:
        lead = self._research.agents.runners.get(self._agent.lead.id)
        if (own := super().minutes_left()) is None or lead is None:
            return own
        if self._leads_s is None:
            self._leads_s = finishing.seconds(self._record, lead, self._approval)
        return max(min(own, (lead.search_time()[0] - self._leads_s) / 60), 0)

    def go_on(self, last_words: str) -> bool:
        if self.met or self.ending() or not self._can_go_on():
            return False
        last, began = self._record.last(TRIAL, agent=self._agent.id), self._began()
        told = self._record.since(max(began, last.seq if last else 0), MESSAGE, self._agent.id)
        if sum(message.data["about"] == "wake" for message in told) < _WAKES:
            self._research.runtime.tell(self._agent, "wake", _WAKE)
        elif last and last.seq > began:
            self._round_ends = _RoundEnd("it had stopped")
            self._runner.poke()
        else:
            self.met = "it stopped, and ran no trial when it was woken"
        return self.met is None

    def is_round_over(self, is_at_work: bool) -> bool:
        return bool(self._round_ends) and (not is_at_work or self._gates.is_past_last)

    async def new_round(self) -> None:
        """A branch that still gains keeps to its own line. One that has stalled joins the best."""
        research, agent, end = self._research, self._agent, self._round_ends
        assert end
        record, study = self._record, self._approval.sealed(self._record)
        best = climbs.best(record, self._approval, None if end.has_stalled else agent.name)
        trial = record.get(best.data["trial"], TRIAL) if best else None
        snapshot = trial.data["snapshot"] if trial else start.code(study).snapshot
        where = checkouts.Where(research.workspace.agent_copy(agent.id), None, is_an_agents=True)
        try:
            await checkouts.check_out(research, study, snapshot, where, force=True)
        except Refusal as refusal:
            research.agents.end(agent, End("failed", f"no round could begin: {refusal.message}"))
            return
        moved: CheckoutData = {
            "study": study.name,
            "trial": trial.id if trial else None,
            "agent": agent.id,
            "approval": self._approval.node.id,
            "round_of": agent.name,
        }
        task = briefs.task(self._runner, {}, self._handed_over(best, end))
        with record.transaction():
            record.append(CHECKOUT.entry(study.name, moved))
            research.runtime.note_state(agent, {"state": agent.state, "session": None})
            research.runtime.tell(agent, "task", task)
        transcript.write(
            research.workspace, agent, "notice", f"a fresh agent takes over: {end.why}"
        )
        self._round_ends, self.notice, self._gates.answers_max = None, None, math.inf

    def _handed_over(self, best: Node[ResultData] | None, end: _RoundEnd) -> list[str]:
        record, agent, last_words = self._record, self._agent, self._runner.last_words
        code = (
            f"trial {results.line(record, best)}" if best else "`start`: nothing has beaten it yet"
        )
        told = [
            m
            for m in record.nodes(MESSAGE, agent.id, about="tell")
            if m.id not in agent.undelivered
        ]
        lines = [f"You take over this branch from another agent: {end.why}."]
        lines += ["So try what it did not."] if end.has_stalled else []
        lines.append(f"Your files and parameters are those of {code}.")
        lines += (
            [f"Parameters: {formats.params(best.data['params'])}"]
            if best and best.data["params"]
            else []
        )
        lines += [f"Its last words: {formats.quoted(last_words)}"] if last_words else []
        return lines + [
            f"Its lead had said: {formats.quoted(m.data['text'])}" for m in told[-_TOLD_MAX:]
        ]

    def ended(self) -> None:
        lead = self._research.agents.runners.get(self._agent.lead.id)
        if lead and not lead.is_closing:
            self._hand_on()
            finishing.begin(self._research, lead.agent, self._approval)

    def _hand_on(self) -> None:
        """What it leaves goes to the branches that still climb, and after the last to the lead."""
        agent, runners = self._agent, self._research.agents.runners
        if agent.state == "exhausted" and agent.cause == "daily-cap":  # It may go on tomorrow.
            return
        siblings = (runners[each.id] for each in agent.lead.live_children() if each.id in runners)
        heirs = [r.agent for r in siblings if r.agent.owns_branch and not (r.ending or r.rules.met)]
        unspent = []
        for part, cap in enumerate(agent.account.cap):
            free = agent.lead.account.left(part)
            most = (cap or 0) - agent.account.spent[part]
            unspent.append(max(min(most, free[0]) if free else most, 0))
        for index, heir in enumerate(heirs):
            shares = [(each + index) // len(heirs) for each in unspent]
            caps = zip(heir.account.cap, shares, strict=True)
            raised = Cap(*(None if own is None else own + share for own, share in caps))
            if raised != heir.account.cap:
                limits: dict[str, Limits] = {heir.id: {"cap": cap_data(raised)}}
                reason = f"the branch {agent.name} left it unused"
                entry = TRANSFER.entry(heir.id, {"limits": limits, "reason": reason}, SUPERVISOR)
                self._record.append(entry)
