"""A node, and the bytes that stand for it in the chain."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from openlab.errors import Refusal

FORMAT = 1
NO_HASH = bytes(32)
NODE_PREFIX = b"openlab.node.v1\0"
PLAIN = re.compile(r"[\w.:/-]*", re.ASCII)  # Kinds and topics need no escape in JSON.

SUPERVISOR = "supervisor"  # The actor of what Openlab does on its own.
USER = "user"  # The actor on the workspace's socket: the person, or a program of theirs.


@dataclass(frozen=True)
class Entry:
    """What someone asks to append."""

    kind: str
    topic: str  # What the node is about, such as a study's name or an agent's id.
    data: Mapping[str, Any]
    actor: str = SUPERVISOR
    session: str | None = None  # Says who wrote, and gives no rights.
    act: Mapping[str, Any] | None = None  # The signature of a person act.


@dataclass(frozen=True, kw_only=True)
class Node(Entry):
    seq: int
    at: float  # Unix seconds.
    hash: bytes

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.hash[:6].hex()}"


def altered(what: str, **details: object) -> Refusal:
    return Refusal(
        "record-altered",
        what,
        "The record was changed outside Openlab, or damaged. From there on it proves nothing.",
        "`openlab doctor --restore` brings back the last copy that verified, and keeps this one.",
        details,
    )


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(what: str, value: object) -> str:
    """A hash of JSON data, under a prefix, so that one kind of thing cannot pass for another."""
    return hashlib.sha256(f"openlab.{what}.v1\0{canonical(value)}".encode()).hexdigest()


def link(previous: bytes, body: bytes) -> bytes:
    return hashlib.sha256(NODE_PREFIX + previous + body).digest()


def encode(seq: int, at: float, entry: Entry) -> str:
    """The indexed fields come first, so that they can be checked without parsing the rest."""
    assert PLAIN.fullmatch(entry.kind) and PLAIN.fullmatch(entry.topic), entry
    rest = {"at": round(at, 3), "actor": entry.actor, "data": entry.data}
    rest |= {k: v for k, v in (("session", entry.session), ("act", entry.act)) if v is not None}
    return f'{{"seq":{seq},"kind":"{entry.kind}","topic":"{entry.topic}",{canonical(rest)[1:]}'


def decode(body: str | bytes, hash_: bytes) -> Node:
    return Node(hash=hash_, **json.loads(body))
