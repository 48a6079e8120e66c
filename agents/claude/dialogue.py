"""Claude Code's stream-json protocol.

Every way to a model request passes a callback hook. On each, the totals are read first, so a
`Gate` always follows a `Metered` that covers all that has finished.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from openlab.agents import events as ev
from openlab.agents.claude.bill import Bill
from openlab.agents.dialogue import Dialogue
from openlab.agents.events import MAIN, Event

Json = dict[str, Any]
_FOREVER = {"hookCallbackIds": ["gate"], "timeout": 7 * 86400}
_HOOKS = {
    "UserPromptSubmit": [_FOREVER],
    "PostToolBatch": [_FOREVER],
    "PreCompact": [_FOREVER],
    "PostCompact": [_FOREVER],
    "PreToolUse": [{"matcher": "Agent|Task", **_FOREVER}],
    "SubagentStart": [_FOREVER],
    "SubagentStop": [_FOREVER],
}


class ClaudeDialogue(Dialogue):
    def __init__(self) -> None:
        super().__init__()
        self._bill = Bill()
        self._asked: dict[str, Callable[[Json], Iterable[Event]]] = {}
        self._readings = 0
        self._prompts: dict[str, str] = {}  # Our message ids, by the uuid that they were sent with.
        self._hooks: dict[str, str] = {}  # The event of each callback that waits for its answer.
        self._spawning: list[tuple[str, ev.Gate]] = []  # With the thread whose response asks.
        self._callers: dict[str, str] = {}  # The thread of each open call of the Agent tool.
        self._subagents: dict[str, str] = {}  # The tool call that started each live one.
        self._rest = ev.Rested("")
        self._ask({"subtype": "initialize", "hooks": _HOOKS}, self._initialized)
        self.poll()  # Before the first prompt, this gives a resumed session's history.

    def prompt(self, message: str, text: str) -> None:
        sent_as = str(uuid.uuid4())
        self._prompts[sent_as] = message
        self._send({"type": "user", "uuid": sent_as, "message": {"role": "user", "content": text}})

    def admit(self, gate: str, note: str | None = None) -> None:
        hook = self._hooks.pop(gate)
        context = {"hookEventName": hook, "additionalContext": note}
        self._answer(gate, {"hookSpecificOutput": context} if note and hook != "PreCompact" else {})

    def decline(self, gate: str, reason: str) -> None:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        self._answer(
            gate, {"hookSpecificOutput": {"hookEventName": self._hooks.pop(gate), **denial}}
        )

    def poll(self) -> None:
        if not self._readings:
            self._read_totals(list)

    @property
    def is_polling(self) -> bool:
        return self._readings > 0

    def interrupt(self) -> None:
        self._ask({"subtype": "interrupt", "cancel_queued": True}, lambda _: ())

    def _ask(self, request: Json, then: Callable[[Json], Iterable[Event]]) -> None:
        id_ = uuid.uuid4().hex
        self._asked[id_] = then
        self._send({"type": "control_request", "request_id": id_, "request": request})

    def _answer(self, id_: str, output: Json) -> None:
        response = {"subtype": "success", "request_id": id_, "response": output}
        self._send({"type": "control_response", "response": response})

    def _initialized(self, response: Json) -> Iterator[Event]:
        if response["subtype"] != "success":
            yield ev.Broken(f"the CLI did not take Openlab's hooks: {response.get('error')}")

    def _read_totals(self, then: Callable[[], Iterable[Event]]) -> None:
        def on_totals(response: Json) -> Iterator[Event]:
            self._readings -= 1
            try:
                yield from self._bill.read(response["response"]["session"]["model_usage"])
            except (LookupError, TypeError, ValueError, AttributeError):
                yield ev.Broken("the CLI's usage can no longer be read")
                return
            yield from then()
            yield from self._ready_spawns()

        self._readings += 1
        self._ask({"subtype": "get_usage"}, on_totals)

    def _ready_spawns(self) -> Iterator[Event]:
        """A sub-agent is weighed only once the response that asks for it has been billed."""
        waiting, self._spawning = self._spawning, []
        for caller, gate in waiting:
            if self._bill.is_streaming(caller):
                self._spawning.append((caller, gate))
            else:
                yield gate

    def _read(self, message: Json) -> Iterator[Event]:
        thread = str(message.get("agent_id") or MAIN)
        match message["type"]:
            case "control_response":
                if then := self._asked.pop(message["response"]["request_id"], None):
                    yield from then(message["response"])
            case "control_request":
                self._on_request(str(message["request_id"]), message["request"])
            case "assistant":
                self._bill.saw(thread, message["message"])
                yield from self._on_blocks(thread, message["message"]["content"])
            case "user" if isinstance(message["message"]["content"], list):
                yield from self._on_results(thread, message["message"]["content"])
            case "command_lifecycle" if message["state"] == "started":
                if delivered := self._prompts.pop(message["command_uuid"], None):
                    yield ev.Delivered(delivered)
            case "result":
                text = str(message.get("result") or "; ".join(message.get("errors") or ()))
                self._rest = ev.Rested("", text) if message.get("is_error") else ev.Rested(text)
                self._read_totals(lambda: [self._bill.settle(MAIN, unseen=False)])
            case "system":
                yield from self._on_system(message)

    def _on_request(self, id_: str, request: Json) -> None:
        if request["subtype"] != "hook_callback":
            refusal = {"subtype": "error", "request_id": id_, "error": "nobody is here to ask"}
            self._send({"type": "control_response", "response": refusal})
            return
        hook, payload = request["input"]["hook_event_name"], request["input"]
        thread = str(payload.get("agent_id") or MAIN)
        self._hooks[id_] = hook
        self._read_totals(lambda: self._on_hook(id_, hook, thread, payload))

    def _on_hook(self, id_: str, hook: str, thread: str, payload: Json) -> Iterator[Event]:
        match hook:
            case "PreToolUse":
                self._callers[payload["tool_use_id"]] = thread
                self._spawning.append((thread, ev.Gate(id_, payload["tool_use_id"], optional=True)))
            case "PreCompact":  # One more request, before the one that is already admitted.
                yield ev.Gate(id_, f"{thread}/compact")
            case "PostCompact":
                yield self._bill.settle(f"{thread}/compact", unseen=True)
                self.admit(id_)
            case "SubagentStop":  # A foreground sub-agent's last response is not in the stream.
                yield self._bill.settle(thread, unseen=True)
                self.admit(id_)
            case _:
                if hook == "SubagentStart" and thread in self._subagents:
                    yield ev.Settled(self._subagents[thread])  # It holds under its own name now.
                yield self._bill.settle(thread)
                yield ev.Gate(id_, thread)

    def _on_blocks(self, thread: str, blocks: list[Json]) -> Iterator[Event]:
        for block in blocks:
            if block["type"] == "text":
                yield ev.Said(thread, str(block["text"])[: ev.TEXT_MAX])
            elif block["type"] == "tool_use":
                given = block["input"]
                text = given.get("command") or given.get("file_path") or json.dumps(given)
                tool = str(block["name"]).removeprefix("mcp__openlab__")
                yield ev.Called(thread, tool, str(text)[: ev.TEXT_MAX])

    def _on_results(self, thread: str, blocks: list[Json]) -> Iterator[Event]:
        for block in (block for block in blocks if block["type"] == "tool_result"):
            if self._callers.pop(block["tool_use_id"], None):
                yield ev.Settled(block["tool_use_id"])  # The sub-agent never started.
            content = block.get("content") or ""
            if isinstance(content, list):
                content = "\n".join(part.get("text", "") for part in content)
            yield ev.Returned(thread, str(content)[: ev.TEXT_MAX], bool(block.get("is_error")))

    def _on_system(self, message: Json) -> Iterator[Event]:
        match message["subtype"]:
            case "init":
                yield ev.Session(str(message["session_id"]))
            case "session_state_changed" if message["state"] == "idle":
                self._read_totals(self._on_rest)
            case "task_started" if message.get("task_type") == "local_agent":
                thread, call = str(message["task_id"]), str(message["tool_use_id"])
                self._subagents[thread] = call
                text = str(message.get("description", ""))[: ev.TEXT_MAX]
                yield ev.SubagentStarted(thread, self._callers.pop(call, MAIN), text)
            case "task_notification" if message["task_id"] in self._subagents:
                self._read_totals(lambda: self._on_subagent_end(message))
            case "api_retry":
                status, attempt = message.get("error_status"), message.get("attempt")
                yield ev.Notice(f"the provider answered {status}; retry {attempt}")

    def _on_subagent_end(self, message: Json) -> Iterator[Event]:
        thread = message["task_id"]
        yield ev.Settled(self._subagents.pop(thread))
        yield self._bill.settle(thread)
        text = str(message.get("summary", ""))[: ev.TEXT_MAX]
        yield ev.SubagentEnded(thread, message.get("status") == "completed", text)

    def _on_rest(self) -> Iterator[Event]:
        self._bill.square()
        if not self._hooks:  # Or the next turn has already begun.
            yield self._rest
