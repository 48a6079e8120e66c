from __future__ import annotations

from openlab.operations.schema import Argument, Operation

LEAD = Argument("ID", "The lead: its id, or the id's first digits.")

OPERATIONS = (
    Operation(
        "agent btw",
        "Ask a lead a side question. A fork of its session answers, and the lead never sees it.",
        "write",
        "operations.leads:ask",
        LEAD,
        Argument("TEXT", "The question."),
        spawns=True,
    ),
    Operation(
        "agent questions",
        "Show what a lead was asked with `btw`, and the answers.",
        "read",
        "operations.leads:questions",
        LEAD,
    ),
    Operation(
        "agent attach",
        "Take over a lead in its CLI's own interface, sandboxed and metered, until you exit that.",
        "client",
        "cli.attach:attach",
        LEAD,
    ),
    Operation(
        "agent lend",
        "Offer a lead's session on a socket, for `agent attach`.",
        "write",
        "operations.leads:lend",
        LEAD,
        Argument("--rows", "The terminal's height.", "count", required=True),
        Argument("--columns", "The terminal's width.", "count", required=True),
        Argument("--term", "Its $TERM.", required=True),
        Argument("--colorterm", "Its $COLORTERM."),
        internal=True,
    ),
)
