"""Asks Codex which hooks it finds in a folder, and whether it trusts them. No model is called."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import openlab


def hooks(
    command: Sequence[str], folder: Path, env: Mapping[str, str], timeout_s: float
) -> list[dict[str, Any]] | None:
    """None if it gives no such list."""
    about = {"clientInfo": {"name": "openlab", "version": openlab.__version__}}
    messages = (
        {"id": 1, "method": "initialize", "params": about},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    )
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError, ValueError, LookupError, TypeError, AttributeError),
        subprocess.Popen(
            [*command, "app-server"], cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=quiet
        ) as server,
    ):
        assert server.stdin and server.stdout
        limit = threading.Timer(timeout_s, server.terminate)
        limit.start()
        try:
            server.stdin.write("".join(f"{json.dumps(each)}\n" for each in messages).encode())
            server.stdin.flush()
            for answer in map(json.loads, server.stdout):
                if answer.get("id") == 2:
                    return list(answer["result"]["data"][0]["hooks"])
        finally:
            limit.cancel()
    return None
