"""Runs git on repositories that Openlab itself made, untouched by the person's settings."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from openlab.errors import Refusal

_SETTINGS = ("core.fsync=objects", "pack.compression=1", "checkout.workers=0")  # On all cores.
_SPECIAL = re.compile(rb"[^\w./-]")


class File(NamedTuple):
    path: str
    content: bytes
    executable: bool


class Change(NamedTuple):
    path: str
    old: File | None
    new: File | None


def program() -> str:
    found = shutil.which("git") or shutil.which("git", path=os.defpath)
    if found is None:
        raise Refusal(
            "missing-program",
            "git is not installed",
            "Openlab keeps each trial's code and each agent's copy in git.",
            "Install git, then try again.",
        )
    return found


def run(repository: Path, *arguments: str, stdin: bytes | IO[bytes] = b"") -> bytes:
    env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.defpath}
    text, file = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    command = [program(), *(word for each in _SETTINGS for word in ("-c", each)), *arguments]
    done = subprocess.run(
        command, cwd=repository, env=env, input=text, stdin=file, capture_output=True
    )
    if done.returncode:
        raise OSError(0, f"git {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def init(folder: Path, *options: str) -> None:
    """Make a repository in a new folder. Of two that race, one wins whole."""
    draft = folder.with_name(f".{secrets.token_hex(8)}")
    draft.mkdir(parents=True)
    try:
        run(draft, "init", "--quiet", "--template=", "--initial-branch=main", *options)
        if not folder.exists():
            draft.rename(folder)
    except OSError:
        if not folder.exists():
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def commit(
    repository: Path,
    branch: str,
    tree: str | None,
    changes: Iterable[tuple[str, File | None]],
    message: str,
) -> str:
    """Make `branch` one commit of that tree with these changes, in which None removes a file.

    The same files give the same commit.
    """
    with tempfile.TemporaryFile(dir=repository) as stream:
        stream.write(f"commit refs/heads/{branch}\nmark :1\n".encode())
        stream.write(b"committer Openlab <openlab@localhost> 0 +0000\n" + _data(message.encode()))
        stream.write(f'M 040000 {tree} ""\n'.encode() if tree else b"")
        for path, file in changes:
            name = _SPECIAL.sub(lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(path))
            if file:
                mode = b"100755" if file.executable else b"100644"
                stream.write(b'M %s inline "%s"\n%s' % (mode, name, _data(file.content)))
            else:
                stream.write(b'D "%s"\n' % name)
        stream.write(b"\nget-mark :1\n")
        stream.seek(0)
        words = ("fast-import", "--quiet", "--force", "--depth=0")
        return run(repository, *words, stdin=stream).decode().strip()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
