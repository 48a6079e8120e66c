"""Puts the rooms of a running supervisor together. Only this room and operations take the whole."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import trio

from openlab.budgets import prices
from openlab.json_types import Json
from openlab.ledger.gate import Ledger
from openlab.settings import Settings
from openlab.supervisor.agent.agents import Agents
from openlab.supervisor.jobs.manager import Jobs
from openlab.supervisor.jobs.workers import Workers
from openlab.supervisor.research.agents import ResearchWork
from openlab.supervisor.research.context import Research
from openlab.supervisor.service.bundle_mirror import BundleMirror
from openlab.supervisor.service.sockets import Lines, Listener
from openlab.supervisor.service.soundness import Soundness
from openlab.supervisor.spend.spending import Spending
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.runtime import Runtime
from openlab.workspace import Workspace


class Doors(NamedTuple):
    """What the floors above do with a request, and with a connection that asks for MCP."""

    answer: Callable[[Supervisor, Agent | None, Json], Awaitable[Json]]
    serve_mcp: Callable[[Supervisor, Agent | None, Json, Lines], Awaitable[None]]


class Supervisor:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Ledger,
        settings: Settings,
        doors: Doors,
        nursery: trio.Nursery,
    ) -> None:
        self.ledger, self.doors = ledger, doors
        self.soundness = Soundness(workspace, ledger)
        self.runtime = runtime = Runtime(workspace, ledger, settings, nursery)
        self.mirror = BundleMirror(runtime)
        self.spending = Spending(runtime, lambda name: self.workers.call(prices.from_library, name))
        self.agents = Agents(runtime, self.spending, ResearchWork(lambda: self.research), self)
        self.jobs = Jobs(runtime, self.spending, self.agents.poke_all)
        self.workers: Workers = self.jobs.workers
        self.research: Research = Research(runtime, self.jobs, self.agents, self.spending)

    def listen(self, path: Path, agent: Agent | None) -> Callable[[], Awaitable[None]]:
        """Open an agent's socket, or with None the workspace's. Returns the task that serves it."""
        return Listener(
            self.runtime,
            path,
            lambda request: self.doors.answer(self, agent, request),
            lambda request, lines: self.doors.serve_mcp(self, agent, request, lines),
        ).serve

    async def context(self, agent: Agent) -> str:
        """What `openlab context` would tell the agent."""
        answer = await self.doors.answer(self, agent, {"operation": "context"})
        return str(answer["data"]["text"]) if answer["ok"] else ""
