"""Keeps agents' copies of the person's login in step with it.

A refresh token works once. So a token that one agent has refreshed goes back to the person's file
at once, every other agent takes it from there, and only one agent at a time may refresh.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openlab import files

_BYTES_MAX = 1 << 20
_DUE_S = 6 * 60  # The CLIs refresh in a token's last five minutes.
_LIFE_MAX_S = 400 * 86400


@dataclass(frozen=True)
class SharedLogin:
    person_file: Path
    copy: str  # From an agent's home.
    keys: tuple[str, ...]  # The entries that make up the login. The file may hold other secrets.
    expiry: Callable[[dict[str, Any]], float]  # In Unix seconds. Raises if they are no login.

    def _read(self, base: Path, relative: str) -> tuple[dict[str, Any], float]:
        try:
            content = json.loads(files.read_inside(base, relative, _BYTES_MAX))
            expires = self.expiry(content)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}, -1
        return (content, expires) if expires < time.time() + _LIFE_MAX_S else ({}, -1)

    def _persons(self) -> tuple[dict[str, Any], float]:
        path = self.person_file.resolve()
        return self._read(path.parent, path.name)

    def exists(self) -> bool:
        return bool(self._persons()[0])

    def is_due(self) -> bool:
        """Whether the next CLI to make a request is likely to refresh."""
        return 0 <= self._persons()[1] < time.time() + _DUE_S

    def sync(self, home: Path) -> None:
        """Bring the older of the person's file and the copy in `home` up to the newer."""
        (persons, theirs), (agents, its) = self._persons(), self._read(home, self.copy)
        if not persons:
            return  # The person has logged out. That is not for an agent to undo.
        if its > theirs:
            path = self.person_file.resolve()
            # The agent wrote this file, and could have written anything.
            files.write(Path(f"{path}.before-openlab"), json.dumps(persons).encode(), 0o600)
            files.write(path, json.dumps(persons | self._login(agents)).encode(), 0o600)
        elif self._login(persons) != self._login(agents):
            files.write_inside(home, self.copy, json.dumps(self._login(persons)).encode(), 0o600)

    def _login(self, content: dict[str, Any]) -> dict[str, Any]:
        return {key: content[key] for key in self.keys if key in content}
