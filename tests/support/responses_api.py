"""A scripted Responses API on loopback, for Codex. It takes the Messages API's scripts."""

import json
import re
import uuid

from tests.support.messages_api import MessagesApi, Reply


def code(javascript):
    """A program for Codex's `exec` tool."""
    return Reply([{"type": "code", "text": javascript}])


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(p.get("text") or p.get("encrypted_content") or "" for p in content or ())


def _is_reply(item):
    return item.get("role") == "assistant" or item.get("type", "").endswith("_call")


class Request:
    def __init__(self, body, headers):
        self.body, self.headers = body, headers
        about = json.loads(body.get("client_metadata", {}).get("x-codex-turn-metadata", "{}"))
        self.kind = about.get("request_kind")
        self.is_title = about.get("thread_source") == "thread_title"
        items = body["input"]
        replies = [i for i, item in enumerate(items) if _is_reply(item)]
        self.step = sum(i - 1 not in replies for i in replies)
        texts = [_text(item.get("content") or item.get("output")) for item in items]
        rules = [t for t, item in zip(texts, items, strict=True) if item.get("role") == "developer"]
        self.system = "\n".join([body.get("instructions", ""), *rules])
        offered = [tool for item in (body, *items) for tool in item.get("tools") or ()]
        self.tools = [t.get("name") for tool in offered for t in tool.get("tools") or [tool]]
        self.text = "\n".join(texts)
        self.prompt = "\n".join(
            t for t in texts[: replies[0] if replies else None] if t not in rules
        )
        self.news = "\n".join(texts[replies[-1] + 1 :] if replies else texts)
        self.results = [
            re.sub(r"\AScript .*?Output:\n+", "", _text(item["output"]), flags=re.DOTALL)
            for item in items
            if item.get("type", "").endswith("_call_output")
        ]


def _function(name, namespace=None, /, **arguments):
    call = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}", "name": name}
    return {**call, "namespace": namespace, "arguments": json.dumps(arguments)}


def _exec(javascript):
    source = f'// @exec: {{"yield_time_ms": 600000}}\n{javascript}'
    call = {"type": "custom_tool_call", "call_id": f"call_{uuid.uuid4().hex}"}
    return {**call, "name": "exec", "input": source}


def _item(block):
    if block["type"] == "text":
        content = [{"type": "output_text", "text": block["text"]}]
        message = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant"}
        return {**message, "content": content}
    if block["type"] == "code":
        return _exec(block["text"])
    name, given = block["name"], block["input"]
    if name == "Agent":
        task = f"task_{uuid.uuid4().hex[:8]}"
        arguments = {"message": given["prompt"], "task_name": task, "fork_turns": "none"}
        return _function("spawn_agent", "collaboration", **arguments)
    if name == "Bash":  # Codex hands a long command back, so wait for it as a model would.
        return _exec(
            f"let r = await tools.exec_command({json.dumps({'cmd': given['command']})});"
            "let output = r.output;"
            "while (r.session_id) {"
            "  r = await tools.write_stdin({session_id: r.session_id, chars: ''});"
            "  output += r.output;"
            "}"
            "text(output);"
        )
    if name.startswith("mcp__"):
        return _exec(
            f"for (const c of (await tools.{name}({json.dumps(given)})).content) text(c.text)"
        )
    return _function(name, **given)


class ResponsesApi(MessagesApi):
    path = "/v1/responses"
    request_type = Request
    last_response = None  # Its id.

    def events(self, reply, model):
        id_ = self.last_response = f"resp_{uuid.uuid4().hex}"
        all_input = reply.input + reply.cache_read + reply.cache_write
        cached = {"cached_tokens": reply.cache_read, "cache_write_tokens": reply.cache_write}
        usage = {"input_tokens": all_input, "input_tokens_details": cached}
        usage |= {"output_tokens": reply.output, "total_tokens": all_input + reply.output}
        usage |= {"output_tokens_details": {"reasoning_tokens": reply.output // 2}}
        yield {"type": "response.created", "response": {"id": id_}}
        for block in reply.blocks:
            yield {"type": "response.output_item.done", "item": _item(block)}
        counted = {"usage": usage} if reply.has_usage else {}
        yield {"type": "response.completed", "response": {"id": id_, **counted}}
