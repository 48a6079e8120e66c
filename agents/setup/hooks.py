"""The hooks that bring a hand-started session into the tree.

A project's hook files are often committed, so they name no path. They look upwards for the
launcher, `.openlab/hook`, which does, and where there is none they do nothing.
"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

from openlab.agents.setup.jsontext import Place

LAUNCHER = ".openlab/hook"
FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}
_HOLDING = {
    "claude": ("UserPromptSubmit", "PreToolUse", "PostToolBatch"),
    "codex": ("PreModelRequest", "PreToolUse"),
}
_BRIEF = {
    "claude": ("StopFailure", "Notification"),
    "codex": ("UserPromptSubmit", "PostToolUse", "PermissionRequest"),
}
_BRIEF_IN_BOTH = ("SessionStart", "SubagentStart", "SubagentStop", "Stop")
_ENDING = {"claude": ("SessionEnd",), "codex": ("SessionEnd", "Interrupt")}
_WEEK_S = 7 * 86400  # When a hook times out, the CLI goes on.
_HELD = "Openlab (if this stays, see `openlab agent list`)"


def command(harness: str, *more: str) -> str:
    start = "${CLAUDE_PROJECT_DIR:-$PWD}" if harness == "claude" else "$PWD"
    # `command` keeps a damaged launcher from exiting with 2, which would refuse the tool call.
    script = (
        f'd={start}; until [ -O "$d/{LAUNCHER}" ]; do [ "$d" = "${{d%/*}}" ] && exit; '
        f'd=${{d%/*}}; done; set -- "$d" {" ".join((harness, *more))}; '
        f'command . "$d/{LAUNCHER}" || exit 1'
    )
    # Codex gives the line to the person's own shell, which may speak another language.
    return script if harness == "claude" else f"exec sh -c {shlex.quote(script)}"


def launcher() -> str:
    folder = Path(__file__).resolve().parents[1] / "sessions"
    program = "import sys; sys.path.append(sys.argv.pop(1)); import hook; hook.main(*sys.argv[1:])"
    words = shlex.join([sys.executable, "-I", "-S", "-c", program, str(folder)])
    return f'# Written by `openlab init`, and read by the hooks.\nexec {words} "$@"\n'


def entries(harness: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command(harness)}
    by_event: dict[str, list[dict[str, Any]]] = {}
    for events, options in (
        ((*_BRIEF_IN_BOTH, *_BRIEF[harness]), {"timeout": 60}),
        (_HOLDING[harness], {"timeout": _WEEK_S, "statusMessage": _HELD}),
        (_ENDING[harness], {"timeout": 3}),
    ):
        by_event |= {event: [hook | options] for event in events}
    if harness == "claude":  # This one waits in the background, to wake an idle session.
        waker = {"command": command(harness, "wake"), "timeout": _WEEK_S, "asyncRewake": True}
        for event in ("SessionStart", "Stop"):
            by_event[event].append(hook | waker)
    return {"hooks": {event: [{"hooks": hooks}] for event, hooks in by_event.items()}}


def is_ours(place: Place, value: Any) -> bool:
    is_hook = len(place) == 5 and place[0] == "hooks" and isinstance(value, dict)
    return is_hook and f'"$d/{LAUNCHER}"' in str(value.get("command"))
