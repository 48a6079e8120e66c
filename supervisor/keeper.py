"""The keeper: a small process that starts the next supervisor when one dies with agents at work.

    python -m openlab.supervisor.keeper ROOT WAIT_S

Its input is a pipe from the supervisor, whose end is the sign of death. Each line holds a lead's
secret variables, which are never on disk: the keeper hands them to the next supervisor.
"""

from __future__ import annotations

import json
import os
import sys
import time

import openlab
from openlab import wire
from openlab.errors import Refusal

WANTED = ".openlab/keeper"  # This file is there for as long as a supervisor should be.
_TRIES = 8


def keep(root: str, wait_s: float) -> None:
    secrets = [json.loads(line) for line in sys.stdin if line.endswith("\n")]
    for attempt in range(_TRIES):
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
            print(f"the keeper could not start a supervisor: {error}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    keep(sys.argv[1], float(sys.argv[2]))
