"""Damaged requests, CLI output and hook payloads."""

import json
import shlex
import subprocess
import time
import uuid
from datetime import datetime, timezone
from functools import cache
from typing import get_type_hints

from pydantic import TypeAdapter

from openlab import wire
from openlab.agents import events as ev
from openlab.agents.claude.dialogue import ClaudeDialogue
from openlab.agents.codex.dialogue import CodexDialogue
from openlab.agents.sessions.payloads import Heard
from openlab.operations.table import OPERATIONS
from tests.support import fuzz, released
from tests.support.lab import CLIS, PATIENCE_S
from tests.support.messages_api import say, shell, steps

# These end the supervisor, or would start work that outlasts the test.
LEFT_OUT = (
    "supervisor",
    "propose execute",
    "propose draft",
    "paper draft",
    "agent spawn",
    "mirror",
)
HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolBatch")
HOOK_EVENTS += ("SubagentStart", "SubagentStop", "Notification", "Stop", "SessionEnd")
HOOK_EVENTS += ("PreModelRequest",)
CODEX_START = {"cwd": "/", "config": {}}


@cache
def checker(event, field):
    return TypeAdapter(get_type_hints(event)[field])


def encodable(value):
    """Half a surrogate pair is fine as text in Python, and not in pydantic."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def answered(lab, request):
    connection = wire.Connection(wire.socket_path(str(lab.root)))
    connection.socket.settimeout(PATIENCE_S)
    try:
        answer = connection.exchange(request)
    except TimeoutError:
        raise AssertionError(f"no answer to {request}") from None
    finally:
        connection.close()
    assert answer.get("error", {}).get("code") != "bug", (request, answer)
    return answer


def test_every_operation_on_the_socket(lab):
    released.unpack(lab.root.parent)
    lab.ok("supervisor start")
    ids = [lab.nodes(kind)[0].id for kind in ("result", "agent", "claim", "run", "raid")]
    likely = {"count": [1, 10**11], "number": [0, 0.5], "signed": [-1], "flag": [True, False]}
    texts = ["s", "outside", "s/study.toml", *ids]
    served = [o for o in OPERATIONS.values() if o.runs != "client"]
    answers = []
    for operation in (o for o in served if not o.name.startswith(LEFT_OUT)):
        for rng in fuzz.rounds(4, operation.name):
            arguments = {
                a.name: rng.choice(
                    a.choices or likely.get(a.kind) or rng.choice((texts, fuzz.TEXTS))
                )
                for a in operation.arguments
                if a.required or rng.random() < 0.4
            }
            if "name" in arguments and rng.random() < 0.8:
                arguments["name"] = rng.choice(("s", "outside"))
            request = {
                "operation": operation.name,
                "arguments": arguments,
                "env": {},
                "session": "x",
            }
            request = fuzz.mutated(rng, request) if rng.random() < 0.2 else request
            answers.append(answered(lab, {**request, "cwd": str(lab.root)}).get("ok"))
    assert answers.count(True) > 30 and answers.count(False) > 30
    assert lab.ok("study verify")


def save_a_response(transcript, heard):
    """As either CLI would. A session's `Stop` waits for seconds if its last one is not saved."""
    now, id_ = datetime.now(timezone.utc).isoformat(), uuid.uuid4().hex
    usage = {"model": "local", "usage": {"input_tokens": 10, "output_tokens": 1}}
    is_main = heard.thread == ev.MAIN
    claude = {"type": "assistant", "agentId": heard.thread, "message": {"id": id_, **usage}}
    ids = {"session_id": heard.session, "thread_id": heard.session if is_main else heard.thread}
    codex = {"type": "token_usage_record", "payload": {"response_id": id_, **ids, **usage}}
    for path, row in ((transcript, claude), (transcript.with_stem(f"r-{heard.session}"), codex)):
        with open(path, "a") as file:
            print(json.dumps({**row, "timestamp": now}), file=file)


def test_hook_payloads(lab):
    lab.configure(prices={"local": {"input": 1.0, "output": 1.0}})
    transcript = lab.home / time.strftime("sessions/%Y/%m/%d/one.jsonl", time.gmtime())
    transcript.parent.mkdir(parents=True)
    lab.ok("supervisor start")
    cli = subprocess.Popen(["cat"], stdin=subprocess.PIPE)  # A process for the session to have.
    (hook,) = [name for name, o in OPERATIONS.items() if o.handler.endswith("sessions:hook")]
    valid = {
        "transcript_path": str(transcript),
        "cwd": str(lab.root),
        "tool_name": "Bash",
        "tool_input": {"command": "cat notes.md", "file_path": "notes.md"},
        "tool_response": "text",
        "tool_calls": [{"tool_response": {"stdout": "text"}}],
        "last_assistant_message": "Done.",
        "prompt": "Work.",
    }
    for rng in fuzz.rounds(300):
        harness = rng.choice(("claude", "codex"))
        payload = {**valid, "session_id": harness, "hook_event_name": rng.choice(HOOK_EVENTS)}
        payload |= {"agent_id": "below"} if rng.random() < 0.3 else {}
        payload, arguments = fuzz.mutated(rng, payload), {"harness": harness, "pid": cli.pid}
        request = {"operation": hook, "arguments": arguments, "payload": payload}
        assert answered(lab, request).get("error") is None, request
        heard = Heard.of(harness, cli.pid, payload)
        if heard and (heard.is_gate or heard.starts_subagent):
            save_a_response(transcript, heard)
    billed = {row["harness"] for row in lab.ok("agent list")["agents"] if row["spent_usd"]}
    assert billed == {"claude", "codex"} and lab.ok("study verify")
    cli.communicate()


def test_a_real_cli_s_stream(lab, model):
    """Whatever a line holds, each event has the types that the supervisor relies on."""
    program = str(CLIS / model.harness)
    tee = ["sh", "-c", f'{shlex.quote(program)} "$@" | tee -a {lab.home}/tap/stream', "sh"]
    (lab.home / "tap").mkdir()
    lab.edit("openlab.toml", json.dumps([program]), json.dumps(tee))
    node = lab.env["PATH"].split(":")[1]
    lab.configure(sandbox={"read": [str(CLIS.parent), node], "write": [str(lab.home / "tap")]})
    model.script = steps(shell("echo one"), shell("false"), say("Done."))
    assert lab.wait(lab.spawn(harness=model.harness))["state"] == "done"
    lines = (lab.home / "tap/stream").read_text().splitlines()
    stream = [json.loads(line) for line in lines if line.startswith("{")]

    seen = set()
    for rng in fuzz.rounds(150):
        is_claude, asked = model.harness == "claude", []
        dialogue = ClaudeDialogue() if is_claude else CodexDialogue("thread/start", CODEX_START)
        dialogue.prompt("message:1", "Work.")
        for message in stream:
            sent = map(json.loads, dialogue.take_outgoing().splitlines())
            asked += [each["request_id"] for each in sent if "request_id" in each]
            if message.get("type") == "control_response" and asked:  # Its ids are random.
                message = {
                    **message,
                    "response": {**message["response"], "request_id": asked.pop(0)},
                }
            message = fuzz.mutated(rng, message) if rng.random() < 0.1 else message
            for event in dialogue.feed(json.dumps(message).encode() + b"\n"):
                seen.add(type(event))
                for name, value in vars(event).items():
                    checker(type(event), name).validate_python(encodable(value), strict=True)
    assert {ev.Called, ev.Returned, ev.Said, ev.Notice} <= seen
