"""Code at one moment, named by its content."""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from openlab.ledger.objects import FileEntry, Objects, reference
from openlab.sandbox import git, patches
from openlab.sandbox.listing import Listing

KEEPS_FOLDER = ".gitkeep"
_ONE_COMMIT_AT_A_TIME = threading.Lock()
_AS_THEY_ARE = "* -text -eol -ident -filter -working-tree-encoding\n"


def take(
    objects: Objects, listing: Listing, paths: Iterable[str], folders: Iterable[str] = ()
) -> str:
    """Store these files, and return the reference of their manifest.

    Each of `folders` that would have no file gets an empty one, so that code can still write there.
    """
    manifest = {path: _entry(listing, path) for path in paths}
    objects.put_all({e["content"]: functools.partial(listing.read, p) for p, e in manifest.items()})
    for folder in sorted(set(folders) - {""}, reverse=True):
        if not any(path.startswith(f"{folder}/") for path in manifest):
            empty: FileEntry = {"content": objects.put(b""), "executable": False}
            manifest[f"{folder}/{KEEPS_FOLDER}"] = empty
    return objects.put_json(manifest)


def _entry(listing: Listing, path: str) -> FileEntry:
    return {"content": f"sha256:{listing.pin(path)}", "executable": listing.executable[path]}


@functools.lru_cache(2)
def paths(objects: Objects, snapshot: str) -> frozenset[str]:
    return frozenset(objects.manifest(snapshot))


def contents(objects: Objects, snapshot: str) -> Iterator[git.File]:
    for path, entry in objects.manifest(snapshot).items():
        yield git.File(path, objects.get(entry["content"]), entry["executable"])


def lay_out(files: Iterable[git.File], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    made = {""}
    for file in files:
        if (inner := os.path.dirname(file.path)) not in made:
            (folder / inner).mkdir(parents=True, exist_ok=True)
            made.add(inner)
        with open(f"{folder}/{file.path}", "wb") as written:
            os.fchmod(written.fileno(), 0o755 if file.executable else 0o644)
            written.write(file.content)


def commit(objects: Objects, snapshot: str, store: Path) -> str:
    """The snapshot as a commit in Openlab's own git store."""
    manifest, branch = objects.manifest(snapshot), f"snapshots/{snapshot.removeprefix('sha256:')}"

    def read(path: str) -> bytes:
        return objects.get(manifest[path]["content"])

    return _commit(store, branch, manifest, read, f"Snapshot {snapshot}")


def as_repository(
    folder: Path, store: Path, listing: Listing, changes: Sequence[git.Change], agent: str
) -> None:
    """An agent's private repository: the files as they are now, with no history.

    It is a clone of one commit of the store, so a content is compressed once for all agents.
    """
    given = {change.path: change.new for change in changes}
    manifest = {path: _entry(listing, path) for path in listing.executable if path not in given}
    for file in filter(None, given.values()):
        manifest[file.path] = {"content": reference(file.content), "executable": file.executable}

    def read(path: str) -> bytes | None:
        try:
            return file.content if (file := given.get(path)) else listing.read(path)
        except OSError as error:  # Its parent is still at work in there.
            listing.leave_out(path, str(error.strerror))
            return None

    message = "The files as they were when this agent started"
    made = _commit(store, "copies/last", manifest, read, message)
    git.init(folder)
    own = folder / ".git"
    with open(own / "config", "a") as config:
        config.write(f"[user]\n\tname = {agent}\n\temail = agent@localhost\n")
    (own / "info").mkdir(exist_ok=True)
    (own / "info/attributes").write_text(_AS_THEY_ARE)
    words = ("pack-objects", "--quiet", "--revs", "--window=0", str(own / "objects/pack/pack"))
    git.run(store, *words, stdin=f"{made}\n".encode())
    git.run(folder, "update-ref", "refs/heads/main", made)
    git.run(folder, "read-tree", "--reset", "-u", "main")


def _commit(
    store: Path,
    branch: str,
    manifest: Mapping[str, FileEntry],
    read: Callable[[str], bytes | None],
    message: str,
) -> str:
    """Only what differs from the last such commit is read. What cannot be read is left out."""
    with _ONE_COMMIT_AT_A_TIME:
        if not (store / "HEAD").exists():
            git.init(store, "--bare")
        note, tree, old, kept = store / f"{os.path.dirname(branch)}.json", None, {}, dict(manifest)
        with suppress(OSError, ValueError):  # The first copy has much in common with a snapshot.
            like = note if note.exists() else min(store.glob("*.json"))
            last, listed = json.loads(like.read_bytes())
            tree, old = git.run(store, "rev-parse", f"{last}^{{tree}}").decode().strip(), listed
        changed = patches.changed(old, manifest)

        def changes() -> Iterator[tuple[str, git.File | None]]:
            yield from ((path, None) for path in changed if path in old)
            for path in filter(manifest.__contains__, changed):
                if (content := read(path)) is None:
                    del kept[path]
                else:
                    yield path, git.File(path, content, manifest[path]["executable"])

        made = git.commit(store, branch, tree, changes(), message)
        if changed or not note.exists():
            note.write_text(json.dumps([made, kept]))  # If it is torn, all is read again.
    return made
