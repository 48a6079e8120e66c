"""Answers a request in the supervisor: who may call it, where it runs, and what went wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import openlab
from openlab import build
from openlab.errors import Refusal, as_refusal
from openlab.json_types import Json
from openlab.ledger import refusals
from openlab.ledger.nodes import USER
from openlab.operations import hints, reading
from openlab.operations.call import NeedsWorker, Served, Unsigned
from openlab.operations.client import person_required
from openlab.operations.schema import Operation, load
from openlab.operations.table import OPERATIONS
from openlab.roles.loader import Role
from openlab.supervisor.service.sockets import bad_request
from openlab.supervisor.service.supervisor import Supervisor
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.runtime import log
from openlab.supervisor.tree.tools import narrowed

_BUILD = build.identity()  # As the supervisor starts, since its files may later be replaced.
_SHAPE = {"operation": str, "arguments": dict, "env": dict, "cwd": str, "session": str, "act": dict}
_TRIES_FOR_ROOM = 3
_URGENT = ("agent ", "session ", "supervisor ")  # Their answers wait for no mirror.
_EVERY_AGENT = ("context", "agent_whoami", "inbox", "inbox_request")


class Caller(NamedTuple):
    """Whoever is on one socket, for a door that is served inside the supervisor."""

    supervisor: Supervisor
    agent: Agent | None

    def tools(self) -> list[Operation]:
        """Those that it is offered. Another of its role's would say itself why it is no use."""
        allowed = tools_of(self.supervisor, self.agent)
        if self.agent is None:
            return allowed
        role = narrowed(self.supervisor.runtime, self.agent, _role(self.supervisor, self.agent))
        return [each for each in allowed if each.tool in (*role.tools, *_EVERY_AGENT)]

    async def ask(self, request: Json) -> Json:
        return await answer(self.supervisor, self.agent, request)


async def answer(supervisor: Supervisor, agent: Agent | None, request: Json) -> Json:
    """Never raises: whatever goes wrong is the caller's answer, and the supervisor goes on."""
    request, tools = {key: value for key, value in request.items() if value is not None}, None
    said: Json
    try:
        tools = [each.tool for each in Caller(supervisor, agent).tools()] if agent else None
        said = {"ok": True, "data": await _run_with_room(supervisor, agent, request)}
    except Unsigned as unsigned:
        return {"sign": unsigned.statement, "pinned": unsigned.pinned}
    except Exception as error:
        refusal = as_refusal(error, "in .openlab/supervisor.log")
        if refusal is not error:
            log.exception("%.100r failed", request.get("operation"))
        actor = agent.id if agent else USER
        refusals.log(supervisor.runtime.workspace, actor, str(request.get("operation")), refusal)
        said = {"ok": False, "error": refusal.to_json()}
    if agent is None and not str(request.get("operation")).startswith(_URGENT):
        await supervisor.mirror.current()  # The person's next command may commit it.
    # The command is told of the tools, since its renderers add hints of their own.
    return said if tools is None else {**hints.answer(said, tools), "tools": tools}


def tools_of(supervisor: Supervisor, agent: Agent | None) -> list[Operation]:
    """What this caller can do without a signature."""
    served = [o for o in OPERATIONS.values() if o.runs != "client" and not (o.internal or o.person)]
    if agent is None:
        return served
    role = _role(supervisor, agent)
    return [o for o in served if o.agents and o.tool in (*role.tools, *_EVERY_AGENT)]


def _role(supervisor: Supervisor, agent: Agent) -> Role:
    return supervisor.agents.runners[agent.id].config.role(agent.data["role"])


async def _run_with_room(
    supervisor: Supervisor, agent: Agent | None, request: Json
) -> Mapping[str, object]:
    """A tool can be called while its own reply still streams, and holds most of the budget."""
    for _ in range(_TRIES_FOR_ROOM):
        try:
            return await _run(supervisor, agent, request)
        except Refusal as refusal:
            is_short = refusal.code == "over-budget"
            if not (agent and is_short and await supervisor.spending.requests_settled(agent)):
                raise
    return await _run(supervisor, agent, request)


async def _run(supervisor: Supervisor, agent: Agent | None, request: Json) -> Mapping[str, object]:
    operation = _operation(request)
    if agent and operation not in tools_of(supervisor, agent):
        if operation.person:
            raise person_required(operation.name, f"you are {agent.id}")
        raise Refusal(
            "not-allowed",
            f"a {agent.data['role']} cannot call {operation.name}",
            "Nothing was done.",
            f"Your tools are: {', '.join(o.tool for o in Caller(supervisor, agent).tools())}.",
        )
    workspace, agent_id = supervisor.runtime.workspace, agent.id if agent else None

    async def in_a_worker() -> Mapping[str, object]:
        root = str(workspace.root)
        return await supervisor.workers.call(reading.read, root, agent_id, request, True)

    if agent is None:
        supervisor.ledger.last_head.watch(request.get("env", {}))
    if operation.runs == "slow-read":
        return await in_a_worker()
    if agent and operation.runs == "write":  # Or a loop in its shell would go on through a pause.
        runner = supervisor.agents.runners[agent.id]
        await supervisor.runtime.until(lambda: not (agent.pause or runner.is_closing))
    if reading.needs_a_sound_record(request):
        await supervisor.soundness.require({} if agent else request.get("env", {}))
    call = Served(workspace, supervisor.ledger, agent_id, request, supervisor=supervisor)
    try:
        data = load(operation.handler)(call, **call.keywords(operation))
    except NeedsWorker:
        return await in_a_worker()
    return reading.with_damage(workspace, await data if operation.runs == "write" else data)


def _operation(request: Json) -> Operation:
    for key, kind in _SHAPE.items():
        if key in request and not isinstance(request[key], kind):
            raise bad_request(f"{key} has the wrong type")
    if not all(isinstance(value, str) for value in request.get("env", {}).values()):
        raise bad_request("env holds something that is not text")
    if len(request.get("session", "")) > 200:
        raise bad_request("session is too long")
    operation = OPERATIONS.get(request.get("operation", ""))
    theirs = f"{request.get('version', openlab.__version__)}+{request.get('build', _BUILD)}"
    ours = f"{openlab.__version__}+{_BUILD}"
    if theirs != ours and request.get("operation") != "supervisor exit":
        raise Refusal(
            "other-version",
            f"this command is Openlab {theirs:.40}, and the supervisor is {ours}",
            "Nothing was done.",
            "When no run is going on, `openlab supervisor stop` lets this version take over.",
        )
    if operation is None or operation.runs == "client":
        raise bad_request(f"the supervisor has no operation {request.get('operation')!r:.80}")
    return operation
