"""Runs git on repositories that Openlab itself made, untouched by the person's settings."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from openlab.errors import Refusal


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


def run(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.defpath}
    done = subprocess.run(
        [program(), *arguments], cwd=repository, env=env, input=stdin, capture_output=True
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


def commit(repository: Path, branch: str, files: Iterable[File], message: str) -> str:
    """Make `branch` one commit of just these files. The same files give the same commit."""
    parts = [f"commit refs/heads/{branch}\nmark :1\n".encode()]
    parts += [b"committer Openlab <openlab@localhost> 0 +0000\n", _data(message.encode())]
    for file in sorted(files):
        mode = b"100755" if file.executable else b"100644"
        name = b"".join(b"\\%03o" % byte for byte in os.fsencode(file.path))
        parts += [b'M %s inline "%s"\n' % (mode, name), _data(file.content)]
    stream = b"".join([*parts, b"\nget-mark :1\n"])
    return run(repository, "fast-import", "--quiet", "--force", stdin=stream).decode().strip()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
