"""An agent's private repository: the files as they are now, with no history."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from openlab.sandbox import git, snapshots


def seed(folder: Path, files: Iterable[git.File], agent: str) -> None:
    files = list(files)
    git.init(folder)
    snapshots.lay_out(files, folder)
    with open(folder / ".git" / "config", "a") as config:
        config.write(f"[user]\n\tname = {agent}\n\temail = agent@localhost\n")
    git.commit(folder, "main", files, "The files as they were when this agent started")
    git.run(folder, "read-tree", "main")
