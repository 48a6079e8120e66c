"""Every operation, as data. Commands, MCP tools and the reference pages are all made from it."""

from __future__ import annotations

from openlab.operations.schema import Operation
from openlab.operations.table import (
    agents,
    benchmark,
    compute,
    external,
    inbox,
    leads,
    lineage,
    literature,
    looks,
    notes,
    overview,
    papers,
    person,
    proposals,
    record,
    replications,
    scripts,
    setup,
    show,
    studies,
    workspace,
)

# In the order of the reference.
OPERATIONS: dict[str, Operation] = {
    operation.name: operation
    for part in (
        overview,
        proposals,
        studies,
        lineage,
        looks,
        scripts,
        compute,
        external,
        literature,
        replications,
        papers,
        benchmark,
        agents,
        leads,
        inbox,
        show,
        notes,
        person,
        record,
        setup,
        workspace,
    )
    for operation in part.OPERATIONS
}
PUBLIC = {name: operation for name, operation in OPERATIONS.items() if not operation.internal}
GROUPS = {
    "propose": "Plan a night of work, approve it, and run it",
    "study": "Sealed plans, counted trials and their record",
    "compute": "Other machines that run trials: SSH, Slurm and Ray",
    "replicate": "Rebuild a paper's numbers, baselines first",
    **external.GROUPS,
    "paper": "A paper whose numbers come from the record",
    "benchmark": "Enter a competition, under a cap and a sealed rule",
    "agent": "Start, follow and stop agents",
    "inbox": "What agents ask of you",
    "raid": "Risks, assumptions, issues and decisions",
    "comment": "Comments on files, for the lead",
    "person": "The key that signs what only you may do",
    "record": "Go on after part of the record was lost",
    "supervisor": "The process that owns the agents and the record",
}


def agent_tools() -> list[str]:
    """What a role may list."""
    return [operation.tool for operation in OPERATIONS.values() if operation.agents]
