"""Gets each comment to a lead: at once if one is working, or else to the next that starts."""

from __future__ import annotations

from openlab.harness_names import has_model
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.notes.nodes import COMMENT, CommentData
from openlab.supervisor.tree.model import Agent, Tree
from openlab.supervisor.tree.nodes import MESSAGE, MessageData
from openlab.supervisor.tree.runtime import Runtime


def send(runtime: Runtime, comment: Node[CommentData], lead: Agent | None = None) -> None:
    if lead := lead or _lead_for(runtime, comment.data["file"].partition("/")[0]):
        runtime.tell(lead, "tell", _as_message(comment), comment.actor, comment=comment.id)


def send_waiting(runtime: Runtime) -> None:
    sent = carriers(runtime.ledger, runtime.tree)
    for comment in runtime.ledger.nodes(COMMENT):
        if comment.id not in sent:
            send(runtime, comment)


def carriers(record: Record, tree: Tree) -> dict[str, Node[MessageData]]:
    """The message that took each comment to a lead, by the comment's id.

    If its lead ended without reading it, the comment has none, and so waits for the next lead.
    """
    found = {}
    for message in record.nodes(MESSAGE, about="tell") if record.first(COMMENT) else []:
        lead = tree.agents[message.topic]
        if "comment" in message.data and (lead.is_live or message.id not in lead.undelivered):
            found[message.data["comment"]] = message
    return found


def _as_message(comment: Node[CommentData]) -> str:
    file, line, quote = comment.data["file"], comment.data["line"], comment.data["quote"]
    where = f"line {line} of {file}, which reads:\n> {quote}\n" if line else f"{file}:\n"
    how = f"Answer with `comment_reply` on {comment.id}. The reply is shown beside the comment."
    return f"A comment on {where}\n{comment.data['text']}\n\n{how}"


def _lead_for(runtime: Runtime, folder: str) -> Agent | None:
    """The lead whose proposal or study is in that folder, or else the latest with that role."""

    def fit(lead: Agent) -> tuple[bool, bool, int]:
        # The lead of a replication has an approval of another kind.
        approval = runtime.ledger.get(id_) if (id_ := lead.data["approval"]) else None
        is_its_own = bool(approval and folder in (approval.topic, approval.data["study"]))
        return is_its_own, lead.data["role"] == "lead", lead.node.seq

    live = (a for a in runtime.tree.agents.values() if a.is_live and a.parent is None)
    return max((a for a in live if has_model(a.data["harness"])), key=fit, default=None)
