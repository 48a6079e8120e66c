"""The task that takes a spawned agent through as many processes as it needs, to its end."""

from __future__ import annotations

import math
import shutil
import time
from functools import partial

import trio

from openlab.agents import events as ev
from openlab.agents.dialogue import Dialogue
from openlab.agents.harness import Harness
from openlab.errors import as_refusal, is_disk_full
from openlab.json_types import Json
from openlab.supervisor.agent import (
    briefs,
    launching,
    mail,
    network,
    outages,
    prompts,
    steps,
    summaries,
)
from openlab.supervisor.agent.agents import Agents
from openlab.supervisor.agent.conversation import Conversation
from openlab.supervisor.agent.launching import Place
from openlab.supervisor.agent.mail import Mailbox
from openlab.supervisor.agent.processes import Process
from openlab.supervisor.agent.requests import Requests
from openlab.supervisor.agent.runner import WARNING_S_MAX, Runner
from openlab.supervisor.agent.steps import Do, End, Situation, Stay
from openlab.supervisor.tree import transcript
from openlab.supervisor.tree.config import TreeConfig
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import CRASH, MESSAGE
from openlab.supervisor.tree.runtime import log
from openlab.supervisor.tree.tools import narrowed

_POLL_S = 0.25


def start(agents: Agents, agent: Agent, config: TreeConfig, harness: Harness) -> Runner:
    runner = agents.add(agent, config, harness)
    agents.runtime.start(_Life(agents, runner).run)
    return runner


