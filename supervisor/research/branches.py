"""Holds a branch's agent to the branch's rules, whatever the agent thinks."""

from __future__ import annotations

import math

import trio

from openlab.studies.proposals.rules import Progress
from openlab.supervisor.agent import prompts
from openlab.supervisor.agent.runner import Runner
from openlab.supervisor.agent.steps import End
from openlab.supervisor.gateway.gatekeeper import Gatekeeper
from openlab.supervisor.research import reruns
from openlab.supervisor.research.context import Research
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import MESSAGE

# What a model gets for its summary, once a rule has ended its branch.
LAST_REQUESTS = 3
_LAST_S = 300


class BranchRules:
    """Every spawned agent has these. `climbers.py` and `finishing.py` add those of a climb."""

    def __init__(self, research: Research, agent: Agent, gates: Gatekeeper) -> None:
        self._research, self._agent, self._gates = research, agent, gates
        self.met: str | None = None  # The rule that has ended the branch.
        self.ends_at = math.inf  # When the time for its last word is up.
        self.notice: str | None = None  # It comes with each trial's outcome.

    @property
    def _runner(self) -> Runner:
        return self._research.agents.runners[self._agent.id]

    @property
    def _is_quiet(self) -> bool:
        """No trial of its own, or of an agent below it, is running."""
        return not any(each.trials for each in self._agent.downwards())

    def end(self, why: str) -> None:
        if self.met is None:
            self.met, self.ends_at = why, trio.current_time() + _LAST_S
            self._gates.answers_max = self._gates.answered + LAST_REQUESTS
            self._gates.warn(prompts.branch_ended(why))
            for child in self._agent.live_children():
                self._research.agents.end(child, End("stopped", why))
            self._runner.poke()

    def ending(self) -> str | None:
        """Why its branch may run no further trial."""
        progress = self._progress()
        return progress.ending() if progress else None

    def recall(self) -> None:
        """A rule may have been met under an earlier supervisor."""
        BranchRules.after_trial(self)

    def after_trial(self) -> None:
        if self._is_quiet and (why := self.ending()):
            self.end(why)

    def look(self) -> None:
        """Called every second or so."""

    def minutes_left(self) -> float | None:
        runners = (self._research.agents.runners.get(each.id) for each in self._agent.upwards())
        left_s = min(each.search_time()[0] for each in runners if each)
        return max(left_s, 0) / 60 if math.isfinite(left_s) else None

    def is_round_over(self, is_at_work: bool) -> bool:
        return False

    async def new_round(self) -> None:
        raise NotImplementedError

    def ended(self) -> None:
        """Its end is on the record."""

    def is_over(self, is_at_work: bool) -> bool:
        """Whether the agent has had its last word. A wait uses up none of the time for that,
        and neither does a repeat, whose seeds can take hours.
        """
        now = trio.current_time()
        if self.met and (not is_at_work or self._is_repeating()):
            self.ends_at = now + _LAST_S
        if not (self.met and is_at_work):
            return False
        return self._gates.is_past_last or now >= self.ends_at

    def _is_repeating(self) -> bool:
        approval = self._research.runtime.approval_of(self._agent)
        return approval is not None and reruns.is_repeating(self._research, approval.study)

    def go_on(self, last_words: str) -> bool:
        """Ask an agent that quits with no rule met for its reason, once. Says whether it did."""
        progress, ledger = self._progress(), self._research.ledger
        if not (progress and self._gates.meter.has_room()) or progress.ending():
            return False
        if ledger.last(MESSAGE, self._agent.id, about="why"):
            return False
        question = prompts.why_quit(progress.branch.trials - progress.trials)
        self._research.runtime.tell(self._agent, "why", question, summary=last_words[:8000])
        return True

    def summary(self, last_words: str) -> str:
        """The answer to that question is added to the agent's summary, and does not replace it."""
        asked = self._research.ledger.last(MESSAGE, self._agent.id, about="why")
        if asked is None or last_words[:8000] in ("", asked.data["summary"]):
            return asked.data["summary"] if asked else last_words[:8000]
        return f"{asked.data['summary']}\n\nAsked why it stopped early: {last_words[:2000]}".strip()

    def _progress(self) -> Progress | None:
        agent = self._agent
        approval = self._research.runtime.approval_of(agent) if agent.owns_branch else None
        return approval.progress(self._research.ledger, agent.name) if approval else None
