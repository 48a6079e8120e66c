"""The supervisor's side of the keeper: one is there for as long as any agent has a runner, or a
look is under way, whose rows the next supervisor must take off the disk.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from contextlib import suppress
from typing import IO

import psutil
import trio

from openlab.ledger.nodes import Node
from openlab.sandbox.processes import exit_of
from openlab.studies.nodes import LOOK, LOOK_FAILURE, LOOKED
from openlab.supervisor.agent import steps
from openlab.supervisor.agent.agents import Agents
from openlab.supervisor.service import keeper
from openlab.supervisor.tree.nodes import OUTAGE, STATE
from openlab.supervisor.tree.runtime import log

_RETRY_S = 1


class Keeping:
    def __init__(self, agents: Agents) -> None:
        self._runtime, self._runners = agents.runtime, agents.runners
        self._wanted = self._runtime.workspace.root / keeper.WANTED
        self._keeper: subprocess.Popen[bytes] | None = None
        self._looks: set[str] = set()
        self._runtime.ledger.subscribe(self._on_node)

    async def run(self) -> None:
        """Unless it is dismissed, the keeper stays, and acts once this process is gone."""
        runtime = self._runtime
        while not runtime.stopping.is_set():
            await runtime.until(lambda: self._runners or self._looks)
            try:
                await self._keep()
            except OSError as error:
                log.warning("there is no keeper: %s", error)
                await trio.sleep(_RETRY_S)
            if self._keeper and not runtime.stopping.is_set():  # It was not dismissed.
                self._end_keeper()
                await trio.sleep(_RETRY_S)

    def dismiss(self) -> None:
        """No next supervisor is wanted. That also goes for an earlier supervisor's keeper."""
        with suppress(OSError):
            self._wanted.unlink()
        self._end_keeper()

    def _on_node(self, node: Node) -> None:
        """At once, so that whoever sees the last agent ended finds no keeper either."""
        if LOOK.holds(node):
            self._looks.add(node.id)
        elif LOOKED.holds(node) or LOOK_FAILURE.holds(node):
            self._looks.discard(node.data["look"])
        elif not STATE.holds(node):
            return
        runners = self._runners.values()
        if self._keeper and not (self._looks or any(r.agent.is_live for r in runners)):
            self.dismiss()

    async def _keep(self) -> None:
        """Returns when the last agent and look have ended, or the keeper has."""
        runtime = self._runtime
        outages = (node.at for node in runtime.ledger.nodes(OUTAGE))
        wait_s, _ = steps.back_off(outages, time.time(), runtime.settings().limits)
        self._wanted.touch()
        argv = [sys.executable, "-m", keeper.__name__, str(runtime.workspace.root), str(wait_s)]
        # Not through Trio, which would end it with this process.
        self._keeper = subprocess.Popen(
            argv, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
        )
        process, pipe = psutil.Process(self._keeper.pid), self._keeper.stdin
        assert pipe

        async def until_gone() -> None:
            await exit_of(process)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(until_gone)
            await self._confide(pipe)
            nursery.cancel_scope.cancel()

    async def _confide(self, pipe: IO[bytes]) -> None:
        runners, told = self._runners, set[str]()
        while (runners or self._looks) and not pipe.closed:
            for id_ in runners.keys() - told:
                runner = runners[id_]
                if runner.agent.parent is None and (secrets := runner.config.secrets):
                    with suppress(BrokenPipeError):
                        pipe.write(json.dumps([id_, secrets]).encode() + b"\n")
                        pipe.flush()
            told.clear()
            told.update(runners)
            await self._runtime.until(lambda: runners.keys() != told or not (told or self._looks))

    def _end_keeper(self) -> None:
        if self._keeper:
            self._keeper.kill()
            self._keeper.communicate()
            self._keeper = None
