"""Codex's own interface, gated and metered by the same hooks as its app-server."""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from openlab.agents import events as ev
from openlab.agents.cli import Terminal
from openlab.agents.codex.gate import GateServer
from openlab.agents.sessions.usage import CodexUsage


class CodexTerminal(Terminal):
    """A hook that does not run is silent here, so the rollouts are a check on them."""

    def __init__(self, home: Path, session: str) -> None:
        super().__init__()
        self._gate = GateServer(self._reply, lambda id_: ev.MAIN if id_ == session else str(id_))
        self._rollouts = CodexUsage(home, since=time.time())
        self._responses = 0

    def admit(self, gate: str, note: str | None = None) -> None:
        self._gate.admit(gate)

    def read_files(self) -> None:
        self._responses += len(self._rollouts.read())

    def news(self) -> list[ev.Event]:
        if self._responses <= self._gate.admitted:
            return []
        return [ev.Metered(dict(self._rollouts.totals)), ev.UNGATED]

    def _hear(self, call: str, message: dict[str, Any]) -> Iterable[ev.Event]:
        return self._gate.hear(call, message)
