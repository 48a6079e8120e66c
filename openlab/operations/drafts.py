"""Takes an agent's draft out of its copy, and writes over nothing that the person has changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from openlab import files
from openlab.errors import Refusal
from openlab.operations.call import Served
from openlab.sandbox.listing import FILE_BYTES_MAX
from openlab.supervisor import spawning


def _contents(root: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    found = {}
    for path in (path for pattern in patterns for path in sorted(root.glob(pattern))):
        with suppress(OSError):
            found[str(path.relative_to(root))] = files.read_inside(
                root, path.relative_to(root), FILE_BYTES_MAX
            )
    return found


async def by_agent(call: Served, order: spawning.Order, *patterns: str) -> Mapping[str, object]:
    """Run the agent to its end. Returns its row under its role's name, and the `files` written."""
    before = _contents(call.root, patterns)
    agent = await spawning.spawn(call.supervisor, call.charter(), None, order, call.actor)
    await call.supervisor.until(lambda: not agent.is_live)
    drafted, now = (
        _contents(call.workspace.agent_copy(agent.id), patterns),
        _contents(call.root, patterns),
    )
    written = []
    for path, content in drafted.items():
        if content != before.get(path):
            written.append(path if now.get(path) == before.get(path) else f"{path}.draft")
            files.write(call.root / written[-1], content)
    if not written:
        raise Refusal(
            "no-draft",
            f"the {order.role} left the files as they were: {agent.reason or agent.state}",
            "Your files are unchanged.",
            f"Read `openlab agent logs {agent.id}`, then try again or write it yourself.",
        )
    return {"files": written, order.role: agent.row()}
