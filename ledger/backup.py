"""A copy of the record outside the workspace, so that damage or `git clean` loses nothing.

It takes only nodes that continue its own chain, and only files that have their hash. So it is
always the last record that verified, whatever has happened to the ledger since.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from openlab import files
from openlab.errors import Refusal
from openlab.ledger import artifacts, bundle, locks
from openlab.ledger.nodes import NO_HASH, Node, digest, link
from openlab.ledger.objects import REFERENCE, Objects
from openlab.ledger.record import Record
from openlab.workspace import Workspace

_ORPHAN_DAYS = 30
_TAIL_BYTES = 8 << 20


def home(heads: Path) -> Path:
    return heads.with_name("backups")


def _folder(heads: Path, root: Path, workspace_id: str) -> Path:
    return home(heads) / digest("backup", [str(root), workspace_id])[:32]


def find(heads: Path, root: Path, workspace_id: str) -> Backup | None:
    folder = _folder(heads, root, workspace_id)
    return Backup(folder, Workspace(root)) if (folder / bundle.RECORD).is_file() else None


def forget_orphans(heads: Path) -> None:
    """A backup holds the data, so it must not outlive its workspace for ever."""
    for note in home(heads).glob("*/root"):
        with suppress(OSError):
            if os.path.exists(note.read_bytes()):
                note.touch()
            elif time.time() - note.stat().st_mtime > _ORPHAN_DAYS * 86400:
                shutil.rmtree(note.parent)


def _companions(state: Path) -> Iterator[Path]:
    """What a sealed study needs beside the record. Held-out rows go only if encrypted."""
    yield from (*state.glob("rows.key"), *state.glob("exploration/*.csv"))
    for path in state.glob("holdout/[0-9a-f]*"):
        with open(path, "rb") as file:
            if file.read(len(locks.MARK)) == locks.MARK:
                yield path


class Backup:
    def __init__(self, folder: Path, workspace: Workspace) -> None:
        self._state = workspace.state
        self._holdouts = str(workspace.state / "holdout")
        self._holdouts_at: int | None = None
        self.folder, self.objects = folder, Objects(folder / "objects")
        self._file = folder / bundle.RECORD
        self._end: tuple[int, bytes] | None = None

    @classmethod
    def of(cls, heads: Path, root: Path, record: Record) -> Backup:
        backup = cls(_folder(heads, root, record.workspace_id), Workspace(root))
        with suppress(OSError):  # `doctor` says when there is none.
            home(heads).mkdir(mode=0o700, exist_ok=True)
            backup.folder.mkdir(exist_ok=True)
            (backup.folder / "root").write_bytes(os.fsencode(root))
        return backup

    def end(self) -> tuple[int, bytes]:
        for line in reversed(files.tail(self._file, _TAIL_BYTES).split("\n")[:-1]):
            with suppress(ValueError, KeyError, TypeError):
                last = json.loads(line)
                return last["node"]["seq"], bytes.fromhex(last["hash"])
        return 0, NO_HASH

    def rows(self) -> Iterator[tuple[int, str, str, str, bytes]]:
        """Up to the first line that does not continue the chain."""
        head = NO_HASH
        with open(self._file, "rb") as file:
            for line in file:
                body = line[82:-2]
                head = link(head, body)
                if line != bundle.line(head, body):
                    return
                node = json.loads(body)
                yield node["seq"], node["kind"], node["topic"], body.decode(), head

    def catch_up(self, record: Record) -> None:
        """Call it only with a record that holds the kept head, or the person's word for it."""
        with suppress(OSError):
            end, self._end = self._end, None
            seq, head = end or self._resume(record)
            if end and record.since(seq, "rewind", ""):
                seq, head = self._resume(record)
            query = "SELECT CAST(body AS BLOB), hash FROM nodes WHERE seq > ? ORDER BY seq"
            with open(self._file, "ab") as file:
                for body, stored in record.db.execute(query, (seq,)):
                    if link(head, body) != stored:
                        break
                    self._keep_files(record, body)
                    file.write(bundle.line(stored, body))
                    seq, head = seq + 1, stored
            self._end = seq, head
            self._keep_companions()

    def take(self, record: Record, node: Node, body: bytes) -> bool:
        """Add the node that was just written. False means that it must catch up instead."""
        end, self._end = self._end, None
        if end is None or link(end[1], body) != node.hash:
            return False
        with suppress(OSError):
            self._keep_files(record, body)
            with open(self._file, "ab", buffering=0) as file:
                if file.write(line := bundle.line(node.hash, body)) == len(line):
                    self._end = node.seq, node.hash
            self._keep_companions()
        return self._end is not None

    def _keep_companions(self) -> None:
        """Every split, and every change of key, writes to the holdouts' folder."""
        if (changed_at := os.stat(self._holdouts).st_mtime_ns) == self._holdouts_at:
            return
        for path in _companions(self._state):
            copy = self.folder / path.relative_to(self._state)
            if not (copy.exists() and copy.stat().st_mtime_ns == path.stat().st_mtime_ns):
                copy.parent.mkdir(exist_ok=True)
                shutil.copy2(path, self.folder / "draft")
                os.replace(self.folder / "draft", copy)
        self._holdouts_at = changed_at

    def put_back_companions(self) -> None:
        for copy in _companions(self.folder):
            if not (path := self._state / copy.relative_to(self.folder)).exists():
                path.parent.mkdir(exist_ok=True)
                shutil.copy2(copy, path)

    def _resume(self, record: Record) -> tuple[int, bytes]:
        seq, head = self.end()
        is_torn = files.tail(self._file, 1) not in ("", "\n")
        if seq and not record.has_hash(seq, head):  # The person has accepted that it is lost.
            self._file.rename(self.folder / f"lost-{head[:6].hex()}.jsonl")
            return 0, NO_HASH
        if is_torn:
            whole = sum(len(bundle.line(row[4], row[3].encode())) for row in self.rows())
            os.truncate(self._file, whole)
            return self.end()
        return seq, head

    def _keep_files(self, record: Record, body: bytes) -> None:
        if b'"kind":"freed"' in body[:40]:
            for digits in json.loads(body)["data"]["objects"]:
                self.objects.path(digits).unlink(missing_ok=True)
        if b'"kind":"dataset"' in body[:40]:
            self._holdouts_at = None
        if b'"sha256:' not in body:
            return
        manifests = set(artifacts.manifests_of(json.loads(body)["data"]))
        for ref in REFERENCE.findall(body.decode()):
            if self.objects.path(ref).exists():
                continue
            with suppress(Refusal):
                listed = record.objects.get_json(ref).values() if ref in manifests else ()
                for each in [*(entry["content"] for entry in listed), ref]:
                    self.objects.copy(each, record.objects)
