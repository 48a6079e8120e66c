"""Writes an export: text files under a manifest, and if asked the record and its verifier.

Of the stored files only the source code of snapshots goes in. All the others stay home unless
they are listed here: rows, and the losses, predictions and models from which rows can be had.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from typing_extensions import TypedDict

from openlab import credentials
from openlab.errors import Refusal
from openlab.ledger import acts, artifacts
from openlab.ledger.nodes import FORMAT, KEY
from openlab.ledger.record import Record

MANIFEST, RECORD = "manifest.json", "record.jsonl"
_VERIFIER = Path(__file__).with_name("standalone.py")
_SOURCE = {".py", ".sh", ".r", ".jl", ".toml", ".yaml", ".yml"}


class Manifest(TypedDict):
    format: int
    workspace: str
    nodes: int
    head: str
    key: acts.PinnedKey | None
    files: dict[str, str]  # Each with its hash.


def write(
    folder: Path,
    record: Record,
    tables: Mapping[str, bytes],
    with_record: bool,
    kept_back: Collection[str] = (),
) -> list[str]:
    """Write the export, or bring an earlier one up to date. Returns its top-level names."""
    before = continues(folder, record, with_record)
    contents: dict[str, Iterable[bytes]] = {name: [table] for name, table in tables.items()}
    if with_record:
        contents |= {RECORD: lines(record), "verify.py": [_verifier()]}
        contents[".gitattributes"] = [b"* -text\n"]  # Or git may change the line ends.
        contents |= {name: [text] for name, text in code(record, 0, kept_back)}
        for ref in sources(record):  # An earlier export may have what this one keeps back.
            if _name(ref) not in contents and record.objects.path(ref).exists():
                (folder / _name(ref)).unlink(missing_ok=True)
    nodes, head = record.head()
    manifest: Manifest = {
        "format": FORMAT,
        "workspace": record.workspace_id,
        "nodes": nodes,
        "head": head.hex(),
        "key": acts.Trust.of(record).summary()["key"],
        "files": {},
    }
    if not before:  # So that an export that is cut short can be written over.
        put_manifest(folder, manifest)
    manifest["files"] = {name: put(folder / name, parts) for name, parts in contents.items()}
    put_manifest(folder, manifest)
    return sorted({MANIFEST, *(re.sub("/.*", "/", name) for name in contents)} - {".gitattributes"})


def continues(folder: Path, record: Record, with_record: bool) -> bool:
    """Whether the folder has an export that this one continues. Anything else in it is refused."""
    if not folder.exists() or (folder.is_dir() and not set(os.listdir(folder)) - {".git"}):
        return False
    why, fix = "is not empty, and is not an export", "Give --dir a new or an empty folder."
    with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        head = record.at(int(manifest["nodes"]))
        if manifest["nodes"] and (head is None or head.hash.hex() != manifest["head"]):
            why = "has the export of a record that this one does not continue"
        elif RECORD in manifest["files"] and not with_record:
            why, fix = "has an export with the record", f"Add --with-record. Or: {fix}"
        else:
            return True
    raise Refusal("already-exists", f"{folder} {why}", "Nothing was written over.", fix)


def line(hash_: bytes, body: bytes) -> bytes:
    return b'{"hash":"%s","node":%s}\n' % (hash_.hex().encode(), body)


def lines(record: Record, after: int = 0) -> Iterator[bytes]:
    query = "SELECT hash, CAST(body AS BLOB) FROM nodes WHERE seq > ? ORDER BY seq"
    return (line(*row) for row in record.db.execute(query, (after,)))


def _verifier() -> bytes:
    kinds = json.dumps(sorted(acts.PERSON_KINDS))
    return _VERIFIER.read_text().replace("KINDS: list[str] = []", f"KINDS = {kinds}").encode()


def code(
    record: Record, after: int = 0, kept_back: Collection[str] = ()
) -> Iterator[tuple[str, bytes]]:
    """Each snapshot's manifest, and those of its source files that are no secret."""
    objects, paths = record.objects, sources(record, after)
    for ref in sorted({*_manifests(record, after), *paths}.difference(kept_back)):
        if objects.path(ref).exists() and not (ref in paths and is_secret(record, ref, paths[ref])):
            yield _name(ref), objects.get(ref)


