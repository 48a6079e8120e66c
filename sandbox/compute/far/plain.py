"""The engine of a machine with no scheduler: each job is a detached process that holds a lock."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openlab.sandbox.compute.far import runner, shell
from openlab.sandbox.compute.far.store import Store, load, save

Json = dict[str, Any]
SAID = "said"  # In a job's folder: what its set-up lines, container and engine printed.


class Declined(Exception):
    """With what the engine said, and whether it is worth asking again."""


@dataclass
class Plain:
    store: Store
    settings: Mapping[str, Any]

    is_scheduled = False

    def command(self, *words: str) -> list[str]:
        """What runs the runner."""
        setup, top = self.settings["setup"], str(self.store.top)
        container = [word.replace("{dir}", top) for word in self.settings["container"]]
        python = [self.settings["python"], sys.argv[0], top]
        return [*shell.bash(setup), "-c", shell.script(setup, [*container, *python, *words])]

    def check(self, wants: Json) -> str:
        """The engine's name and version, if it would take such a job."""
        return ""

    def prepare(self, job: Json) -> Path:
        folder = self.store.job(job["name"])
        folder.mkdir(parents=True, exist_ok=True)
        save(folder / "told.json", {"job": job, "is_scheduled": self.is_scheduled})
        return folder

    def submit(self, job: Json) -> None:
        folder = self.prepare(job)
        with open(folder / "alive", "w") as lock:
            if not _takes(lock.fileno()) or (folder / SAID).exists():
                return
            with open(folder / SAID, "wb") as said:
                process = subprocess.Popen(
                    self.command("run", job["name"]),
                    env=shell.before(),
                    stdin=subprocess.DEVNULL,
                    stdout=said,
                    stderr=said,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            save(folder / "id.json", process.pid)

    def poll(self, names: Sequence[str]) -> list[Json]:
        return [self._status(self.store.job(name)) for name in names]

    def _status(self, folder: Path) -> Json:
        is_alive = _is_alive(folder)  # First: it may end between the two.
        status = {**runner.progress(folder), "id": str(load(folder / "id.json") or "")}
        if not status["outcome"] and not is_alive:
            status["outcome"] = lost(folder, "its process has gone, as after a reboot")
        return status

    def cancel(self, name: str) -> None:
        folder = self.store.job(name)
        if _is_alive(folder) and (pid := load(folder / "id.json")):
            with suppress(ProcessLookupError):
                is_warden = (folder / "begun.json").exists() and not self.settings["container"]
                (os.kill if is_warden else os.killpg)(pid, signal.SIGTERM)


def lost(folder: Path, why: str) -> Json:
    """If it never began, its last words say why."""
    with suppress(OSError, IndexError):
        if not (folder / "begun.json").exists():
            why = (folder / SAID).read_text(errors="replace").strip().splitlines()[-1][:500]
    return {"reason": "lost", "why": why}


def _takes(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_alive(folder: Path) -> bool:
    with suppress(FileNotFoundError), open(folder / "alive", "r+") as lock:
        return not _takes(lock.fileno())
    return False
