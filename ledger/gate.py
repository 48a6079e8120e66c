"""The one way to write: guards, hash and insert share a transaction."""

from __future__ import annotations

import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from openlab.errors import Refusal
from openlab.ledger import acts, asides
from openlab.ledger.heads import Witness
from openlab.ledger.nodes import FORMAT, Entry, Node, altered, decode, encode, link
from openlab.ledger.record import SCHEMA, Record, format_of
from openlab.workspace import Workspace

Guard = Callable[[Record, Entry], None]  # Raises `Refusal` to say no.
Guards = Mapping[str, Sequence[Guard]]  # By kind. A kind that is not here cannot be written.
_AFTER_A_LOSS = ("key", "rewind", "restore")  # What it takes to sign for one, or to mend it.


class Ledger(Record):
    def __init__(self, path: Path, *guards: Guards) -> None:
        self._guards: dict[str, list[Guard]] = {kind: [] for kind in _AFTER_A_LOSS}
        self._guards["workspace"] = [_only_first]
        self._subscribers: list[Callable[[Node], None]] = []
        self._appended: list[tuple[Node, bytes]] = []  # With their bodies.
        for more in guards:
            self.add_guards(more)
        try:
            super().__init__(sqlite3.connect(path, isolation_level=None), path)
            self.witness = Witness(Workspace(path.parent.parent), self)
            is_new = format_of(self.db) == 0
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = FULL")
            if is_new:
                self.db.executescript(f"BEGIN; {SCHEMA} COMMIT;")
            if self.head()[0] == 0:
                self.append(Entry("workspace", "", {"id": secrets.token_hex(16), "format": FORMAT}))
        except sqlite3.DatabaseError as error:
            raise altered(f"the ledger cannot be opened: {error}") from error

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.witness.advance()  # For what was written beside the record after its last node.
        self.db.close()

    def add_guards(self, guards: Guards) -> None:
        for kind, more in guards.items():
            self._guards.setdefault(kind, []).extend(more)

    def subscribe(self, subscriber: Callable[[Node], None]) -> None:
        """Have each new node passed to `subscriber`, once it is durable."""
        self._subscribers.append(subscriber)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Append several nodes, or none. Never await inside: the connection is shared."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")  # Lock first, so that what a guard reads stays true.
        try:
            yield
            self.db.execute("COMMIT")
        except BaseException:
            self._appended = []
            self.db.rollback()
            raise
        appended, self._appended = self._appended, []
        if len(appended) == 1 and appended[0][0].kind not in _AFTER_A_LOSS:
            self.witness.step(*appended[0])
        elif appended:
            self.witness.advance()
        for node, _ in appended:
            for subscriber in self._subscribers:
                subscriber(node)

    def append(self, entry: Entry) -> Node:
        if entry.kind not in self._guards:
            raise Refusal(
                "not-allowed",
                f"the ledger has no kind of node named {entry.kind!r}",
                "Nothing was written.",
                f"Use one of: {', '.join(sorted(self._guards))}.",
            )
        with self.transaction():
            now = time.time()
            if entry.kind not in _AFTER_A_LOSS:
                self.witness.check()
            if entry.kind in acts.PERSON_KINDS or entry.act is not None:
                acts.guard(self, entry, now)
            for guard in self._guards[entry.kind]:
                guard(self, entry)
            seq, previous = self.head()
            body = encode(seq + 1, now, asides.put_aside(self.objects, entry))
            body = self.objects.without_lookalikes(body)
            node = asides.made_whole(self.objects, decode(body, link(previous, body.encode())))
            row = (node.seq, node.kind, node.topic, body, node.hash)
            self.db.execute("INSERT INTO nodes VALUES (?, ?, ?, ?, ?)", row)
            self._appended.append((node, body.encode()))
        return node


def _only_first(record: Record, entry: Entry) -> None:
    if record.head()[0]:
        raise Refusal(
            "not-allowed",
            "this ledger already names its workspace",
            "Nothing was written.",
            "Make a new workspace in another folder.",
        )
