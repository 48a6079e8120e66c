from __future__ import annotations

from openlab.operations.schema import Argument, Operation

OPERATIONS = (
    Operation(
        "export",
        "Write every study's trials and results as text files. No row of data is among them.",
        "slow-read",
        "operations.exporting:export",
        Argument("--dir", "Where: openlab-export/, if not given.", "path", shown_as="DIR"),
        Argument("--with-record", "Add the record, the code and a standalone verifier.", "flag"),
    ),
    Operation(
        "mirror",
        "Send runs to W&B or an MLflow server, each only once. With no --to, to .openlab/mlflow/.",
        "client",
        "operations.mirroring:mirror",
        Argument("[NAME]", "The study. All of them, if not given."),
        Argument("--to", "wandb, or an MLflow server's address.", shown_as="wandb|URL"),
        Argument("--project", "The project or experiment there: the study's name, if not given."),
        Argument("--offline", "For W&B: write the runs to disk, for `wandb sync`.", "flag"),
        Argument("--with-models", "Send code and models too. A model may hold rows.", "flag"),
    ),
    Operation(
        "record accept",
        "Go on with a record that has lost its end. The loss is shown for ever after.",
        "write",
        "operations.record:accept",
        Argument("--reason", "What happened.", required=True, shown_as="TEXT"),
        person=True,
        then="cli.record:restart",
    ),
)
