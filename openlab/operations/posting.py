"""Calls operations while the supervisor is on another host, through the disk that both share."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from openlab import files, lease
from openlab.errors import Refusal
from openlab.operations.schema import Operation

_POLL_S = 0.1


def answer(root: str, operation: Operation, request: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if no other host holds the workspace any more, and nothing was done."""
    if operation.runs != "write":
        from openlab.operations import reading

        return {"ok": True, "data": reading.read(root, None, request, is_served=True)}
    if operation.name in lease.POSTED:
        return _exchange(Path(root), request)
    if host := lease.held_elsewhere(Path(root)):
        raise lease.use_that_host(host)
    return None


def _exchange(root: Path, request: Mapping[str, Any]) -> dict[str, Any] | None:
    folder, name = root / lease.POST, os.urandom(8).hex()
    asked, answered = folder / f"{name}.request", folder / f"{name}.answer"
    files.write(asked, json.dumps(request).encode())
    try:
        while True:
            is_held = lease.held_elsewhere(root)  # First: it may answer, and then leave.
            if answered in lease.fresh_listing(folder):
                return dict(json.loads(answered.read_bytes()))
            if not is_held:
                with suppress(FileNotFoundError):
                    asked.unlink()
                    return None
                raise Refusal(
                    "supervisor-lost",
                    "the supervisor on the other host ended before it answered",
                    "The command may or may not have been done. What was recorded is safe.",
                    "Run the command again.",
                )
            time.sleep(_POLL_S)
    finally:
        asked.unlink(missing_ok=True)  # After Ctrl-C, it must not be done hours later.
        answered.unlink(missing_ok=True)
