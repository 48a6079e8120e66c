"""Operations on comments, and each comment's thread: where it went, and what came back."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from openlab.errors import Refusal, usage
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.operations.call import Call, Served
from openlab.operations.show import files
from openlab.studies.notes.nodes import COMMENT, REPLY, CommentData, ReplyData
from openlab.supervisor.agent import comments as post
from openlab.supervisor.tree.nodes import ANSWER, DELIVERY, MessageData

_QUOTE_MAX = 300
State = Literal["waiting", "queued", "delivered", "answered"]


class Words(ReplyData):
    id: str
    by: str
    at: float


class Thread(CommentData, Words):
    lead: str | None
    state: State
    replies: list[Words]


class Threads(TypedDict):
    comments: list[Thread]


async def add(
    call: Served, file: Path, text: str, line: int | None, quote: str | None, to: str | None
) -> Thread:
    if not file.is_relative_to(call.root):
        raise usage(f"{file} is outside the workspace", "Comment on a file inside it.")
    path = file.relative_to(call.root).as_posix()
    # The line is quoted to an agent, so it must be from a file that an agent may read.
    lines = (await call.supervisor.workers.call(files.text_of, call.root, path)).split("\n")
    if line and quote:
        line, quote = _line_with(lines, quote[:_QUOTE_MAX], line), quote[:_QUOTE_MAX]
    elif line and line > len(lines):
        raise usage(f"{path} has no line {line}", f"Give a line up to {len(lines)}, or none.")
    else:
        quote = lines[line - 1][:_QUOTE_MAX] if line else None
    lead = call.tree.find(to) if to else None
    if lead and (lead.parent or not lead.is_live):
        raise Refusal(
            "not-a-lead",
            f"{lead.id} is not a working lead",
            "The comment was not stored.",
            "Leave --to out: it then goes to the working lead, or waits for the next.",
        )
    node = call.append(
        COMMENT.entry("", {"file": path, "line": line, "quote": quote, "text": text})
    )
    post.send(call.supervisor.runtime, node, lead)
    return _thread(call.record, node, post.carriers(call.record, call.tree).get(node.id))


def _line_with(lines: list[str], quote: str, was: int) -> int:
    """The nearest line that reads so. If it is gone, the comment stays where the line was."""
    found = (number for number, text in enumerate(lines, 1) if text[:_QUOTE_MAX] == quote)
    return min(found, key=lambda number: abs(number - was), default=was)


async def reply(call: Served, id_: str, text: str) -> Thread:
    comment = call.record.get(id_, COMMENT)
    call.append(REPLY.entry(comment.id, {"text": text}))
    return _thread(call.record, comment, post.carriers(call.record, call.tree).get(comment.id))


def list_(call: Call) -> Threads:
    comments = call.record.nodes(COMMENT)
    carriers = post.carriers(call.record, call.tree) if comments else {}  # The tree must be read.
    return {"comments": [_thread(call.record, each, carriers.get(each.id)) for each in comments]}


def _thread(
    record: Record, comment: Node[CommentData], message: Node[MessageData] | None
) -> Thread:
    replies = [_words(reply, reply.actor) for reply in record.nodes(REPLY, comment.id)]
    lead = message.topic if message else None
    state: State = "waiting"
    if message and lead:
        state = "delivered" if record.first(DELIVERY, lead, message=message.id) else "queued"
        if not any(reply["by"] == lead for reply in replies):  # Then its next words stand in.
            answers = record.nodes(ANSWER, lead)
            replies += [_words(a, lead) for a in answers if message.id in a.data["messages"]][:1]
        if any(reply["by"] == lead for reply in replies):
            state = "answered"
    replies.sort(key=lambda reply: reply["at"])
    words = _words(comment, comment.actor)
    return {**comment.data, **words, "lead": lead, "state": state, "replies": replies}


def _words(node: Node[ReplyData], by: str) -> Words:
    return {"id": node.id, "by": by, "at": node.at, "text": node.data["text"]}
