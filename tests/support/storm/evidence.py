"""What a storm leaves behind: Openlab's record, beside what everyone else saw."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from openlab.ledger.nodes import Node
from tests.support.messages_api import Reply, Request

Json = dict[str, Any]


@dataclass
class Seen:
    """One agent, as its provider knows it. Every request costs the same."""

    billed: int = 0  # Requests, with those whose stream was cut.
    cut: int = 0
    conversation: str = ""  # That of its last request.
    results: set[str] = field(default_factory=set)  # Of its tools, in any request.

    def take(self, request: Request, reply: Reply) -> None:
        self.billed += reply.status == 200
        self.cut += reply.is_cut
        self.conversation = request.text
        self.results.update(request.results)

    def acknowledged(self) -> list[Json]:
        lines = (line for result in self.results for line in result.splitlines())
        return [json.loads(line)["data"] for line in lines if line.startswith('{"ok": true')]


@dataclass
class Evidence:
    faults: Counter[str]
    kills: Counter[str]  # How often each agent lost its process to a fault.
    seen: dict[str, Seen]
    acknowledged: list[Json]  # Answers that the person or an agent was given.
    runs: dict[str, list[str]]  # By trial, the settings with which its script says that it began.
    left: list[str]  # Processes that outlived the tree.
    nodes: list[Node]
    agents: list[Json]  # From `agent list`.
    verification: Json
    log: str
    troubles: list[str]  # What kept the storm from going as planned.

    def of(self, *kinds: str) -> list[Node]:
        return [node for node in self.nodes if node.kind in kinds]
