from __future__ import annotations

import shlex
import time
from collections.abc import Iterator
from typing import Any

from openlab.cli.render import text

Json = dict[str, Any]


def inbox(data: Json) -> list[str]:
    lines = [line for row in data["requests"] for line in (*_request(row), "")]
    return lines[:-1] or ["Nothing waits for you."]


def _request(row: Json) -> Iterator[str]:
    when = time.strftime("%a %H:%M", time.localtime(row["filed_at"]))
    asker = f"{row['from']} ({row['agent']})" if row["agent"] else row["from"]
    yield f"{row['id']}  {row['about']}, {row['state']}, from {asker}, {when}"
    yield from text.quoted(row["text"])
    if row["answer"]:
        yield f"  Answer: {row['answer']}"
    if row["state"] == "open" and row["operation"]:
        yield f"  Granting it runs: {row['operation']} {_arguments(row['arguments'])}"
        yield f"  Next: openlab inbox decide {row['id']} --grant (or --deny)"
    elif row["state"] == "open":
        yield f"  Next: openlab inbox decide {row['id']} --answer TEXT (or --deny)"


def _arguments(arguments: Json) -> str:
    """The reason is the request's text, which is shown already."""
    return " ".join(
        f"{name}={shlex.quote(text.clipped(str(value), 60))}"
        for name, value in arguments.items()
        if name != "reason"
    )


def request(row: Json) -> list[str]:
    return [f"Filed {row['id']}. Carry on: the decision comes as a message."]


def decide(row: Json) -> list[str]:
    lines = [f"{row['id']} is {row['state']}."]
    if row["done"] and row["about"] == "look":
        scores = row["done"]["metrics"].items()
        lines += [f"  {name} on the holdout: {text.interval(score)}" for name, score in scores]
    return lines
