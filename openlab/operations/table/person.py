from __future__ import annotations

from openlab.operations.schema import Argument, Operation

OPERATIONS = (
    Operation(
        "person init",
        "Make your key, encrypted with a passphrase.",
        "client",
        "cli.person:init",
        Argument("--handle", "Your name on the record.", required=True, shown_as="NAME"),
        Argument("--replace", "Make a new key though you have one. The old one is kept.", "flag"),
        person=True,
        workspace="optional",
    ),
    Operation(
        "person pin",
        "Make your key the one that this workspace accepts.",
        "client",
        "cli.person:pin",
        Argument(
            "--lost", "Replace the pinned key without it. That is shown for ever after.", "flag"
        ),
        person=True,
        workspace="made",
    ),
    Operation(
        "person show",
        "Show your key, the pinned key, and any break in trust.",
        "client",
        "cli.person:show",
        workspace="optional",
    ),
    Operation(
        "key trust", "Say which key is pinned.", "read", "operations.record:trust", internal=True
    ),
    Operation(
        "key pin",
        "Record a key as the pinned one.",
        "write",
        "operations.record:pin",
        Argument("--handle", "The person.", required=True),
        Argument("--public", "The public key, in hex.", required=True),
        Argument("--demo", "The workspace for which a throwaway key was made."),
        Argument("--endorsement", "The signature of the key that it replaces."),
        person=True,
        internal=True,
    ),
)
