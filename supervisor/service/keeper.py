"""The keeper: a small process that starts the next supervisor when one dies in mid-work.

    python -m openlab.supervisor.service.keeper ROOT WAIT_S

Its input is a pipe from the supervisor, whose end is the sign of death. Each line holds a lead's
secret variables, which are never on disk: the keeper hands them to the next supervisor.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress

import openlab
from openlab import wire
from openlab.errors import Refusal, is_disk_full

WANTED = ".openlab/keeper"  # This file is there for as long as a supervisor should be.
_TRIES = 8
_FULL_DISK_ATTEMPT = 3  # It waits for room however long that takes, at this attempt's pace.


def keep(root: str, wait_s: float) -> None:
    secrets = [json.loads(line) for line in sys.stdin if line.endswith("\n")]
    attempt = 0
    while attempt < _TRIES:
        time.sleep(wait_s + 2**attempt - 1)
        if not os.path.exists(os.path.join(root, WANTED)):
            return
        try:
            connection = wire.connect(root) or wire.start(root)
            for lead, env in secrets:
                request = {"operation": "supervisor recall", "arguments": {"id": lead}}
                connection.exchange({**request, "env": env, "version": openlab.__version__})
            return
        except (Refusal, OSError, RuntimeError) as error:
            attempt = _FULL_DISK_ATTEMPT if is_disk_full(error) else attempt + 1
            with suppress(OSError):
                os.write(2, f"the keeper could not start a supervisor: {error}\n".encode())


if __name__ == "__main__":
    keep(sys.argv[1], float(sys.argv[2]))
