from __future__ import annotations

from openlab.operations.schema import Argument, Operation
from openlab.operations.table.compute import ON
from openlab.operations.table.studies import SET, STUDY

_RESULT = Argument("RESULT", "The result's id.")

OPERATIONS = (
    Operation(
        "study check",
        "Try the code on the exploration rows, free and with no score, and name what it lacks.",
        "write",
        "operations.scripts:check",
        STUDY,
        SET,
        ON,
        agents=True,
    ),
    Operation(
        "study log",
        "Show the end of what a trial has printed.",
        "read",
        "operations.scripts:log",
        STUDY,
        Argument("--trial", "Its number: the newest, if not given.", "count"),
        Argument("--offset", "Show it from this byte on instead.", "number"),
        agents=True,
    ),
    Operation(
        "study artifacts",
        "List the checkpoints and figures that a script's trial left.",
        "slow-read",
        "operations.adopting:artifacts",
        _RESULT,
        Argument("--to", "Copy them into this new folder.", "path", shown_as="DIR"),
    ),
    Operation(
        "study adopt",
        "Make a branch in your repository with just that trial's changes. Your checkout is left.",
        "write",
        "operations.adopting:adopt",
        _RESULT,
        Argument("--branch", "Its name: openlab/STUDY-trial-N, if not given.", shown_as="NAME"),
    ),
    Operation(
        "propose followup",
        "As a lead, start a further branch for an approved hypothesis, within [followups].",
        "write",
        "operations.followups:open_",
        Argument("ID", "A name for the new branch."),
        Argument("--hypothesis", "The approved hypothesis.", required=True, shown_as="ID"),
        Argument("--task", "What its agent is to try.", required=True, shown_as="TEXT"),
        Argument("--budget-usd", "Dollars, out of what is left.", "number", required=True),
        Argument("--trials", "Trials, out of those that are left.", "count", required=True),
        agents=True,
    ),
    Operation(
        "gc",
        "Free ended agents' copies and losing trials' checkpoints, after saying which.",
        "client",
        "cli.gc:gc",
        Argument("--yes", "Do not ask.", "flag"),
        Argument("--dry-run", "Only say what would be freed.", "flag"),
    ),
    Operation(
        "gc free",
        "List what can be freed, or free what is named.",
        "write",
        "operations.freeing:free",
        Argument("--only", "An agent, or a checkpoint's hash.", "list"),
        internal=True,
    ),
)
