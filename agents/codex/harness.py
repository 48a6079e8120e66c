"""Codex's command line and private home."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import tomlkit

from openlab import files
from openlab.agents.codex import account, gate
from openlab.agents.codex.dialogue import CodexDialogue
from openlab.agents.harness import MCP_SERVER, Brief, Harness, Launch
from openlab.settings import HarnessSettings

_DEFAULT_MODEL = "gpt-6.3-astra"
# On the command line, which outranks every file that the agent can write.
_FIXED = {
    "features.hooks": True,
    "features.instant_interrupt": False,  # Or a message drops the request in flight, unmetered.
    # These would start turns of their own, spend outside the meter, or reach the person's accounts.
    **{f"features.{name}": False for name in ("goals", "memories", "image_generation")},
    **{f"features.{name}": False for name in ("apps", "plugins", "browser_use", "computer_use")},
    "web_search": "disabled",
    "allow_login_shell": False,  # A login shell would reset PATH, and lose `openlab`.
    "cli_auth_credentials_store": "file",
    "check_for_update_on_startup": False,
}


class Codex(Harness):
    calls_back = True

    def __init__(self, settings: HarnessSettings, person_env: Mapping[str, str]) -> None:
        super().__init__(settings, person_env)
        self.command = self.find_command("codex", "npm install -g @openai/codex")
        self._env = self.declared_env("codex")
        self._account = account.find(self._env, settings.base_url, person_env)
        self.payer, self.login = self._account.payer, self._account.login
        self.is_subscription = self.login is not None
        self.model = str(settings.model or self._account.config.get("model") or _DEFAULT_MODEL)

    def launch(self, brief: Brief) -> Launch:
        self._furnish(brief)
        program, *arguments = brief.mcp_command
        tools: dict[str, Any] = {"command": program, "args": arguments, "env": dict(brief.mcp_env)}
        tools |= {"required": True, "default_tools_approval_mode": "approve"}
        tools |= {"startup_timeout_sec": 120, "tool_timeout_sec": 7 * 86400}
        params: dict[str, Any] = {
            "cwd": str(brief.work),
            "approvalPolicy": "never",
            "sandbox": "danger-full-access" if brief.is_sandboxed else "workspace-write",
            "developerInstructions": f"{brief.instructions}\nIn code, each is "
            f"`tools.mcp__{MCP_SERVER}__NAME`.",
            # Here and not on the command line, where anyone could read the gate's address.
            "config": {f"mcp_servers.{MCP_SERVER}": tools, **gate.server(brief.hook_url)},
        }
        if brief.session:
            params |= {"threadId": brief.session, "excludeTurns": True}
        dialogue = CodexDialogue("thread/resume" if brief.session else "thread/start", params)
        argv = [*self.command, *_flags({**_FIXED, **gate.hooks()}), "app-server"]
        return Launch(argv, {**self._env, "CODEX_HOME": str(brief.home / ".codex")}, dialogue)

    def _furnish(self, brief: Brief) -> None:
        (brief.home / ".codex").mkdir(exist_ok=True)
        config = {
            **self._account.config,
            **({"model": self.settings.model} if self.settings.model else {}),
            "sandbox_workspace_write": {"network_access": True},  # Or the socket is out of reach.
            "projects": {str(brief.work): {"trust_level": "untrusted"}},  # The agent writes it.
        }
        files.write_inside(brief.home, ".codex/config.toml", tomlkit.dumps(config).encode(), 0o600)
        if self._account.auth:
            auth = json.dumps(self._account.auth).encode()
            files.write_inside(brief.home, account.AUTH, auth, 0o600)


def _flags(config: Mapping[str, Any]) -> list[str]:
    return [word for key, value in config.items() for word in ("-c", f"{key}={_inline(value)}")]


def _inline(value: object) -> str:
    """As TOML on one line."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(k)}={_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
