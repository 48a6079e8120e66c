"""What someone with the file and `sqlite3` can do to a ledger."""

import sqlite3
from contextlib import closing

from openlab.ledger.nodes import NO_HASH, link


def tamper(ledger_file, script, rechain=False):
    with closing(sqlite3.connect(ledger_file)) as db, db:
        db.executescript(
            "DROP TRIGGER IF EXISTS nodes_never_change; DROP TRIGGER IF EXISTS nodes_never_go;"
            + script
        )
        previous = NO_HASH
        for seq, body in (
            db.execute("SELECT seq, body FROM nodes ORDER BY seq").fetchall() * rechain
        ):
            previous = link(previous, body.encode())
            db.execute("UPDATE nodes SET hash = ? WHERE seq = ?", (previous, seq))


def cut(ledger_file, nodes=1):
    tamper(ledger_file, f"DELETE FROM nodes WHERE seq > (SELECT max(seq) FROM nodes) - {nodes}")
