"""Codex's app-server protocol: JSON-RPC on the standard streams, with the gate beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import openlab
from openlab.agents import events as ev
from openlab.agents.codex import gate, items
from openlab.agents.dialogue import Dialogue
from openlab.agents.events import MAIN, Event

Json = dict[str, Any]
Then = Callable[[Json], Iterable[Event]]
_QUIET = ("item/agentMessage/delta", "item/commandExecution/outputDelta", "hook/started")


class CodexDialogue(Dialogue):
    def __init__(self, opening: str, params: Json) -> None:
        """`opening` is the method that starts, resumes or forks the thread."""
        super().__init__()
        self._opening, self._params = opening, params
        self._gate = gate.GateServer(self._reply, self._name_of)
        self._asked: dict[int, tuple[str, Then | None]] = {}
        self._calls = 0
        self._main: str | None = None
        self._prompts: dict[str, str] = {}  # Those that the model has not been given.
        self._turns: dict[str, str | None] = {}  # By thread. A new sub-agent's is not known yet.
        self._subagents: dict[str, ev.SubagentStarted] = {}
        self._is_interrupted = False
        self._rest = ev.Rested("")
        client = {"name": "openlab", "version": openlab.__version__}
        wishes = {"experimentalApi": True, "optOutNotificationMethods": _QUIET}
        self._ask("initialize", {"clientInfo": client, "capabilities": wishes}, self._list_hooks)

    def prompt(self, message: str, text: str) -> None:
        self._prompts[message] = text
        if self._main:
            self._start_turn(message)

    def admit(self, gate: str, note: str | None = None) -> None:
        if note:  # This request is already built, so the note goes with the next.
            content = [{"type": "input_text", "text": note}]
            item = {"type": "message", "role": "developer", "content": content}
            self._ask("thread/inject_items", {"threadId": self._main, "items": [item]})
        self._gate.admit(gate)

    def interrupt(self) -> None:
        self._is_interrupted = True
        for thread, turn in self._turns.items():
            if turn:
                id_ = self._main if thread == MAIN else thread
                self._ask("turn/interrupt", {"threadId": id_, "turnId": turn})

    def _name_of(self, thread: str) -> str:
        return MAIN if thread == self._main else str(thread)

    def _ask(self, method: str, params: Json, then: Then | None = None) -> None:
        """With `then`, the agent cannot go on unless the call works."""
        self._calls += 1
        self._asked[self._calls] = (method, then)
        self._send({"id": self._calls, "method": method, "params": params})

    def _broken(self, why: str) -> Event:
        self.interrupt()
        return ev.Broken(why)

    def _list_hooks(self, _: Json) -> Iterable[Event]:
        self._send({"method": "initialized"})
        self._ask("hooks/list", {"cwds": [self._params["cwd"]]}, self._open)
        return ()

    def _open(self, listed: Json) -> Iterable[Event]:
        config = {**self._params["config"], "hooks.state": gate.trust(listed)}
        self._ask(self._opening, {**self._params, "config": config}, self._opened)
        return ()

    def _opened(self, result: Json) -> Iterator[Event]:
        self._main = str(result["thread"]["id"])
        for message in self._prompts:
            self._start_turn(message)
        yield from ()

    def _start_turn(self, message: str) -> None:
        """During a turn, this joins it."""
        given = [{"type": "text", "text": self._prompts[message]}]
        params = {"threadId": self._main, "input": given, "clientUserMessageId": message}
        self._ask("turn/start", params, lambda _: ())

    def _hear(self, call: str, message: Json) -> Iterable[Event]:
        return self._gate.hear(call, message)

    def _read(self, message: Json) -> Iterator[Event]:
        if "method" not in message:
            yield from self._on_answer(message)
        elif "id" in message:
            refusal = {"code": -32601, "message": "nobody is here to ask"}
            self._send({"id": message["id"], "error": refusal})
        else:
            yield from self._on_notification(message["method"], message.get("params") or {})

    def _on_answer(self, message: Json) -> Iterator[Event]:
        method, then = self._asked.pop(message["id"])
        if then is None:
            return
        if "error" in message:
            yield ev.Rested("", f"Codex refused {method}: {message['error']['message']}")
            return
        try:
            yield from then(message["result"])
        except (LookupError, TypeError):
            yield self._broken(f"the CLI's answer to {method} cannot be read, so it has no gate")

    def _on_notification(self, method: str, params: Json) -> Iterator[Event]:
        thread = self._name_of(params.get("threadId", ""))
        match method:
            case "turn/started":
                if thread in self._subagents and thread not in self._turns:
                    yield self._subagents[thread]  # It has been given more to do.
                self._turns[thread] = params["turn"]["id"]
            case "turn/completed":
                yield from self._on_turn_end(thread, params["turn"])
            case "item/started":
                yield from self._on_item(thread, params["item"])
            case "item/completed" if params["item"]["type"] == "userMessage":
                if self._prompts.pop(params["item"]["clientId"], None) is not None:
                    yield ev.Session(str(self._main))  # Until now, there was nothing to resume.
                    yield ev.Delivered(params["item"]["clientId"])
            case "item/completed":
                yield from items.completed(thread, params["item"])
            case "hook/completed" if params["run"]["eventName"].endswith("ModelRequest"):
                if params["run"]["status"] != "completed" and not self._is_interrupted:
                    yield self._broken("the hook that holds or meters its requests has failed")
            case "thread/tokenUsage/updated" if self._turns.get(thread) == params["turnId"]:
                if thread not in self._gate.gated:
                    yield self._broken("the CLI made a request without passing the gate")
            case "error" if params["willRetry"]:
                yield ev.Notice(f"the provider failed: {params['error']['message']}"[: ev.TEXT_MAX])

    def _on_item(self, thread: str, item: Json) -> Iterator[Event]:
        if item["type"] != "subAgentActivity":
            yield from items.started(thread, item)
        elif item["kind"] == "started":
            child = str(item["agentThreadId"])
            task = str(item["agentPath"]).rpartition("/")[2]
            self._subagents[child] = ev.SubagentStarted(child, thread, task)
            self._turns.setdefault(child, None)
            yield self._subagents[child]

    def _on_turn_end(self, thread: str, turn: Json) -> Iterator[Event]:
        self._turns.pop(thread, None)
        said = [item["text"] for item in turn["items"] if item["type"] == "agentMessage"]
        text = str(said[-1]) if said else ""
        if thread != MAIN:
            yield ev.SubagentEnded(thread, turn["status"] == "completed", text[: ev.TEXT_MAX])
        elif turn["status"] == "failed":
            yield ev.Rested("", str(turn["error"]["message"]))
            return
        else:
            self._rest = ev.Rested(text)
        if not self._turns and not self._prompts:
            yield self._rest
