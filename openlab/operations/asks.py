"""What can be asked of the person. Each is checked when filed, while its asker can mend it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from openlab.errors import usage
from openlab.operations.call import Served
from openlab.supervisor import funding
from openlab.supervisor.inbox import Ask
from openlab.supervisor.tree import Agent

_TEXT_MAX = 4000
_FLAGS = {"question": (), "budget": ("budget_usd", "tokens", "minutes")}


async def of(
    call: Served, agent: Agent | None, about: str, text: str, flags: Mapping[str, Any]
) -> Ask:
    if len(text) > _TEXT_MAX:
        raise usage(f"a request takes {_TEXT_MAX:,} characters at most", "Say it more briefly.")
    given = {name: value for name, value in flags.items() if value is not None}
    if extra := given.keys() - _FLAGS[about]:
        flag = f"--{min(extra).replace('_', '-')}"
        raise usage(f"a {about} request takes no {flag}", "See `openlab inbox request --help`.")
    if about == "budget":
        if agent is None:
            raise usage("only an agent has a budget", "Use `openlab agent budget ID`.")
        funding.increase(agent, funding.Allowance.asked(*(flags[name] for name in _FLAGS[about])))
        return Ask(about, text, "agent budget", {"id": agent.id, **given, "reason": text})
    return Ask(about, text)
