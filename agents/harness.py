"""What the supervisor needs from a kind of agent."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from openlab.agents.dialogue import Dialogue
from openlab.agents.login import SharedLogin
from openlab.errors import Refusal
from openlab.settings import HarnessSettings

MCP_SERVER = "openlab"


@dataclass(frozen=True)
class Brief:
    """What one process of an agent starts with."""

    home: Path  # Private, and kept from one process of the agent to the next.
    work: Path
    instructions: str
    mcp_command: Sequence[str]  # Empty for a fork whose agent has no socket.
    mcp_env: Mapping[str, str]
    assignment: Mapping[str, Any]  # The task as data, for a harness that reads no prose.
    session: str | None = None  # To resume.
    hook_url: str = ""  # What is posted there goes to `Dialogue.hear`.
    is_sandboxed: bool = False

    @property
    def mcp_server(self) -> dict[str, Any]:
        program, *arguments = self.mcp_command
        return {"command": program, "args": arguments, "env": dict(self.mcp_env)}


class Launch(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    dialogue: Dialogue


class Harness(ABC):
    """Making one finds its program and its login, or refuses before anything is spent."""

    command: list[str]
    payer: str  # In words, for the person who approves.
    model: str | None = None  # The one that its first request will use. None if it has no model.
    login: SharedLogin | None = None
    is_subscription = False
    calls_back = False  # Its process needs a `hook_url`.

    def __init__(self, settings: HarnessSettings, person_env: Mapping[str, str]) -> None:
        self.settings, self.person_env = settings, person_env

    @abstractmethod
    def launch(self, brief: Brief) -> Launch:
        """Prepare the agent's home, and say how to start its process."""

    def find_command(self, name: str, install: str) -> list[str]:
        first, *rest = self.settings.command or [name]
        program = shutil.which(os.path.expanduser(first), path=self.person_env.get("PATH"))
        if program is None:
            raise Refusal(
                "missing-program",
                f"the {name} CLI was not found as {first!r}",
                "No agent was started, and nothing was spent.",
                f"Install it ({install}), or set `command` under [harness.{name}] in openlab.toml. "
                "The harness sweep needs no CLI.",
            )
        return [os.path.abspath(program), *rest]

    def declared_env(self, name: str) -> dict[str, str]:
        """The variables that `openlab.toml` sets or lets through. No others can pay."""
        if unset := [v for v in self.settings.pass_env if not self.person_env.get(v)]:
            raise Refusal(
                "no-login",
                f"openlab.toml passes ${unset[0]} to {name}, and it is not set",
                "No agent was started, and nothing was spent.",
                f"Export {unset[0]} in this shell, or take it out of pass_env.",
            )
        return {**{v: self.person_env[v] for v in self.settings.pass_env}, **self.settings.env}
