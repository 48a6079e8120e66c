"""The harnesses, by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from openlab.agents.claude.harness import Claude
from openlab.agents.codex.harness import Codex
from openlab.agents.harness import Harness
from openlab.agents.sweep.harness import Sweep
from openlab.errors import unknown
from openlab.settings import HarnessSettings, Settings

HARNESSES: dict[str, Callable[[HarnessSettings, Mapping[str, str]], Harness]] = {
    "claude": Claude,
    "codex": Codex,
    "sweep": Sweep,
}


def prepare(name: str, settings: Settings, person_env: Mapping[str, str]) -> Harness:
    if name not in HARNESSES:
        raise unknown("harness", name, HARNESSES)
    return HARNESSES[name](settings.for_harness(name), person_env)
