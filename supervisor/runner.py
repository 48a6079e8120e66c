"""One agent's life, from its copy of the files to its last node.

Whatever happens only pokes the runner. `_reconcile` then compares what is with what should be, so
the order in which things happened cannot matter.
"""

from __future__ import annotations

import math
import shutil

import trio

from openlab.agents.harness import Harness
from openlab.agents.states import Ending, State
from openlab.budgets.accounts import Amount
from openlab.errors import as_refusal
from openlab.studies.data.withheld import Withheld
from openlab.studies.proposals.approval import Approval
from openlab.supervisor import launching, prompts, transcript
from openlab.supervisor.charter import Charter
from openlab.supervisor.conversation import Conversation
from openlab.supervisor.core import Supervisor, log
from openlab.supervisor.gatekeeper import Gatekeeper
from openlab.supervisor.logins import LoginTurn
from openlab.supervisor.meter import Meter
from openlab.supervisor.service import Listener
from openlab.supervisor.tree import Agent

_POLL_S = 0.25
_LAST_REQUESTS = 3  # What a model gets for its summary, once a rule has ended its branch.


class Runner:
    def __init__(
        self,
        supervisor: Supervisor,
        agent: Agent,
        charter: Charter,
        harness: Harness,
        first: Amount,
    ) -> None:
        self.supervisor, self.agent, self.charter, self.harness = (
            supervisor,
            agent,
            charter,
            harness,
        )
        self.meter = Meter(supervisor, agent, charter, first)
        self.gates = Gatekeeper(self.meter)
        home = launching.home_of(supervisor.workspace, agent)
        self.login = LoginTurn(supervisor.refreshers, harness.login, agent.id, home)
        self.seeded = trio.Event()
        self.ending: tuple[Ending, str] | None = None
        self.conversation: Conversation | None = None
        self._has_slot = False
        self._poked = trio.Event()
        self._deadline = math.inf
        self._poll_at = 0.0
        self._rule: tuple[str, int] | None = None  # Why its branch ended, and at which request.

    def poke(self) -> None:
        self._poked.set()

    def end(self, ending: Ending, reason: str) -> None:
        """End this agent, its trials and all below it. The first reason stands."""
        if self.ending:
            return
        self.ending = (ending, reason)
        for child in self.agent.live_children():
            if runner := self.supervisor.runners.get(child.id):
                inherited: Ending = "exhausted" if ending == "exhausted" else "stopped"
                runner.end(inherited, reason if ending == inherited else f"its parent is {ending}")
        for trial in self.agent.trials:
            self.supervisor.jobs.cancel(self.supervisor.workspace.job_folder(trial))
        self.poke()
        self.supervisor.announce()

    def end_branch(self, why: str) -> None:
        if self._rule is None:
            self._rule = (why, self.gates.admitted)
            self.gates.warn(prompts.branch_ended(why))

    async def run(self) -> None:
        try:
            await self._prepare()
            await self._queue()
            if not self.ending:
                await self._converse()
        except Exception as error:
            log.exception("%s failed", self.agent.id)
            self.end("failed", as_refusal(error, "in .openlab/supervisor.log").message)
        finally:
            self.seeded.set()
        try:
            await self._finish()
        finally:
            del self.supervisor.runners[self.agent.id]

    def _approval(self) -> Approval | None:
        id_ = self.agent.data["approval"]
        return Approval.of(self.supervisor.ledger.get(id_)) if id_ else None

    def _withheld(self) -> Withheld:
        return Withheld.of(self.supervisor.workspace, self.supervisor.ledger)

    async def _prepare(self) -> None:
        left_out = await trio.to_thread.run_sync(launching.seed, self._withheld(), self.agent)
        self.supervisor.tell(
            self.agent, "task", prompts.task(self.agent, self._approval(), left_out)
        )
        self.seeded.set()

    async def _queue(self) -> None:
        if not self._is_next():
            self._move("starting", "queued: as many agents as the limit allows are working")
        await self.supervisor.until(lambda: self.ending or self._is_next())
        self._has_slot = True
        self.supervisor.announce()
        while not self.ending and not self.login.take():  # A CLI may refresh as it starts.
            await trio.sleep(_POLL_S)

    def _is_next(self) -> bool:
        """First come, first served. A parent takes no place, or it could block its own children."""
        runners = list(self.supervisor.runners.values())
        working = sum(r._has_slot and not r.agent.live_children() for r in runners)
        ahead = sum(not r._has_slot for r in runners[: runners.index(self)])
        return working + ahead < self.charter.settings.limits.agents

    async def _converse(self) -> None:
        agent, socket = self.agent, launching.socket_of(self.supervisor.workspace, self.agent)
        instructions = prompts.instructions(self.charter.role(agent.data["role"]))
        assignment = prompts.assignment(agent, self._approval())
        if agent.data["minutes"]:
            self._deadline = trio.current_time() + agent.data["minutes"] * 60
        async with trio.open_nursery() as nursery:
            nursery.start_soon(Listener(self.supervisor, socket, agent).serve)
            process, dialogue = launching.start(
                self._withheld(), agent, self.charter, self.harness, instructions, assignment
            )
            try:
                self.conversation = Conversation(self, process, dialogue)
                self._move("running", "", pid=process.pid)
                nursery.start_soon(self.conversation.pump)
                while self._reconcile(self.conversation):
                    await self._nap()
                await self.conversation.wind_down()
            finally:
                await process.end()
            nursery.cancel_scope.cancel()
        process.close()

    async def _nap(self) -> None:
        is_busy = self.meter.in_flight or self.gates.waiting
        with trio.move_on_at(min(self._deadline, self._poll_at if is_busy else math.inf)):
            await self._poked.wait()
        self._poked = trio.Event()

    def _reconcile(self, conversation: Conversation) -> bool:
        """Do what is due. Returns whether the agent goes on."""
        now, minutes = trio.current_time(), self.agent.data["minutes"]
        if now >= self._deadline:
            self.end("exhausted", f"the limit of {minutes:g} minutes has passed")
        elif minutes and self._deadline - now < minutes * 6:
            self.gates.warn(prompts.LOW_TIME)
        if (
            self._rule
            and self.gates.waiting
            and self.gates.admitted >= self._rule[1] + _LAST_REQUESTS
        ):
            self.end("done", self._rule[0])
        if self.ending:
            return False
        conversation.deliver()
        may_ask = self.gates.waiting and self.login.take()
        if may_ask and (shortfall := self.gates.answer(conversation.dialogue)):
            self.end("exhausted", f"{shortfall} for its next request")
        if now >= self._poll_at:
            self._poll_at = now + _POLL_S
            if self.meter.in_flight:
                conversation.dialogue.poll()
        conversation.flush()
        self._update_state(conversation)
        return not self.ending

    def _update_state(self, conversation: Conversation) -> None:
        agent = self.agent
        if self.gates.held_by and not self.meter.in_flight:
            self._move("waiting", "for its children to return some of the budget")
        elif not conversation.is_resting or agent.undelivered:
            self._move("running", "")
        elif agent.live_children() or agent.trials:
            self._move("idle", "")
        else:
            self.end("done", self._rule[0] if self._rule else "")

    def _move(self, state: State, reason: str, **more: object) -> None:
        if (state, reason) != (self.agent.state, self.agent.reason) or more:
            self.supervisor.note("state", self.agent, {"state": state, "reason": reason, **more})

    async def _finish(self) -> None:
        """An agent ends after all below it, so whoever sees it ended knows that nothing is left."""
        supervisor, agent = self.supervisor, self.agent
        assert self.ending
        state, reason = self.ending
        self.login.sync()
        self.login.give_up()
        self.meter.write_off()
        shutil.rmtree(launching.socket_of(supervisor.workspace, agent).parent, ignore_errors=True)
        summary = self.conversation.last_words[:8000] if self.conversation else ""
        if self.conversation:
            self.conversation.subagents.end_all()
        for trial in agent.trials:
            supervisor.jobs.cancel(supervisor.workspace.job_folder(trial))
        await supervisor.until(lambda: not agent.live_children() and not agent.trials)
        transcript.write(supervisor.workspace, agent, "ended", f"{state}: {reason}".strip(": "))
        above = supervisor.runners.get(agent.parent.id) if agent.parent else None
        with supervisor.ledger.transaction():  # Or the parent could be done between the two.
            if above and not above.ending:
                supervisor.tell(
                    above.agent, "child", prompts.child_ended(agent, state, reason, summary)
                )
            supervisor.note("state", agent, {"state": state, "reason": reason, "summary": summary})
