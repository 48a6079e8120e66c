"""Recomputes the chain and every signature, and names the first bad node."""

from __future__ import annotations

from typing import Any

from openlab.errors import Refusal
from openlab.ledger import acts
from openlab.ledger.nodes import NO_HASH, link
from openlab.ledger.record import Record, altered

Fault = tuple[int, str]  # A node's place in the chain, and what is wrong with it.

_MISFILED = """
SELECT min(seq) FROM nodes
WHERE instr(body, '{"seq":' || seq || ',"kind":"' || kind || '","topic":"' || topic || '",') != 1
"""


def verify(record: Record) -> dict[str, Any]:
    trust = acts.Trust(record.workspace_id)
    faults = [_broken_link(record), _misfiled(record), _forged(record, trust)]
    if found := [fault for fault in faults if fault]:
        seq, why = min(found, key=lambda fault: fault[0])
        name = _name(record, seq)
        raise altered(f"node {seq}{f' ({name})' if name else ''} is bad: {why}", seq=seq, node=name)
    seq, head = record.head()
    return {"nodes": seq, "head": head.hex(), "signatures": len(trust.nonces), **trust.summary()}


def _broken_link(record: Record) -> Fault | None:
    previous = NO_HASH
    rows = record.db.execute("SELECT seq, CAST(body AS BLOB), hash FROM nodes ORDER BY seq")
    for expected, (seq, body, stored) in enumerate(rows, 1):
        if seq != expected:
            return expected, "it is missing"
        previous = link(previous, body or b"")
        if previous != stored:
            return seq, "its hash does not match its content and the node before it"
    return None


def _misfiled(record: Record) -> Fault | None:
    seq = record.db.execute(_MISFILED).fetchone()[0]
    return (seq, "it is filed under another place, kind or topic than it states") if seq else None


def _forged(record: Record, trust: acts.Trust) -> Fault | None:
    try:
        for node in record.of_kinds(*acts.PERSON_KINDS):
            if why := acts.fault(record, trust, node):
                return node.seq, why
            trust.take(node)
    except Refusal as unreadable:
        return unreadable.details["seq"], "it cannot be read"
    return None


def _name(record: Record, seq: int) -> str | None:
    query = "SELECT kind || ':' || lower(substr(hex(hash), 1, 12)) FROM nodes WHERE seq = ?"
    row = record.db.execute(query, (seq,)).fetchone()
    return str(row[0]) if row else None
