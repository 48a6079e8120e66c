"""The settings, roles and shell variables under which one tree runs, fixed with its lead.

They are stored for the supervisor that resumes it, less the variables that `pass_env` names: those
are secret, and never written to disk.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from openlab import files, settings
from openlab.agents import harnesses
from openlab.agents.harness import Harness
from openlab.errors import Refusal, unknown
from openlab.ledger.nodes import canonical, digest
from openlab.roles import loader
from openlab.roles.loader import Role, Roles
from openlab.sandbox import sandboxes
from openlab.sandbox.box import Sandbox
from openlab.settings import Settings
from openlab.supervisor.tree.model import Agent
from openlab.workspace import Workspace

_VARIABLES = "variables.json"


@dataclass
class TreeConfig:
    settings: Settings
    roles: Roles
    env: Mapping[str, str]  # From the person's shell.

    @classmethod
    def current(
        cls, workspace: Workspace, tools: Collection[str], env: Mapping[str, str]
    ) -> TreeConfig:
        return cls(settings.load(workspace), loader.load(workspace.root, tools), env)

    @classmethod
    def stored(cls, workspace: Workspace, digest: str, env: Mapping[str, str]) -> TreeConfig:
        content = json.loads((workspace.state / "charters" / digest).read_bytes())
        roles = {name: Role.model_validate(role) for name, role in content["roles"].items()}
        return cls(Settings.model_validate(content["settings"]), roles, env)

    @cached_property
    def _content(self) -> dict[str, object]:
        roles = {name: role.model_dump() for name, role in self.roles.items()}
        return {"settings": self.settings.model_dump(exclude_defaults=True), "roles": roles}

    @property
    def digest(self) -> str:
        return digest("charter", self._content)

    def store(self, workspace: Workspace) -> str:
        """Apart from the stored objects, which can be shared: `openlab.toml` may hold a key."""
        path = workspace.state / "charters" / self.digest
        if not path.exists():
            files.write(path, canonical(self._content).encode(), 0o600)
        return path.name

    @property
    def secrets(self) -> dict[str, str]:
        shown = without_secrets(self.settings, self.env)
        return {name: value for name, value in self.env.items() if name not in shown}

    def store_variables(self, workspace: Workspace, lead: str) -> None:
        content = {"root": str(workspace.root), "env": without_secrets(self.settings, self.env)}
        files.write(workspace.agent_folder(lead) / _VARIABLES, json.dumps(content).encode(), 0o600)

    @cached_property
    def sandbox(self) -> Sandbox | None:
        return sandboxes.find(self.env)

    def hosts(self, is_competing: bool = False) -> list[str] | None:
        """Those that agents may reach, or None for the default list. That has the hosts on which a
        public competition's answers lie."""
        listed = self.settings.sandbox.network
        return [] if listed is None and is_competing else listed

    def role(self, name: str) -> Role:
        if name not in self.roles:
            raise unknown("role", name, self.roles)
        return self.roles[name]

    def harness(self, name: str) -> Harness:
        return harnesses.prepare(name, self.settings, self.env)


def without_secrets(settings: Settings, env: Mapping[str, str]) -> dict[str, str]:
    secret = {name for each in settings.harness.values() for name in each.pass_env}
    return {name: value for name, value in env.items() if name not in secret}


def stored_variables(workspace: Workspace, lead: Agent, given: Mapping[str, str]) -> dict[str, str]:
    """What was stored, with the secrets out of `given`."""
    try:
        content = json.loads((workspace.agent_folder(lead.id) / _VARIABLES).read_bytes())
    except (OSError, ValueError):
        content = {"root": "another folder"}
    if content["root"] != str(workspace.root):
        raise Refusal(
            "not-allowed",
            f"{lead.id} was started in {content['root']}, so this may be a copy",
            "It may still be at work there, so it is not resumed unasked.",
            f"Run `openlab agent resume {lead.id}` or `openlab agent stop {lead.id}`.",
        )
    return {**content["env"], **TreeConfig.stored(workspace, lead.data["charter"], given).secrets}
