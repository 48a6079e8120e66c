"""Stages a folder's files without copying one: as hard links, named by keyed hashes of content.

A name thus says nothing of a label, and a list of names is a manifest.
"""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
from array import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.objects import Objects
from openlab.studies.data import places
from openlab.studies.data.limits import bad_data
from openlab.workspace import Workspace

BESIDE = ".openlab-files"  # Links cannot cross file systems, so they may have to lie by the data.
_SUFFIX = re.compile(r"(\.[a-z]{3})?\.gz$|\.[a-z][a-z0-9]{0,7}$")
_DIGITS = 32
Staged = Mapping[str, str]  # A folder of links: its `manifest`, and its `home`.


def name_of(key: bytes, path: str) -> str:
    hasher = hashlib.sha256(key)
    try:
        if not os.path.isfile(path):  # Opening a pipe would hang.
            raise OSError(errno.EINVAL, "it is gone, or is not a plain file")
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(1 << 20):
                hasher.update(chunk)
    except OSError as error:
        raise bad_data(f"{path} cannot be read: {error.strerror}", "Mend or remove it.") from None
    suffix = _SUFFIX.search(path.lower())
    return hasher.hexdigest()[:_DIGITS] + (suffix[0] if suffix else "")


def home_for(workspace: Workspace, source: Path) -> str:
    """From the top of the workspace, so that links inside it can move with it."""
    is_near = source.stat().st_dev == workspace.state.stat().st_dev
    return ".openlab/files" if is_near else str(source.parent / BESIDE)


def stage(workspace: Workspace, home: str, sources: Mapping[str, str]) -> Staged:
    """Link these files, by their new names."""
    names = sorted(sources)  # Not in the order of their labels.
    staged = {"home": home, "manifest": Objects(workspace.objects).put("\n".join(names).encode())}
    link(folder_of(workspace, staged), ((name, sources[name]) for name in names))
    return staged


def folder_of(workspace: Workspace, staged: Staged) -> Path:
    return workspace.root / staged["home"] / staged["manifest"][-16:]


def link(folder: Path, sources: Iterable[tuple[str, str]]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for name, source in sources:
            with suppress(FileNotFoundError):  # One from before may have been changed since.
                os.unlink(f"{folder}/{name}")
            os.link(
                os.path.realpath(source) if os.path.islink(source) else source, f"{folder}/{name}"
            )
    except OSError as error:
        raise bad_data(
            f"{error.filename} cannot be linked to from {folder.parent}: {error.strerror}",
            "Openlab stages files as hard links, and never copies them. Keep the folder on one "
            "file system, in a place that you can write to, with files that you own.",
        ) from None


def trust(workspace: Workspace, staged: Staged) -> None:
    """Note that the files, as they are now, have just been hashed."""
    folder = folder_of(workspace, staged)
    files.write(folder.with_suffix(".seen"), _stamps(folder, _names(workspace, staged)).tobytes())


def checked(workspace: Workspace, staged: Staged) -> Path:
    """The folder, once its files are as the manifest has them. Only touched ones are hashed."""
    folder, names, seen = folder_of(workspace, staged), _names(workspace, staged), array("q")
    with suppress(OSError, ValueError):
        seen.frombytes(folder.with_suffix(".seen").read_bytes())
    if (stamps := _stamps(folder, names)) != seen:
        key = places.row_key(workspace)
        for at, name in enumerate(names):
            is_touched = stamps[at : at + 1] != seen[at : at + 1]
            if is_touched and name_of(key, f"{folder}/{name}")[:_DIGITS] != name[:_DIGITS]:
                raise _changed(f"{folder}/{name}")
        files.write(folder.with_suffix(".seen"), stamps.tobytes())
    return folder


def gather(workspace: Workspace, all_staged: Sequence[Staged], name: str) -> Path:
    """One new folder with the checked files of them all. The caller removes it."""
    folder = workspace.root / all_staged[0]["home"] / name
    shutil.rmtree(folder, ignore_errors=True)
    for staged in all_staged:
        part = checked(workspace, staged)
        link(folder, ((file, f"{part}/{file}") for file in _names(workspace, staged)))
    return folder


def _names(workspace: Workspace, staged: Staged) -> list[str]:
    return Objects(workspace.objects).get(staged["manifest"]).decode().split()


def _stamps(folder: Path, names: Sequence[str]) -> array[int]:
    """Each file's change time, which every write moves and no program can set."""
    try:
        inside = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return array("q", [os.lstat(name, dir_fd=inside).st_ctime_ns for name in names])
        finally:
            os.close(inside)
    except OSError as error:
        raise _changed(str(folder / str(error.filename))) from None


def _changed(path: str) -> Refusal:
    return Refusal(
        "bad-data",
        f"a file of the data has changed or gone since it was taken in: {path}",
        "Nothing ran: the result would not be on the data that the record names.",
        f"Put the file back as it was, then run `openlab study materialise NAME`. "
        f"`find FOLDER -samefile {path}` gives its own name.",
    )
