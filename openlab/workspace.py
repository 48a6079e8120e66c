"""Where a workspace keeps things."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from openlab import wire
from openlab.errors import usage

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

NEW_SETTINGS = """\
# This file makes the folder an Openlab workspace. Every setting is optional; see docs/settings.md.

# [harness.claude]
# model = "sonnet"
# pass_env = ["ANTHROPIC_API_KEY"]   # pay with this key instead of your own login

# [limits]
# agents = 16                        # working at once; further spawns queue
"""


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def create(cls, root: Path) -> Workspace:
        """Make `root` a workspace. One that already is stays as it is."""
        root.mkdir(parents=True, exist_ok=True)
        workspace = cls(root.resolve())
        if not workspace.settings_file.exists():
            workspace.settings_file.write_text(NEW_SETTINGS)
        return workspace

    @cached_property
    def settings_file(self) -> Path:
        return self.root / wire.SETTINGS_FILE

    @cached_property
    def state(self) -> Path:
        return self.root / ".openlab"

    @cached_property
    def ledger_file(self) -> Path:
        return self.state / "ledger.sqlite"

    @property
    def objects(self) -> Path:
        return self.state / "objects"

    @property
    def git_store(self) -> Path:
        """A bare repository with each trial's code as a commit."""
        return self.state / "store.git"

    @property
    def exploration(self) -> Path:
        """The one part of the data that agents are given."""
        return self.state / "exploration"

    @property
    def layers(self) -> Path:
        """Packages from `study install`, unpacked from the stored wheels."""
        return self.state / "layers"

    @property
    def sockets(self) -> Path:
        return Path(wire.socket_path(str(self.root))).parent

    def agent_folder(self, agent: str) -> Path:
        return self.state / "agents" / agent.partition(":")[2]

    def agent_copy(self, agent: str) -> Path:
        return self.agent_folder(agent) / "work"

    def job_folder(self, node: str) -> Path:
        return self.state / "jobs" / node.replace(":", "-")

    def make_state(self) -> None:
        """Make `.openlab/`, which ignores itself so that the user's `.gitignore` is left alone."""
        self.state.mkdir(mode=0o700, exist_ok=True)
        self.exploration.mkdir(exist_ok=True)
        ignore = self.state / ".gitignore"
        if not ignore.exists():
            ignore.write_text("*\n")


def checked_name(name: str, what: str) -> str:
    """A study's or a proposal's name is also a folder's, so it can hold no path."""
    name = name.rstrip("/")  # As a shell completes it.
    if not NAME.fullmatch(name):
        raise usage(
            f"{name!r} cannot be the name of a {what}",
            "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter.",
        )
    return name
