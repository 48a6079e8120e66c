"""`init` and `remove`. They change only the project's files, so they need no supervisor."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from openlab import wire
from openlab.agents.setup import clients, hooks
from openlab.agents.setup.changes import UNDO, Change, Changes
from openlab.agents.setup.pieces import WholeFile
from openlab.cli import terminal
from openlab.errors import Refusal
from openlab.operations.client import Client
from openlab.operations.table import agent_tools
from openlab.roles import loader
from openlab.workspace import NEW_SETTINGS, Workspace

Json = dict[str, Any]
_NO_RECORD = {".gitignore", "exploration", Path(hooks.LAUNCHER).name, UNDO}


def init(client: Client, yes: bool, dry_run: bool, **wanted: bool) -> Json:
    workspace = _workspace(client, "init")
    chosen = [name for name in clients.CLIENTS if wanted[name]]
    roles = loader.load(workspace.root, agent_tools()) if "claude" in chosen else {}
    changes = Changes(workspace)
    if not workspace.settings_file.exists():
        changes.add(WholeFile(wire.SETTINGS_FILE, NEW_SETTINGS))
    for piece in (piece for name in chosen for piece in clients.pieces(name, roles)):
        changes.add(piece)
    launcher, script = workspace.root / hooks.LAUNCHER, hooks.launcher().encode()
    if hooks.FILES.keys() & chosen and not (launcher.exists() and launcher.read_bytes() == script):
        action = "change" if launcher.exists() else "create"
        changes.planned.append(Change(hooks.LAUNCHER, action, script))
    if not dry_run:
        _confirm(changes, yes or not chosen)
        changes.apply()
    snippet = clients.codex_snippet() if "codex" in chosen else None
    return {**_about(changes, dry_run), "clients": chosen, "codex_mcp": snippet}


def remove(client: Client, yes: bool, dry_run: bool) -> Json:
    workspace = _workspace(client, "remove")
    try:
        roles = loader.load(workspace.root, agent_tools())
    except Refusal:
        roles = loader.load(workspace.state, agent_tools())  # The built-in ones alone.
    has_record = any(path.name not in _NO_RECORD for path in workspace.state.glob("*"))
    changes = Changes(workspace)
    pieces = (piece for name in clients.CLIENTS for piece in clients.pieces(name, roles))
    changes.take_out(pieces, but=wire.SETTINGS_FILE if has_record else "")
    if (workspace.root / hooks.LAUNCHER).exists():
        changes.planned.append(Change(hooks.LAUNCHER, "delete", None))
    if not dry_run:
        _confirm(changes, yes)
        changes.apply()
        if not has_record and workspace.state.exists():
            shutil.rmtree(workspace.state)
    return {**_about(changes, dry_run), "record_kept": has_record}


def _workspace(client: Client, command: str) -> Workspace:
    if client.root is None:
        raise Refusal(
            "not-allowed",
            f"a spawned agent cannot run {command}",
            "Nothing was done.",
            "Your tools are already set up. See `openlab docs`.",
        )
    return Workspace(Path(client.root))


def _confirm(changes: Changes, yes: bool) -> None:
    due = [f"  {c.action:<8}{c.path}" for c in changes.planned if c.action != "keep"]
    if yes or not due:
        return
    if not terminal.agrees([f"In {changes.workspace.root}:", *due], "Go on?"):
        raise Refusal(
            "not-confirmed",
            "the changes were not confirmed at a terminal",
            "No file was changed.",
            "Answer y, or add --yes. With --dry-run it only lists them.",
        )


def _about(changes: Changes, dry_run: bool) -> Json:
    listed = [{"path": change.path, "action": change.action} for change in changes.planned]
    return {"root": str(changes.workspace.root), "dry_run": dry_run, "changes": listed}