class _Life:
    def __init__(self, agents: Agents, runner: Runner) -> None:
        self._agents, self._runner = agents, runner
        self._runtime, self._agent = agents.runtime, runner.agent
        self._place = Place.of(agents.runtime.workspace, runner.agent)
        self._mailbox = Mailbox(agents.runtime, runner.agent)  # For its next or present process.
        self._restart_at = 0.0

    async def run(self) -> None:
        runner = self._runner
        try:
            while not await self._work():
                pass
        except Exception as error:
            if self._runtime.ledger.halted:  # It is left to the next supervisor, as by a crash.
                del self._agents.runners[self._agent.id]
                return
            log.exception("%s failed", self._agent.id)
            self._end(End("failed", as_refusal(error, "in .openlab/supervisor.log").message))
        finally:
            runner.seeded.set()
        try:
            if not (runner.ending and await self._finish(runner.ending)):
                runner.move(Stay("waiting", "for the next supervisor"), left=True)
        finally:
            del self._agents.runners[self._agent.id]

    def _end(self, end: End) -> None:
        self._agents.end(self._agent, end)

    async def _work(self) -> bool:
        """Returns whether it is over, and was not just cut short by a full disk."""
        runner, agent = self._runner, self._agent
        try:
            runner.shell = await self._agents.work.shell(runner)
            await self._equip()
            await self._agents.work.score_start(runner)
            self._agents.keep_back(agent)
            async with trio.open_nursery() as nursery:
                socket = launching.socket_of(self._runtime.workspace, agent)
                nursery.start_soon(self._agents.service.listen(socket, agent))
                await self._live()
                nursery.cancel_scope.cancel()
            return True
        except Exception as error:
            if self._runtime.ledger.halted or not is_disk_full(error):
                raise
        outages.disk_is_full(self._agents)
        if ended := runner.conversation:
            ended.drop()
            self._after(ended, None, not ended.is_resting)
        runner.seeded.set()  # Or whoever spawned it would wait for room too.
        if agent.pause:
            runner.move(Stay("paused", agent.pause_reason))
        await self._runtime.until(lambda: runner.is_closing or not agent.pause)
        return runner.is_closing

    async def _equip(self) -> None:
        """The task comes last, so an agent that has one has its whole copy of the files."""
        runtime, agent, work = self._runtime, self._agent, self._agents.work
        if runtime.ledger.first(MESSAGE, agent.id, about="task"):
            self._runner.rules.recall()
        else:
            await trio.to_thread.run_sync(shutil.rmtree, self._place.work, True)
            changes = [] if agent.parent else await work.head_start(agent)
            given = work.withheld(), agent, changes, self._runner.shell
            left = await trio.to_thread.run_sync(launching.seed, *given)
            runtime.tell(agent, "task", briefs.task(self._runner, left))
        self._runner.seeded.set()

    def _situation(self) -> Situation:
        runner, agent, gates = self._runner, self._agent, self._runner.gates
        talk, work = runner.conversation, self._agents.work
        is_at_work = bool(talk and (not talk.is_resting or agent.undelivered or runner.attach))
        return Situation(
            is_closing=runner.is_closing,
            attach=runner.attach,
            pause=agent.pause_reason if agent.pause else None,
            has_mail=bool(agent.undelivered),
            is_round_over=runner.rules.is_round_over(is_at_work),
            queued_for=work.queued_for(agent),
            has_work_out=bool(agent.live_children() or agent.trials),
            requests=tuple(agent.requests),
            is_backing_off=trio.current_time() < self._restart_at,
            has_slot=runner.has_slot,
            is_mail_ready=not talk and self._mailbox.is_ready(work.has_begun),
            process=talk.state if talk else None,
            is_in_flight=bool(gates.meter.flights),
            provider_wait=gates.provider_wait.reason if gates.provider_wait else None,
            lacks_budget=gates.lacks_budget,
        )

    async def _live(self) -> None:
        """The times between its processes."""
        runner = self._runner
        while True:
            self._check_minutes()
            match step := steps.next_step(self._situation()):
                case Do.FINISH:
                    return
                case Do.QUEUE:
                    await self._queue()
                case Do.PREPARE_MAIL:
                    await self._mailbox.prepare(runner.harness, self._agents.service.context)
                case Do.NEW_ROUND:
                    await runner.rules.new_round()
                case Do.START_PROCESS:
                    await self._converse()
                case _:
                    self._stand(step)
                    await self._nap(self._restart_at)

    def _stand(self, step: Stay | Do) -> None:
        runner = self._runner
        if isinstance(step, Stay):
            runner.move(step)
        elif not runner.rules.go_on(runner.last_words):
            self._end(End("done", runner.rules.met or ""))

    async def _queue(self) -> None:
        runner, is_next = self._runner, partial(self._agents.is_next, self._runner)
        if not is_next():
            runner.move(Stay("starting", "queued: as many agents as the limit allows are working"))
        await self._runtime.until(lambda: runner.is_closing or self._agent.pause or is_next())
        runner.has_slot = not self._agent.pause
        self._runtime.announce()

    async def _converse(self) -> None:
        """One process, from its start to its end."""
        runner = self._runner
        await self._agents.work.follow_packages(runner)
        assignment = {**await self._agents.work.assignment(runner)}
        requests = Requests(self._agents, runner)
        report = partial(self._on_event, requests)
        talk = Conversation(self._mailbox, *self._launch(requests, assignment), report, runner.poke)
        runner.conversation = talk
        async with talk.running():
            runner.move(steps.RUNNING, pid=talk.process.pid)
            while self._reconcile(talk):
                await self._nap(math.inf)
            crash, was_at_work, requests.is_shut = talk.crash, not talk.is_resting, True
            await talk.wind_down(lambda: runner.gates.meter.flights)
        self._after(talk, crash, was_at_work)

    def _launch(self, requests: Requests, assignment: Json) -> tuple[Process, Dialogue]:
        runner, agent, config = self._runner, self._agent, self._runner.config
        role = narrowed(self._runtime, agent, config.role(agent.data["role"]))
        instructions = prompts.instructions(role) + self._agents.work.notes(agent)
        gateway = network.gateway(config, runner.harness, self._place.home, requests, runner)
        brief = self._place.brief(config, agent.session, instructions, gateway, assignment)
        launch, withheld = runner.harness.launch(brief), self._agents.work.withheld()
        process = self._place.start(withheld, config, runner.harness, launch, gateway, runner.shell)
        return process, launch.dialogue

    def _on_event(self, requests: Requests, talk: Conversation, event: ev.Event) -> None:
        """A turn that fails is the agent's end, unless Openlab or the provider made it fail."""
        runner, upstream = self._runner, self._runner.harness.upstream
        if (
            not (isinstance(event, ev.Rested) and event.error)
            or talk.is_winding_down
            or runner.ending
        ):
            return
        if not (
            requests.take_excuse() or (upstream and upstream.credential.furnish(self._place.home))
        ):
            self._end(End("failed", event.error))
        elif notes := runner.gates.take_notes():
            self._runtime.tell(self._agent, "warning", notes)
        else:
            self._runtime.tell(self._agent, "resumed", prompts.TRY_AGAIN)

    def _reconcile(self, talk: Conversation) -> bool:
        """Do what is due. Returns whether the process goes on."""
        runner, gates = self._runner, self._runner.gates
        self._check_minutes()
        if runner.rules.is_over(not (talk.is_resting or self._agent.pause or gates.provider_wait)):
            self._end(End("done", runner.rules.met or ""))
        if steps.next_step(self._situation()) is Do.END_PROCESS:
            return False
        self._serve(talk)
        self._stand(steps.standing(self._situation()))
        return not runner.ending

    def _serve(self, talk: Conversation) -> None:
        """Give the process its messages."""
        runner = self._runner
        if not (self._agent.pause or runner.attach):
            self._mailbox.send(talk.dialogue)
        talk.flush()
        is_asking = any(flight.request.is_main for flight in runner.gates.meter.flights)
        if is_asking or runner.harness.model is None:
            self._mailbox.carried()

    def _after(self, ended: Conversation, crash: str | None, was_at_work: bool) -> None:
        runtime, runner, agent = self._runtime, self._runner, self._agent
        ended.subagents.end_all()
        runner.gates.meter.settle_all()
        runner.earlier_words, runner.conversation = runner.last_words, None
        self._mailbox = Mailbox(runtime, agent)
        runtime.announce()
        if crash and not runner.ending:
            earlier = (node.at for node in runtime.ledger.nodes(CRASH, agent.id))
            wait_s, is_last = steps.back_off(earlier, time.time(), runner.config.settings.limits)
            self._restart_at = trio.current_time() + wait_s
            runtime.ledger.append(CRASH.entry(agent.id, {"reason": crash}))
            if is_last:
                self._end(End("failed", f"it crashed too often, and the last time {crash}"))
        if not runner.ending:
            between = Stay("waiting", "for its next process")
            runner.move(steps.ATTACHED if runner.attach == "lent" else between, pid=None)
            if was_at_work and not (runner.is_leaving or runner.rules.is_round_over(False)):
                mail.prompt_to_go_on(runtime, agent, crash or "it was interrupted")

    async def _nap(self, wake_at: float) -> None:
        now, limit_s = trio.current_time(), (self._agent.minutes or math.inf) * 60
        limit_s -= self._runner.kept_back_s
        times = (wake_at, self._runner.clock.reaches(limit_s), self._runner.rules.ends_at)
        due = [at if at > now else now + _POLL_S for at in times if at > now - _POLL_S]
        await self._runner.nap(min(due, default=math.inf))

    def _check_minutes(self) -> None:
        if minutes := self._agent.minutes:
            left_s = minutes * 60 - self._runner.clock.used_s(trio.current_time())
            left_s -= self._runner.kept_back_s
            if left_s <= 0:
                self._end(
                    End("exhausted", f"the limit of {minutes:g} minutes has passed", "minutes")
                )
            elif left_s < min(minutes * 6, WARNING_S_MAX):
                self._runner.gates.warn(prompts.LOW_TIME)

    async def _finish(self, end: End) -> bool:
        """An agent ends after all below it, so whoever sees it ended knows that nothing is left.

        False means that it is left to the next supervisor, with its results not yet retested.
        """
        runtime, runner, agent = self._runtime, self._runner, self._agent
        runner.gates.meter.settle_all()
        if runner.conversation:
            runner.conversation.subagents.end_all()
        shutil.rmtree(launching.socket_of(runtime.workspace, agent).parent, ignore_errors=True)
        summary = runner.rules.summary(runner.last_words)
        clock = (round(runner.clock.used_s(trio.current_time()), 3), False)
        self._agents.work.cancel_jobs(agent)
        await runtime.until(
            lambda: not (agent.live_children() or agent.trials or agent.uncounted_jobs)
        )
        has_searched = end.state in ("done", "exhausted") or end.is_deadline
        if has_searched and not agent.parent and not await self._agents.work.confirm(runner):
            return False
        transcript.write(
            runtime.workspace, agent, "ended", f"{end.state}: {end.reason}".strip(": ")
        )
        # In one transaction. Otherwise the parent could see no live child and no mail, and finish.
        with runtime.ledger.transaction():
            if agent.parent and agent.parent.is_live and not self._agents.is_ending(agent.parent):
                said = summaries.of(runtime.ledger, agent, summary)
                news = prompts.child_ended(agent, end.state, end.reason, said)
                runtime.tell(agent.parent, "child", news)
            runtime.note_state(agent, {**end.data(), "summary": summary, "clock": clock})
        runner.rules.ended()
        return True
