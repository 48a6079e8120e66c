"""How the ledger's file is opened, which depends on the disk that it is on."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from pathlib import Path

from openlab import lease
from openlab.errors import Refusal, disk_full, is_disk_full
from openlab.ledger.nodes import altered

_PATIENCE_S = 30  # Without a write-ahead log, a statement that reads and a commit take turns.


def is_shared(path: Path) -> bool:
    return lease.is_shared(path.parent.parent)


def to_write(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, timeout=_PATIENCE_S)


def set_journal(db: sqlite3.Connection, path: Path) -> None:
    """A write-ahead log is indexed in shared memory, which two hosts do not share."""
    db.execute(f"PRAGMA journal_mode = {'TRUNCATE' if is_shared(path) else 'WAL'}")
    db.execute("PRAGMA synchronous = FULL")


def to_read(path: Path) -> sqlite3.Connection:
    if not path.exists():
        return sqlite3.connect(":memory:")
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=_PATIENCE_S)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        db.close()
        if not (may_be_full(error) and _is_all_in_one_file(path)):
            raise
        # There is no room for the log's index, and no log to index.
        return sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)
    return db


def _is_all_in_one_file(path: Path) -> bool:
    for suffix in ("-wal", "-journal"):
        with suppress(FileNotFoundError):
            if Path(f"{path}{suffix}").stat().st_size:
                return False
    return True


def may_be_full(error: Exception) -> bool:
    """SQLite reports a quota, and no room for its index, as a fault of the disk."""
    return is_disk_full(error) or str(error) == "disk I/O error"


def refusal(error: Exception, verb: str) -> Refusal:
    """What it means that the ledger could not be opened, read or written."""
    what = f"the ledger cannot be {verb}: {error}"
    if may_be_full(error):
        return disk_full(what)
    if str(error) in ("database is locked", "attempt to write a readonly database"):
        return Refusal(
            "system-error",
            what,
            "A write is under way, was cut off, or is not allowed. What was recorded is safe.",
            "Check the permissions of .openlab/, run `openlab supervisor start`, and try again.",
        )
    return altered(what)
