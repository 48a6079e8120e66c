"""What the parts of a running supervisor share."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio

from openlab.ledger.gate import Ledger
from openlab.ledger.nodes import SUPERVISOR, Entry, Node
from openlab.ledger.objects import Objects
from openlab.settings import Settings
from openlab.supervisor.guards import TreeGuards
from openlab.supervisor.jobs import Jobs
from openlab.supervisor.tree import Agent, Tree
from openlab.supervisor.workers import Workers
from openlab.workspace import Workspace

if TYPE_CHECKING:
    from openlab.supervisor.runner import Runner
    from openlab.supervisor.service import Doors

log = logging.getLogger("openlab")


class Supervisor:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Ledger,
        settings: Settings,
        doors: Doors,
        nursery: trio.Nursery,
    ) -> None:
        self.workspace, self.ledger, self.doors = workspace, ledger, doors
        self.objects = Objects(workspace.objects)
        self.tree = Tree(ledger)
        self.workers = Workers()
        self.jobs = Jobs(settings.limits.trials_at_once)
        self.runners: dict[str, Runner] = {}
        self.refreshers: dict[Path, str] = {}  # The agent that may refresh each login just now.
        self.stopping = trio.Event()
        self.started_at = time.time()
        self.busy = 0  # Connections and tasks, each of which keeps the supervisor from exiting.
        self._nursery = nursery
        self._changed = trio.Event()
        self._locks: dict[str, trio.Lock] = {}
        ledger.add_guards(TreeGuards(self.tree).by_kind())
        ledger.subscribe(self._on_node)

    def start(self, task: Callable[[], Awaitable[None]]) -> None:
        """Run a task that outlives the request that asked for it. Its failure is only its own."""

        async def contained() -> None:
            try:
                await task()
            except Exception:
                log.exception("a task failed")
            finally:
                self.busy -= 1
                self.announce()

        self.busy += 1
        self._nursery.start_soon(contained)

    def lock(self, name: str) -> trio.Lock:
        return self._locks.setdefault(name, trio.Lock())

    async def until(self, holds: Callable[[], object]) -> None:
        """Wait for a condition on the record or the tree."""
        while not holds():
            await self._changed.wait()

    def announce(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    def note(self, kind: str, agent: Agent, data: Mapping[str, Any]) -> Node:
        return self.ledger.append(Entry(kind, agent.id, data))

    def tell(self, agent: Agent, about: str, text: str, sender: str = SUPERVISOR) -> Node:
        """Queue a message. It arrives once and in order, and wakes an idle agent."""
        return self.ledger.append(
            Entry("message", agent.id, {"about": about, "text": text}, sender)
        )

    def _on_node(self, node: Node) -> None:
        if agent := self.tree.apply(node):
            for each in agent.upwards():
                if runner := self.runners.get(each.id):
                    runner.poke()
        self.announce()
