"""Keeps the bundle that `[record] mirror` names current, in a thread."""

from __future__ import annotations

from pathlib import Path

import trio

from openlab.errors import Refusal
from openlab.ledger.bundle import Mirror
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.supervisor.tree.runtime import Runtime, log


class BundleMirror:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._mirror: Mirror | None = None
        self._due = self._done = 0  # Counts of the times that it was asked for.
        self._asked = trio.Event()
        self._trouble = ""
        runtime.ledger.subscribe(self._ask)
        self._ask()

    def _ask(self, _: Node | None = None) -> None:
        if self._runtime.settings().record.mirror:
            self._due += 1
            self._asked.set()

    async def run(self) -> None:
        runtime = self._runtime
        while True:
            await self._asked.wait()
            self._asked, due = trio.Event(), self._due
            try:
                if folder := runtime.settings().record.mirror_in(runtime.workspace):
                    await trio.to_thread.run_sync(self._catch_up, folder, abandon_on_cancel=True)
            except (Refusal, OSError) as error:  # `openlab status` says when it is behind.
                if str(error) != self._trouble:
                    log.warning("the mirror is behind: %s", error)
                self._trouble = str(error)
            self._done = due
            runtime.announce()

    async def current(self) -> None:
        """Wait until it has every node so far, or has failed to take them."""
        due = self._due
        await self._runtime.until(lambda: self._done >= due)

    def _catch_up(self, folder: Path) -> None:
        if self._mirror is None or self._mirror.folder != folder:
            self._mirror = Mirror(folder)
        with Record.open(self._runtime.workspace.ledger_file) as record:
            self._mirror.catch_up(record)
