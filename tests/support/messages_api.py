"""A scripted Messages API on loopback. It keeps its own bill, to compare with Openlab's."""

import json
import threading
import traceback
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    blocks: list = field(default_factory=list)
    input: int = 1000
    output: int = 100
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # Only the Messages API has it.
    status: int = 200
    error: dict = field(default_factory=dict)  # More for the body of a failure.
    headers: dict = field(default_factory=dict)
    has_usage: bool = True
    is_cut: bool = False  # The connection drops before the usage is sent.

    def costing(self, **tokens):
        vars(self).update(tokens)
        return self

    def __add__(self, other):
        return Reply(self.blocks + other.blocks)


def say(text):
    return Reply([{"type": "text", "text": text}])


def call(tool, /, **arguments):
    return Reply([{"type": "tool_use", "name": tool, "input": arguments}])


def shell(command, **more):
    return call("Bash", command=command, **more)


def lab(tool, /, **arguments):
    return call(f"mcp__openlab__{tool}", **arguments)


def subagent(prompt, background=False):
    return call(
        "Agent",
        description=prompt,
        prompt=prompt,
        subagent_type="general-purpose",
        run_in_background=background,
    )


def steps(*replies):
    """A script that gives each conversation these replies in order, then says "done"."""
    return lambda request: replies[request.step] if request.step < len(replies) else say("done")


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or _text(part.get("content", "")) for part in content)


class Request:
    def __init__(self, body, headers):
        self.body, self.headers = body, headers
        messages = body["messages"]
        replies = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
        self.step = len(replies)
        self.system = _text(body.get("system", ""))
        self.tools = [tool["name"] for tool in body.get("tools", [])]
        texts = [_text(message["content"]) for message in messages]
        self.text = "\n".join(texts)
        self.prompt = "\n".join(texts[: replies[0]] if replies else texts)
        self.news = "\n".join(texts[replies[-1] + 1 :] if replies else texts)
        self.results = [
            _text(part.get("content", ""))
            for message in messages
            if isinstance(message["content"], list)
            for part in message["content"]
            if part["type"] == "tool_result"
        ]


class MessagesApi:
    path = "/v1/messages"
    request_type = Request

    def __init__(self, script=None):
        self.script = script or steps()
        self.requests, self.bill, self.crashes = [], [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def events(self, reply, model):
        return _events(reply, model)

    def tokens(self):
        """The bill in the form of a row of `agent list`."""
        return {
            "input": sum(
                r.input + r.cache_read + r.cache_write + r.cache_write_1h for r in self.bill
            ),
            "output": sum(r.output for r in self.bill),
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # The CLI was killed.
            super().handle()

    def do_POST(self):
        api = self.server.api
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.split("?")[0] != api.path:
            return self._fail(Reply(status=404))
        request = api.request_type(body, dict(self.headers))
        api.requests.append(request)
        try:
            reply = api.script(request)
        except Exception:
            api.crashes.append(traceback.format_exc())
            reply = say("the script crashed")
        if reply.status != 200:
            return self._fail(reply)
        api.bill.append(reply)
        events = list(api.events(reply, body["model"]))[: 2 if reply.is_cut else None]
        self.close_connection |= reply.is_cut
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(reply, "text/event-stream", text)

    def _fail(self, reply):
        error = {"type": "api_error", "message": "scripted failure", **reply.error}
        self._send(reply, "application/json", json.dumps({"type": "error", "error": error}))

    def _send(self, reply, kind, text):
        data = text.encode()
        try:
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, str(value))
            self.send_header("request-id", f"req_{uuid.uuid4().hex}")
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(data) + reply.is_cut))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            self.close_connection = True


def _events(reply, model):
    usage = {
        "input_tokens": reply.input,
        "output_tokens": 1,
        "cache_read_input_tokens": reply.cache_read,
        "cache_creation_input_tokens": reply.cache_write + reply.cache_write_1h,
        "cache_creation": {
            "ephemeral_5m_input_tokens": reply.cache_write,
            "ephemeral_1h_input_tokens": reply.cache_write_1h,
        },
    }
    if reply.is_cut:  # Whether the CLI counts a cut stream's first usage depends on timing.
        usage = {"input_tokens": 0, "output_tokens": 0}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": model, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": message}
    for index, block in enumerate(reply.blocks):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "id": f"toolu_{uuid.uuid4().hex}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    uses_tools = any(block["type"] == "tool_use" for block in reply.blocks)
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if uses_tools else "end_turn"},
        "usage": {**usage, "output_tokens": reply.output},
    }
    yield {"type": "message_stop"}
