"""Claude Code's command line and private home."""

from __future__ import annotations

import json
from collections.abc import Mapping

from openlab import files
from openlab.agents.claude import account
from openlab.agents.claude.dialogue import ClaudeDialogue
from openlab.agents.harness import MCP_SERVER, Brief, Harness, Launch
from openlab.settings import HarnessSettings

# No tool that schedules work or reaches another session: those would spend outside the gate.
_TOOLS = "Agent,Bash,Edit,Glob,Grep,Read,TaskStop,Write"
_ALIASES = {
    "default": "claude-opus-5-6",
    "opus": "claude-opus-5-6",
    "opusplan": "claude-sonnet-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
_TIERS = ("OPUS", "SONNET", "HAIKU", "FABLE")
_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",  # `result` alone can precede a sub-agent's end.
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "MCP_TOOL_TIMEOUT": str(7 * 86_400_000),  # A trial may take all night.
    "MCP_TIMEOUT": "120000",
}


class Claude(Harness):
    def __init__(self, settings: HarnessSettings, person_env: Mapping[str, str]) -> None:
        super().__init__(settings, person_env)
        self.command = self.find_command("claude", "npm install -g @anthropic-ai/claude-code")
        declared = self.declared_env("claude")
        self._account = account.find(declared, settings.base_url, person_env)
        # Another server has no model but the one named, whichever a sub-agent asks for.
        only = settings.model if settings.base_url else None
        tiers = {f"ANTHROPIC_DEFAULT_{tier}_MODEL": only for tier in _TIERS if only}
        self._env = {**_ENV, **tiers, **self._account.env, **declared}
        self.payer, self.login = self._account.payer, self._account.login
        self.is_subscription = self._account.is_subscription
        self._asked_for: str | None = (
            settings.model
            or self._env.get("ANTHROPIC_MODEL")
            or self._account.settings.get("model")
        )
        asked_for = self._asked_for or "default"
        self.model = _ALIASES.get(asked_for.partition("[")[0], asked_for)

    def launch(self, brief: Brief) -> Launch:
        (brief.home / ".claude").mkdir(exist_ok=True)
        program, *arguments = brief.mcp_command
        server = {"command": program, "args": arguments, "env": dict(brief.mcp_env)}
        written = {
            ".claude.json": {"hasCompletedOnboarding": True, **self._account.state},
            ".claude/openlab.json": self._account.settings,
            ".claude/mcp.json": {"mcpServers": {MCP_SERVER: {**server, "alwaysLoad": True}}},
        }
        for name, content in written.items():
            files.write_inside(brief.home, name, json.dumps(content).encode(), 0o600)
        argv = [
            *self.command,
            *("--print", "--verbose"),
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--permission-mode", "dontAsk"),  # What would prompt is denied, so nothing hangs.
            *("--tools", _TOOLS, "--allowedTools", f"{_TOOLS},mcp__{MCP_SERVER}"),
            # The agent can write settings files, and a hook in one could spend past the gate.
            *("--setting-sources", "", "--settings", str(brief.home / ".claude/openlab.json")),
            *("--strict-mcp-config", "--mcp-config", str(brief.home / ".claude/mcp.json")),
            *("--append-system-prompt", brief.instructions),
            *(("--model", self._asked_for) if self._asked_for else ()),
            *(("--resume", brief.session) if brief.session else ()),
        ]
        return Launch(argv, self._env, ClaudeDialogue())
