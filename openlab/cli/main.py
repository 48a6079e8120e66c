"""The `openlab` command. The one place where an error becomes text and an exit status."""

from __future__ import annotations

import gc
import json
import os
import sys
from types import GeneratorType

from openlab import wire
from openlab.cli import parsing
from openlab.errors import Refusal, as_refusal
from openlab.operations.client import Client, person_required
from openlab.operations.schema import Operation, as_keywords, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from openlab.operations.signing import Act, Statement


def main() -> None:
    gc.set_threshold(50_000)  # Or looking for cycles is a fifth of the rooms' import.
    words = sys.argv[1:]
    as_json = "--json" in words[: words.index("--") if "--" in words else None]
    try:
        status = _report(words, as_json)
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the flush at exit would complain.
        status = 0
    gc.freeze()  # So that the exit does not look for them either.
    sys.exit(status)


def _report(words: list[str], as_json: bool) -> int:
    try:
        operation, arguments, root = parsing.parse(words)
        arguments = operation.checked(arguments)
        client = _client(operation, root, as_json)
        data, rest = _run(client, operation, arguments), None
        if isinstance(data, GeneratorType):  # It answers, and then goes on serving.
            data, rest = next(data), data
        if as_json:
            print(json.dumps({"ok": True, "data": data}), flush=True)
        else:
            from openlab.cli import render

            render.show_answer(operation, data, client.tools)
        if rest:
            next(rest, None)
        return 0
    except BrokenPipeError:
        raise
    except Exception as error:
        refusal = as_refusal(error, "printed above")
        if refusal.code == "bug" and refusal is not error:
            import traceback

            traceback.print_exc()
        if as_json:
            print(json.dumps({"ok": False, "error": refusal.to_json()}), flush=True)
        else:
            from openlab.cli import render

            render.show_error(refusal)
        return refusal.exit_status


def _client(operation: Operation, root: str | None, as_json: bool) -> Client:
    is_agent = bool(os.environ.get(wire.AGENT_SOCKET))
    if is_agent and operation.person:
        raise person_required(operation.name, "this is a spawned agent")
    return Client(None if is_agent else _workspace(operation, root), _sign, as_json)


def _run(client: Client, operation: Operation, arguments: dict[str, Any]) -> Any:
    if operation.runs == "client":
        return load(operation.handler)(client, **as_keywords(arguments))
    if operation.around and not (client.as_json or client.agent_socket):
        return load(operation.around)(client, operation.name, arguments)
    data = client.call(operation.name, **arguments)
    return load(operation.then)(client, data, **as_keywords(arguments)) if operation.then else data


def _sign(client: Client, statement: Statement, pinned: str | None) -> Act:
    from openlab.cli import person

    return person.sign(client, statement, pinned)


def _workspace(operation: Operation, given: str | None) -> str | None:
    start = given or os.getcwd()
    root = wire.find_root(start)
    if root or operation.workspace == "optional":
        return root
    if operation.workspace == "planned":
        return os.path.realpath(start)
    if operation.workspace == "made":
        from pathlib import Path

        from openlab.workspace import Workspace

        return str(Workspace.create(Path(start)).root)
    raise Refusal(
        "no-workspace",
        f"there is no {wire.SETTINGS_FILE} in {start} or above it",
        "This is not an Openlab workspace, so nothing was done.",
        "Go to one, or pass --root DIR. `openlab init` makes one.",
    )
