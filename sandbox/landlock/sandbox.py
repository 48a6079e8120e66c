"""Turns a `Box` into the command line of `launch.py`, and finds out whether that works here."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from openlab.sandbox import installs, probe
from openlab.sandbox.box import RESOLVER, SYSTEM, SYSTEM_SECRETS, Box, Protections
from openlab.sandbox.landlock import ANY_PORT, files, launch, syscalls

_START = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from openlab.sandbox.landlock.launch import main; main()"
)
_TOP = Path(__file__).parents[3]
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "ptmx")]
_NAMES_ARE_PUBLIC = (*SYSTEM_SECRETS, installs.SAMPLES)


@dataclass(frozen=True)
class Landlock:
    abi: int  # What an older one leaves open, the broker closes.
    protections: Protections
    name = "landlock"
    has_namespaces = False

    @property
    def program(self) -> str:
        return f"Landlock (ABI {self.abi})"

    def wrap(self, box: Box, argv: Sequence[str]) -> list[str]:
        network = ANY_PORT if box.network else box.port or 0
        about = (
            self.abi,
            network,
            int(bool(box.devices)),
            int(box.hides_sizes),
            box.cwd,
            box.scratch,
        )
        rules = (f"{allowed}:{path}" for path, allowed in _rights(box).items())
        python = [sys.executable, "-I", "-S", "-c", _START, str(_TOP)]
        return [*python, *map(str, about), *rules, "--", *argv]

    def enter(self, words: Sequence[str]) -> None:
        launch.enter(list(words[words.index(_START) + 2 :]))

    def read_only(self, program: Path) -> AbstractContextManager[Path]:
        """The rules hold for a file however it is reached."""
        return nullcontext(program)


def _rights(box: Box) -> dict[str, int]:
    """For the same path, a later line wins."""

    def each(paths: Sequence[Path], allowed: int) -> dict[str, int]:
        return {os.path.realpath(path): allowed for path in paths if os.path.exists(path)}

    resolver = [RESOLVER] if box.network else []
    rights = each([*SYSTEM, *resolver, Path("/proc"), *box.read], files.READ)
    rights |= each([*_DEVICES, *box.devices, box.scratch, *box.write], files.WRITE)
    for path in (*SYSTEM_SECRETS, *box.hide):
        # The folders around it can be listed only if it can be, and Python lists to import.
        is_listed = path in _NAMES_ARE_PUBLIC or not os.path.isdir(path)
        rights |= each([path], files.LIST if is_listed else files.NOTHING)
    return rights | each(list(box.mounts.values()), files.READ)


@functools.cache
def _found() -> Landlock | str:
    if sys.platform != "linux" or not syscalls.numbers():
        return "Landlock needs Linux on x86-64 or ARM64"
    try:
        untried = Landlock(files.abi(), {})
    except OSError as error:
        return f"Landlock is not available: {error.strerror}"
    held = probe.protections(untried)
    if isinstance(held, str):
        return f"Landlock cannot start here: {held}"
    return replace(untried, protections=held) if held["files"] else "Landlock hides no files here"


def find(search_path: str | None) -> Landlock | str:
    """One that has been seen to hold, or why there is none."""
    return _found()
