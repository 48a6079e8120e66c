"""Checks the chain, the signatures and the stored files, and names the first bad node."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from openlab import files
from openlab.errors import Refusal, usage
from openlab.ledger import acts
from openlab.ledger.artifacts import Artifacts
from openlab.ledger.heads import Seen
from openlab.ledger.nodes import NO_HASH, altered, link
from openlab.ledger.record import Record

Fault = tuple[int, str]  # A node's place in the chain, and what is wrong with it.

_MISFILED = """
SELECT min(seq) FROM nodes
WHERE instr(body, '{"seq":' || seq || ',"kind":"' || kind || '","topic":"' || topic || '",') != 1
"""
# Guards count through this index, so a node that is missing from it is as good as removed.
_UNINDEXED = """
SELECT min(seq) FROM main.nodes AS n NOT INDEXED WHERE NOT EXISTS (
    SELECT 1 FROM main.nodes INDEXED BY nodes_by_topic
    WHERE kind = n.kind AND topic = n.topic AND seq = n.seq
)
"""


class Checked(acts.TrustSummary):
    nodes: int
    head: str
    signatures: int
    freed: int
    last_seen: int | None  # How many nodes the kept head says that there must be.


class Verified(Checked):
    files: int


def verify(record: Record, seen: Seen | None = None, fingerprints: Sequence[str] = ()) -> Verified:
    """`seen` is a head that the record must hold, and `fingerprints` are who may have signed."""
    with noting_damage(record):
        trust, artifacts = chain(record), Artifacts(record)
        _refuse_first(record, artifacts.first_fault())
    clear_damage(record.path)
    require_whole(record, seen)
    if fingerprints:
        _require_signers(trust, fingerprints)
    seq, head = record.head()
    return {
        "nodes": seq,
        "head": head.hex(),
        "signatures": len(trust.nonces),
        "files": len(artifacts.found),
        "freed": len(artifacts.freed),
        "last_seen": seen.nodes if seen else None,
        **trust.summary(),
    }


@contextmanager
def noting_damage(record: Record) -> Iterator[None]:
    """So that every later answer says so, whichever process gives it."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code == "record-altered" and noted_damage(record.path) != refusal.message:
            with suppress(OSError):  # A record on a read-only disk can still be verified.
                damage_mark(record.path).write_text(refusal.message, encoding="utf-8")
        raise


@functools.lru_cache(1)  # It is asked for at every write.
def damage_mark(ledger_file: Path) -> Path:
    """What the last verification found wrong is kept in this file, until one passes."""
    return ledger_file.with_name("failed-verification")


def noted_damage(ledger_file: Path) -> str | None:
    return files.tail(damage_mark(ledger_file), 2000) or None


def clear_damage(ledger_file: Path) -> None:
    with suppress(OSError):
        damage_mark(ledger_file).unlink()


def require_whole(record: Record, seen: Seen | None) -> None:
    """A chain that has lost its end, or all of its nodes, is still a chain."""
    if seen and not seen.is_in(record):
        raise seen.refusal(record)
    if not record.head()[0] and any(record.path.with_name("objects").glob("*/*")):
        raise altered("the ledger is empty or gone, and the files that it stored are still there")


def chain(record: Record) -> acts.Trust:
    """Check the nodes and their signatures alone."""
    file = record.db.execute("PRAGMA database_list").fetchone()[2]
    with ThreadPoolExecutor(1) as beside:  # SQLite scans without the GIL, while this thread hashes.
        misfiled = beside.submit(_misfiled_in, Path(file)) if file else None
        _refuse_first(
            record, _broken_link(record), misfiled.result() if misfiled else _misfiled(record)
        )
    trust = acts.Trust(record.workspace_id)
    _refuse_first(record, _forged(record, trust))
    return trust


def _refuse_first(record: Record, *faults: Fault | None) -> None:
    if found := [fault for fault in faults if fault]:
        seq, why = min(found, key=lambda fault: fault[0])
        name = _name(record, seq)
        raise altered(f"node {seq}{f' ({name})' if name else ''} is bad: {why}", seq=seq, node=name)


def _require_signers(trust: acts.Trust, fingerprints: Sequence[str]) -> None:
    """Both keys sign a handover, so one fingerprint stands for its whole line of keys."""
    given = {re.sub(r"[\s:]", "", each).lower() for each in fingerprints}
    for odd in (each for each in given if not re.fullmatch("[0-9a-f]{32}", each)):
        raise usage(
            f"{odd!r:.80} is not a fingerprint", "Give the 32 digits of `openlab person show`."
        )
    strangers = [line[-1] for line in trust.lines if given.isdisjoint(line)]
    if strangers or not trust.lines:
        raise Refusal(
            "wrong-key",
            f"the key {strangers[0]} has signed in this record, and is not the one that you gave"
            if strangers
            else "no key has signed anything in this record",
            "The chain is whole, but anyone can make a chain, and a key to sign it with.",
            "Ask the person for their fingerprint. If they replaced a lost key, give --fingerprint "
            "once for each.",
            {"keys": [line[-1] for line in trust.lines]},
        )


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


def _misfiled_in(file: Path) -> Fault | None:
    with Record.open(file) as record:
        return _misfiled(record)


def _misfiled(record: Record) -> Fault | None:
    seq = record.db.execute(_MISFILED).fetchone()[0]
    if seq:
        return seq, "it is filed under another place, kind or topic than it states"
    seq = record.db.execute(_UNINDEXED).fetchone()[0]
    return (seq, "it is hidden from the ledger's index") if seq else None


def _forged(record: Record, trust: acts.Trust) -> Fault | None:
    try:
        for node in record.named(acts.PERSON_KINDS):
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
