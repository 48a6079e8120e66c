"""`openlab.toml`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from openlab import files, harness_names
from openlab.tomlfile import Problem, Table, TomlFile
from openlab.workspace import Workspace

if TYPE_CHECKING:
    CliName = str
else:
    CliName = Literal[harness_names.CLIS]


class HarnessSettings(Table):
    command: list[str] | None = Field(default=None, min_length=1)
    model: str | None = None
    base_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: list[str] = Field(default_factory=list)  # Taken from the shell that starts the run.


class PriceSettings(Table):
    """Dollars a million tokens. Cached tokens cost what input costs, unless they have a price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    cache_write_1h: NonNegativeFloat | None = None


OPEN_NETWORK = "open"
_HOST = re.compile(r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?|\[[0-9a-f:.]+\])(?::(\d{1,5}))?")


def host_entry(text: object) -> str:
    """One entry of `[sandbox] network`. Raises `ValueError`."""
    if not (isinstance(text, str) and len(text) < 260 and (match := _HOST.fullmatch(text.lower()))):
        raise ValueError(
            f"{text!r:.80} should be a host alone, as in example.com, *.example.com or gpu-box:8000"
        )
    urlsplit(f"//{match[0]}").port  # noqa: B018  # It raises for a bad port or address.
    return match[0]


class SandboxSettings(Table):
    network: list[str] | None = None  # None stands for the default list.
    read: list[str] = Field(default_factory=list)
    write: list[str] = Field(default_factory=list)

    @field_validator("network", mode="before")
    @classmethod
    def _are_hosts(cls, given: object) -> list[str]:
        if not (given == OPEN_NETWORK or isinstance(given, list)):
            raise ValueError('it should be a list of hosts, or "open"')
        return [host_entry(each) for each in (given if isinstance(given, list) else [given])]


class Limits(Table):
    depth: PositiveInt = 3
    agents: PositiveInt = 16
    trials: PositiveInt | None = None  # One for each core.
    first_request_tokens: PositiveInt = 10_000
    idle_seconds: PositiveFloat = 120
    restarts: NonNegativeInt = 3
    restart_minutes: PositiveFloat = 10
    daily_usd: NonNegativeFloat | None = None
    max_plan_percent: float | None = Field(default=None, gt=0, le=100)
    paid_overage: bool = False

    @property
    def trials_at_once(self) -> int:
        return self.trials or os.cpu_count() or 1


class MachineSettings(Table):
    agent_memory_mb: PositiveInt | None = None  # Half of the machine's.
    agent_processes: PositiveInt = 512
    command_output_mb: PositiveInt = 20_000
    min_free_mb: NonNegativeInt = 100
    keep_awake: bool = True
    shared_disk: bool = False  # For a shared file system of a kind that is not recognised.


class FlagSettings(Table):
    stuck_minutes: PositiveFloat = 15
    loop_repeats: int = Field(default=5, ge=2, le=60)
    bypass_minutes: PositiveFloat = 720
    escalate_minutes: PositiveFloat = 5


class IndexSettings(Table):
    url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    key: str | None = Field(default=None, pattern=r"^[!-~]+$")
    mailto: str | None = None
    seconds_between: PositiveFloat | None = None


IndexName = Literal["arxiv", "openalex", "crossref", "semantic-scholar"]


class RecordSettings(Table):
    mlflow: bool = True
    mirror: str | bool = False  # A folder of the project, or true for the usual one.

    @field_validator("mirror")
    @classmethod
    def _is_inside(cls, folder: str | bool) -> str | bool:
        parts = PurePosixPath(folder).parts if isinstance(folder, str) else ("usual",)
        if (
            not parts
            or parts[0] in ("/", ".git", ".openlab")
            or ".." in parts
            or "\0" in str(folder)
        ):
            raise ValueError("it should be a folder of its own, inside the workspace")
        return folder

    def mirror_in(self, workspace: Workspace) -> Path | None:
        folder = "openlab-record" if self.mirror is True else self.mirror
        return workspace.root / folder if folder else None


class SessionSettings(Table):
    """The budget of each session that the person starts."""

    budget_usd: NonNegativeFloat | None = None
    tokens: PositiveInt | None = None


Event = Literal["end", "failure", "request"]


