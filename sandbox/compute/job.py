"""A job, as every back end takes it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from openlab.sandbox.environments import Environment

PACKAGES = "packages"  # A step's input of this name comes first on its `PYTHONPATH`.


@dataclass(frozen=True)
class Step:
    """One process in a sandbox of its own, which shares nothing with the job's other steps.

    It starts at the top of the snapshot, finds `inputs` by name in `$OPENLAB_IN`, and writes to
    `$OPENLAB_OUT`. In `argv`, `{python}` is the interpreter and `{in}` is the inputs' folder.

    With a `feed`, a file of `framed` messages that the process cannot see, it is sent each one
    on standard input only after it has answered the one before with a line on standard output.

    A step that `is_callee` does not run by itself. The job's other steps may have it started, each
    time in a new sandbox: see `broker.py`.
    """

    name: str
    argv: Sequence[str]
    inputs: Mapping[str, Path]
    env: Mapping[str, str] = field(default_factory=dict)
    feed: Path | None = None
    answer_bytes: int = 1 << 28  # For all its answers together.
    patience: float = 1  # How many times the job's `seconds` it may take.
    is_callee: bool = False


@dataclass(frozen=True)
class Job:
    folder: Path  # Here, on this machine: the log and each step's output arrive in it.
    snapshot: str
    steps: Sequence[Step]
    seconds: float
    memory_mb: int  # For each step.
    hide: Sequence[Path] = ()  # What no step may see, wherever it lies.
    # With the person's own environment, steps run in that, one after another unless told.
    environment: Environment | None = None
    in_parallel: bool = False
    cores: int = 1
    gpus: int = 0
    granted: Sequence[str] = ()  # The GPUs that it was given.
    alone: bool = False  # It is timed, so no other job runs on its machine meanwhile.
    pinned: Sequence[int] = ()  # The cores that were cleared for it.
    hides_sizes: bool = False  # As for a `Box`.
    # Each step is a Python script that imports these, so it may be forked from a process that has.
    preload: Sequence[str] = ()
    # On another machine: a name that no other job ever has, and what `Site.packages` must be.
    name: str = ""
    packages: Sequence[str] = ()
    hashes: Mapping[str, str] = field(default_factory=dict)  # The content in `Site.digests`.
    private: Sequence[str] = ()  # The parcels that may hold held-out rows, and must not stay there.

    def steps_at_once(self, cores: int) -> int:
        return 1 if self.environment and not self.in_parallel else cores

    @property
    def seconds_max(self) -> float:
        return self.seconds * max(step.patience for step in self.steps)

    def to_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self), default=str)))

    @classmethod
    def from_json(cls, job: Mapping[str, Any]) -> Job:
        steps = []
        for step in job["steps"]:
            inputs = {name: Path(path) for name, path in step["inputs"].items()}
            feed = step["feed"] and Path(step["feed"])
            steps.append(Step(**{**step, "inputs": inputs, "feed": feed}))
        theirs = job["environment"] and Environment.from_json(job["environment"])
        paths = {"folder": Path(job["folder"]), "hide": list(map(Path, job["hide"]))}
        return cls(**{**job, **paths, "steps": steps, "environment": theirs})


class Outcome(NamedTuple):
    reason: Literal[
        "ok", "failed", "time", "memory", "output", "disk", "changed", "cancelled", "lost"
    ]
    seconds: float = 0
    step: str | None = None
    status: int | None = None
    why: str = ""  # What another machine or its scheduler said of it, or what `changed`.


def log_of(folder: Path) -> Path:
    return folder / "log"


def output_of(folder: Path, step: str) -> Path:
    """Study code wrote what is in here: read it with `files.read_inside`."""
    return folder / "steps" / step / "out"


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(8, "big") + message


def answers_of(folder: Path, step: str) -> Path:
    """A fed step's answers, one a line. Study code chose the bytes, and the warden wrote them."""
    return folder / "steps" / step / "answers"
