"""Looks over the live agents every second: raises and clears flags, and escalates them."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Literal

import trio

from openlab.settings import FlagSettings
from openlab.supervisor.agent import outages, prompts
from openlab.supervisor.agent.agents import Agents
from openlab.supervisor.agent.steps import End
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import Until
from openlab.supervisor.tree.runtime import log

_TICK_S = 1
_WARNING_S = 300
_JUMP_S = 5
_PAUSE_WITH_PROCESS_S = 86400  # A CLI does not wait for a reply for ever.
Step = Literal["nudge", "lead", "pause"]
_STEPS: tuple[Step, ...] = ("nudge", "lead", "pause")


@dataclass
class Escalation:
    """For as long as an agent is STUCK or in a LOOP."""

    taken: int = 0
    last_at: float = 0

    def due(self, now: float, minutes: float) -> Step | None:
        if self.taken == len(_STEPS) or (self.taken and now - self.last_at < minutes * 60):
            return None
        self.taken, self.last_at = self.taken + 1, now
        return _STEPS[self.taken - 1]


def flags_of(
    agent: Agent, limits: FlagSettings, now: float, is_ending: bool
) -> dict[str, str | None]:
    """The flags that rest on what the agent does. A held agent keeps those that it had.

    One that is ending takes no further step, though a lead stays for hours while results are
    retested.
    """
    activity = agent.activity
    is_at_work = agent.state == "running" and not (agent.trials or agent.live_children())
    if agent.pause or is_ending or not is_at_work or activity.progress_at is None:
        activity.progress_at = now
    if agent.pause or is_ending or agent.is_resting:
        activity.start_afresh()
    if "BYPASS" in agent.raised and activity.bypassed is None:  # Under an earlier supervisor.
        activity.bypassed = (agent.raised["BYPASS"], now)
    flags = {"BYPASS": activity.bypass(now, limits.bypass_minutes)}
    if not agent.pause:
        flags["STUCK"] = activity.stuck(now, limits.stuck_minutes)
        flags["LOOP"] = activity.loop(limits.loop_repeats)
    return flags


class Watchdog:
    def __init__(self, agents: Agents) -> None:
        self._agents = agents
        self._escalations: dict[str, Escalation] = {}
        self._wall_ahead_s = time.time() - trio.current_time()

    async def run(self) -> None:
        while True:
            try:
                self._look()
            except Exception:  # A full disk must not end the supervisor.
                log.exception("the watchdog failed")
            await trio.sleep(_TICK_S)

    def _look(self) -> None:
        runtime, now = self._agents.runtime, trio.current_time()
        live = [a for a in runtime.tree.agents.values() if a.is_live and not a.is_built_in]
        limits, before = runtime.settings().flags, self._escalations
        self._escalations = {}
        self._follow_the_wall_clock(now)
        outages.close_moot_requests(runtime)
        for agent in live:
            for name, reason in flags_of(agent, limits, now, self._agents.is_ending(agent)).items():
                runtime.flag(agent, name, reason)
            if until := agent.lead.until:
                self._hold_to(agent, until)
            runner = self._agents.runners.get(agent.id)
            if runner:
                runner.gates.meter.keep_noting()
            if runner and not (agent.pause or runner.is_closing):
                runner.rules.look()
            paused_s = time.time() - agent.pause.at if agent.pause else 0
            if runner and runner.conversation and paused_s > _PAUSE_WITH_PROCESS_S:
                runner.drop_process()
            trouble = agent.raised.get("LOOP") or agent.raised.get("STUCK")
            if trouble and runner and not agent.pause:
                escalation = self._escalations[agent.id] = before.get(agent.id, Escalation())
                if step := escalation.due(now, limits.escalate_minutes):
                    self._escalate(agent, step, trouble)

    def _follow_the_wall_clock(self, now: float) -> None:
        """After a crash, minutes are counted by the times of nodes, which a jump would inflate."""
        if abs((ahead_s := time.time() - now) - self._wall_ahead_s) > _JUMP_S:
            self._wall_ahead_s = ahead_s
            for runner in self._agents.runners.values():
                runner.record_clock()

    def _hold_to(self, agent: Agent, until: Until) -> None:
        """By the wall clock, which no pause and no suspend can stop."""
        lead = self._agents.runners.get(agent.lead.id)
        left_s = until["at"] - time.time() - (lead.kept_back_s if lead else 0)
        if left_s <= 0:
            self._agents.end(
                agent, End("stopped", f"it was to run until {until['shown']}", is_deadline=True)
            )
        elif left_s < _WARNING_S and (runner := self._agents.runners.get(agent.id)):
            runner.gates.warn(prompts.LOW_TIME)

    def _escalate(self, agent: Agent, step: Step, trouble: str) -> None:
        runtime = self._agents.runtime
        if step == "nudge":
            runtime.tell(agent, "nudge", prompts.nudge(trouble))
        elif step == "pause":
            runtime.pause([agent], trouble)
        elif agent.parent:
            runtime.tell(agent.parent, "trouble", prompts.child_in_trouble(agent, trouble))
