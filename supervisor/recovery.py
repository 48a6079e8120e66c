"""Picks up after a supervisor that ended without winding up."""

from __future__ import annotations

from openlab.studies.trials import count
from openlab.supervisor import starts, trials
from openlab.supervisor.core import Supervisor


def recover(supervisor: Supervisor) -> None:
    """Agents die with their supervisor, so the record is made to say so. Trials are adopted."""
    for agent in reversed(supervisor.tree.in_order()):
        if agent.is_live:
            supervisor.note("state", agent, {"state": "failed", "reason": "the supervisor died"})
    starts.adopt(supervisor)
    for trial in count.unfinished(supervisor.ledger):
        trials.own(supervisor, trial, None)
