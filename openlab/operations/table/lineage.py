from __future__ import annotations

from openlab.operations.schema import Argument, Operation

_RESULT = Argument("RESULT", "A result's id.")

OPERATIONS = (
    Operation(
        "study tree",
        "Show the study's trials, each under the one that it grew from.",
        "read",
        "operations.lineage:tree",
        Argument("NAME", "The study."),
        agents=True,
    ),
    Operation(
        "study diff",
        "Show how two trials differ in their code, parameters and score.",
        "slow-read",
        "operations.lineage:diff",
        Argument("A", "The id of a result or a trial, or start."),
        Argument("[B]", "Likewise. Without it, A is compared with its parent."),
        agents=True,
    ),
    Operation(
        "study checkout",
        "Put a trial's code among your files, so that the next trial grows from it.",
        "write",
        "operations.lineage:checkout",
        Argument("RESULT", "The id of a result or a trial."),
        Argument("--dir", "Write the code into this folder instead.", "path", shown_as="DIR"),
        Argument("--force", "Write over changes that no trial has recorded.", "flag"),
        agents=True,
    ),
    Operation(
        "study reproduce",
        "Run a result's code again, and say only whether it matches. No trial is spent.",
        "write",
        "operations.lineage:reproduce",
        _RESULT,
        agents=True,
    ),
    Operation(
        "study repeat",
        "Run a result's code, and start's, with more seeds. No trial is spent.",
        "write",
        "operations.lineage:repeat",
        _RESULT,
        Argument("--seeds", "How many it should have in all: two more, if not given.", "count"),
        agents=True,
    ),
)
