"""What follows `record accept`."""

from __future__ import annotations

from typing import Any

from openlab.cli import supervising
from openlab.operations.client import Client


def restart(client: Client, data: dict[str, Any], reason: str) -> dict[str, Any]:
    """The supervisor's picture of the tree may be from the lost nodes. The next one rereads it."""
    supervising.stop(client)
    return data