class NotifySettings(Table):
    command: str | list[str] | None = None  # A line for the shell, or a program and its words.
    webhook: str | None = Field(default=None, pattern=r"^https?://\S+$")
    on: list[Event] = Field(default_factory=lambda: list(get_args(Event)))


LOCAL = "local"
_JOBS_AT_ONCE = {"ssh": 1}
_NEEDED = {"ssh": "host", "ray": "address"}
_ONLY_FOR = {
    **dict.fromkeys(("partition", "account", "qos", "gres", "constraint", "sbatch"), ("slurm",)),
    "poll_seconds": ("slurm",),
    "host": ("ssh", "slurm"),
    "address": ("ray",),
    "options": (),
}
_Line = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class ComputeSettings(Table):
    kind: str
    host: str | None = Field(default=None, pattern=r"^[^-\s\x00][^\s\x00]*$")
    address: str | None = Field(default=None, pattern=r"^https?://[!-~]+$")
    dir: _Line = "~/.cache/openlab"
    python: _Line = "python3"
    setup: list[_Line] = Field(default_factory=list)
    container: list[_Line] = Field(default_factory=list)  # The words that go before `python`.
    data: dict[str, Annotated[str, Field(pattern=r"^/[^\x00]*$")]] = Field(default_factory=dict)
    max_jobs: PositiveInt | None = None
    usd_per_hour: float = Field(default=0, ge=0, lt=1e9)
    partition: _Line | None = None
    account: _Line | None = None
    qos: _Line | None = None
    gres: _Line | None = None
    constraint: _Line | None = None
    sbatch: list[_Line] = Field(default_factory=list)
    poll_seconds: PositiveFloat = 10
    options: dict[str, Any] = Field(default_factory=dict)  # For a back end of another package.

    @property
    def jobs_at_once(self) -> int:
        return self.max_jobs or _JOBS_AT_ONCE.get(self.kind, 50)


class Settings(Table):
    default_compute: str = LOCAL
    agent_compute: list[str] | None = None
    compute: dict[str, ComputeSettings] = Field(default_factory=dict)
    harness: dict[CliName, HarnessSettings] = Field(default_factory=dict)
    prices: dict[str, PriceSettings] = Field(default_factory=dict)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    limits: Limits = Field(default_factory=Limits)
    machine: MachineSettings = Field(default_factory=MachineSettings)
    record: RecordSettings = Field(default_factory=RecordSettings)
    flags: FlagSettings = Field(default_factory=FlagSettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    sessions: SessionSettings = Field(default_factory=SessionSettings)
    index: dict[IndexName, IndexSettings] = Field(default_factory=dict)

    @property
    def branch_computes(self) -> list[str]:
        """With no list, the signature on a proposal is what lets a branch use one."""
        return [LOCAL, *self.compute] if self.agent_compute is None else self.agent_compute

    def for_harness(self, name: str) -> HarnessSettings:
        return self.harness.get(name, HarnessSettings())


def load(workspace: Workspace) -> Settings:
    path = workspace.settings_file
    text = files.decode(path.read_bytes(), path.name, "bad-settings")
    file = TomlFile(path.name, text, "bad-settings")
    settings = file.parse(Settings)
    if problems := list(_compute_problems(file, settings)):
        raise file.refusal(problems)
    return settings


def _compute_problems(file: TomlFile, settings: Settings) -> Iterator[Problem]:
    known = [LOCAL, *settings.compute]
    named = [("agent_compute", name) for name in settings.agent_compute or ()]
    for key, name in [("default_compute", settings.default_compute), *named]:
        if name not in known:
            fix = f"Use one of: {', '.join(known)}."
            yield file.problem([key], f"there is no [compute.{name}]", fix)
    for name, each in settings.compute.items():
        at, kind = ("compute", name), each.kind
        if name == LOCAL:
            yield file.problem(at, "local is the name of this machine", "Choose another name.")
        if kind in _NEEDED and not getattr(each, _NEEDED[kind]):
            yield file.problem(at, f"{name} has no {_NEEDED[kind]}", f"Add {_NEEDED[kind]}.")
        for key in each.model_fields_set if kind in ("ssh", "slurm", "ray") else ():
            if kind not in _ONLY_FOR.get(key, [kind]):
                yield file.problem((*at, key), f"{key} means nothing for {kind}", "Remove it.")
