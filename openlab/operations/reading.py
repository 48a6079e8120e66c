"""Runs a read outside the supervisor: in a worker, or in the client when none is running."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from openlab.ledger.record import Record
from openlab.operations.call import Call
from openlab.operations.schema import load
from openlab.operations.table import OPERATIONS
from openlab.workspace import Workspace


def read(
    root: str, agent: str | None, request: Mapping[str, Any], is_served: bool
) -> dict[str, Any]:
    operation, workspace = OPERATIONS[request["operation"]], Workspace(Path(root))
    with Record.open(workspace.ledger_file) as record:
        call = Call(workspace, record, agent, request, is_served)
        data: dict[str, Any] = load(operation.handler)(call, **call.keywords(operation))
        return data
