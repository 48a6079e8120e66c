"""What an agent needs in order to carry on in a new process."""

from __future__ import annotations

from openlab.ledger.nodes import Entry
from openlab.supervisor import prompts
from openlab.supervisor.core import Supervisor
from openlab.supervisor.tree import Agent


def prompt(supervisor: Supervisor, agent: Agent, why: str) -> None:
    """Queue what makes an agent carry on, whose process was ended in mid-turn."""
    ledger = supervisor.ledger
    if agent.charge.get("models") or not agent.data["model"]:
        is_told = any(m.data["about"] in ("task", "resumed") for m in agent.undelivered.values())
        has_task = ledger.first("message", agent.id, about="task")
        if has_task and not is_told:
            supervisor.tell(agent, "resumed", prompts.resumed(agent, why))
        return
    # No response ever came, so the CLI may have saved nothing that it could resume.
    with ledger.transaction():
        supervisor.note("state", agent, {"state": agent.state, "session": None})
        for message in ledger.nodes("message", agent.id):
            if message.id not in agent.undelivered:
                ledger.append(Entry("redelivery", agent.id, {"message": message.id}))
