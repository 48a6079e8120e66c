from __future__ import annotations

from openlab.operations.schema import Argument, Operation

AGENT = Argument("ID", "The agent: its id, the id's first digits, or its branch.")
REASON = Argument("--reason", "Why, for the record.", required=True, shown_as="TEXT")

OPERATIONS = (
    Operation(
        "agent spawn",
        "Start an agent: for a branch, or with a role, a task and a budget. Returns at once.",
        "write",
        "operations.agents:spawn",
        Argument(
            "--branch",
            "From a lead: an approved branch. It takes no other argument.",
            shown_as="ID",
        ),
        Argument("--role", "Its role, such as researcher or reviewer."),
        Argument("--harness", "What it is: claude, codex or sweep. A child is like its parent."),
        Argument("--task", "All that it needs to know.", shown_as="TEXT"),
        Argument("--budget-usd", "Dollars, reserved out of its parent's.", "number"),
        Argument("--tokens", "A cap on tokens of every kind together.", "count"),
        Argument("--trials", "A cap on its trials.", "count"),
        Argument("--minutes", "How long it may run.", "number"),
        agents=True,
        spawns=True,
    ),
    Operation(
        "agent list",
        "Show the tree. An agent's spend includes that of the agents below it.",
        "read",
        "operations.agents:list_",
        agents=True,
    ),
    Operation(
        "agent whoami",
        "Show which agent is calling, if any.",
        "read",
        "operations.agents:whoami",
        agents=True,
    ),
    Operation(
        "agent wait",
        "Wait until an agent has ended.",
        "write",
        "operations.agents:wait",
        AGENT,
        Argument("--timeout", "Give up after this many seconds.", "number", shown_as="S"),
        agents=True,
    ),
    Operation(
        "agent logs",
        "Show what an agent was told, said and did.",
        "read",
        "operations.agents:logs",
        AGENT,
        Argument("--last", "How many entries.", "count", default=50),
        agents=True,
    ),
    Operation(
        "agent tell",
        "Send a message to a lead, or as an agent to a child of yours.",
        "write",
        "operations.agents:tell",
        AGENT,
        Argument("TEXT", "The message."),
        agents=True,
    ),
    Operation(
        "agent stop",
        "End an agent, those below it, and all that they started.",
        "write",
        "operations.agents:stop",
        AGENT,
        REASON,
        agents=True,
    ),
)
