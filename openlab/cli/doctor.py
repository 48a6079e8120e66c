"""`openlab doctor`. It runs in the command, so that it works when the supervisor does not."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from openlab.cli import render
from openlab.errors import Refusal
from openlab.operations import checks
from openlab.operations.checks.finding import Site
from openlab.operations.client import Client
from openlab.operations.table import OPERATIONS
from openlab.workspace import Workspace


def doctor(client: Client) -> dict[str, Any]:
    site = Site(Workspace(Path(client.root)) if client.root else None, os.environ)
    data = {"checks": checks.examine(site)}
    if failed := [row for row in data["checks"] if row["state"] == "fail"]:
        if not client.as_json:
            render.show(OPERATIONS["doctor"], data)
        raise Refusal(
            "check-failed",
            "; ".join(f"{row['name']}: {row['detail']}" for row in failed),
            "What depends on this will not work. Nothing was changed.",
            str(failed[0]["fix"]),
            data,
        )
    return data
