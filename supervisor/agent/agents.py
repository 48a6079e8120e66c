"""All the agents that this supervisor has charge of, and what they need from the rooms above."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol

from openlab.agents.harness import Harness
from openlab.agents.sweep.assignment import Assignment
from openlab.ledger.nodes import SUPERVISOR, Node
from openlab.sandbox.git import Change
from openlab.studies.screening.withheld import Withheld
from openlab.supervisor.agent.runner import Rules, Runner
from openlab.supervisor.agent.sessions.registry import Sessions
from openlab.supervisor.agent.shell import Shell
from openlab.supervisor.agent.steps import End
from openlab.supervisor.gateway.gatekeeper import Gatekeeper
from openlab.supervisor.gateway.provider import Provider
from openlab.supervisor.spend.meter import Meter
from openlab.supervisor.spend.spending import Spending
from openlab.supervisor.tree.clock import Clock
from openlab.supervisor.tree.config import TreeConfig
from openlab.supervisor.tree.model import Agent, is_steering
from openlab.supervisor.tree.runtime import Runtime


class Work(Protocol):
    """The research that agents work on. `research/agents.py` says what each method means."""

    def withheld(self) -> Withheld: ...
    def has_begun(self) -> bool: ...
    async def head_start(self, lead: Agent) -> Sequence[Change]: ...
    async def score_start(self, runner: Runner) -> None: ...
    def kept_back_s(self, lead: Agent) -> float: ...
    async def confirm(self, runner: Runner) -> bool: ...
    def notes(self, agent: Agent) -> str: ...
    async def shell(self, runner: Runner) -> Shell: ...
    async def follow_packages(self, runner: Runner) -> None: ...
    async def assignment(self, runner: Runner) -> Assignment: ...
    def rules_for(self, agent: Agent, gates: Gatekeeper) -> Rules: ...
    def queued_for(self, agent: Agent) -> str | None: ...
    def cancel_jobs(self, agent: Agent) -> None: ...


class Service(Protocol):
    """The operations that agents call. `service/supervisor.py` provides them."""

    def listen(self, path: Path, agent: Agent) -> Callable[[], Awaitable[None]]: ...
    async def context(self, agent: Agent) -> str: ...


class Agents:
    def __init__(self, runtime: Runtime, spending: Spending, work: Work, service: Service) -> None:
        self.runtime, self.spending, self.work, self.service = runtime, spending, work, service
        self.runners: dict[str, Runner] = {}  # Of spawned agents, in the order in which they came.
        self.sessions = Sessions(runtime, spending, self.end)
        self._providers: dict[tuple[str, str], Provider] = {}  # By harness and payer.
        runtime.ledger.subscribe(self._on_node)

    def add(self, agent: Agent, config: TreeConfig, harness: Harness) -> Runner:
        """`life.start` calls this."""
        gates = Gatekeeper(
            agent, Meter(self.spending, agent, config.settings), self.provider(harness)
        )
        rules, clock = self.work.rules_for(agent, gates), Clock(agent.clock.banked_s)
        runner = Runner(self.runtime, agent, config, harness, gates, rules, clock)
        self.runners[agent.id], runner.earlier_words, agent.is_ending = runner, agent.summary, False
        return runner

    def keep_back(self, lead: Agent) -> None:
        """Set the end of its search by what confirming would now take."""
        if runner := self.runners.get(lead.id):
            runner.kept_back_s = self.work.kept_back_s(lead)
            runner.poke()

    def provider(self, harness: Harness) -> Provider:
        return self._providers.setdefault((harness.name, harness.payer), Provider())

    def end(self, agent: Agent, end: End) -> None:
        """End an agent, its jobs and all below it. The first reason stands."""
        runner = self.runners.get(agent.id)
        if runner is None and agent.is_live:  # It has no process of ours to wait for.
            for child in agent.children:
                self.end(child, End("stopped", end.reason))
            self.work.cancel_jobs(agent)
            self.runtime.note_state(agent, end.data())
        elif runner and not runner.ending:
            runner.ending = end
            for child in agent.live_children():
                self.end(child, end.for_children())
            self.work.cancel_jobs(agent)
            runner.poke()
            self.runtime.announce()
        elif runner and end.state == "stopped" and not end.is_deadline:
            self.work.cancel_jobs(agent)  # Its results may be being retested.

    def is_ending(self, agent: Agent) -> bool:
        return agent.id in self.runners and self.runners[agent.id].ending is not None

    def is_stranded(self, agent: Agent) -> bool:
        """Whether an earlier supervisor left it, and this one has not taken it up."""
        return agent.is_live and agent.is_spawned and agent.id not in self.runners

    def is_next(self, runner: Runner) -> bool:
        """First come, first served. A parent never queues, or its children could block it."""
        runners = list(self.runners.values())
        working = sum(each.has_slot and _uses_a_slot(each.agent) for each in runners)
        before = runners[: runners.index(runner)]
        ahead = sum(not each.has_slot and _wants_a_slot(each.agent) for each in before)
        has_room = working + ahead < runner.config.settings.limits.agents
        return has_room or bool(runner.agent.live_children())

    def poke_all(self) -> None:
        for runner in self.runners.values():
            runner.poke()

    def _on_node(self, node: Node) -> None:
        if is_steering(node):
            self.poke_all()
        elif agent := self.runtime.tree.concerned(node):
            for runner in filter(None, (self.runners.get(each.id) for each in agent.upwards())):
                runner.poke()


def _uses_a_slot(agent: Agent) -> bool:
    """One that waits for its children or for the person must not hold up the night."""
    if agent.pause and agent.pause.actor == SUPERVISOR:
        return False
    return not (agent.live_children() or (agent.is_resting and agent.requests))


def _wants_a_slot(agent: Agent) -> bool:
    return not agent.pause and (bool(agent.undelivered) or agent.state == "starting")
