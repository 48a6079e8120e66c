"""`supervisor stop`, which must not start one, and returns when the process is gone."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

import psutil

from openlab.operations.client import Client


def stop(client: Client) -> dict[str, Any]:
    if connection := client.connect(start=False):
        try:
            pid = client.call("supervisor exit")["pid"]
        finally:
            connection.close()
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
    return {"running": False, "pid": None}
