"""The supervisor's process: hands the guards to the ledger, and the doors to the supervisor.

    python -m openlab.daemon [--detach] ROOT

With `--detach` it returns once the socket listens, or prints the error that kept it from starting.
"""

from __future__ import annotations

import functools
import gc
import importlib
import json
import logging
import os
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    gc.disable()  # Looking for cycles among the imports would be a fifth of the start.

import trio

from openlab.errors import as_refusal
from openlab.json_types import Json
from openlab.operations import dispatch
from openlab.studies import guards
from openlab.supervisor.research import followups
from openlab.supervisor.service import lifetime
from openlab.supervisor.service.machine.steady import SteadyClock
from openlab.supervisor.service.sockets import Lines
from openlab.supervisor.service.supervisor import Doors, Supervisor
from openlab.supervisor.tree.model import Agent
from openlab.workspace import Workspace

GUARDS = {**guards.GUARDS, **followups.GUARDS}  # The tree adds its own, once it has been read.


def _collect_from_here_on() -> None:
    """Leave out all that is loaded. A full look is then cheap enough to be frequent, and what an
    ended agent leaves behind does not pile up over a night.
    """
    gc.freeze()
    gc.set_threshold(2000, 2, 2)
    gc.enable()


@functools.cache
def _mcp_server() -> ModuleType:
    """Its library takes a second and 40 MB to import, and a tree of sweeps never needs it."""
    gc.disable()
    try:
        return importlib.import_module("openlab.mcp.server")
    finally:
        _collect_from_here_on()


async def _serve_mcp(
    supervisor: Supervisor, agent: Agent | None, about: Json, lines: Lines
) -> None:
    server = await trio.to_thread.run_sync(_mcp_server)
    await server.serve(dispatch.Caller(supervisor, agent), about, lines)


def main(root: Path, detach: bool) -> None:
    if detach and os.fork():
        os._exit(0)
    workspace = Workspace(root)
    _collect_from_here_on()

    # The starter waits for its pipes to close, so no process that starts meanwhile may inherit one.
    starter = os.fdopen(os.dup(1), "w")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    try:
        if lifetime.take_lock(workspace):
            if detach:
                _print_to(workspace.state / "supervisor.log")
            doors = Doors(dispatch.answer, _serve_mcp)
            trio.run(lifetime.serve, workspace, GUARDS, doors, starter.close, clock=SteadyClock())
    except Exception as error:
        where = "in .openlab/supervisor.log" if detach else "printed above"
        refusal = as_refusal(error, where)
        if starter.closed or refusal.code == "bug":
            logging.exception("the supervisor failed")
        said = json.dumps(refusal.to_json())
        print(said, file=sys.stdout if starter.closed else starter, flush=True)
        sys.exit(1)


def _print_to(log: Path) -> None:
    opened = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for stream in (1, 2):
        os.dup2(opened, stream)
    os.close(opened)


if __name__ == "__main__":
    main(Path(sys.argv[-1]).resolve(), "--detach" in sys.argv[1:-1])
    gc.freeze()  # So that the exit, which `supervisor stop` waits for, does not look either.
