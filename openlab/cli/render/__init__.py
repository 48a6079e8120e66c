"""Turns answers into text. `GROUP VERB` is rendered by the function VERB of the module GROUP."""

from __future__ import annotations

import sys

from openlab.cli.render.text import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from openlab.errors import Refusal
    from openlab.operations.schema import Operation


def show(operation: Operation, data: dict[str, Any]) -> None:
    group, _, verb = operation.name.replace("-", "_").partition(" ")
    module = __import__(f"{__name__}.{group}", fromlist=["*"])
    render = getattr(module, verb or group, None) or getattr(module, f"{verb or group}_")
    # Every line passes through here, so no agent's or user's text can drive the terminal.
    sys.stdout.writelines(f"{harmless(line)}\n" for line in render(data))
    sys.stdout.flush()


def show_error(refusal: Refusal) -> None:
    message, fix, details = refusal.message, refusal.fix, []
    if len(problems := refusal.details.get("problems", ())) > 1:
        for problem in problems:
            details += [f"{problem['file']}:{problem['line']}: {problem['message']}"]
            details += [f"    {problem['fix']}"]
        message, fix = f"{problems[0]['file']} has {len(problems)} problems", "Mend those above."
    elif log := refusal.details.get("log"):
        details = [f"| {line}" for line in log.split("\n")]
    sys.stdout.writelines(f"{harmless(line)}\n" for line in details)
    sys.stdout.flush()
    lines = (f"error: {message} [{refusal.code}]", f"meaning: {refusal.meaning}", f"fix: {fix}")
    sys.stderr.writelines(f"{harmless(line)}\n" for line in lines)