def sources(record: Record, after: int = 0) -> dict[str, str]:
    """The snapshots' source files, each with a path that it had: a secret's name, if it had one."""
    paths: dict[str, str] = {}
    for manifest in _manifests(record, after):
        for path, entry in record.objects.manifest(manifest).items():
            is_better = entry["content"] not in paths or credentials.is_named_so(path)
            if is_better and PurePosixPath(path).suffix.lower() in _SOURCE:
                paths[entry["content"]] = path
    return paths


def is_secret(record: Record, ref: str, path: str) -> bool:
    """An earlier release took such files into its snapshots."""
    return credentials.is_named_so(path) or _has_secret(record.objects.path(ref))


@functools.cache
def _has_secret(stored: Path) -> bool:
    return stored.exists() and bool(credentials.found_in(stored.read_text("utf-8", "ignore")))


def _manifests(record: Record, after: int) -> set[str]:
    """Never a recipe's: it would remake the holdout."""
    named = (json.loads(body)["data"] for _, body in artifacts.naming_nodes(record, after))
    refs = {ref for data in named for ref in artifacts.manifests_of(data, ("snapshot",))}
    return {ref for ref in refs if record.objects.path(ref).exists()}


def _name(ref: str) -> str:
    return f"code/{ref.removeprefix('sha256:')}"


def put_manifest(folder: Path, manifest: Manifest) -> None:
    put(folder / MANIFEST, [json.dumps(manifest, indent=2, sort_keys=True).encode(), b"\n"])


def put(path: Path, parts: Iterable[bytes]) -> str:
    """Replace a file whole, and return its hash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, hasher = path.with_name(f".{os.getpid()}.part"), hashlib.sha256()
    try:
        with open(draft, "xb") as file:
            for part in parts:
                hasher.update(part)
                file.write(part)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return hasher.hexdigest()


class Mirror:
    """Keeps a bundle current. One more node is one more line of it, written at once."""

    _manifest: Manifest  # As it was last written.

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hasher = hashlib.sha256()
        self._as_left: tuple[int, int] | None = None

    def catch_up(self, record: Record) -> None:
        """Raises `Refusal` if the folder holds anything but an earlier part of this record."""
        as_left, self._as_left = self._as_left, None
        if as_left is None or as_left != self._as_found():  # Git may have put another in its place.
            self._write_whole(record)
        elif self._manifest["nodes"] < record.head()[0]:
            self._extend(record)
        self._as_left = self._as_found()

    def _as_found(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.folder / RECORD)
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns

    def _write_whole(self, record: Record) -> None:
        write(self.folder, record, {}, with_record=True)
        self._manifest = json.loads((self.folder / MANIFEST).read_bytes())
        self._hasher = hashlib.sha256()
        for each in lines(record):
            self._hasher.update(each)

    def _extend(self, record: Record) -> None:
        manifest, had = self._manifest, self._manifest["nodes"]
        for name, text in code(record, had):
            if name not in manifest["files"]:
                manifest["files"][name] = put(self.folder / name, [text])
        with open(self.folder / RECORD, "ab") as file:
            for each in lines(record, had):
                self._hasher.update(each)
                file.write(each)
        manifest["files"][RECORD] = self._hasher.hexdigest()
        nodes, head = record.head()
        manifest["nodes"], manifest["head"] = nodes, head.hex()
        if record.since(had, KEY, ""):
            manifest["key"] = acts.Trust.of(record).summary()["key"]
        put_manifest(self.folder, manifest)
